"""Makes a copy of nn-run look like another build: alter_build.py FILE HOW."""

import re
import sys
from pathlib import Path

path, how = Path(sys.argv[1]), sys.argv[2]
program = bytearray(path.read_bytes())
if how == "change-text":
    program[program.index(b"usage: nn-run")] ^= 1
else:
    # An ELF note: the sizes of its name and of the id, its type, its name, the id.
    note = re.search(rb"\x04\0\0\0.\0\0\0\x03\0\0\0GNU\0", program[:4096], re.DOTALL)
    if note:
        program[note.end() if how == "change-id" else note.start() + 8] ^= 0x80
    else:
        program[program.index(b"Exit status: ") + len(how)] ^= 1
path.write_bytes(program)

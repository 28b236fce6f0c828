"""Measures the time and the peak memory of compiling one kernel, from tiny to huge extents.

Each figure is the median over fresh nn-run processes, so it includes what only the first kernel of
a process pays. "compile ms" is nn-run's own figure; "process ms" adds starting the program.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

from conv import DIRECTIONS, NCHW, Conv, square
from nn_run import DEFAULT_BIN_DIR, NnRun
from table import markdown, number

PROBLEMS = [
    square(1, 8, 8, 8, 3),
    square(256, 256, 256, 14, 3),
    replace(square(256, 3, 64, 224, 7, stride=2), layouts=NCHW),
    square(1, 64, 64, 512, 31),
    square(256, 16384, 16384, 14, 3),
    square(64, 256, 256, 4096, 3),
]


def measure(nn_run: NnRun, conv: Conv, target: str) -> tuple[float, float, float]:
    """Returns the compile's and the process's milliseconds, and its peak megabytes."""
    command = [str(nn_run.path), conv.line(), "--target", target]
    command += ["--compile-only", "--no-cache", "--json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        output = process.stdout.read()
        # Only wait4 gives the peak memory of one child.
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    process_ms = (time.perf_counter() - start) * 1000
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return json.loads(output)["compile_ms"], process_ms, usage.ru_maxrss * 1024 / 1e6


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--targets", default="gfx942,gfx1100,sm_90,sm_80")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--bin-dir", type=Path, default=DEFAULT_BIN_DIR, help="where nn-run is")
    args = parser.parse_args()
    if args.repeats < 1:
        parser.error("expected at least one repeat")
    nn_run = NnRun(args.bin_dir)

    rows, failed = [], False
    for target in args.targets.split(","):
        for conv in (replace(base, direction=d) for base in PROBLEMS for d in DIRECTIONS):
            try:
                runs = [measure(nn_run, conv, target) for _ in range(args.repeats)]
                figures = [number(statistics.median(x), 0) for x in zip(*runs, strict=True)]
            except subprocess.CalledProcessError as error:
                print(error, file=sys.stderr)
                figures, failed = [number(None)] * 3, True
            rows.append([target, conv.summary(), conv.direction, *figures])
    print(markdown(["target", "problem", "direction", "compile ms", "process ms", "peak MB"], rows))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

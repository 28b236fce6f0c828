"""Calls nn-run and reads its JSON. The integration tests use it too."""

import json
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE
from typing import Any

DEFAULT_BIN_DIR = Path(__file__).resolve().parent.parent / "build" / "bin"

# One line of `nn-run --json`.
Record = dict[str, Any]


def read_all(stream: Iterable[str], on_line: Callable[[str], None]) -> str:
    lines = []
    for line in stream:
        lines.append(line)
        # One with no newline was cut short.
        if line.endswith("\n"):
            on_line(line)
    return "".join(lines)


@dataclass(frozen=True)
class Batch:
    # Per problem, a record for each direction and schedule. None at all if nn-run died first.
    records: list[list[Record]]
    status: int
    stderr: str


@dataclass(frozen=True)
class NnRun:
    bin_dir: Path = DEFAULT_BIN_DIR
    # A hung kernel must not hang its caller.
    timeout_seconds: float = 3600

    @property
    def path(self) -> Path:
        return self.bin_dir.resolve() / "nn-run"

    def __call__(
        self, *args: object, on_line: Callable[[str], None] = lambda _: None
    ) -> subprocess.CompletedProcess[str]:
        """A run that times out gets the status 124, and keeps what it printed."""
        command = [str(self.path), *map(str, args), "--no-cache"]
        # What the user has tuned must not pass for the default.
        environment = os.environ | {"NN_TUNING_FILE": ""}
        with (
            ThreadPoolExecutor(2) as readers,
            subprocess.Popen(command, text=True, stdout=PIPE, stderr=PIPE, env=environment) as run,
        ):
            stdout = readers.submit(read_all, run.stdout or (), on_line)
            stderr = readers.submit("".join, run.stderr or ())
            try:
                status, reason = run.wait(self.timeout_seconds), ""
            except subprocess.TimeoutExpired as expired:
                status, reason = 124, f"{expired}\n"
            finally:
                run.kill()
            return subprocess.CompletedProcess(
                command, status, stdout.result(), stderr.result() + reason
            )

    def batch(
        self,
        problems: Sequence[str],
        *options: object,
        on_record: Callable[[int], None] = lambda _: None,
    ) -> Batch:
        """Runs `problems` in one process. `on_record` gets a problem's index as each arrives."""
        distinct = list(dict.fromkeys(problems))
        found: dict[str, list[Record]] = {problem: [] for problem in distinct}

        def keep(text: str) -> None:
            record = json.loads(text)
            problem = distinct[record["line"] - 1]
            found[problem].append(record)
            for index in (i for i, other in enumerate(problems) if other == problem):
                on_record(index)

        with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
            file.write("".join(f"{problem}\n" for problem in distinct))
            file.flush()
            run = self("--problems", file.name, "--json", *options, on_line=keep)
        return Batch([found[problem] for problem in problems], run.returncode, run.stderr)

"""Runs problems on one target, and fails with a command that reproduces each fault."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pytest
from numpy.typing import ArrayLike, NDArray

from chips import has_type, is_nvidia
from conv import DIRECTIONS, Conv, same
from nn_run import NnRun, Record
from oracle import Array

T = TypeVar("T")

# A convolution, or the PROBLEM argument of any op.
Problem = Conv | str

# How many faults a failing test shows.
SHOWN_FAULTS = 12


def in_every_direction(*convs: Conv) -> list[Conv]:
    return [replace(conv, direction=direction) for conv in convs for direction in DIRECTIONS]


def text_of(problem: Problem) -> str:
    return problem if isinstance(problem, str) else problem.line()


def refusal(nn_run: NnRun, conv: Conv, target: str, schedule: str, *options: object) -> str:
    """Why a schedule, which must be refused, does not fit."""
    run = nn_run(
        conv.line(), "--target", target, "--schedule", schedule, "--compile-only", *options
    )
    assert run.returncode == 2, run.stdout + run.stderr
    return run.stderr


def fail_on(faults: Sequence[str]) -> None:
    if faults:
        pytest.fail("\n".join([f"{len(faults)} faults:", *faults[:SHOWN_FAULTS]]), pytrace=False)


def fault_of(record: Record) -> str:
    if "error" in record:
        return str(record["error"])
    if record.get("verified") is False:
        return f"wrong result: {record.get('mismatch')}"
    return ""


@dataclass(frozen=True)
class Runner:
    nn_run: NnRun
    target: str
    jobs: int
    folder: Path
    # Every target of this session. They divide the work among them unless it is `exhaustive`.
    targets: Sequence[str]
    exhaustive: bool

    @property
    def on_gpu(self) -> bool:
        return is_nvidia(self.target)

    def require_wgmma(self) -> None:
        if self.target != "sm_90":
            pytest.skip("only sm_90 has wgmma")

    def dealt(self, items: Sequence[T]) -> list[T]:
        """This target's items, when each goes to just one."""
        return list(items[self.targets.index(self.target) :: len(self.targets)])

    def share(self, items: Sequence[T]) -> list[T]:
        """This target's items: all of them in an exhaustive run."""
        return list(items) if self.exhaustive else self.dealt(items)

    def share_among(self, chips: Sequence[str], items: Sequence[T]) -> list[T]:
        """The same, when of AMD's chips only some can take them."""
        targets = [x for x in self.targets if is_nvidia(x) or x in chips]
        return replace(self, targets=targets).share(items) if self.target in targets else []

    def command(self, problem: Problem, *options: object) -> str:
        return shlex.join(["nn-run", text_of(problem), "--target", self.target, *map(str, options)])

    def batch(self, problems: Sequence[Problem], *options: object) -> list[list[Record]]:
        """The records of each problem, all of which must succeed."""
        assert problems
        lines = [text_of(problem) for problem in problems]
        batch = self.nn_run.batch(lines, "--target", self.target, "--jobs", self.jobs, *options)
        faults = [
            f"{self.command(line, *options, *self.pin(record))}\n    {fault_of(record)}"
            for line, records in zip(lines, batch.records, strict=True)
            for record in records
            if fault_of(record)
        ]
        unreported = [x for x, records in zip(lines, batch.records, strict=True) if not records]
        if unreported:
            faults.insert(
                0,
                f"nn-run ended with status {batch.status} and {len(unreported)} problems to go, "
                f"from\n{self.command(unreported[0], *options)}\n{batch.stderr[-2000:]}",
            )
        fail_on(faults)
        assert batch.status == 0, batch.stderr
        return batch.records

    @staticmethod
    def pin(record: Record) -> list[str]:
        return ["--schedule", record["schedule"]] if record.get("schedule") else []

    def verify(self, problems: Sequence[Problem], *options: object) -> list[list[Record]]:
        """Checks the problems whose type the target has against the f64 reference."""
        problems = [p for p in problems if isinstance(p, str) or has_type(self.target, p.type)]
        results = self.batch(problems, "--verify", *options)
        assert all(record["verified"] is True for records in results for record in records)
        return results

    def compile(self, problems: Sequence[Problem]) -> list[Record]:
        return [records[0] for records in self.batch(problems, "--compile-only")]

    def succeed(self, problem: Problem, *options: object) -> str:
        """Returns what nn-run printed."""
        run = self.nn_run(text_of(problem), "--target", self.target, *options)
        if run.returncode != 0:
            command = self.command(problem, *options)
            pytest.fail(f"{command}\n{run.stdout}{run.stderr}", pytrace=False)
        return run.stdout

    def mma(self, conv: Conv) -> str:
        """The field with the target's instruction for a dense problem of this one's type."""
        listed = self.succeed(Conv(1, 64, 64, (same(8),) * 2, type=conv.type), "--list-schedules")
        return next(line for line in listed.splitlines() if "wgmma" not in line).partition(",")[0]

    def small_tile(self, conv: Conv) -> str:
        return f"{self.mma(conv)},tile=32x32x32,waves=2x2"

    def arrays(
        self,
        problem: Problem,
        inputs: Mapping[str, ArrayLike],
        results: Sequence[str],
        *options: object,
    ) -> dict[str, NDArray[Any]]:
        """Runs `problem` on the given arrays, and returns the named results in their own types."""
        files: list[str] = []
        for name, values in inputs.items():
            np.save(self.folder / name, values)
            files += ["--in", f"{name}={self.folder / name}.npy"]
        paths = {name: self.folder / f"{name}.result.npy" for name in results}
        for name, path in paths.items():
            path.unlink(missing_ok=True)
            files += ["--out", f"{name}={path}"]
        self.succeed(problem, *files, *options)
        return {name: np.load(path) for name, path in paths.items()}

    def compute(self, conv: Conv, operands: Mapping[int, Array], *options: object) -> Array:
        """Runs `conv` on the given operands, by role."""
        inputs = {conv.name(role): operands[role] for role in conv.operand_roles}
        result = conv.name(conv.result_role)
        values: Array = self.arrays(conv, inputs, [result], *options)[result].astype(np.float64)
        assert values.shape == conv.shape(conv.result_role)
        return values

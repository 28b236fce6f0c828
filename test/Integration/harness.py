"""Runs problems on one target, and fails with a command that reproduces each fault."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pytest

from chips import has_type, is_nvidia
from conv import DIRECTIONS, Conv
from nn_run import NnRun, Record
from oracle import Array

T = TypeVar("T")

# How many faults a failing test shows.
SHOWN_FAULTS = 12


def in_every_direction(*convs: Conv) -> list[Conv]:
    return [replace(conv, direction=direction) for conv in convs for direction in DIRECTIONS]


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

    def dealt(self, items: Sequence[T]) -> list[T]:
        """This target's items, when each goes to just one."""
        return list(items[self.targets.index(self.target) :: len(self.targets)])

    def share(self, items: Sequence[T]) -> list[T]:
        """This target's items: all of them in an exhaustive run."""
        return list(items) if self.exhaustive else self.dealt(items)

    def command(self, conv: Conv, *options: object) -> str:
        return shlex.join(["nn-run", conv.line(), "--target", self.target, *map(str, options)])

    def batch(self, convs: Sequence[Conv], *options: object) -> list[list[Record]]:
        """The records of each problem, all of which must succeed."""
        assert convs
        lines = [conv.line() for conv in convs]
        batch = self.nn_run.batch(lines, "--target", self.target, "--jobs", self.jobs, *options)
        faults = [
            f"{self.command(conv, *options, *self.pin(record))}\n    {fault_of(record)}"
            for conv, records in zip(convs, batch.records, strict=True)
            for record in records
            if fault_of(record)
        ]
        unreported = [c for c, records in zip(convs, batch.records, strict=True) if not records]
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

    def verify(self, convs: Sequence[Conv], *options: object) -> list[list[Record]]:
        """Checks the problems whose type the target has against the f64 reference."""
        convs = [conv for conv in convs if has_type(self.target, conv.type)]
        results = self.batch(convs, "--verify", *options)
        assert all(record["verified"] is True for records in results for record in records)
        return results

    def compile(self, convs: Sequence[Conv]) -> list[Record]:
        return [records[0] for records in self.batch(convs, "--compile-only")]

    def succeed(self, conv: Conv, *options: object) -> str:
        """Returns what nn-run printed."""
        run = self.nn_run(conv.line(), "--target", self.target, *options)
        if run.returncode != 0:
            pytest.fail(f"{self.command(conv, *options)}\n{run.stdout}{run.stderr}", pytrace=False)
        return run.stdout

    def compute(self, conv: Conv, operands: Mapping[int, Array], *options: object) -> Array:
        """Runs `conv` on the given operands, by role."""
        files: list[str] = []
        for role in conv.operand_roles:
            np.save(self.folder / conv.name(role), operands[role])
            files += ["--in", f"{conv.name(role)}={self.folder / conv.name(role)}.npy"]
        result = self.folder / "result.npy"
        result.unlink(missing_ok=True)
        self.succeed(conv, *files, "--out", f"{conv.name(conv.result_role)}={result}", *options)
        values: Array = np.load(result).astype(np.float64)
        assert values.shape == conv.shape(conv.result_role)
        return values

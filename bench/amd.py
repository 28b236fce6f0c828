"""Puts nn-mlir's AMD kernels beside those of IREE and Triton. The figures are counts, not times.

Compiles each forward layer of ResNet-50 with all three, runs 16 workgroups of each kernel in the
emulator, checks what they write, and prints Markdown. docs/amd.md has the method.

  python3 -m venv /tmp/peers && /tmp/peers/bin/pip install iree-base-compiler triton
  python3 bench/amd.py --peers /tmp/peers/bin/python
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import numpy.typing as npt

from amd_peers import CHIPS, PEERS, Code, start_ms, timed
from conv import FILTER, INPUT, OUTPUT, ROLES, Conv, read_workload
from nn_run import DEFAULT_BIN_DIR, NnRun, Record
from table import markdown, number

OURS = "nn-mlir"
# Those of one 16 x 16 x 16 instruction, which is the unit of the table.
MULTIPLY_ADDS = 4096
COMPILE_FACTOR = 3
# One compile's time can be off by a factor of two on a shared machine.
COMPILES = 5


@dataclass(frozen=True)
class Kernel:
    code: Code
    profile: Record

    @property
    def loop(self) -> Record | None:
        """A short reduction is unrolled, and leaves no loop that multiplies."""
        loop: Record | None = self.profile.get("hottest_loop")
        return loop if loop and loop["multiply_adds"] else None

    @property
    def lead(self) -> float | None:
        """The least share of a step by which a load in the loop comes before its wait."""
        if not self.loop or "load_lead_multiply_adds" not in self.loop:
            return None
        step = self.loop["multiply_adds"] / self.loop["iterations"]
        return float(self.loop["load_lead_multiply_adds"] / step)


# A layer's kernels, by compiler.
Row = dict[str, Kernel]

COUNTS: dict[str, Callable[[Record], int]] = {
    "other instructions": lambda c: sum(c["instructions"].values()) - c["instructions"]["matrix"],
    "LDS bytes": lambda c: c["lds_bytes"],
    "global bytes": lambda c: c["global_bytes"],
    "cache-line bytes": lambda c: c["global_line_bytes"],
    "conflict cycles": lambda c: c["lds_conflict_cycles"],
}


def rates(row: Row, name: str) -> list[float]:
    """Of the main loops, or of the whole kernels if one of them has no loop."""
    loops = [kernel.loop for kernel in row.values() if kernel.loop]
    parts = loops if len(loops) == len(row) else [kernel.profile for kernel in row.values()]
    return [COUNTS[name](part) * MULTIPLY_ADDS / part["multiply_adds"] for part in parts]


def elements(indices: npt.NDArray[np.int64]) -> npt.NDArray[np.int64]:
    """What nn-code-profile puts in the inputs."""
    return (indices * 2654435761 % 2**32 >> 30) - 1


def check(conv: Conv, sample: Sequence[Sequence[int]]) -> None:
    """The sums are small integers, so each has one right f16."""
    if not sample:
        raise RuntimeError("the kernel wrote nothing")
    axis = conv.axes[0]
    r, s, c = np.indices(conv.shape(FILTER)[1:])
    for index, bits in sample:
        n, p, q, k = map(int, np.unravel_index(index, conv.shape(OUTPUT)))
        h, w = axis.position(p, 0) + r, axis.position(q, 0) + s
        inside = (h >= 0) & (h < axis.input) & (w >= 0) & (w < axis.input)
        x = elements(np.ravel_multi_index((n, h, w, c), conv.shape(INPUT), mode="clip"))
        weights = elements(np.ravel_multi_index((k, r, s, c), conv.shape(FILTER)))
        expected, found = np.float16((x * weights * inside).sum()), np.uint16(bits).view(np.float16)
        if found != expected:
            raise RuntimeError(f"expected {expected} at {(n, p, q, k)}, but got {found}")


def run(
    bin_dir: Path, conv: Conv, target: str, binary: Path, code: Code, roles: Sequence[int] = ROLES
) -> Kernel:
    """`roles` is the order of the kernel's arguments."""
    command = [bin_dir / "nn-code-profile", target, binary, code.kernel, code.workgroups]
    command += [code.threads, code.lds_bytes, *map(conv.tensor_bytes, roles)]
    result = json.loads(timed(command)[0])
    check(conv, result["sample"])
    return Kernel(code, result["profile"])


def with_median_times(codes: Sequence[Code]) -> Code:
    return replace(
        codes[-1],
        process_ms=statistics.median(code.process_ms for code in codes),
        compile_ms=statistics.median(code.compile_ms for code in codes),
    )


def compile_ours(program: Path, conv: Conv, target: str, binary: Path) -> Code:
    command = [program, conv.line(), "--target", target, "--no-cache"]
    # The first kernel is the one profiled, so it must write results, and not partial sums.
    if "tail=" not in timed([*command, "--list-schedules"])[0].splitlines()[0]:
        command.append("--single-kernel")
    printed, process_ms = timed([*command, "--compile-only", "--json"])
    timed([*command, "--emit", "binary", "-o", binary])
    record = json.loads(printed)
    kernel = record["kernels"][0]
    return Code(
        kernel=kernel["name"],
        configuration=record["schedule"],
        workgroups=kernel["grid"][0],
        threads=kernel["block"][0],
        lds_bytes=0,
        registers=kernel["registers"],
        spill_bytes=kernel["spill_bytes"],
        process_ms=process_ms,
        compile_ms=process_ms - start_ms(program),
    )


def measure(args: argparse.Namespace, conv: Conv, target: str) -> Row:
    compilers = {OURS: partial(compile_ours, NnRun(args.bin_dir).path)}
    compilers |= {peer: partial(compile_peer, args.peers) for peer, compile_peer in PEERS.items()}
    binaries = {
        name: args.keep / re.sub(r"\W", "_", f"{name} {target} {conv.summary()}")
        for name in compilers
    }
    facts = {name: binary.with_suffix(".json") for name, binary in binaries.items()}
    fresh = [name for name in compilers if name == OURS or not facts[name].exists()]
    # The compilers take turns, so that a slow spell of the machine falls on all of them.
    rounds = [
        {name: compilers[name](conv, target, binaries[name]) for name in fresh}
        for _ in range(COMPILES)
    ]
    for name in fresh:
        code = with_median_times([codes[name] for codes in rounds])
        facts[name].write_text(json.dumps(asdict(code)))
    row = {}
    for name, binary in binaries.items():
        code = Code(**json.loads(facts[name].read_text()))
        roles = (FILTER, INPUT, OUTPUT) if "swap=1" in code.configuration else ROLES
        row[name] = run(args.bin_dir, conv, target, binary, code, roles)
    return row


def describe(conv: Conv, row: Row, lanes: int) -> list[str]:
    def each(values: Sequence[float | None], digits: int = 0) -> str:
        return " / ".join(number(value, digits) for value in values)

    kernels = list(row.values())
    waves = [k.profile["workgroups_per_compute_unit"] * k.code.threads / lanes for k in kernels]
    return [
        conv.summary().split(maxsplit=3)[3] + ("" if all(k.loop for k in kernels) else " †"),
        each(rates(row, "other instructions"), 2),
        each(rates(row, "LDS bytes")),
        each(rates(row, "global bytes")),
        each(rates(row, "cache-line bytes")),
        each(rates(row, "conflict cycles"), 1),
        each([k.lead for k in kernels], 1),
        each([(k.loop or {}).get("longest_load_run") for k in kernels]),
        each([k.code.registers for k in kernels]),
        each(waves),
        each([k.code.compile_ms for k in kernels]),
    ]


def summarise(rows: Sequence[Row]) -> str:
    def compare(title: str, figures: Sequence[Sequence[float]], factor: float = 1) -> list[str]:
        means = [number(statistics.fmean(column), 2) for column in zip(*figures, strict=True)]
        met = sum(ours * factor <= min(peers) for ours, *peers in figures)
        return [title, *means, f"{met} of {len(rows)}"]

    def codes(field: str) -> list[list[float]]:
        return [[getattr(kernel.code, field) for kernel in row.values()] for row in rows]

    table = [compare(name, [rates(row, name) for row in rows]) for name in COUNTS]
    table.append(compare("spilled bytes", codes("spill_bytes")))
    table.append(compare("compile, CPU ms", codes("compile_ms"), COMPILE_FACTOR))
    table.append(compare("whole process, CPU ms", codes("process_ms"), COMPILE_FACTOR))
    gains = [min(peers) / ours for ours, *peers in codes("compile_ms")]
    return (
        markdown(["mean", OURS, *PEERS, "layers at or below both"], table)
        + f"\n\nA compile time counts if it is at most 1/{COMPILE_FACTOR} of both. To compile, the"
        f" faster peer takes {statistics.geometric_mean(gains):.1f} times as long by geometric"
        f" mean, and at least {min(gains):.1f} times."
    )


def report(args: argparse.Namespace, target: str) -> None:
    layers = [layer.conv for layer in read_workload("resnet50")]
    layers = [conv for conv in layers if args.match in conv.summary()]
    if not layers:
        raise RuntimeError(f"no layer has '{args.match}' in its name")
    rows = []
    for conv in layers:
        print(target, conv.summary(), file=sys.stderr)
        rows.append(measure(args, conv, target))
    print(f"## {target}\n\n{summarise(rows)}\n\nEach cell is {' / '.join(rows[0])}.\n")
    header = ["layer", *COUNTS, "load lead", "loads in a row"]
    header += ["registers", "resident waves", "compile CPU ms"]
    pairs = list(zip(layers, rows, strict=True))
    print(markdown(header, [describe(*pair, CHIPS[target].lanes) for pair in pairs]), end="\n\n")
    if args.tiles:
        cells = [[c.summary(), *(k.code.configuration for k in row.values())] for c, row in pairs]
        print(markdown(["layer", *rows[0]], cells), end="\n\n")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("targets", nargs="*", default=list(CHIPS), help=f"of {', '.join(CHIPS)}; all by default")
    add("--peers", type=Path, default=sys.executable, help="a Python that has IREE and Triton")
    add("--keep", type=Path, help="a folder from which to reuse the peers' code and compile times")
    add("--match", default="", help="only the layers whose name has this text")
    add("--tiles", action="store_true", help="also print each kernel's configuration")
    add("--bin-dir", type=Path, default=DEFAULT_BIN_DIR, help="has nn-run and nn-code-profile")
    args = parser.parse_args()
    if unknown := set(args.targets) - set(CHIPS):
        parser.error(f"expected targets among {', '.join(CHIPS)}, but got {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        try:
            args.keep = args.keep or Path(folder)
            args.keep.mkdir(parents=True, exist_ok=True)
            for target in args.targets:
                report(args, target)
        except (RuntimeError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

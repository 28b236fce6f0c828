"""Puts the AMD kernels for NCHW beside those for channels last. The figures are counts, not times.

Runs each layer of ResNet-50 in the emulator in three directions, on a few images, with the schedule
that its whole batch gets. Verifies the results, and prints Markdown. docs/amd.md has the method.
"""

import argparse
import json
import re
import statistics
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from amd import COUNTS, MULTIPLY_ADDS
from amd_peers import CHIPS
from conv import DIRECTIONS, NCHW, NHWC, Conv, Layer, read_workload
from nn_run import DEFAULT_BIN_DIR, NnRun, Record
from table import markdown, number

# Even a 7 x 7 layer's weight gradient then has a loop.
IMAGES = 4
# The digits of each column.
COLUMNS = {"other instructions": 2, "LDS bytes": 0, "cache-line bytes": 0, "conflict cycles": 2}


@dataclass(frozen=True)
class Kernel:
    schedule: str
    # Of the main loop, or of the whole kernel if it has none.
    counts: Record
    spill_bytes: int

    def rate(self, name: str) -> float:
        return COUNTS[name](self.counts) * MULTIPLY_ADDS / int(self.counts["multiply_adds"])


def measure(nn_run: NnRun, target: str, conv: Conv) -> Kernel:
    def output(problem: Conv, *options: str) -> str:
        run = nn_run(problem.line(), "--target", target, *options)
        if run.returncode != 0:
            raise RuntimeError(f"{problem.line()}: {run.stdout}{run.stderr}")
        return run.stdout

    schedule = output(conv, "--list-schedules").splitlines()[0]
    whole = re.sub(r",(splits|tail|mirror)=\d+", "", schedule)
    record = json.loads(
        output(replace(conv, n=IMAGES), "--schedule", whole, "--verify", "--profile", "--json")
    )
    kernel = record["kernels"][-1]
    loop = kernel["profile"].get("hottest_loop")
    counts = loop if loop and loop["multiply_adds"] else kernel["profile"]
    return Kernel(schedule, counts, kernel["spill_bytes"])


def cells(pairs: Sequence[Sequence[Kernel]], weights: Sequence[float]) -> list[str]:
    """Each pair has a kernel for each layout."""
    by_layout = list(zip(*pairs, strict=True))
    means = [
        " / ".join(
            number(statistics.fmean([kernel.rate(name) for kernel in kernels], weights), digits)
            for kernels in by_layout
        )
        for name, digits in COLUMNS.items()
    ]
    spills = (sum(kernel.spill_bytes for kernel in kernels) for kernels in by_layout)
    return [*means, " / ".join(map(str, spills))]


def report(args: argparse.Namespace, target: str, layers: Sequence[Layer]) -> str:
    rows = []
    for direction in DIRECTIONS:
        convs = [
            replace(layer.conv, direction=direction, layouts=layouts)
            for layer in layers
            for layouts in (NCHW, NHWC)
        ]
        with ThreadPoolExecutor(2) as pool:
            kernels = list(pool.map(partial(measure, NnRun(args.bin_dir), target), convs))
        groups: dict[str, list[tuple[list[Kernel], float]]] = {}
        for i, layer in enumerate(layers):
            words = layer.conv.summary().split()
            name = " ".join(words[3:]) if args.layers else words[5]
            weight = layer.count * layer.conv.multiply_adds()
            groups.setdefault(name, []).append((kernels[2 * i : 2 * i + 2], weight))
        for name, members in groups.items():
            pairs, weights = [m[0] for m in members], [m[1] for m in members]
            schedules = [kernel.schedule for kernel in pairs[0]] if args.layers else []
            rows.append([direction, name, *cells(pairs, weights), *schedules])
    header = ["direction", "layers", *COLUMNS, "spilled bytes"]
    return markdown(header + (["NCHW", "NHWC"] if args.layers else []), rows)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("targets", nargs="*", default=list(CHIPS), help=f"by default {' and '.join(CHIPS)}")
    add("--match", default="", help="only the layers whose name has this text")
    add("--layers", action="store_true", help="a row for each layer, with its schedules")
    add("--bin-dir", type=Path, default=DEFAULT_BIN_DIR, help="has nn-run")
    args = parser.parse_args()
    layers = [layer for layer in read_workload("resnet50") if args.match in layer.conv.summary()]
    if not layers:
        parser.error(f"no layer has '{args.match}' in its name")
    try:
        for target in args.targets:
            print(f"## {target}\n\nEach cell is NCHW / NHWC.\n\n{report(args, target, layers)}\n")
    except (RuntimeError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""Times nn-mlir beside cuDNN on a list of convolutions, on an NVIDIA GPU with PyTorch.

Only a result that nn-run verified is reported. Ratios are cuDNN's time over ours, so above 1 we
are faster. The floor is the larger of the time to move each tensor once and the time for the
arithmetic, at the rates measured on the card in this run.
"""

import argparse
import json
import math
import os
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from conv import BACKWARD_DATA, DIRECTIONS, INPUT, ROLES, Conv, Layer, read_workload
from nn_run import DEFAULT_BIN_DIR, NnRun, Record
from table import markdown, number

# Launch overhead: the geometric mean over the floor takes no floor below this.
LEAST_FLOOR_US = 3.0
# Multiples of the f16 rate that the tensor cores reach.
RELATIVE_RATE = {"tf32": 0.5, "f16": 1, "bf16": 1, "int8": 2, "fp8": 2, "bf8": 2}


@dataclass(frozen=True)
class Card:
    description: str
    copy_bytes_per_us: float
    gemm_flops_per_us: float
    f32_flops_per_us: float

    def floor_us(self, conv: Conv) -> float:
        moved = [float(conv.tensor_bytes(role)) for role in ROLES]
        if conv.direction != BACKWARD_DATA:
            # A stride may skip inputs, but their gradient is still written.
            moved[INPUT] *= math.prod(axis.inputs_read() / axis.input for axis in conv.axes)
        rate = self.f32_flops_per_us
        if conv.type in RELATIVE_RATE:
            rate = self.gemm_flops_per_us * RELATIVE_RATE[conv.type]
        return max(sum(moved) / self.copy_bytes_per_us, 2 * conv.multiply_adds() / rate)


@dataclass(frozen=True)
class Timing:
    """A time, or why there is none."""

    us: float | None = None
    schedule: str = ""
    fault: str = ""


@dataclass
class Row:
    layer: Layer
    # The default schedule first.
    timings: list[Timing] = field(default_factory=list)
    dynamic: Timing | None = None
    peer_us: float | None = None
    floor_us: float | None = None

    @property
    def ours(self) -> Timing:
        return self.timings[0]

    @property
    def best(self) -> Timing:
        return min(self.timings, key=lambda timing: timing.us or math.inf)

    @property
    def is_stem(self) -> bool:
        return self.layer.comment == "stem"

    def faults(self) -> list[Timing]:
        return [timing for timing in (*self.timings, self.dynamic) if timing and timing.fault]


# The columns of microseconds, in both tables.
Column = Callable[[Row], float | None]
COLUMNS: dict[str, Column] = {
    "floor": lambda row: row.floor_us,
    "cuDNN": lambda row: row.peer_us,
    "ours": lambda row: row.ours.us,
    "dynamic": lambda row: row.dynamic.us if row.dynamic else None,
    "best": lambda row: row.best.us,
}
RATIOS = [("cuDNN", "ours"), ("dynamic", "ours"), ("cuDNN", "best")]


def to_timing(record: Record) -> Timing:
    schedule = record.get("schedule", "")
    if "error" in record:
        return Timing(None, schedule, record["error"])
    if record.get("verified") is not True:
        return Timing(None, schedule, f"not verified: {record.get('mismatch')}")
    return Timing(record["time_us"], schedule)


def time_ours(nn_run: NnRun, convs: Sequence[Conv], options: list[str]) -> list[list[Timing]]:
    batch = nn_run.batch([conv.line() for conv in convs], "--bench", "--verify", *options)
    last_words = batch.stderr.strip().rpartition("\n")[2]
    died = Timing(fault=f"nn-run ended with status {batch.status}: {last_words}")
    return [[to_timing(record) for record in records] or [died] for records in batch.records]


def time_peer(rows: Sequence[Row], f32_tflops: float) -> Card:
    import torch_peer  # Importing PyTorch takes seconds, and only this needs it.

    rates = torch_peer.copy_bytes_per_us(), torch_peer.gemm_flops_per_us()
    for row in rows:
        row.peer_us = torch_peer.conv_us(row.layer.conv)
    return Card(torch_peer.describe(), *rates, f32_tflops * 1e6)


def recall_peer(rows: Sequence[Row], path: Path) -> Card:
    saved = json.loads(path.read_text())
    times = {row["problem"]: row["peer_us"] for row in saved["rows"]}
    for row in rows:
        row.peer_us = times.get(row.layer.conv.line())
    card = Card(**saved["card"])
    return replace(card, description=f"FROM AN EARLIER RUN ({path}): {card.description}")


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top and bottom else None


def total(rows: Sequence[Row], column: Column) -> float | None:
    """Weighted by count. A total with a row missing would flatter, so there is none."""
    times = [row.layer.count * us for row in rows if (us := column(row)) is not None]
    return sum(times) if len(times) == len(rows) else None


def geometric_mean(ratios: Sequence[float | None]) -> float | None:
    known = [value for value in ratios if value is not None]
    return statistics.geometric_mean(known) if len(known) == len(ratios) else None


def subsets(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """What the totals cover. Where cuDNN was timed, rows that it cannot run are left out."""
    rows = [row for row in rows if row.peer_us] or rows
    present = [d for d in DIRECTIONS if any(row.layer.conv.direction == d for row in rows)]
    sets = {}
    for direction in present:
        chosen = sets[direction] = [r for r in rows if r.layer.conv.direction == direction]
        if 0 < sum(row.is_stem for row in chosen) < len(chosen):
            sets[f"{direction} without the stem"] = [row for row in chosen if not row.is_stem]
    if len(present) > 1:
        sets["all"] = list(rows)
    if len(present) == len(DIRECTIONS) and any(row.is_stem for row in rows):
        # Training needs no gradient of the image.
        sets["training step"] = [
            row for row in rows if not (row.is_stem and row.layer.conv.direction == BACKWARD_DATA)
        ]
    return sets


def report(rows: Sequence[Row], show_schedules: bool) -> str:
    columns = {name: get for name, get in COLUMNS.items() if name == "ours" or any(map(get, rows))}
    if all(len(row.timings) == 1 for row in rows):
        columns.pop("best", None)
    ratios = [pair for pair in RATIOS if set(pair) <= columns.keys()]
    titles = [f"{name} us" for name in columns] + ["/".join(pair) for pair in ratios]

    def cells(times: dict[str, float | None]) -> list[str]:
        quotients = [number(ratio(times[top], times[bottom]), 2) for top, bottom in ratios]
        return [number(us) for us in times.values()] + quotients

    schedules: dict[str, Callable[[Row], str]] = {}
    if show_schedules:
        schedules["schedule"] = lambda row: row.ours.schedule
    if "best" in columns:
        schedules["best schedule"] = lambda row: row.best.schedule
    layers = [
        [row.layer.conv.summary(), row.layer.conv.direction, str(row.layer.count)]
        + cells({name: get(row) for name, get in columns.items()})
        + [get(row) for get in schedules.values()]
        for row in rows
    ]

    totals = []
    for title, chosen in subsets(rows).items():
        speed = [ratio(row.peer_us, row.ours.us) for row in chosen]
        slack = [ratio(r.ours.us, r.floor_us and max(r.floor_us, LEAST_FLOOR_US)) for r in chosen]
        totals.append(
            [title, str(len(chosen))]
            + cells({name: total(chosen, get) for name, get in columns.items()})
            + [number(geometric_mean(values), 2) for values in (speed, slack)]
        )
    means = ["geomean cuDNN/ours", "geomean ours/floor"]
    return "\n\n".join(
        [
            markdown(["problem", "direction", "count", *titles, *schedules], layers),
            markdown(["weighted total", "problems", *titles, *means], totals),
        ]
    )


def save(path: Path, card: Card | None, rows: Sequence[Row]) -> None:
    saved = [
        {"problem": row.layer.conv.line(), "count": row.layer.count}
        | {name: value for name, value in asdict(row).items() if name != "layer"}
        for row in rows
    ]
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(json.dumps({"card": card and asdict(card), "rows": saved}, indent=1) + "\n")
    draft.replace(path)


def parse_directions(text: str) -> list[str]:
    names = list(DIRECTIONS) if text == "all" else text.split(",")
    if not set(names) <= set(DIRECTIONS):
        raise argparse.ArgumentTypeError(f"expected all, or some of {','.join(DIRECTIONS)}")
    return names


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("workload", nargs="?", default="resnet50", help="resnet50 (default), mixed, or a file")
    add("--directions", type=parse_directions, help="all, or a list; default: each line's own")
    add("--match", type=re.compile, default="", help="only problems whose table entry matches")
    add("--target", help="default: the GPU present")
    add("--dynamic", metavar="n,h,w", help="also time kernels that take these extents at launch")
    add("--schedule", help="force one; 'all' times every candidate and also shows the best")
    add("--show-schedules", action="store_true")
    add("--save", type=Path, metavar="FILE", help="write every figure as JSON")
    add("--f32-tflops", type=float, default=67, help="for floors in strict f32 (default: H100)")
    add("--bin-dir", type=Path, default=DEFAULT_BIN_DIR, help="where nn-run is")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    peer = parser.add_mutually_exclusive_group()
    peer.add_argument("--no-peer", action="store_true", help="time only nn-mlir")
    peer.add_argument(
        "--peer-from", type=Path, metavar="FILE", help="take cuDNN's times from a saved run"
    )
    return parser


def select_rows(args: argparse.Namespace) -> list[Row]:
    layers = [x for x in read_workload(args.workload) if args.match.search(x.conv.summary())]
    if args.directions:
        layers = [
            replace(layer, conv=replace(layer.conv, direction=direction))
            for direction in args.directions
            for layer in layers
        ]
    if not layers:
        raise ValueError("no problem is selected")
    return [Row(layer) for layer in layers]


def main() -> int:
    parser = make_parser()
    args = parser.parse_args()
    nn_run = NnRun(args.bin_dir)
    try:
        rows = select_rows(args)
        card = recall_peer(rows, args.peer_from) if args.peer_from else None
        nn_run.path.stat()
        if args.save:
            args.save.parent.stat()
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(str(error))

    start = time.monotonic()
    convs = [row.layer.conv for row in rows]
    options = ["--jobs", str(args.jobs), *(["--target", args.target] if args.target else [])]
    forced = ["--schedule", args.schedule] if args.schedule else []
    for row, timings in zip(rows, time_ours(nn_run, convs, options + forced), strict=True):
        row.timings = timings
    if args.dynamic:
        dynamic = [replace(conv, dynamic=args.dynamic) for conv in convs]
        for row, timings in zip(rows, time_ours(nn_run, dynamic, options), strict=True):
            row.dynamic = timings[0]
    middle = time.monotonic()
    if not (card or args.no_peer) and any(row.ours.us for row in rows):
        card = time_peer(rows, args.f32_tflops)
    print(
        f"nn-run took {middle - start:.0f} s, and the peer {time.monotonic() - middle:.0f} s",
        file=sys.stderr,
    )

    if card:
        for row in rows:
            row.floor_us = card.floor_us(row.layer.conv)
        print(
            f"{card.description}, copy {card.copy_bytes_per_us / 1e6:.2f} TB/s, "
            f"f16 GEMM {card.gemm_flops_per_us / 1e6:.0f} TFLOP/s\n"
        )
    print(report(rows, args.show_schedules))
    if args.save:
        save(args.save, card, rows)
    faults = [(row.layer.conv, timing) for row in rows for timing in row.faults()]
    for conv, timing in faults:
        print(f"No time for {conv.line()} [{timing.schedule}]: {timing.fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

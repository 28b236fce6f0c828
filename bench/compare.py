"""Times nn-mlir beside the vendor's library and PyTorch on lists of problems, on the GPU present.

Only a result that nn-run verified is reported. Ratios are the peer's time over ours, so above 1 we
are faster. The floor is the larger of the time to move each tensor once and the time for the
arithmetic, at the rates measured on the card in this run.

  compare.py all --tune --report DIR       the whole benchmark, with its tables and chart
  compare.py --from a.json --report DIR    the same from saved figures, with no GPU
"""

import argparse
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import chart
import headlines
import results
from conv import DIRECTIONS, NCHW, parse_layer, read_lines
from conv_report import ConvRow
from measure import Card, PeerError, PeerProcess, Timing, measure_card, rehearse, time_ours
from nn_run import DEFAULT_BIN_DIR, NnRun
from op_report import OpRow
from ops import parse_op
from progress import showing
from results import Row, Section

R = TypeVar("R", bound=Row)

# What "all" stands for. "training" is resnet50 in all directions, and "nchw" that in NCHW.
SUITE = [
    "training",
    "nchw",
    "mixed",
    "resnet50_fused",
    "held_out",
    "32_bit",
    "8_bit",
    "ctc",
    "dropout",
    "gru",
]
# More would spend longer importing PyTorch than compiling.
MAX_COMPILERS = 8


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
    add(
        "workloads",
        nargs="*",
        help="resnet50 (default), fit, depthwise, grouped, files, "
        f"or any or 'all' of {', '.join(SUITE)}",
    )
    add("--directions", type=parse_directions, help="of convolutions: all, or a list")
    add("--match", type=re.compile, default="", help="only problems whose table entry matches")
    add("--target", help="default: the GPU present")
    add(
        "--dynamic",
        metavar="n,h,w",
        help="also time convolutions that take these extents at launch",
    )
    add("--schedule", help="force one; 'all' times every candidate and also shows the best")
    add("--tune", action="store_true", help="also time convolutions after nn-run --tune")
    add("--show-schedules", action="store_true")
    add("--save", type=Path, metavar="FILE", help="write every figure as JSON")
    add("--report", type=Path, metavar="DIR", help="write results.{json,md} and speedup.svg")
    add("--from", dest="saved", type=Path, nargs="+", metavar="FILE", help="time nothing")
    add("--f32-tflops", type=float, help="for floors in strict f32 (default: the card's)")
    add("--bin-dir", type=Path, default=DEFAULT_BIN_DIR, help="where nn-run is")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("--timeout", type=int, default=60, help="seconds until nn-run gives up on a kernel")
    add("--no-torch-compile", action="store_true", help="leave out that peer of epilogues")
    peer = parser.add_mutually_exclusive_group()
    peer.add_argument("--no-peer", action="store_true", help="time only nn-mlir")
    peer.add_argument(
        "--peer-from", type=Path, metavar="FILE", help="take the peers' times from a saved run"
    )
    return parser


def parse_row(text: str) -> Row:
    if text.lstrip().startswith("conv"):
        return ConvRow(parse_layer(text))
    return OpRow(parse_op(text), group=text.partition("#")[2].strip())


def select(name: str, args: argparse.Namespace) -> Section:
    workload, directions = ("resnet50", DIRECTIONS) if name in ("training", "nchw") else (name, ())
    rows = read_lines(workload, parse_row)
    layers = [row.layer for row in rows if isinstance(row, ConvRow)]
    if name == "nchw":
        layers = [replace(layer, conv=replace(layer.conv, layouts=NCHW)) for layer in layers]
    layers = [layer for layer in layers if args.match.search(layer.conv.summary())]
    if args.directions or directions:
        layers = [
            replace(layer, conv=replace(layer.conv, direction=direction))
            for direction in args.directions or directions
            for layer in layers
        ]
    others = [row for row in rows if isinstance(row, OpRow) and args.match.search(row.op.summary())]
    # Only ResNet-50's headline is for all directions.
    redirected = args.directions and workload != "resnet50"
    standard = not (args.match.pattern or args.schedule or args.peer_from or redirected)
    return Section(name if name == "nchw" else workload, [*map(ConvRow, layers), *others], standard)


def time_lines(
    step: str, lines: Sequence[str], args: argparse.Namespace, *more: str
) -> list[list[Timing]]:
    options = ["--jobs", str(args.jobs), "--timeout", str(args.timeout)]
    options += ["--target", args.target] if args.target else []
    return time_ours(step, NnRun(args.bin_dir), lines, [*options, *more])


def time_section(section: Section, args: argparse.Namespace) -> None:
    forced = ["--schedule", args.schedule] if args.schedule else []
    found = time_lines(section.name, [row.line for row in section.rows], args, *forced)
    for row, timings in zip(section.rows, found, strict=True):
        row.timings = timings


def time_dynamic(section: Section, args: argparse.Namespace) -> None:
    lines = [replace(row.layer.conv, dynamic=args.dynamic).line() for row in section.convs]
    found = time_lines(f"{section.name}, dynamic", lines, args)
    for row, timings in zip(section.convs, found, strict=True):
        row.dynamic = timings[0]


def time_tuned(section: Section, args: argparse.Namespace) -> None:
    lines = [row.line for row in section.convs]
    with tempfile.TemporaryDirectory() as folder:
        tune = ["--tune", "--tuning-file", f"{folder}/tuning.jsonl"]
        found = time_lines(f"{section.name}, tuned", lines, args, *tune)
    for row, timings in zip(section.convs, found, strict=True):
        row.tuned = timings[0]


def in_turn(step: str, rows: Sequence[R]) -> Iterator[R]:
    if not rows:
        return
    with showing(step, [row.line for row in rows]) as finish:
        for index, row in enumerate(rows):
            yield row
            finish(index)


def time_peers(sections: Sequence[Section], peer: PeerProcess, args: argparse.Namespace) -> None:
    name = ", ".join(section.name for section in sections)
    # The profiler slows every later launch of its process, so whole calls go first.
    for other in in_turn(f"{name}, whole calls", [row for s in sections for row in s.others]):
        other.time_peer_calls(peer)
    for row in in_turn(f"{name}, peer", [row for s in sections for row in s.rows]):
        row.time_peer(peer)
    fused = [row for section in sections for row in section.convs if row.layer.conv.epilogue]
    if fused and not args.no_torch_compile:
        convs = [row.layer.conv for row in fused]
        rehearse("torch_conv.compile_only", convs, max(1, min(args.jobs // 2, MAX_COMPILERS)))
        for conv in in_turn(f"{name}, torch.compile", fused):
            conv.time_compiled(peer)


def write(sections: Sequence[Section], args: argparse.Namespace) -> None:
    if args.save:
        results.save(args.save, sections)
    if args.report:
        results.save(args.report / "results.json", sections)
        results.write_file(args.report / "results.md", describe(sections, args) + "\n")
        results.write_file(args.report / "speedup.svg", chart.draw(headlines.speedups(sections)))


def describe(sections: Sequence[Section], args: argparse.Namespace) -> str:
    return "\n\n".join(results.tables(sections, args.show_schedules) + headlines.tables(sections))


def run(sections: Sequence[Section], args: argparse.Namespace) -> None:
    """Saves after each step, so that a run that is cut short keeps what it has."""
    # The lists that need the profiler go last, and together.
    groups = [[section] for section in sections if not section.others]
    groups += filter(None, [[section for section in sections if section.others]])
    card: Card | None = None
    done: list[Section] = []
    with closing(PeerProcess()) as peer:
        for group in groups:
            for section in group:
                time_section(section, args)
            done += group
            write(done, args)
            timed = any(t.us for section in group for row in section.rows for t in row.timings)
            if timed and not (args.no_peer or args.peer_from):
                try:
                    card = card or measure_card(peer, args.f32_tflops)
                    time_peers(group, peer, args)
                except PeerError as error:
                    print(f"PyTorch cannot use the card: {error}", file=sys.stderr)
            for section in group:
                section.card = section.card or card
            write(done, args)
            for section in group:
                for step, is_asked in (time_dynamic, args.dynamic), (time_tuned, args.tune):
                    if is_asked and section.convs:
                        step(section, args)
                        write(done, args)


def prepare(args: argparse.Namespace) -> list[Section]:
    """Whatever can be found wrong before the GPU's time is spent."""
    if args.saved:
        if args.workloads:
            raise ValueError("expected lists of problems or --from, but not both")
        sections = [section for path in args.saved for section in results.load(path)]
    else:
        asked = args.workloads or ["resnet50"]
        names = [name for word in asked for name in (SUITE if word == "all" else [word])]
        sections = [section for name in names if (section := select(name, args)).rows]
        NnRun(args.bin_dir).path.stat()
    if not sections:
        raise ValueError("no problem is selected")
    if args.peer_from:
        results.recall_peers(sections, args.peer_from)
    if args.save:
        args.save.parent.stat()
    if args.report:
        args.report.mkdir(parents=True, exist_ok=True)
    return sections


def main() -> int:
    parser = make_parser()
    args = parser.parse_args()
    try:
        sections = prepare(args)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    if args.saved:
        write(sections, args)
    else:
        run(sections, args)
    print(describe(sections, args))
    faults = [(row.line, t) for section in sections for row in section.rows for t in row.faults()]
    for line, timing in faults:
        print(f"No time for {line} [{timing.schedule}]: {timing.fault}", file=sys.stderr)
    lacks_peer = not (args.no_peer or args.saved or all(section.card for section in sections))
    return 1 if faults or lacks_peer else 0


if __name__ == "__main__":
    sys.exit(main())

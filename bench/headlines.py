"""The few ratios that sum the benchmark up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from conv_report import COLUMNS, COMPILED, ConvRow, subsets, total
from measure import geometric_mean, ratio
from results import Section
from table import markdown, number


@dataclass(frozen=True)
class Speedup:
    """The peer's time over ours."""

    work: str
    peer: str
    # How the rows are put together.
    method: str
    # None where a row failed.
    value: float | None
    rows: Sequence[float | None]
    card: str


def describe_card(section: Section) -> str:
    return section.card.description.partition(",")[0] if section.card else ""


def weighted(section: Section, work: str, rows: Sequence[ConvRow]) -> Speedup:
    peer = section.library
    if any(row.compiled for row in rows):
        peer = f"the faster of {peer} and {COMPILED}"
    value = ratio(total(rows, COLUMNS["faster"]), total(rows, COLUMNS["ours"]))
    each = [ratio(row.faster_peer_us, row.ours.us) for row in rows]
    return Speedup(work, peer, "total time", value, each, describe_card(section))


def mean(section: Section, work: str, peer: str, each: Sequence[float | None]) -> Speedup:
    return Speedup(work, peer, "geometric mean", geometric_mean(each), each, describe_card(section))


def training(section: Section, work: str) -> Speedup:
    rows = subsets(section.convs).get("training step", [])
    return weighted(section, work, rows)


def float_layers(section: Section, work: str) -> Speedup:
    rows = [row for row in section.convs if not row.is_8_bit]
    return mean(section, work, section.library, [ratio(r.peer_us, r.ours.us) for r in rows])


def group(section: Section, work: str, peer: str, name: str) -> Speedup:
    rows = [row for row in section.others if row.group == name]
    return mean(section, work, peer, [row.speedup(row.ours) for row in rows])


# By the list's name, in the chart's order.
SPEEDUPS: dict[str, Callable[[Section], Speedup]] = {
    "resnet50": lambda s: training(s, "ResNet-50 training step"),
    "nchw": lambda s: training(s, "ResNet-50 training, NCHW"),
    "resnet50_fused": lambda s: weighted(s, "ResNet-50 forward, fused", s.convs),
    "mixed": lambda s: float_layers(s, "Layers of mixed networks"),
    "held_out": lambda s: float_layers(s, "Held-out layers"),
    "32_bit": lambda s: float_layers(s, "TF32 and strict f32 layers"),
    "ctc": lambda s: group(s, "CTC loss", f"the faster of {s.library} and PyTorch", "main"),
    "gru": lambda s: group(s, "GRU", s.library, "main"),
    "dropout": lambda s: group(s, "Dropout", "PyTorch", "stored mask"),
}


def speedups(sections: Sequence[Section]) -> list[Speedup]:
    """Of a list that was timed beside its peer more than once, the last run counts."""
    found = []
    for name, summarise in SPEEDUPS.items():
        runs = [summarise(s) for s in sections if s.name == name and s.standard and s.card]
        found += [run for run in runs if run.rows][-1:]
    return found


def tuning_table(sections: Sequence[Section]) -> list[str]:
    by_list = {
        section.name: [ratio(row.ours.us, COLUMNS["tuned"](row)) for row in section.convs]
        for section in sections
        if section.standard and any(row.tuned for row in section.convs)
    }
    if len(by_list) > 1:
        by_list["all"] = [value for values in by_list.values() for value in values]
    lines = [
        [name, str(len(values)), number(geometric_mean(values), 3), extreme(max, values)]
        for name, values in by_list.items()
    ]
    titles = ["default schedule's time over the tuned one's", "problems", "geomean", "worst"]
    return [markdown(titles, lines)] if lines else []


def extreme(choose: Callable[[list[float]], float], values: Sequence[float | None]) -> str:
    known = [value for value in values if value is not None]
    return number(choose(known) if len(known) == len(values) else None, 2)


def tables(sections: Sequence[Section]) -> list[str]:
    lines = [
        [s.work, s.peer, s.method, str(len(s.rows)), number(s.value, 2), extreme(min, s.rows)]
        for s in speedups(sections)
    ]
    titles = ["work", "against", "by", "problems", "speed-up", "worst problem"]
    found = ([markdown(titles, lines)] if lines else []) + tuning_table(sections)
    return ["## Summary", *found] if found else []

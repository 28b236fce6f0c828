"""Picks in which a thread takes a run of neighbouring pixels."""

import random
import re
from dataclasses import replace

import pytest

from conv import BACKWARD_DATA, FORWARD, INPUT, NCHW, NHWC, OUTPUT, Axis, Conv, View, same
from sweep import draw_axis
from test_code_quality import needs_ptxas
from test_numerics import check_wild_values
from test_picks import FOUR, NINE, gradient, layer
from test_ring import (
    clean_ptx,
    refusal_of,
    schedule_of,
    verify_those_that_fit,
    verify_with,
    waits_for_its_last_product,
)


def few(width, height=None, **more):
    return layer(width, height or same(11), **{"c": 40, "k": 56, **more})


def nine_taps(line):
    """Layers whose results have lines of so many pixels."""
    return [
        few(same(line), n=150, c=64, k=64),
        few(same(line), direction=BACKWARD_DATA),
        few(same(3 * line), n=1),
        few(same(line), dynamic="n"),
        few(same(line), c=80, k=112, groups=2),
        few(same(line), epilogue=("scale", "bias", "residual", "relu")),
        few(same(2 * line, 3, 2), same(9, 3, 2)),
        # The image's lines are odd, so it is read an element at a time.
        few(Axis(2 * line + 1, 3, 2), Axis(10, 3)),
        few(Axis(line + 2, 3)),
        few(Axis(line, 3, 1, 2, 2, 2)),
        # Taps this far apart share nothing.
        few(Axis(line + 24, 3, 1, 12)),
        few(Axis(line - 1, 3, 1, 1, 3, 0)),
        few(same(line), layouts=(NCHW[0], NCHW[1], NHWC[2])),
        # The gaps hold NaN, and those of the result must stay as they are.
        few(same(line), views={INPUT: View((12000, 286, line + 2, 1), 8)}),
        few(same(line), views={OUTPUT: View((18000, 301, line + 3, 1), 1)}),
    ]


EIGHTS, FOURS, PAIRS = nine_taps(16), nine_taps(12), nine_taps(14)
EVEN_PLANES = [*EIGHTS[:7], *EIGHTS[8:11]]
STRIDED = [
    gradient(same(28, 3, 2), c=128, k=64),
    gradient(same(12, 3, 2), n=40, epilogue=("bias", "relu")),
    gradient(same(15, 3, 2), same(9, 3, 2), n=1, c=70),
    gradient(Axis(16, 4, 2)),
]
# A lane stores the phases of several pixels at once, where they are aligned.
WHOLE_LINES = [
    gradient(same(16, 3, 2), n=300, c=32, k=64),
    gradient(same(24, 3, 2), same(7, 3, 2), c=40, k=40, epilogue=("bias", "residual", "relu")),
    gradient(same(16, 3, 2), c=40, k=40, views={INPUT: View((13000, 322, 20, 1), 4)}),
    gradient(same(16, 3, 2), c=40, k=40, views={INPUT: View((13000, 320, 18, 1), 0)}),
    gradient(same(15, 3, 2), c=40, k=40),
    gradient(same(16, 3, 2), c=40, k=40, layouts=(NHWC[0], *NCHW[1:])),
]
CASES = [
    (f"512x64x288,waves=2x1,stages=6,run=8,{NINE}", [*EIGHTS[:6], *EIGHTS[8:]]),
    (f"512x32x144,waves=2x1,resident=b,run=8,{NINE}", EVEN_PLANES),
    (f"256x64x288,teams=2,resident=b,run=8,{NINE}", EIGHTS[:7]),
    (f"384x64x288,waves=3x1,stages=7,run=4,{NINE}", FOURS),
    (f"256x128x288,waves=2x1,stages=6,run=4,index=64,{NINE}", FOURS[:6]),
    (f"256x32x576,waves=2x1,stages=6,run=4,multicast=b,{NINE}", [few(same(16), same(16), n=300)]),
    (f"128x64x288,teams=2,stages=6,run=4,splits=2,{NINE}", FOURS[:3] + FOURS[4:]),
    (f"256x64x288,waves=2x1,stages=6,run=2,{NINE}", PAIRS),
    (f"128x64x288,waves=2x1,stages=6,run=2,store=rows,{NINE}", PAIRS[:5]),
    (f"256x64x144,waves=2x1,stages=6,run=4,{NINE}", [replace(x, type="tf32") for x in FOURS]),
    (f"256x64x288,waves=2x1,stages=6,run=4,{NINE}", [replace(x, type="bf16") for x in FOURS[:3]]),
    (f"128x256x128,waves=2x1,run=2,store=rows,{FOUR}", STRIDED),
    (f"256x128x128,waves=2x1,run=2,{FOUR}", STRIDED),
    (f"128x128x128,teams=2,resident=b,run=4,{FOUR}", WHOLE_LINES[:-1]),
    (f"192x128x64,waves=3x1,run=2,{FOUR}", [replace(x, type="tf32") for x in WHOLE_LINES]),
    (
        "128x128x64,waves=2x1,picks=2,halo=2,phases=4,pack=1,run=2",
        [gradient(Axis(32, 8, 4, 1, 0, 4), Axis(3)), gradient(Axis(24, 6, 4, 1, 0, 2), Axis(3))],
    ),
    ("256x128x32,waves=2x1,picks=3,run=4", [layer(Axis(14), n=200), layer(Axis(24, 1, 2))]),
    ("256x64x800,waves=2x1,stages=10,picks=2,halo=25,pack=1,run=4", [few(same(12, 5), same(7, 5))]),
    ("512x32x224,waves=2x1,stages=7,picks=2,halo=7,pack=1,run=8", [few(same(16, 7), Axis(9))]),
    ("256x64x224,waves=2x1,picks=2,halo=7,pack=1,run=4", [few(Axis(12), same(9, 7))]),
    (
        "256x64x864,waves=2x1,stages=6,picks=2,halo=27,pack=1,run=4",
        [Conv(3, 40, 56, (same(4), same(6), same(8)), layouts=("NCDHW",) * 3)],
    ),
]
each_case = pytest.mark.parametrize(("fields", "convs"), CASES, ids=[case[0] for case in CASES])


def main_kernel(ptx):
    (text,) = (entry for entry in ptx.split(".entry") if "wgmma" in entry)
    return text


@each_case
def test_results(runner, fields, convs):
    verify_with(runner, fields, convs)


@needs_ptxas
@pytest.mark.targets("sm_90")
@each_case
def test_code(runner, fields, convs):
    for conv in convs if runner.exhaustive else convs[:1]:
        assert waits_for_its_last_product(clean_ptx(runner, fields, conv))


@needs_ptxas
@pytest.mark.targets("sm_90")
def test_a_line_of_taps_shares_a_wide_read_and_results_leave_in_chunks(runner):
    ptx = clean_ptx(runner, f"512x64x144,waves=2x1,stages=6,run=8,{NINE}", EIGHTS[0])
    main = main_kernel(ptx)
    # Three lines of four channels, and a neighbour on each side.
    assert len(re.findall(r"ld\.shared\.v(?:4\.b32|2\.b64)", main)) == 12
    assert len(re.findall(r"ld\.shared\.[bu]16", main)) == 24
    assert len(re.findall(r"st\.global", main)) == 16
    assert main.count("wgmma.fence") == 9


@needs_ptxas
@pytest.mark.targets("sm_90")
def test_the_phases_of_a_run_leave_as_one_chunk(runner):
    ptx = clean_ptx(runner, f"256x128x128,waves=2x1,run=4,{FOUR}", WHOLE_LINES[0])
    assert len(re.findall(r"st\.global", main_kernel(ptx))) == 16


@pytest.mark.parametrize("run", [2, 4, 8])
@pytest.mark.parametrize("type", ["f16", "tf32"])
def test_random_geometry(runner, run, type):
    """A layer is refused with a reason, or is right."""
    runner.require_wgmma()
    rng = random.Random(run)
    verified = 0
    for taps in (2, 3, 6):
        convs = []
        while len(convs) < 12:
            width, height = draw_axis(rng, 40), draw_axis(rng, 12)
            direction = rng.choice((FORWARD, FORWARD, BACKWARD_DATA))
            line = width.output if direction == FORWARD else width.input
            if width.filter * height.filter == taps and line % run == 0:
                sizes = {"n": rng.choice((1, 3, 9)), "c": rng.choice((16, 40)), "k": 40}
                convs.append(layer(width, height, direction=direction, type=type, **sizes))
        step = taps * (32 if type == "f16" else 16)
        fields = f"256x40x{step},stages=6,picks=2,halo={taps},pack=1,run={run}"
        verified += verify_those_that_fit(runner, convs, schedule_of(fields, convs[0]))
    assert verified >= 12


@pytest.mark.targets("sm_90")
def test_few_filters_on_even_lines_take_runs(runner):
    convs = [Conv(64, 64, k, (same(56), same(56)), layouts=NCHW) for k in (16, 32)]
    for conv, record in zip(convs, runner.compile(convs), strict=True):
        assert re.search(rf"tile=\d+x{conv.k}x.*run=", record["schedule"])


@pytest.mark.targets("sm_90")
def test_runs_are_not_offered_where_their_stores_would_share_sectors(runner):
    ragged = Conv(128, 1056, 192, (Axis(14), Axis(14)), layouts=NCHW)
    filled = Conv(256, 64, 256, (Axis(28, 3, 2, 2, 2, 2),) * 2, 1, "f16", BACKWARD_DATA, NCHW)
    for records in runner.batch([ragged, filled], "--list-schedules"):
        picked = [x["schedule"] for x in records if "picks=" in x["schedule"]]
        assert picked
        assert [x for x in picked if "run=" in x] == []


SMALL = f"256x16x288,stages=6,run=8,{NINE}"


@pytest.mark.parametrize("width", [same(16), same(8), same(32, 3, 2), Axis(10, 3)])
def test_what_a_read_has_beside_a_window_stays_out_of_it(runner, width):
    runner.require_wgmma()
    conv = layer(width, same(5), n=3, c=40, k=16)
    check_wild_values(runner, conv, "--schedule", schedule_of(SMALL))


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (EIGHTS[0], "64x64x64,run=2", "with 'picks'"),
        (EIGHTS[0], SMALL.replace("run=8", "run=6"), "a power of two"),
        (EIGHTS[0], f"{SMALL},store=staged", "no 'store' but rows"),
        (EIGHTS[0], SMALL.replace("256x", "128x"), "a multiple of 256 rows"),
        (EIGHTS[0], SMALL.replace("stages=6", "stages=5"), "at least 6 stages"),
        (FOURS[0], SMALL, "a line (12) to be a multiple of 'run' (8)"),
        (EIGHTS[6], "256x64x288,teams=2,stages=6,run=8,index=64," + NINE, "words of its run"),
        (few(Axis(8, 3, 1, 8, 8, 8), Axis(3, 3, 1, 1, 2, 2)), SMALL, "in at most 32 ways"),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal_of(nn_run, fields, conv)

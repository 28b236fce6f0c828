"""Forward passes and data gradients in NCHW whose threads pick the image from its planes."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from conv import (
    BACKWARD_DATA,
    BACKWARD_WEIGHT,
    FORWARD,
    INPUT,
    NCHW,
    NHWC,
    Axis,
    Conv,
    View,
    same,
)
from oracle import convolve, round_to
from sweep import draw_axis
from test_code_quality import needs_ptxas
from test_numerics import check_wild_values, small_integers
from test_ring import (
    clean_ptx,
    refusal_of,
    schedule_of,
    verify_those_that_fit,
    verify_with,
    waits_for_its_last_product,
)


def layer(width, height=None, n=9, c=72, k=136, **more):
    return Conv(n, c, k, (height or width, width), **{"layouts": NCHW, **more})


def gradient(*args, **more):
    return layer(*args, direction=BACKWARD_DATA, **more)


NINE_TAPS = [
    layer(same(14), c=128, k=256),
    # Planes of 16a + b elements, with many b.
    *(layer(same(width), same(11)) for width in (2, 3, 5, 7, 9, 12, 16, 18, 24)),
    layer(same(7), n=40, c=200),
    layer(same(19), n=1, c=70),
    layer(same(14), dynamic="n"),
    layer(same(14), c=144, k=272, groups=2),
    layer(same(100), same(5), n=2),
    layer(same(14, 3, 2)),
    layer(Axis(17, 3, 2)),
    layer(Axis(13, 3)),
    layer(Axis(21, 3, 1, 4, 4, 4)),
    layer(Axis(20, 3, 1, 1, 0, -2)),
    # The result's lines and planes are longer than the image's.
    layer(Axis(5, 3, 1, 1, 4, 6)),
    gradient(Axis(13, 3)),
    gradient(same(7), c=136, k=72),
    layer(same(14), epilogue=("bias", "residual", "relu")),
    # The gaps between its lines and planes hold NaN.
    layer(same(14), same(11), views={INPUT: View((16000, 207, 17, 1), 8)}),
]
ONE_TAP = [
    *(layer(Axis(side), c=136, k=264) for side in (7, 14, 17)),
    *(gradient(Axis(side), c=264, k=136) for side in (7, 14)),
    # Rows have whole planes, or only the lines that the stride meets.
    *(layer(Axis(side, 1, 2), n=5) for side in (14, 28, 56, 15)),
    layer(Axis(9, 1, 1, 1, 2, 1)),
]
PAIRED = [layer(same(side), n=n, c=128, k=256) for side, n in ((7, 260), (14, 26))]
# The filter's channels are last already.
UNPACKED = [layer(same(14), layouts=(NCHW[0], NHWC[1], NCHW[2]))]
STRIDED = [
    gradient(same(28, 3, 2), c=128, k=64),
    gradient(same(14, 3, 2), n=40),
    # A line's last pixel has only one phase, and pairs of results are not aligned.
    gradient(Axis(17, 3, 2)),
    gradient(same(15, 3, 2), same(9, 3, 2), n=1, c=70),
    gradient(Axis(16, 4, 2)),
    # No tap reaches the last line or column.
    gradient(Axis(12, 3, 2)),
    gradient(same(56, 3, 2), same(6, 3, 2), dynamic="n"),
    gradient(same(14, 3, 2), c=144, k=272, groups=2),
    gradient(same(14, 3, 2), epilogue=("bias", "relu")),
    # The gaps between the result's lines and planes must stay as they are.
    gradient(same(14, 3, 2), views={INPUT: View((18000, 243, 17, 1), 8)}),
]
FOUR = "picks=2,halo=4,phases=4,pack=1"
NINE = "picks=2,halo=9,pack=1"

CASES = [
    (
        f"64x256x288,waves=1x2,stages=3,store=tma,fetch=1,{NINE}",
        [layer(same(16), epilogue=("bias", "residual", "relu"))],
    ),
    (
        "128x256x64,waves=2x1,picks=1,fill=1,store=staged",
        [gradient(Axis(side, 1, 2)) for side in (14, 15, 28)],
    ),
    (
        f"128x128x288,waves=2x1,stages=2,phases=4,store=rows,{NINE}",
        [gradient(Axis(16, 4, 2, 1, 1, 1)), gradient(same(14, 5, 2))],
    ),
    (f"128x256x128,waves=2x1,stages=2,store=rows,{FOUR}", STRIDED),
    (f"128x128x256,waves=2x1,stages=2,store=rows,index=64,{FOUR}", STRIDED[:4]),
    (f"192x192x128,waves=3x1,stages=3,splits=2,{FOUR}", STRIDED[:3]),
    (
        f"128x256x128,waves=2x1,stages=3,multicast=b,store=rows,{FOUR}",
        [gradient(same(14, 3, 2), n=260)],
    ),
    (
        f"128x128x64,waves=2x1,stages=3,store=rows,{FOUR}",
        [replace(x, type="tf32") for x in STRIDED],
    ),
    (
        "128x256x64,waves=2x1,picks=2,phases=4,pack=1,store=rows",
        [gradient(Axis(14, f, 2)) for f in (1, 2)],
    ),
    (
        "128x256x64,waves=2x1,picks=2,halo=2,phases=2,pack=1,store=rows",
        [gradient(same(99, 3, 2), Axis(1))],
    ),
    (f"128x192x288,waves=2x1,stages=3,store=rows,{NINE}", NINE_TAPS),
    ("128x256x32,waves=2x1,stages=3,picks=2,store=rows", [layer(Axis(14), n=200), *ONE_TAP[:-1]]),
    (f"128x256x288,waves=2x1,stages=4,store=staged,{NINE}", NINE_TAPS),
    (f"192x256x288,waves=3x1,stages=5,store=staged,{NINE}", NINE_TAPS[:12]),
    (f"64x144x576,teams=2,stages=3,index=64,{NINE}", NINE_TAPS),
    (f"256x128x288,waves=2x1,stages=2,splits=2,{NINE}", NINE_TAPS[:12]),
    (f"128x256x576,waves=2x1,stages=3,multicast=b,store=staged,{NINE}", PAIRED),
    ("128x128x576,waves=2x1,stages=3,picks=3,halo=9", UNPACKED),
    (f"192x192x288,waves=3x1,stages=3,{NINE}", [replace(NINE_TAPS[0], type="bf16")]),
    ("128x256x32,waves=2x1,stages=4,picks=3,store=staged", ONE_TAP),
    ("192x256x32,waves=3x1,stages=3,picks=2", ONE_TAP),
    ("64x128x64,teams=2,picks=3,resident=b,store=staged", [layer(Axis(14), n=200), *ONE_TAP]),
    ("128x192x128,waves=2x1,stages=5,picks=2,halo=4,pack=1", [layer(Axis(14, 2, 2))]),
    ("128x192x448,waves=2x1,stages=4,picks=2,halo=7,pack=1", [layer(same(17, 7), Axis(17))]),
    ("128x144x800,waves=2x1,stages=6,picks=2,halo=25,pack=1", [layer(same(13, 5))]),
    (
        "128x144x864,waves=2x1,stages=6,picks=2,halo=27,pack=1",
        [Conv(3, 72, 136, (same(4), same(6), same(7)), layouts=("NCDHW",) * 3)],
    ),
    (
        "128x256x144,waves=2x1,stages=4,picks=2,halo=9,pack=1",
        [replace(x, type="tf32") for x in NINE_TAPS],
    ),
    ("128x192x32,waves=2x1,stages=3,picks=2,pack=1", [replace(x, type="tf32") for x in ONE_TAP]),
]
each_case = pytest.mark.parametrize(("fields", "convs"), CASES, ids=[case[0] for case in CASES])


@each_case
def test_results(runner, fields, convs):
    verify_with(runner, fields, convs)


@needs_ptxas
@pytest.mark.targets("sm_90")
@each_case
def test_code(runner, fields, convs):
    for conv in convs if runner.exhaustive else convs[:1]:
        ptx = clean_ptx(runner, fields, conv)
        assert waits_for_its_last_product(ptx)


@needs_ptxas
@pytest.mark.targets("sm_90")
def test_only_small_channels_pass_through_the_first_level_cache(runner):
    fields = "128x256x32,waves=2x1,stages=4,picks=3,store=staged"
    for axis, cache in (Axis(7), "ca"), (Axis(14), "cg"), (Axis(56, 1, 2), "cg"):
        ptx = clean_ptx(runner, fields, layer(axis))
        assert set(re.findall(r"cp\.async\.(c[ag])", ptx)) == {cache}


@pytest.mark.parametrize("taps", [1, 2, 3, 6, 9])
@pytest.mark.parametrize("type", ["f16", "tf32"])
def test_random_geometry(runner, taps, type):
    """A layer is refused with a reason, or is right."""
    runner.require_wgmma()
    rng = random.Random(taps)
    convs = []
    while len(convs) < 30:
        width, height = draw_axis(rng, 40), draw_axis(rng, 20)
        if width.filter * height.filter == taps:
            direction = rng.choice((FORWARD, FORWARD, BACKWARD_DATA))
            sizes = {"n": rng.choice((1, 3, 9)), "c": rng.choice((16, 72)), "k": 40}
            convs.append(layer(width, height, direction=direction, type=type, **sizes))
    step = taps * (32 if type == "f16" else 16)
    schedule = schedule_of(f"128x48x{step},waves=2x1,picks=2,halo={taps},pack=1", convs[0])
    assert verify_those_that_fit(runner, convs, schedule) >= 10


@pytest.mark.parametrize("type", ["f16", "tf32"])
def test_random_strides(runner, type):
    """A layer fits at most one count of taps."""
    runner.require_wgmma()
    rng = random.Random(type)
    convs = [
        gradient(*(replace(draw_axis(rng, 30), stride=2) for _ in "wh"), c=40, k=40, type=type)
        for _ in range(60)
    ]
    verified = 0
    for taps in (1, 2, 4, 6):
        step = taps * (32 if type == "f16" else 16)
        fields = f"128x128x{step},waves=2x1,picks=2,halo={taps},phases=4,pack=1,store=rows"
        verified += verify_those_that_fit(runner, convs, schedule_of(fields, convs[0]))
    assert verified >= 15


@pytest.mark.parametrize("width", [same(14, 3, 2), Axis(11, 3, 2)])
def test_a_phase_meets_only_its_own_taps(runner, width):
    runner.require_wgmma()
    conv = gradient(width, n=3, c=16, k=40)
    check_wild_values(runner, conv, "--schedule", schedule_of(f"64x128x128,store=rows,{FOUR}"))


SMALL = f"64x16x288,{NINE}"


@pytest.mark.parametrize("width", [same(14), same(7), same(14, 3, 2), Axis(11, 3)])
@pytest.mark.parametrize("channels", [32, 40])
def test_what_lies_beside_a_window_stays_out_of_it(runner, width, channels):
    runner.require_wgmma()
    conv = layer(width, same(5), n=3, c=channels, k=16)
    check_wild_values(runner, conv, "--schedule", schedule_of(SMALL))


def test_the_next_group_stays_out_of_a_step_that_passes_the_last_channel(runner):
    runner.require_wgmma()
    conv = layer(same(7), n=3, c=80, k=32, groups=2)
    operands = small_integers(conv)
    expected = round_to(conv.type, convolve(conv, operands))
    operands[INPUT][:, 40:] = np.nan
    expected[:, 16:] = np.nan
    result = runner.compute(conv, operands, "--schedule", schedule_of(SMALL))
    assert np.array_equal(result, expected, equal_nan=True)


PLAIN = layer(same(14))


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (PLAIN, f"{SMALL},gather=1", "with no 'gather'"),
        (PLAIN, f"{SMALL},multicast=a", "only b as"),
        (layer(same(7), c=80), f"64x16x144,{NINE}", "64 or 128 bytes for each tap"),
        (PLAIN, "64x16x96,picks=2,halo=3,pack=1", "and 3 taps that every pixel has"),
        (PLAIN, "64x16x288,picks=2,halo=9", "TMA cannot load B"),
        (gradient(same(14, 3, 2)), "64x16x128,picks=2,halo=4,pack=1", "that every pixel has"),
        (PLAIN, f"64x64x288,{NINE},phases=2", "so many residues"),
        (PLAIN, f"{SMALL},store=rows", "a multiple of 32 channels"),
        (PLAIN, "64x64x64,store=rows", "only with 'picks'"),
        (STRIDED[0], f"64x256x128,{FOUR},store=staged", "store=direct or store=rows"),
        (replace(PLAIN, direction=BACKWARD_WEIGHT), "64x16x32,picks=2", "cannot pick A"),
        (replace(PLAIN, dynamic="h"), SMALL, "planes of a static size"),
        (replace(PLAIN, views={INPUT: View((), 4)}), SMALL, "aligned to 16 bytes"),
        (layer(same(3000), same(5)), SMALL, "within 8192 bytes"),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal_of(nn_run, fields, conv)

"""Weight gradients in NCHW whose image reaches wgmma through registers."""

import random
from dataclasses import replace

import numpy as np
import pytest

from conv import (
    BACKWARD_WEIGHT,
    FILTER,
    FORWARD,
    INPUT,
    NCHW,
    NHWC,
    OUTPUT,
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


def weights(c, width, height=None, k=72, **more):
    return Conv(
        9, c, k, (height or same(11), width), layouts=NCHW, direction=BACKWARD_WEIGHT, **more
    )


THREE_TAPS = [
    # Planes of 8a + b elements, with each b.
    *(weights(72, same(width)) for width in (3, 6, 9, 12, 15, 18, 21, 24)),
    weights(128, same(14), same(14), k=136),
    weights(128, same(7), same(7), k=136),
    weights(48, same(56), k=40),
    weights(200, same(28), same(28), dynamic="n"),
    weights(144, same(14), groups=2, k=48),
    replace(weights(72, same(19), same(19)), n=1),
    weights(72, same(150), Axis(1)),
    # The result's lines are shorter than the image's.
    weights(72, Axis(18, 3)),
    weights(72, Axis(20, 3, 1, 1, 0, -2)),
    weights(72, same(2)),
    # A window has only its lines, or a part of one.
    weights(72, same(28, 3, 2), same(28, 3, 2)),
    weights(72, same(56, 3, 2), same(12, 3, 2)),
    weights(72, same(160, 3, 2), same(6, 3, 2)),
    weights(72, same(28, 3, 2)),
    replace(weights(72, same(14), Axis(40, 3, 1, 16, 16, 16)), n=1),
    weights(72, same(14), epilogue=("residual",)),
    # The gaps between its lines and planes hold NaN.
    weights(72, same(14), views={INPUT: View((16000, 206, 18, 1), 8)}),
]
# Pairs of pixels straddle the ends of lines, or start at odd places.
ODD_LINES = [
    weights(72, same(14, 3, 2), same(14, 3, 2)),
    weights(72, Axis(17, 3), Axis(17, 3)),
    weights(72, Axis(13, 3, 2), Axis(13, 3, 2)),
    weights(72, same(15, 3, 2), same(9, 3, 2)),
]
ONE_TAP = [
    weights(136, Axis(14), Axis(14), k=264),
    weights(136, Axis(7), Axis(7), k=264),
    weights(72, Axis(17), same(17, 7)),
    *(weights(72, Axis(side, 1, 2), Axis(side, 1, 2)) for side in (14, 28, 56)),
]
PAIRED = [weights(256, Axis(side), Axis(side), k=512) for side in (7, 14, 28)]
TWO_TAPS = [weights(72, Axis(14, 2, 1, 1, 1, 0)), weights(136, Axis(20, 2, 2), Axis(20, 2, 2))]
DILATED = [weights(72, Axis(30, 3, 1, 9, 5, 13)), weights(72, Axis(33, 3, 1, 6, 6, 6))]
FIVE_TAPS = [weights(80, same(14, 5)), weights(48, same(28, 5, 2)), weights(48, same(35, 5))]
BF16 = [replace(THREE_TAPS[8], type="bf16")]
WINDOW, WHOLE, FOLLOWING = (f"window={level},swap=1" for level in (1, 2, 3))
# Planes of one step and of several, that are not aligned.
SMALL_PLANES = [
    *(weights(72, same(width)) for width in (3, 5, 6, 9, 12, 15, 18, 21)),
    *THREE_TAPS[8:10],
    weights(144, same(14), groups=2, k=48),
    weights(48, same(14), k=44, dynamic="n"),
    replace(weights(72, same(13), same(13)), n=1),
    weights(72, Axis(18, 3)),
    weights(72, Axis(10, 3, 1, 4, 4, 4), Axis(9, 3, 1, 4, 4, 4)),
    weights(72, same(4), same(3), k=12),
]
# The gradient's planes have 8a + 4 pixels.
TWO_CLASSES = [
    weights(128, same(14), same(14), k=136),
    weights(72, same(12), k=6),
    weights(72, same(20), same(9), k=200, dynamic="n"),
    weights(144, same(14), same(14), groups=2, k=44),
    weights(72, Axis(13, 3), Axis(14, 3)),
    weights(72, same(17, 3), same(4)),
    weights(72, same(19, 3, 2), same(19, 3, 2)),
    weights(72, same(10), same(10), epilogue=("residual",)),
]
# Each workgroup has several tiles.
MANY_TILES = [replace(weights(2056, Axis(side), Axis(side), k=1032), n=5) for side in (7, 10, 13)]
# Their filters are dense and aligned. The last has several tiles for each workgroup.
WHOLE_FILTERS = [
    *THREE_TAPS[:14],
    weights(72, same(14), k=12, epilogue=("residual",)),
    weights(136, same(14), epilogue=("cast:f32",)),
    replace(weights(1032, same(7), same(7), k=1040), n=2),
]
FILTERS = "store=filters"

CASES = [
    (f"576x64x64,waves=3x1,taps=3,{FILTERS},{WINDOW}", WHOLE_FILTERS),
    (f"576x24x64,waves=3x1,taps=3,index=64,stages=3,{FILTERS},{WINDOW}", WHOLE_FILTERS[:3]),
    (
        f"576x56x64,waves=3x1,taps=3,multicast=a,{FILTERS},{WHOLE}",
        [weights(72, same(7), same(7), k=200)],
    ),
    (f"576x64x64,waves=3x1,taps=3,splits=3,multicast=b,{WHOLE}", SMALL_PLANES[8:10]),
    # Each tile stays within one line of the filter.
    (f"384x48x64,taps=3,splits=2,{WINDOW}", THREE_TAPS[:10] + ODD_LINES[:1]),
    (f"768x32x64,waves=2x1,taps=3,{WHOLE}", [weights(256, same(7), same(7))]),
    (f"576x48x64,waves=3x1,taps=3,{FILTERS},{FOLLOWING}", TWO_CLASSES[:4]),
    (f"256x136x64,waves=2x1,taps=2,{FILTERS},{WINDOW}", TWO_TAPS[1:]),
    (f"896x48x64,waves=2x1,taps=7,{FILTERS},{WINDOW}", [weights(136, same(36, 7), same(7, 1))]),
    (f"384x128x64,waves=2x1,taps=3,splits=3,{WINDOW}", THREE_TAPS),
    (f"576x64x64,waves=3x1,taps=3,{WINDOW}", THREE_TAPS[:10]),
    (f"192x48x64,stages=5,teams=2,taps=3,splits=7,index=64,{WINDOW}", THREE_TAPS + ODD_LINES),
    (f"192x96x64,stages=3,waves=1x2,taps=3,{WINDOW}", BF16),
    (f"384x96x64,waves=2x1,taps=3,{WINDOW}", DILATED + ODD_LINES),
    (f"128x256x64,waves=2x1,splits=2,{WINDOW}", ONE_TAP),
    (f"128x256x64,waves=2x1,stages=4,splits=3,multicast=b,{WINDOW}", PAIRED),
    (f"128x128x64,waves=2x1,stages=3,multicast=a,{WINDOW}", PAIRED),
    (f"256x128x64,waves=2x1,taps=2,splits=2,{WINDOW}", TWO_TAPS),
    (f"896x48x64,waves=2x1,taps=7,{WINDOW}", [weights(80, same(36, 7), same(7, 1))]),
    (f"640x48x64,waves=2x1,taps=5,splits=2,{WINDOW}", FIVE_TAPS),
    (f"256x128x64,waves=2x1,splits=2,{WINDOW}", ONE_TAP[:2] + ONE_TAP[4:5]),
    (f"384x128x64,waves=2x1,stages=3,taps=3,splits=4,{WHOLE}", SMALL_PLANES[:14]),
    (f"576x48x64,waves=3x1,stages=2,taps=3,{WHOLE}", SMALL_PLANES[8:] + ODD_LINES[:1]),
    (f"192x48x64,stages=4,teams=2,taps=3,splits=50,index=64,{WHOLE}", SMALL_PLANES + ODD_LINES),
    (f"128x256x64,waves=2x1,stages=3,splits=3,multicast=b,{WHOLE}", PAIRED[:2]),
    (f"128x128x64,waves=2x1,stages=4,splits=2,multicast=a,{WHOLE}", PAIRED[:2]),
    (f"256x72x64,waves=2x1,stages=2,{WHOLE}", MANY_TILES + ONE_TAP[3:4]),
    (f"128x64x64,waves=2x1,stages=5,{WHOLE}", MANY_TILES),
    (f"640x48x64,waves=2x1,taps=5,splits=2,{WHOLE}", FIVE_TAPS[:1]),
    (f"384x64x64,waves=2x1,stages=3,taps=3,splits=4,{FOLLOWING}", TWO_CLASSES),
    (f"192x40x64,stages=5,teams=2,taps=3,index=64,{FOLLOWING}", TWO_CLASSES[:6]),
    (f"128x256x64,waves=2x1,stages=3,splits=3,multicast=b,{FOLLOWING}", PAIRED[1:2]),
    (f"128x128x64,waves=2x1,stages=5,multicast=a,{FOLLOWING}", [PAIRED[1], MANY_TILES[1]]),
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
        assert "ld.global" not in ptx.partition("_sum(")[0] or conv.epilogue
        assert waits_for_its_last_product(ptx)


@pytest.mark.parametrize(("window", "longest"), [(WINDOW, 70), (WHOLE, 24)])
@pytest.mark.parametrize("taps", [1, 2, 3, 5])
def test_random_geometry(runner, taps, window, longest):
    """A layer is refused with a reason, or is right."""
    runner.require_wgmma()
    rng = random.Random(taps)
    convs = []
    while len(convs) < 45:
        width = draw_axis(rng, longest)
        if width.filter == taps:
            convs.append(weights(rng.choice((16, 72, 136)), width, draw_axis(rng, 20)))
    schedule = schedule_of(f"{128 * taps}x32x64,waves=2x1,taps={taps},splits=3,{window}")
    assert verify_those_that_fit(runner, convs, schedule) >= 10


@pytest.mark.parametrize("taps", [1, 3])
def test_random_geometry_with_two_classes(runner, taps):
    runner.require_wgmma()
    rng = random.Random(taps)
    convs = []
    while len(convs) < 40:
        height, width = draw_axis(rng, 20), draw_axis(rng, 20)
        pixels = height.output * width.output
        if width.filter == taps and pixels > 64 and pixels % 8 == 4:
            convs.append(weights(rng.choice((16, 72)), width, height, k=rng.choice((6, 72))))
    schedule = schedule_of(f"{128 * taps}x32x64,waves=2x1,taps={taps},splits=3,{FOLLOWING}")
    assert verify_those_that_fit(runner, convs, schedule) >= 10


@pytest.mark.parametrize("window", [WINDOW, WHOLE])
@pytest.mark.parametrize("width", [same(14), same(16), same(7), same(28, 3, 2), Axis(11, 3)])
def test_what_lies_beside_a_line_stays_out_of_it(runner, width, window):
    runner.require_wgmma()
    conv = replace(weights(48, width, same(5), k=16), n=3)
    fields = f"192x16x64,taps=3,{window if width.input % 8 else WINDOW}"
    check_wild_values(runner, conv, "--schedule", schedule_of(fields))


@pytest.mark.parametrize(("side", "window"), [(7, WINDOW), (14, WINDOW), (14, FOLLOWING)])
def test_what_lies_beside_a_plane_of_the_gradient_stays_out_of_it(runner, side, window):
    runner.require_wgmma()
    conv = replace(weights(48, same(side), same(side), k=16), n=3)
    operands = small_integers(conv)
    expected = round_to(conv.type, convolve(conv, operands))
    operands[OUTPUT][:, 1::3] = np.nan
    result = runner.compute(conv, operands, "--schedule", schedule_of(f"192x16x64,taps=3,{window}"))
    expected[1::3] = np.nan
    assert np.array_equal(result, expected, equal_nan=True)


@pytest.mark.targets("sm_90")
def test_the_launch_checks_the_images_of_whole_planes(runner):
    conv = weights(72, Axis(7), Axis(7), dynamic="n")
    host = runner.succeed(conv, "--schedule", schedule_of(f"64x72x64,{WHOLE}"), "--emit", "gpu")
    assert host.count("an operand has fewer images") == 2


PLAIN = weights(72, same(14))
THREE = f"192x64x64,taps=3,{WINDOW}"


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (PLAIN, "192x64x64,taps=3,window=1", "only with swap=1"),
        (PLAIN, f"{THREE},gather=1", "with no 'gather'"),
        (PLAIN, f"{THREE},{FILTERS},splits=2", "with no 'splits'"),
        (PLAIN, f"{THREE},{FILTERS}", "all the taps of its channels"),
        (
            replace(PLAIN, views={FILTER: View((), 4)}),
            f"576x64x64,waves=3x1,taps=3,{WINDOW},{FILTERS}",
            "aligned to 16 bytes",
        ),
        (weights(136, same(14)), f"384x64x64,taps=3,{WINDOW}", "a warpgroup to have 192 rows"),
        (PLAIN, f"128x64x64,taps=3,{WINDOW}", "a multiple of 192 rows"),
        (weights(72, same(16)), f"192x64x64,taps=3,{WHOLE}", "no multiple of 8"),
        (weights(72, same(99)), f"192x64x64,taps=3,{WHOLE}", "at most 1024 elements"),
        (THREE_TAPS[-1], f"192x64x64,taps=3,{WHOLE}", "planes that lie end to end"),
        (PLAIN, f"192x64x64,taps=3,{FOLLOWING}", "8a + 4 pixels"),
        (PLAIN, f"128x64x64,taps=2,{WINDOW}", "to have 2 taps"),
        (replace(PLAIN, layouts=NHWC), THREE, "planes are contiguous"),
        (replace(PLAIN, dynamic="h"), THREE, "of a static size"),
        (replace(PLAIN, direction=FORWARD), THREE, "weight gradient"),
        (replace(PLAIN, views={INPUT: View((), 4)}), THREE, "not aligned to 16 bytes"),
        (replace(weights(68, same(7)), n=1), THREE, "a multiple of 8 channels"),
        (DILATED[0], f"384x128x64,waves=2x1,taps=3,{WINDOW}", "20 words of the window"),
        (weights(64, Axis(6, 3, 1, 1, 4, 4)), THREE, "no shorter than"),
        (weights(64, Axis(640, 3, 1, 240)), THREE, "at most 256 elements"),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal_of(nn_run, fields, conv)

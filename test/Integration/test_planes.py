"""Hopper kernels for NCHW: asynchronous gathers, taps that share loads, and whole planes."""

import re
from dataclasses import replace

import pytest

from conv import BACKWARD_DATA, BACKWARD_WEIGHT, NCHW, NHWC, Axis, Conv, same
from test_code_quality import needs_ptxas
from test_ring import (
    BLOCK,
    SHARED_ROWS,
    SHARED_WEIGHTS,
    clean_ptx,
    refusal_of,
    verify_with,
)


def pointwise(n, c, k, height, width, **more):
    return Conv(n, c, k, (Axis(height), Axis(width)), layouts=NCHW, **more)


def weights(c, width, k=72, **more):
    axes = (same(11), width)
    return Conv(9, c, k, axes, layouts=NCHW, direction=BACKWARD_WEIGHT, **more)


# Runs of 8 and of 4 bytes.
RUNS = [*SHARED_ROWS, replace(SHARED_ROWS[0], dynamic="n"), pointwise(300, 200, 136, 14, 14)]
RUNS += [replace(RUNS[-1], direction=BACKWARD_DATA)]
# The runs are a few channels, within a window.
CHANNEL_RUNS = [Conv(9, c, 72, (same(11), same(14, 3, 2)), layouts=NHWC) for c in (4, 6, 36, 100)]
# Only the output's gradient has runs, and they are of 16 bytes.
STRIDED_WEIGHTS = [weights(72, Axis(16, 1, 2)), weights(64, same(24))]
FANS = [
    weights(64, same(7)),
    weights(48, same(56), k=40),
    weights(200, same(13), dynamic="n"),
    weights(144, same(14), groups=2),
    weights(72, Axis(17, 3)),
    weights(72, Axis(30, 3, 1, 9, 4, 20)),
    weights(72, Axis(20, 3, 1, 1, 0, -3)),
    weights(72, same(28, 3, 2)),
    # A step is whole lines, and has no margin.
    weights(72, same(16)),
    weights(72, same(16, 3, 2)),
    replace(weights(72, same(14)), n=1, axes=(Axis(40, 3, 1, 16, 16, 16), same(14))),
    replace(weights(72, same(14)), epilogue=("residual",)),
    weights(128, same(14), k=136),
]
# The output's gradient has runs in these.
EVEN_FANS = [FANS[3], FANS[7], weights(64, same(28)), FANS[-1]]
WIDE_FANS = [weights(48, same(35, 5)), weights(80, same(28, 5, 2)), weights(80, same(14, 5))]
PLANES_196 = [
    pointwise(70, 72, 136, 7, 7),
    pointwise(33, 72, 48, 7, 7, groups=3, epilogue=BLOCK),
    pointwise(150, 200, 264, 14, 14, epilogue=("bias", "relu")),
    pointwise(5, 136, 72, 14, 7, direction=BACKWARD_DATA, dynamic="n"),
    pointwise(1, 64, 130, 14, 14),
]
PLANES_98 = [PLANES_196[0], replace(PLANES_196[0], axes=(Axis(14, 1, 2),) * 2), PLANES_196[3]]
# The filters, and the channels of a weight gradient, fill an even count of tiles.
PAIRED = [
    pointwise(150, 200, 232, 14, 14),
    pointwise(37, 232, 72, 7, 14, direction=BACKWARD_DATA),
    pointwise(301, 136, 232, 7, 7),
    replace(pointwise(41, 136, 232, 14, 14), axes=(Axis(14, 1, 2),) * 2),
]
PAIRED_WEIGHTS = [replace(conv, c=200, k=232, direction=BACKWARD_WEIGHT) for conv in PAIRED]
PAIRED_HALOS = [replace(PAIRED[0], n=50, axes=(same(side),) * 2) for side in (7, 14)]
# Even and odd lines, whose phases each have a tile.
PAIRED_PHASES = [replace(PAIRED[0], n=70, c=48, axes=(same(side, 3, 2),) * 2) for side in (35, 28)]
# A last step that is short; then planes at a stride, in groups, and of a dynamic count.
AHEAD = [
    *PAIRED,
    replace(pointwise(150, 136, 232, 27, 27), axes=(Axis(27, 1, 2),) * 2),
    pointwise(100, 144, 464, 17, 17, groups=2, dynamic="n"),
]

CASES = [
    ("256x128x64,stages=3,waves=2x1,gather=1,swap=1,store=staged", RUNS),
    ("256x128x64,stages=3,waves=2x1,gather=1,async=1,swap=1,store=staged", RUNS),
    ("64x96x32,stages=4,teams=2,gather=1,async=1,swap=1", RUNS),
    ("64x16x64,stages=3,gather=1", [replace(conv, axes=(same(9),) * 2) for conv in RUNS[:3]]),
    ("128x64x16,stages=5,gather=1,async=1", RUNS + CHANNEL_RUNS),
    ("128x128x64,stages=4,teams=2,gather=1,async=1,resident=b", CHANNEL_RUNS[:3]),
    ("128x256x64,stages=3,waves=1x2,gather=1,async=1,splits=3", SHARED_WEIGHTS + STRIDED_WEIGHTS),
    ("128x192x64,stages=4,waves=2x1,gather=1,taps=3,splits=3", FANS),
    ("192x64x32,stages=3,gather=1,taps=3,swap=1", FANS),
    ("128x96x64,stages=4,gather=1,taps=3", [weights(72, Axis(35, 3, 2)), weights(20, same(15))]),
    ("64x192x64,stages=4,waves=1x2,gather=1,taps=3,index=64", FANS),
    ("128x192x64,stages=4,waves=2x1,gather=1,async=1,taps=3,splits=5", EVEN_FANS),
    (
        "64x96x64,stages=4,gather=1,taps=3",
        [replace(conv, direction=BACKWARD_WEIGHT) for conv in CHANNEL_RUNS],
    ),
    ("128x160x64,stages=4,waves=2x1,gather=1,taps=5,splits=2", WIDE_FANS),
    ("128x196x64,stages=3,waves=2x1,gather=1,swap=1,store=planes", PLANES_196),
    ("128x196x64,stages=3,waves=2x1,gather=1,async=1,swap=1,store=planes", PLANES_196[2:]),
    ("64x196x32,stages=4,teams=2,gather=1,swap=1,store=planes", PLANES_196),
    ("256x98x64,stages=3,waves=2x1,gather=1,swap=1,store=planes", PLANES_98),
    ("128x128x64,stages=3,waves=2x1,gather=1,swap=1,multicast=b,store=staged", PAIRED),
    ("128x192x64,waves=2x1,gather=1,async=1,swap=1,multicast=b,store=staged", PAIRED[:2]),
    ("64x128x32,stages=4,teams=2,gather=1,async=1,multicast=a", PAIRED[:2]),
    ("128x98x64,stages=3,waves=2x1,gather=1,swap=1,multicast=b,store=planes", PAIRED[2:4]),
    ("128x128x64,stages=3,waves=2x1,gather=1,multicast=a,splits=3", PAIRED_WEIGHTS),
    ("128x128x64,stages=4,waves=1x2,gather=1,async=1,multicast=b,splits=50", PAIRED_WEIGHTS[:2]),
    ("128x192x64,stages=4,waves=2x1,gather=1,taps=3,multicast=a", [FANS[2], FANS[4], FANS[-1]]),
    ("128x192x144,stages=4,waves=2x1,gather=1,pack=1,halo=9,swap=1,multicast=b", PAIRED_HALOS),
    ("128x160x144,waves=2x1,gather=1,pack=1,halo=9,swap=1,multicast=b,store=staged", PAIRED_PHASES),
    ("128x64x96,stages=4,teams=2,gather=1,pack=1,halo=3,multicast=a", PAIRED_PHASES),
    ("128x128x64,stages=4,waves=2x1,gather=1,swap=1,ahead=1,store=staged", AHEAD),
    ("128x64x64,stages=4,gather=1,async=1,ahead=1,multicast=a", AHEAD[:2]),
    ("128x196x64,stages=3,waves=2x1,gather=1,async=1,swap=1,resident=b,store=planes", RUNS[-2:]),
    ("128x128x64,stages=4,teams=2,gather=1,swap=1,resident=b,store=staged", PAIRED),
    ("128x169x64,stages=3,waves=2x1,gather=1,swap=1,store=planes", [pointwise(9, 72, 72, 13, 13)]),
]
each_case = pytest.mark.parametrize(("fields", "convs"), CASES, ids=[case[0] for case in CASES])


@each_case
def test_results(runner, fields, convs):
    verify_with(runner, fields, convs)


@needs_ptxas
@pytest.mark.targets("sm_90")
@each_case
def test_code(runner, fields, convs):
    for conv in convs if runner.exhaustive else convs[-1:]:
        ptx = clean_ptx(runner, fields, conv)
        assert bool(re.search(r"cp\.async\.c[ag]", ptx)) == ("async" in fields)
        assert ("cp.async.bulk.global.shared" in ptx) == ("planes" in fields)
        assert ("cp.async.bulk.prefetch.L2" in ptx) == ("ahead" in fields)


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (RUNS[0], "128x64x64,async=1", "only with gather=1"),
        (RUNS[0], "128x64x64,stages=3,teams=2,gather=1", "even number of stages"),
        (PLANES_196[0], "128x64x64,gather=1,async=1", "aligned runs of 4 bytes"),
        (PAIRED_HALOS[0], "128x64x64,gather=1,pack=1,ahead=1", "ahead=1 needs one tap"),
        (pointwise(1, 64, 32, 35, 35), "128x32x64,gather=1,ahead=1", "of several images"),
        (pointwise(4, 64, 32, 99, 99), "128x32x64,gather=1,ahead=1", "of at most 16 tiles"),
        (RUNS[0], "64x192x64,gather=1,taps=3", "needs a 16-bit weight gradient"),
        (FANS[0], "64x160x64,gather=1,taps=5", "with so many taps"),
        (FANS[0], "64x128x64,gather=1,taps=3", "a multiple of 32 channels times 3 taps"),
        (weights(64, Axis(99, 3, 1, 40, 40, 40)), "64x192x64,gather=1,taps=3", "at most 64 pixels"),
        (PLANES_196[0], "64x100x64,gather=1,swap=1,store=planes", "whole planes of 49"),
        (PLANES_196[0], "64x98x64,gather=1,swap=1", "a multiple of 64x8"),
        (pointwise(4, 64, 68, 7, 7), "64x98x64,gather=1,swap=1,store=planes", "aligned to 16"),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal_of(nn_run, fields, conv)

"""Hopper kernels that store their results in whole sectors of memory."""

import random
from dataclasses import replace

import pytest

from conv import BACKWARD_DATA, FORWARD, NCHW, NHWC, Axis, Conv, same
from test_code_quality import needs_ptxas
from test_planes import pointwise
from test_ring import BLOCK, clean_ptx, refusal_of, schedule_of, verify_those_that_fit, verify_with


def window(n, c, k, height, width, **more):
    return Conv(n, c, k, (same(height), same(width)), layouts=NCHW, **more)


# A run's ends are multiples of 1, 2, 4 and 8 elements.
PLANES = [pointwise(70, 40, 136, 19, width) for width in (19, 18, 20, 24)]
POINTWISE = [
    *PLANES,
    # Several planes in a tile, and several in a sector.
    pointwise(300, 72, 72, 7, 7),
    pointwise(500, 24, 40, 1, 3),
    # Neither images nor groups start with a sector.
    pointwise(37, 48, 75, 9, 13, groups=3),
    pointwise(1, 64, 130, 27, 27),
    pointwise(33, 130, 24, 11, 15, direction=BACKWARD_DATA, dynamic="n"),
    replace(PLANES[0], epilogue=("bias", "relu")),
    replace(PLANES[1], epilogue=BLOCK),
]
HALOS = [
    *(window(40, 32, 72, 13, width) for width in (13, 14, 28, 56, 75)),
    window(200, 32, 40, 5, 7),
    window(1, 32, 67, 35, 35, epilogue=("bias", "relu")),
    window(21, 67, 32, 17, 17, direction=BACKWARD_DATA, dynamic="n"),
    Conv(5, 32, 72, (same(6), same(7), same(9)), layouts=("NCDHW",) * 3),
]
# A row is a pixel.
CHANNELS = [Conv(9, 64, k, (Axis(21), Axis(20)), layouts=NHWC) for k in (255, 77, 244, 6)]
WORDS = [replace(conv, type="tf32") for conv in POINTWISE]

CASES = [
    ("64x192x64,stages=4,teams=2,gather=1,pack=1,swap=1,store=sectors", POINTWISE),
    ("256x56x32,stages=3,waves=2x1,gather=1,swap=1,store=sectors,index=64", POINTWISE),
    ("64x384x32,stages=3,waves=1x2,gather=1,swap=1,store=sectors,splits=2", POINTWISE[:5]),
    ("64x192x144,stages=4,teams=2,gather=1,pack=1,halo=9,swap=1,store=sectors", HALOS),
    ("128x256x96,stages=3,waves=1x2,gather=1,pack=1,halo=3,swap=1,store=sectors", HALOS),
    ("128x256x64,stages=3,waves=2x1,store=sectors", CHANNELS),
    ("128x128x32,stages=3,waves=2x1,gather=1,swap=1,store=sectors", WORDS),
]
each_case = pytest.mark.parametrize(("fields", "convs"), CASES, ids=[case[0] for case in CASES])


@each_case
def test_results(runner, fields, convs):
    verify_with(runner, fields, convs)


def test_random_layers(runner):
    runner.require_wgmma()
    rng = random.Random(4)
    for fields, taps in (CASES[0][0], 1), (CASES[3][0], 3):
        convs = [
            Conv(
                rng.randint(1, 30),
                rng.randint(12, 70),
                rng.randint(12, 140),
                tuple(same(rng.randint(3, 40), taps) for _ in range(2)),
                layouts=NCHW,
                direction=rng.choice([FORWARD, BACKWARD_DATA]),
            )
            for _ in range(30)
        ]
        assert verify_those_that_fit(runner, convs, schedule_of(fields)) >= 20


@needs_ptxas
@pytest.mark.targets("sm_90")
@each_case
def test_code(runner, fields, convs):
    for conv in convs if runner.exhaustive else convs[:1]:
        ptx = clean_ptx(runner, fields, conv)
        assert "st.global.v4.b32" in ptx
        assert "stmatrix" not in ptx


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (PLANES[0], "128x64x64,gather=1,store=sectors", "planes of a static size along gemmN"),
        (replace(PLANES[0], dynamic="w"), "64x64x64,gather=1,swap=1,store=sectors", "static size"),
        (PLANES[0], "64x64x64,gather=1,swap=1,fill=1,store=sectors", "no 'phases' or 'fill'"),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal_of(nn_run, fields, conv)

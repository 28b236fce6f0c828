"""Wide loads on AMD from lines of any length and alignment, with `strip`."""

import random
from dataclasses import replace

import numpy as np
import pytest

import sweep
from chips import AMD_MATRIX_CHIPS
from conv import (
    BACKWARD_DATA,
    BACKWARD_WEIGHT,
    FORWARD,
    INPUT,
    NCHW,
    NHWC,
    OUTPUT,
    TYPES,
    Axis,
    Conv,
    View,
    same,
    square,
)
from harness import refusal
from oracle import convolve
from test_amd_loop import loops
from test_numerics import check_wild_values, small_integers
from test_strips import gradient, strips

pytestmark = pytest.mark.targets(*AMD_MATRIX_CHIPS)


def lone(runner, conv, length, more=""):
    """A tile whose step has 128 bytes, and whose taps share no loads."""
    mma = runner.mma(conv)
    step = 128 // TYPES[conv.type].operand_bytes
    return f"{mma},tile=64x32x{step},waves=2x2,strip={length}{more}"


def shared(runner, conv, length, **more):
    return f"{strips(runner, conv, step=64, **more)},strip={length}"


def channels_last(c, k=24, direction=FORWARD, **more):
    return Conv(2, c, k, (same(6), same(7, 3, 2)), direction=direction, **more)


# The last strip shares each count of pixels with the one before, from none to seven.
LONE = [gradient(Axis(width), Axis(1)) for width in range(8, 16)]
LONE += [
    gradient(Axis(7), Axis(7)),
    gradient(Axis(21, 1, 2), Axis(9, 1, 2)),
    gradient(Axis(30, 1, 3), Axis(3)),
    gradient(Axis(13, 3), same(5)),
    gradient(Axis(27, 2, 2, 3), Axis(4, 2)),
    gradient(Axis(14, 1, 1, 1, 0, -3), Axis(3)),
    gradient(Axis(9), Axis(5), c=80, k=48, groups=2),
    gradient(Axis(11), Axis(3), dynamic="n,h"),
    gradient(Axis(11), Axis(3), views={INPUT: View((4001, 99, 19, 1), 3)}),
    gradient(Axis(11), Axis(3), views={OUTPUT: View((8000, 101, 31, 2), 1)}),
    gradient(Axis(7), Axis(7), layouts=NHWC),
    replace(gradient(Axis(3)), axes=(Axis(3),) * 3, layouts=("NCDHW",) * 3),
    channels_last(15),
    channels_last(36, groups=2, epilogue=("bias", "relu")),
    channels_last(21, dynamic="n,h,w"),
    channels_last(16, 19, BACKWARD_DATA),
]

SHARED = [gradient(same(width)) for width in range(8, 16)]
SHARED += [
    gradient(same(27, 3, 2), same(7, 3, 2)),
    gradient(same(22, 3, 2)),
    gradient(Axis(13, 3)),
    gradient(Axis(13, 3, 1, 3, 7, -1)),
    gradient(same(11), c=80, k=48, groups=2),
    gradient(same(11), views={INPUT: View((4001, 99, 19, 1), 3)}),
    gradient(same(11), views={INPUT: View((8000, 190, 35, 2))}),
    gradient(same(13), dynamic="n,h"),
]
SHARED += [replace(conv, layouts=NHWC) for conv in SHARED[5:13]]

VARIANTS = [(8, 0, ""), (4, 1, ",splits=3"), (2, 1, ""), (8, 1, ",index=64")]


@pytest.mark.parametrize(("length", "swap", "more"), VARIANTS)
def test_results(runner, length, swap, more):
    schedule = lone(runner, LONE[0], length, f",swap={swap}{more}")
    # A split reduction needs a result of static size.
    convs = [c for c in LONE if "splits" not in more or c.direction != FORWARD or not c.dynamic]
    runner.verify(convs, "--schedule", schedule)


@pytest.mark.parametrize(("length", "swap", "more"), VARIANTS)
def test_results_with_taps(runner, length, swap, more):
    schedule = shared(runner, SHARED[0], length, swap=swap, more=more)
    runner.verify(SHARED, "--schedule", schedule)


@pytest.mark.parametrize("length", [4, 16])
def test_bytes(runner, length):
    convs = [channels_last(c, type="int8") for c in (16, 17, 18, 19, 29, 31)]
    runner.verify(convs, "--schedule", lone(runner, convs[0], length))


@pytest.mark.targets("gfx942")
def test_words(runner):
    convs = [replace(conv, type="f32") for conv in LONE]
    runner.verify(convs, "--schedule", lone(runner, convs[0], 4))


@pytest.mark.parametrize("more", [",groups=2", ",groups=2,merge=1", ",splits=2,tail=8"])
def test_with_packed_groups_and_a_tail(runner, more):
    conv = gradient(Axis(7), Axis(7), c=48, k=160, groups=4)
    runner.verify([conv], "--schedule", lone(runner, conv, 8, more))


@pytest.mark.parametrize("taps", [1, 3])
def test_sweep(runner, pytestconfig, taps):
    rng = random.Random(f"{pytestconfig.getoption('sweep_seed')}/{runner.target}/{taps}")

    def draw(length):
        # Taps share a strip only where their windows overlap.
        stride = rng.randint(1, 3 if taps == 1 else 2)
        pads = (rng.randint(0, 3), rng.randint(0, 3)) if taps > 1 else (0, 0)
        width = Axis(stride * rng.randint(length + 2, 24) + 2, taps, stride, 1, *pads)
        # They also need more pixels than taps.
        height = sweep.draw_axis(rng, 4)
        height = replace(height, input=height.input + height.stride * (height.filter - 1))
        conv = gradient(width, height, rng.randint(1, 3), rng.randint(12, 70), rng.randint(2, 70))
        conv = replace(conv, layouts=rng.choice((NCHW, NHWC)))
        viewed = [role for role in (INPUT, OUTPUT) if rng.random() < 0.3]
        views = {role: sweep.draw_view(rng, conv.shape(role), False) for role in viewed}
        return replace(conv, views=views)

    for length in (2, 4, 8):
        convs = [draw(length) for _ in range(30 if pytestconfig.getoption("full") else 3)]
        schedule = (lone if taps == 1 else shared)(runner, convs[0], length)
        runner.verify(convs, "--schedule", schedule)


@pytest.mark.parametrize("role", [INPUT, OUTPUT])
@pytest.mark.parametrize("taps", [1, 3])
def test_an_infinity_where_strips_overlap_stays_one(runner, role, taps):
    """It would be a NaN if only the other operand had zeros there."""
    conv = gradient(same(13, taps), Axis(2), c=16, k=16)
    operands = small_integers(conv, 1, 2)
    operands[role][1, 3, 1, 6] = np.inf
    schedule = lone(runner, conv, 8) if taps == 1 else shared(runner, conv, 8)
    result = runner.compute(conv, operands, "--schedule", schedule)
    assert np.isposinf(result).sum() == 16 * taps
    finite = np.isfinite(result)
    operands[role][1, 3, 1, 6] = 0
    assert np.array_equal(result[finite], convolve(conv, operands)[finite])


@pytest.mark.parametrize("layouts", [NCHW, NHWC])
def test_a_wild_value_reaches_only_the_taps_that_meet_it(runner, layouts):
    for width in (same(7), same(13, 3, 2), Axis(9, 3)):
        conv = gradient(width, c=48, k=16, layouts=layouts)
        check_wild_values(runner, conv, "--schedule", shared(runner, conv, 4))
    conv = gradient(Axis(13, 1, 2), Axis(5), c=48, k=16, layouts=layouts)
    check_wild_values(runner, conv, "--schedule", lone(runner, conv, 4))


def test_an_odd_plane_takes_an_eighth_of_the_loads_a_step_ahead(runner):
    conv = gradient(Axis(9), Axis(7), n=16, c=32, k=64)
    ((loop, step),) = loops(runner, [conv], "--schedule", lone(runner, conv, 8))
    ((narrow, _),) = loops(runner, [conv], "--schedule", lone(runner, conv, 1))
    assert loop["lds_conflict_cycles"] == 0
    assert loop["load_lead_multiply_adds"] >= step
    assert loop["multiply_adds"] == narrow["multiply_adds"]
    assert 8 * loop["instructions"]["vector_memory"] == narrow["instructions"]["vector_memory"]


@pytest.mark.parametrize(
    ("side", "taps", "expected"), [(7, 1, True), (7, 3, True), (28, 1, False), (56, 3, False)]
)
def test_the_default_has_them_where_lines_are_odd(runner, side, taps, expected):
    conv = replace(square(256, 512, 512, side, taps), direction=BACKWARD_WEIGHT, layouts=NCHW)
    assert ("strip=" in runner.succeed(conv, "--list-schedules").splitlines()[0]) == expected


@pytest.mark.targets("gfx942")
@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (LONE[1], "strip=3", "'strip' to be a power of two"),
        (LONE[1], "strip=4,copy=async", "with copy=registers and no 'halo'"),
        (gradient(Axis(7), Axis(1)), "strip=8", "lines at least as long, but got 7"),
        (gradient(Axis(7), Axis(7)), "strip=16", "4 to 16 bytes, but got 32"),
        (gradient(Axis(7), Axis(7)), "strip=8,waves=2x2", "a strip per thread in 32 rows"),
        (gradient(same(9)), "strip=4", "lines with no padding"),
        (gradient(Axis(9), Axis(3), dynamic="n,h,w"), "strip=4", "a static size above 1"),
    ],
)
def test_refusals(runner, conv, fields, reason):
    schedule = f"mma=mfma_16x16x16_f16,tile=32x32x32,{fields}"
    assert reason in refusal(runner.nn_run, conv, "gfx942", schedule)


@pytest.mark.targets("gfx906")
def test_it_needs_matrix_cores(runner):
    for chip in ("gfx906", "sm_80"):
        schedule = lone(replace(runner, target=chip), LONE[1], 4)
        assert "'strip' needs AMD's matrix cores" in refusal(runner.nn_run, LONE[1], chip, schedule)

"""Depthwise layers in NCHW whose planes stay in shared memory as they lie."""

import re
from dataclasses import replace

import numpy as np
import pytest

from blocks import block_of, gemm_axes, verify_random_tiles
from chips import AMD_MATRIX_CHIPS, is_nvidia
from conv import (
    BACKWARD_DATA,
    BACKWARD_WEIGHT,
    DIRECTIONS,
    FORWARD,
    INPUT,
    NCHW,
    NHWC,
    OUTPUT,
    Axis,
    View,
    same,
)
from harness import in_every_direction, refusal
from oracle import convolve, round_to
from sweep import draw_axis
from test_bands import depthwise
from test_code_quality import LOST_SPEED, assemble, needs_ptxas
from test_numerics import check_wild_values, small_integers


def planes(n, channels, height, width=None, **more):
    return depthwise(n, channels, height, width, layouts=NCHW, **more)


CHIPS = [chip for chip in AMD_MATRIX_CHIPS if chip != "gfx1100"]
# The others have no registers for some of the tiles below. Random tiles cover them.
ROOMY = ("gfx942", "gfx908", "gfx90a")

PLAIN = planes(37, 8, same(13, 5))
TALL = planes(5, 8, same(23, 5), same(19, 3))


def stacks(runner, conv, channels, rows, width, sheaves=1, parts=2, stages=2):
    """A schedule for that tile, with so many times the images that a product takes."""
    if not is_nvidia(runner.target) and runner.target not in CHIPS:
        pytest.skip("it has no stacks")
    mma, axes = runner.mma(conv), gemm_axes(runner, conv)
    down, across = "hw" if conv.direction == BACKWARD_DATA else "pq"
    reduces = conv.direction == BACKWARD_WEIGHT
    depth = int(re.search(r"x(\d+)_", mma)[1]) if reduces else 16
    sizes = {"g": channels, "n": depth * sheaves, down: rows, across: axes[across]}
    share = "splits" if reduces else "parts"
    more = f",stages={stages}" if is_nvidia(runner.target) else ""
    return f"{mma},{block_of(axes, **sizes)},stack={width},{share}={parts}{more}"


# The tile is channels, rows and a strip's columns; then come the sheaves, parts and stages.
CASES = {
    "whole planes": (PLAIN, (2, 13, 7)),
    "channels that overhang": (replace(PLAIN, type="bf16"), (3, 13, 8, 1, 1, 3)),
    "more parts than tiles": (planes(3, 16, same(7, 7)), (8, 7, 7, 1, 5, 4)),
    "several sheaves": (planes(70, 8, same(5, 3), same(3, 3)), (4, 5, 3, 2, 1)),
    "runs within a chunk": (planes(17, 8, same(1, 3), same(3, 3)), (1, 1, 2)),
    "even planes": (planes(17, 6, same(6, 5), same(10, 5)), (2, 6, 5)),
    "parts of planes": (TALL, (1, 5, 7, 1, 3, 3)),
    "one row at a time": (TALL, (1, 1, 8)),
    "a long window": (planes(2, 4, same(6, 3), same(30, 21)), (1, 6, 8)),
    "one line": (planes(5, 4, Axis(1), same(50, 9)), (1, 1, 8)),
    "dilation": (planes(2, 8, Axis(15, 3, 1, 3, 2, 4), Axis(16, 4, 1, 2, 5, 0)), (1, 8, 6)),
    "no padding": (planes(2, 8, Axis(20, 5), Axis(23, 6, 1, 1, 0, -3)), (1, 20, 8)),
    "padding past the window": (planes(3, 8, *[Axis(6, 3, 1, 1, 5, 4)] * 2), (1, 13, 2)),
    "an epilogue": (replace(TALL, epilogue=("bias", "residual", "relu")), (1, 10, 7)),
    # The gaps between its images hold NaN.
    "a view": (replace(PLAIN, views={INPUT: View((1400, 169, 13, 1), 8)}), (2, 13, 7)),
}


@pytest.mark.parametrize("name", CASES)
def test_results(runner, name):
    conv, tile = CASES[name]
    for each in runner.share_among(ROOMY, in_every_direction(conv)):
        runner.verify([each], "--schedule", stacks(runner, each, *tile))


@pytest.mark.parametrize("direction", [FORWARD, BACKWARD_WEIGHT])
@pytest.mark.parametrize(
    "axes", [(same(19, 5, 2), same(31, 7, 2)), (Axis(23, 2, 3), Axis(30, 3, 4, 2, 1, 0))]
)
def test_strides_and_wide_indices(runner, axes, direction):
    for conv in runner.share_among(ROOMY, [planes(5, 8, *axes, direction=direction)]):
        for more in "", ",index=64":
            runner.verify([conv], "--schedule", stacks(runner, conv, 1, 4, 6) + more)


@pytest.mark.parametrize("extents", ["n=1", "n=50"])
def test_a_dynamic_batch(runner, extents):
    for conv in runner.share_among(CHIPS, in_every_direction(replace(PLAIN, dynamic="n"))):
        schedule = stacks(runner, conv, 2, 13, 7)
        runner.verify([conv], "--schedule", schedule, "--launch-extents", extents)


def test_random_tiles(runner):
    def draw(rng):
        axes = (draw_axis(rng, 20), draw_axis(rng, 30))
        conv = planes(rng.choice((1, 7, 16, 35)), rng.choice((2, 4, 8, 24)), *axes)
        conv = replace(conv, type=rng.choice(("f16", "bf16")), direction=rng.choice(DIRECTIONS))
        tile = rng.choice(((1, 3), (1, 8), (1, 40), (2, 40), (3, 40)))
        rest = [rng.randint(*x) for x in ((3, 8), (1, 2), (1, 4), (2, 4))]
        return conv, stacks(runner, conv, *tile, *rest)

    verify_random_tiles(runner, draw)


@pytest.mark.parametrize(
    ("conv", "tile"),
    [
        (planes(3, 8, same(13, 5), same(11, 7)), (2, 13, 6)),
        (planes(3, 8, same(19, 5), same(21, 5), type="bf16"), (1, 8, 8)),
        (planes(3, 8, Axis(17, 3, 1, 2, 3, 1), Axis(22, 4, 1, 3)), (1, 7, 5)),
    ],
)
def test_a_wild_value_stays_in_its_window(runner, conv, tile):
    for each in runner.share_among(ROOMY, in_every_direction(conv)):
        check_wild_values(runner, each, "--schedule", stacks(runner, each, *tile))


@pytest.mark.parametrize("rows", [4, 11])
def test_sums_that_are_taken_again_are_exact(runner, rows):
    """ReLU would hide the NaN that the neighbours of an infinity start as."""
    for conv in runner.share_among(
        CHIPS, [planes(3, 8, same(22, 5, 2), same(15, 3), epilogue=("relu",))]
    ):
        operands = small_integers(conv)
        expected = round_to(conv.type, np.maximum(convolve(conv, operands), 0))
        operands[INPUT][..., 3] = np.inf
        result = runner.compute(conv, operands, "--schedule", stacks(runner, conv, 1, rows, 8))
        beside = [0, 1, *range(5, 15)]
        assert np.array_equal(result[..., beside], expected[..., beside])


@needs_ptxas
@pytest.mark.targets("sm_90")
def test_odd_planes_have_stacks_by_default(runner):
    plain, strided = planes(96, 640, same(21, 5)), planes(128, 640, same(21, 5, 2))
    for conv in *in_every_direction(plain), strided, replace(strided, direction=BACKWARD_WEIGHT):
        assert "stack=" in runner.succeed(conv, "--list-schedules").split()[0]
        assert not re.findall(LOST_SPEED, assemble(runner, conv).stderr)


@pytest.mark.targets("gfx942", "gfx950")
def test_the_products_of_a_weight_gradient_read_with_no_bank_conflict(runner):
    conv = planes(64, 8, same(9, 5), direction=BACKWARD_WEIGHT)
    schedule = stacks(runner, conv, 2, 9, 9, parts=1)
    [[record]] = runner.batch([conv], "--profile", "--schedule", schedule)
    loop = record["kernels"][0]["profile"]["hottest_loop"]
    assert loop["instructions"]["matrix"] > 0
    assert loop["lds_conflict_cycles"] == 0


MFMA = "mma=mfma_16x16x16_f16,stack=7"
WHOLE = f"{MFMA},block=2x16x13x13x1x1x5x5"


@pytest.mark.targets("gfx942")
@pytest.mark.parametrize(
    ("conv", "schedule", "reason"),
    [
        (PLAIN, f"{WHOLE},threads=128", "no other fields"),
        (PLAIN, f"{WHOLE},diagonals=1", "no other fields"),
        (PLAIN, "block=1x1x1x1x1x1x5x5,stack=7", "'stack' only with"),
        (PLAIN, "mma=dot2_f16,stack=7,block=2x16x13x13x1x1x5x5", "a matrix instruction"),
        (PLAIN, f"{WHOLE},stages=3", "to have 2 stages"),
        (replace(PLAIN, layouts=NHWC), WHOLE, "dense planes"),
        (replace(PLAIN, dynamic="h"), WHOLE, "dense planes of a static size"),
        (planes(37, 4, same(13, 5)), WHOLE, "multiples of 16 bytes"),
        (replace(PLAIN, views={OUTPUT: View((1500, 182, 14, 1), 8)}), WHOLE, "dense planes"),
        (PLAIN, f"{MFMA},block=2x16x5x13x1x1x5x5", "whole lines of one channel"),
        (PLAIN, f"{MFMA},block=1x16x13x7x1x1x5x5", "whole lines of one channel"),
        (PLAIN, f"{MFMA},block=2x8x13x13x1x1x5x5", "a multiple of 16"),
        (planes(1, 16, same(13, 5)), f"{MFMA},block=16x16x13x13x1x1x5x5", "at most 1024"),
        (planes(64, 8, same(99, 1), Axis(7)), f"{MFMA},block=1x64x99x7x1x1x1x1", "64 vectors"),
        (
            planes(1, 8, same(60, 21), same(7, 3)),
            f"{MFMA},block=1x16x60x7x1x1x21x3",
            "768 products",
        ),
        (planes(1, 8, same(8, 63), same(7, 3)), f"{MFMA},block=1x16x8x7x1x1x63x3", "registers"),
    ],
)
def test_refusals(runner, conv, schedule, reason):
    assert re.search(reason, refusal(runner.nn_run, conv, runner.target, schedule))


@pytest.mark.targets("gfx942")
@pytest.mark.parametrize(
    ("chip", "schedule", "reason"),
    [
        ("gfx1100", "mma=wmma_16x16x16_f16,stack=7", "whose lanes share out each row"),
        ("sm_90", "mma=wgmma_f16,stack=7", "that one wave issues"),
        ("sm_90", "mma=mma_16x8x16_f16,stack=9", "to be at most 8"),
    ],
)
def test_refusals_of_other_chips(runner, chip, schedule, reason):
    assert reason in refusal(runner.nn_run, PLAIN, chip, f"{schedule},block=2x16x13x13x1x1x5x5")

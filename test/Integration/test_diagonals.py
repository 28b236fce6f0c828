"""Depthwise layers in channels last, as products with diagonal matrices."""

import re
from dataclasses import replace

import numpy as np
import pytest

from blocks import block_of, gemm_axes, verify_random_tiles
from chips import is_nvidia
from conv import (
    BACKWARD_DATA,
    BACKWARD_WEIGHT,
    DIRECTIONS,
    FORWARD,
    INPUT,
    NCHW,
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

PLAIN = depthwise(5, 24, same(14, 7))
WIDE = depthwise(3, 40, same(19, 5), same(44, 5))


def diagonals(runner, conv, channels, images, columns, sets=2, stages=3, parts=2):
    if not is_nvidia(runner.target):
        pytest.skip("diagonals need mma.sync")
    across = "w" if conv.direction == BACKWARD_DATA else "q"
    block = block_of(gemm_axes(runner, conv), g=channels, n=images, **{across: columns})
    share = "splits" if conv.direction == BACKWARD_WEIGHT else "parts"
    return f"mma=mma_16x8x16_{conv.type},{block},diagonals={sets},stages={stages},{share}={parts}"


# The tile is channels, images and columns; then come the sets, stages and parts.
CASES = {
    "whole lines": (PLAIN, (24, 4, 14)),
    "channels that overhang": (replace(PLAIN, type="bf16"), (16, 2, 14, 1, 2, 1)),
    "more parts than steps": (depthwise(2, 8, same(3, 5), same(9, 5)), (8, 1, 9, 1, 16, 30)),
    "sets across images": (depthwise(19, 64, same(7, 7)), (32, 8, 7, 2, 5, 3)),
    "parts of lines": (WIDE, (32, 1, 12, 4, 4, 5)),
    "parts of lines of several images": (WIDE, (40, 2, 24, 4, 4, 3)),
    "warps that share their channels": (WIDE, (16, 3, 44)),
    "one line": (depthwise(5, 8, Axis(1), same(70, 17)), (8, 2, 40)),
    "short lines": (depthwise(37, 16, same(20, 11), Axis(2)), (16, 20, 2)),
    "dilation": (depthwise(2, 8, Axis(15, 3, 1, 3, 2, 4), Axis(16, 4, 1, 2, 5, 0)), (8, 1, 16)),
    "no padding": (depthwise(3, 8, Axis(20, 5), Axis(23, 6, 1, 1, 0, -3)), (8, 1, 16)),
    "padding past the window": (depthwise(3, 8, *[Axis(6, 3, 1, 1, 5, 4)] * 2), (8, 1, 16)),
    "a bias": (replace(WIDE, epilogue=("bias", "silu")), (16, 2, 32, 4)),
    "a scale": (replace(WIDE, epilogue=("scale", "bias", "relu")), (40, 2, 12)),
    # The gaps between its pixels, lines and images hold NaN.
    "a view": (replace(PLAIN, views={INPUT: View((7200, 480, 32, 1), 8)}), (16, 2, 14)),
}


@pytest.mark.parametrize("name", CASES)
def test_results(runner, name):
    conv, tile = CASES[name]
    for each in in_every_direction(conv):
        runner.verify([each], "--schedule", diagonals(runner, each, *tile))


@pytest.mark.parametrize("direction", [FORWARD, BACKWARD_WEIGHT])
@pytest.mark.parametrize(
    "axes", [(same(22, 5, 2), same(31, 7, 2)), (Axis(23, 2, 3), Axis(30, 3, 4, 2, 1, 0))]
)
def test_strides_and_wide_indices(runner, axes, direction):
    conv = depthwise(5, 16, *axes, direction=direction)
    for more in "", ",index=64":
        runner.verify([conv], "--schedule", diagonals(runner, conv, 16, 2, 12) + more)


@pytest.mark.parametrize("extents", ["n=1,h=1,w=1", "n=4,h=23,w=37"])
def test_dynamic_extents(runner, extents):
    for conv in in_every_direction(replace(PLAIN, dynamic="n,h,w")):
        schedule = diagonals(runner, conv, 16, 2, 8)
        runner.verify([conv], "--schedule", schedule, "--launch-extents", extents)


def test_random_tiles(runner):
    def draw(rng):
        axes = (draw_axis(rng, 30), draw_axis(rng, 40))
        conv = depthwise(rng.randint(1, 7), rng.choice((8, 16, 40, 72)), *axes)
        conv = replace(conv, type=rng.choice(("f16", "bf16")), direction=rng.choice(DIRECTIONS))
        tile = [
            rng.choice(x) for x in ((8, 16, 24, 64), (1, 2, 7), (3, 8, 20, 32, 64), (1, 2, 3, 4))
        ]
        schedule = diagonals(runner, conv, *tile, rng.randint(2, 6), rng.randint(1, 9))
        return conv, schedule

    verify_random_tiles(runner, draw)


@pytest.mark.parametrize(
    ("conv", "tile"),
    [
        (depthwise(3, 16, same(13, 5), same(14, 7)), (16, 2, 14)),
        (depthwise(3, 8, Axis(17, 3, 1, 2, 3, 1), Axis(22, 4, 1, 3), type="bf16"), (8, 1, 12, 4)),
    ],
)
def test_a_wild_value_stays_in_its_window(runner, conv, tile):
    for each in in_every_direction(conv):
        check_wild_values(runner, each, "--schedule", diagonals(runner, each, *tile))


@pytest.mark.parametrize("direction", [FORWARD, BACKWARD_WEIGHT])
def test_the_channels_beside_an_infinite_one_are_exact(runner, direction):
    conv = depthwise(3, 8, same(22, 5, 2), same(15, 7), direction=direction)
    operands = small_integers(conv)
    expected = round_to(conv.type, convolve(conv, operands))
    operands[INPUT][..., 0] = np.inf
    result = runner.compute(conv, operands, "--schedule", diagonals(runner, conv, 8, 2, 8))
    others = np.s_[..., 1:] if conv.result_role == OUTPUT else np.s_[1:]
    assert np.array_equal(result[others], expected[others])


def test_a_sum_that_is_taken_again_gets_the_epilogue(runner):
    """ReLU would hide the NaN that the neighbours of an infinity start as."""
    conv = depthwise(3, 16, same(9, 5), same(12, 5), epilogue=("relu",))
    operands = small_integers(conv)
    expected = round_to(conv.type, np.maximum(convolve(conv, operands), 0))
    operands[INPUT][..., 0] = np.inf
    result = runner.compute(conv, operands, "--schedule", diagonals(runner, conv, 16, 2, 12, 4))
    assert np.array_equal(result[..., 1:], expected[..., 1:])


@needs_ptxas
@pytest.mark.targets("sm_90")
def test_a_large_filter_has_diagonals_by_default(runner):
    plain, strided = depthwise(48, 320, same(30, 5)), depthwise(48, 320, same(60, 5, 2))
    for conv in (
        plain,
        replace(plain, direction=BACKWARD_DATA),
        strided,
        replace(strided, direction=BACKWARD_WEIGHT),
    ):
        assert "diagonals=" in runner.succeed(conv, "--list-schedules").split()[0]
        assert not re.findall(LOST_SPEED, assemble(runner, conv).stderr)


MMA = "mma=mma_16x8x16_f16,diagonals=1"


@pytest.mark.targets("sm_90")
@pytest.mark.parametrize(
    ("conv", "schedule", "reason"),
    [
        (PLAIN, f"{MMA},block=8x1x1x14x1x1x7x7,threads=128", "no other fields"),
        (PLAIN, "block=1x1x1x1x1x1x7x7,diagonals=1", "no other fields|'diagonals' only with"),
        (PLAIN, "mma=wgmma_f16,diagonals=1,block=8x1x1x14x1x1x7x7", "need NVIDIA's mma.sync"),
        (replace(PLAIN, layouts=NCHW), f"{MMA},block=8x1x1x14x1x1x7x7", "channels last"),
        (depthwise(2, 12, same(14, 7)), f"{MMA},block=8x1x1x14x1x1x7x7", "aligned runs of 8"),
        (PLAIN, f"{MMA},block=12x1x1x14x1x1x7x7", "whole runs"),
        (PLAIN, f"{MMA},block=8x1x1x6x1x1x7x7", "a multiple of 4 columns"),
        (PLAIN, "mma=mma_16x8x16_f16,diagonals=3,block=8x1x1x14x1x1x7x7", "1, 2 or 4"),
        (replace(PLAIN, epilogue=("residual",)), f"{MMA},block=8x1x1x14x1x1x7x7", "by the channel"),
        (PLAIN, f"{MMA},block=8x1x2x14x1x1x7x7", "to take one row"),
        (depthwise(1, 8, same(40, 17), same(8)), f"{MMA},block=8x1x1x8x1x1x17x3", "at most 15"),
        (depthwise(9, 128, same(14, 3)), f"{MMA},block=128x1x1x14x1x1x3x3", "at most 1024"),
        (depthwise(1, 64, same(14, 15)), f"{MMA},block=64x1x1x14x1x1x15x15", "registers"),
    ],
)
def test_refusals(runner, conv, schedule, reason):
    assert re.search(reason, refusal(runner.nn_run, conv, runner.target, schedule))

"""Depthwise layers on the matrix cores."""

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
    Conv,
    View,
    same,
)
from harness import in_every_direction, refusal
from oracle import convolve, round_to
from sweep import draw_axis, draw_placement
from test_code_quality import LOST_SPEED, assemble, needs_ptxas
from test_numerics import check_wild_values, small_integers


def depthwise(n, channels, height, width=None, **more):
    return Conv(n, channels, channels, (height, width or height), groups=channels, **more)


PLAIN = depthwise(5, 24, same(14, 7))
WIDE = depthwise(3, 20, same(19, 5), same(44, 5))

# A weight gradient can have a stride only down the image.
WIDTHS = {FORWARD: same(30, 7, 2), BACKWARD_WEIGHT: same(15, 7)}


def bands(runner, conv, channels, images, rows, columns, threads=128, parts=2):
    """A schedule for that tile, with the instruction that the target has for it."""
    if not is_nvidia(runner.target) and runner.target not in AMD_MATRIX_CHIPS:
        pytest.skip("it has no matrix cores")
    mma = runner.mma(conv)
    down, across = "hw" if conv.direction == BACKWARD_DATA else "pq"
    sizes = {"g": channels, "n": images, down: rows, across: columns}
    share = "splits" if conv.direction == BACKWARD_WEIGHT else "parts"
    return f"{mma},{block_of(gemm_axes(runner, conv), **sizes)},threads={threads},{share}={parts}"


# The tile is channels, images, rows and columns.
CASES = {
    "whole planes": (PLAIN, (8, 2, 14, 14)),
    "channels that overhang": (replace(PLAIN, type="bf16"), (16, 2, 14, 14, 512, 1)),
    "more parts than tiles": (replace(PLAIN, layouts=NCHW), (3, 2, 14, 14, 64, 7)),
    "odd planes": (depthwise(19, 8, same(7, 7), layouts=NCHW), (4, 8, 7, 7)),
    "flat planes that overhang": (
        depthwise(5, 10, same(13, 5), same(15, 5), layouts=NCHW, epilogue=("bias",)),
        (4, 2, 13, 16),
    ),
    "flat planes of odd lines": (
        depthwise(3, 6, Axis(8, 3), Axis(9, 3), layouts=NCHW),
        (2, 4, 8, 12),
    ),
    "odd planes that are not flat": (depthwise(5, 9, same(7, 5), layouts=NCHW), (4, 4, 7, 7)),
    "odd planes of channels": (depthwise(19, 8, same(7, 7)), (8, 8, 7, 7, 256)),
    "parts of planes": (WIDE, (4, 1, 7, 16)),
    "parts of lines": (replace(WIDE, layouts=NCHW), (2, 2, 19, 20)),
    "odd channels": (replace(WIDE, c=5, k=5, groups=5), (2, 1, 10, 44)),
    "a long window": (depthwise(2, 4, same(12, 13), same(20, 13), layouts=NCHW), (2, 1, 12, 20)),
    "one line": (depthwise(5, 8, Axis(1), same(70, 17), layouts=NCHW), (2, 2, 1, 40)),
    "dilation": (depthwise(2, 8, Axis(15, 3, 1, 3, 2, 4), Axis(16, 4, 1, 2, 5, 0)), (8, 1, 8, 16)),
    "no padding": (depthwise(2, 8, Axis(20, 5), Axis(23, 6, 1, 1, 0, -3)), (8, 1, 16, 16)),
    "an epilogue": (replace(WIDE, epilogue=("bias", "residual", "relu")), (4, 1, 10, 24)),
    # The gaps between its lines and planes hold NaN.
    "a view": (
        replace(PLAIN, layouts=NCHW, views={INPUT: View((7000, 270, 18, 1), 8)}),
        (4, 2, 14, 14),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_results(runner, name):
    conv, tile = CASES[name]
    for each in runner.share_among(AMD_MATRIX_CHIPS, in_every_direction(conv)):
        runner.verify([each], "--schedule", bands(runner, each, *tile))


# On gfx1100, the registers would not also hold the residual of two such images.
FETCHING = CASES | {"parts of lines": (replace(WIDE, layouts=NCHW), (2, 1, 19, 20))}


@pytest.mark.parametrize("name", FETCHING)
def test_a_residual_that_is_fetched(runner, name):
    conv, tile = FETCHING[name]
    conv = replace(conv, epilogue=("bias", "residual", "relu"))
    # A result with gaps would not lie as its residual does.
    convs = [conv, replace(conv, direction=BACKWARD_DATA, views={})]
    for each in runner.share_among(AMD_MATRIX_CHIPS, convs):
        runner.verify([each], "--schedule", f"{bands(runner, each, *tile)},fetch=1")


@pytest.mark.targets("sm_90", "gfx942")
def test_where_bands_fetch(runner):
    conv = depthwise(64, 96, same(56, 9), epilogue=("residual",))
    assert "fetch=1" in runner.succeed(conv, "--list-schedules").splitlines()[0]
    for other, reason in [
        (replace(conv, epilogue=("bias",)), "laid out as the result is"),
        (replace(conv, direction=BACKWARD_WEIGHT), "cannot fetch"),
    ]:
        schedule = f"{bands(runner, other, 8, 1, 8, 16, parts=1)},fetch=1"
        assert reason in refusal(runner.nn_run, other, runner.target, schedule)


@pytest.mark.parametrize("direction", WIDTHS)
def test_strides_and_wide_indices(runner, direction):
    conv = depthwise(3, 8, same(22, 5, 2), WIDTHS[direction], direction=direction)
    runner.verify([conv], "--schedule", f"{bands(runner, conv, 4, 1, 6, 16)},index=64")


@pytest.mark.parametrize("extents", ["n=1,h=1,w=1", "n=4,h=23,w=37"])
def test_dynamic_extents(runner, extents):
    convs = [replace(PLAIN, dynamic="n,h,w", layouts=layouts) for layouts in (NHWC, NCHW)]
    for conv in runner.share(in_every_direction(*convs)):
        schedule = bands(runner, conv, 4, 2, 8, 16)
        runner.verify([conv], "--schedule", schedule, "--launch-extents", extents)


def draw_depthwise(rng):
    axes = (draw_axis(rng, 30), draw_axis(rng, 40))
    conv = depthwise(rng.randint(1, 5), rng.choice((2, 3, 8, 12, 16)), *axes)
    conv = replace(conv, type=rng.choice(("f16", "bf16")), direction=rng.choice(DIRECTIONS))
    return draw_placement(rng, conv)


def test_random_tiles(runner):
    def draw(rng):
        conv = draw_depthwise(rng)
        tile = [rng.choice(x) for x in ((1, 2, 4, 8), (1, 2, 3), (3, 8, 14, 32), (4, 12, 32, 64))]
        schedule = bands(runner, conv, *tile, rng.choice((64, 128, 256)), rng.randint(1, 4))
        return conv, schedule

    verify_random_tiles(runner, draw)


@pytest.mark.parametrize(
    ("conv", "tile"),
    [
        (depthwise(3, 8, same(13, 5), same(14, 7)), (8, 2, 13, 14)),
        (depthwise(3, 4, same(19, 5), same(22, 5), layouts=NCHW, type="bf16"), (2, 1, 8, 12)),
        (depthwise(3, 4, Axis(17, 3, 1, 2, 3, 1), Axis(22, 4, 1, 3)), (4, 1, 9, 8)),
    ],
)
def test_a_wild_value_stays_in_its_window(runner, conv, tile):
    for each in runner.share(in_every_direction(conv)):
        check_wild_values(runner, each, "--schedule", bands(runner, each, *tile))


@pytest.mark.parametrize("direction", WIDTHS)
def test_the_scalar_sums_of_a_wild_tile_are_exact(runner, direction):
    """Every tile has an infinity in its first channel, and the others must not notice."""
    conv = depthwise(3, 4, same(22, 5, 2), WIDTHS[direction], direction=direction, layouts=NCHW)
    operands = small_integers(conv)
    expected = round_to(conv.type, convolve(conv, operands))
    operands[INPUT][:, 0] = np.inf
    result = runner.compute(conv, operands, "--schedule", bands(runner, conv, 4, 2, 6, 8))
    others = np.s_[1:] if conv.result_role != OUTPUT else np.s_[:, 1:]
    assert np.array_equal(result[others], expected[others])


@needs_ptxas
@pytest.mark.targets("sm_90")
@pytest.mark.parametrize("layouts", [NHWC, NCHW])
def test_a_large_filter_has_bands_by_default(runner, layouts):
    for conv in in_every_direction(depthwise(6, 160, same(112, 7), layouts=layouts)):
        default = runner.succeed(conv, "--list-schedules").split()[0]
        assert re.match(r"mma=\w+,block=", default)
        assert "stack" not in default
        assert not re.findall(LOST_SPEED, assemble(runner, conv).stderr)


MFMA = "mma=mfma_16x16x16_f16"
STRIDED = replace(PLAIN, axes=(same(14, 7, 2),) * 2, direction=BACKWARD_DATA)
TALL = depthwise(1, 8, same(40, 17), same(8, 3), direction=BACKWARD_WEIGHT)


@pytest.mark.targets("gfx942")
@pytest.mark.parametrize(
    ("conv", "schedule", "reason"),
    [
        (PLAIN, f"{MFMA},block=8x1x14x14x1x1x7x7,sharers=2", "no other fields"),
        (PLAIN, "block=1x1x1x1x1x1x7x7,parts=2", "'parts' only with"),
        (PLAIN, "block=1x1x1x1x1x1x7x7,threads=512", "with 'mma' 512"),
        (PLAIN, "mma=dot2_f16,block=8x1x14x14x1x1x7x7", "a matrix instruction"),
        (PLAIN, f"{MFMA},block=8x1x14x14", "8 numbers"),
        (PLAIN, f"{MFMA},block=8x1x14x14x1x1x1x7", "to take 'r' whole"),
        (PLAIN, f"{MFMA},block=8x1x14x6x1x1x7x7", "a multiple of 4 columns"),
        (PLAIN, f"{MFMA},block=8x1x14x14x1x1x7x7,splits=2", "otherwise 'parts'"),
        (replace(PLAIN, n=20), f"{MFMA},block=8x20x14x14x1x1x7x7", "at most 16 strips"),
        (PLAIN, f"{MFMA},block=24x5x14x14x1x1x7x7,threads=64", "at most 64 vectors|registers"),
        (replace(PLAIN, k=48), f"{MFMA},block=8x1x14x14x2x1x7x7", "a filter for each channel"),
        (STRIDED, f"{MFMA},block=8x1x1x1x7x7x1x1x4x4", "for a data gradient stride 1"),
        (replace(PLAIN, type="f32"), "mma=mfma_16x16x4_f32,block=8x1x14x14x1x1x7x7", "16-bit"),
        (depthwise(1, 8, same(80, 65)), f"{MFMA},block=8x1x8x8x1x1x65x65", "at most 64 pixels"),
        (TALL, f"{MFMA},block=8x1x1x17x3x1x8x8", "at most 16 rows"),
    ],
)
def test_refusals(runner, conv, schedule, reason):
    assert re.search(reason, refusal(runner.nn_run, conv, runner.target, schedule))

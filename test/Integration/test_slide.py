"""Direct kernels whose blocks slide, or whose vectors run through a filter's taps."""

import random
import re
from dataclasses import replace

import pytest

from blocks import block_of, gemm_axes, sliding, verify_if_it_fits
from conv import (
    BACKWARD_DATA,
    BACKWARD_WEIGHT,
    DIRECTIONS,
    FILTER,
    NCHW,
    NHWC,
    Axis,
    Conv,
    View,
    same,
)
from harness import in_every_direction, refusal
from sweep import draw_axis, draw_placement

PLAIN = Conv(3, 12, 12, (same(13, 5), same(12, 5)), groups=12)


@pytest.mark.parametrize(("rows", "stages"), [(13, 2), (5, 3), (1, 4), (40, 5)])
def test_results(runner, rows, stages):
    """The last block is short, or the only one is, or there are fewer rows than lags."""
    convs = in_every_direction(
        PLAIN,
        replace(PLAIN, type="f32", layouts=NCHW),
        replace(PLAIN, type="bf16", axes=(same(26, 5, 2), same(16, 3, 2))),
        # No padding, so only the slide itself could read past the image.
        replace(PLAIN, axes=(Axis(27, 3, 2), Axis(10, 3))),
        # Some lags have no taps.
        replace(PLAIN, axes=(Axis(13, 3, 1, 3, 2, 4), same(8))),
        replace(PLAIN, k=24, axes=(same(13), same(6))),
    )
    convs += [
        replace(PLAIN, type="int8"),
        replace(PLAIN, epilogue=("bias", "residual", "relu")),
    ]
    for conv in runner.share(convs):
        schedule = sliding(runner, conv, rows, columns=2, g=2)
        runner.verify([conv], "--schedule", f"{schedule},stages={stages}")


@pytest.mark.parametrize("fields", ["sharers=16", "threads=64,sharers=4,splits=5", "index=64"])
def test_threads_share_the_walks_of_a_weight_gradient(runner, fields):
    conv = replace(PLAIN, direction=BACKWARD_WEIGHT)
    runner.verify([conv], "--schedule", f"{sliding(runner, conv, 6, columns=3)},{fields}")


@pytest.mark.parametrize("extents", ["n=1,h=1,w=1", "n=4,h=23,w=7"])
def test_dynamic_extents(runner, extents):
    for conv in runner.share(in_every_direction(replace(PLAIN, dynamic="n,h,w"))):
        schedule = sliding(runner, conv, 8, g=2)
        runner.verify([conv], "--schedule", schedule, "--launch-extents", extents)


def draw_small_groups(rng):
    groups = rng.choice((2, 4, 6, 8, 9, 16))
    return Conv(
        rng.randint(1, 3),
        groups * rng.choice((1, 1, 1, 2)),
        groups * rng.choice((1, 1, 1, 2, 3)),
        tuple(draw_axis(rng, 14) for _ in range(2)),
        groups,
        rng.choice(("f16", "bf16", "f32")),
        rng.choice(DIRECTIONS),
    )


def test_random_blocks(runner):
    """A block is refused with a reason, or is right. It may slide along any axis."""
    rng = random.Random(runner.target)
    wanted, verified = 40 if runner.exhaustive else 5, 0
    while verified < wanted:
        conv = draw_placement(rng, draw_small_groups(rng))
        axes = gemm_axes(runner, conv)
        sizes = {x: rng.choice((1, 2, 3, 4, 8)) for x in axes if x == "g" or rng.random() < 0.25}
        slide = rng.choice([0, *(i + 1 for i, x in enumerate(axes) if x in "pqhw"), len(axes)])
        schedule = block_of(axes, **sizes)
        if slide:
            schedule += f",slide={slide},stages={rng.randint(2, 4)}"
        verified += verify_if_it_fits(runner, conv, schedule)


def test_a_block_may_be_larger_than_a_strides_phases(runner):
    """Its fourth phase would be the next pixel's first."""
    conv = in_every_direction(replace(PLAIN, axes=(same(12, 3, 3), same(4))))[1]
    runner.verify([conv], "--schedule", block_of(gemm_axes(runner, conv), h_phase=4, h=2))


@pytest.mark.targets("sm_90")
@pytest.mark.parametrize(
    ("groups", "view", "loads"),
    [(8, View(), 9), (2, View(), 9), (8, View((), 2), 36), (2, View((11, 3, 1, 1)), 18)],
)
def test_a_vector_runs_through_the_taps_of_neighbouring_groups(runner, groups, view, loads):
    conv = Conv(2, 16, 16, (Axis(8, 3), Axis(8, 3)), groups=16, views={FILTER: view}, layouts=NHWC)
    schedule = block_of(gemm_axes(runner, conv), g=groups)
    code = runner.succeed(conv, "--schedule", schedule, "--emit", "asm")
    assert len(re.findall(r"ld\.global", code)) == loads + conv.taps


@pytest.mark.targets("sm_90")
def test_vectors_cover_a_window_and_the_phases_of_a_stride(runner):
    def widths(conv, access, **sizes):
        schedule = block_of(gemm_axes(runner, conv), **sizes)
        code = runner.succeed(conv, "--schedule", schedule, "--emit", "asm")
        return sorted(re.findall(rf"{access}\.global\.(\S+)", code))

    line = Conv(2, 3, 3, (Axis(4), same(32, 5)), groups=3, layouts=NCHW)
    assert widths(line, "ld", q=8) == ["u16"] * 5 + ["u32"] * 2 + ["v4.b32"]
    strided = replace(line, axes=(Axis(4), same(32, 3, 2)), direction=BACKWARD_DATA)
    assert widths(strided, "st", w=4) == ["v4.b32"]


@pytest.mark.targets("sm_90", "gfx942")
def test_a_large_f32_filter_slides_by_default(runner):
    conv = Conv(48, 160, 160, (same(40, 7), same(40, 7)), groups=160, type="f32")
    for each in in_every_direction(conv):
        assert ",slide=" in runner.succeed(each, "--list-schedules").splitlines()[0]


@pytest.mark.targets("gfx942")
@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        ("block=1x1x4x1x1x1x5x5,slide=9", "to name one of the axes"),
        ("mma=mfma_16x16x16_f16,tile=32x32x32,slide=1", "to name one of the axes"),
        ("block=1x1x4x1x1x1x5x5,stages=3", "no other fields"),
        ("block=1x1x4x1x1x1x5x5,slide=3,stages=6", "at most 5 stages"),
        ("block=4x1x1x1x1x1x5x5,slide=1", "cannot slide along 'g'"),
        ("block=1x1x4x1x1x1x1x5,slide=3", "needs the whole reduction"),
        ("block=1x1x4x1x1x1x5x5,slide=3,sharers=4", "needs the whole reduction"),
        ("block=1x1x4x33x1x1x5x5,slide=3", "at most 32 along 'q'"),
        ("block=4x1x4x8x1x1x5x5,slide=3", "registers, and spill"),
    ],
)
def test_refusals(runner, schedule, reason):
    assert reason in refusal(runner.nn_run, PLAIN, runner.target, schedule)

"""Direct kernels whose planes pass through shared memory."""

import random
import re
from dataclasses import replace

import pytest

from blocks import block_of, gemm_axes, verify_if_it_fits
from conv import BACKWARD_WEIGHT, INPUT, NCHW, NHWC, OUTPUT, Axis, Conv, View, same
from harness import in_every_direction, refusal
from test_numerics import check_wild_values
from test_slide import draw_small_groups

PLAIN = Conv(3, 21, 21, (same(7), same(9)), groups=21, layouts=NCHW)


def with_slab(runner, conv, groups=16, **sizes):
    block = block_of(gemm_axes(runner, conv), **sizes)
    if conv.direction != BACKWARD_WEIGHT:
        return f"{block},threads=64,slab={groups}"
    return f"{block},threads=64,slab={groups},sharers={64 * sizes.get('g', 1) // groups},splits=2"


@pytest.mark.parametrize("groups", [1, 4, 32])
def test_results(runner, groups):
    """The last slab is short, or the only one is. Most start and end within a chunk."""
    convs = in_every_direction(
        PLAIN,
        replace(PLAIN, type="f32", axes=(same(19, 5, 2), same(19, 5, 2))),
        replace(PLAIN, type="bf16", n=1, axes=(Axis(12, 3, 2), Axis(10, 3))),
        replace(PLAIN, k=63, axes=(Axis(1), same(131))),
        # A slab can lie within one chunk.
        replace(PLAIN, axes=(same(1), same(3))),
        # The gaps between its images hold NaN.
        replace(PLAIN, views={INPUT: View((1330, 63, 9, 1))}),
    )
    convs += [
        replace(PLAIN, type="int8"),
        replace(PLAIN, epilogue=("bias", "residual", "relu")),
    ]
    for conv in runner.share(convs):
        sizes = {} if conv.direction == BACKWARD_WEIGHT else {"p": 4, "h": 4, "q": 2, "w": 2}
        runner.verify([conv], "--schedule", with_slab(runner, conv, groups, **sizes))


@pytest.mark.parametrize("fields", ["", ",index=64"])
def test_vectors_stay_aligned_in_a_slab(runner, fields):
    conv = replace(PLAIN, axes=(same(3), same(12)), dynamic="n")
    for own in runner.share(in_every_direction(conv)):
        schedule = with_slab(runner, own, 8, g=2, q=4, w=4) + fields
        runner.verify([own], "--schedule", schedule, "--launch-extents", "n=5")


def test_what_lies_beside_a_window_stays_out_of_it(runner):
    for conv in runner.share(in_every_direction(PLAIN)):
        check_wild_values(runner, conv, "--schedule", with_slab(runner, conv, p=7, h=7))


def test_random_blocks(runner):
    """A block is refused with a reason, or is right."""
    rng = random.Random(runner.target)
    wanted, verified = 40 if runner.exhaustive else 4, 0
    while verified < wanted:
        conv = replace(draw_small_groups(rng), layouts=NCHW)
        sizes = {x: rng.choice((1, 2, 4)) for x in gemm_axes(runner, conv) if rng.random() < 0.3}
        schedule = with_slab(runner, conv, rng.choice((4, 8)), **sizes)
        verified += verify_if_it_fits(runner, conv, schedule)


@pytest.mark.targets("sm_90")
def test_only_the_ends_of_a_slab_move_by_the_element(runner):
    code = runner.succeed(PLAIN, "--schedule", with_slab(runner, PLAIN, p=7), "--emit", "asm")
    assert sorted(re.findall(r"st\.global\.(\S+)", code)) == ["b16", "v4.b32", "v4.b32"]
    assert len(re.findall(r"ld\.global", code)) == 1 + PLAIN.taps


WEIGHTS = replace(PLAIN, direction=BACKWARD_WEIGHT)


@pytest.mark.parametrize(
    ("conv", "sizes", "fields", "reason"),
    [
        (replace(PLAIN, layouts=NHWC), {}, "slab=4", "lie end to end"),
        (replace(PLAIN, views={OUTPUT: View((1400, 64, 9, 1))}), {}, "slab=4", "lie end to end"),
        (replace(PLAIN, views={INPUT: View((), 4)}), {}, "slab=4", "aligned to 16 bytes"),
        (replace(PLAIN, dynamic="h"), {}, "slab=4", "a static size"),
        (PLAIN, {"n": 2}, "slab=4", "each of one image"),
        (PLAIN, {"g": 2}, "slab=3", "whole blocks"),
        (PLAIN, {}, "slab=4,slide=3", "do not slide"),
        (PLAIN, {}, "slab=1024", "bytes of shared memory"),
        (WEIGHTS, {}, "slab=4", "the 256 groups of its threads' blocks"),
        (WEIGHTS, {"r": 1}, "slab=256", "all of 'r'"),
    ],
)
@pytest.mark.targets("sm_90")
def test_refusals(runner, conv, sizes, fields, reason):
    schedule = f"{block_of(gemm_axes(runner, conv), **sizes)},{fields}"
    assert reason in refusal(runner.nn_run, conv, "sm_90", schedule)

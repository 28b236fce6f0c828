"""Tiles that have one pixel of many images, with the schedule's `pin`."""

import math
import re
from dataclasses import replace

import pytest

from blocks import verify_random_tiles
from conv import BACKWARD_DATA, DIRECTIONS, FORWARD, NCHW, Axis, Conv, same
from harness import in_every_direction, refusal
from sweep import draw_axis, draw_placement
from test_code_quality import LOST_SPEED, assemble, needs_ptxas
from test_numerics import check_wild_values

PLAIN = Conv(37, 40, 24, (same(4), same(5)))
GEOMETRIES = [
    PLAIN.axes,
    # Every pixel keeps as many taps.
    (same(2), same(2)),
    (same(6, 5), same(3, 7)),
    # The middle keeps the fewest.
    (Axis(7, 3, 1, 4, 4, 4), Axis(5, 3, 1, 2, 2, 2)),
    # Some pixels have no taps.
    (Axis(3, 2, 1, 1, 3, 4), Axis(4, 3, 1, 1, 0, 5)),
]
UNIT_STRIDES = [
    replace(PLAIN, axes=axes, direction=direction)
    for axes in GEOMETRIES
    for direction in (FORWARD, BACKWARD_DATA)
    # The windows of that data gradient all lie within dy.
    if axes != GEOMETRIES[-1] or direction == FORWARD
]
LAYERS = [
    *UNIT_STRIDES,
    replace(PLAIN, axes=(same(8, 3, 2), same(7, 5, 3))),
    replace(PLAIN, c=128, k=128, groups=2),
    replace(PLAIN, epilogue=("bias", "residual", "relu")),
    replace(PLAIN, n=5, axes=(same(3),) * 3, layouts=("NDHWC",) * 3),
]
RING = "mma=wgmma_f16,stages=4,copy=tma"


def kept_taps(axis):
    taps = [axis.position(p, r) for p in range(axis.output) for r in range(axis.filter)]
    return sum(0 <= position < axis.input for position in taps)


@pytest.mark.parametrize("more", ["pin=1", "pin=2", "pin=2,swap=1,splits=3", "pin=2,index=64"])
def test_results(runner, more):
    convs = [*LAYERS, *in_every_direction(replace(PLAIN, layouts=NCHW))]
    runner.verify(runner.share(convs), "--schedule", f"{runner.small_tile(PLAIN)},{more}")


def test_three_axes(runner):
    runner.verify(in_every_direction(LAYERS[-1]), "--schedule", f"{runner.small_tile(PLAIN)},pin=3")


@pytest.mark.parametrize(
    "more",
    [
        "tile=128x128x64,teams=2,store=tma,pin=2",
        "tile=128x64x32,waves=2x1,swap=1,store=tma,queue=1,pin=2",
        "tile=64x64x64,teams=2,store=staged,pin=1",
        "tile=64x64x64,teams=2,multicast=b,splits=2,pin=2",
    ],
)
def test_with_wgmma(runner, more):
    runner.require_wgmma()
    convs = [replace(conv, n=250) for conv in LAYERS if len(conv.axes) == 2]
    runner.verify(convs, "--schedule", f"{RING},{more}")


@pytest.mark.parametrize("extents", ["n=1", "n=70"])
def test_a_dynamic_batch(runner, extents):
    schedule = f"{runner.small_tile(PLAIN)},pin=2"
    runner.verify(
        [replace(PLAIN, dynamic="n")], "--schedule", schedule, "--launch-extents", extents
    )


def test_merged_groups(runner):
    conv = replace(PLAIN, c=32, k=32, groups=8)
    runner.verify([conv], "--schedule", f"{runner.small_tile(PLAIN)},groups=4,merge=1,pin=2")


def test_random_layers(runner):
    tile = runner.small_tile(PLAIN)

    def draw(rng):
        axes = (draw_axis(rng, 6), draw_axis(rng, 6))
        conv = Conv(rng.randint(1, 40), rng.choice((3, 8, 40)), rng.choice((5, 16, 48)), axes)
        conv = draw_placement(rng, replace(conv, direction=rng.choice(DIRECTIONS)))
        fields = rng.randint(1, 2), rng.randint(0, 1), rng.choice((1, 1, 3))
        return conv, "{},pin={},swap={},splits={}".format(tile, *fields)

    verify_random_tiles(runner, draw)


def test_a_wild_value_stays_in_its_window(runner):
    for conv in runner.share(UNIT_STRIDES[:2]):
        check_wild_values(runner, conv, "--schedule", f"{runner.small_tile(PLAIN)},pin=2")


@pytest.mark.targets("gfx942", "gfx1100")
@pytest.mark.parametrize("axes", GEOMETRIES[:4])
def test_no_tap_in_padding_is_multiplied(runner, axes):
    conv = Conv(32, 32, 32, axes)
    schedule = f"{runner.small_tile(conv)},pin=2"
    ((record,),) = runner.verify([conv], "--schedule", schedule, "--profile")
    products = record["kernels"][0]["profile"]["multiply_adds"]
    assert products == 32**3 * math.prod(kept_taps(axis) for axis in axes)


@needs_ptxas
@pytest.mark.targets("sm_90")
@pytest.mark.parametrize("direction", [FORWARD, BACKWARD_DATA])
def test_small_planes_of_a_large_batch_are_pinned_by_default(runner, direction):
    conv = Conv(384, 384, 256, (same(5), same(6)), direction=direction)
    assert "pin=2" in runner.succeed(conv, "--list-schedules").split()[0]
    assert not re.findall(LOST_SPEED, assemble(runner, conv).stderr)
    planar = in_every_direction(replace(conv, layouts=NCHW, type="f32"))
    for other in *planar, replace(conv, axes=(same(60),) * 2):
        assert "pin" not in runner.succeed(other, "--list-schedules")


@pytest.mark.targets("sm_90")
def test_a_filter_that_tma_cannot_load_is_packed(runner):
    conv = Conv(256, 256, 256, (same(5),) * 2, type="tf32", direction=BACKWARD_DATA)
    assert "pack=1,pin=2" in runner.succeed(conv, "--list-schedules")


@pytest.mark.parametrize(
    ("conv", "more", "reason"),
    [
        (replace(PLAIN, axes=(Axis(6, 3), same(5))), "", "but there are 1"),
        (replace(PLAIN, axes=(same(300), same(5))), "", "2 to 256 pixels"),
        (replace(PLAIN, dynamic="h,w"), "", "but there are 0"),
        (replace(PLAIN, axes=(same(8, 3, 2),) * 2, direction=BACKWARD_DATA), "", "residues"),
        (PLAIN, ",halo=3", "'pin' with no"),
        (PLAIN, ",groups=2", "only if they merge"),
    ],
)
def test_refusals(nn_run, conv, more, reason):
    schedule = "mma=mfma_16x16x16_f16,tile=32x32x32,pin=2" + more
    assert reason in refusal(nn_run, conv, "gfx942", schedule)

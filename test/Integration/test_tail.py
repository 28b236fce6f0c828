"""A reduction that is split only for the last tiles, with the schedule's `tail`."""

from dataclasses import replace

import pytest

import sweep
from conv import INPUT, NCHW, OUTPUT, Axis, Conv, View, same
from harness import in_every_direction, refusal

PLAIN = Conv(2, 24, 40, (same(9), same(7)))
TMA = "mma=wgmma_f16,tile=64x64x64,stages=4,copy=tma"


@pytest.mark.parametrize("more", ["tail=1", "tail=3,swap=1", "tail=4,index=64", "tail=2,mirror=1"])
def test_layouts_geometry_and_epilogues(runner, more):
    convs = in_every_direction(
        PLAIN,
        replace(PLAIN, layouts=NCHW),
        replace(PLAIN, n=33, axes=(same(3), same(2))),
        replace(PLAIN, c=21, k=27, groups=3),
        replace(PLAIN, axes=(Axis(25, 3, 2, 1, 2, 0), Axis(11, 2, 3, 2))),
        # The tail of the forward pass lies wholly in the padding.
        replace(PLAIN, axes=(Axis(4, 2, 1, 1, 1, 9), same(5))),
        replace(PLAIN, views={INPUT: View((2000, 200, 27, 1), 3), OUTPUT: View((), 8)}),
        # The pixels are not the longest side.
        replace(PLAIN, n=1, axes=(same(1), same(2))),
        replace(PLAIN, epilogue=("bias", "residual", "relu")),
    )
    tile = runner.small_tile(PLAIN)
    if "mirror" in more:
        tile = tile.replace("tile=32x32", "tile=64x32")
    schedule = f"{tile},splits=3,{more}"
    for (record,) in runner.verify(runner.share(convs), "--schedule", schedule):
        names = [kernel["name"] for kernel in record["kernels"]]
        assert names == [names[0] + suffix for suffix in ("", "_tail", "_tail_sum")]


def test_sweep(runner, pytestconfig):
    """With several channels on both sides, there is always an axis to cut."""
    count = 1200 if pytestconfig.getoption("full") else 120
    convs = [
        replace(conv, type=PLAIN.type, dynamic="")
        for conv in sweep.draws(count, pytestconfig.getoption("sweep_seed"))
        if min(conv.c, conv.k) > conv.groups
    ]
    runner.verify(runner.dealt(convs), "--schedule", f"{runner.small_tile(PLAIN)},splits=2,tail=1")


def test_packed_groups(runner):
    convs = in_every_direction(Conv(2, 48, 48, (same(9), same(7)), groups=12))
    schedule = f"{runner.small_tile(PLAIN)},groups=4,splits=2,tail=1"
    runner.verify(convs, "--schedule", schedule)


@pytest.mark.targets("gfx1100")
def test_a_last_round_that_is_nearly_empty_gets_one_by_default(runner):
    (record,) = runner.compile([Conv(256, 512, 512, (same(7), same(7)))])
    head, tail, _ = (kernel["grid"][0] for kernel in record["kernels"])
    assert head % 48 == 0
    assert 24 < tail <= 96


@pytest.mark.targets("gfx1100")
@pytest.mark.parametrize(("mirror", "tiles"), [(0, 8), (1, 6)])
def test_a_mirrored_tile_can_cover_a_tail_with_fewer(runner, mirror, tiles):
    """The tail has 294 pixels and 512 filters."""
    fields = f"tile=256x128x32,waves=4x2,splits=2,tail=6,mirror={mirror}"
    options = "--compile-only", "--schedule", f"mma=wmma_16x16x16_f16,{fields}"
    ((record,),) = runner.batch([Conv(256, 512, 512, (same(7), same(7)))], *options)
    assert [kernel["grid"][0] for kernel in record["kernels"][:2]] == [192, 2 * tiles]


@pytest.mark.parametrize(
    "conv", in_every_direction(Conv(40, 64, 64, (same(8), same(8)))), ids=lambda c: c.direction
)
def test_compiles_with_tma(nn_run, conv):
    schedule = f"{TMA},splits=2,tail=8"
    run = nn_run(conv.line(), "--target", "sm_90", "--schedule", schedule, "--emit", "asm")
    assert run.returncode == 0, run.stderr
    assert run.stdout.count(".entry") == 3


@pytest.mark.parametrize(
    ("conv", "options", "reason"),
    [
        (replace(PLAIN, dynamic="n"), [], "a tail needs a problem of static size"),
        (PLAIN, ["--single-kernel"], "the schedule splits the reduction"),
        (replace(PLAIN, n=1, k=3, axes=(same(2), same(2))), [], "(3) to be a part of the axis"),
    ],
)
def test_refusals(nn_run, conv, options, reason):
    schedule = "mma=mfma_16x16x16_f16,tile=32x32x32,splits=2,tail=3"
    assert reason in refusal(nn_run, conv, "gfx942", schedule, *options)

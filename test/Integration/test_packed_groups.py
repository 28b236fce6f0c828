"""Small groups that share a tile, with the schedule's `groups`."""

from dataclasses import replace

import numpy as np
import pytest

from conv import (
    BACKWARD_WEIGHT,
    FILTER,
    INPUT,
    NCHW,
    OUTPUT,
    Axis,
    Conv,
    View,
    same,
)
from harness import in_every_direction, refusal
from oracle import convolve

PLAIN = Conv(2, 48, 48, (same(9), same(7)), groups=12)


def packed(runner, conv, groups, more=""):
    return f"{runner.small_tile(conv)},groups={groups}{more}"


@pytest.mark.parametrize("more", ["", ",swap=1", ",splits=2", ",index=64"])
def test_layouts_geometry_and_epilogues(runner, more):
    convs = in_every_direction(
        PLAIN,
        replace(PLAIN, layouts=NCHW),
        replace(PLAIN, c=36, k=60, layouts=("NHWGC", "GNHWC", "GNCHW")),
        replace(PLAIN, c=96, k=24, axes=(Axis(9, 3, 2, 1, 2, 0), Axis(11, 2, 3, 2))),
        replace(PLAIN, c=12, k=12),
        replace(PLAIN, axes=(Axis(5), Axis(6)), views={FILTER: View((5, 1, 1, 1), 3)}),
        # The pixels are not the longest side.
        replace(PLAIN, n=1, axes=(same(1), same(2))),
        replace(PLAIN, epilogue=("bias", "residual", "relu")),
    )
    if "splits" not in more:
        convs += in_every_direction(replace(PLAIN, dynamic="n,h,w"))
    for groups in (3, 4):
        runner.verify(runner.share(convs), "--schedule", packed(runner, PLAIN, groups, more))


@pytest.mark.targets("gfx942", "gfx950", "gfx1100", "gfx1201")
@pytest.mark.parametrize("type_name", ["f16", "bf16", "int8"])
def test_groups_of_eight_are_packed_by_default(runner, type_name):
    conv = Conv(64, 256, 256, (same(28), same(28)), groups=32, type=type_name)
    ((record,),) = runner.verify([conv], "--workgroups", 3)
    assert "groups=" in record["schedule"]


@pytest.mark.parametrize("conv", in_every_direction(PLAIN), ids=lambda conv: conv.direction)
def test_an_infinity_stays_within_its_pack_and_its_window(runner, conv):
    """In a weight gradient it stays within its group."""
    rng = np.random.default_rng(0)
    operands = {role: rng.integers(1, 3, conv.shape(role)) * 1.0 for role in conv.operand_roles}
    clean = convolve(conv, operands)
    operands[INPUT if INPUT in operands else OUTPUT][0, 4, 3, 17] = np.inf
    result = runner.compute(conv, operands, "--schedule", packed(runner, conv, 4))

    reached = np.zeros(clean.shape, bool)
    if conv.direction == BACKWARD_WEIGHT:
        reached[16:20, :, :, 1] = True
    else:
        reached[0, 3:6, 2:5, 16:32] = True
    assert np.array_equal(result[~reached], clean[~reached])
    assert not np.isfinite(result[reached]).any()


@pytest.mark.parametrize(
    ("schedule", "reason"),
    [
        ("mma=mma_16x8x16_f16,tile=32x32x32,groups=5", "'groups' (5) to divide the problem's (12)"),
        ("mma=wgmma_f16,tile=64x32x32,copy=tma,groups=4", "copy=tma cannot pack groups"),
        ("block=1x1x1x1x1x1x1x1,groups=4", "no other fields"),
    ],
)
def test_refusals(nn_run, schedule, reason):
    assert reason in refusal(nn_run, PLAIN, "sm_90", schedule)


@pytest.mark.targets("gfx906", "gfx908")
def test_a_barrier_is_not_copied_into_branches(runner):
    """The same threads of the second kernel are idle before its barrier and after it."""
    axes, layouts = (same(9), same(7)), ("NHWGC", "GNHWC", "GNCHW")
    conv = Conv(2, 36, 60, axes, groups=12, direction=BACKWARD_WEIGHT, layouts=layouts)
    mma = runner.mma(conv)
    options = "--schedule", f"{mma},tile=32x32x32,waves=2x2,groups=3,splits=2"
    code = runner.succeed(conv, *options, "--emit", "llvm")
    assert code.partition("_sum(")[2].count("s_barrier") == 1
    runner.verify([conv], *options)

"""Small groups whose block-diagonal filter lies in the workspace, with the schedule's `merge`."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from blocks import verify_if_it_fits
from conv import (
    BACKWARD_WEIGHT,
    DIRECTIONS,
    FILTER,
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
from harness import fail_on, in_every_direction, refusal
from oracle import convolve
from test_code_quality import LOST_SPEED, assemble, needs_ptxas

PLAIN = Conv(2, 48, 48, (same(9), same(7)), groups=12)
# Like ResNeXt's.
LARGE = Conv(64, 256, 256, (same(28), same(28)), groups=32)


def merged(runner, conv, groups, more=""):
    return f"{runner.small_tile(conv)},groups={groups},merge=1{more}"


def listed(runner, conv, *options):
    return runner.succeed(conv, "--list-schedules", *options).splitlines()


@pytest.mark.parametrize("more", ["", ",swap=1", ",splits=2", ",index=64", ",splits=2,tail=1"])
def test_layouts_geometry_and_epilogues(runner, more):
    convs = in_every_direction(
        PLAIN,
        replace(PLAIN, layouts=NCHW),
        replace(PLAIN, c=36, k=60, layouts=("NHWC", "CHWN", "NCHW")),
        replace(PLAIN, c=96, k=24, axes=(Axis(9, 3, 2, 1, 2, 0), Axis(11, 2, 3, 2))),
        replace(PLAIN, c=12, k=12),
        replace(PLAIN, axes=(Axis(5), Axis(6)), views={FILTER: View((5, 1, 1, 1), 3)}),
        replace(PLAIN, axes=(same(3), same(4), same(5)), layouts=("NDHWC",) * 3),
        # The pixels are not the longest side.
        replace(PLAIN, axes=(same(1), same(2))),
        replace(PLAIN, epilogue=("relu", "cast:f32")),
        replace(PLAIN, transposed=True),
    )
    convs += in_every_direction(replace(PLAIN, epilogue=("bias", "residual", "relu")))[:2]
    if "splits" not in more:
        convs += in_every_direction(replace(PLAIN, dynamic="n,h,w"))
    for groups in (3, 5, 12):
        runner.verify(runner.share(convs), "--schedule", merged(runner, PLAIN, groups, more))


@pytest.mark.parametrize("type_name", ["f32", "bf16", "int8"])
def test_types(runner, type_name):
    conv = replace(PLAIN, type=type_name)
    convs = [conv] if type_name == "int8" else in_every_direction(conv)
    schedule = merged(runner, conv, 4)
    if type_name == "int8":
        schedule = schedule.replace("32x32x32", "32x32x64")
    runner.verify(runner.share(convs) or convs[:1], "--schedule", schedule)


def test_one_kernel_merges_and_packs(runner):
    convs = in_every_direction(replace(PLAIN, layouts=NCHW))[:2]
    for (record,) in runner.verify(convs, "--schedule", merged(runner, PLAIN, 4, ",pack=1")):
        assert [kernel["name"].partition("_merge")[1] for kernel in record["kernels"]] == [
            "_merge",
            "",
        ]
        # 48 filters, each with 9 taps of a pack's 16 channels.
        assert record["workspace_bytes"] == 48 * 9 * 16 * 2


def draw_layer(rng, most_images):
    groups, taps, stride = (
        rng.choice([3, 6, 8, 13, 19, 32]),
        rng.choice([1, 3, 3, 5]),
        rng.randint(1, 2),
    )
    c = rng.choice([2, 3, 4, 8, 8, 12, 16, 24])
    return Conv(
        rng.randint(1, most_images),
        groups * c,
        groups * rng.choice([c, c, 2 * c]),
        tuple(same(rng.choice([7, 8, 14, 15, 20]), taps, stride) for _ in range(2)),
        groups,
        type=rng.choice(["f16", "f16", "bf16", "tf32"]),
        direction=rng.choice(DIRECTIONS),
        layouts=rng.choice([NHWC, NCHW]),
    )


def test_the_schedules_that_are_offered(runner):
    """They are ranked for many images, and the emulator runs them on one."""
    if runner.target in ("gfx906", "gfx1030"):
        pytest.skip("only matrix cores gain by merging")
    rng, count = random.Random(runner.target), 0
    draws = 80 if runner.on_gpu else 40 if runner.exhaustive else 12
    for conv in [draw_layer(rng, 100) for _ in range(draws)]:
        if schedules := [line for line in listed(runner, conv) if "merge=1" in line]:
            small = conv if runner.on_gpu else replace(conv, n=1)
            count += verify_if_it_fits(runner, small, rng.choice(schedules))
    assert count >= draws // 6


@pytest.mark.parametrize("conv", in_every_direction(PLAIN), ids=lambda conv: conv.direction)
def test_an_infinity_stays_within_its_pack_and_its_window(runner, conv):
    """In a weight gradient it stays within its group."""
    rng = np.random.default_rng(0)
    operands = {role: rng.integers(1, 3, conv.shape(role)) * 1.0 for role in conv.operand_roles}
    clean = convolve(conv, operands)
    operands[INPUT if INPUT in operands else OUTPUT][0, 4, 3, 17] = np.inf
    result = runner.compute(conv, operands, "--schedule", merged(runner, conv, 4))

    reached = np.zeros(clean.shape, bool)
    if conv.direction == BACKWARD_WEIGHT:
        reached[16:20, :, :, 1] = True
    else:
        reached[0, 3:6, 2:5, 16:32] = True
    assert np.array_equal(result[~reached], clean[~reached])
    assert not np.isfinite(result[reached]).any()


@pytest.mark.targets("sm_90", "gfx942")
@pytest.mark.parametrize("layouts", [NHWC, NCHW], ids=["NHWC", "NCHW"])
def test_where_groups_are_merged(runner, layouts):
    for conv in in_every_direction(replace(LARGE, layouts=layouts)):
        assert "merge=1" in listed(runner, conv)[0]
        assert "merge" not in "".join(listed(runner, conv, "--single-kernel"))
        # Wider groups keep their NaNs apart, and so do depthwise layers.
        wider, depthwise = (listed(runner, replace(conv, groups=g)) for g in (16, 256))
        assert ("groups=" in "".join(wider)) == (conv.direction == BACKWARD_WEIGHT)
        assert "groups=" not in "".join(depthwise)


@needs_ptxas
@pytest.mark.targets("sm_90")
def test_code(runner):
    faults = []
    for conv in in_every_direction(LARGE, replace(LARGE, layouts=NCHW, type="bf16")):
        run = assemble(runner, conv)
        assert run.returncode == 0, run.stderr
        faults += re.findall(LOST_SPEED, run.stderr)
    fail_on(faults)


TILE = "mma=mma_16x8x16_f16,tile=32x32x32"


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (PLAIN, "merge=1", "'merge' only with 'groups' above 1"),
        (PLAIN, "groups=13,merge=1", "'groups' (13) to be at most the problem's (12)"),
        (replace(PLAIN, layouts=("NHWGC",) * 3), "groups=4,merge=1", "dimension of channels"),
        (
            replace(PLAIN, direction=BACKWARD_WEIGHT, epilogue=("residual",)),
            "groups=4,merge=1",
            "an epilogue that reads no tensor",
        ),
        (
            replace(PLAIN, direction=BACKWARD_WEIGHT, axes=(Axis(3, 3), Axis(3, 3))),
            "groups=4,merge=1,pack=1",
            "can copy only the filter",
        ),
        (
            Conv(1, 2**16, 2**16, (same(3),) * 2, 2**12, direction=FORWARD),
            "groups=64,merge=1",
            "at most 2^27 elements",
        ),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal(nn_run, conv, "sm_90", f"{TILE},{fields}")


def test_a_single_kernel_cannot_merge(nn_run):
    schedule = f"{TILE},groups=4,merge=1"
    assert "two kernels" in refusal(nn_run, PLAIN, "sm_90", schedule, "--single-kernel")

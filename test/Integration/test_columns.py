"""Tiles of 32-bit operands that lie in shared memory by columns."""

import re
from dataclasses import replace
from itertools import pairwise

import pytest

from conv import BACKWARD_WEIGHT, NCHW, Axis, Conv, same
from harness import in_every_direction
from test_code_quality import LOST_SPEED, assemble, needs_ptxas

PLAIN = Conv(3, 24, 72, (same(5), same(8)), type="f32")
PLANES = replace(PLAIN, layouts=NCHW)
# Loads and stores of 4, 2 and 1 elements, along gemmK and along the rows, in every pairing.
CONVS = in_every_direction(
    PLAIN,
    PLANES,
    replace(PLAIN, c=22, k=70),
    replace(PLAIN, c=21, k=72, axes=(same(5, 3, 2), same(7))),
    replace(PLANES, axes=(Axis(5), Axis(8))),
    replace(PLANES, axes=(Axis(5), Axis(6))),
    replace(PLAIN, layouts=("NHWC", "NCHW", "NHWC")),
    replace(PLAIN, k=71, axes=(Axis(5), Axis(8))),
    replace(PLAIN, layouts=("NCHW", "CHWN", "NHWC"), axes=(Axis(5), Axis(8))),
)
CONVS += [replace(conv, epilogue=("residual", "cast:f16")) for conv in (PLAIN, PLANES)]
SCALAR = ["128x64x8,waves=2x2", "64x128x16,waves=2x2,swap=1", "32x16x32,waves=2x2,splits=2"]
SCALAR += ["16x32x4,waves=1x1,swap=1"]
ASYNC = ["128x128x16,waves=4x2", "64x32x32,waves=2x2,swap=1,splits=3", "32x64x16,waves=2x2,swap=1"]


@pytest.mark.parametrize("fields", SCALAR)
def test_multiply_adds(runner, fields):
    runner.verify(runner.share(CONVS), "--schedule", f"mma=fma_f32,tile={fields}")


@pytest.mark.parametrize("fields", ASYNC)
@pytest.mark.parametrize(("mma", "type"), [("fma_f32", "f32"), ("mma_16x8x8_tf32", "tf32")])
def test_asynchronous_copies(runner, fields, mma, type):
    if not runner.on_gpu:
        pytest.skip("only NVIDIA has cp.async")
    convs = [replace(conv, type=type) for conv in CONVS]
    runner.verify(convs, "--schedule", f"mma={mma},copy=async,stages=3,tile={fields}")


@pytest.mark.targets("gfx1100")
def test_no_bank_conflicts(runner):
    convs = in_every_direction(PLAIN, PLANES)
    schedule = "mma=fma_f32,tile=128x64x8,waves=2x2"
    for (record,) in runner.batch(convs, "--profile", "--schedule", schedule):
        assert record["kernels"][0]["profile"]["lds_conflict_cycles"] == 0


def assembled(runner, conv, schedule):
    run = assemble(runner, conv, "--schedule", schedule)
    assert run.returncode == 0, run.stderr
    assert not re.findall(LOST_SPEED, run.stderr)
    return (runner.folder / "kernel.ptx").read_text()


@needs_ptxas
@pytest.mark.targets("sm_80", "sm_90")
def test_each_multiply_add_shares_a_factor_with_the_one_before(runner):
    ptx = assembled(runner, PLAIN, "mma=fma_f32,tile=128x128x8,waves=2x2")
    factors = re.findall(r"fma\.rn\.f32\s+%\w+, (%\w+), (%\w+),", ptx)
    assert len(factors) == 8 * 128
    # Only a new column brings two new factors.
    assert sum(not set(a) & set(b) for a, b in pairwise(factors)) == 7
    assert set(re.findall(r"ld\.shared\S*", ptx)) == {"ld.shared.v4.b32"}


@needs_ptxas
@pytest.mark.targets("sm_80", "sm_90")
def test_a_tf32_weight_gradient_needs_no_transposing_copy(runner):
    conv = replace(PLAIN, type="tf32", direction=BACKWARD_WEIGHT)
    ptx = assembled(runner, conv, "mma=mma_16x8x8_tf32,tile=128x128x16,waves=2x2,copy=async")
    assert "cp.async.cg" in ptx
    assert "st.shared" not in ptx

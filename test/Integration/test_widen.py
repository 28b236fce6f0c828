"""fp8 that is widened for Hopper's wgmma, with the schedule's pack=2."""

import re
from dataclasses import replace

import numpy as np
import pytest

from blocks import verify_if_it_fits
from conv import FILTER, INPUT, NCHW, Axis, Conv, same
from harness import refusal
from test_code_quality import LOST_SPEED, assemble, needs_ptxas

PLAIN = Conv(9, 80, 72, (same(11), same(14)), type="fp8")
LAYERS = [
    PLAIN,
    replace(PLAIN, type="bf8"),
    replace(PLAIN, c=256, axes=(same(9, 1),) * 2),
    replace(PLAIN, axes=(same(15, 5, 2), Axis(20, 3, 1, 2, 2, 2))),
    replace(PLAIN, c=128, k=144, groups=2),
    replace(PLAIN, dynamic="n"),
    replace(PLAIN, epilogue=("scale", "bias", "residual", "cast:bf16")),
]
RING = "mma=wgmma_f16,stages=3,pack=2,copy=tma"
TILES = [
    "tile=128x128x64,waves=2x1,store=tma",
    "tile=256x64x32,waves=2x1,splits=2",
    "tile=64x256x64,waves=1x2,store=staged",
    "tile=192x64x192,waves=3x1,halo=3",
    "tile=128x32x288,teams=2,halo=9,resident=b",
    "tile=64x64x64,teams=2,pin=2",
]


@pytest.mark.parametrize("tile", TILES)
def test_results(runner, tile):
    runner.require_wgmma()
    assert sum(verify_if_it_fits(runner, conv, f"{RING},{tile}") for conv in LAYERS) >= 4


def test_gathered_images(runner):
    runner.require_wgmma()
    convs = [replace(conv, layouts=NCHW) for conv in LAYERS] + [
        replace(PLAIN, c=c) for c in (3, 20)
    ]
    runner.verify(convs, "--schedule", f"{RING},tile=128x64x64,waves=2x1,gather=1")


@pytest.mark.parametrize("name", ["convfp8_fp8", "convfp8_bf8", "convbf8_fp8", "convbf8_bf8"])
def test_sums_keep_the_bits_of_f32(runner, name):
    """Hopper's own wgmma for fp8 would drop the small products beside the large one."""
    runner.require_wgmma()
    conv = Conv(1, 64, 8, (same(8, 1),) * 2, type="fp8")
    inputs = {conv.name(role): np.full(conv.shape(role), 0.25) for role in (INPUT, FILTER)}
    for values in inputs.values():
        values[..., 0] = 128
    line = conv.line().replace("convfp8", name)
    result = runner.arrays(line, inputs, ["y"], "--schedule", f"{RING},tile=64x8x64")["y"]
    assert np.all(result == 128 * 128 + 63 / 16)


@needs_ptxas
@pytest.mark.targets("sm_90")
@pytest.mark.parametrize("tile", TILES)
def test_code(runner, tile):
    options = "--schedule", f"{RING},{tile}"
    assert not re.findall(LOST_SPEED, assemble(runner, LAYERS[1], *options).stderr)
    ptx = runner.succeed(LAYERS[1], "--emit", "asm", *options)
    assert "cvt.rn.f16x2.e5m2x2" in ptx
    assert set(re.findall(r"wgmma\.mma_async\S*k16\.(\S+)", ptx)) == {"f32.f16.f16"}


@pytest.mark.targets("sm_90")
def test_it_is_the_default_where_a_second_kernel_is_allowed(runner):
    conv = Conv(48, 192, 320, (same(20),) * 2, type="fp8")
    assert "pack=2" in runner.succeed(conv, "--list-schedules").split()[0]
    assert "wgmma" not in runner.succeed(conv, "--list-schedules", "--single-kernel")


@pytest.mark.parametrize(
    ("conv", "more", "reason"),
    [
        (replace(PLAIN, type="f16"), "tile=64x64x64", "pack=2 needs fp8"),
        (PLAIN, "tile=64x64x128", "32 or 64"),
        (PLAIN, "tile=64x64x64,swap=1", "pack=2 only with copy=tma"),
    ],
)
def test_refusals(nn_run, conv, more, reason):
    assert reason in refusal(nn_run, conv, "sm_90", f"{RING},{more}")

"""Tensors on both sides of 2^31 and 2^32, in elements and in bytes.

A GPU runs them in full, which takes up to 13 GB. The emulator runs a few workgroups, the last one
among them, over sparse memory.
"""

from dataclasses import replace

import pytest

from conv import BACKWARD_DATA, BACKWARD_WEIGHT, FILTER, INPUT, NCHW, OUTPUT, Axis, Conv, View, same
from harness import in_every_direction
from test_bands import bands
from test_diagonals import diagonals
from test_stacks import stacks

# A sample of 4096 channels has 2^20 elements.
IMAGE = (Axis(16), same(16))

DENSE = [
    # Just under 2^31 bytes, where 32-bit offsets are at their limit, and just over.
    *in_every_direction(Conv(1023, 4096, 16, IMAGE), Conv(1025, 16, 4096, IMAGE)),
    # Over 2^32 bytes and 2^31 elements; then over 2^32 elements.
    *in_every_direction(Conv(2049, 16, 4096, IMAGE), Conv(4097, 4096, 16, IMAGE)),
    # Within one sample: a stride between channels, then a count of elements, then of pixels.
    *in_every_direction(Conv(1, 1024, 8, (same(1025), Axis(1025)), type="f32", layouts=NCHW)),
    Conv(1, 64, 8, (same(8200, 3, 2), same(8200, 3, 2)), type="int8"),
    *in_every_direction(Conv(1, 1, 1, (same(46400), Axis(46400)), type="bf16")),
    # The filter.
    *in_every_direction(Conv(2, 46400, 46400, (Axis(1), Axis(2)))),
]

SMALL = Conv(3, 64, 64, (same(5), same(6)))
# Few elements, far apart. The layouts are NHWC.
SPREAD = in_every_direction(
    replace(SMALL, views={INPUT: View(((1 << 31) + 64, 384, 64, 1))}),
    replace(SMALL, views={OUTPUT: View((384, (1 << 29) + 64, 64, 1))}),
    replace(SMALL, type="f32", views={FILTER: View((1, 192, 64, (1 << 24) + (1 << 19)))}),
)


def test_large_dense_tensors(runner):
    if runner.on_gpu:
        runner.verify(DENSE)
        return
    # One workgroup of a weight gradient sums over all the pixels, which is too much to emulate.
    convs = [c for c in DENSE if c.direction != BACKWARD_WEIGHT or c.elements(FILTER) > 1 << 31]
    runner.verify(runner.share(convs), "--workgroups", 4)


def test_large_strides(runner):
    runner.verify(runner.share(SPREAD))


def test_large_planes(runner):
    """Bands and windows address their tensors by planes, in code of their own."""
    if not runner.on_gpu:
        pytest.skip("a workgroup of either takes too many planes to emulate")
    depthwise = Conv(5400, 64, 64, (same(56, 7),) * 2, groups=64)
    layouts = in_every_direction(depthwise, replace(depthwise, layouts=NCHW))
    for (record,) in runner.verify(layouts):
        assert ",block=" in record["schedule"]
    dense = Conv(43000, 128, 128, (same(14),) * 2, layouts=NCHW, direction=BACKWARD_WEIGHT)
    [[record]] = runner.verify([dense])
    assert ("window=" in record["schedule"]) == (runner.target == "sm_90")


def test_large_sectors_and_whole_planes(runner):
    """So do sectors, and the whole planes of windows and of bands."""
    runner.require_wgmma()
    ring = "mma=wgmma_f16,copy=tma,waves=2x1,swap=1,index=64,tile=128x64x"
    wide = Conv(9000, 16, 384, (same(19, 1),) * 2, layouts=NCHW)
    runner.verify([wide], "--schedule", f"{ring}16,gather=1,store=sectors")
    for side, window in (7, 2), (14, 3):
        conv = Conv(9_000_000 // side**2, 128, 128, (same(side, 1),) * 2, layouts=NCHW)
        weights = replace(conv, direction=BACKWARD_WEIGHT)
        runner.verify([weights], "--schedule", f"{ring}64,window={window},splits=66")
    depthwise = Conv(50000, 64, 64, (same(19, 7),) * 2, groups=64, layouts=NCHW)
    for each in in_every_direction(depthwise):
        schedule = bands(runner, each, 4, 1, 19, 20, parts=33)
        runner.verify([each], "--schedule", f"{schedule},index=64")


def test_large_diagonals(runner):
    """So do diagonals, on both sides of 2 GiB."""
    if not runner.on_gpu:
        pytest.skip("diagonals need mma.sync")
    for n, more in (5200, ""), (11000, ",index=64"):
        conv = Conv(n, 64, 64, (same(56, 5),) * 2, groups=64)
        for each in in_every_direction(conv):
            runner.verify([each], "--schedule", diagonals(runner, each, 32, 1, 56, parts=99) + more)


def test_large_stacks(runner):
    """So do stacks, with whole planes and with parts of them."""
    if not runner.on_gpu:
        pytest.skip("the emulator would take too long")
    conv = Conv(12000, 256, 256, (same(19, 5),) * 2, groups=256, layouts=NCHW)
    for each, tile in zip(in_every_direction(conv), [(2, 19), (1, 10), (1, 19)], strict=True):
        schedule = stacks(runner, each, *tile, 7, parts=99)
        runner.verify([each], "--schedule", f"{schedule},index=64")


def test_large_rows_and_slabs(runner):
    """So do picks, rows and slabs."""
    runner.require_wgmma()
    dense = Conv(45000, 128, 128, (same(14, 3, 2),) * 2, layouts=NCHW)
    tile = "mma=wgmma_f16,copy=tma,waves=2x1,picks=2,pack=1,index=64,store=rows,tile=128x128"
    runner.verify([dense], "--schedule", f"{tile}x288,halo=9")
    runner.verify(
        [replace(dense, direction=BACKWARD_DATA)], "--schedule", f"{tile}x128,halo=4,phases=4"
    )
    depthwise = Conv(3100, 64, 64, (same(75),) * 2, groups=64, layouts=NCHW)
    for (record,) in runner.verify(in_every_direction(depthwise)):
        assert ",slab=" in record["schedule"]

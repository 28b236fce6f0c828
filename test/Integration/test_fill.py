"""Strided data gradients whose tiles also write the residues that have no taps."""

from dataclasses import replace

import numpy as np
import pytest

from conv import BACKWARD_DATA, INPUT, NCHW, NHWC, Axis, Conv, View, same
from harness import refusal

PLAIN = Conv(3, 40, 24, (Axis(8, 1, 2), Axis(12, 1, 2)), direction=BACKWARD_DATA)
GEOMETRIES = [
    PLAIN.axes,
    # The last box of each axis is cut short.
    (Axis(7, 1, 2), Axis(9, 1, 2)),
    (Axis(14, 1, 2), Axis(14, 1, 2)),
    (Axis(10, 1, 3), Axis(16, 1, 4)),
    (Axis(9, 1, 2, 1, 2, 1), Axis(9, 1, 3, 1, 3, 0)),
    # Only one axis has a fill.
    (same(9, 3, 2), Axis(12, 1, 2)),
    (Axis(8, 1, 2), same(7)),
    # A dilation leaves gaps between the taps.
    (Axis(11, 3, 2, 2, 2, 2), Axis(12, 2, 2, 4, 0, 3)),
    # Windows end before the image does.
    (Axis(12, 1, 2, 1, 0, -5), Axis(1, 1, 1)),
    (Axis(4, 1, 2),) * 3,
]
CONVS = [
    replace(PLAIN, axes=axes, layouts=tuple(x.replace("H", "DH"[3 - len(axes) :]) for x in layouts))
    for axes in GEOMETRIES
    for layouts in (NCHW, NHWC)
]
CONVS += [
    replace(PLAIN, layouts=NCHW, dynamic="n,h,w"),
    replace(PLAIN, layouts=NCHW, groups=2),
    replace(
        PLAIN,
        layouts=NCHW,
        epilogue=(
            "gelu",
            "cast:f32",
        ),
    ),
    replace(PLAIN, layouts=NCHW, views={INPUT: View((6000, 130, 15, 1), 3)}),
    # Every second pixel is aligned for longer vectors than those between.
    replace(PLAIN, views={INPUT: View((6000, 600, 44, 1))}),
]


@pytest.mark.parametrize("more", ["swap=0", "swap=1", "index=64"])
def test_results(runner, more):
    runner.verify(runner.share(CONVS), "--schedule", f"{runner.small_tile(PLAIN)},fill=1,{more}")


@pytest.mark.parametrize("type_name", ["f16", "f32"])
def test_it_is_the_default(runner, type_name):
    convs = [replace(conv, type=type_name) for conv in CONVS[:6]]
    for (record,) in runner.verify(convs, "--single-kernel"):
        assert "fill=1" in record["schedule"]


def test_the_zeros_pass_through_the_epilogue(runner):
    conv = replace(PLAIN, layouts=NCHW, epilogue=("relu",))
    path = runner.folder / "floor.mlir"
    path.write_text(runner.succeed(conv, "--emit", "nn").replace("0.000000e+00", "0.25"))
    schedule = f"{runner.small_tile(PLAIN)},fill=1"
    dx = runner.arrays(str(path), {}, ["arg0"], "--verify", "--schedule", schedule)["arg0"]
    assert np.all(dx[:, :, 1::2] == 0.25)
    assert np.all(dx[..., 1::2] == 0.25)
    assert dx.max() > 0.25


@pytest.mark.parametrize("more", ["store=direct", "store=staged", "swap=1,store=staged"])
def test_with_wgmma(runner, more):
    runner.require_wgmma()
    convs = [replace(conv, n=40, c=72) for conv in CONVS[:14:2]]
    # A line of zeros is longer than a staged piece, and one is shorter than a sector.
    convs += [replace(convs[0], axes=(Axis(6, 1, 2), Axis(width, 1, 2))) for width in (280, 28, 2)]
    convs += [
        replace(convs[0], axes=(Axis(9, 1, 3), width)) for width in (Axis(16), Axis(18, 1, 3))
    ]
    schedule = f"mma=wgmma_f16,tile=128x128x64,stages=4,teams=2,copy=tma,fill=1,{more}"
    gathered = [replace(conv, layouts=(NCHW[0], NHWC[1], NCHW[2])) for conv in convs[1:]]
    runner.verify(gathered, "--schedule", schedule + ",gather=1")
    runner.verify([replace(conv, layouts=NHWC) for conv in convs], "--schedule", schedule)


@pytest.mark.parametrize(
    ("conv", "more", "reason"),
    [
        (replace(PLAIN, axes=(same(8, 3, 2),) * 2), "", "only the first has taps"),
        (replace(PLAIN, axes=(Axis(8, 1, 2, 1, 1, 1),) * 2), "", "only the first has taps"),
        (replace(PLAIN, axes=(Axis(40, 1, 17),) * 2), "", "at most 16 residues"),
        (replace(PLAIN, epilogue=("residual",)), "", "reads no tensor"),
        (PLAIN, ",splits=2", "the whole reduction"),
    ],
)
def test_refusals(nn_run, conv, more, reason):
    schedule = "mma=mfma_16x16x16_f16,tile=32x32x32,fill=1" + more
    assert reason in refusal(nn_run, conv, "gfx942", schedule)

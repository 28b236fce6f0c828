"""Weight gradients in channels last whose taps share a box, and boxes of 32 channels."""

import random
import re
from dataclasses import replace

import pytest

from conv import BACKWARD_DATA, BACKWARD_WEIGHT, FORWARD, INPUT, NCHW, Axis, Conv, View, same
from sweep import draw_axis
from test_code_quality import needs_ptxas
from test_numerics import check_wild_values
from test_ring import clean_ptx, refusal_of, schedule_of, verify_those_that_fit, verify_with


def weights(c, width, height=None, k=72, **more):
    return Conv(9, c, k, (height or same(11), width), direction=BACKWARD_WEIGHT, **more)


WIDE = [
    # A step is part of a line, several lines, or several images, of which the last are missing.
    weights(64, same(128), same(3)),
    weights(128, same(16), same(12), k=136, dynamic="n"),
    weights(120, same(56)),
    weights(64, same(14)),
    weights(128, same(8), dynamic="h", groups=2, k=48),
    weights(64, Axis(26, 3), same(12, 3, 2)),
    weights(64, Axis(24, 3, 1, 5, 2, 8), Axis(1)),
    weights(56, same(20), epilogue=("residual",)),
    # The gaps between its pixels and lines hold NaN.
    weights(64, same(12), views={INPUT: View((12000, 1000, 72, 1), 8)}),
    replace(weights(64, same(8)), axes=(same(4), same(5), same(8)), layouts=("NDHWC",) * 3),
    replace(weights(64, same(28)), layouts=("NHWC", "NCHW", "NHWC")),
]
NARROW = [weights(c, same(width)) for c, width in ((96, 80), (16, 32), (80, 28), (160, 10))]
NARROW += [weights(72, same(40), groups=3, k=120)]
PAIRED = [weights(128, same(28), same(28), k=256)]
BF16 = [replace(conv, type="bf16") for conv in WIDE[:3]]
# Rows of 32 channels, or a tile that is an odd multiple of them.
GRADIENTS = [weights(96, same(14), k=160), weights(32, same(28, 3, 2)), weights(288, Axis(9))]
FILTERS = [Conv(40, c, 72, (same(14),) * 2, direction=BACKWARD_DATA) for c in (320, 104)]
PLANES = [Conv(70, 72, 136, (Axis(height), Axis(16)), layouts=NCHW) for height in (6, 25)]

CASES = [
    ("128x192x64,stages=4,waves=2x1,taps=3,splits=3,index=64", WIDE),
    ("64x576x112,waves=1x3,taps=3,splits=2", WIDE[2:4]),
    ("192x96x80,stages=4,teams=2,taps=3,swap=1,splits=5", WIDE[2:4] + NARROW),
    ("384x128x48,stages=3,waves=2x1,taps=3,swap=1,store=staged", BF16),
    ("128x192x64,stages=4,waves=1x2,taps=3,queue=1", NARROW + WIDE[:2]),
    ("128x192x112,stages=3,waves=2x1,taps=3,splits=4,multicast=a", PAIRED),
    ("128x192x64,stages=4,teams=2,taps=3,multicast=b,ahead=1,store=tma", PAIRED),
    ("128x160x48,waves=2x1,taps=5,splits=2", [weights(96, same(27, 5)), weights(64, same(16, 5))]),
    ("704x32x64,stages=3,taps=11,swap=1,splits=9", [weights(32, same(512, 11), Axis(1))]),
    ("128x128x32,stages=4,waves=2x1,taps=2", [weights(64, Axis(16, 2, 1, 1, 1, 0))]),
    ("128x96x64,stages=4,teams=2,splits=2", GRADIENTS + WIDE[2:3]),
    ("128x160x64,stages=4,waves=2x1,swap=1", GRADIENTS),
    ("128x160x64,stages=4,teams=2,store=tma", FILTERS),
    ("128x96x64,stages=4,teams=2,swap=1,store=staged", PLANES),
]
each_case = pytest.mark.parametrize(("fields", "convs"), CASES, ids=[case[0] for case in CASES])


@each_case
def test_results(runner, fields, convs):
    verify_with(runner, fields, convs)


@needs_ptxas
@pytest.mark.targets("sm_90")
@each_case
def test_code(runner, fields, convs):
    for conv in convs if runner.exhaustive else convs[:1]:
        ptx = clean_ptx(runner, fields, conv)
        assert "taps" not in fields or "im2col" not in ptx


@pytest.mark.parametrize(("taps", "step"), [(2, 32), (3, 48), (3, 64), (5, 80)])
def test_random_geometry(runner, taps, step):
    """A layer is refused with a reason, or is right."""
    runner.require_wgmma()
    rng = random.Random(step)
    convs = []
    while len(convs) < 30:
        width = replace(draw_axis(rng, 70), stride=1)
        if width.filter == taps:
            convs.append(weights(rng.choice((16, 72, 128)), width, draw_axis(rng, 20)))
    schedule = schedule_of(f"{64 * taps}x32x{step},taps={taps},swap=1,splits=3")
    assert verify_those_that_fit(runner, convs, schedule) >= 8


@pytest.mark.parametrize("width", [same(14), same(16), same(64), Axis(22, 3)])
def test_what_lies_beside_a_line_stays_out_of_it(runner, width):
    runner.require_wgmma()
    conv = replace(weights(48, width, same(5), k=16), n=3)
    check_wild_values(runner, conv, "--schedule", schedule_of("64x192x64,taps=3"))


PLAIN = weights(64, same(14))
THREE = "64x192x64,taps=3"


@pytest.mark.targets("sm_90")
def test_shared_memory_covers_what_compute_sanitizer_takes_a_product_to_read(runner):
    schedule = schedule_of("64x96x112,taps=3,stages=5")
    ((record,),) = runner.batch([weights(32, same(28))], "--compile-only", "--schedule", schedule)
    # A stage is 14 KiB of dy and 8 of the image. The last of 7 products counts as 96 x 16 elements.
    last_product = (4 * 22 + 14 + 6) * 1024
    assert record["kernels"][0]["shared_bytes"] >= last_product + 96 * 16 * 2


def test_a_step_with_more_images_than_the_batch_keeps_them_all(nn_run):
    options = "--target", "sm_90", "--schedule", schedule_of(THREE), "--emit", "tile"
    text = nn_run(PLAIN.line(), *options).stdout
    # Runs of 2 pixels from 32 images.
    assert re.search(r"tile\.pipeline %c0\w* to %c(\d+)", text)[1] == str(32 * 11 * 14)


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (PLAIN, f"{THREE},halo=2", "'taps' with no 'halo' or 'pack'"),
        (PLAIN, "64x192x24,taps=3", "a multiple of 16"),
        (PLAIN, "64x128x64,taps=3", "is not 32 channels times the taps"),
        (PLAIN, "192x40x64,taps=3,swap=1", "not whole boxes of 32 or 64"),
        (PLAIN, "64x128x64,taps=2", "with so many taps"),
        (replace(PLAIN, direction=FORWARD), THREE, "16-bit weight gradient"),
        (replace(PLAIN, type="tf32"), "64x192x32,taps=3", "16-bit weight gradient"),
        (replace(PLAIN, layouts=NCHW), THREE, "rows are not contiguous"),
        (replace(PLAIN, dynamic="n"), THREE, "static count of lines or images"),
        (weights(64, same(28, 3, 2)), THREE, "at stride 1"),
        (weights(60, same(14)), THREE, "not aligned to 16 bytes"),
        (weights(72, same(14), groups=2, k=48), THREE, "not aligned to 16 bytes"),
        (weights(64, Axis(664, 3, 1, 300)), THREE, "over 256 pixels"),
        (FILTERS[0], "128x80x64", "a multiple of 32"),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal_of(nn_run, fields, conv)

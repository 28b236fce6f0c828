"""Hopper kernels that keep, share, fetch or gather an operand, or draw their tiles."""

import re
from dataclasses import replace

import pytest

from conv import BACKWARD_DATA, BACKWARD_WEIGHT, FORWARD, NCHW, NHWC, Axis, Conv, same
from harness import refusal
from test_code_quality import LOST_SPEED, assemble, needs_ptxas

BLOCK = ("bias", "residual", "relu")
# Every workgroup gets several tiles, and both sides have an even count that overhangs.
POINTWISE = Conv(41, 200, 232, (Axis(30), Axis(31)))
WINDOW = Conv(70, 56, 56, (same(30), same(33)))
FUSED = [replace(conv, epilogue=BLOCK) for conv in (POINTWISE, WINDOW)]
GROUPED = Conv(20, 192, 384, (Axis(32), Axis(32)), groups=3)
# Tiles near the top and the bottom would leave out taps.
DILATED = Conv(8, 64, 256, (Axis(32, 3, 1, 12, 12, 12), same(32, 1)))
STRIDED = Conv(32, 256, 64, (same(32, 3, 2),) * 2, direction=BACKWARD_DATA)
# Three tiles in four have no step at all.
SPARSE = replace(STRIDED, axes=(Axis(64, 1, 2),) * 2)
WEIGHTS = Conv(16, 256, 256, (same(14), same(14)), direction=BACKWARD_WEIGHT)
PLANES = [replace(conv, layouts=NCHW) for conv in (POINTWISE, FUSED[0])]
HALOS = [WINDOW, FUSED[1], replace(WINDOW, direction=BACKWARD_DATA)]
# One load takes two pixels of a plane, and the channels end within a chunk.
SHARED_ROWS = [
    Conv(37, c, 72, (Axis(height), Axis(14)), layouts=NCHW)
    for c, height in ((64, 14), (203, 7), (21, 14), (5, 7), (88, 14))
]
SHARED_WEIGHTS = [replace(conv, direction=BACKWARD_WEIGHT) for conv in SHARED_ROWS]
# So can a halo's, if its lines start early.
SKEWED = [
    Conv(9, 72, 56, (same(11), width), layouts=NCHW, direction=direction)
    for width in (same(14), same(56), Axis(52, 3), Axis(60, 3, 1, 3, 5, 2), Axis(6, 3, 1, 1, 0, 3))
    for direction in (BACKWARD_DATA, FORWARD)
]
# Three channels fold into the filter's rows, and each phase of the stride has a tile.
STEMS = [
    Conv(7, 3, 56, (same(side, 7, 2),) * 2, layouts=layouts, epilogue=("bias", "relu"))
    for layouts in (NCHW, NHWC)
    for side in (99, 112)
]
# A warp waits for two groups of rows together, and they lie in different boxes.
STEM_WEIGHTS = [replace(conv, direction=BACKWARD_WEIGHT, epilogue=()) for conv in STEMS]
# A video's stem folds 441 columns.
VIDEO_STEMS = [
    Conv(2, 3, 64, (same(6), same(32, 7, 2), same(48, 7, 2)), layouts=(layout,) * 3)
    for layout in ("NCDHW", "NDHWC")
]
VIDEO_WEIGHTS = [replace(conv, direction=BACKWARD_WEIGHT) for conv in VIDEO_STEMS]
BYTE_STEMS = [replace(conv, type="int8", epilogue=()) for conv in STEMS]
HALVING = [Conv(21, 72, 56, (same(30, 3, 2), same(width, 3, 2))) for width in (7, 33, 56)]
HALVING_PLANES = [replace(conv, layouts=NCHW) for conv in HALVING]
# A word holds four pixels, or two.
BYTE_PLANES = [Conv(9, 72, 64, (Axis(7), Axis(w)), layouts=NCHW, type="int8") for w in (12, 14)]
# TMA can load a whole plane, but not its lines.
WHOLE_PLANES = [
    Conv(9, 72, 136, (Axis(height), Axis(28)), layouts=NCHW, direction=direction)
    for height in (2, 28)
    for direction in (BACKWARD_DATA, FORWARD)
]
WHOLE_PLANES += [replace(WHOLE_PLANES[-1], epilogue=BLOCK, dynamic="n")]
WHOLE_WEIGHTS = [replace(conv, direction=BACKWARD_WEIGHT) for conv in WHOLE_PLANES[1::2]]
FETCHED = [
    *FUSED,
    replace(FUSED[0], dynamic="n,h"),
    replace(GROUPED, epilogue=("residual",)),
    replace(POINTWISE, n=1, axes=(Axis(1), Axis(1)), epilogue=BLOCK),
]
AHEAD = [FETCHED[2], STRIDED, SPARSE, DILATED]
# Results of 32 bits.
WORDS = [replace(conv, type="tf32") for conv in (POINTWISE, *FUSED, GROUPED, DILATED)]
WORDS += [replace(WORDS[1], dynamic="n,h")]
WORD_PLANES = [replace(conv, type="tf32") for conv in (*PLANES, *SHARED_ROWS[:2], *WHOLE_PLANES)]
WIDENED = [replace(conv, epilogue=("residual", "cast:f32")) for conv in (POINTWISE, GROUPED)]
# A step takes one pixel of 32 images, or of 8.
WORD_WEIGHTS = [
    Conv(n, 72, 136, (same(5, 3, stride), same(7)), type="tf32", direction=BACKWARD_WEIGHT)
    for n, stride in ((64, 1), (32, 2), (24, 1))
]
WORD_WEIGHTS += [replace(WORD_WEIGHTS[0], dynamic="h,w")]
# cp.async takes every second or third word of a line.
STRIDED_WORDS = [
    replace(WORD_WEIGHTS[0], n=5, axes=(same(9, 3, 2), width), layouts=NCHW)
    for width in (same(28, 3, 2), same(15, 3, 2), Axis(40, 1, 3))
]
# The filter's copy reads runs of 8, 4, 2 and 1 elements.
TRANSPOSED_FILTERS = [
    Conv(3, c, 40, (same(9), same(12)), type="tf32", direction=BACKWARD_DATA, layouts=layouts)
    for layouts in (NHWC, NCHW)
    for c in (72, 36, 34, 33)
]
# A transposed piece has two or four blocks of rows, and so have an epilogue's tensors.
SCALED = ("scale", *BLOCK)
FEW_FILTERS = [
    Conv(9, 72, k, (Axis(12), Axis(28)), layouts=NCHW, epilogue=epilogue)
    for k, epilogue in ((24, ()), (88, SCALED), (40, SCALED))
]

CASES = [
    ("128x128x64,stages=5,teams=2,resident=b,store=tma", [POINTWISE, FUSED[0], GROUPED, DILATED]),
    ("128x64x64,resident=b", [replace(POINTWISE, dynamic="n,h"), replace(POINTWISE, n=1)]),
    ("128x128x64,stages=3,waves=2x1,multicast=a,store=tma", [POINTWISE, DILATED, STRIDED]),
    ("128x128x64,stages=4,teams=2,multicast=b,store=staged", [FUSED[0], DILATED, STRIDED]),
    ("128x128x64,stages=5,teams=2,resident=b,multicast=a,store=tma", [POINTWISE, FUSED[0]]),
    ("128x128x64,stages=4,splits=5,multicast=a", [WEIGHTS]),
    ("128x128x64,stages=4,splits=60,multicast=b", [WEIGHTS]),
    ("128x64x192,stages=3,teams=2,halo=3,resident=b,store=staged", HALOS),
    ("128x64x192,stages=3,teams=2,halo=3,multicast=b,store=staged", HALOS),
    ("64x256x192,stages=3,teams=2,halo=3,swap=1,resident=a,store=staged", HALOS),
    ("128x128x64,stages=4,teams=2,swap=1,store=tma", [POINTWISE, FUSED[0], GROUPED]),
    ("128x256x64,stages=3,waves=2x1,swap=1,store=tma", [POINTWISE, FUSED[0]]),
    ("64x256x64,stages=3,waves=1x2,swap=1,store=staged", [POINTWISE, FUSED[0], STRIDED]),
    ("128x96x64,stages=4,teams=2,swap=1,store=tma", [POINTWISE, replace(GROUPED, epilogue=SCALED)]),
    ("256x32x64,stages=4,teams=2,store=tma", FEW_FILTERS),
    ("256x48x64,stages=3,teams=2,fetch=1,store=tma", FEW_FILTERS[1:]),
    ("256x16x64,stages=4,teams=2,gather=1,store=staged", PLANES + FEW_FILTERS),
    ("256x32x144,stages=4,teams=2,halo=9,gather=1,pack=1,store=staged", SKEWED),
    ("128x128x64,stages=4,teams=2,gather=1,resident=b,store=staged", PLANES),
    ("64x128x64,stages=4,teams=2,gather=1,swap=1,multicast=a,store=staged", PLANES),
    ("64x64x64,stages=8,teams=2,queue=1,store=tma", [POINTWISE, FUSED[0], GROUPED]),
    ("64x64x64,queue=1", [replace(POINTWISE, dynamic="n,h"), replace(POINTWISE, n=1), SPARSE]),
    ("128x128x64,stages=4,waves=2x1,splits=60,queue=1", [WEIGHTS]),
    ("64x256x192,stages=3,teams=2,halo=3,swap=1,resident=a,queue=1,store=staged", HALOS),
    ("64x192x64,stages=4,teams=2,gather=1,swap=1,store=staged", SHARED_ROWS),
    ("128x64x32,stages=4,gather=1", SHARED_ROWS),
    ("128x128x64,stages=4,waves=2x1,gather=1,splits=3", SHARED_WEIGHTS),
    ("64x192x192,stages=4,teams=2,halo=3,gather=1,pack=1,swap=1,store=staged", SKEWED),
    ("128x64x48,stages=4,halo=3,gather=1,pack=1", SKEWED),
    ("128x64x64,stages=4,teams=2,gather=1,resident=b", [Conv(16, 3, 64, (same(99, 7, 2),) * 2)]),
    ("64x192x224,stages=4,teams=2,halo=7,gather=1,pack=1,swap=1,resident=a,store=staged", STEMS),
    ("128x64x112,stages=4,halo=7,gather=1,pack=1", STEMS),
    ("64x192x64,stages=4,teams=2,gather=1,splits=5", STEM_WEIGHTS),
    ("320x64x64,stages=4,gather=1,swap=1,splits=3", SHARED_WEIGHTS),
    ("64x192x32,stages=4,gather=1", STEM_WEIGHTS),
    ("64x192x64,stages=4,teams=2,gather=1,swap=1,resident=a", VIDEO_STEMS),
    ("64x128x64,stages=4,teams=2,gather=1,splits=7", VIDEO_WEIGHTS),
    ("128x64x224,stages=4,halo=7,gather=1,pack=1", BYTE_STEMS),
    ("128x64x192,stages=3,teams=2,halo=3,store=staged", HALVING),
    ("128x64x144,stages=3,halo=9", HALVING),
    ("128x64x96,stages=4,teams=2,halo=3,gather=1,pack=1,store=staged", HALVING_PLANES),
    ("64x192x576,stages=3,teams=2,halo=9,swap=1,resident=a,store=staged", HALOS),
    ("64x192x144,stages=4,teams=2,halo=9,gather=1,pack=1,swap=1,store=staged", SKEWED),
    ("128x64x64,stages=4,gather=1,pack=1", BYTE_PLANES),
    ("128x128x64,stages=4,teams=2,swap=1,store=tma", WHOLE_PLANES),
    ("128x128x64,stages=4,splits=3", WHOLE_WEIGHTS),
    ("128x128x64,stages=5,teams=2,fetch=1,store=tma", FETCHED),
    ("64x128x64,stages=4,teams=2,swap=1,fetch=1,queue=1,store=tma", FETCHED),
    ("128x256x64,stages=3,waves=2x1,fetch=1,store=tma", FETCHED),
    ("128x128x64,stages=4,teams=2,swap=1,fetch=1,store=tma", WHOLE_PLANES[-1:]),
    ("64x32x64,stages=8,teams=2,resident=b,ahead=1,store=tma", [POINTWISE, GROUPED, DILATED]),
    ("64x64x64,stages=4,teams=2,swap=1,queue=1,ahead=1,store=staged", AHEAD),
    ("64x192x192,stages=4,teams=2,halo=3,swap=1,ahead=1,store=tma", HALOS),
    ("128x64x288,stages=3,teams=2,halo=9,store=tma", HALOS),
    ("64x192x224,stages=4,teams=2,halo=7,gather=1,pack=1,swap=1,resident=a,store=tma", STEMS[2:]),
    ("128x128x32,stages=4,teams=2,store=tma", WORDS),
    ("128x48x32,stages=4,teams=2,queue=1,store=staged", WORDS),
    ("64x128x32,stages=4,teams=2,fetch=1,store=tma", [WORDS[1], WORDS[2], WORDS[-1]]),
    ("128x96x32,stages=4,teams=2,gather=1,pack=1,swap=1,store=staged", WORD_PLANES),
    (
        "64x128x32,stages=4,teams=2,gather=1,pack=1,swap=1,store=tma",
        [replace(WORDS[3], layouts=NCHW)],
    ),
    ("128x64x96,stages=3,teams=2,halo=3,store=tma", WORDS[2:3]),
    ("128x128x64,stages=4,waves=2x1,store=tma", WIDENED),
    ("128x128x64,stages=4,waves=2x1,splits=7,store=tma", [WEIGHTS, POINTWISE]),
    ("128x128x128,stages=4,teams=2,store=tma", [replace(POINTWISE, c=208, type="int8")]),
    ("128x64x32,stages=4,gather=1,pack=1", TRANSPOSED_FILTERS[4:]),
    ("128x128x32,stages=4,waves=2x1,gather=1,splits=3", WORD_WEIGHTS[:2]),
    ("64x128x8,stages=4,gather=1,swap=1", WORD_WEIGHTS[2:]),
    ("128x128x32,stages=4,waves=2x1,gather=1,async=1,splits=2", STRIDED_WORDS),
    ("128x64x32,stages=4,pack=1", TRANSPOSED_FILTERS[:4]),
]
each_case = pytest.mark.parametrize(("fields", "convs"), CASES, ids=[case[0] for case in CASES])


def schedule_of(fields, conv=POINTWISE):
    return f"mma=wgmma_{conv.type.replace('int', 'i')},copy=tma,tile={fields}"


def verify_with(runner, fields, convs):
    runner.require_wgmma()
    runner.verify(convs, "--schedule", schedule_of(fields, convs[0]), "--timeout", 10)


def verify_those_that_fit(runner, convs, schedule):
    """Gives their count."""
    options = "--target", runner.target, "--verify", "--schedule", schedule, "--jobs", runner.jobs
    batch = runner.nn_run.batch([conv.line() for conv in convs], *options)
    fitting = [x for (x,) in batch.records if "does not fit" not in x.get("error", "")]
    assert [x for x in fitting if not x.get("verified")] == []
    return len(fitting)


def clean_ptx(runner, fields, conv):
    """The kernel's text, once ptxas has found no spill and no lost speed in it."""
    run = assemble(runner, conv, "--schedule", schedule_of(fields, conv))
    assert run.returncode == 0, run.stderr
    assert not re.findall(LOST_SPEED, run.stderr)
    return (runner.folder / "kernel.ptx").read_text()


def waits_for_its_last_product(ptx):
    """If not, ptxas would overwrite a fragment that is still being read as the loop repeats."""
    return re.findall(r"wait_group\S*\s+(\d)", ptx.rpartition("wgmma.mma_async")[2])[0] == "0"


def refusal_of(nn_run, fields, conv):
    return refusal(nn_run, conv, "sm_90", schedule_of(fields, conv))


@each_case
def test_results(runner, fields, convs):
    verify_with(runner, fields, convs)


@needs_ptxas
@pytest.mark.targets("sm_90")
@each_case
def test_code(runner, fields, convs):
    for conv in convs if runner.exhaustive else convs[-1:]:
        ptx = clean_ptx(runner, fields, conv)
        assert ("multicast::cluster" in ptx) == ("multicast" in fields)
        assert ("bulk.prefetch" in ptx) == ("ahead" in fields)
        transposes = "store" in fields and ("swap" in fields) != (conv.layouts == NCHW)
        assert bool(re.search(r"stmatrix\S*\.trans", ptx)) == transposes


@pytest.mark.targets("sm_90")
@pytest.mark.parametrize(
    ("conv", "fields", "multiple"),
    [
        (GROUPED, "128x16x64,resident=b", 24),
        (POINTWISE, "128x48x64,resident=b", 5),
        (POINTWISE, "128x48x64,multicast=b", 2),
    ],
)
def test_the_grid_keeps_each_workgroup_on_its_rows(runner, conv, fields, multiple):
    ((record,),) = runner.batch([conv], "--compile-only", "--schedule", schedule_of(fields))
    assert record["kernels"][0]["grid"][0] == 132 // multiple * multiple


@pytest.mark.targets("sm_90")
def test_few_filters_in_nchw_take_the_short_side_and_are_staged(runner):
    convs = [Conv(64, 64, k, (same(56), same(55)), layouts=NCHW) for k in (16, 32)]
    for conv, record in zip(convs, runner.compile(convs), strict=True):
        assert re.search(rf"tile=\d+x{conv.k}x.*store=staged", record["schedule"])


@pytest.mark.targets("sm_90")
def test_no_tile_ends_in_spare_columns(runner):
    conv = Conv(64, 256, 64, (Axis(56), Axis(56)), layouts=NCHW)
    (records,) = runner.batch([conv], "--list-schedules")
    unswapped = [x["schedule"] for x in records if "swap=1" not in x["schedule"]]
    assert unswapped
    assert [x for x in unswapped if re.search(r"tile=\d+x96x", x)] == []


@pytest.mark.targets("sm_90")
def test_narrow_layers_that_memory_limits_take_the_ring(runner):
    convs = [Conv(32, 64, 64, (Axis(56), Axis(56)), layouts=x) for x in (NCHW, NHWC)]
    assert all("copy=tma" in record["schedule"] for record in runner.compile(convs))


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (WINDOW, "128x64x64,multicast=a", "even count of tiles"),
        (replace(WINDOW, dynamic="n"), "128x64x64,multicast=b", "static, even count"),
        (POINTWISE, "128x128x64,resident=b,multicast=b", "different operands"),
        (POINTWISE, "128x128x64,resident=b,splits=2", "whole reduction"),
        (STRIDED, "128x128x64,resident=b", "whole reduction"),
        (replace(POINTWISE, c=2048), "128x128x64,resident=b", "does not fit in shared memory"),
        (POINTWISE, "64x96x64,swap=1,store=staged", "multiples of 64 columns"),
        (POINTWISE, "128x48x64,swap=1,store=staged", "with 48 a multiple of 256 rows"),
        (WORDS[0], "128x128x32,swap=1,store=tma", "32-bit results needs lines along gemmN"),
        (POINTWISE, "128x128x64,resident=b,queue=1", "tiles that any workgroup can take"),
        (PLANES[0], "128x128x64,gather=1,queue=1", "a queue needs gather=0 and index=32"),
        (POINTWISE, "128x128x64,fetch=1,store=tma", "laid out as the result is"),
        (FUSED[0], "128x128x64,fetch=1,store=staged", "only in a schedule with store=tma"),
        (FUSED[0], "128x64x64,fetch=1,store=tma,splits=2", "fetch=1 needs the whole reduction"),
        (WEIGHTS, "128x128x64,splits=2,ahead=1", "ahead=1 needs the whole reduction"),
        (HALVING[0], "128x64x128,halo=2", "needs 2 taps that overlap"),
        (POINTWISE, "128x128x64,resident=c", "to be none, a or b"),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal_of(nn_run, fields, conv)

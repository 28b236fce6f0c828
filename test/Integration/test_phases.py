"""Strided data gradients whose tiles have all the residues along a line."""

import re
from dataclasses import replace

import pytest

from chips import AMD_MATRIX_CHIPS
from conv import BACKWARD_DATA, FORWARD, INPUT, NCHW, NHWC, Axis, Conv, View, same
from test_code_quality import needs_ptxas
from test_numerics import check_wild_values
from test_ring import BLOCK, clean_ptx, refusal_of, schedule_of, verify_with


def gradient(width, height=None, c=72, k=88, **more):
    axes = (height or replace(width, input=10), width)
    return Conv(33, c, k, axes, direction=BACKWARD_DATA, **{"layouts": NCHW, **more})


# Each residue has up to two taps.
TWO_TAPS = [
    gradient(same(14, 3, 2)),
    gradient(same(35, 3, 2), same(7)),
    gradient(Axis(35, 3, 2), k=24),
    gradient(Axis(32, 4, 2)),
    gradient(Axis(20, 2, 2, 1, 1, 1), Axis(9, 1, 2)),
    gradient(Axis(24, 3, 2, 1, 4, -3), Axis(11, 3, 3, 2)),
    gradient(same(28, 3, 2), c=144, k=96, groups=2),
    gradient(same(28, 3, 2), views={INPUT: View((25000, 340, 33, 1), 3)}),
    gradient(same(28, 3, 2), epilogue=BLOCK),
    gradient(same(56, 3, 2), c=136),
]
LAST = [replace(conv, layouts=NHWC, views={}, dynamic="n,h") for conv in TWO_TAPS]
THREE_TAPS = [gradient(Axis(32, 4, 2, 1, 1, 1), dynamic="n"), gradient(same(30, 5, 2))]
PATCHES = [gradient(Axis(28, 2, 2)), gradient(Axis(64, 2, 2), epilogue=BLOCK)]
WIDE_PATCHES = [gradient(Axis(side, 4, 4)) for side in (56, 30)]
STEMS = [gradient(same(side, 7, 2), c=3, k=64) for side in (64, 31)]
# A line alone, and a volume.
RANKS = [
    replace(TWO_TAPS[0], axes=(Axis(1), same(300, 3, 2)), type="bf16"),
    replace(TWO_TAPS[0], axes=(same(6, 3, 2),) * 3, layouts=("NCDHW",) * 3, type="bf16"),
]
TF32 = [replace(conv, type="tf32", epilogue=()) for conv in (TWO_TAPS[0], TWO_TAPS[-1])]
# In channels last: lines that a warp's rows fit, cross and outrun, and channels that end in a box.
STAGED_LAST = [
    gradient(same(64, 3, 2), c=64, layouts=NHWC),
    gradient(same(28, 3, 2), c=24, layouts=NHWC, dynamic="n"),
    gradient(Axis(32, 4, 2), c=128, k=96, layouts=NHWC),
    gradient(same(56, 3, 2), layouts=NHWC, epilogue=BLOCK),
    gradient(same(56, 3, 2), layouts=NHWC, epilogue=("scale", "residual", "cast:f32")),
]
GATHERED, TWO = "gather=1,pack=1", "phases=2,halo=4"

CASES = [
    (f"128x256x128,stages=4,waves=2x1,{TWO},{GATHERED},swap=1,store=staged", TWO_TAPS),
    (f"64x96x256,stages=4,teams=2,{TWO},{GATHERED},swap=1", TWO_TAPS),
    (f"64x256x128,waves=1x2,{TWO},{GATHERED},swap=1,splits=2,index=64", TWO_TAPS),
    (f"256x40x128,stages=4,teams=2,{TWO},{GATHERED}", TWO_TAPS),
    (f"256x64x256,stages=3,waves=2x1,{TWO}", LAST),
    (f"64x128x256,stages=3,teams=2,{TWO},swap=1", LAST[:-2]),
    (f"256x64x128,stages=4,teams=2,{TWO},store=staged", LAST + STAGED_LAST),
    (f"256x128x128,stages=4,waves=2x1,{TWO},store=tma", [STAGED_LAST[1], *STAGED_LAST[3:]]),
    (f"512x32x64,stages=4,teams=2,{TWO},store=tma", STAGED_LAST),
    (f"128x256x192,waves=2x1,phases=2,halo=6,{GATHERED},swap=1,store=staged", THREE_TAPS),
    (f"64x256x128,stages=4,teams=2,{TWO},{GATHERED},swap=1,multicast=b,store=staged", TWO_TAPS[:4]),
    (f"128x128x128,stages=4,teams=2,phases=2,halo=2,{GATHERED},swap=1,store=staged", PATCHES),
    (f"64x256x64,phases=2,halo=2,{GATHERED},swap=1,resident=a,store=tma", PATCHES[1:]),
    (f"64x256x128,stages=4,teams=2,phases=4,halo=4,{GATHERED},swap=1,store=staged", WIDE_PATCHES),
    (f"256x32x128,stages=4,teams=2,phases=4,halo=4,{GATHERED}", WIDE_PATCHES),
    (f"64x256x128,stages=4,teams=2,{TWO},{GATHERED},swap=1,store=staged", RANKS),
    (f"64x128x64,stages=4,teams=2,{TWO},{GATHERED},swap=1", TF32),
    (f"512x8x512,stages=4,teams=2,phases=2,halo=8,{GATHERED}", STEMS),
    (
        "512x8x512,stages=4,teams=2,phases=2,halo=8,pack=1",
        [replace(x, layouts=NHWC) for x in STEMS],
    ),
]
each_case = pytest.mark.parametrize(("fields", "convs"), CASES, ids=[case[0] for case in CASES])


@each_case
def test_results(runner, fields, convs):
    verify_with(runner, fields, convs)


def on_amd(runner, fields):
    return f"{runner.mma(TWO_TAPS[0])},tile={fields}"


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
@pytest.mark.parametrize(
    ("fields", "convs"),
    [
        (f"32x128x128,waves=2x2,{TWO},pack=1,swap=1", TWO_TAPS),
        (f"64x32x128,waves=2x2,{TWO},splits=2,pack=1,index=64", TWO_TAPS[:4]),
        (f"128x32x128,waves=2x2,{TWO}", LAST[:4]),
        ("32x128x192,waves=2x2,phases=2,halo=6,pack=1,swap=1", THREE_TAPS),
        ("32x128x64,waves=2x2,phases=2,halo=2,pack=1,swap=1", PATCHES),
        ("32x256x128,waves=2x2,phases=4,halo=4,pack=1,swap=1", WIDE_PATCHES),
        ("16x256x256,waves=1x4,phases=2,halo=8,pack=1,swap=1", STEMS),
    ],
)
def test_results_on_amd(runner, fields, convs):
    runner.verify([replace(conv, n=2) for conv in convs], "--schedule", on_amd(runner, fields))


@pytest.mark.targets("gfx942", "gfx1100")
def test_they_are_amds_default_for_a_stem(runner):
    stem = gradient(same(224, 7, 2), same(224, 7, 2), c=3, k=64)
    for record in runner.compile([stem, replace(stem, layouts=NHWC)]):
        assert "phases=2" in record["schedule"]


@needs_ptxas
@pytest.mark.targets("sm_90")
@each_case
def test_code(runner, fields, convs):
    for conv in convs if runner.exhaustive else convs[-1:]:
        clean_ptx(runner, fields, conv)


@pytest.mark.targets("sm_90")
@pytest.mark.parametrize(("taps", "halo"), [(2, 2), (3, 4), (4, 4), (5, 6), (7, 8)])
def test_a_step_multiplies_each_of_the_filters_taps_once(runner, taps, halo):
    schedule = schedule_of(f"64x128x{16 * halo},phases=2,halo={halo},{GATHERED},swap=1")
    ptx = runner.succeed(gradient(Axis(30, taps, 2)), "--schedule", schedule, "--emit", "asm")
    assert re.findall(r"wgmma\.mma_async\S*\.(m\d+n\d+)", ptx) == ["m64n64"] * taps


@pytest.mark.targets("sm_90")
def test_they_are_the_default_for_lines_and_for_few_channels(runner):
    convs = [
        replace(conv, n=256) for conv in (TWO_TAPS[-1], replace(STEMS[0], layouts=NHWC), LAST[-1])
    ]
    assert ["phases=" in record["schedule"] for record in runner.compile(convs)] == [
        True,
        True,
        False,
    ]


@pytest.mark.targets("sm_90")
def test_narrow_channels_last_are_stored_as_whole_lines(runner):
    convs = [gradient(same(112, 3, 2), same(112, 3, 2), c=c, layouts=NHWC) for c in (24, 48)]
    *plain, added = runner.compile([*convs, replace(convs[0], epilogue=BLOCK)])
    for record in plain:
        assert re.search("phases=2,.*store=(tma|staged)", record["schedule"])
    assert "phases" not in added["schedule"]


@pytest.mark.parametrize("width", [same(14, 3, 2), Axis(15, 3, 2), Axis(12, 2, 2, 1, 1, 1)])
def test_a_wild_value_meets_no_tap_of_another_residue(runner, width):
    if runner.target == "sm_90":
        schedule = schedule_of(f"64x128x128,{TWO},{GATHERED},swap=1,store=staged")
    elif runner.target in AMD_MATRIX_CHIPS:
        schedule = on_amd(runner, f"32x128x128,waves=2x2,{TWO},pack=1,swap=1")
    else:
        pytest.skip("phases need wgmma, or AMD's matrix cores")
    check_wild_values(runner, replace(gradient(width, k=24), n=3), "--schedule", schedule)


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (TWO_TAPS[0], "64x128x96,phases=3,halo=3", "to be 2 or 4"),
        (TWO_TAPS[0], "64x128x64,phases=2", "to divide 'halo'"),
        (TWO_TAPS[0], "64x128x64,phases=2,halo=2", "each residue has up to 1 taps"),
        (replace(TWO_TAPS[0], direction=FORWARD), f"64x128x64,{TWO}", "needs a data gradient"),
        (replace(TWO_TAPS[0], dynamic="w"), f"64x128x64,{TWO}", "of static size"),
        (gradient(Axis(20, 3, 2, 3)), f"64x128x64,{TWO}", "no dilation"),
        (LAST[0], f"64x64x64,{TWO}", "a multiple of 128x8"),
        (LAST[0], f"64x128x64,{TWO},swap=1,store=staged", "needs neighbours along gemmN"),
        (
            replace(WIDE_PATCHES[0], layouts=NHWC),
            "256x64x64,phases=4,halo=4,store=staged",
            "at most 2 phases along gemmM",
        ),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal_of(nn_run, fields, conv)

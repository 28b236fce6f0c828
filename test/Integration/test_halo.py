"""Taps that share a tile of the image, with the schedule's `halo`."""

from dataclasses import replace

import pytest

import sweep
from chips import AMD_MATRIX_CHIPS, has_type
from conv import BACKWARD_DATA, BACKWARD_WEIGHT, FORWARD, NCHW, NHWC, Axis, Conv, same, square
from harness import refusal
from test_amd_loop import loops
from test_numerics import check_wild_values

# Tiles overhang it, and its channels do not fill their last step.
PLAIN = Conv(3, 72, 80, (same(9), same(21)))
WINDOWS = [
    PLAIN,
    replace(PLAIN, axes=(Axis(7, 2, 2), Axis(30, 3, 1, 4, 6, 1))),
    # The taps are lines apart.
    replace(PLAIN, n=2, axes=(same(40), Axis(5, 1))),
    replace(PLAIN, n=1, axes=(Axis(1), Axis(700, 3))),
]
STRIDED = [replace(PLAIN, axes=(same(9, 3, 2), same(side, 3, 2))) for side in (28, 21)] + [
    replace(PLAIN, axes=(Axis(4), Axis(30, 3, 2, 1, 2, 0)))
]


def with_data_gradients(convs):
    unstrided = [conv for conv in convs if all(axis.stride == 1 for axis in conv.axes)]
    return convs + [replace(conv, direction=BACKWARD_DATA) for conv in unstrided]


def on_amd(runner, tile, waves="2x2", taps=3, conv=PLAIN):
    """`tile` has the columns of one tap. The image is B."""
    mma = runner.mma(conv)
    m, n, k = tile
    return f"{mma},tile={m}x{n}x{k * taps},waves={waves},halo={taps},swap=1"


@pytest.mark.parametrize(("layouts", "fields"), [(NHWC, ""), (NCHW, ",gather=1,pack=1")])
@pytest.mark.parametrize("channels", [16, 32, 64])
def test_with_wgmma(runner, layouts, fields, channels):
    """`channels` per step and tap gives each of the three swizzles."""
    runner.require_wgmma()
    convs = [replace(conv, layouts=layouts) for conv in [replace(PLAIN, n=40), *WINDOWS[1:]]]
    for tile, more in [("128x64", "teams=2"), ("64x128", "swap=1"), ("64x64", "splits=2")]:
        schedule = f"mma=wgmma_f16,tile={tile}x{3 * channels},halo=3,copy=tma,{more}{fields}"
        runner.verify(with_data_gradients(convs), "--schedule", schedule)


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
@pytest.mark.parametrize(
    ("tile", "waves", "more"),
    [
        ((64, 64, 32), "2x2", ""),
        ((32, 64, 64), "1x4", ",splits=2"),
        ((32, 32, 32), "2x2", ",index=64"),
        ((32, 32, 32), "2x2", ",splits=3,tail=2"),
    ],
)
def test_windows_on_amd(runner, tile, waves, more):
    convs = [*WINDOWS, replace(PLAIN, c=48, k=24, groups=3)]
    convs.append(replace(PLAIN, epilogue=("bias", "residual", "relu")))
    if "tail" not in more and "splits" not in more:
        convs.append(replace(PLAIN, dynamic="n,h"))
    schedule = on_amd(runner, tile, waves) + more
    runner.verify(with_data_gradients(convs), "--schedule", schedule)


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
@pytest.mark.parametrize(
    ("tile", "waves", "more"),
    [
        ((64, 64, 32), "2x2", ",pack=1"),
        ((32, 64, 32), "1x4", ""),
        ((32, 32, 32), "2x2", ",pack=1,splits=2,index=64"),
    ],
)
def test_nchw_and_strides_on_amd(runner, tile, waves, more):
    convs = [
        *WINDOWS,
        replace(PLAIN, axes=(same(6), same(28)), dynamic="" if "splits" in more else "n"),
    ]
    convs.append(replace(PLAIN, c=48, k=24, groups=3, epilogue=("bias", "residual", "relu")))
    convs = [replace(conv, layouts=NCHW) for conv in convs + STRIDED] + STRIDED
    runner.verify(with_data_gradients(convs), "--schedule", on_amd(runner, tile, waves) + more)


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
@pytest.mark.parametrize("width", [same(14), same(7), same(28, 3, 2), Axis(9, 3)])
def test_a_wild_value_stays_in_its_line_on_amd(runner, width):
    for conv in with_data_gradients([Conv(3, 40, 16, (same(5), width), layouts=NCHW)]):
        check_wild_values(runner, conv, "--schedule", on_amd(runner, (32, 64, 32)) + ",pack=1")


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
@pytest.mark.parametrize("width", [same(28), same(7), same(28, 3, 2)])
def test_in_nchw_too_loads_lead_by_a_step_and_banks_do_not_conflict(runner, width):
    conv = Conv(2, 96, 64, (same(8), width), layouts=NCHW)
    schedule = on_amd(runner, (64, 64, 32)) + ",pack=1"
    for loop, step in loops(runner, [conv], "--schedule", schedule):
        assert loop["lds_conflict_cycles"] == 0
        assert loop["load_lead_multiply_adds"] >= step


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
def test_two_axes_on_amd(runner):
    convs = [PLAIN, replace(PLAIN, axes=(Axis(8, 3, 1, 2, 3, 0), Axis(10, 3)))]
    runner.verify(with_data_gradients(convs), "--schedule", on_amd(runner, (16, 64, 32), "1x4", 9))


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
@pytest.mark.parametrize(
    ("type", "columns"), [("f32", 16), ("bf16", 32), ("int8", 64), ("fp8", 128)]
)
def test_types(runner, type, columns):
    if not has_type(runner.target, type):
        pytest.skip(f"{runner.target} has no {type}")
    conv = replace(PLAIN, c=144, type=type)
    if type == "f32" and runner.target.startswith("gfx1"):
        pytest.skip("WMMA has no f32")
    runner.verify([conv], "--schedule", on_amd(runner, (32, 64, columns), conv=conv))


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
def test_sweep(runner, pytestconfig):
    count = 3000 if pytestconfig.getoption("full") else 300
    by_taps = {}
    for conv in sweep.draws(count, pytestconfig.getoption("sweep_seed")):
        *outer, last = conv.axes
        if last.filter == 1 or conv.direction == BACKWARD_WEIGHT or conv.transposed:
            continue
        if min(conv.c, conv.k) == conv.groups:
            continue
        letters = conv.spatial_letters
        conv = replace(
            conv,
            axes=(*outer, replace(last, stride=1, input=last.input + 1)),
            layouts=(f"N{letters}C" if conv.n % 2 else f"NC{letters}",) * 3,
            type=PLAIN.type,
            views={},
            dynamic="",
        )
        by_taps.setdefault(last.filter, []).append(conv)
    share = AMD_MATRIX_CHIPS.index(runner.target)
    for taps, convs in by_taps.items():
        if mine := convs[share :: len(AMD_MATRIX_CHIPS)]:
            runner.verify(mine, "--schedule", on_amd(runner, (16, 64, 32), "1x4", taps))


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
@pytest.mark.parametrize("columns", [32, 64])
@pytest.mark.parametrize("dilation", [1, 3])
def test_the_image_is_loaded_once_and_banks_do_not_conflict(runner, columns, dilation):
    conv = Conv(1, 256, 32, (Axis(1), Axis(4 * 64 + 2 * dilation, 3, 1, dilation)))
    ((record,),) = runner.verify(
        [conv], "--profile", "--schedule", on_amd(runner, (32, 64, columns))
    )
    profile = record["kernels"][0]["profile"]
    assert profile["lds_conflict_cycles"] == 0
    margin, filter_rows = 2 * dilation, 3 * conv.k
    # A fifth tile has only the pixels that pad the line.
    rows = 4 * (64 + margin + filter_rows) + margin + filter_rows
    assert profile["global_bytes"] == 2 * (rows * conv.c + 4 * 64 * conv.k)


@pytest.mark.targets("gfx950")
@pytest.mark.parametrize(("columns", "stages"), [(32, 3), (64, 2)])
def test_loads_straight_into_lds(runner, columns, stages):
    schedule = f"{on_amd(runner, (64, 128, columns))},copy=async,stages={stages}"
    for (record,) in runner.verify(
        with_data_gradients(WINDOWS), "--profile", "--schedule", schedule
    ):
        assert record["kernels"][0]["profile"]["lds_conflict_cycles"] == 0


@pytest.mark.targets("gfx942")
def test_a_layer_with_long_lines_gets_one_by_default(runner):
    layer = square(256, 64, 64, 56, 3)
    last, first = runner.compile([layer, replace(layer, layouts=NCHW)])
    assert "halo=3" in last["schedule"]
    assert {"halo=3", "pack=1"} <= set(first["schedule"].split(","))


@pytest.mark.parametrize(
    ("conv", "tile", "reason"),
    [
        (replace(PLAIN, direction=BACKWARD_WEIGHT), "32x32x96", "needs 3 taps that overlap"),
        (replace(PLAIN, dynamic="w", direction=FORWARD), "32x32x96", "axes of static size"),
        (replace(PLAIN, axes=(Axis(4), Axis(30, 5, 3))), "32x32x160", "or along a line a power of"),
        (PLAIN, "32x32x48", "to be from 32 to 64 for each tap"),
        (replace(PLAIN, axes=(same(9), Axis(40))), "32x32x96", "margin (80 rows) to be at most"),
    ],
)
def test_refusals(nn_run, conv, tile, reason):
    schedule = f"mma=mfma_16x16x16_f16,tile={tile},halo={5 if conv.axes[-1].filter == 5 else 3}"
    assert reason in refusal(nn_run, conv, "gfx942", schedule)

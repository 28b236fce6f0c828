"""What docs/amd.md says of the main loop on AMD's matrix cores, from the emulator's counts."""

import math
import re
from argparse import Namespace
from dataclasses import replace

import pytest

import amd
import amd_layouts
from amd_peers import Code
from chips import AMD_MATRIX_CHIPS
from conv import (
    BACKWARD_DATA,
    BACKWARD_WEIGHT,
    NCHW,
    NHWC,
    Axis,
    Conv,
    Layer,
    read_workload,
    square,
)
from harness import in_every_direction

# Tiles overhang it, and its reduction takes several steps in every direction.
SMALL = square(3, 64, 72, 7, 3)


def schedule(target, tile, waves, **fields):
    name = {"gfx950": "mfma_16x16x32", "gfx1100": "wmma_16x16x16", "gfx1201": "wmma_16x16x16"}
    fields = {
        "mma": f"{name.get(target, 'mfma_16x16x16')}_f16",
        "tile": tile,
        "waves": waves,
    } | fields
    return ",".join(f"{field}={value}" for field, value in fields.items())


def loops(runner, convs, *options):
    """Per problem: the verified kernel's loop, and the multiply-adds of one wave in one step."""
    for (record,) in runner.verify(convs, "--profile", *options):
        kernel = record["kernels"]["pack=1" in record["schedule"]]
        assert kernel["spill_bytes"] == 0
        loop = kernel["profile"]["hottest_loop"]
        yield loop, loop["multiply_adds"] // loop["iterations"]


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
def test_loads_lead_by_a_step_among_the_products_and_banks_do_not_conflict(runner):
    shape = ("256x128x32", "4x2") if runner.target.startswith("gfx1") else ("128x128x32", "2x2")
    text = schedule(runner.target, *shape, swap=1)
    for loop, step in loops(runner, [SMALL], "--schedule", text):
        assert loop["lds_conflict_cycles"] == 0
        assert loop["load_lead_multiply_adds"] >= step
        assert loop["longest_load_run"] == 1


@pytest.mark.targets(*AMD_MATRIX_CHIPS)
def test_loads_with_64_bit_indices_also_lead_by_a_step(runner):
    text = schedule(runner.target, "64x64x32", "2x2", swap=1, index=64)
    for loop, step in loops(runner, in_every_direction(SMALL), "--schedule", text):
        assert loop["load_lead_multiply_adds"] >= step


@pytest.mark.targets("gfx942", "gfx950", "gfx1100")
def test_loads_that_threads_pack_or_transpose_also_lead_by_a_step(runner):
    """Single elements, pairs of them, and vectors across the reduction."""
    convs = [square(1, 3, 64, 16, 7, 2), square(1, 6, 64, 9, 5)]
    convs += in_every_direction(SMALL, replace(SMALL, layouts=("NCHW",) * 3))
    text = schedule(
        runner.target, f"64x128x{16 if runner.target == 'gfx1100' else 32}", "2x2", swap=1
    )
    for loop, step in loops(runner, convs, "--schedule", text):
        assert loop["load_lead_multiply_adds"] >= step


@pytest.mark.targets("gfx1100")
def test_no_half_of_a_register_is_used_while_its_load_is_in_flight(runner):
    """Each of this filter's elements is a load of its own."""
    conv = replace(square(16, 160, 24, 38, 3, 2), layouts=NCHW)
    text = schedule(runner.target, "32x128x48", "1x4", halo=3, swap=1)
    for loop, step in loops(runner, [conv], "--schedule", text):
        assert loop["load_lead_multiply_adds"] >= step


@pytest.mark.targets("gfx942", "gfx950", "gfx1100", "gfx1201")
@pytest.mark.parametrize(
    ("tile", "waves"), [("96x64x32", "2x2"), ("64x192x32", "2x4"), ("160x64x32", "2x4")]
)
def test_a_side_may_be_an_odd_number_of_panels(runner, tile, waves):
    convs = [square(3, 104, 200, 7, 3), square(2, 7, 101, 11, 3, 2)]
    convs.append(replace(SMALL, layouts=("NCHW",) * 3, dynamic="n"))
    convs = in_every_direction(*convs)
    for swap in (0, 1):
        runner.verify(convs, "--schedule", schedule(runner.target, tile, waves, swap=swap))


@pytest.mark.targets("gfx942", "gfx950", "gfx1100")
def test_panels_go_with_the_other_fields_and_keep_the_banks_free(runner):
    convs = in_every_direction(square(5, 104, 200, 7, 3))
    for loop, step in loops(
        runner, convs, "--schedule", schedule(runner.target, "96x64x64", "2x2")
    ):
        assert loop["lds_conflict_cycles"] == 0
        assert loop["load_lead_multiply_adds"] >= step
    for fields in ({"index": 64}, {"splits": 2}):
        runner.verify(convs, "--schedule", schedule(runner.target, "96x32x32", "2x2", **fields))
    halo = schedule(runner.target, "64x96x96", "2x2", halo=3, swap=1)
    for loop, _ in loops(runner, convs[:2], "--schedule", halo):
        assert loop["lds_conflict_cycles"] == 0


@pytest.mark.targets("gfx942")
def test_default_tiles_fill_the_chip_and_fit_96_filters(runner):
    def tile(conv):
        best = runner.succeed(conv, "--list-schedules").splitlines()[0]
        return [int(side) for side in re.findall(r"tile=(\d+)x(\d+)", best)[0]]

    # 262 tiles on 304 compute units, where 256x256 has 196 and 256x128 has 392.
    assert tile(square(256, 1024, 256, 14, 1)) == [256, 192]
    assert tile(square(256, 384, 96, 56, 1))[0] == 96


@pytest.mark.targets("gfx908", "gfx942", "gfx950")
def test_the_longest_tiles_with_a_side_of_96(runner):
    defaults = in_every_direction(square(256, 96, 96, 56, 3), square(256, 384, 96, 56, 1))
    for record in runner.compile(defaults):
        assert [
            kernel["spill_bytes"] for kernel in record["kernels"] if kernel["spill_bytes"]
        ] == []
    for tile in ("96x256x32", "256x96x32"):
        convs = in_every_direction(square(5, 96, 192, 8, 1))
        runner.verify(convs, "--schedule", schedule(runner.target, tile, "2x2", swap=1))


@pytest.mark.targets("gfx942")
def test_of_two_mirrored_tiles_the_one_that_meets_more_padding_ranks_first(runner):
    listed = runner.succeed(square(256, 256, 256, 14, 3, 2), "--list-schedules", "--single-kernel")
    # The filters are the first side.
    assert listed.index("tile=128x256x64") < listed.index("tile=256x128x64")


@pytest.mark.targets("gfx942", "gfx950", "gfx1100")
def test_default_kernels_of_resnet_have_no_bank_conflicts(runner):
    layers = [layer.conv for layer in read_workload("resnet50")]
    layers = layers if runner.exhaustive else layers[4:6]
    layers += [replace(conv, direction=BACKWARD_DATA) for conv in layers if conv.c > 3]
    for (record,) in runner.verify(layers, "--profile", "--workgroups", 2):
        assert record["kernels"][-1]["profile"]["lds_conflict_cycles"] == 0, record["problem"]


@pytest.mark.targets("gfx942", "gfx950", "gfx1100")
@pytest.mark.parametrize("layouts", [NCHW, NHWC])
def test_narrow_writes_of_columns_with_bounds_keep_the_banks_free(runner, layouts):
    """A whole wave could lie along the rows here, and each thread has under 16 bytes of one."""
    conv = replace(square(4, 128, 256, 7, 3), direction=BACKWARD_WEIGHT, layouts=layouts)
    tile = "128x128x16" if runner.target == "gfx1100" else "192x256x32"
    text = schedule(runner.target, tile, "2x4", swap=1)
    for loop, _ in loops(runner, [conv], "--schedule", text):
        assert loop["lds_conflict_cycles"] == 0


@pytest.mark.targets("gfx1100")
def test_beside_wmma_a_filter_is_packed_to_spare_the_loop_its_vector_instructions(runner):
    conv = replace(square(256, 256, 256, 14, 3), layouts=NCHW)
    best = runner.succeed(conv, "--list-schedules").splitlines()[0]
    assert ",pack=1" in best
    counts = [
        loop["instructions"]["vector_alu"]
        for text in (best, best.replace(",pack=1", ""))
        for loop, _ in loops(runner, [replace(conv, n=1)], "--schedule", text)
    ]
    assert counts[0] < counts[1]


@pytest.mark.targets("gfx950")
@pytest.mark.parametrize(
    ("tile", "waves", "stages"),
    [("128x64x64", "2x2", 3), ("64x128x32", "1x4", 2), ("96x192x64", "2x2", 2)],
)
def test_gfx950_loads_straight_into_lds_in_every_direction(runner, tile, waves, stages):
    text = schedule(runner.target, tile, waves, copy="async", stages=stages)
    convs = in_every_direction(SMALL)
    for loop, step in loops(runner, convs, "--schedule", text):
        assert loop["lds_conflict_cycles"] == 0
        assert loop["load_lead_multiply_adds"] >= (stages - 2) * step
    for conv, transposes in zip(convs, (False, True, True), strict=True):
        code = runner.succeed(conv, "--schedule", text, "--emit", "asm")
        assert re.search(r"buffer_load_dwordx4 .* lds", code)
        assert "ds_write" not in code
        assert ("ds_read_b64_tr_b16" in code) == transposes


@pytest.mark.targets("gfx942", "gfx1100")
def test_a_short_reduction_writes_no_step_beyond_its_last(runner):
    """So the LDS bytes of a whole kernel are in proportion to its steps."""
    convs = [square(1, 32 * steps, 32, 4, 1) for steps in (1, 2, 3, 8)]
    results = runner.verify(
        convs, "--profile", "--schedule", schedule(runner.target, "16x32x32", "1x1")
    )
    counts = [record["kernels"][0]["profile"]["lds_bytes"] for (record,) in results]
    assert counts == [counts[0] * steps for steps in (1, 2, 3, 8)]


@pytest.mark.targets("gfx942", "gfx1030")
def test_tap_masks_of_one_word_and_of_several_and_filters_too_wide_for_them(runner):
    def padded(channels, *taps, stride=1, dilation=1):
        axes = [
            Axis(5, n, stride, dilation, (n - 1) * dilation, (n - 1) * dilation // 2) for n in taps
        ]
        layout = "NHWC" if len(taps) == 2 else "NDHWC"
        return Conv(1, channels, channels, tuple(axes), layouts=(layout,) * 3)

    convs = [padded(32, 5, 6), padded(3, 7, 7), padded(2, 2, 31), padded(2, 2, 32)]
    convs += [padded(8, 3, 3, 4), padded(32, 3, 4, stride=2, dilation=3)]
    convs.append(replace(convs[1], dynamic="n,h,w"))
    runner.verify(convs + [replace(conv, direction=BACKWARD_DATA) for conv in convs])


@pytest.mark.targets("gfx942")
def test_padding_costs_two_vector_instructions_a_load(runner):
    text = schedule(runner.target, "64x64x64", "2x2")
    for loop, _ in loops(runner, [SMALL], "--schedule", text):
        # Half of the loads are the filter's, which has no padding.
        assert loop["instructions"]["vector_alu"] == loop["instructions"]["vector_memory"]


@pytest.mark.targets("gfx942", "gfx950")
def test_the_order_for_dies_gives_every_tile_to_one_workgroup(runner):
    """With fewer tiles than dies, a multiple of them, and a remainder; and counted at launch."""
    convs = [square(tiles, 32, 16, 4, 1) for tiles in (1, 7, 8, 19)]
    convs.append(replace(convs[-1], dynamic="n"))
    results = runner.verify(convs, "--schedule", schedule(runner.target, "16x16x32", "1x1"))
    assert [math.prod(r[0]["kernels"][0]["grid"]) for r in results] == [1, 7, 8, 19, 19]


@pytest.mark.targets("gfx942")
def test_the_benchmark_counts_and_checks_a_peers_code(runner, pytestconfig, monkeypatch):
    """Our own kernel stands in for the peer's."""
    conv, text = square(1, 64, 16, 8, 3), schedule(runner.target, "16x16x32", "1x1")
    args = Namespace(peers=None, keep=runner.folder, bin_dir=pytestconfig.getoption("bin_dir"))

    def measure(peer, compiled):
        times = iter([90, 3, 1, 4, 2])

        def compile_it(python, conv, target, path):
            runner.succeed(compiled, "--schedule", text, "--emit", "binary", "-o", path)
            return Code("conv2d", text, 4, 64, 0, 0, 0, 100, next(times))

        monkeypatch.setattr(amd, "PEERS", {peer: compile_it})
        return amd.measure(args, conv, runner.target)

    row = measure("right", conv)
    kernel = row["right"]
    # Each instruction's two operands of 512 bytes are written once, and read once.
    assert amd.rates({"peer": kernel}, "LDS bytes") == [2048]
    assert kernel.lead == 1
    assert kernel.code.compile_ms == 3
    assert row[amd.OURS].profile["multiply_adds"] > 0
    shifted = replace(conv, axes=(replace(conv.axes[0], pad_start=2, pad_end=0),) * 2)
    with pytest.raises(RuntimeError, match=r"expected .* but got"):
        measure("wrong", shifted)


@pytest.mark.targets("gfx942")
def test_the_benchmark_of_layouts_counts_each_layouts_own_main_kernel(runner, pytestconfig):
    args = Namespace(layers=True, bin_dir=pytestconfig.getoption("bin_dir"))
    layer = Layer(square(256, 64, 64, 28, 3), 1, "")
    rows = amd_layouts.report(args, runner.target, [layer]).splitlines()[2:]
    assert len(rows) == 3
    _, _, instructions, *_, spills, first, last = map(str.strip, rows[0].strip("|").split("|"))
    assert "pack=1" in first
    assert "pack=1" not in last
    assert spills == "0 / 0"
    loop, _ = next(loops(runner, [replace(layer.conv, n=amd_layouts.IMAGES)], "--schedule", last))
    others = sum(loop["instructions"].values()) - loop["instructions"]["matrix"]
    assert instructions.endswith(f" / {others * 4096 / loop['multiply_adds']:.2f}")

"""Counts that stand in for speed. These tests compile, and run nothing."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import sweep
from chips import AMD_CHIPS, NVIDIA_CHIPS, has_type
from conv import DIRECTIONS, NCHW, NHWC, Conv, read_workload, same, square
from harness import fail_on, in_every_direction

# Both lists, with ResNet-50 in every direction.
WORKLOADS = in_every_direction(*(layer.conv for layer in read_workload("resnet50")))
WORKLOADS += [layer.conv for layer in read_workload("mixed")]
PARTS = 4
# ptxas reports a serialised wgmma, and the like, as information with a code from C7500 up.
LOST_SPEED = r"\(C75\d\d\).*|\b[1-9]\d* bytes spill.*"

needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not on the PATH")


def check_no_spills(runner, convs):
    records = runner.compile(convs)
    spills = [
        f"{runner.command(conv)}: {kernel['spill_bytes']} bytes"
        for conv, record in zip(convs, records, strict=True)
        for kernel in record["kernels"]
        if kernel["spill_bytes"] != 0
    ]
    fail_on(spills)
    return records


@pytest.mark.targets(*AMD_CHIPS)
def test_no_default_amd_kernel_of_the_workloads_spills(runner):
    check_no_spills(runner, WORKLOADS)


@pytest.mark.targets(*AMD_CHIPS)
def test_no_default_amd_kernel_spills_with_64_bit_indices(runner):
    layers = [square(8192, 128, 128, 56, 3), square(8192, 256, 256, 56, 5, 2)]
    convs = [
        replace(conv, type=type_name, layouts=layouts)
        for conv in in_every_direction(*layers)
        for type_name in ("f16", "f32")
        for layouts in (NCHW, NHWC)
    ]
    assert all("index=64" in record["schedule"] for record in check_no_spills(runner, convs))


def assemble(runner, conv, *options):
    """Returns the finished run of `ptxas -v`."""
    ptx = runner.folder / "kernel.ptx"
    runner.succeed(conv, "--emit", "binary", "-o", ptx, *options)
    arch = re.search(r"^\.target (\w+)", ptx.read_text(), re.MULTILINE)[1]
    command = ["ptxas", "-v", f"-arch={arch}", ptx, "-o", ptx.with_suffix(".cubin")]
    return subprocess.run(command, text=True, capture_output=True)


@needs_ptxas
@pytest.mark.targets("sm_90", "sm_80")
@pytest.mark.parametrize("part", range(PARTS))
def test_ptxas_finds_no_spill_and_no_lost_speed_in_the_workloads(runner, part):
    faults = []
    # Hopper's kernels are the ones whose speed is published, so all of them are checked.
    for conv in (WORKLOADS if runner.target == "sm_90" else runner.share(WORKLOADS))[part::PARTS]:
        run = assemble(runner, conv)
        assert run.returncode == 0, f"{runner.command(conv)}\n{run.stderr}"
        assert " 0 bytes spill" in run.stderr or re.search(LOST_SPEED, run.stderr)
        faults += [f"{runner.command(conv)}\n    {x}" for x in re.findall(LOST_SPEED, run.stderr)]
    fail_on(faults)


@needs_ptxas
@pytest.mark.targets(*NVIDIA_CHIPS)
def test_random_problems_and_schedules_assemble(runner, pytestconfig):
    """As near to running NVIDIA code as a machine with no GPU comes."""
    convs = sweep.draws(300 if runner.exhaustive else 45, pytestconfig.getoption("sweep_seed"))
    for conv in runner.dealt(convs):
        if has_type(runner.target, conv.type):
            run = assemble(runner, conv, "--schedule", "random")
            assert run.returncode == 0, f"{runner.command(conv)} --schedule random\n{run.stderr}"


@needs_ptxas
@pytest.mark.targets("sm_80")
def test_packed_groups_assemble(runner):
    schedule = "mma=mma_16x8x16_f16,tile=32x32x32,waves=2x2,groups=4"
    for conv in in_every_direction(Conv(2, 48, 48, (same(9), same(7)), groups=12)):
        run = assemble(runner, conv, "--schedule", schedule)
        assert run.returncode == 0, run.stderr


def best_instruction(target, type_name):
    if target in ("gfx906", "gfx1030"):
        return {"f16": r"v_dot2\w*_f32_f16", "int8": r"v_dot4\w*_i32_i8"}.get(type_name)
    if target in ("gfx1100", "gfx1201"):
        return None if type_name == "f32" else "v_wmma"
    if target in NVIDIA_CHIPS:
        return None if type_name == "f32" else r"wgmma\.mma_async|mma\.sync"
    return "v_mfma"


@pytest.mark.targets(*AMD_CHIPS, *NVIDIA_CHIPS)
def test_awkward_problems_still_use_the_best_multiply_instruction(runner):
    """No layout, grouping or odd extent falls back to a naive kernel."""
    shapes = [
        replace(square(8, 67, 35, 19, 3), layouts=NCHW),
        replace(square(8, 96, 48, 14, 3), groups=3),
        replace(square(8, 3, 64, 31, 7), layouts=("CHWN", "NCHW", "NHWC")),
    ]
    convs = [
        replace(shape, type=name, direction=DIRECTIONS[0 if name == "int8" else (i + j) % 3])
        for i, name in enumerate(("f16", "bf16", "f32", "int8"))
        for j, shape in enumerate(shapes)
        if best_instruction(runner.target, name) and (runner.exhaustive or j == i % 3)
    ]
    for conv in convs:
        code = runner.succeed(conv, "--emit", "asm")
        assert re.search(best_instruction(runner.target, conv.type), code), runner.command(conv)


@pytest.mark.targets("gfx942", "gfx1100", "sm_90")
def test_workspace_does_not_grow_with_the_image(runner):
    """It holds a packed filter, and the sums of no more splits than fill the chip."""
    convs = in_every_direction(square(1, 64, 64, 2048, 7), square(1, 64, 64, 8192, 7))
    filter_bytes = 64 * 64 * 7 * 7 * 2
    sizes = [
        record["workspace_bytes"] - (filter_bytes if "pack=1" in record["schedule"] else 0)
        for record in runner.compile(convs)
    ]
    for smaller, larger in zip(sizes[:3], sizes[3:], strict=True):
        assert larger <= 2 * smaller
        assert larger <= 256 << 20


@pytest.mark.targets("gfx942", "sm_90", "sm_80")
def test_code_does_not_grow_with_the_extents(runner):
    """Nor, then, does compile time, which bench/compile_time.py measures."""
    layers = in_every_direction(square(64, 256, 256, 28, 3))
    huge = in_every_direction(square(1024, 8192, 8192, 512, 31))
    for pair in runner.share(list(zip(layers, huge, strict=True))):
        usual, large = (runner.succeed(conv, "--emit", "asm").count("\n") for conv in pair)
        assert large <= 3 * usual, runner.command(pair[1])

"""Counts that stand in for speed. These tests compile, and run nothing."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from chips import AMD_CHIPS, NVIDIA_CHIPS
from conv import DIRECTIONS, NCHW, read_workload, square
from harness import in_every_direction

# Both lists, with ResNet-50 in every direction.
WORKLOADS = in_every_direction(*(layer.conv for layer in read_workload("resnet50")))
WORKLOADS += [layer.conv for layer in read_workload("mixed")]
PARTS = 4


@pytest.mark.targets(*AMD_CHIPS)
def test_no_default_amd_kernel_of_the_workloads_spills(runner):
    convs = runner.share(WORKLOADS)
    spills = [
        f"{runner.command(conv)}: {kernel['spill_bytes']} bytes"
        for conv, record in zip(convs, runner.compile(convs), strict=True)
        for kernel in record["kernels"]
        if kernel["spill_bytes"] != 0
    ]
    assert not spills, "\n".join(spills)


@pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not on the PATH")
@pytest.mark.targets("sm_90", "sm_80")
@pytest.mark.parametrize("part", range(PARTS))
def test_ptxas_finds_no_spill_and_no_serialised_wgmma(runner, part):
    ptx, faults = runner.folder / "kernel.ptx", []
    for conv in runner.share(WORKLOADS)[part::PARTS]:
        runner.succeed(conv, "--emit", "binary", "-o", ptx)
        arch = re.search(r"^\.target (\w+)", ptx.read_text(), re.MULTILINE)[1]
        command = ["ptxas", "-v", f"-arch={arch}", ptx, "-o", ptx.with_suffix(".cubin")]
        run = subprocess.run(command, text=True, capture_output=True)
        spills = re.findall(r"(\d+) bytes spill", run.stderr)
        # ptxas reports lost speed as information, with a code from C7500 up.
        if run.returncode != 0 or set(spills) != {"0"} or "C75" in run.stderr:
            faults.append(f"{runner.command(conv)}\n{run.stderr}")
    assert not faults, "\n".join(faults)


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
    """Splitting a reduction further stops paying once the chip is full."""
    convs = in_every_direction(square(1, 64, 64, 2048, 7), square(1, 64, 64, 8192, 7))
    sizes = [record["workspace_bytes"] for record in runner.compile(convs)]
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

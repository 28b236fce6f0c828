"""Compiles matrix multiplications with Triton, for the emulator's tests to run. Needs no GPU.

Usage: compile_triton.py FOLDER

Writes the code objects into FOLDER, and `kernels.txt` with a line for each:
file, chip, type, tile rows, tile columns, work-items, LDS bytes, whether B is stored by
columns, and whether each tile's row sums are subtracted.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def matmul(
    a,
    b,
    c,
    m,
    n,
    k,
    rows: tl.constexpr,
    columns: tl.constexpr,
    depth: tl.constexpr,
    b_by_columns: tl.constexpr,
    subtract_sums: tl.constexpr,
    precision: tl.constexpr,
):
    row = (tl.program_id(1) * rows + tl.arange(0, rows))[:, None]
    column = (tl.program_id(0) * columns + tl.arange(0, columns))[None, :]
    sums = tl.zeros((rows, columns), tl.int32 if a.dtype.element_ty.is_int() else tl.float32)
    for start in range(0, k, depth):
        across = (start + tl.arange(0, depth))[None, :]
        down = (start + tl.arange(0, depth))[:, None]
        b_offsets = column * k + down if b_by_columns else down * n + column
        left = tl.load(a + row * k + across, (row < m) & (across < k), 0.0)
        right = tl.load(b + b_offsets, (down < k) & (column < n), 0.0)
        sums = tl.dot(left, right, sums, input_precision=precision, out_dtype=sums.dtype)
    result = sums.to(tl.float32)
    if subtract_sums:
        result -= tl.sum(result, 1)[:, None]
    tl.store(c + row * n + column, result, (row < m) & (column < n))


class Case(NamedTuple):
    chip: str
    type: str
    tile: tuple[int, int, int] = (64, 64, 32)
    instruction_size: int = 16
    b_by_columns: bool = False
    # Reductions bring in the instructions that move data between lanes.
    subtract_sums: bool = False


TYPES = {
    "gfx90a": ["fp16", "bf16", "i8"],
    "gfx942": ["fp16", "bf16", "fp32", "tf32", "i8", "fp8e4b8", "fp8e5b16"],
    "gfx950": ["fp16", "bf16", "fp32", "i8", "fp8e4nv", "fp8e5"],
    "gfx1100": ["fp16", "bf16", "fp32", "i8"],
    "gfx1201": ["fp16", "bf16", "i8", "fp8e4nv", "fp8e5"],
}


def list_cases() -> list[Case]:
    cases = []
    for chip, types in TYPES.items():
        for name in types:
            cases.append(Case(chip, name))
            if chip in ("gfx942", "gfx950"):
                cases.append(Case(chip, name, (64, 64, 64), 32, b_by_columns=True))
        cases.append(Case(chip, "fp16", (32, 64, 64), subtract_sums=True))
    cases.append(Case("gfx950", "i8", (64, 64, 128)))
    cases.append(Case("gfx950", "fp16", (128, 128, 64), 32, subtract_sums=True))
    return cases


def compile_case(case: Case, path: Path) -> str:
    """Writes the code object, and returns its line of the list."""
    pointer = "*fp32" if case.type == "tf32" else f"*{case.type}"
    constants = dict(zip(("rows", "columns", "depth"), case.tile, strict=True)) | {
        "b_by_columns": case.b_by_columns,
        "subtract_sums": case.subtract_sums,
        "precision": "tf32" if case.type == "tf32" else "ieee",
    }
    signature = {"a": pointer, "b": pointer, "c": "*fp32", "m": "i32", "n": "i32", "k": "i32"}
    # The hints allow wide accesses, and for half the cases buffer instructions.
    aligned = [["tt.divisibility", 16]]
    small = [] if case.b_by_columns else [["tt.pointer_range", 32]]
    hints = {(i,): aligned + small for i in range(3)} | {(4,): aligned, (5,): aligned}
    source = ASTSource(matmul, signature | dict.fromkeys(constants, "constexpr"), constants, hints)
    wave = 64 if case.chip.startswith("gfx9") else 32
    kernel = triton.compile(
        source,
        GPUTarget("hip", case.chip, wave),
        {
            "num_warps": 4,
            "num_stages": 2,
            "enable_fp_fusion": True,
            "matrix_instr_nonkdim": case.instruction_size,
        },
    )
    path.write_bytes(kernel.asm["hsaco"])
    launch = (*case.tile[:2], kernel.metadata.num_warps * wave, kernel.metadata.shared)
    fields = (path.name, case.chip, case.type, *launch, +case.b_by_columns, +case.subtract_sums)
    return " ".join(map(str, fields)) + "\n"


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = [
        compile_case(case, folder / f"{index}-{case.chip}-{case.type}.hsaco")
        for index, case in enumerate(list_cases())
    ]
    (folder / "kernels.txt").write_text("".join(lines))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))

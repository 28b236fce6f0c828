//===- Passes.td - Conversion passes -----------------------*- tablegen -*-===//

#ifndef NN_MLIR_CONVERSION_PASSES_TD
#define NN_MLIR_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertNNToTilePass : Pass<"convert-nn-to-tile"> {
  let summary = "Turns each convolution into one `tile.gemm` (implicit GEMM)";
  let description = [{
    Accepts the three convolution ops, and needs no target. With dynamic
    extents, it also leaves `cf.assert` ops that the tensors fit each other.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::memref::MemRefDialect", "::nnmlir::tile::TileDialect"];
}

def ConvertNNToGPUPass : Pass<"convert-nn-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Turns CTC, dropout and the GRU into kernels and their launches";
  let description = [{
    Accepts every `nn` op but the convolutions. Leaves per-thread code, as
    `convert-tile-to-gpu` does, in kernels that name their `tile.target`. The
    workspace is a `gpu.alloc` per part. A GRU's input projection stays a
    `tile.gemm`, with its schedule, for the passes that tile those.
  }];
  let options = [
    Option<"target", "target", "std::string", "\"gfx942\"", "The chip to compile for">,
    Option<"schedule", "schedule", "std::string", "", "Use this schedule, if it is legal">,
    Option<"singleKernel", "single-kernel", "bool", "false", "Use one kernel and no workspace">,
  ];
  let dependentDialects = [
    "::mlir::amdgpu::AMDGPUDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::ROCDL::ROCDLDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect", "::nnmlir::tile::TileDialect"];
}

def TilePrepareOperandsPass : Pass<"tile-prepare-operands", "::mlir::ModuleOp"> {
  let summary = "Orders and packs operands as each `tile.gemm`'s schedule asks";
  let description = [{
    Runs between `tile-schedule` and `tile-gemms`. For `gather` and `taps`, and
    for `pack` without TMA, it moves the channels inside the filter's taps. For
    `pack`, it launches a kernel that copies the filter to the workspace in the
    order of the reduction, and has the product read that copy, which `pack=2`
    widens to f16. For `merge`, the
    copy is block-diagonal, and the product gets fewer and wider groups; a
    filter's gradient is written in that form, and its blocks are copied back.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::scf::SCFDialect"];
}

def ConvertTileToGPUPass : Pass<"convert-tile-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Distributes tiles to waves and lanes";
  let description = [{
    Accepts kernels with a `tile.schedule`, each launched once, that hold one
    `tile.pipeline` and the `tile.store` of its result, or one `tile.direct`
    or `tile.sum_parts`.
    Leaves per-thread code in `arith`, `scf`, `vector`, `llvm` (for memory) and
    the chip's dialects. Kernels then take addresses, extents and TMA
    descriptors, which `tile.address` and `tile.tensor_map` make on the host.
  }];
  let dependentDialects = [
    "::mlir::amdgpu::AMDGPUDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::memref::MemRefDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::ROCDL::ROCDLDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"];
}

def ConvertKernelsToMiirPass : Pass<"convert-kernels-to-miir", "::mlir::ModuleOp"> {
  let summary = "Keeps one kernel, with the arguments that a Miir host passes";
  let description = [{
    Accepts one function whose launches, after `convert-tile-to-gpu`, pass only
    the `tile.address` of its arguments or of one `gpu.alloc`. Erases every
    launch and kernel but one, which gets the first kernel's name.

    That kernel then takes each of the function's arguments, used or not, and
    with `workspace` one more. Each is a pointer or, with `memrefs`, the fields
    of a `StridedMemRef5D`: two pointers and eleven `i32`, of which it reads the
    second pointer alone. The launch passes poison for what the kernel ignores.
  }];
  let options = [
    Option<"kernelId", "kernel-id", "unsigned", "0", "The launch to keep">,
    ListOption<"order", "order", "unsigned", "The function's arguments in the kernel's order, if that differs">,
    Option<"memrefs", "memrefs", "bool", "false", "Take memref descriptors, not bare pointers">,
    Option<"workspace", "workspace", "bool", "false", "Take a workspace after the tensors">,
  ];
  let dependentDialects = ["::mlir::LLVM::LLVMDialect"];
}

def ConvertKernelsToLLVMPass : Pass<"convert-kernels-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lowers distributed kernels to `llvm` with `rocdl` or `nvvm`";
  let description = [{
    Applies upstream's conversions in one go, with the chip and index width of
    the kernels' `tile.schedule` or `tile.target`, and keeps the argument
    attributes that upstream's own passes drop. Gives the module its
    `#rocdl.target` or `#nvvm.target`.
  }];
  let options = [
    Option<"codeObjectVersion", "code-object-version", "int", "5", "Of AMD code objects: 4, 5 or 6">,
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::math::MathDialect",
    "::mlir::NVVM::NVVMDialect", "::mlir::ROCDL::ROCDLDialect"];
}

def ConvertKernelsToBinaryPass : Pass<"convert-kernels-to-binary", "::mlir::ModuleOp"> {
  let summary = "Replaces each `gpu.module` by a `gpu.binary`";
  let description = [{
    Accepts modules in the `llvm` dialect with one target. Runs LLVM, and for
    AMD also lld, in this process; no toolkit is needed. The object is an HSA
    code object, with its kernels' register counts, or PTX.
  }];
  let options = [
    Option<"format", "format", "std::string", "\"binary\"", "Stop at llvm, asm or binary">,
  ];
}

#endif // NN_MLIR_CONVERSION_PASSES_TD

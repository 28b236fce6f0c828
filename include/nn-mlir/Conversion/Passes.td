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

def ConvertKernelsToLLVMPass : Pass<"convert-kernels-to-llvm", "::mlir::ModuleOp"> {
  let summary = "Lowers distributed kernels to `llvm` with `rocdl` or `nvvm`";
  let description = [{
    Applies upstream's conversions in one go, with the chip and index width of
    the kernels' `tile.schedule`, and keeps the argument attributes that
    upstream's own passes drop. Gives the module its `#rocdl.target` or
    `#nvvm.target`.
  }];
  let options = [
    Option<"codeObjectVersion", "code-object-version", "int", "5", "Of AMD code objects: 4, 5 or 6">,
  ];
  let dependentDialects = [
    "::mlir::cf::ControlFlowDialect", "::mlir::LLVM::LLVMDialect",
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

//===- Passes.h - Conversion passes -----------------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_PASSES_H
#define NN_MLIR_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace nnmlir {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nn-mlir/Conversion/Passes.h.inc"

/// Registers what convert-kernels-to-binary needs to reach LLVM IR.
void registerKernelTranslations(mlir::DialectRegistry &registry);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_PASSES_H

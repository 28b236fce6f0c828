//===- Pipeline.h - The passes, in order ------------------------*- C++ -*-===//

#ifndef NN_MLIR_COMPILER_PIPELINE_H
#define NN_MLIR_COMPILER_PIPELINE_H

#include "nn-mlir/Compiler/Compiler.h"

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace nnmlir {

/// The dialects that any stage uses.
void registerDialects(mlir::DialectRegistry &registry);

/// Registers each pass, and the whole pipeline as `nn-compile`.
void registerPasses();

/// Adds the passes that take a module from the `nn` dialect to `stage`. With
/// `miir`, its function must take the input, the filter and the output.
void buildPipeline(mlir::OpPassManager &passes, const CompileOptions &options,
                   Stage stage, const MiirEntry *miir = nullptr);

} // namespace nnmlir

#endif // NN_MLIR_COMPILER_PIPELINE_H

//===- Types.h - Element types in MLIR --------------------------*- C++ -*-===//

#ifndef NN_MLIR_DIALECT_UTILS_TYPES_H
#define NN_MLIR_DIALECT_UTILS_TYPES_H

#include "nn-mlir/Support/ElementType.h"
#include "nn-mlir/Support/Result.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace nnmlir {

mlir::Type toMlirType(mlir::MLIRContext *context, ElementType type);
std::optional<ElementType> toElementType(mlir::Type type);

/// Refuses a memref that kernels cannot address: one with an unknown element
/// type or a memory space, or one that is neither dense nor statically strided.
Status checkMemRef(mlir::MemRefType type);

/// Verifies an op that computes `destination` from its other operands. It may
/// not also read that, nor have an attribute that looks like a misspelt one of
/// its own.
mlir::LogicalResult verifyComputation(mlir::Operation *op,
                                      mlir::Value destination);

} // namespace nnmlir

#endif // NN_MLIR_DIALECT_UTILS_TYPES_H

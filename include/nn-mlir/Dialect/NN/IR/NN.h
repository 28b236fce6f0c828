//===- NN.h - The nn dialect ------------------------------------*- C++ -*-===//

#ifndef NN_MLIR_DIALECT_NN_IR_NN_H
#define NN_MLIR_DIALECT_NN_IR_NN_H

#include "nn-mlir/Problem/ConvProblem.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "nn-mlir/Dialect/NN/IR/NNDialect.h.inc"
#include "nn-mlir/Dialect/NN/IR/NNInterfaces.h.inc"

#define GET_OP_CLASSES
#include "nn-mlir/Dialect/NN/IR/NNOps.h.inc"

namespace nnmlir::nn {

/// The type of one of a problem's tensors.
mlir::MemRefType getTensorType(mlir::MLIRContext *context,
                               const ConvProblem &problem, TensorRole role);

/// Creates the op for a problem. `tensors` are the input, filter and output.
ConvOpInterface createConv(mlir::OpBuilder &builder, mlir::Location location,
                           const ConvProblem &problem,
                           mlir::ValueRange tensors);

} // namespace nnmlir::nn

#endif // NN_MLIR_DIALECT_NN_IR_NN_H

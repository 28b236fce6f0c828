//===- MIOpenDriver.h - MIOpenDriver command lines --------------*- C++ -*-===//

#ifndef NN_MLIR_PROBLEM_MIOPENDRIVER_H
#define NN_MLIR_PROBLEM_MIOPENDRIVER_H

#include "nn-mlir/Problem/ConvRequest.h"

namespace nnmlir {

/// Gives a request per direction in `-F`. A line with no command word is read
/// as rocMLIR reads it, as every type and layout that it leaves open.
Result<std::vector<ConvRequest>> parseDriverLine(std::string_view text);

/// A line that parses back to `problem`, but for the tensors' names and
/// alignments and the family of 8-bit floats. Refuses 16-bit operands with an
/// f32 result, for which there is no command word.
Result<std::string> printDriverLine(const ConvProblem &problem);

} // namespace nnmlir

#endif // NN_MLIR_PROBLEM_MIOPENDRIVER_H

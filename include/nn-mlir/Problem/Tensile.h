//===- Tensile.h - Tensile's convolution identifiers ------------*- C++ -*-===//

#ifndef NN_MLIR_PROBLEM_TENSILE_H
#define NN_MLIR_PROBLEM_TENSILE_H

#include "nn-mlir/Problem/ConvRequest.h"

namespace nnmlir {

/// A convolution in Tensile's notation.
struct TensileConv {
  std::string identifier;
  /// Input, filter, stride, dilation, start and end padding, each with the
  /// width first. May be empty when the identifier's keys give them.
  std::vector<int64_t> sizes;
  int64_t batch = 1;
  int64_t inChannels = 1;
  int64_t outChannels = 1;
  /// Of the operands. The result has the same, or i32 or f32 for 8-bit types.
  ElementType type = ElementType::F32;
};

Result<ConvProblem> fromTensile(const TensileConv &conv);

/// The same tensor with no strides or G of its own, if it lies in memory as a
/// format would put it. Axes of extent 1 may lie anywhere.
std::optional<ConvTensor> plainTensor(const ConvProblem &problem,
                                      TensorRole role);

/// Refuses a problem that the notation cannot express.
Result<TensileConv> toTensile(const ConvProblem &problem);

/// Reads "IDENTIFIER --sizes 12,9,... -n 2 -c 3 -k 5 --type f32".
Result<ConvRequest> parseTensileLine(std::string_view text);
std::string printTensileLine(const TensileConv &conv);

} // namespace nnmlir

#endif // NN_MLIR_PROBLEM_TENSILE_H

//===- ConvRequest.h - A convolution as a user asked for it -----*- C++ -*-===//

#ifndef NN_MLIR_PROBLEM_CONVREQUEST_H
#define NN_MLIR_PROBLEM_CONVREQUEST_H

#include "nn-mlir/Problem/ConvProblem.h"

namespace nnmlir {

/// One direction of one problem, with what its text said besides.
struct ConvRequest {
  /// Valid.
  ConvProblem problem;
  /// The text without comments or log prefix, and with any choices that it left
  /// open spelled out.
  std::string text;
  /// The user's x and y are the problem's output and input.
  bool transposed = false;
  /// The text said "fp8" without naming a family. `problem` has the OCP kinds
  /// until useFnuzFloats says otherwise.
  bool float8FollowsTarget = false;
  /// Empty unless the text names them.
  std::string target, kernelName;
  /// Parts of the text that have no effect, or not the one they seem to have.
  std::vector<std::string> notes;

  /// The direction in the user's terms.
  Direction askedDirection() const;
  /// Moves to the FNUZ kinds, if the text left the family to the target.
  void useFnuzFloats();
};

/// Names the tensors x, w and y, or dx, dw and dy where they are gradients.
void nameTensors(ConvRequest &request);

/// Reads a MIOpenDriver line, a Miir option string or a Tensile identifier with
/// its sizes. A MIOpenDriver line may stand for several requests.
Result<std::vector<ConvRequest>> parseProblem(std::string_view text);

} // namespace nnmlir

#endif // NN_MLIR_PROBLEM_CONVREQUEST_H

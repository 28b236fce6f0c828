//===- Contraction.h - Convolutions as contractions -------------*- C++ -*-===//
//
// Tensile's view: D = sum of A * B over indices that each have one stride per
// tensor. A, B and D are x, w and y; dy, w and dx; or x, dy and dw.
//
// The image (x or dx) is an overlapping view, indexed by an output position and
// a filter tap per spatial axis. Where it is D, terms that share an address add
// up; Tensile itself has no correct form of that direction.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_PROBLEM_CONTRACTION_H
#define NN_MLIR_PROBLEM_CONTRACTION_H

#include "nn-mlir/Problem/Tensile.h"

namespace nnmlir {

struct ContractionIndex {
  enum class Kind : uint8_t { Free, Batch, Bound };
  /// N, G, C, K; D, H, W for output positions; Z, Y, X for filter taps.
  char name = 'N';
  Kind kind = Kind::Free;
  bool operator==(const ContractionIndex &) const = default;
};

/// The padding of one spatial axis of the image, in elements of memory. `start`
/// is subtracted from the address, and terms outside the image are left out.
struct ContractionPadding {
  static constexpr int64_t kNoIndex = -1;
  int64_t positionIndex = 0;
  /// kNoIndex where the filter's extent is 1.
  int64_t tapIndex = kNoIndex;
  int64_t start = 0;
  int64_t end = 0;
  bool operator==(const ContractionPadding &) const = default;
};

/// Lists start at the fastest axis.
struct ContractionTensor {
  std::vector<int64_t> indices, sizes, strides;
  std::vector<ContractionPadding> padding;
  bool operator==(const ContractionTensor &) const = default;
};

struct Contraction {
  std::vector<ContractionIndex> indices;
  ContractionTensor a, b, d;
  bool operator==(const Contraction &) const = default;
};

/// The names of the contraction's indices in order: "WHKNYXC".
std::string contractionIndexNames(const ConvProblem &problem);

/// Refuses a problem whose strides in this form exceed 64 bits.
Result<Contraction> toContraction(const ConvProblem &problem);

std::string printContraction(const Contraction &contraction);

/// Checks that `given` computes `conv`, and names the first mismatch. It may
/// number and name its indices in any way.
Status checkContraction(const Contraction &given, const TensileConv &conv);

} // namespace nnmlir

#endif // NN_MLIR_PROBLEM_CONTRACTION_H

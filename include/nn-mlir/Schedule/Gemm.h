//===- Gemm.h - A matrix product over views ---------------------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_GEMM_H
#define NN_MLIR_SCHEDULE_GEMM_H

#include "nn-mlir/Problem/ConvProblem.h"
#include "nn-mlir/Schedule/View.h"

#include <array>
#include <optional>

namespace nnmlir {

/// C[batch, m, n] = sum over k of A[batch, m, k] * B[batch, n, k].
/// The three views have the same axes, with at least one of each GEMM role.
struct Gemm {
  View a, b, c;
  bool tf32 = false;
  /// What an epilogue reads beside each element of C, on the same axes.
  std::vector<View> fused;
  /// Empty, or per dimension of C the indices that each result starts. The rest
  /// are written as sums of 0. See Fill.h.
  std::vector<int64_t> fill;
  /// The epilogue's functions and divisions, which cost far more than its other
  /// ops.
  int64_t slowOps = 0;

  const std::vector<Axis> &axes() const { return a.axes; }
  /// A, B and C, then the fused ones.
  std::vector<View *> views();
  std::vector<const View *> views() const;
  /// The type of the sums.
  ElementType sumType() const {
    return isInteger(a.type) ? ElementType::I32 : ElementType::F32;
  }
};

/// The fused views that are as large as the result.
int64_t countResiduals(const Gemm &gemm);

/// The same product with A and B, and gemmM and gemmN, exchanged.
Gemm swapOperands(Gemm gemm);

/// Makes value i the old value `order[i]`.
template <typename T>
void permute(std::vector<T> &values, const std::vector<size_t> &order) {
  std::vector<T> original = values;
  for (size_t i = 0; i < order.size(); ++i)
    values[i] = original[order[i]];
}

/// The same product, whose axis i is the old axis `order[i]`.
Gemm permuteAxes(Gemm gemm, const std::vector<size_t> &order);

/// The dimension of A or B that clips a gemmK axis, or null. Such a dimension
/// depends on that axis and on batch axes alone, and can go out of bounds; each
/// batch then visits only the values that keep it in bounds.
const ViewDim *findClip(const Gemm &gemm, size_t axis);

/// Whether some clipped axis has a range that varies with the batch.
bool clipsByBatch(const Gemm &gemm);

/// How an axis's run-time extent follows from a tensor's:
/// (extent of `dim` + addend) / divisor, rounded down.
struct DynamicExtent {
  TensorRole tensor;
  size_t dim;
  int64_t addend = 0;
  int64_t divisor = 1;
};

/// A convolution as one GEMM.
struct ImplicitGemm {
  Gemm gemm;
  /// The tensors behind A, B and C.
  std::array<TensorRole, 3> tensors;
  /// Per axis; empty for a static one.
  std::vector<std::optional<DynamicExtent>> dynamicExtents;
};

Result<ImplicitGemm> toImplicitGemm(const ConvProblem &problem);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_GEMM_H

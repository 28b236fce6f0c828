//===- Naive.h - Views evaluated point by point, and drawn ------*- C++ -*-===//

#ifndef NN_MLIR_TEST_UNIT_SCHEDULE_NAIVE_H
#define NN_MLIR_TEST_UNIT_SCHEDULE_NAIVE_H

#include "../Problem/TestProblems.h"
#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/TensorMapPlan.h"

#include <functional>

namespace nnmlir {

/// A coordinate per axis.
using Point = std::vector<int64_t>;

/// The offset that stands for a read of 0, or a dropped write.
inline constexpr int64_t kOutside = -1;

void forEachPoint(const std::vector<int64_t> &extents,
                  const std::function<void(const Point &)> &visit);

int64_t indexAt(const ViewDim &dim, const Point &point);

/// In elements, or kOutside.
int64_t offsetAt(const View &view, const Point &point);

/// A matrix of a view: the flat positions along the batch and two sides.
struct Matrix {
  const View &view;
  AxisRole rowRole, columnRole;

  /// Past the end of a side, its outermost axis goes on counting.
  Point pointAt(int64_t batch, int64_t row, int64_t column) const;
  bool isWithin(AxisRole role, int64_t position) const;
  int64_t at(int64_t batch, int64_t row, int64_t column) const;
  /// Visits (batch, row, column) at the multiples of the steps.
  void forEach(int64_t rowStep, int64_t columnStep,
               const std::function<void(int64_t, int64_t, int64_t)> &) const;
};

/// What TMA brings to a place in the box at some coordinates.
int64_t loadedAt(const TensorMapPlan &map, const Point &coordinates,
                 int64_t place);

/// The view at a launch where the run-time extents are `excess` above typical.
/// `original` is the view from drawView that `view` was derived from.
View atLaunch(View view, const View &original, int64_t excess);

/// A small f16 view with gemmM, gemmK and perhaps batch axes: windows, reversed
/// axes, padding, gaps and run-time extents.
View drawView(ProblemDrawer &drawer);

std::string describe(const View &view);
std::string describe(const ConvProblem &problem);

/// The GEMM of a problem in text.
Gemm gemmOf(std::string_view problem);

} // namespace nnmlir

#endif // NN_MLIR_TEST_UNIT_SCHEDULE_NAIVE_H

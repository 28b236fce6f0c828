//===- DepthwiseShape.h - The sides of a depthwise layer --------*- C++ -*-===//
//
// The matrix cores take a 16-bit depthwise layer by bands, diagonals or stacks.
// Each gives a workgroup some channels, and tiles of their images, rows and
// columns.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_DEPTHWISESHAPE_H
#define NN_MLIR_SCHEDULE_DEPTHWISESHAPE_H

#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/View.h"
#include "nn-mlir/Target/Chip.h"

#include <array>
#include <cstdlib>

namespace nnmlir {

/// Of an element of the planes.
inline constexpr int64_t kPlanarBytes = 2;

/// A value for each side of a tile.
template <typename T>
using PerSide = std::array<T, 4>;
inline constexpr size_t kChannels = 0, kImages = 1, kRows = 2, kColumns = 3;
inline constexpr PerSide<size_t> kTileSides = {kChannels, kImages, kRows,
                                               kColumns};

struct TileSide {
  size_t axis = 0;
  int64_t size = 1;
  /// Whether one tile takes all of the axis.
  bool isWhole = false;

  /// Rows and columns have a window on the image. Its taps go by their rank,
  /// which ascends with the index that they read.
  size_t tapAxis = 0;
  int64_t taps = 1, stride = 1, dilation = 1;
  /// The index that the first pixel's first tap reads.
  int64_t lowest = 0;

  int64_t gap() const { return std::abs(dilation); }
  int64_t span() const { return (taps - 1) * gap() + 1; }
  template <typename T>
  T tapOf(const T &rank) const {
    return dilation < 0 ? T(taps - 1) - rank : rank;
  }
};

/// What a depthwise product's views and axes stand for.
struct DepthwiseShape {
  /// Among A, B and C. `pixels` has the result, or its gradient.
  size_t image = 0, pixels = 0, filter = 0;
  PerSide<TileSide> sides;

  bool reduces() const { return filter == 2; }
  /// Along some sides together, with the typical extents of any of the views.
  int64_t countTiles(const View &view,
                     std::initializer_list<size_t> along) const;
  int64_t taps() const { return sides[kRows].taps * sides[kColumns].taps; }
};

/// Takes views as planDirect does. Each side has the size 1.
Result<DepthwiseShape> findDepthwiseShape(const View &a, const View &b,
                                          const View &c);
/// The same, with the sizes of the schedule's block.
Result<DepthwiseShape> findDepthwiseTile(const View &a, const View &b,
                                         const View &c,
                                         const Schedule &schedule);

struct DepthwisePlan : DepthwiseShape {
  /// The tiles, or steps, that the workgroups of some channels share out, with
  /// the typical extents.
  int64_t turns = 0;
  int64_t registers = 0, threads = 0, sharedBytes = 0;
  /// The workgroups that a compute unit is to hold at once.
  int64_t resident = 1;

  /// Those that it has room for, with up to so many threads in all.
  int64_t countResident(const Chip &chip, int64_t mostThreads) const;
};

/// The waves with so many registers each that a compute unit has room for.
int64_t wavesThatFit(const Chip &chip, int64_t registers);

/// The widest aligned vector along a dimension that divides `multiple`.
int64_t vectorAlong(const View &view, const ViewDim &along, int64_t multiple);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_DEPTHWISESHAPE_H

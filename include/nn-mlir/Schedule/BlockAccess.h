//===- BlockAccess.h - How a block reads or writes a view -------*- C++ -*-===//
//
// A thread of a direct kernel takes a block of every axis. Where its elements
// are neighbours in memory, it accesses them as aligned vectors, whichever axes
// make them so: a window's taps and pixels, a stride's phases, or the taps of
// several groups.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_BLOCKACCESS_H
#define NN_MLIR_SCHEDULE_BLOCKACCESS_H

#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/View.h"

#include <optional>

namespace nnmlir {

/// Positions count elements in memory. They are 0 where a block's start would
/// be if its dimension had no offset, which is aligned for `vector`.
struct BlockVectors {
  /// The most elements in one access.
  int64_t vector = 1;
  /// The dimensions that a vector runs through, innermost first. Every block
  /// takes all of them whole but the last.
  std::vector<size_t> dims;
  /// The first and the last position that a block needs.
  int64_t lowest = 0, highest = 0;

  /// The first position and the width of the access that holds a position.
  /// Those at the ends are no wider than they need be.
  std::pair<int64_t, int64_t> around(int64_t position) const;
};

struct BlockAccess {
  BlockVectors vectors;
  /// Per dimension, whether an index can be out of bounds, in blocks that
  /// overhang too.
  std::vector<bool> checked;
  /// The accesses, the registers that they fill, and the elements needed. With
  /// a slide, those of one step.
  int64_t count = 1, words = 1, elements = 1;
  /// Whether blocks start only at multiples of the schedule's.
  bool isOnGrid = true;
};

/// For single elements around any point.
inline BlockAccess scatteredAccess(const View &view) {
  return {.checked = std::vector(view.dims.size(), true), .isOnGrid = false};
}

BlockAccess planAccess(const View &view, const Schedule &schedule,
                       bool written);

/// Whether the last block along an axis can reach past its extent.
bool overhangs(const Axis &axis, int64_t block);

/// How many points of a block's straight code can lie on an axis.
int64_t pointsAlong(const View &view, const Schedule &schedule, size_t axis);

/// Sets `indices` to what those points add to a dimension, in order. Windows
/// overlap, so there can be fewer of them than points.
void findIndices(const View &view, const ViewDim &dim, const Schedule &schedule,
                 std::vector<int64_t> &indices);

/// The values that a dimension's index, less its offset, has where blocks
/// start.
struct BlockStarts {
  int64_t lowest = 0, highest = 0;
  /// They are all multiples of this.
  int64_t step = 0;
};
/// Empty unless they, and the dimension's extent, are static, and no slide
/// moves it.
std::optional<BlockStarts> findStarts(const View &view, const ViewDim &dim,
                                      const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_BLOCKACCESS_H

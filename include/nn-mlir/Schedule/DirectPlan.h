//===- DirectPlan.h - Kernels with no matrix product ------------*- C++ -*-===//
//
// A depthwise convolution is a batch of matrix-vector products, and tiles of it
// would share next to nothing. Instead each thread takes a small block of every
// axis, loads what the block reads once, and multiplies in registers. Lanes run
// along whichever axis is contiguous, the batch included. Where a long
// reduction leaves few blocks, as in a weight gradient, threads share them.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_DIRECTPLAN_H
#define NN_MLIR_SCHEDULE_DIRECTPLAN_H

#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/View.h"

#include <array>
#include <optional>

namespace nnmlir {

/// How a thread's block reads or writes one view.
struct BlockAccess {
  /// One access takes `vector` elements along `vectorDim`.
  int64_t vector = 1;
  size_t vectorDim = 0;
  /// Per dimension, whether an index can be out of bounds, in blocks that
  /// overhang too.
  std::vector<bool> checked;
  int64_t count = 1;
};

struct DirectPlan {
  /// Stands, in `digits`, for the part of a split reduction.
  static constexpr size_t kPart = SIZE_MAX;

  /// Of A, B and C.
  std::array<BlockAccess, 3> accesses;
  /// The axes whose blocks a thread's number counts, the fastest first.
  std::vector<size_t> digits;
  /// Whether the sharers of a block are neighbouring threads. Otherwise the
  /// workgroup's blocks are.
  bool sharersAdjoin = false;
  /// Per block.
  int64_t sums = 1, multiplies = 1;
  int64_t registers = 0;
  int64_t threads = 0, sharedBytes = 0;
};

/// Whether the last block along an axis can reach past its extent.
bool overhangs(const Axis &axis, int64_t block);

/// The values that a dimension's index, less its offset, has where blocks
/// start.
struct BlockStarts {
  int64_t lowest = 0, highest = 0;
  /// They are all multiples of this.
  int64_t step = 0;
};
/// Empty unless they, and the dimension's extent, are static.
std::optional<BlockStarts> findStarts(const View &view, const ViewDim &dim,
                                      const std::vector<int64_t> &block);

/// Per axis, the most elements that one access can take along it.
std::vector<int64_t> axisVectors(const View &view);
/// How blocks access a view with those `vectors`.
BlockAccess planAccess(const View &view, const std::vector<int64_t> &vectors,
                       const std::vector<int64_t> &block);
/// That of A, B and C.
using DirectViews = std::array<std::vector<int64_t>, 3>;

/// Takes views as they are, not simplified; `c` may have the part as one more
/// axis.
Result<DirectPlan> planDirect(const View &a, const View &b, const View &c,
                              const DirectViews &vectors,
                              const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_DIRECTPLAN_H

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

#include "nn-mlir/Schedule/BlockAccess.h"
#include "nn-mlir/Schedule/SlabPlan.h"

#include <array>
#include <optional>

namespace nnmlir {

/// The most that a block takes of an axis along which it does not slide.
inline constexpr int64_t kMaxUnrolled = 32;

/// A window's rows overlap, so a block that walks down an image need load and
/// unpack each row only once. A step takes the next rows of the windowed
/// operand, and multiplies them by all the taps. A tap's products belong to the
/// block's row of some steps ago: its lag. So the thread keeps that many rows,
/// of unfinished sums or, where the axis is summed over, of the other operand.
/// The filter, or its gradient, stays in registers throughout.
struct SlidePlan {
  size_t axis = 0;
  bool reduces = false;
  /// 0 for A or 1 for B, and the dimension of it that the axis moves.
  size_t windowed = 0, dim = 0;
  /// How far a step moves that dimension, and the least that a tap does.
  int64_t stride = 1, lowest = 0;
  /// The number of lags.
  int64_t depth = 1;

  size_t other() const { return 1 - windowed; }
  /// Of a point, by what it adds to the windowed operand's dimensions.
  int64_t lagOf(const std::vector<int64_t> &offsets) const {
    return (offsets[dim] - lowest) / stride;
  }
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
  std::optional<SlidePlan> slide;
  std::optional<SlabPlan> slabs;
  /// Per block, or per step of a slide, as are the accesses.
  int64_t sums = 1, multiplies = 1;
  int64_t registers = 0;
  int64_t threads = 0, sharedBytes = 0;

  int64_t depth() const { return slide ? slide->depth : 1; }
};

/// Takes views as they are, not simplified; `c` may have the part as one more
/// axis.
Result<DirectPlan> planDirect(const View &a, const View &b, const View &c,
                              const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_DIRECTPLAN_H

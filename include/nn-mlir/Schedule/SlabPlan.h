//===- SlabPlan.h - Planes that pass through shared memory ------*- C++ -*-===//
//
// In NCHW, the lanes of a direct kernel can access only single elements of odd
// lines, and store parts of sectors. But the planes of neighbouring groups lie
// end to end: a *slab*. A workgroup copies one to or from shared memory as it
// lies, in chunks of 16 bytes, and its threads take their blocks there.
//
// In a forward pass or a data gradient, a workgroup has one slab of the image
// and one of the result. In a weight gradient it loops over the images, with a
// slab of each operand.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_SLABPLAN_H
#define NN_MLIR_SCHEDULE_SLABPLAN_H

#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/View.h"

#include <array>
#include <optional>

namespace nnmlir {

/// Shared memory starts with a chunk of zeros.
struct SlabPlan {
  /// The axis of the groups.
  static constexpr size_t kGroups = 0;

  /// That of the images, unless there is only one.
  std::optional<size_t> images;
  /// Of A, B and C: what one group has, or 0 for the filter or its gradient,
  /// and where the slab is. That starts as far into a chunk as in its tensor.
  std::array<int64_t, 3> groupBytes = {}, offsetBytes = {};
  int64_t endBytes = 0;

  bool sumsImages() const { return groupBytes[2] == 0; }
  int64_t allGroupBytes() const {
    return groupBytes[0] + groupBytes[1] + groupBytes[2];
  }
  /// Their number counts the slabs fastest, then the images or the parts.
  template <typename T>
  T countWorkgroups(const Schedule &schedule, auto extentOf) const {
    return ceilDiv(extentOf(kGroups), schedule.slab) *
           (images && !sumsImages() ? extentOf(*images) : T(schedule.splits));
  }
};

/// Whether C is the filter, or its gradient, and B has planes.
inline bool writesFilter(const View &b, const View &c) {
  return c.elementCount() < b.elementCount();
}

/// Takes views as planDirect does.
Result<SlabPlan> planSlabs(const View &a, const View &b, const View &c,
                           const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_SLABPLAN_H

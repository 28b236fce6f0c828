//===- LookAhead.h - Steps that reach the L2 cache early --------*- C++ -*-===//
//
// With `ahead`, the workgroups that share a tile of the larger operand take
// turns to bring a later step of it into the L2 cache. Where TMA loads that
// operand, they ask for the same boxes. Where threads gather it from planes, a
// step's channels are one run of memory in each image, and the tiles of an
// image each ask for their share of that run.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_LOOKAHEAD_H
#define NN_MLIR_SCHEDULE_LOOKAHEAD_H

#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/View.h"

#include <optional>

namespace nnmlir {

struct PlaneRuns {
  /// The positions of the side in one image.
  int64_t pixels = 1;
  /// From channel to channel, and from a plane's first pixel to past its last.
  int64_t strideBytes = 0, planeBytes = 0;

  /// The whole chunks that so many channels span.
  template <typename T>
  T chunksOf(const T &channels) const {
    return (channels * strideBytes + (planeBytes - strideBytes)) / kChunkBytes;
  }
};

struct LookAhead {
  /// That of the larger operand.
  AxisRole side = AxisRole::GemmM;
  int64_t steps = 0;
  std::optional<PlaneRuns> runs;
};

/// Takes the simplified views of A and B, and whether threads load each.
Result<LookAhead> planLookAhead(const View &a, const View &b, bool gathersA,
                                bool gathersB, const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_LOOKAHEAD_H

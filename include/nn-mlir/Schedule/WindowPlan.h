//===- WindowPlan.h - An image that stays as it lies ------------*- C++ -*-===//
//
// wgmma reads shared memory only in aligned rows, but A may also come from
// registers. So with `window`, the image of a weight gradient is copied as it
// lies in its planes, 16 aligned bytes at a time, and each thread that
// multiplies picks its own pixels from that. A plane's alignment, a stride, the
// taps along a line and their padding then cost the copy nothing.
//
// A row of shared memory is a window on one channel's segments, which are its
// planes or its lines, laid end to end in slots of whole chunks. The pixels of
// a slot start as far into its first chunk as they do in memory: the skew.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_WINDOWPLAN_H
#define NN_MLIR_SCHEDULE_WINDOWPLAN_H

#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/View.h"

#include <array>

namespace nnmlir {

/// Distances are in elements, which have 16 bits.
struct WindowPlan {
  /// The elements of one copy, and the channels of a box. Each warpgroup
  /// has one, with all the taps along a line.
  static constexpr int64_t kChunk = 8, kChannels = 64;

  /// The axes along a line and across the rows of a box, and the line's
  /// dimension.
  size_t pixel = 0, channel = 0, line = 0;
  /// A thread takes pixels in pairs. These are the words that a pair's taps
  /// read, from where the line's index would be with no offset, ascending.
  std::vector<int64_t> words;
  /// Per tap, the two elements among those words.
  std::vector<std::array<int64_t, 2>> picks;

  /// The reduction's positions in a segment, and the length of its slot.
  int64_t segmentPixels = 1, slot = 0;
  /// A position's place in the slots is the sum of each weight times the
  /// position over its divisor.
  struct Term {
    int64_t divisor, weight;
  };
  std::vector<Term> terms;
  /// The most that a pair's words reach past its place.
  int64_t reach = 0;
  /// The chunks of a row, and from one row to the next.
  int64_t chunks = 0, pitch = 0;

  int64_t boxBytes() const { return kChannels * pitch * kChunk * 2; }
};

/// Takes A, simplified, from a GEMM that arrangeForFan has had.
Result<WindowPlan> planWindow(const View &view, const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_WINDOWPLAN_H

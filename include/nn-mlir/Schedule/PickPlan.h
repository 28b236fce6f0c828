//===- PickPlan.h - An image that threads pick from planes ------*- C++ -*-===//
//
// In NCHW, the pixels of a tile and all their taps lie in one short stretch of
// each channel's planes. Two warps copy that stretch to a row of shared memory
// as it lies, in aligned chunks of 16 bytes. The threads that multiply then
// read their own elements of A from the rows, so a stride, a tap or an odd line
// is only another address, and no line is padded.
//
// A row has the planes of consecutive images at a fixed pitch. A *place* counts
// bytes along it, from the first plane that the tile touches. Where a channel's
// planes start within a chunk, its row starts as far into one.
//
// The rows have a ring of their own, whose buffers last for all the taps. A
// stage of the other ring has the filter for one tap.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_PICKPLAN_H
#define NN_MLIR_SCHEDULE_PICKPLAN_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"

namespace nnmlir {

struct PickPlan {
  static constexpr int64_t kChunkBytes = 16, kCopyingWarps = 2;

  /// The axis of the channels.
  size_t channels = 0;
  /// Per dimension, its stride if it lies within a plane, and else 0. A plane
  /// is only a line where a stride skips lines that are aligned alike.
  std::vector<int64_t> planeStrideBytes;
  /// The rows of A that a plane has.
  int64_t planePixels = 1;
  int64_t planeBytes = 0, pitchBytes = 0, channelStrideBytes = 0;
  /// A sector where that is possible, and else a chunk: cp.async is slower
  /// where an element lies otherwise within a sector than in the tensor.
  int64_t alignedBytes = 0;

  struct Tap {
    /// From the first tap: in a row, and along each dimension.
    int64_t bytes = 0;
    std::vector<int64_t> distances;
    /// Whether some pixel finds it outside the image.
    bool meetsPadding = false;
  };
  std::vector<Tap> taps;
  /// A tile reads from so far past the place of its first pixel to so far past
  /// that of its last.
  int64_t firstBytes = 0, lastBytes = 0;
  /// The most that a row has, and the mean that a tile copies.
  int64_t chunks = 0;
  double copiedChunks = 0;

  /// A word of a fragment has `perWord` channels, and four lanes have
  /// neighbouring words. These are the distances between the rows of a word, of
  /// those lanes, and of one such group and the next.
  int64_t perWord = 0, halfBytes = 0, laneBytes = 0, groupBytes = 0;
  /// An estimate of the turns that the banks take for a warp's read.
  double turns = 1;

  int64_t skewBytes(int64_t channel) const {
    return channel * channelStrideBytes % alignedBytes;
  }
  /// Where a channel's row has the first place that is copied.
  int64_t rowBytes(int64_t channel) const {
    return channel % perWord * halfBytes + channel / perWord % 4 * laneBytes +
           channel / (4 * perWord) * groupBytes;
  }
};

/// Takes a GEMM in gatherAxisOrder. Makes the channels the outermost axis of
/// the reduction, and pads them to whole steps.
void arrangeForPicks(Gemm &gemm, const Schedule &schedule);

/// Takes the simplified view of A.
Result<PickPlan> planPicks(const View &image, const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_PICKPLAN_H

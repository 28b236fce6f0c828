//===- PlaneRows.h - A tile's stretch of each channel -----------*- C++ -*-===//
//
// In NCHW, the pixels of a tile and all their taps lie in one short stretch of
// each channel's planes. Shared memory can hold that as it lies, in a row for
// each channel. Rows then move in aligned chunks of 16 bytes, and a stride, a
// tap or an odd line is only another address to the threads that use them.
//
// A row has the planes of consecutive images at a fixed pitch. A *place* counts
// bytes along it, from the first plane that the tile touches. Where a channel's
// planes start within a chunk, its row starts as far into one: its skew.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_PLANEROWS_H
#define NN_MLIR_SCHEDULE_PLANEROWS_H

#include "nn-mlir/Schedule/View.h"
#include "nn-mlir/Support/Result.h"

#include <numeric>

namespace nnmlir {

struct PlaneRows {
  /// The axis of the channels.
  size_t channels = 0;
  /// Per dimension, its stride if it lies within a plane, and else 0. A plane
  /// is only a line where a stride skips lines that are aligned alike.
  std::vector<int64_t> planeStrideBytes;
  /// The pixels that a plane has.
  int64_t planePixels = 1;
  int64_t planeBytes = 0, pitchBytes = 0, channelStrideBytes = 0;
  /// What skews are taken modulo. For an operand that is a sector if possible:
  /// cp.async is slower where an element lies otherwise within one than in the
  /// tensor.
  int64_t alignedBytes = 0;

  /// The neighbouring pixels that a thread takes, and how far apart they are.
  int64_t run = 1, pixelBytes = 0;
  /// Every run starts so far past a multiple of so many bytes, in every row.
  int64_t runSkewBytes = 0, runAlignedBytes = 0;

  struct Tap {
    /// From the first tap of the run's first pixel: in a row, and along each
    /// dimension.
    int64_t bytes = 0;
    std::vector<int64_t> distances;
    /// 0 if no run finds it outside the plane. Taps that leave it together have
    /// the same bit.
    int32_t bit = 0;
  };
  /// Those of each pixel of a run in turn.
  std::vector<Tap> taps;
  /// The taps with these bits are outside the plane if the element is that lies
  /// so far along a dimension.
  struct Edge {
    size_t dim;
    int64_t distance;
    int32_t bits;
  };
  std::vector<Edge> edges;
  /// A tile reaches from so far past the place of its first pixel to so far
  /// past that of its last.
  int64_t firstBytes = 0, lastBytes = 0;
  /// The most that a row has, and the mean that a tile copies.
  int64_t chunks = 0;
  double copiedChunks = 0;

  /// Four lanes have `perLane` channels each. These are the distances between
  /// the rows of a lane, of those lanes, and of one such group and the next.
  int64_t perLane = 0, halfBytes = 0, laneBytes = 0, groupBytes = 0;
  /// An estimate of the turns that the banks take for a warp's access.
  double turns = 1;

  int64_t tapCount() const { return std::ssize(taps) / run; }
  const Tap &tapOf(int64_t pixel, int64_t tap) const {
    return taps[pixel * tapCount() + tap];
  }
  /// The turns that the banks take where each lane reads so much of its run.
  int64_t turnsToRead(int64_t bytes) const;

  template <typename T>
  T skewBytes(const T &channel) const {
    return channel * (channelStrideBytes % alignedBytes) % alignedBytes;
  }
  int64_t mostSkewBytes() const {
    return alignedBytes - std::gcd(alignedBytes, channelStrideBytes);
  }
  /// Where a channel's row has the first place that is copied.
  template <typename T>
  T rowBytes(const T &channel) const {
    return channel % perLane * halfBytes + channel / perLane % 4 * laneBytes +
           channel / (4 * perLane) * groupBytes;
  }
};

/// Takes a simplified view whose pixels are along gemmM. The first axis of
/// `role` is the channels, and the others are the taps: for a result, the
/// residues of a stride.
Result<PlaneRows> planRows(const View &view, AxisRole role, int64_t tile,
                           int64_t taps, int64_t run = 1);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_PLANEROWS_H

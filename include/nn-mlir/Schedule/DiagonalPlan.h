//===- DiagonalPlan.h - Depthwise layers in channels last -------*- C++ -*-===//
//
// mma.sync can take channels as they lie, side by side, if the other factor is
// diagonal in them. That wastes most products, and is still faster than scalar
// instructions, which must widen each factor first. Unlike bands, it needs no
// transposition, so cp.async can do the loads.
//
// - Forward and for the data gradient, a row of A has the window of a *strip*
//   of 4 pixels, in 2 channels. B is a band of 2x2 diagonal matrices.
// - For the weight gradient, A has 8 channels of two taps, and B those of the
//   result's gradient, for 16 pixels. The diagonals of their product are sums.
//
// Either way an instruction serves a *set* of 128 results, or elements of their
// gradient. A workgroup takes one row of its tile's images at a step, and a
// ring in shared memory has the rows that are on their way. Each is read once:
// a warp keeps the sums, or the gradient, of every row whose window covers it.
//
// The tiles are stacked on top of each other, with their padding between them.
// Each workgroup takes an equal run of that stack's steps.
//
// A zero would turn a NaN or an infinity into a NaN beyond its window. So a sum
// that ends as a NaN is taken again by scalar instructions.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_DIAGONALPLAN_H
#define NN_MLIR_SCHEDULE_DIAGONALPLAN_H

#include "nn-mlir/Schedule/DepthwiseShape.h"

#include <numeric>

namespace nnmlir {

inline constexpr int64_t kChunkChannels = 8, kStripPixels = 4;

/// One row of a tile's images in shared memory. A *place* has the chunks of one
/// pixel.
struct DiagonalRow {
  /// What is copied of each image, and of them all.
  int64_t columns = 0, pixels = 0;
  /// The phases of a stride lie apart, so that the pixels that one tap reads
  /// for a set are in neighbouring places.
  int64_t stride = 1, imagePlaces = 0, phasePlaces = 0;
  int64_t chunks = 0;

  int64_t bytes() const { return stride * phasePlaces * chunks * kChunkBytes; }
  /// A chunk of any 8 neighbouring places fills the banks once.
  template <typename T>
  T bytesTo(const T &image, const T &column, const T &chunk) const {
    T place =
        column % stride * phasePlaces + image * imagePlaces + column / stride;
    int64_t mixed = std::gcd<int64_t>(chunks, 8);
    return (place * chunks + (chunk ^ place / (8 / mixed) % mixed)) *
           kChunkBytes;
  }
};

struct DiagonalPlan : DepthwisePlan {
  DiagonalRow imageRow, pixelRow;
  /// A warp's sets. Forward they differ in their channels, and otherwise in
  /// their pixels.
  int64_t sets = 1;
  /// The warps that have the same channels.
  int64_t sharers = 1;
  /// Forward, the runs of 4 columns that make up a strip's window, by their
  /// first. Those of a run are a stride apart.
  std::vector<int64_t> runs;
  /// The ring starts shared memory. A stage has the image's rows of a step, and
  /// then any gradient's. Two rows of results follow, and then the filter.
  int64_t stageBytes = 0, resultOffset = 0, filterOffset = 0;

  int64_t warpChannels() const { return reduces() ? kChunkChannels : 2 * sets; }
  int64_t warpPixels() const { return 128 * sets / warpChannels(); }
  int64_t chunks() const { return imageRow.chunks; }
  int64_t passes(const DiagonalRow &row) const {
    return ceilDiv(row.pixels * chunks(), threads);
  }
  /// The steps that a window's last row comes after its first.
  int64_t lag() const {
    return (sides[kRows].span() - 1) / sides[kRows].stride;
  }
  /// The products for a set and a row of the filter. Each takes two runs, or
  /// two taps.
  int64_t pairs() const {
    return ceilDiv(reduces() ? sides[kColumns].taps : std::ssize(runs), 2);
  }

  /// The steps from one tile of the stack to the next, for so many rows of
  /// pixels and of the image. The padding below one is that above the next.
  template <typename T>
  T stepsPerTile(const T &pixelRows, const T &imageRows) const {
    using std::max, std::min;
    const TileSide &rows = sides[kRows];
    T needed = max(imageRows - rows.lowest,
                   (pixelRows - 1) * rows.stride + rows.span() + rows.lowest);
    return min(pixelRows + lag(),
               max(pixelRows, ceilDiv(max(needed, T(0)), rows.stride)));
  }
};

/// Refuses a view of an epilogue that differs from pixel to pixel. It may have
/// the result's memory, and so be gone when a sum is taken again.
Status checkFusedWithDiagonals(const View &fused, const DepthwiseShape &shape);

Result<DiagonalPlan> planDiagonals(const View &a, const View &b, const View &c,
                                   const Schedule &schedule, const Chip &chip,
                                   const Instruction &instruction);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_DIAGONALPLAN_H

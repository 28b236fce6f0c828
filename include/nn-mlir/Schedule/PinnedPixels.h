//===- PinnedPixels.h - Tiles of one pixel of many images -------*- C++ -*-===//
//
// On a small plane, many of a filter's taps meet padding: 18% of a 3x3 filter's
// at 7x7. A tile that has the same pixel of many images can leave them all out.
// So `pin` makes batch axes of the pixels, which clips the taps (see findClip).
//
// Tiles then differ in length. They go by regions of the plane, the longest
// first, so that the short ones even out the last round.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_PINNEDPIXELS_H
#define NN_MLIR_SCHEDULE_PINNEDPIXELS_H

#include "nn-mlir/Schedule/Gemm.h"

namespace nnmlir {

inline constexpr int64_t kMaxPinnedAxes = 3, kMaxPinnedExtent = 256;

/// The product with batch axes for the outermost `count` axes of pixels whose
/// taps meet padding.
Result<Gemm> pinPixels(Gemm gemm, int64_t count);

/// A box of pixels, which may wrap round the ends of the axes.
struct PixelRegion {
  struct Span {
    size_t axis;
    int64_t first, count;
  };
  /// One for each pinned axis, the outermost first.
  std::vector<Span> spans;
  int64_t pixels = 1;
  /// The mean share of the filter's taps that its pixels keep.
  double keptShare = 1;
};

/// These cover the plane, in the order of their tiles. Takes a GEMM from
/// pinPixels, or applySchedule with `pin`.
std::vector<PixelRegion> listRegions(const Gemm &pinned);

/// Of all their pixels.
int64_t countPixels(const std::vector<PixelRegion> &regions);

/// The mean share of the taps in the tiles of the first of so many units, which
/// take the tiles in turn. One unit has the mean of them all.
double keptShare(const std::vector<PixelRegion> &regions, int64_t tilesPerPixel,
                 int64_t units);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_PINNEDPIXELS_H

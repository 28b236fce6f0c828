//===- Halo.h - Taps that share a tile of pixels ----------------*- C++ -*-===//
//
// At stride 1, the rows that one tap of a filter reads are those of the tap
// before, moved on by a few. So one tile with a margin serves all taps along an
// axis, and each tap's reads start at another row of it. For that to hold
// across the end of a line, the line gets extra pixels, whose sums are dropped.
//
// Those taps become the innermost axis of the reduction, and a step takes all
// of them for one row of channels.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_HALO_H
#define NN_MLIR_SCHEDULE_HALO_H

#include "nn-mlir/Schedule/Gemm.h"

namespace nnmlir {

/// How many taps can share a tile; 1 if none can.
int64_t sharedTaps(const Gemm &gemm);

/// Pads the lines, and the channels to rows of `width`, and makes those taps
/// the last axis of the reduction.
void arrangeForHalo(Gemm &gemm, int64_t width);

/// What a step loads of one operand, and where each tap finds its rows.
struct HaloOperand {
  /// Its reduction has no taps. The filter has them on the side that it lacks.
  View view;
  /// The image has one tile with `margin` more rows; the filter one per tap.
  bool isImage = false;
  int64_t margin = 0;
  /// From one tap's first row of the image to the next one's; may be negative.
  int64_t rowsPerTap = 0;
  /// Rows of the margin that no tap reads, and that align the tile's start.
  int64_t skew = 0;

  /// The row of the tile at which a tap starts.
  int64_t firstRow(int64_t tap) const {
    return tap * rowsPerTap + (rowsPerTap < 0 ? margin : skew);
  }
};

/// Takes a simplified view of a GEMM from arrangeForHalo.
Result<HaloOperand> planHalo(const View &view, AxisRole side, int64_t taps);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_HALO_H

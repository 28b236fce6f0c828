//===- Halo.h - Taps that share a tile of pixels ----------------*- C++ -*-===//
//
// At stride 1, the rows that one tap of a filter reads are those of the tap
// before, moved on by a few. So one tile with a margin serves all taps along an
// axis, and each tap's reads start at another row of it. For that to hold
// across the end of a line, the line gets extra pixels, whose sums are dropped.
// The taps along a second axis can join them, with a margin of whole lines. At
// a larger stride, each phase of the stride has a tile of its own.
//
// Those taps become the innermost axes of the reduction, and a step takes all
// of them for one row of the other axes.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_HALO_H
#define NN_MLIR_SCHEDULE_HALO_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"

namespace nnmlir {

/// The counts of taps that a halo can have: along one axis, along two, and so
/// on. Axes at stride 1 come first.
std::vector<int64_t> haloSizes(const Gemm &gemm);
/// The axes of so many taps; empty if that is none of the haloSizes.
std::vector<size_t> haloAxes(const Gemm &gemm, int64_t taps);

/// Pads the lines, and makes the taps the last axes of the reduction. Unless
/// threads gather, it also pads the channels to whole rows.
void arrangeForHalo(Gemm &gemm, const Schedule &schedule);

/// What the lines of an image are padded to, where each pixel has so many
/// results in `c`.
int64_t haloLine(const View &image, size_t pixel, const View &c,
                 int64_t results);

/// What a step loads of one operand, and where each tap finds its rows.
struct HaloOperand {
  /// Its reduction has no taps. The side that the operand lacks counts its
  /// tiles: one per tap of the filter, or per phase of the image.
  View view;
  int64_t copies = 1;
  bool isImage = false;
  /// The rows that each tile of the image has beyond the result's.
  int64_t margin = 0;

  /// The tile that a tap reads, and the row at which it starts.
  struct Place {
    int64_t copy, row;
  };
  std::vector<Place> places;
  /// The copy of a tap that has no products.
  static constexpr int64_t kMissing = -1;
  int64_t firstRow(int64_t tap) const { return places[tap].row; }
};

/// Takes a simplified view of a GEMM from arrangeForHalo.
Result<HaloOperand> planHalo(const View &view, AxisRole side, int64_t taps);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_HALO_H

//===- TapFan.h - Taps that share a load of pixels --------------*- C++ -*-===//
//
// A weight gradient sums over pixels, and each tap along a line reads those of
// its neighbour, moved on by a few. So threads that gather load each pixel
// once, and write it to the box of every tap: to another row in each, and as 0
// where that row belongs to another line. Unlike a halo, this multiplies no
// pixel by the zeros of padding, so a NaN reaches only the taps that meet it.
//
// The channels are cut into boxes, and a tile has all the taps of each. Where
// TMA loads those, see TapShift.h.
//
// Without copy=tma, the taps share a thread's strip of one line; see Strips.h.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_TAPFAN_H
#define NN_MLIR_SCHEDULE_TAPFAN_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/Strips.h"

namespace nnmlir {

/// The taps that can share their loads in a GEMM whose axes are in
/// gatherAxisOrder, or 1. They lie on gemmN.
int64_t fanTaps(const Gemm &gemm);

/// The channels of a box.
int64_t fanWidth(const Schedule &schedule);

/// Cuts the channels, and for planFan pads the lines until they cover the
/// image's. Takes a GEMM that has been swapped if the schedule says so.
void arrangeForFan(Gemm &gemm, const Schedule &schedule);

struct TapFan {
  /// The image without its taps. The side that it lacks counts the phases of
  /// the stride.
  View view;
  /// The pixels that a step loads before its own, and beside them in all. Where
  /// a step is whole lines there are none, and rows wrap round its ends.
  int64_t lead = 0, margin = 0;
  /// Of a line, without its padding.
  int64_t pixels = 0;
  /// A tap reads a phase, so many pixels further on.
  struct Tap {
    int64_t phase, shift;
  };
  std::vector<Tap> taps;
};

/// Takes a simplified view of the image of a GEMM from arrangeForFan.
Result<TapFan> planFan(const View &view, AxisRole side,
                       const Schedule &schedule);

/// In place of planFan, without copy=tma.
Result<Strips> planStrips(const View &view, AxisRole side,
                          const Schedule &schedule);

/// The side of the tile that has the taps.
inline AxisRole fanSide(const Schedule &schedule) {
  return schedule.swap ? AxisRole::GemmM : AxisRole::GemmN;
}

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_TAPFAN_H

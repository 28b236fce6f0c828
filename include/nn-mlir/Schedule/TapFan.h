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
// Without copy=tma, a thread's pixels are a strip of one line. It loads what
// any tap reads of that, and picks each tap's pixels from its own registers. In
// channels last, it does so for a few channels at a time.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_TAPFAN_H
#define NN_MLIR_SCHEDULE_TAPFAN_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"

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

struct Strips {
  /// The image without its taps. Nothing checks the index along its lines.
  View view;
  /// The length of a line of the image, and the pixels along it.
  int64_t line = 0, pixels = 0;
  int64_t taps = 1, stride = 1, first = 0, gap = 1;
  /// The elements between neighbours in a line, and the most pixels in one
  /// aligned load.
  int64_t spacing = 1, widest = 1;

  /// What a tap reads along the line.
  int64_t indexOf(int64_t pixel, int64_t tap) const {
    return stride * pixel + first + gap * tap;
  }
  /// Elements along a line, counted from `stride` times a strip's first pixel.
  struct Load {
    int64_t start, length;
    /// Whether it lies in the line for every strip.
    bool isInside;
  };
  /// In order, for strips of a power of two that divides `pixels`.
  std::vector<Load> loadsOf(int64_t length) const;
};

/// In place of planFan, without copy=tma.
Result<Strips> planStrips(const View &view, AxisRole side,
                          const Schedule &schedule);

/// The side of the tile that has the taps.
inline AxisRole fanSide(const Schedule &schedule) {
  return schedule.swap ? AxisRole::GemmM : AxisRole::GemmN;
}

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_TAPFAN_H

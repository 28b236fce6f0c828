//===- TapShift.h - Taps that read one box from different rows --*- C++ -*-===//
//
// In channels last, a row of a weight gradient's box is a pixel, and each tap
// along a line reads the rows of the one before, moved on by a few. So TMA
// loads the image once for them all, with a margin.
//
// A step takes a run of pixels that divides the line, from so many lines or
// images as fill it. Its rows go by pixel first, so a tap is the same distance
// away for all of them. No line is padded, and a NaN reaches only the taps that
// meet it.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_TAPSHIFT_H
#define NN_MLIR_SCHEDULE_TAPSHIFT_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/TensorMapPlan.h"

namespace nnmlir {

/// Ends the reduction with two axes: the pixels of a run, and the runs of a
/// step. Takes a GEMM from arrangeForFan.
void arrangeForShifts(Gemm &gemm, const Schedule &schedule);

/// Where the image's positions along its side are in shared memory.
struct TapShift {
  int64_t taps = 1, width = 0;
  /// From one tap to the next, and from one box of channels to the next.
  int64_t tapBytes = 0, boxBytes = 0;

  /// The positions that one box serves.
  int64_t span() const { return taps * width; }
  /// Takes a multiple of the width.
  int64_t bytesTo(int64_t position) const {
    return position / span() * boxBytes + position % span() / width * tapBytes;
  }
};

struct ShiftedOperand {
  TensorMapPlan boxes;
  /// Of the image alone.
  std::optional<TapShift> shift;
};

/// Takes a view of such a GEMM as it is, not simplified.
Result<ShiftedOperand> planShifts(const View &view, AxisRole side,
                                  const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_TAPSHIFT_H

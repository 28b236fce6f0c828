//===- Strips.h - A thread's run of the reduction, on AMD -------*- C++ -*-===//
//
// The reduction's innermost axis is a *line*: of an image, or a whole plane of
// it, or a pixel's channels. Here its values are called pixels. A thread takes
// a *strip* of one line, which it locates once. It loads what any of its taps
// reads of that, and picks each tap's pixels from its own registers. In
// channels last, it does so for a few channels at a time.
//
// AMD's loads need no alignment under HSA, so they are as wide in an odd line
// as in any other. But none may leave its line, which can be the tensor's last.
// Where strips do not divide a line, the last one steps back to end with it:
//
//   pixels      0 1 2 3 4 5 6
//   strips     [0 1 2 3]
//                    [- 4 5 6]
//
// The reduction is then longer than the view's. Both operands have zeros for
// the pixels that the strips share, since a zero times an infinity is a NaN.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_STRIPS_H
#define NN_MLIR_SCHEDULE_STRIPS_H

#include "nn-mlir/Schedule/View.h"
#include "nn-mlir/Support/Result.h"

namespace nnmlir {

struct Strips {
  /// The operand without its taps, whose lines have room for the overlap.
  /// Nothing checks the index along them.
  View view;
  /// The indices that a line has, and the pixels along it.
  int64_t line = 0, pixels = 0;
  int64_t taps = 1, stride = 1, first = 0, gap = 1;
  /// The elements between neighbouring indices.
  int64_t spacing = 1;
  /// The pixels that a line's last strip shares with the one before.
  int64_t overlap = 0;

  int64_t paddedPixels() const { return pixels + overlap; }
  /// What a tap reads along the line.
  int64_t indexOf(int64_t pixel, int64_t tap) const {
    return stride * pixel + first + gap * tap;
  }
  /// Whether a strip lies in memory as it will in the tile.
  bool isPlain() const { return taps == 1 && stride == 1 && spacing == 1; }
  /// The length of the view's reduction, with the overlaps.
  template <typename T>
  T lengthen(const T &reduction) const {
    return overlap == 0 ? reduction : reduction / T(pixels) * T(paddedPixels());
  }
  /// Makes room in each line for whole strips of `length`. `axis` is its axis.
  Status padLines(size_t axis, int64_t length);

  /// Indices along a line, counted from `stride` times a strip's first pixel.
  /// For each strip, they all lie in the line or none does.
  struct Load {
    int64_t start, length;
    /// Whether it lies in the line for every strip.
    bool isInside;
  };
  /// In order, for strips of a power of two that divides the padded lines.
  std::vector<Load> loadsOf(int64_t length) const;
};

/// The pixels of the longest line that two simplified operands both have.
int64_t sharedLine(const View &a, const View &b);

/// Strips of `length` for a simplified operand whose taps share no loads.
Result<Strips> planLoneStrips(View view, AxisRole side, int64_t pixels,
                              int64_t length);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_STRIPS_H

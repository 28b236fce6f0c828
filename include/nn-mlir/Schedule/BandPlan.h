//===- BandPlan.h - Depthwise layers on the matrix cores --------*- C++ -*-===//
//
// A large depthwise filter takes scalar units longer than memory does. But
// filtering a line is a product with a band matrix, whose diagonals are the
// taps. The matrix cores multiply the band's zeros too, and are still faster.
//
// A workgroup keeps some channels, and takes tiles of their pixels in turn. It
// loads the next tile into registers while each wave multiplies the planes of a
// channel of this one. The planes are cut into strips:
//
// - Forward and for the data gradient, each row of A is a line of another
//   strip, and B is the band of one row of the filter. A strip has the
//   instruction's n columns, and its own sums for each of its rows.
// - For the weight gradient, the lanes along the instruction's k have different
//   strips. A has lines of the image, and B has those of the result's
//   gradient, moved back by a tap. A diagonal of their product adds up to one
//   tap.
//
// A zero would turn a NaN or an infinity into a NaN beyond its window. So a
// tile whose image has one is summed by scalar instructions.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_BANDPLAN_H
#define NN_MLIR_SCHEDULE_BANDPLAN_H

#include "nn-mlir/Schedule/PlanarBox.h"

namespace nnmlir {

struct BandPlan : DepthwisePlan {
  PlanarBox imageBox, pixelBox;
  /// How many strips lie along each side, and their extents.
  PerSide<int64_t> strips{}, stripSize{};
  /// The rows that have sums of their own: a strip's, or for a weight gradient
  /// those of one product.
  int64_t rows = 0;
  /// The columns that a lane gives a product, and how many it reads at a time.
  /// Forward, they are those that the instruction names. A weight gradient's
  /// are neighbours.
  int64_t chunk = 0, run = kQuad;
  /// The products along a strip's window, or for a weight gradient along a
  /// line.
  int64_t lineSteps = 0;

  /// For each channel and row of the filter, a table has each pair of
  /// neighbouring diagonals as a word: from (0, first) to (last, 0), and then
  /// (0, 0).
  int64_t tableOffset = 0;
  /// A word that names the last tile with a value that is not finite.
  int64_t flagOffset = 0;
  /// For one channel of a tile: a wave's products, and a lane's accesses to the
  /// two boxes.
  int64_t products = 0, imageAccesses = 0, pixelAccesses = 0;

  /// Shared memory starts with the flag and the boxes that are read, which are
  /// cleared once.
  int64_t clearedBytes() const {
    return (reduces() ? pixelBox : imageBox).endBytes;
  }
  int64_t tableWords() const { return sides[kColumns].span() + 2; }
  /// The columns of the image's box before the first tap of the first pixel.
  int64_t lead() const {
    return sides[kColumns].lowest - imageBox.first[kColumns] -
           imageBox.origin[kColumns];
  }
  /// In the gradient's box, the column that a tap joins to the image's first.
  int64_t partnerOf(int64_t rank) const {
    return -lead() - rank * sides[kColumns].gap() - pixelBox.origin[kColumns];
  }
  /// Strips past the last repeat the first ones.
  template <typename T>
  PerSide<T> startOfStrip(T strip, const PlanarBox &box) const {
    PerSide<T> start{};
    for (size_t side : {kColumns, kRows, kImages}) {
      start[side] = strip % strips[side] * (stripSize[side] * box.scale[side]);
      strip = strip / strips[side];
    }
    return start;
  }
};

Result<BandPlan> planBands(const View &a, const View &b, const View &c,
                           const Schedule &schedule, const Chip &chip,
                           const Instruction &instruction);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_BANDPLAN_H

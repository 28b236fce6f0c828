//===- SkewedPlanes.h - TMA on planes that are not aligned ------*- C++ -*-===//
//
// A TMA box starts at a multiple of 16 bytes, and so do its rows. Planes of
// 8a + b elements do not, but every m-th does, where m = 8 / gcd(8, b). So a
// tensor map counts the channels by their class, which is the remainder by m,
// and steps from class to class by 8a. A row of class j then starts j * b
// elements early: its skew. Square planes have a b of 0, 1 or 4.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_SKEWEDPLANES_H
#define NN_MLIR_SCHEDULE_SKEWEDPLANES_H

#include "nn-mlir/Schedule/TensorMapPlan.h"

#include <numeric>

namespace nnmlir {

struct SkewedPlanes {
  /// The 16-bit elements that a row starts at a multiple of.
  static constexpr int64_t kChunk = 8;
  static int64_t classesFor(int64_t channelStride) {
    return kChunk / std::gcd(kChunk, channelStride);
  }

  /// The view's dimensions. The others make up a plane.
  size_t channels = 0;
  std::optional<size_t> images;
  /// The axis that moves the images.
  std::optional<size_t> imageAxis;
  /// The count of classes, and b.
  int64_t classes = 1, skew = 0;
  /// Any divisor of this can be the count, if it is a multiple of the least.
  int64_t channelMultiple = 1;
  /// From a plane's first element to just past its last.
  int64_t planeElements = 1;

  bool isInPlane(size_t dim) const { return dim != channels && dim != images; }
  int64_t greatestSkew() const { return (classes - 1) * skew; }

  /// What a box takes: so many channels, and so many lines of a `width`.
  struct Box {
    int64_t width = 0, channels = 0;
    /// Whether the channels of a class lie together, or all keep their order.
    bool byClass = false;
    /// Whether all are of one class, which then takes the place of a line.
    bool ofOneClass = false;
    /// With `lines`, a plane is cut into so many, this far apart.
    int64_t lines = 1, lineCount = 1, lineStride = 0;
  };
  /// Its coordinates are a place in a plane or line, a channel over `classes`,
  /// a line and an image.
  TensorMapPlan mapOf(const View &view, const Box &box) const;
};

/// `inBox` are the axes that count a box's channels.
Result<SkewedPlanes> planSkew(const View &view,
                              const std::vector<size_t> &inBox,
                              std::optional<size_t> imageAxis);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_SKEWEDPLANES_H

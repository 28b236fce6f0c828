//===- FilterWindow.h - Where a filter moves over an image ------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_FILTERWINDOW_H
#define NN_MLIR_SCHEDULE_FILTERWINDOW_H

#include "nn-mlir/Schedule/View.h"

#include <optional>

namespace nnmlir {

/// A dimension whose index is a multiple of a tap, which is summed over, plus
/// a multiple of a pixel, which is not. Neither moves another dimension, and
/// all three have a static size.
struct FilterWindow {
  const ViewDim *dim;
  size_t tap;
  /// None where the result has a single one.
  std::optional<size_t> pixel;

  int64_t stride() const { return pixel ? dim->coefficients[*pixel] : 1; }
  int64_t dilation() const { return dim->coefficients[tap]; }
};

/// That of which an axis is the tap or the pixel.
std::optional<FilterWindow> findWindow(const View &view, size_t axis);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_FILTERWINDOW_H

//===- FilterWindow.cpp - Where a filter moves over an image --------------===//

#include "nn-mlir/Schedule/FilterWindow.h"

using namespace nnmlir;

std::optional<FilterWindow> nnmlir::findWindow(const View &view, size_t axis) {
  const ViewDim *dim = view.soleDim(axis);
  if (!dim || !dim->extent.isStatic())
    return std::nullopt;
  std::optional<size_t> tap, pixel;
  for (size_t i = 0; i < view.axes.size(); ++i) {
    const Axis &own = view.axes[i];
    if (dim->coefficients[i] == 0 || (own.extent == 1 && i != axis))
      continue;
    std::optional<size_t> &part = own.role == AxisRole::GemmK ? tap : pixel;
    if (part || !own.extent.isStatic() || !view.soleDim(i))
      return std::nullopt;
    part = i;
  }
  if (!tap)
    return std::nullopt;
  return FilterWindow{dim, *tap, pixel};
}

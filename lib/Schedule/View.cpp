//===- View.cpp - A tensor seen through the axes of a GEMM ----------------===//

#include "nn-mlir/Schedule/View.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

using namespace nnmlir;

Size Size::dynamic(int symbol, int64_t typical) {
  Size size;
  size.symbols = uint64_t{1} << symbol;
  size.typical = typical;
  return size;
}

Size Size::operator*(const Size &other) const {
  Size product(saturatingMul(factor, other.factor));
  product.symbols = symbols | other.symbols;
  product.typical = saturatingMul(typical, other.typical);
  return product;
}

int64_t Axis::knownMultiple() const {
  if (clipped)
    return granule;
  return extent.isStatic() ? paddedExtent()
         : granule > 1     ? granule
                           : extent.factor;
}

std::vector<size_t> View::axesOf(AxisRole role) const {
  std::vector<size_t> positions;
  positions.reserve(axes.size());
  for (size_t i = 0; i < axes.size(); ++i)
    if (axes[i].role == role)
      positions.push_back(i);
  return positions;
}

std::vector<size_t> View::movingAxesOf(AxisRole role) const {
  std::vector<size_t> positions = axesOf(role);
  std::erase_if(positions, [&](size_t i) { return axes[i].extent == 1; });
  return positions;
}

int64_t View::flatExtent(AxisRole role) const {
  int64_t product = 1;
  for (const Axis &axis : axes)
    if (axis.role == role)
      product = saturatingMul(product, axis.paddedExtent());
  return product;
}

int64_t View::flatMultiple(AxisRole role) const {
  int64_t product = 1;
  for (const Axis &axis : axes)
    if (axis.role == role)
      product = saturatingMul(product, axis.knownMultiple());
  return product;
}

IndexRange View::range(const ViewDim &dim) const {
  IndexRange result{dim.offset, dim.offset};
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t span =
        saturatingMul(dim.coefficients[i], axes[i].extent.typical - 1);
    (span < 0 ? result.lowest : result.highest) += span;
  }
  return result;
}

bool View::isAxis(const ViewDim &dim) const {
  int matches = 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    if (dim.coefficients[i] == 0)
      continue;
    if (dim.coefficients[i] != 1 || axes[i].extent != dim.extent)
      return false;
    ++matches;
  }
  return matches == 1 && dim.offset == 0;
}

bool View::isBounded(const ViewDim &dim) const {
  if (isAxis(dim))
    return false;
  for (size_t i = 0; i < axes.size(); ++i)
    if (dim.coefficients[i] != 0 && !axes[i].extent.isStatic())
      return true;
  // A run-time extent is at least 1, so `factor` bounds it from below.
  IndexRange indices = range(dim);
  return indices.lowest < 0 || indices.highest >= dim.extent.factor;
}

bool View::involves(const ViewDim &dim, AxisRole role) const {
  for (size_t i = 0; i < axes.size(); ++i)
    if (axes[i].role == role && dim.coefficients[i] != 0)
      return true;
  return false;
}

bool View::variesAlong(AxisRole role) const {
  return std::ranges::any_of(
      dims, [&](const ViewDim &dim) { return involves(dim, role); });
}

bool View::movesWith(size_t axis) const {
  return std::ranges::any_of(
      dims, [&](const ViewDim &dim) { return dim.coefficients[axis] != 0; });
}

bool View::isPinned(const ViewDim &dim) const {
  for (size_t i = 0; i < axes.size(); ++i)
    if (axes[i].pinned && dim.coefficients[i] != 0)
      return true;
  return false;
}

const ViewDim *View::soleDim(size_t axis) const {
  const ViewDim *found = nullptr;
  for (const ViewDim &dim : dims) {
    if (dim.coefficients[axis] == 0)
      continue;
    if (found)
      return nullptr;
    found = &dim;
  }
  return found;
}

const ViewDim *View::axisDim(size_t axis) const {
  const ViewDim *dim = soleDim(axis);
  return dim && dim->offset == 0 && dim->coefficients[axis] == 1 &&
                 std::ranges::count(dim->coefficients, 0) + 1 ==
                     std::ssize(axes)
             ? dim
             : nullptr;
}

int64_t View::typicalStride(size_t axis) const {
  int64_t stride = 0;
  for (const ViewDim &dim : dims)
    stride += saturatingMul(dim.coefficients[axis], dim.stride.typical);
  return stride;
}

int64_t View::elementCount() const {
  int64_t count = 1;
  for (const ViewDim &dim : dims)
    count = saturatingMul(count, dim.extent.typical);
  return count;
}

int64_t View::reachBytes() const {
  int64_t reach = 1;
  for (const ViewDim &dim : dims) {
    IndexRange indices = range(dim);
    int64_t width = std::max(indices.highest, dim.extent.typical - 1) -
                    std::min<int64_t>(indices.lowest, 0);
    reach += saturatingMul(width, std::max<int64_t>(dim.stride.typical, 1));
  }
  return saturatingMul(reach, byteWidth(type));
}

bool View::isStatic() const {
  return std::ranges::all_of(
             axes, [](const Axis &axis) { return axis.extent.isStatic(); }) &&
         std::ranges::all_of(
             dims, [](const ViewDim &dim) { return dim.extent.isStatic(); });
}

void View::eraseAxis(size_t axis) {
  auto position = static_cast<std::ptrdiff_t>(axis);
  axes.erase(axes.begin() + position);
  for (ViewDim &dim : dims)
    dim.coefficients.erase(dim.coefficients.begin() + position);
}

void View::insertAxis(size_t place, Axis axis, const ViewDim *moved) {
  auto position = static_cast<std::ptrdiff_t>(place);
  axes.insert(axes.begin() + position, std::move(axis));
  for (ViewDim &dim : dims)
    dim.coefficients.insert(dim.coefficients.begin() + position,
                            &dim == moved ? 1 : 0);
}

bool View::splitAxis(size_t axis, int64_t count) {
  const ViewDim *dim = soleDim(axis);
  Axis &outer = axes[axis];
  if (!dim || !isAxis(*dim) || outer.extent.factor % count != 0 ||
      (outer.granule != 1 && outer.granule % count != 0))
    return false;
  outer.extent.factor /= count;
  outer.extent.typical /= count;
  outer.granule = ceilDiv(outer.granule, count);
  ViewDim &outerDim = dims[dim - dims.data()];
  ViewDim innerDim{count, outerDim.stride, std::vector<int64_t>(axes.size())};
  outerDim.extent = outer.extent;
  outerDim.stride = outerDim.stride * count;
  dims.push_back(std::move(innerDim));

  insertAxis(axis + 1, {outer.name, outer.role, count}, &dims.back());
  return true;
}

static void splitDims(View &view) {
  std::vector<ViewDim> dims;
  dims.reserve(view.dims.size() + view.axes.size());
  for (ViewDim &dim : view.dims) {
    int sides = view.involves(dim, AxisRole::GemmM) +
                view.involves(dim, AxisRole::GemmN) +
                view.involves(dim, AxisRole::GemmK);
    if (dim.offset != 0 || sides > 1 || view.isBounded(dim)) {
      dims.push_back(std::move(dim));
      continue;
    }
    for (size_t i = 0; i < view.axes.size(); ++i) {
      if (dim.coefficients[i] == 0)
        continue;
      dims.push_back({view.axes[i].extent, dim.stride * dim.coefficients[i],
                      std::vector<int64_t>(view.axes.size())});
      dims.back().coefficients[i] = 1;
    }
  }
  view.dims = std::move(dims);
}

static bool mergeAxes(View &view, size_t outer, size_t inner) {
  const ViewDim *outerDim = view.soleDim(outer),
                *innerDim = view.soleDim(inner);
  Axis &outerAxis = view.axes[outer], &innerAxis = view.axes[inner];
  if (!outerDim || !innerDim || !view.isAxis(*outerDim) ||
      !view.isAxis(*innerDim) || outerAxis.clipped || innerAxis.clipped ||
      (outerAxis.granule != 1 && !innerAxis.extent.isStatic()) ||
      innerAxis.extent.factor % innerAxis.granule != 0 ||
      (innerAxis.extent.symbols &
       (innerDim->stride.symbols | outerAxis.extent.symbols)) != 0 ||
      outerDim->stride != innerDim->stride * innerAxis.extent)
    return false;
  innerAxis.granule =
      outerAxis.granule == 1
          ? 1
          : saturatingMul(outerAxis.granule, innerAxis.extent.factor);
  innerAxis.extent = outerAxis.extent * innerAxis.extent;
  view.dims[innerDim - view.dims.data()].extent = innerAxis.extent;
  view.dims.erase(view.dims.begin() + (outerDim - view.dims.data()));
  view.eraseAxis(outer);
  return true;
}

View nnmlir::simplify(View view) {
  View result = std::move(view);
  for (size_t i = result.axes.size(); i-- > 0;) {
    Axis &axis = result.axes[i];
    axis.origin = i;
    if (axis.extent == 1 && axis.granule == 1 && !axis.clipped)
      result.eraseAxis(i);
  }
  splitDims(result);
  for (AxisRole role : {AxisRole::GemmM, AxisRole::GemmN, AxisRole::GemmK}) {
    std::vector<size_t> axes = result.axesOf(role);
    for (size_t i = axes.size(); i-- > 1;)
      if (mergeAxes(result, axes[i - 1], axes[i]))
        axes = result.axesOf(role);
  }
  return result;
}

int64_t nnmlir::vectorWidth(const View &view, AxisRole role) {
  std::vector<size_t> axes = view.axesOf(role);
  if (axes.empty())
    return 1;
  size_t inner = axes.back();
  const ViewDim *innerDim = view.soleDim(inner);
  if (!innerDim || innerDim->stride != 1 ||
      innerDim->coefficients[inner] != 1 || view.axes[inner].clipped)
    return 1;

  int64_t width = std::max<int64_t>(1, std::gcd(view.alignmentBytes, 16) /
                                           byteWidth(view.type));
  width = std::gcd(width, view.axes[inner].extent.factor);
  width = std::gcd(width, view.axes[inner].knownMultiple());
  // A vector must not straddle the dimension's end.
  if (view.isBounded(*innerDim))
    width = std::gcd(width, innerDim->extent.factor);
  for (const ViewDim &dim : view.dims) {
    int64_t stride = std::gcd(dim.stride.factor, 16);
    width = std::gcd(width, dim.offset % 16 * stride);
    for (size_t i = 0; i < view.axes.size(); ++i)
      if (i != inner)
        width = std::gcd(width, dim.coefficients[i] % 16 * stride);
  }
  return width;
}

bool nnmlir::hasEvenSteps(const View &view, int64_t step) {
  std::vector<size_t> axes = view.axesOf(AxisRole::GemmK);
  if (axes.empty())
    return false;
  const Axis &inner = view.axes[axes.back()];
  const ViewDim *dim = view.soleDim(axes.back());
  return dim && !view.isBounded(*dim) && view.typicalStride(axes.back()) >= 0 &&
         !inner.isPadded() && inner.knownMultiple() % step == 0;
}

int64_t nnmlir::innerStride(const View &view, AxisRole role) {
  std::vector<size_t> axes = view.axesOf(role);
  return axes.empty() ? INT64_MAX : std::abs(view.typicalStride(axes.back()));
}

//===- TensorMapPlan.cpp - Views as TMA descriptors -----------------------===//
//
// The limits are those of cuTensorMapEncodeTiled and cuTensorMapEncodeIm2col in
// the CUDA driver manual.
//
//===----------------------------------------------------------------------===//

#include "nn-mlir/Schedule/TensorMapPlan.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

using namespace nnmlir;

static constexpr size_t kMaxRank = 5;
static constexpr int64_t kMaxElementStep = 8;

int64_t nnmlir::im2colCornerLimit(size_t spatialDims) {
  return spatialDims == 1 ? 32768 : spatialDims == 2 ? 128 : 16;
}

/// Whether a box of `size` stays within one run of a role's innermost axis.
static bool staysInAxis(const View &view, AxisRole role, int64_t size) {
  std::vector<size_t> axes = view.axesOf(role);
  return axes.size() == 1 || view.axes[axes.back()].knownMultiple() % size == 0;
}

/// Whether an axis of whole rows shares a dimension with batch axes alone,
/// which step by whole rows too.
static bool hasWholeRows(const View &view, const ViewDim &dim, size_t axis,
                         int64_t width) {
  const Axis &own = view.axes[axis];
  bool fits = dim.offset == 0 && dim.coefficients[axis] == 1 &&
              own.extent.isStatic() && own.extent.factor % width == 0 &&
              !own.isPadded();
  for (size_t i = 0; i < view.axes.size(); ++i)
    fits &= i == axis || dim.coefficients[i] == 0 ||
            (view.axes[i].role == AxisRole::Batch &&
             dim.coefficients[i] % width == 0);
  return fits;
}

/// A dimension of extent 1 that no axis moves.
static TensorMapDim unitDim(const View &view) {
  return {
      {1, 16 / byteWidth(view.type), std::vector<int64_t>(view.axes.size())}};
}

static bool planTiled(const View &view, std::vector<const ViewDim *> rest,
                      TensorMapPlan &plan) {
  std::vector<size_t> axes = view.axesOf(plan.outer);
  if (axes.empty()) {
    plan.dims.push_back(unitDim(view));
  } else {
    const Axis &axis = view.axes[axes.back()];
    const ViewDim *dim = view.soleDim(axes.back());
    if (!dim || dim->coefficients[axes.back()] != 1 || axis.clipped ||
        !staysInAxis(view, plan.outer, plan.rows))
      return false;
    // Only the dimension's own end makes the rows past the axis's end zero.
    if (plan.outer == AxisRole::GemmK && !view.isAxis(*dim) &&
        axis.extent.factor % plan.rows != 0)
      return false;
    plan.dims.push_back({*dim});
    std::erase(rest, dim);
  }
  for (const ViewDim *dim : rest)
    plan.dims.push_back({*dim});
  return true;
}

/// Im2col mode has no dimension to spare for the groups, so they join the
/// channels. A box must then end with its group.
static void foldBatchDims(const View &view, std::vector<const ViewDim *> &rest,
                          TensorMapPlan &plan) {
  ViewDim &channels = plan.dims.front().index;
  if (!channels.extent.isStatic() || channels.extent.factor % plan.width != 0)
    return;
  std::erase_if(rest, [&](const ViewDim *dim) {
    if (!view.isAxis(*dim) || !view.involves(*dim, AxisRole::Batch) ||
        !dim->extent.isStatic() || dim->stride != channels.extent)
      return false;
    for (size_t axis = 0; axis < view.axes.size(); ++axis)
      channels.coefficients[axis] +=
          dim->coefficients[axis] * dim->stride.factor;
    channels.extent = channels.extent * dim->extent;
    return true;
  });
}

static Status planIm2col(const View &view, std::vector<const ViewDim *> rest,
                         TensorMapPlan &plan) {
  plan.im2col = true;
  foldBatchDims(view, rest, plan);
  std::vector<size_t> axes = view.axesOf(plan.outer);
  std::optional<TensorMapDim> images;
  for (size_t i = axes.size(); i-- > 0;) {
    const Axis &axis = view.axes[axes[i]];
    const ViewDim *dim = view.soleDim(axes[i]);
    if (!dim || std::erase(rest, dim) == 0 || axis.clipped ||
        axis.granule != 1 || dim->coefficients[axes[i]] < 1)
      return refused("its rows do not walk an image");
    // The outermost axis can count the images if it is all of its dimension.
    // Rows past the last image then read as 0.
    bool whole =
        dim->offset == 0 && dim->coefficients[axes[i]] == 1 &&
        std::ranges::count(dim->coefficients, 0) + 1 == std::ssize(view.axes) &&
        (dim->extent == axis.extent || plan.outer != AxisRole::GemmK);
    if (i == 0 && whole && axes.size() > 1)
      images = {*dim};
    else
      plan.dims.push_back({*dim, axes[i]});
  }
  for (const ViewDim *dim : rest)
    plan.dims.push_back({*dim});

  int64_t limit = im2colCornerLimit(plan.dims.size() - 1);
  for (size_t i = 1; i < plan.dims.size(); ++i) {
    TensorMapDim &dim = plan.dims[i];
    ViewDim offsets = dim.index;
    int64_t span = 1;
    if (dim.pixelAxis) {
      int64_t step = std::exchange(offsets.coefficients[*dim.pixelAxis], 0);
      if (step > kMaxElementStep)
        return refused("a stride is above ", kMaxElementStep);
      span += step * (view.axes[*dim.pixelAxis].extent.typical - 1);
    }
    for (size_t axis = 0; axis < view.axes.size(); ++axis)
      if (offsets.coefficients[axis] != 0 && !view.axes[axis].extent.isStatic())
        return refused("its window has a run-time size");
    IndexRange range = view.range(offsets);
    dim.lowerCorner = range.lowest;
    int64_t upperCorner = range.lowest + span - dim.index.extent.typical;
    // At other extents the corner moves by less than a stride.
    int64_t slack = dim.index.extent.isStatic() ? 0 : kMaxElementStep;
    if (std::min(dim.lowerCorner, upperCorner - slack) < -limit ||
        std::max(dim.lowerCorner, upperCorner + slack) >= limit ||
        range.highest - range.lowest >= 2 * limit)
      return refused("its padding or window is too large");
  }
  plan.dims.push_back(images.value_or(unitDim(view)));
  return {};
}

/// Of all dimensions but the contiguous one.
static Status checkStrides(const View &view,
                           const std::vector<const ViewDim *> &dims) {
  int64_t bytes = byteWidth(view.type);
  bool aligned = view.alignmentBytes % 16 == 0;
  for (const ViewDim *dim : dims) {
    int64_t strideBytes = saturatingMul(dim->stride.typical, bytes);
    if (strideBytes <= 0 || strideBytes >= kMaxStrideBytes)
      return refused("a stride is out of range");
    aligned &= dim->stride.factor * bytes % 16 == 0;
  }
  if (!aligned)
    return refused("its rows are not aligned to 16 bytes");
  return {};
}

static Status checkCoordinates(const View &view, const TensorMapPlan &plan) {
  if (plan.dims.size() > kMaxRank)
    return refused("it has more than ", kMaxRank, " dimensions");
  for (const TensorMapDim &dim : plan.dims) {
    IndexRange range = view.range(dim.index);
    if (std::max({dim.index.extent.typical, range.highest, -range.lowest}) >
        kMaxCoordinate)
      return refused("a coordinate does not fit 32 bits");
  }
  return {};
}

Result<TensorMapPlan> nnmlir::planTensorMap(const View &view, AxisRole inner,
                                            AxisRole outer, int64_t width,
                                            int64_t rows, bool overlap) {
  std::vector<size_t> innerAxes = view.axesOf(inner);
  const ViewDim *contiguous =
      innerAxes.empty() ? nullptr : view.soleDim(innerAxes.back());
  if (!contiguous ||
      !(view.isAxis(*contiguous) ||
        hasWholeRows(view, *contiguous, innerAxes.back(), width)) ||
      contiguous->stride != 1 || view.axes[innerAxes.back()].clipped ||
      !staysInAxis(view, inner, width))
    return refused("its rows are not contiguous");
  for (size_t axis : view.axesOf(AxisRole::GemmK))
    if (const ViewDim *dim = view.soleDim(axis);
        view.axes[axis].isPadded() && !(dim && view.isAxis(*dim)))
      return refused("the padding of its reduction would not read as 0");
  std::vector<const ViewDim *> rest;
  for (const ViewDim &dim : view.dims)
    if (&dim != contiguous)
      rest.push_back(&dim);
  NN_TRY(checkStrides(view, rest));
  std::ranges::stable_sort(
      rest, {}, [](const ViewDim *dim) { return dim->stride.typical; });

  TensorMapPlan plan{inner, outer, width, rows};
  plan.dims.push_back({*contiguous});
  if (overlap || !planTiled(view, rest, plan))
    NN_TRY(planIm2col(view, rest, plan));
  NN_TRY(checkCoordinates(view, plan));
  return plan;
}

Result<TensorMapPlan> nnmlir::planBoxMap(const View &view, AxisRole inner,
                                         AxisRole outer,
                                         const std::vector<BoxExtent> &box) {
  const ViewDim &row = *box.front().dim;
  if (row.stride != 1)
    return refused("its rows are not contiguous");
  // The axis that runs along a row moves by whole boxes.
  int64_t multiple = row.offset;
  for (size_t axis = 0; axis < view.axes.size(); ++axis)
    if (view.axes[axis].extent != 1 &&
        (view.axes[axis].role != inner || row.coefficients[axis] != 1))
      multiple = std::gcd(multiple, row.coefficients[axis]);
  if (multiple * byteWidth(view.type) % 16 != 0)
    return refused("its rows are not aligned to 16 bytes");

  TensorMapPlan plan{inner, outer,   box.front().count,  1,
                     false, {{row}}, {box.front().count}};
  std::vector<const ViewDim *> rest;
  auto add = [&](const ViewDim &dim, int64_t count) {
    rest.push_back(&dim);
    plan.dims.push_back({dim});
    plan.box.push_back(count);
    plan.rows *= count;
  };
  for (auto [dim, count] : std::span(box).subspan(1))
    add(*dim, count);
  for (const ViewDim &dim : view.dims)
    if (std::ranges::count(box, &dim, &BoxExtent::dim) == 0 &&
        (dim.extent != 1 || view.isBounded(dim)))
      add(dim, 1);
  if (std::ranges::max(plan.box) > kMaxBoxRows)
    return refused("a box is longer than ", kMaxBoxRows);
  NN_TRY(checkStrides(view, rest));
  NN_TRY(checkCoordinates(view, plan));
  return plan;
}

//===- SkewedPlanes.cpp - TMA on planes that are not aligned --------------===//

#include "nn-mlir/Schedule/SkewedPlanes.h"

#include <algorithm>
#include <cstdlib>

using namespace nnmlir;

static constexpr int64_t kChunk = SkewedPlanes::kChunk;

static bool fitsStride(const Size &stride) {
  return stride.isStatic() && stride.factor >= kChunk &&
         stride.factor < kMaxStrideBytes / 2 / kChunk;
}

Result<SkewedPlanes> nnmlir::planSkew(const View &view,
                                      const std::vector<size_t> &inBox,
                                      std::optional<size_t> imageAxis) {
  const ViewDim *channels = view.soleDim(inBox.back()),
                *images = imageAxis ? view.soleDim(*imageAxis) : nullptr;
  if (!channels || (imageAxis && (!images || images == channels)) ||
      !channels->extent.isStatic() || !fitsStride(channels->stride))
    return refused("its channels are not planes of a static size");
  if (view.alignmentBytes % 16 != 0 ||
      (images &&
       (!fitsStride(images->stride) || images->stride.factor % kChunk != 0)))
    return refused("its images are not aligned to 16 bytes");
  SkewedPlanes plan{static_cast<size_t>(channels - view.dims.data())};
  if (images)
    plan.images = images - view.dims.data();
  plan.imageAxis = imageAxis;
  plan.classes = SkewedPlanes::classesFor(channels->stride.factor);
  plan.skew = channels->stride.factor % kChunk;

  int64_t multiple = std::gcd(channels->extent.factor, channels->offset),
          reach = 0;
  for (size_t axis = 0; axis < view.axes.size(); ++axis) {
    if (view.axes[axis].extent == 1)
      continue;
    bool isInBox = std::ranges::count(inBox, axis) > 0,
         isSummed = view.axes[axis].role == AxisRole::GemmK;
    if ((isInBox && view.soleDim(axis) != channels) ||
        (isSummed && channels->coefficients[axis] != 0) ||
        (images && axis != imageAxis && images->coefficients[axis] != 0))
      return refused("its channels, images and pixels are not apart");
    if (!isInBox)
      multiple = std::gcd(multiple, channels->coefficients[axis]);
  }
  plan.channelMultiple = multiple;
  if (multiple % plan.classes != 0 || view.range(*channels).lowest < 0)
    return refused("its planes need a multiple of ", plan.classes,
                   " channels in each group");
  for (size_t i = 0; i < view.dims.size(); ++i) {
    const ViewDim &dim = view.dims[i];
    IndexRange range = view.range(dim);
    int64_t farthest =
        std::max({dim.extent.typical, range.highest, -range.lowest});
    if (!plan.isInPlane(i)) {
      reach = std::max(reach, farthest);
      continue;
    }
    if (!dim.extent.isStatic() || !dim.stride.isStatic())
      return refused("its channels are not planes of a static size");
    plan.planeElements +=
        saturatingMul(dim.extent.factor - 1, dim.stride.factor);
    if (dim.extent != 1 || view.isBounded(dim))
      reach += saturatingMul(farthest, dim.stride.factor);
  }
  if (reach > kMaxCoordinate)
    return refused("a coordinate does not fit 32 bits");
  return plan;
}

TensorMapPlan SkewedPlanes::mapOf(const View &view, const Box &box) const {
  TensorMapPlan map{.width = box.width, .rows = box.channels * box.lines};
  auto add = [&](Size extent, Size stride, size_t coordinate, int64_t size) {
    std::vector<int64_t> coefficients(4);
    if (coordinate < coefficients.size())
      coefficients[coordinate] = 1;
    map.dims.push_back({{extent, stride, std::move(coefficients)}});
    map.box.push_back(size);
  };
  const ViewDim &dim = view.dims[channels];
  // The last class ends with its plane, and so with the tensor.
  add(planeElements - (box.lineCount - 1) * box.lineStride + greatestSkew(), 1,
      0, box.width);
  add(dim.extent.factor / classes, dim.stride * classes, 1,
      box.channels / (box.ofOneClass ? 1 : classes));
  if (box.ofOneClass) {
    add(classes, dim.stride.factor - skew, 2, 1);
  } else if (classes > 1) {
    add(classes, dim.stride.factor - skew, SIZE_MAX, classes);
    if (!box.byClass) {
      std::swap(map.dims[1], map.dims[2]);
      std::swap(map.box[1], map.box[2]);
    }
  }
  if (box.lineStride > 0)
    add(box.lineCount, box.lineStride, 2, box.lines);
  if (images)
    add(view.dims[*images].extent, view.dims[*images].stride, 3, 1);
  return map;
}

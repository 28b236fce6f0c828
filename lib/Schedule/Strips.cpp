//===- Strips.cpp - A thread's run of the reduction, on AMD ---------------===//

#include "nn-mlir/Schedule/Strips.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

Status Strips::padLines(size_t axis, int64_t length) {
  if (pixels < length)
    return refused("strip=", length, " needs lines at least as long, but got ",
                   pixels);
  overlap = ceilDiv(pixels, length) * length - pixels;
  view.axes[axis].extent = paddedPixels();
  for (ViewDim &dim : view.dims)
    if (dim.coefficients[axis] != 0)
      dim.extent = view.range(dim).highest + 1;
  return {};
}

/// Whether no strip has an end of its line within a load.
static bool isWhole(const Strips &strips, int64_t length, int64_t start,
                    int64_t count) {
  auto straddles = [&](int64_t end) {
    // Only the first strip whose load reaches that far can.
    int64_t least = std::max<int64_t>(end - start - count + 1, 0),
            pixel = std::min(ceilDiv(least, strips.stride * length) * length,
                             strips.pixels - length),
            index = strips.stride * pixel + start;
    return index < end && end < index + count;
  };
  return !straddles(0) && !straddles(strips.line);
}

/// The load that takes the most of some indices, and the first of them.
static Strips::Load loadFirst(const Strips &strips, int64_t length,
                              const std::set<int64_t> &indices) {
  int64_t lowest = *indices.begin();
  auto loadAt = [&](int64_t start, int64_t count) {
    int64_t furthest = strips.stride * (strips.pixels - length) + start;
    return Strips::Load{start, count, start >= 0 && furthest < strips.line};
  };
  for (int64_t count =
           strips.spacing == 1 ? kChunkBytes / byteWidth(strips.view.type) : 1;
       count > 1; count /= 2) {
    int64_t highest = *std::prev(indices.lower_bound(lowest + count));
    if (highest - lowest < count / 2)
      continue;
    for (int64_t start = lowest; start + count > highest; --start)
      if (isWhole(strips, length, start, count))
        return loadAt(start, count);
  }
  return loadAt(lowest, 1);
}

std::vector<Strips::Load> Strips::loadsOf(int64_t length) const {
  std::set<int64_t> needed;
  for (int64_t tap = 0; tap < taps; ++tap)
    for (int64_t pixel = 0; pixel < length; ++pixel)
      needed.insert(indexOf(pixel, tap));
  std::vector<Load> loads;
  while (!needed.empty()) {
    const Load &load = loads.emplace_back(loadFirst(*this, length, needed));
    needed.erase(needed.begin(), needed.lower_bound(load.start + load.length));
  }
  return loads;
}

int64_t nnmlir::sharedLine(const View &a, const View &b) {
  auto lineOf = [](const View &view) {
    std::vector<size_t> axes = view.axesOf(GemmK);
    return axes.empty() || view.axes[axes.back()].clipped
               ? 1
               : view.axes[axes.back()].extent.factor;
  };
  return std::gcd(lineOf(a), lineOf(b));
}

Result<Strips> nnmlir::planLoneStrips(View view, AxisRole side, int64_t pixels,
                                      int64_t length) {
  if (pixels == 1)
    return refused("strip=", length,
                   " needs the reduction's innermost axis to have a static "
                   "size above 1, and none of it to be skipped as padding");
  size_t axis = view.axesOf(GemmK).back();
  const ViewDim *dim = view.soleDim(axis);
  bool hasManyLines = view.axes[axis].extent != pixels;
  if (!dim || view.isBounded(*dim) || !dim->stride.isStatic() ||
      dim->coefficients[axis] < 1 || view.axes[axis].granule != 1 ||
      (hasManyLines && !view.splitAxis(axis, pixels)))
    return refused("without 'taps', strip=", length,
                   " needs lines with no padding, whose pixels rise by a "
                   "static distance");
  axis = view.axesOf(GemmK).back();
  dim = view.soleDim(axis);
  // Whatever else moves along the line has been taken from its room.
  int64_t stride = dim->coefficients[axis], spacing = dim->stride.factor,
          line = dim->extent.factor - view.range(*dim).highest +
                 stride * (pixels - 1);
  // A load may take what lies between near pixels, and drop it.
  if (spacing > 1 && stride * spacing * byteWidth(view.type) < kChunkBytes &&
      vectorWidth(view, side) == 1) {
    line = (line - 1) * spacing + 1;
    stride *= std::exchange(spacing, 1);
  }
  Strips strips{.view = std::move(view),
                .line = line,
                .pixels = pixels,
                .stride = stride,
                .spacing = spacing};
  NN_TRY(strips.padLines(axis, length));
  return strips;
}

//===- Fill.cpp - Results that no product reaches -------------------------===//

#include "nn-mlir/Schedule/Fill.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

/// Whether any value of the axis but 0 takes the view out of bounds.
static bool isEmptyPastFirst(const View &view, size_t axis) {
  return std::ranges::any_of(view.dims, [&](const ViewDim &dim) {
    for (size_t i = 0; i < view.axes.size(); ++i)
      if (dim.coefficients[i] < 0 && !view.axes[i].extent.isStatic())
        return false;
    return dim.extent.isStatic() && dim.coefficients[axis] > 0 &&
           view.range(dim).lowest + dim.coefficients[axis] >= dim.extent.factor;
  });
}

Gemm nnmlir::foldEmptyBatches(Gemm gemm) {
  for (size_t axis = gemm.axes().size(); axis-- > 0;) {
    const Size &extent = gemm.axes()[axis].extent;
    const ViewDim *dim = gemm.c.soleDim(axis);
    if (gemm.axes()[axis].role != Batch || !extent.isStatic() || extent == 1 ||
        !dim || dim->coefficients[axis] != 1 ||
        saturatingMul(filledCount(gemm), extent.factor) > kMaxFill ||
        !(isEmptyPastFirst(gemm.a, axis) || isEmptyPastFirst(gemm.b, axis)))
      continue;
    gemm.fill.resize(gemm.c.dims.size(), 1);
    int64_t &count = gemm.fill[dim - gemm.c.dims.data()];
    if (count > 1)
      continue;
    count = extent.factor;
    for (View *view : gemm.views())
      view->eraseAxis(axis);
  }
  return gemm;
}

Status nnmlir::checkFillable(const Gemm &gemm) {
  if (!gemm.fused.empty())
    return refused("fill=1 needs an epilogue that reads no tensor");
  if (!clipsByBatch(gemm) || foldEmptyBatches(gemm).fill.empty())
    return refused("fill=1 needs a stride of at most ", kMaxFill,
                   " residues, of which only the first has taps");
  return {};
}

int64_t nnmlir::filledCount(const Gemm &gemm) {
  int64_t count = 1;
  for (int64_t extent : gemm.fill)
    count *= extent;
  return count;
}

FilledView nnmlir::fillView(View view, std::span<const int64_t> fill) {
  std::optional<size_t> contiguous;
  AxisRole side = GemmN;
  for (size_t i = 0; i < fill.size(); ++i) {
    if (fill[i] == 1)
      continue;
    if (view.dims[i].stride == 1) {
      contiguous = view.axes.size();
      side = view.involves(view.dims[i], GemmM) ? GemmM : GemmN;
    }
    view.insertAxis(view.axes.size(), {"fill", GemmK, fill[i]}, &view.dims[i]);
  }
  if (contiguous) {
    View spread = view;
    spread.axes[*contiguous].role = side;
    spread = simplify(std::move(spread));
    if (int64_t count = view.axes[*contiguous].extent.factor;
        vectorWidth(spread, side) % count == 0)
      return {std::move(spread), side, count};
  }
  return {simplify(std::move(view))};
}

std::optional<FilledLines>
nnmlir::fillLines(View view, std::span<const int64_t> fill, AxisRole side) {
  std::vector<size_t> axes = view.axesOf(side);
  if (fill.empty() || axes.size() < 2)
    return std::nullopt;
  size_t pixel = axes.back();
  const ViewDim *along = view.soleDim(pixel),
                *among = view.soleDim(axes[axes.size() - 2]);
  if (!along || !among || along == among || along->stride != 1 ||
      !view.axes[pixel].extent.isStatic() || view.axes[pixel].granule != 1)
    return std::nullopt;
  FilledLines lines{.sums = view.axes[pixel].extent.factor,
                    .across = fill[along - view.dims.data()],
                    .down = fill[among - view.dims.data()]};
  if (lines.down == 1 ||
      lines.across * lines.down !=
          std::reduce(fill.begin(), fill.end(), int64_t{1}, std::multiplies()))
    return std::nullopt;

  view.insertAxis(pixel + 1, {"fill", side, lines.across}, along);
  view.insertAxis(pixel, {"fill", side, lines.down}, among);
  view = simplify(std::move(view));
  lines.vector = std::gcd(vectorWidth(view, side), lines.sums * lines.across);
  if (lines.vector % lines.across != 0)
    lines.vector = std::gcd(lines.vector, lines.across);
  lines.filled = {std::move(view), side, std::min(lines.vector, lines.across)};
  return lines;
}

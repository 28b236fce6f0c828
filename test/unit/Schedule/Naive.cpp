//===- Naive.cpp - Views evaluated point by point, and drawn --------------===//

#include "Naive.h"

#include <bit>

using namespace nnmlir;
using enum AxisRole;

void nnmlir::forEachPoint(const std::vector<int64_t> &extents,
                          const std::function<void(const Point &)> &visit) {
  Point point(extents.size());
  for (size_t carry = 1; carry > 0;) {
    visit(point);
    for (carry = point.size();
         carry > 0 && ++point[carry - 1] == extents[carry - 1]; --carry)
      point[carry - 1] = 0;
  }
}

int64_t nnmlir::indexAt(const ViewDim &dim, const Point &point) {
  int64_t index = dim.offset;
  for (size_t i = 0; i < point.size(); ++i)
    index += dim.coefficients[i] * point[i];
  return index;
}

int64_t nnmlir::offsetAt(const View &view, const Point &point) {
  int64_t offset = 0;
  for (const ViewDim &dim : view.dims) {
    int64_t index = indexAt(dim, point);
    if (index < 0 || index >= dim.extent.typical)
      return kOutside;
    offset += index * dim.stride.typical;
  }
  return offset;
}

Point Matrix::pointAt(int64_t batch, int64_t row, int64_t column) const {
  Point point(view.axes.size());
  for (auto [role, position] :
       {std::pair(Batch, batch), {rowRole, row}, {columnRole, column}}) {
    std::vector<size_t> axes = view.axesOf(role);
    for (size_t i = axes.size(); i-- > 0;) {
      int64_t extent = view.axes[axes[i]].paddedExtent();
      point[axes[i]] = i == 0 ? position : position % extent;
      position /= extent;
    }
  }
  return point;
}

bool Matrix::isWithin(AxisRole role, int64_t position) const {
  for (size_t i = view.axes.size(); i-- > 0;) {
    const Axis &axis = view.axes[i];
    if (axis.role != role)
      continue;
    if (position % axis.paddedExtent() >= axis.extent.typical)
      return false;
    position /= axis.paddedExtent();
  }
  return position == 0;
}

int64_t Matrix::at(int64_t batch, int64_t row, int64_t column) const {
  return isWithin(rowRole, row) && isWithin(columnRole, column)
             ? offsetAt(view, pointAt(batch, row, column))
             : kOutside;
}

void Matrix::forEach(
    int64_t rowStep, int64_t columnStep,
    const std::function<void(int64_t, int64_t, int64_t)> &visit) const {
  forEachPoint({view.flatExtent(Batch),
                ceilDiv(view.flatExtent(rowRole), rowStep),
                ceilDiv(view.flatExtent(columnRole), columnStep)},
               [&](const Point &point) {
                 if (!testing::Test::HasFailure())
                   visit(point[0], point[1] * rowStep, point[2] * columnStep);
               });
}

int64_t nnmlir::loadedAt(const TensorMapPlan &map, const Point &coordinates,
                         int64_t place) {
  int64_t address = 0;
  for (size_t i = 0; i < map.dims.size(); place /= map.box[i++]) {
    const ViewDim &dim = map.dims[i].index;
    int64_t index = indexAt(dim, coordinates) + place % map.box[i];
    if (index < 0 || index >= dim.extent.factor)
      return kOutside;
    address += index * dim.stride.factor;
  }
  return place == 0 ? address : kOutside;
}

View nnmlir::atLaunch(View view, const View &original, int64_t excess) {
  std::array<int64_t, 64> values{};
  auto note = [&](const Size &size) {
    if (!size.isStatic())
      values.at(std::countr_zero(size.symbols)) = size.typical + excess;
  };
  for (const Axis &axis : original.axes)
    note(axis.extent);
  for (const ViewDim &dim : original.dims)
    note(dim.extent);
  auto bind = [&](Size &size) {
    int64_t value = size.factor;
    for (size_t symbol = 0; symbol < values.size(); ++symbol)
      value *= size.symbols >> symbol & 1 ? values[symbol] : 1;
    size = value;
  };
  for (Axis &axis : view.axes)
    bind(axis.extent);
  for (ViewDim &dim : view.dims) {
    bind(dim.extent);
    bind(dim.stride);
  }
  return view;
}

static void drawAxes(ProblemDrawer &drawer, View &view) {
  constexpr std::array<int64_t, 6> kExtents = {1, 2, 3, 4, 8, 16};
  for (AxisRole role : {Batch, GemmM, GemmK})
    for (int64_t left = drawer.between(role != Batch, role == Batch ? 1 : 3);
         left > 0; --left) {
      Axis axis{
          "", role,
          kExtents[drawer.between(0, left == 1 && role != Batch ? 5 : 2)]};
      if (drawer.between(0, 7) == 0)
        axis.extent = Size::dynamic(static_cast<int>(view.axes.size()),
                                    axis.extent.typical);
      if (role != Batch && drawer.between(0, 9) == 0)
        axis.granule = 8;
      view.axes.push_back(axis);
    }
}

View nnmlir::drawView(ProblemDrawer &drawer) {
  View view{ElementType::F16, 16};
  auto oneIn = [&](int64_t count) { return drawer.between(1, count) == 1; };
  auto anyDim = [&]() -> ViewDim & {
    return view.dims[drawer.between(0, std::ssize(view.dims) - 1)];
  };
  if (oneIn(8))
    view.alignmentBytes >>= drawer.between(1, 3);
  drawAxes(drawer, view);
  for (size_t i = 0; i < view.axes.size(); ++i) {
    bool joins = i > 0 && oneIn(5);
    if (!joins)
      view.dims.push_back({view.axes[i].extent, 1, Point(view.axes.size())});
    (joins ? anyDim() : view.dims.back()).coefficients[i] =
        oneIn(6) ? drawer.between(-2, 4) : 1;
  }
  if (oneIn(2))
    std::swap(anyDim(), view.dims.back());

  Size stride;
  for (size_t i = view.dims.size(); i-- > 0;) {
    ViewDim &dim = view.dims[i];
    if (!view.isAxis(dim) || oneIn(8)) {
      IndexRange range = view.range(dim);
      dim.offset = -range.lowest + (oneIn(2) ? drawer.between(-4, 2) : 0);
      int64_t extent = std::max<int64_t>(
          range.highest - range.lowest + 1 + drawer.between(-2, 1), 1);
      dim.extent = oneIn(8) ? Size::dynamic(16 + static_cast<int>(i), extent)
                            : Size(extent);
    }
    dim.stride = stride * (oneIn(10) ? 2 : 1);
    stride = dim.stride * dim.extent;
  }
  return view;
}

static std::string spell(const Size &size) {
  return concat(size.isStatic() ? "" : "?", size.typical);
}

std::string nnmlir::describe(const View &view) {
  std::string text = "axes";
  for (const Axis &axis : view.axes)
    text += concat(" ", "BMNK"[static_cast<int>(axis.role)], spell(axis.extent),
                   axis.granule == 1 ? "" : concat("/", axis.granule));
  for (const ViewDim &dim : view.dims)
    text += concat("\n  extent ", spell(dim.extent), " stride ",
                   spell(dim.stride), " index ", dim.offset, " + ",
                   testing::PrintToString(dim.coefficients));
  return text;
}

std::string nnmlir::describe(const ConvProblem &problem) {
  std::string text =
      concat(toString(problem.direction), " ", toString(problem.input.type),
             " n ", problem.dynamicBatch ? "?" : "", problem.batch, " g ",
             problem.groups, " c ", problem.inChannels, " k ",
             problem.outChannels, " ", problem.input.layout, " ",
             problem.filter.layout, " ", problem.output.layout);
  for (const SpatialAxis &axis : problem.spatial)
    text +=
        concat("\n  input ", axis.dynamic ? "?" : "", axis.input, " filter ",
               axis.filter, " stride ", axis.stride, " dilation ",
               axis.dilation, " padding ", axis.padStart, " ", axis.padEnd);
  return text;
}

Gemm nnmlir::gemmOf(std::string_view problem) {
  return valueOf(toImplicitGemm(problemOf(problem))).gemm;
}

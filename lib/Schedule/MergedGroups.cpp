//===- MergedGroups.cpp - Small groups as fewer, wider ones ---------------===//

#include "nn-mlir/Schedule/MergedGroups.h"
#include "nn-mlir/Schedule/GatherPlan.h"
#include "nn-mlir/Schedule/PackedGroups.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kMostElements = int64_t{1} << 27;

/// The axis that shares a dimension with the groups alone, and fills what lies
/// between them.
static std::optional<size_t> channelsOf(const View &view, size_t group) {
  const ViewDim *dim = view.soleDim(group);
  if (!dim || dim->offset != 0 ||
      dim->extent != view.axes[group].extent * dim->coefficients[group] ||
      std::ranges::count(dim->coefficients, 0) + 2 != std::ssize(view.axes))
    return std::nullopt;
  for (size_t i = 0; i < view.axes.size(); ++i)
    if (const Axis &axis = view.axes[i];
        axis.role != Batch && dim->coefficients[i] == 1 && !axis.isPadded() &&
        !axis.clipped && axis.extent == dim->coefficients[group] &&
        view.soleDim(i) == dim)
      return i;
  return std::nullopt;
}

/// Whether a view reads the same elements once the groups of a pack count as
/// more of these channels, and of no others.
static bool followsChannels(const View &view, size_t group, size_t channels,
                            size_t others) {
  return !view.movesWith(others) &&
         (channelsOf(view, group) == channels ||
          !(view.movesWith(group) || view.movesWith(channels)));
}

static void makeDense(View &view) {
  std::vector<size_t> order(view.dims.size());
  std::iota(order.rbegin(), order.rend(), 0);
  std::ranges::stable_sort(
      order, {}, [&](size_t dim) { return view.dims[dim].stride.typical; });
  Size stride;
  for (size_t dim : order) {
    view.dims[dim].stride = stride;
    stride = stride * view.dims[dim].extent;
  }
  view.alignmentBytes = kChunkBytes;
}

/// Nothing unless this operand is the filter: the other two have one of its
/// channels each.
static std::optional<MergedGroups> mergeInto(Gemm gemm, size_t operand,
                                             size_t group, int64_t count) {
  std::vector<View *> views = gemm.views();
  View &filter = *views[operand];
  std::array<size_t, 2> channels{};
  for (size_t i : {0, 1}) {
    std::optional<size_t> own =
        channelsOf(*views[(operand + 1 + i) % 3], group);
    if (!own)
      return std::nullopt;
    channels[i] = *own;
  }
  if (channelsOf(filter, group) == channels[1])
    std::swap(channels[0], channels[1]);
  auto [rows, columns] = channels;
  const ViewDim *columnDim = filter.soleDim(columns);
  if (channelsOf(filter, group) != rows || !columnDim ||
      !filter.isAxis(*columnDim) ||
      !std::ranges::all_of(filter.dims, [&](const ViewDim &dim) {
        // All of a result is copied back, so all of it must have been written.
        return dim.extent.isStatic() && (operand != 2 || filter.isAxis(dim) ||
                                         &dim == filter.soleDim(rows));
      }))
    return std::nullopt;
  // What an epilogue reads follows C, and has no merged form if that has none.
  size_t ofResult = channelsOf(gemm.c, group) == rows ? rows : columns;
  for (size_t i = 0; i < views.size(); ++i) {
    size_t own = i < 3 ? *channelsOf(*views[i], group) : ofResult;
    if (i != operand &&
        ((i > 2 && operand == 2) ||
         !followsChannels(*views[i], group, own, own == rows ? columns : rows)))
      return std::nullopt;
  }

  auto numberOf = [&](const ViewDim *dim) {
    return static_cast<size_t>(dim - filter.dims.data());
  };
  FilterBlocks blocks{operand,
                      numberOf(filter.soleDim(rows)),
                      numberOf(columnDim),
                      filter.axes[rows].extent.factor,
                      filter.axes[columns].extent.factor,
                      count};
  for (View *view : views) {
    view->axes[group].extent = ceilDiv(view->axes[group].extent.factor, count);
    for (size_t axis : channels)
      view->axes[axis].extent = view->axes[axis].extent * count;
    for (ViewDim &dim : view->dims)
      dim.coefficients[group] *= count;
  }
  filter.dims[blocks.rowDim].extent =
      filter.axes[group].extent * filter.axes[rows].extent;
  filter.dims[blocks.columnDim].extent = filter.axes[columns].extent;
  makeDense(filter);
  return MergedGroups{std::move(gemm), blocks};
}

Result<MergedGroups> nnmlir::mergeGroups(const Gemm &gemm, int64_t count) {
  if (count > countGroups(gemm))
    return refused("expected the schedule's 'groups' (", count,
                   ") to be at most the problem's (", countGroups(gemm), ")");
  for (size_t operand : {0, 1, 2})
    if (std::optional<MergedGroups> merged =
            mergeInto(gemm, operand, gemm.a.axesOf(Batch).front(), count);
        merged &&
        merged->gemm.views()[operand]->elementCount() <= kMostElements)
      return std::move(*merged);
  return refused("merge=1 needs groups that share each tensor's dimension of "
                 "channels, a merged filter of at most 2^27 elements, and for "
                 "a weight gradient an epilogue that reads no tensor");
}

bool MergedGroups::packsFilter() const {
  Result<size_t> packed = packedOperand(gemm);
  return packed && *packed == blocks.operand;
}

Schedule nnmlir::afterMerging(Schedule schedule) {
  schedule.groups = 1;
  schedule.merge = 0;
  return schedule;
}

//===- PickPlan.cpp - An image that threads pick from planes --------------===//

#include "nn-mlir/Schedule/PickPlan.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

/// The batch axes along which the image stays the same.
static std::vector<size_t> phaseAxes(const Gemm &gemm) {
  std::vector<size_t> axes = gemm.a.movingAxesOf(Batch);
  std::erase_if(axes, [&](size_t axis) {
    return gemm.a.typicalStride(axis) != 0 ||
           !gemm.axes()[axis].extent.isStatic();
  });
  return axes;
}

int64_t nnmlir::countPickedPhases(const Gemm &gemm) {
  int64_t count = 1;
  for (size_t axis : phaseAxes(gemm))
    count = saturatingMul(count, gemm.axes()[axis].extent.factor);
  return count;
}

void nnmlir::arrangeForPicks(Gemm &gemm, const Schedule &schedule) {
  size_t channels = gemm.a.axesOf(GemmK).back();
  std::vector<size_t> phases = schedule.phases > 1 ? phaseAxes(gemm)
                                                   : std::vector<size_t>(),
                      order(gemm.axes().size());
  for (View *view : gemm.views()) {
    view->axes[channels].granule = schedule.tapK();
    for (size_t axis : phases)
      view->axes[axis].role = GemmN;
  }
  for (size_t axis = 0; axis < order.size(); ++axis)
    if (!findClip(gemm, axis))
      for (View *view : gemm.views())
        view->axes[axis].clipped = false;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t axis) {
    return std::pair(gemm.axes()[axis].role,
                     gemm.axes()[axis].role == GemmK
                         ? axis != channels
                         : std::ranges::count(phases, axis) > 0);
  });
  gemm = permuteAxes(gemm, order);
}

/// Gives the last axes of a role to gemmM, if they have so many values.
static bool moveLast(View &view, AxisRole role, int64_t count) {
  std::vector<size_t> axes = view.axesOf(role);
  for (; count > 1 && axes.size() > 1; axes.pop_back()) {
    Axis &axis = view.axes[axes.back()];
    if (!axis.extent.isStatic() || axis.clipped || axis.granule != 1 ||
        count % axis.extent.factor != 0)
      return false;
    count /= axis.extent.factor;
    axis.role = GemmM;
  }
  return count == 1;
}

/// TMA has few dimensions, so those that are axes of gemmM become one.
static View joinCopies(View view) {
  auto isCopies = [&](const ViewDim &dim) {
    return view.isAxis(dim) && view.involves(dim, GemmM) &&
           dim.stride.isStatic() && dim.stride.factor > 0;
  };
  int64_t stride = 0;
  for (const ViewDim &dim : view.dims)
    stride = std::gcd(stride, isCopies(dim) ? dim.stride.factor : 0);
  if (std::ranges::count_if(view.dims, isCopies) < 2)
    return view;
  ViewDim joined{1, stride, std::vector<int64_t>(view.axes.size())};
  for (size_t axis : view.axesOf(GemmM))
    if (const ViewDim *dim = view.soleDim(axis); dim && isCopies(*dim))
      joined.coefficients[axis] = dim->stride.factor / stride;
  joined.extent = view.range(joined).highest + 1;
  std::erase_if(view.dims, [&](const ViewDim &dim) {
    return std::inner_product(dim.coefficients.begin(), dim.coefficients.end(),
                              joined.coefficients.begin(), int64_t{0}) != 0;
  });
  view.dims.push_back(std::move(joined));
  return view;
}

Result<View> nnmlir::planPickedFilter(const View &b, const Schedule &schedule,
                                      PickPlan &plan) {
  View filter = b;
  if (!moveLast(filter, GemmN, schedule.phases) ||
      !moveLast(filter, GemmK, schedule.halo) ||
      (schedule.phases > 1 && schedule.halo > 1 &&
       b.axesOf(GemmN).back() > b.axesOf(GemmK).front()))
    return refused("expected a filter with ", schedule.phases, " phases of ",
                   schedule.halo, " taps");
  std::vector<size_t> axes = filter.axesOf(GemmM);
  auto isInside = [&](const ViewDim &dim, int64_t number) {
    int64_t index = dim.offset;
    for (size_t i = axes.size(); i-- > 0;
         number /= filter.axes[axes[i]].extent.factor)
      index += number % filter.axes[axes[i]].extent.factor *
               dim.coefficients[axes[i]];
    // TMA fills in what other axes take out of bounds.
    bool movesOtherwise = false;
    for (size_t axis = 0; axis < filter.axes.size(); ++axis)
      movesOtherwise |= dim.coefficients[axis] != 0 &&
                        filter.axes[axis].role != GemmM &&
                        filter.axes[axis].extent != 1;
    return movesOtherwise || !dim.extent.isStatic() ||
           (index >= 0 && index < dim.extent.factor);
  };
  for (int64_t tap = 0; tap < schedule.halo / schedule.stagesPerStep(); ++tap)
    for (int64_t phase = 0; phase < schedule.phases; ++phase)
      if (schedule.phases == 1 ||
          std::ranges::all_of(filter.dims, [&](const ViewDim &dim) {
            return isInside(dim, phase * schedule.halo + tap);
          }))
        plan.copies.push_back({phase, tap});
  if (plan.copies.empty())
    return refused("expected a phase with a tap in the filter");
  return joinCopies(simplify(std::move(filter)));
}

std::optional<View> nnmlir::joinPhases(const View &c,
                                       const Schedule &schedule) {
  std::vector<size_t> columns = c.axesOf(GemmN);
  if (schedule.phases == 1 || columns.empty() ||
      c.axes[columns.back()].extent != vectorWidth(c, GemmN) ||
      schedule.phases % vectorWidth(c, GemmN) != 0)
    return std::nullopt;
  View joined = c;
  joined.axes[columns.back()].role = GemmM;
  return simplify(std::move(joined));
}

Status nnmlir::planResultRows(const View &c, const Schedule &schedule,
                              PickPlan &plan) {
  int64_t bytes = byteWidth(c.type),
          channels = schedule.tileN / schedule.phases;
  if (bytes == 1 || channels % (8 * PickPlan::kStoringWarps) != 0)
    return refused("store=rows needs results of 16 or 32 bits, and a tile of a "
                   "multiple of ",
                   8 * PickPlan::kStoringWarps, " channels");
  Result<PlaneRows> rows = planRows(c, GemmN, schedule.tileM, schedule.phases);
  if (!rows)
    return refused("store=rows cannot take C: ", rows.error().message);
  plan.marksOffset = rows->rowBytes(channels);
  plan.marksBytes = ceilDiv(rows->chunks + 1, bytes) * kChunkBytes;
  plan.pieceBytes = bytes * (schedule.phases > 1 ? vectorWidth(c, GemmN)
                                                 : vectorWidth(c, GemmM));
  plan.stagedRun = schedule.phases > 1 ? plan.pieceBytes / bytes : 1;
  plan.result = std::move(*rows);
  return {};
}

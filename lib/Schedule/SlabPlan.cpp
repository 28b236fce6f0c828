//===- SlabPlan.cpp - Planes that pass through shared memory --------------===//

#include "nn-mlir/Schedule/SlabPlan.h"

#include <algorithm>
#include <cstdlib>

using namespace nnmlir;
using enum AxisRole;

static constexpr size_t kGroups = SlabPlan::kGroups;

namespace {
struct Slabs {
  std::optional<size_t> images;
  /// The dimensions within a group, and how many indices of each it has.
  std::vector<std::pair<ViewDim, int64_t>> inside;
};
} // namespace

/// Whether those dimensions lie end to end, with the groups' own last.
static bool isDense(Slabs &slabs) {
  std::stable_sort(slabs.inside.begin(), slabs.inside.end() - 1,
                   [](const auto &lhs, const auto &rhs) {
                     return lhs.first.stride.factor < rhs.first.stride.factor;
                   });
  int64_t run = 1;
  for (const auto &[dim, count] : slabs.inside) {
    if (count != 1 && dim.stride != run)
      return false;
    run = saturatingMul(run, count);
  }
  const auto &[groups, count] = slabs.inside.back();
  return groups.stride * count == run;
}

static std::optional<Slabs> findSlabs(const View &view) {
  const ViewDim *groups = view.soleDim(kGroups);
  if (!groups || view.isBounded(*groups) || view.axes[kGroups].role == GemmK ||
      !view.axes[kGroups].extent.isStatic() ||
      view.alignmentBytes % kChunkBytes != 0)
    return std::nullopt;
  Slabs slabs;
  for (const ViewDim &dim : view.dims) {
    if (&dim == groups)
      continue;
    if (dim.extent == 1 || (dim.extent.isStatic() && dim.stride.isStatic() &&
                            dim.stride.factor < view.typicalStride(kGroups))) {
      slabs.inside.emplace_back(dim, dim.extent.factor);
      continue;
    }
    auto axis = static_cast<size_t>(std::ranges::find(dim.coefficients, 1) -
                                    dim.coefficients.begin());
    if (slabs.images || axis == view.axes.size() || view.axisDim(axis) != &dim)
      return std::nullopt;
    slabs.images = axis;
  }
  auto &[own, count] =
      slabs.inside.emplace_back(*groups, groups->coefficients[kGroups]);
  own.coefficients[kGroups] = 0;
  IndexRange range = view.range(own);
  if (count < 1 || range.lowest < 0 || range.highest >= count ||
      !isDense(slabs))
    return std::nullopt;
  for (size_t axis = 0; axis < view.axes.size(); ++axis)
    if (axis != slabs.images && !view.axes[axis].extent.isStatic())
      return std::nullopt;
  return slabs;
}

/// A slab is copied out whole, so the blocks must write all of it.
static bool writesAll(const View &c, const Slabs &slabs) {
  for (const auto &[dim, count] : slabs.inside) {
    // The axes count as the digits of a number do, with no gap.
    std::vector<std::pair<int64_t, int64_t>> digits;
    for (size_t axis = 0; axis < c.axes.size(); ++axis)
      if (dim.coefficients[axis] != 0 && c.axes[axis].extent != 1) {
        if (!c.soleDim(axis))
          return false;
        digits.emplace_back(std::abs(dim.coefficients[axis]),
                            c.axes[axis].extent.factor);
      }
    std::ranges::sort(digits);
    int64_t run = 1;
    for (auto [step, extent] : digits) {
      if (step > run)
        return false;
      run += saturatingMul(step, extent - 1);
    }
    if (IndexRange range = c.range(dim);
        range.lowest > 0 || range.highest < count - 1)
      return false;
  }
  return true;
}

Result<SlabPlan> nnmlir::planSlabs(const View &a, const View &b, const View &c,
                                   const Schedule &schedule) {
  if (schedule.block.size() != a.axes.size())
    return refused("expected a number for each axis");
  bool sums = schedule.splits > 1 || schedule.sharers > 1 || writesFilter(b, c);
  SlabPlan plan{.endBytes = kChunkBytes};
  std::array views = {&a, &b, &c};
  for (size_t i : {0, sums ? 1 : 2}) {
    std::optional<Slabs> slabs = findSlabs(*views[i]);
    if (!slabs || (i > 0 && slabs->images != plan.images) ||
        (i == 2 && !writesAll(c, *slabs)))
      return refused("a slab needs groups whose planes lie end to end and have "
                     "a static size, in tensors that are aligned to ",
                     kChunkBytes, " bytes");
    plan.images = slabs->images;
    plan.groupBytes[i] = saturatingMul(views[i]->typicalStride(kGroups),
                                       byteWidth(views[i]->type));
    plan.offsetBytes[i] = plan.endBytes;
    plan.endBytes += (ceilDiv(saturatingMul(plan.groupBytes[i], schedule.slab),
                              kChunkBytes) +
                      1) *
                     kChunkBytes;
  }
  if (schedule.slab % schedule.block[kGroups] != 0 || schedule.slide ||
      (plan.images && schedule.block[*plan.images] != 1))
    return refused("expected a slab to have whole blocks, each of one image, "
                   "that do not slide");
  if (plan.images && (a.axes[*plan.images].role == GemmK) != sums)
    return refused("expected a slab to have splits or sharers only where the "
                   "images are summed over, into a result smaller than B");
  if (!sums)
    return plan;
  for (size_t axis = kGroups + 1; axis < a.axes.size(); ++axis)
    if (a.axes[axis].role != GemmK &&
        a.axes[axis].extent != schedule.block[axis])
      return refused("expected a weight gradient's block to have all of '",
                     a.axes[axis].name, "' with a slab");
  if (int64_t groups =
          schedule.threads / schedule.sharers * schedule.block[kGroups];
      schedule.slab != groups)
    return refused("expected a weight gradient's slab (", schedule.slab,
                   ") to have the ", groups, " groups of its threads' blocks");
  return plan;
}

//===- DirectPlan.cpp - Kernels with no matrix product --------------------===//

#include "nn-mlir/Schedule/DirectPlan.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <span>

using namespace nnmlir;

static constexpr int64_t kMaxMultiplies = 1024, kMaxRegisters = 200;

bool nnmlir::overhangs(const Axis &axis, int64_t block) {
  return axis.extent.factor % block != 0;
}

std::optional<BlockStarts>
nnmlir::findStarts(const View &view, const ViewDim &dim,
                   const std::vector<int64_t> &block) {
  if (!dim.extent.isStatic())
    return std::nullopt;
  BlockStarts starts;
  for (size_t axis = 0; axis < view.axes.size(); ++axis) {
    const Size &extent = view.axes[axis].extent;
    int64_t size = axis < block.size() ? block[axis] : 1,
            step = dim.coefficients[axis] * size;
    if (step == 0)
      continue;
    if (!extent.isStatic())
      return std::nullopt;
    if (int64_t last = ceilDiv(extent.factor, size) - 1; last > 0) {
      (step < 0 ? starts.lowest : starts.highest) += last * step;
      starts.step = std::gcd(starts.step, step);
    }
  }
  starts.step = std::max<int64_t>(starts.step, 1);
  return starts;
}

static int64_t vectorAlong(View view, size_t axis) {
  for (Axis &other : view.axes)
    other.role = AxisRole::Batch;
  view.axes[axis].role = AxisRole::GemmM;
  return vectorWidth(simplify(std::move(view)), AxisRole::GemmM);
}

std::vector<int64_t> nnmlir::axisVectors(const View &view) {
  std::vector<int64_t> vectors(view.axes.size(), 1);
  for (size_t axis = 0; axis < vectors.size(); ++axis)
    if (view.soleDim(axis) && view.typicalStride(axis) == 1)
      vectors[axis] = vectorAlong(view, axis);
  return vectors;
}

BlockAccess nnmlir::planAccess(const View &view,
                               const std::vector<int64_t> &vectors,
                               const std::vector<int64_t> &block) {
  BlockAccess access;
  for (size_t axis = 0; axis < block.size(); ++axis)
    if (int64_t width = std::gcd(vectors[axis], block[axis]);
        width > access.vector) {
      access.vector = width;
      access.vectorDim = view.soleDim(axis) - view.dims.data();
    }

  std::vector<int64_t> indices;
  indices.reserve(64);
  for (const ViewDim &dim : view.dims) {
    indices = {0};
    bool checked = view.isBounded(dim);
    for (size_t axis = 0; axis < block.size(); ++axis) {
      if (dim.coefficients[axis] == 0 || block[axis] == 1)
        continue;
      checked |= overhangs(view.axes[axis], block[axis]);
      for (size_t i = 0, count = indices.size(); i < count; ++i)
        for (int64_t step = 1; step < block[axis]; ++step)
          indices.push_back(indices[i] + step * dim.coefficients[axis]);
    }
    access.checked.push_back(checked);
    // Windows overlap, so a block has fewer indices than points.
    std::ranges::sort(indices);
    access.count *= std::ranges::unique(indices).begin() - indices.begin();
  }
  access.count /= access.vector;
  return access;
}

/// Neighbouring threads take neighbouring blocks of the largest tensor. Parts
/// take turns at the blocks of the reduction, and so step as its last axis
/// does.
static void orderDigits(const View &largest, const Schedule &schedule,
                        DirectPlan &plan) {
  std::vector<std::pair<int64_t, size_t>> digits;
  int64_t partStride = 0;
  for (size_t axis = 0; axis < schedule.block.size(); ++axis) {
    const Size &extent = largest.axes[axis].extent;
    if (extent.isStatic() && extent.factor <= schedule.block[axis])
      continue;
    int64_t stride = std::abs(largest.typicalStride(axis));
    if (largest.axes[axis].role == AxisRole::GemmK)
      partStride = stride;
    else
      digits.emplace_back(stride, axis);
  }
  plan.sharersAdjoin = std::ranges::all_of(
      digits, [&](const auto &digit) { return digit.first > partStride; });
  if (schedule.splits > 1)
    digits.emplace_back(partStride, DirectPlan::kPart);
  std::ranges::sort(digits);
  for (auto [stride, axis] : digits)
    plan.digits.push_back(axis);
}

Result<DirectPlan> nnmlir::planDirect(const View &a, const View &b,
                                      const View &c, const DirectViews &vectors,
                                      const Schedule &schedule) {
  const std::vector<int64_t> &block = schedule.block;
  if (block.size() != a.axes.size())
    return refused("expected the block to have ", a.axes.size(),
                   " numbers, one per axis");
  if (byteWidth(a.type) == 1 && !isInteger(a.type))
    return refused("8-bit floats need the matrix instructions");

  DirectPlan plan;
  plan.threads = schedule.threads;
  for (size_t i = 0; i < block.size(); ++i) {
    bool reduces = a.axes[i].role == AxisRole::GemmK;
    if (reduces && overhangs(a.axes[i], block[i]))
      return refused("expected the block (", block[i],
                     ") to divide the reduction's axis '", a.axes[i].name, "'");
    plan.multiplies = saturatingMul(plan.multiplies, block[i]);
    plan.sums = saturatingMul(plan.sums, reduces ? 1 : block[i]);
  }
  if (plan.multiplies > kMaxMultiplies)
    return refused("expected a block of at most ", kMaxMultiplies, " products");

  plan.accesses = {planAccess(a, vectors[0], block),
                   planAccess(b, vectors[1], block),
                   planAccess(c, vectors[2], block)};
  // The loads are in flight together, and the smaller operand stays unpacked.
  int64_t loaded = 0, unpacked = INT64_MAX;
  for (const BlockAccess &access : std::span(plan.accesses).first(2)) {
    loaded += access.count * ceilDiv(access.vector * byteWidth(a.type), 4);
    unpacked = std::min(unpacked, access.count * access.vector);
  }
  plan.registers =
      plan.sums + (loaded + 32) * schedule.indexBits / 32 + unpacked;
  if (plan.registers > kMaxRegisters)
    return refused("a thread would need about ", plan.registers,
                   " registers, and spill");

  const View *largest = a.elementCount() >= b.elementCount() ? &a : &b;
  if (schedule.splits == 1 && c.elementCount() >= largest->elementCount())
    largest = &c;
  orderDigits(*largest, schedule, plan);
  if (schedule.sharers > 1)
    plan.sharedBytes = plan.sums * plan.threads / 2 * 4;
  return plan;
}

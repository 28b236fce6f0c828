//===- DirectPlan.cpp - Kernels with no matrix product --------------------===//

#include "nn-mlir/Schedule/DirectPlan.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <set>

using namespace nnmlir;

static constexpr int64_t kMaxMultiplies = 1024, kMaxRegisters = 200;

bool nnmlir::overhangs(const Axis &axis, int64_t block) {
  return axis.extent.factor % block != 0;
}

static int64_t vectorAlong(View view, size_t axis) {
  for (Axis &other : view.axes)
    other.role = AxisRole::Batch;
  view.axes[axis].role = AxisRole::GemmM;
  return vectorWidth(simplify(view), AxisRole::GemmM);
}

static BlockAccess planAccess(const View &view,
                              const std::vector<int64_t> &block) {
  BlockAccess access;
  for (size_t axis = 0; axis < block.size(); ++axis) {
    const ViewDim *dim = view.soleDim(axis);
    if (block[axis] == 1 || !dim || view.typicalStride(axis) != 1)
      continue;
    if (int64_t width = std::gcd(vectorAlong(view, axis), block[axis]);
        width > access.vector) {
      access.vector = width;
      access.vectorDim = dim - view.dims.data();
    }
  }

  for (const ViewDim &dim : view.dims) {
    // Windows overlap, so a block has fewer indices than points.
    std::set<int64_t> indices = {0};
    bool checked = view.isBounded(dim);
    for (size_t axis = 0; axis < block.size(); ++axis) {
      if (dim.coefficients[axis] == 0 || block[axis] == 1)
        continue;
      checked |= overhangs(view.axes[axis], block[axis]);
      for (int64_t index : std::set(indices))
        for (int64_t step = 1; step < block[axis]; ++step)
          indices.insert(index + step * dim.coefficients[axis]);
    }
    access.checked.push_back(checked);
    access.count *= std::ssize(indices);
  }
  access.count /= access.vector;
  return access;
}

/// Neighbouring threads take neighbouring blocks of the largest tensor. Parts
/// take turns at the blocks of the reduction, and so step as its last axis
/// does.
static std::vector<size_t> orderDigits(const View &largest,
                                       const Schedule &schedule) {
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
  if (schedule.splits > 1)
    digits.emplace_back(partStride, DirectPlan::kPart);
  std::ranges::sort(digits);
  std::vector<size_t> order;
  for (auto [stride, axis] : digits)
    order.push_back(axis);
  return order;
}

Result<DirectPlan> nnmlir::planDirect(const View &a, const View &b,
                                      const View &c, const Schedule &schedule) {
  const std::vector<int64_t> &block = schedule.block;
  if (block.size() != a.axes.size())
    return refused("expected the block to have ", a.axes.size(),
                   " numbers, one per axis");
  if (byteWidth(a.type) == 1 && !isInteger(a.type))
    return refused("8-bit floats need the matrix instructions");

  DirectPlan plan;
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

  plan.accesses = {planAccess(a, block), planAccess(b, block),
                   planAccess(c, block)};
  // The loads are in flight together, and the smaller operand stays unpacked.
  int64_t loaded = 0, unpacked = INT64_MAX;
  for (const BlockAccess &access : {plan.accesses[0], plan.accesses[1]}) {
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
  plan.digits = orderDigits(*largest, schedule);
  return plan;
}

//===- DirectPlan.cpp - Kernels with no matrix product --------------------===//

#include "nn-mlir/Schedule/DirectPlan.h"

#include <algorithm>
#include <cstdlib>

using namespace nnmlir;

static constexpr int64_t kMaxMultiplies = 1024, kMaxRegisters = 200;
/// The count for a slide is closer to what the assembler takes.
static constexpr int64_t kMaxSlideRegisters = 232;
static constexpr int64_t kMaxSlideStages = 5;

/// The operand with more lags is the windowed one.
static Result<SlidePlan> planSlide(const View &a, const View &b,
                                   const Schedule &schedule) {
  size_t axis = schedule.slide - 1;
  bool reduces = a.axes[axis].role == AxisRole::GemmK;
  std::optional<SlidePlan> plan;
  std::vector<int64_t> indices;
  std::array operands = {&a, &b};
  for (size_t i = 0; i < operands.size(); ++i) {
    const ViewDim *dim = operands[i]->soleDim(axis);
    if (!dim || dim->coefficients[axis] < 0)
      continue;
    findIndices(*operands[i], *dim, schedule, indices);
    int64_t stride = dim->coefficients[axis],
            depth = (indices.back() - indices.front()) / stride + 1;
    if (!plan || depth > plan->depth)
      plan = {axis,   reduces,
              i,      static_cast<size_t>(dim - operands[i]->dims.data()),
              stride, indices.front(),
              depth};
  }
  if (!plan || (!reduces && operands[plan->other()]->movesWith(axis)))
    return refused("a block cannot slide along '", a.axes[axis].name,
                   "': expected it to be summed over, or to move one operand "
                   "alone");
  if (plan->depth > kMaxHalo)
    return refused("expected a slide's window to span at most ", kMaxHalo,
                   " steps, but it spans ", plan->depth);
  if (schedule.stages > kMaxSlideStages)
    return refused("expected a slide to have at most ", kMaxSlideStages,
                   " stages");
  if (reduces)
    return *plan;
  if (schedule.splits > 1 || schedule.sharers > 1 ||
      std::ranges::any_of(a.axesOf(AxisRole::GemmK), [&](size_t summed) {
        return a.axes[summed].extent != schedule.block[summed];
      }))
    return refused("a block that slides along '", a.axes[axis].name,
                   "' needs the whole reduction, with no splits or sharers");
  return *plan;
}

static int64_t countRegisters(const DirectPlan &plan,
                              const Schedule &schedule) {
  auto elements = [&](size_t i) { return plan.accesses[i].elements; };
  auto words = [&](size_t i) {
    return std::min(plan.accesses[i].words, elements(i));
  };
  // The loads are in flight together, and the smaller operand stays unpacked.
  if (!plan.slide)
    return plan.sums + (words(0) + words(1) + 32) * schedule.indexBits / 32 +
           std::min(elements(0), elements(1));
  const SlidePlan &slide = *plan.slide;
  int64_t held = slide.reduces
                     ? plan.sums + slide.depth * elements(slide.other())
                     : slide.depth * plan.sums + elements(slide.other()),
          loaded = words(slide.windowed) +
                   (slide.reduces ? words(slide.other()) : 0);
  // As seen of ptxas: an unrolled reduction takes two more sets of loads.
  int64_t sets =
      schedule.stages - 1 + (slide.reduces && schedule.stages > 2 ? 2 : 0);
  return held + elements(slide.windowed) + sets * loaded +
         24 * schedule.indexBits / 32;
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
                                      const View &c, const Schedule &schedule) {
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
    int64_t size = schedule.unrolled(i);
    if (size > kMaxUnrolled)
      return refused("expected the block (", size, ") to be at most ",
                     kMaxUnrolled, " along '", a.axes[i].name,
                     "', where it does not slide");
    if (reduces && overhangs(a.axes[i], size))
      return refused("expected the block (", size,
                     ") to divide the reduction's axis '", a.axes[i].name, "'");
    plan.multiplies = saturatingMul(plan.multiplies, size);
    plan.sums = saturatingMul(plan.sums, reduces ? 1 : size);
  }
  if (plan.multiplies > kMaxMultiplies)
    return refused("expected a block of at most ", kMaxMultiplies, " products");
  if (schedule.slide) {
    Result<SlidePlan> slide = planSlide(a, b, schedule);
    NN_TRY(slide);
    plan.slide = *slide;
  }

  if (schedule.slab) {
    Result<SlabPlan> slabs = planSlabs(a, b, c, schedule);
    NN_TRY(slabs);
    plan.slabs = *slabs;
  }

  plan.accesses = {planAccess(a, schedule, /*written=*/false),
                   planAccess(b, schedule, /*written=*/false),
                   planAccess(c, schedule, /*written=*/true)};
  plan.registers = countRegisters(plan, schedule);
  if (plan.registers > (plan.slide ? kMaxSlideRegisters : kMaxRegisters))
    return refused("a thread would need about ", plan.registers,
                   " registers, and spill");

  const View *largest = a.elementCount() >= b.elementCount() ? &a : &b;
  if (schedule.splits == 1 && c.elementCount() >= largest->elementCount())
    largest = &c;
  orderDigits(*largest, schedule, plan);
  if (schedule.sharers > 1)
    plan.sharedBytes = plan.sums * plan.threads / 2 * 4;
  if (plan.slabs)
    plan.sharedBytes = std::max(plan.sharedBytes, plan.slabs->endBytes);
  return plan;
}

//===- DirectCost.cpp - The time of a kernel with no tiles ----------------===//

#include "CostModel.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kBlockInstructions = 7.9;
static constexpr double kBlockStepInstructions = 38;
static constexpr double kBlockAccessInstructions = 4.4;
static constexpr double kBlockUnpackInstructions = 1.5;
static constexpr double kBlockProductInstructions = 0.45;
/// A block with this many products takes twice as long for each, since its code
/// outgrows the instruction cache.
static constexpr double kBlockLongProducts = 5100;
/// Fewer resident waves leave a SIMD idle while they wait.
static constexpr double kBlockStallWaves = 4.9;
static constexpr double kBlockLineClocks = 0.12;
static constexpr double kBlockStoreCost = 1.5;
static constexpr double kBlockStoreSectorCost = 14;
static constexpr double kBlockLoadSectorCost = 0.19;
/// Where each lane walks its own row of the reduction: what a line costs beyond
/// so many in one load, and if only a part of its sector is used.
static constexpr double kRowLineClocks = 1, kPartRowLineClocks = 2.3,
                        kFreeRowLines = 8;
static constexpr double kBlockLatencyClocks = 40;
static constexpr double kBlockAloneClocks = 3.1;
/// Of each wave that a compute unit starts at first.
static constexpr double kStartWaveClocks = 41;
/// Of each halving of the sharers.
static constexpr double kShareInstructions = 11;
static constexpr double kShareSumInstructions = 1.1;
static constexpr double kShareClocks = 690;
/// What the second kernel takes beyond its bytes, for each part and for each
/// million partial sums.
static constexpr double kSharePartMicroseconds = 0.0019;
static constexpr double kShareSumsMicroseconds = 3.1;
/// Of a slide: once, for each walk, for each step, and for each lag of a step.
static constexpr double kSlideInstructions = 29;
static constexpr double kSlideWalkInstructions = 37;
static constexpr double kSlideStepInstructions = 42;
static constexpr double kSlideLagInstructions = 1.6;
static constexpr double kSlideAccessInstructions = 2.4;
static constexpr double kSlideUnpackInstructions = 4.2;
static constexpr double kSlideProductInstructions = 0.69;
static constexpr double kSlideMoveInstructions = 1.3;
static constexpr double kSlideStallWaves = 2;
static constexpr double kSlideLineClocks = 0.19;
/// What a step waits for its loads, were they issued one step before.
static constexpr double kSlideLatencyClocks = 1000;
static constexpr double kSlideAloneClocks = 1.6;
static constexpr double kSlideStartClocks = 300;

/// What main memory loses where blocks slide, and so have fewer loads in
/// flight; where a workgroup reads half of each sector; and with slabs.
static constexpr double kSlideCost = 0.064, kHalfSectorCost = 0.75,
                        kSlabCost = 0.011;
/// And in a weight gradient of groups with 16-bit planes.
static constexpr PerVendor kSummedPlanesCost = {0.17, 0};

/// How far apart in a view the neighbouring blocks of an axis are.
static double stepBytes(const View &view, const Schedule &schedule,
                        size_t axis) {
  return std::abs(real(view.typicalStride(axis))) * real(byteWidth(view.type)) *
         real(axis < schedule.block.size() ? schedule.block[axis] : 1);
}

/// The same for neighbouring steps of the reduction.
static double reductionStepBytes(const View &view, const Schedule &schedule) {
  double bytes = 0;
  for (size_t axis : view.axesOf(GemmK))
    if (view.axes[axis].extent.typical > schedule.block[axis])
      bytes = stepBytes(view, schedule, axis);
  return bytes;
}

/// The cache lines, or sectors, that one access of a wave touches.
static double linesPerAccess(const View &view, const Schedule &schedule,
                             const DirectPlan &plan, int64_t waveSize,
                             double lineBytes) {
  double lines = 1, spanBytes = 0,
         perShare = reductionStepBytes(view, schedule);
  auto spread = [&](int64_t count, double bytes) {
    spanBytes += real(count - 1) * bytes;
    if (bytes > 0)
      lines = std::min(lines * real(count), 1 + spanBytes / lineBytes);
  };
  int64_t sharers = plan.sharersAdjoin
                        ? std::min(schedule.sharers, waveSize)
                        : ceilDiv(waveSize * schedule.sharers, plan.threads),
          lanes = waveSize / sharers;
  if (plan.sharersAdjoin)
    spread(sharers, perShare);
  for (size_t digit : plan.digits) {
    bool part = digit == DirectPlan::kPart;
    int64_t count =
        std::min(lanes, part ? schedule.splits
                             : ceilDiv(view.axes[digit].extent.typical,
                                       schedule.block[digit]));
    lanes = ceilDiv(lanes, count);
    spread(count, !part ? stepBytes(view, schedule, digit)
                  : view.axes.size() > schedule.block.size()
                      ? stepBytes(view, schedule, view.axes.size() - 1)
                      : perShare * real(schedule.sharers));
  }
  if (!plan.sharersAdjoin)
    spread(sharers, perShare);
  return lines;
}

double nnmlir::blockProducts(const Gemm &gemm, const Schedule &schedule,
                             const DirectPlan &plan) {
  // A product is masked unless the block has all the axes that decide it. Then
  // those outside the filter are left out.
  bool masked = false;
  double inside = 1;
  for (size_t axis : gemm.a.axesOf(GemmK)) {
    const ViewDim *clip = findClip(gemm, axis);
    if (!clip)
      continue;
    inside *= real(clip->extent.typical);
    for (size_t other = 0; other < schedule.block.size(); ++other)
      if (clip->coefficients[other] != 0) {
        int64_t extent = gemm.axes()[other].extent.typical;
        masked |= extent > schedule.block[other];
        inside /= real(extent);
      }
  }
  return real(plan.multiplies) * (masked ? 2 : std::min(inside, 1.0));
}

namespace {
/// What one wave does.
struct WaveWork {
  double instructions = 0;
  /// The cache lines that its accesses touch, with stores weighted.
  double lines = 0;
  /// The clocks that it would take with a compute unit to itself.
  double alone = 0;
};

class DirectCost {
public:
  DirectCost(const Gemm &gemm, const Schedule &schedule,
             const KernelPlan &kernel, const DirectPlan &plan,
             const Chip &chip);
  WaveWork blockWork() const;
  WaveWork slideWork(const SlidePlan &slide) const;
  /// What the first-level cache takes for a wave whose lanes have rows of their
  /// own.
  double rowClocks(size_t view) const;

private:
  double unpacked(size_t view) const {
    return byteWidth(views[view]->type) < 4 ? real(plan.accesses[view].elements)
                                            : 0;
  }
  /// Stores go through to the second-level cache, a sector at a time.
  double lines(size_t view) const {
    auto touched = [&](double bytes) {
      return real(plan.accesses[view].count) *
             linesPerAccess(*views[view], schedule, plan, chip.waveSize, bytes);
    };
    return view == 2 ? kBlockStoreCost * touched(kLineBytes) +
                           kBlockStoreSectorCost * touched(kSectorBytes)
                     : touched(kLineBytes) +
                           kBlockLoadSectorCost * touched(kSectorBytes);
  }

  const Schedule &schedule;
  const DirectPlan &plan;
  const Chip &chip;
  std::array<const View *, 3> views;
  /// The blocks of the reduction that a thread takes.
  double turns = 1;
  /// Per block or step.
  double products;
  /// The share of the waves that store, and what sharing adds.
  double storing, shareInstructions, shareClocks;
};
} // namespace

DirectCost::DirectCost(const Gemm &gemm, const Schedule &schedule,
                       const KernelPlan &kernel, const DirectPlan &plan,
                       const Chip &chip)
    : schedule(schedule), plan(plan), chip(chip),
      views{&kernel.a, &kernel.b, &kernel.c},
      products(blockProducts(gemm, schedule, plan)) {
  for (size_t axis : gemm.a.axesOf(GemmK))
    turns *=
        real(ceilDiv(gemm.axes()[axis].extent.typical, schedule.block[axis]));
  turns = std::ceil(turns / real(schedule.splits * schedule.sharers));
  // The first sharer stores, and a wave may have none.
  storing =
      std::max(plan.sharersAdjoin
                   ? std::min(real(chip.waveSize) / real(schedule.sharers), 1.0)
                   : 1 / real(schedule.sharers),
               real(chip.waveSize) / real(plan.threads));
  double levels = log2Exact(schedule.sharers);
  shareInstructions =
      levels * (kShareInstructions + kShareSumInstructions * real(plan.sums));
  shareClocks = levels * kShareClocks;
}

double DirectCost::rowClocks(size_t view) const {
  const View &own = *views[view];
  for (size_t axis : own.axesOf(GemmK)) {
    int64_t extent = own.axes[axis].extent.typical;
    // In planes, the innermost axis is a window's.
    const ViewDim *dim = own.soleDim(axis);
    if (own.typicalStride(axis) != 1 || extent <= schedule.block[axis] ||
        !dim || own.involves(*dim, GemmM) || own.involves(*dim, GemmN))
      continue;
    double lines =
               linesPerAccess(own, schedule, plan, chip.waveSize, kLineBytes),
           usedBytes = stepBytes(own, schedule, axis) *
                       real(plan.sharersAdjoin ? schedule.sharers : 1);
    return turns * real(plan.accesses[view].count) *
           std::max(lines - kFreeRowLines, 0.0) *
           (usedBytes < kSectorBytes ? kPartRowLineClocks : kRowLineClocks);
  }
  return 0;
}

WaveWork DirectCost::blockWork() const {
  auto accesses = [&](size_t view) {
    return kBlockAccessInstructions * real(plan.accesses[view].count) +
           kBlockUnpackInstructions * unpacked(view);
  };
  double instructions =
      (kBlockInstructions + shareInstructions + storing * accesses(2) +
       turns * (kBlockStepInstructions + kBlockProductInstructions * products +
                accesses(0) + accesses(1))) *
      (1 + std::pow(real(plan.multiplies) / kBlockLongProducts, 2));
  return {instructions, turns * (lines(0) + lines(1)) + storing * lines(2),
          shareClocks + (turns + 1) * kBlockLatencyClocks +
              kBlockAloneClocks * instructions};
}

WaveWork DirectCost::slideWork(const SlidePlan &slide) const {
  auto accesses = [&](size_t view) {
    return kSlideAccessInstructions * real(plan.accesses[view].count) +
           kSlideUnpackInstructions * unpacked(view);
  };
  // One view is accessed once, and one for each row of the block.
  size_t kept = slide.reduces ? 2 : slide.other(),
         perRow = slide.reduces ? slide.other() : 2;
  int64_t ahead = schedule.stages - 1,
          rows = std::min(schedule.block[slide.axis],
                          views[0]->axes[slide.axis].extent.typical);
  double steps = real(ceilDiv(rows + slide.depth - 1, ahead) * ahead),
         keptShare = slide.reduces ? storing : 1,
         step = kSlideStepInstructions +
                kSlideLagInstructions * real(slide.depth) +
                accesses(slide.windowed);
  if (slide.reduces)
    step += kSlideMoveInstructions *
            real((slide.depth - 1) * plan.accesses[perRow].elements) /
            real(ahead);
  double once = kSlideInstructions + shareInstructions +
                keptShare * accesses(kept),
         walk = kSlideWalkInstructions + steps * step +
                real(rows) *
                    (kSlideProductInstructions * products + accesses(perRow));
  return {once + turns * walk,
          keptShare * lines(kept) + turns * (steps * lines(slide.windowed) +
                                             real(rows) * lines(perRow)),
          shareClocks + kSlideAloneClocks * once +
              turns * (kSlideStartClocks +
                       contend({kSlideAloneClocks * walk,
                                kSlideLatencyClocks * steps / real(ahead)}))};
}

double nnmlir::directClocks(const Gemm &gemm, const Schedule &schedule,
                            const KernelPlan &kernel, const DirectPlan &plan,
                            const Chip &chip, double units) {
  DirectCost cost(gemm, schedule, kernel, plan, chip);
  WaveWork work = plan.slide ? cost.slideWork(*plan.slide) : cost.blockWork();
  double perWorkgroup = real(plan.threads / chip.waveSize),
         waves =
             std::ceil(real(tileCount(gemm, schedule)) / units) * perWorkgroup,
         resident = real(std::min<int64_t>(
                             chip.registersPerUnit / plan.registers, 2048) /
                         plan.threads) *
                    perWorkgroup,
         rounds = std::max(1.0, waves / resident);
  if (plan.slide)
    rounds = std::ceil(rounds);
  return kStartWaveClocks * std::min(waves, resident) +
         contend({waves * work.instructions * issueClocks(chip) *
                      (1 + (plan.slide ? kSlideStallWaves : kBlockStallWaves) /
                               resident),
                  waves * work.lines *
                      (plan.slide ? kSlideLineClocks : kBlockLineClocks),
                  waves * (cost.rowClocks(0) + cost.rowClocks(1)),
                  rounds * work.alone});
}

static bool sumsPlanes(const View &a) {
  return byteWidth(a.type) == 2 && a.axes[0].extent != 1 &&
         a.flatExtent(GemmK) >
             saturatingMul(a.flatExtent(GemmM), a.flatExtent(GemmN)) &&
         a.typicalStride(0) > a.typicalStride(a.axesOf(GemmK).back());
}

double nnmlir::directWasteShare(const Schedule &schedule,
                                const KernelPlan &kernel, const Chip &chip) {
  const auto &plan = std::get<DirectPlan>(kernel.details);
  double share = plan.slabs ? kSlabCost : plan.slide ? kSlideCost : 0;
  if (sumsPlanes(kernel.a))
    share += kSummedPlanesCost(chip);
  if (plan.slabs || plan.sharersAdjoin || plan.digits.empty() ||
      plan.digits[0] == DirectPlan::kPart)
    return share;
  double runBytes = real(plan.threads / schedule.sharers) *
                    stepBytes(kernel.b, schedule, plan.digits[0]);
  bool isPart =
      runBytes > 0 && runBytes < reductionStepBytes(kernel.b, schedule);
  return share +
         (isPart ? kHalfSectorCost * std::max(kSectorBytes / runBytes - 1, 0.0)
                 : 0);
}

double nnmlir::directSumMicroseconds(const Schedule &schedule,
                                     const KernelPlan &kernel) {
  return kSharePartMicroseconds * real(schedule.splits) +
         kShareSumsMicroseconds * real(kernel.c.elementCount()) / 1e6;
}

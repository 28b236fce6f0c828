//===- CostModel.cpp - How long a kernel should take ----------------------===//
//
// A kernel runs at the pace of its slowest resource: the multipliers, shared
// memory, instruction issue, the L2 cache or main memory. The model counts what
// one step of one tile asks of each, in clocks of one compute unit. Its
// constants were fitted on an H100, and are a guess for every other chip.
//
//===----------------------------------------------------------------------===//

#include "nn-mlir/Schedule/Scheduler.h"

#include <algorithm>
#include <cmath>
#include <tuple>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kLaunchMicroseconds = 2;
static constexpr double kSharedBytesPerClock = 128;
static constexpr double kCacheBytesPerClock = 28;
static constexpr double kLoadLatencyClocks = 700;
static constexpr double kSectorBytes = 32;
static constexpr double kWriteCost = 1.1;
static constexpr double kSumMicroseconds = 2;
static constexpr double kPartialSumCost = 1.0;

// Of kernels whose threads copy.
static constexpr double kInstructionsPerLoad = 8;
static constexpr double kInstructionsPerCheck = 2;
/// The first-level cache catches some of what sparse loads waste.
static constexpr double kSparseLoadExponent = 0.4;
/// What a step takes with no other workgroup to fill its stalls.
static constexpr double kLoneStepFactor = 1.4;

// Of kernels with TMA and wgmma. Stores are per warpgroup.
static constexpr double kRingStepClocks = 10;
static constexpr double kRingTileClocks = 240;
static constexpr double kRingLatencyClocks = 1000;
static constexpr double kWgmmaReadShare = 1.0;
static constexpr double kTmaRowClocks = 2.0;
static constexpr double kFilledRowCost = 3.0;
static constexpr double kTmaStoreBytesPerClock = 14;
static constexpr double kStagedStoreBytesPerClock = 12;
static constexpr double kDirectStoresPerClock = 0.8;

namespace {
/// The quantities that both kinds of kernel share.
struct Work {
  double tiles, steps;
  /// Per step.
  double multiplyClocks, loadBytes;
  /// Per tile.
  double storeBytes;
};
} // namespace

static double real(int64_t value) { return static_cast<double>(value); }

/// Four SIMDs each issue an instruction per clock, or one per four for 64
/// lanes.
static double issueClocks(const Chip &chip) {
  return chip.waveSize == 64 ? 1 : 0.25;
}

/// Like max, but resources that are almost as busy also get in the way.
static double contend(std::initializer_list<double> clocks) {
  double sum = 0;
  for (double value : clocks)
    sum += value * value * value * value;
  return std::sqrt(std::sqrt(sum));
}

/// The mean length of the reduction, given that batches share the clipped axes.
static double meanReduction(const Gemm &gemm) {
  double length = 1;
  for (size_t i : gemm.a.axesOf(GemmK)) {
    double extent = real(gemm.axes()[i].paddedExtent());
    if (const ViewDim *clip =
            gemm.axes()[i].clipped ? findClip(gemm, i) : nullptr) {
      double share = real(clip->extent.typical);
      for (size_t batch : gemm.a.axesOf(Batch))
        if (clip->coefficients[batch] != 0)
          share /= real(gemm.axes()[batch].extent.typical);
      extent = std::min(extent, share);
    }
    length *= extent;
  }
  return length;
}

static Work countWork(const Gemm &gemm, const Schedule &schedule,
                      const KernelPlan &plan) {
  double steps = meanReduction(gemm) / real(schedule.tileK * schedule.splits);
  bool clipped = std::ranges::any_of(gemm.axes(), &Axis::clipped);
  double rowsM = real(std::min(schedule.tileM, gemm.a.flatExtent(GemmM)));
  double rowsN = real(std::min(schedule.tileN, gemm.a.flatExtent(GemmN)));
  return {real(tileCount(gemm, schedule)),
          clipped && steps > 1 ? steps : std::ceil(steps),
          real(schedule.tileM * schedule.tileN * schedule.tileK) /
              plan.instruction->rate,
          (rowsM + rowsN) * real(schedule.tileK * byteWidth(gemm.a.type)),
          rowsM * rowsN * real(byteWidth(plan.c.type))};
}

/// Clocks for one team to store a tile.
static double ringStoreClocks(const Work &work, const Schedule &schedule,
                              const KernelPlan &kernel) {
  double warpgroups = real(schedule.wavesM * schedule.wavesN);
  if (schedule.store != StoreMethod::Direct)
    return work.storeBytes / (warpgroups * (schedule.store == StoreMethod::Tma
                                                ? kTmaStoreBytesPerClock
                                                : kStagedStoreBytesPerClock));
  double bytes = real(byteWidth(kernel.c.type) *
                      std::min<int64_t>(vectorWidth(kernel.c, GemmN), 2));
  return work.storeBytes / (warpgroups * bytes * kDirectStoresPerClock);
}

static double ringClocks(const Work &work, const Schedule &schedule,
                         const KernelPlan &kernel, const RingPlan &plan,
                         double units) {
  // Each wgmma reads its 64 rows of A and all its rows of B.
  double rowBytes = real(schedule.tileK * byteWidth(kernel.a.type));
  double reads =
      real(schedule.tileM / 64 * (64 * schedule.wavesN + schedule.tileN)) *
      rowBytes;
  // TMA works a row of a box at a time, and is slower where it must fill in.
  double rows = 0;
  for (auto [view, map, side] : {std::tuple(&kernel.a, &plan.a, GemmM),
                                 std::tuple(&kernel.b, &plan.b, GemmN)}) {
    int64_t tile = side == GemmM ? schedule.tileM : schedule.tileN,
            extent = view->flatExtent(side);
    double filled = map->inner == side
                        ? 0
                        : 1 - real(extent) / real(ceilDiv(extent, tile) * tile);
    rows += real(tile * schedule.tileK) / real(map->width) *
            (1 + kFilledRowCost * filled);
  }
  double step = kRingStepClocks +
                contend({work.multiplyClocks,
                         kWgmmaReadShare * reads / kSharedBytesPerClock,
                         rows * kTmaRowClocks,
                         kRingLatencyClocks / real(schedule.stages - 1)});
  double multiply = work.steps * step,
         store = kRingTileClocks + ringStoreClocks(work, schedule, kernel);
  double rounds = std::ceil(work.tiles / units);
  double round = schedule.teams == 1
                     ? multiply + store
                     : contend({multiply, (multiply + store) / 2});
  return (rounds - 1) * round + multiply + store + kLoadLatencyClocks;
}

/// The share of each memory sector that a copy's loads use.
static double sectorUse(const View &view, AxisRole along, int64_t tileExtent) {
  std::vector<size_t> axes = view.axesOf(along);
  double bytes = real(byteWidth(view.type));
  if (axes.empty())
    return bytes / kSectorBytes;
  double run =
      real(std::min(tileExtent, view.axes[axes.back()].extent.typical));
  double stride = real(std::max<int64_t>(innerStride(view, along), 1));
  return std::max(bytes / kSectorBytes,
                  std::min(1 / stride, run * bytes / kSectorBytes));
}

static double waveClocks(const Work &work, const Schedule &schedule,
                         const KernelPlan &kernel, const WavePlan &plan,
                         const Chip &chip, double units) {
  double waves = real(schedule.wavesM * schedule.wavesN);

  double instructions = 20 + real(plan.sharedReads), cacheBytes = 0;
  for (AxisRole role : {GemmM, GemmN}) {
    const View &view = role == GemmM ? kernel.a : kernel.b;
    const CopyPlan &copy = (role == GemmM ? plan.a : plan.b).copy;
    int64_t rows = role == GemmM ? schedule.tileM : schedule.tileN;
    double checks = real(std::ranges::count_if(
        view.dims, [&](const ViewDim &dim) { return view.isBounded(dim); }));
    instructions += real(copy.loadCount()) *
                    (kInstructionsPerLoad + kInstructionsPerCheck * checks);
    if (schedule.copy == CopyMethod::Registers)
      instructions +=
          real(copy.writeCount() *
               (copy.alongK && copy.run == copy.vector ? 1 : 1 + copy.run / 2));
    double use = copy.alongK ? sectorUse(view, GemmK, schedule.tileK)
                             : sectorUse(view, role, rows);
    cacheBytes += real(std::min(rows, view.flatExtent(role)) * schedule.tileK *
                       byteWidth(view.type)) /
                  std::pow(use, kSparseLoadExponent);
  }
  bool cores = kernel.instruction->usesMatrixCores();
  double issue = waves * issueClocks(chip) * instructions +
                 (cores ? 0 : work.multiplyClocks);
  // Scalar instructions read one row in many lanes at once, which is cheaper.
  double sharedBytes =
      waves * real(plan.sharedReads * chip.waveSize) * (cores ? 16 : 6) +
      real(plan.a.bytes + plan.b.bytes);
  double step =
      contend({work.multiplyClocks, issue, sharedBytes / kSharedBytesPerClock,
               cacheBytes / kCacheBytesPerClock});

  double stores = real(plan.sumRegisters / plan.storeVector);
  double store = waves * stores * (6 * issueClocks(chip) + 2) +
                 work.storeBytes / kCacheBytesPerClock;
  double setup = waves * issueClocks(chip) * 3 * instructions;
  double busy = work.steps * step + store + setup;
  // Alone on its unit, a workgroup also waits for its loads, and leaves idle
  // the SIMDs that it has no wave for.
  double alone =
      work.steps * contend({step * std::max(1.0, 4 / waves) *
                                (plan.readAhead ? 1.05 : kLoneStepFactor),
                            kLoadLatencyClocks / real(schedule.stages - 1)}) +
      store + setup + 2 * kLoadLatencyClocks;
  double perUnit = std::ceil(work.tiles / units);
  double resident = real(std::clamp<int64_t>(
      std::min(chip.sharedBytesPerUnit / plan.sharedBytes,
               chip.registersPerUnit / (plan.threads * plan.registers)),
      1, 16));
  return contend({perUnit * busy, std::max(1.0, perUnit / resident) * alone});
}

/// The cache lines that one access of a wave touches in a direct kernel.
static double linesPerAccess(const View &view, const Schedule &schedule,
                             const DirectPlan &plan, int64_t lanes) {
  constexpr double kLineBytes = 128;
  double lines = 1, spanBytes = 0;
  for (size_t digit : plan.digits) {
    bool part = digit == DirectPlan::kPart;
    size_t axis = digit;
    if (part && view.axes.size() > schedule.block.size())
      axis = view.axes.size() - 1;
    else if (part)
      for (size_t reduced : view.axesOf(GemmK))
        if (axis == digit ||
            view.axes[reduced].extent.typical > schedule.block[reduced])
          axis = reduced;
    int64_t block = axis < schedule.block.size() ? schedule.block[axis] : 1;
    int64_t count =
        std::min(lanes, part ? schedule.splits
                             : ceilDiv(view.axes[axis].extent.typical, block));
    lanes = ceilDiv(lanes, count);
    if (double stepBytes = std::abs(real(view.typicalStride(axis))) *
                           real(block * byteWidth(view.type));
        stepBytes > 0) {
      spanBytes += real(count - 1) * stepBytes;
      lines = std::min(lines * real(count), 1 + spanBytes / kLineBytes);
    }
  }
  return lines;
}

static double directClocks(const Gemm &gemm, const Schedule &schedule,
                           const KernelPlan &kernel, const DirectPlan &plan,
                           const Chip &chip, double units) {
  double steps = 1;
  for (size_t axis : gemm.a.axesOf(GemmK))
    steps *= real(gemm.axes()[axis].extent.typical / schedule.block[axis]);
  steps = std::ceil(steps / real(schedule.splits));
  // A product is masked unless the block has all the axes that decide it.
  bool masked = false;
  for (size_t axis : gemm.a.axesOf(GemmK))
    if (const ViewDim *clip = findClip(gemm, axis))
      for (size_t other = 0; other < schedule.block.size(); ++other)
        masked |= clip->coefficients[other] != 0 &&
                  gemm.axes()[other].extent.typical > schedule.block[other];

  double instructions =
             60 + steps * (20 + real(plan.multiplies) * (masked ? 2 : 1)),
         lines = 0;
  std::array views = {&kernel.a, &kernel.b, &kernel.c};
  for (size_t i = 0; i < views.size(); ++i) {
    const BlockAccess &access = plan.accesses[i];
    double count = real(access.count) * (views[i] == &kernel.c ? 1 : steps);
    instructions +=
        count * real(5 + (byteWidth(views[i]->type) < 4 ? access.vector : 0));
    // Stores go through to the second-level cache.
    lines += count * linesPerAccess(*views[i], schedule, plan, chip.waveSize) *
             (views[i] == &kernel.c ? 3 : 1);
  }
  double waves = std::ceil(real(tileCount(gemm, schedule)) / units) *
                 real(plan.threads / chip.waveSize);
  double resident =
      real(std::min<int64_t>(
               chip.registersPerUnit / (plan.threads * plan.registers), 8) *
           plan.threads / chip.waveSize);
  double alone = (steps + 1) * kLoadLatencyClocks + 2 * instructions;
  return contend({waves * instructions * issueClocks(chip), waves * lines,
                  std::max(1.0, waves / resident) * alone});
}

/// A stride wider than the window leaves some of a tensor unread.
static double touchedElements(const View &view) {
  double count = 1;
  for (const ViewDim &dim : view.dims) {
    double points = 1;
    for (size_t axis = 0; axis < view.axes.size(); ++axis)
      if (dim.coefficients[axis] != 0)
        points *= real(view.axes[axis].extent.typical);
    count *= std::min(points, real(dim.extent.typical));
  }
  return count;
}

static double kernelClocks(const Gemm &gemm, const Schedule &schedule,
                           const KernelPlan &plan, const Chip &chip,
                           double units) {
  if (const auto *direct = std::get_if<DirectPlan>(&plan.details))
    return directClocks(gemm, schedule, plan, *direct, chip, units);
  Work work = countWork(gemm, schedule, plan);
  if (const auto *ring = std::get_if<RingPlan>(&plan.details))
    return ringClocks(work, schedule, plan, *ring, units);
  return waveClocks(work, schedule, plan, std::get<WavePlan>(plan.details),
                    chip, units);
}

double nnmlir::estimateMicroseconds(const Gemm &gemm, const Schedule &schedule,
                                    const KernelPlan &plan, const Chip &chip,
                                    int computeUnits) {
  double clocks = kernelClocks(gemm, schedule, plan, chip, computeUnits);
  double bytesPerMicrosecond = chip.memoryGBPerSecond * 1e3, bytes = 0;
  for (const View *view : gemm.views())
    bytes += touchedElements(*view) * real(byteWidth(view->type)) *
             (view == &gemm.c ? kWriteCost : 1);
  double time = kLaunchMicroseconds + contend({clocks / (chip.clockGHz * 1e3),
                                               bytes / bytesPerMicrosecond});
  if (schedule.splits > 1)
    time += kSumMicroseconds + kPartialSumCost * real(plan.c.elementCount()) *
                                   4 / bytesPerMicrosecond;
  return time;
}

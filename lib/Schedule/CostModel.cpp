//===- CostModel.cpp - How long a kernel should take ----------------------===//
//
// A kernel runs at the pace of its slowest resource: the multipliers, shared
// memory, instruction issue, the L2 cache or main memory. The model counts what
// one step of one tile asks of each, in clocks of one compute unit.
//
//===----------------------------------------------------------------------===//

#include "nn-mlir/Schedule/Scheduler.h"

#include <algorithm>
#include <cmath>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kLaunchMicroseconds = 2.5;
static constexpr double kSharedBytesPerClock = 128;
static constexpr double kCacheBytesPerClock = 56;
static constexpr double kLoadLatencyClocks = 700;
static constexpr double kSectorBytes = 32;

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
    if (const ViewDim *clip = findClip(gemm, i)) {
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

static double ringClocks(const Work &work, const Schedule &schedule,
                         const KernelPlan &kernel, const RingPlan &plan,
                         const Chip &chip) {
  // Each wgmma reads its 64 rows of A and all its rows of B.
  double rowBytes = real(schedule.tileK * byteWidth(kernel.a.type));
  double reads =
      real(schedule.tileM / 64 * (64 * schedule.wavesN + schedule.tileN)) *
      rowBytes;
  double step =
      contend({work.multiplyClocks, reads / kSharedBytesPerClock,
               work.loadBytes / kCacheBytesPerClock,
               2 * kLoadLatencyClocks / real(schedule.stages - 1), 160});
  double storeRate =
      schedule.store == StoreMethod::Tma      ? 48
      : schedule.store == StoreMethod::Staged ? 32
      : storeSide(kernel.c) == GemmN
          ? 4 * real(byteWidth(kernel.c.type) *
                     std::min<int64_t>(vectorWidth(kernel.c, GemmN), 2))
          : real(byteWidth(kernel.c.type) * byteWidth(kernel.c.type));
  double multiply = work.steps * step,
         store = 300 + work.storeBytes / storeRate;
  double rounds = std::ceil(work.tiles / chip.computeUnits);
  double round = schedule.teams == 1
                     ? multiply + store
                     : contend({multiply, store / 2, (multiply + store) / 2});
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
                         const Chip &chip) {
  double waves = real(schedule.wavesM * schedule.wavesN);
  // Four SIMDs issue an instruction per clock, or one per four for 64 lanes.
  double issueClocks = chip.waveSize == 64 ? 1 : 0.25;
  double instructions = 20 + real(plan.sharedReads), cacheBytes = 0;
  for (AxisRole role : {GemmM, GemmN}) {
    const View &view = role == GemmM ? kernel.a : kernel.b;
    const CopyPlan &copy = (role == GemmM ? plan.a : plan.b).copy;
    int64_t rows = role == GemmM ? schedule.tileM : schedule.tileN;
    double checks = real(std::ranges::count_if(
        view.dims, [&](const ViewDim &dim) { return view.isBounded(dim); }));
    instructions += real(copy.loadCount()) * (4 + 2 * checks);
    if (schedule.copy == CopyMethod::Registers)
      instructions +=
          real(copy.writeCount() *
               (copy.alongK && copy.run == copy.vector ? 1 : 1 + copy.run / 2));
    double use = copy.alongK ? sectorUse(view, GemmK, schedule.tileK)
                             : sectorUse(view, role, rows);
    // The first-level cache catches some of what sparse loads waste.
    cacheBytes += real(std::min(rows, view.flatExtent(role)) * schedule.tileK *
                       byteWidth(view.type)) /
                  std::sqrt(use);
  }
  bool cores = kernel.instruction->usesMatrixCores();
  double issue =
      waves * issueClocks * instructions + (cores ? 0 : work.multiplyClocks);
  // Scalar instructions read one row in many lanes at once, which is cheaper.
  double sharedBytes =
      waves * real(plan.sharedReads * chip.waveSize) * (cores ? 16 : 6) +
      real(plan.a.bytes + plan.b.bytes);
  double step =
      contend({work.multiplyClocks, issue, sharedBytes / kSharedBytesPerClock,
               cacheBytes / kCacheBytesPerClock});

  double stores = real(plan.sumRegisters / plan.storeVector);
  double store = waves * stores * (6 * issueClocks + 2) +
                 work.storeBytes / kCacheBytesPerClock;
  double setup = waves * issueClocks * 3 * instructions;
  double busy = work.steps * step + store + setup;
  // Alone on its unit, a workgroup also waits for its loads, and leaves idle
  // the SIMDs that it has no wave for.
  double alone =
      work.steps * contend({step * std::max(1.0, 4 / waves) *
                                (plan.readAhead ? 1.05 : 1.4),
                            kLoadLatencyClocks / real(schedule.stages - 1)}) +
      store + setup + 2 * kLoadLatencyClocks;
  double perUnit = std::ceil(work.tiles / chip.computeUnits);
  double resident = real(std::clamp<int64_t>(
      std::min(chip.sharedBytesPerUnit / plan.sharedBytes,
               chip.registersPerUnit / (plan.threads * plan.registers)),
      1, 16));
  return contend({perUnit * busy, std::max(1.0, perUnit / resident) * alone});
}

double nnmlir::estimateMicroseconds(const Gemm &gemm, const Schedule &schedule,
                                    const KernelPlan &plan, const Chip &chip) {
  Work work = countWork(gemm, schedule, plan);
  const auto *ring = std::get_if<RingPlan>(&plan.details);
  double clocks = ring ? ringClocks(work, schedule, plan, *ring, chip)
                       : waveClocks(work, schedule, plan,
                                    std::get<WavePlan>(plan.details), chip);
  double bytesPerMicrosecond = chip.memoryGBPerSecond * 1e3, bytes = 0;
  for (const View *view : {&plan.a, &plan.b, &plan.c})
    bytes += real(view->elementCount()) * real(byteWidth(view->type));
  double time = kLaunchMicroseconds + contend({clocks / (chip.clockGHz * 1e3),
                                               bytes / bytesPerMicrosecond});
  if (schedule.splits > 1)
    time += kLaunchMicroseconds +
            real(plan.c.elementCount()) * 4 / bytesPerMicrosecond;
  return time;
}

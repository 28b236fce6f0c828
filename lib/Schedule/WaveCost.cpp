//===- WaveCost.cpp - The time of a kernel whose threads copy -------------===//

#include "CostModel.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kCacheBytesPerClock = 28;
static constexpr double kLoadLatencyClocks = 700;
static constexpr double kInstructionsPerLoad = 8;
static constexpr double kInstructionsPerCheck = 2;
/// The first-level cache catches some of what sparse loads waste.
static constexpr double kSparseLoadExponent = 0.4;
/// A load and its wait, where the scalar unit has the rest of the address.
static constexpr double kInstructionsPerWovenLoad = 2;
/// AMD's caches fetch whole lines.
static constexpr double kAmdLineBytes = 128;
/// What a step takes with no other workgroup to fill its stalls.
static constexpr double kLoneStepFactor = 1.4;

/// The share of each memory sector that a copy's loads use.
static double sectorUse(const View &view, AxisRole along, int64_t tileExtent,
                        double sectorBytes) {
  std::vector<size_t> axes = view.axesOf(along);
  double bytes = real(byteWidth(view.type));
  if (axes.empty())
    return bytes / sectorBytes;
  double run =
      real(std::min(tileExtent, view.axes[axes.back()].extent.typical));
  double stride = real(std::max<int64_t>(innerStride(view, along), 1));
  return std::max(bytes / sectorBytes,
                  std::min(1 / stride, run * bytes / sectorBytes));
}

double nnmlir::waveClocks(const Work &work, const Schedule &schedule,
                          const KernelPlan &kernel, const WavePlan &plan,
                          const Chip &chip, double units) {
  double waves = real(schedule.wavesM * schedule.wavesN);

  double instructions = 20 + real(plan.sharedReads), cacheBytes = 0;
  for (AxisRole role : {GemmM, GemmN}) {
    const SidePlan &side = role == GemmM ? plan.a : plan.b;
    const View &view = side.loadedView(role == GemmM ? kernel.a : kernel.b);
    const CopyPlan &copy = side.copy;
    int64_t rows = role == GemmM ? schedule.tileM : schedule.tileN;
    double checks = real(std::ranges::count_if(
        view.dims, [&](const ViewDim &dim) { return view.isBounded(dim); }));
    bool ready = plan.banks && copy.alongK && copy.columnCount == copy.vector;
    instructions +=
        real(copy.loadCount()) *
        (ready ? kInstructionsPerWovenLoad + checks
               : kInstructionsPerLoad + kInstructionsPerCheck * checks);
    if (schedule.copy == CopyMethod::Registers)
      instructions +=
          real(copy.writeCount() *
               (copy.alongK && copy.run == copy.vector ? 1 : 1 + copy.run / 2));
    double sector = plan.banks ? kAmdLineBytes : kSectorBytes;
    double use = copy.alongK ? sectorUse(view, GemmK, schedule.tapK(), sector)
                             : sectorUse(view, role, rows, sector);
    rows += side.hasMargin() ? side.halo->margin : 0;
    cacheBytes += real(std::min(rows, view.flatExtent(role)) * copy.tiles *
                       schedule.tapK() * byteWidth(view.type)) /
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
  // A woven loop fills its own stalls, and `alone` has what is left of them.
  if (plan.banks && resident == 1)
    return perUnit * alone;
  return contend({perUnit * busy, std::max(1.0, perUnit / resident) * alone});
}

//===- WaveCost.cpp - The time of a kernel whose threads copy -------------===//

#include "CostModel.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr PerVendor kCacheBytesPerClock = {22, 28};
/// Of that time, where cp.async copies both operands along their rows.
static constexpr double kColumnCacheShare = 0.44;
static constexpr PerVendor kLoadLatencyClocks = {860, 700};
static constexpr PerVendor kInstructionsPerLoad = {5.1, 8};
static constexpr PerVendor kInstructionsPerCheck = {8.3, 2};
/// The first-level cache catches some of what sparse loads waste.
static constexpr PerVendor kSparseLoadExponent = {0.65, 0.4};
/// A load and its wait, where the scalar unit has the rest of the address.
static constexpr double kInstructionsPerWovenLoad = 2;
/// What a step takes with no other workgroup to fill its stalls.
static constexpr PerVendor kLoneStepFactor = {0.93, 1.4};
static constexpr PerVendor kStepInstructions = {67, 20};
static constexpr PerVendor kInstructionsPerWrite = {0.46, 1};
/// What a scalar instruction's read of shared memory moves per lane. Many lanes
/// read one row at once, which is cheaper.
static constexpr double kScalarReadBytes = 6;
/// The work before the loop, in steps.
static constexpr PerVendor kSetupSteps = {1.5, 3};
static constexpr PerVendor kStoreClocks = {0.72, 2};
static constexpr PerVendor kEndClocks = {460, 1400};
/// What each line that a wave's load touches takes of the first-level cache.
static constexpr PerVendor kLineClocks = {0.065, 0};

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

double nnmlir::countChecks(const View &view) {
  return real(std::ranges::count_if(
      view.dims, [&](const ViewDim &dim) { return view.isBounded(dim); }));
}

double nnmlir::waveCacheClocks(const Schedule &schedule,
                               const KernelPlan &kernel, const WavePlan &plan,
                               const Chip &chip) {
  double bytes = 0;
  for (AxisRole role : {GemmM, GemmN}) {
    const SidePlan &side = role == GemmM ? plan.a : plan.b;
    const View &view = side.loadedView(role == GemmM ? kernel.a : kernel.b);
    int64_t rows = side.loadedRows;
    // AMD's caches fetch whole lines.
    double sector = plan.banks ? kLineBytes : kSectorBytes;
    double use = side.copy.alongK
                     ? sectorUse(view, GemmK, schedule.tapK(), sector)
                     : sectorUse(view, role, rows, sector);
    rows += side.marginRows();
    // A buffer load of padding never reaches the cache.
    bytes += real(std::min(rows, view.flatExtent(role)) * side.copy.tiles *
                  schedule.tapK() * byteWidth(view.type)) *
             (plan.banks ? side.loadedShare : 1) /
             std::pow(use, kSparseLoadExponent(chip));
  }
  return bytes / kCacheBytesPerClock(chip);
}

double nnmlir::waveClocks(const Work &work, const Schedule &schedule,
                          const KernelPlan &kernel, const WavePlan &plan,
                          const Chip &chip, double units) {
  double waves = real(schedule.wavesM * schedule.wavesN);

  double instructions = kStepInstructions(chip) + real(plan.sharedReads),
         lines = 0;
  for (AxisRole role : {GemmM, GemmN}) {
    const SidePlan &side = role == GemmM ? plan.a : plan.b;
    const View &view = side.loadedView(role == GemmM ? kernel.a : kernel.b);
    const CopyPlan &copy = side.copy;
    int64_t rows = side.loadedRows;
    double checks = countChecks(view);
    bool ready = plan.banks && copy.alongK && copy.columnCount == copy.vector &&
                 !side.picksPixels();
    instructions += real(copy.loadCount()) *
                    (ready ? kInstructionsPerWovenLoad + checks
                           : kInstructionsPerLoad(chip) +
                                 kInstructionsPerCheck(chip) * checks);
    if (schedule.copy == CopyMethod::Registers)
      instructions +=
          kInstructionsPerWrite(chip) *
          real(copy.writeCount() *
               (copy.alongK && copy.run == copy.vector && !side.picksPixels()
                    ? 1
                    : 1 + copy.run / 2));
    lines += real(rows * schedule.tileK * byteWidth(view.type)) / kLineBytes /
             (copy.alongK ? sectorUse(view, GemmK, schedule.tapK(), kLineBytes)
                          : sectorUse(view, role, rows, kLineBytes));
  }
  bool cores = kernel.instruction->usesMatrixCores(),
       byColumns = cores && plan.a.copy.byColumns && plan.b.copy.byColumns;
  double issue = waves * issueClocks(chip) * instructions +
                 (cores ? 0 : work.multiplyClocks);
  double sharedBytes = waves * real(chip.waveSize) *
                           (cores ? real(4 * plan.sharedWords)
                                  : kScalarReadBytes * real(plan.sharedReads)) +
                       real(plan.a.bytes + plan.b.bytes);
  // No other vector instruction runs beside a WMMA, by AMD's matrix instruction
  // calculator.
  double multiply = work.multiplyClocks;
  if (kernel.instruction->form == Instruction::Form::Wmma)
    multiply += waves * issueClocks(chip) *
                countVectorInstructions(schedule, kernel, plan, chip);
  double step =
      contend({multiply, issue,
               sharedBytes / kSharedBytesPerClock + kLineClocks(chip) * lines,
               (byColumns ? kColumnCacheShare : 1) *
                   waveCacheClocks(schedule, kernel, plan, chip)});

  double stores = real(plan.sumRegisters / plan.storeVector);
  double store = waves * stores * (6 * issueClocks(chip) + kStoreClocks(chip)) +
                 work.storeBytes / kCacheBytesPerClock(chip);
  double setup = waves * issueClocks(chip) * kSetupSteps(chip) * instructions;
  double busy = work.steps * step + store + setup;
  // Alone on its unit, a workgroup also waits for its loads, and leaves idle
  // the SIMDs that it has no wave for. If all are, the kernel lasts as long as
  // the longest residue of a stride.
  double perUnit = std::ceil(work.tiles / units);
  double alone =
      work.steps * (perUnit == 1 ? work.longestShare : 1) *
          contend({step * std::max(1.0, 4 / waves) *
                       (plan.readAhead ? 1.05 : kLoneStepFactor(chip)),
                   kLoadLatencyClocks(chip) / real(schedule.stages - 1)}) +
      store + setup + kEndClocks(chip);
  double resident = real(std::clamp<int64_t>(
      std::min(chip.sharedBytesPerUnit / plan.sharedBytes,
               chip.registersPerUnit / (plan.threads * plan.registers)),
      1, 16));
  // A woven loop fills its own stalls, and `alone` has what is left of them.
  if (plan.banks && resident == 1)
    return perUnit * alone;
  return contend({perUnit * busy, std::max(1.0, perUnit / resident) * alone});
}

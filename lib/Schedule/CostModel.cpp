//===- CostModel.cpp - How long a kernel should take ----------------------===//
//
// A kernel runs at the pace of its slowest resource: the multipliers, shared
// memory, instruction issue, the L2 cache or main memory. The model counts what
// one step of one tile asks of each, in clocks of one compute unit. Its
// constants were fitted on Hopper cards, and are a guess for every other chip.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"
#include "nn-mlir/Schedule/Fill.h"
#include "nn-mlir/Schedule/PinnedPixels.h"
#include "nn-mlir/Schedule/Scheduler.h"
#include "nn-mlir/Schedule/SkippedTaps.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>
#include <cmath>

using namespace nnmlir;
using enum AxisRole;

static constexpr PerVendor kLaunchMicroseconds = {0.61, 2};
static constexpr PerVendor kWriteCost = {0.86, 1.1};
static constexpr PerVendor kMemorySharpness = {4.7, 4};
/// What a second kernel adds, where launches overlap and where they do not.
static constexpr double kSumMicroseconds = 0.81, kSerialSumMicroseconds = 2;
static constexpr PerVendor kPartialSumCost = {1.1, 1.6};
/// What main memory loses where a row is stored in pieces of under a line.
static constexpr double kPartialLineCost = 0.03;
/// What it loses where every second row of such pieces starts within a sector.
static constexpr double kSplitStoreCost = 0.5;
/// What it loses where the neighbours in a row belong to distant tiles.
static constexpr double kPlaneCost = 0.16;
/// What it loses where stores share sectors: at the ends of their runs, and
/// where they take every second element.
static constexpr double kRaggedCost = 0.81, kStridedCost = 1.8;
/// The same with store=sectors, in sectors for each run whose ends are ragged.
static constexpr double kRunEndsCost = 1.4;
/// What it loses where a fill's lines are stored apart.
static constexpr double kFillCost = 0.59;
/// What it loses where each workgroup has a fixed share of the tiles.
static constexpr double kUnevenCost = 0.3;
/// What it loses, besides, where those workgroups look ahead, and so drift
/// apart.
static constexpr double kDriftCost = 0.012;
/// What it loses where TMA looks ahead in planes, a line of each at a time.
static constexpr double kAheadPlaneCost = 0.12;
/// What it loses for each 256 KiB of results that a workgroup draws at a time.
static constexpr double kDrawnCost = 0.17;
/// What it loses where a step loads part of each line.
static constexpr double kPartialLoadCost = 0.23;
/// What it loses where the rows of a tile lie an image apart.
static constexpr double kPinnedWasteCost = 0.57;
/// What it loses where the warps that multiply also load, and store.
static constexpr double kWarpLoadCost = 0.18, kWarpStoreCost = 1.2;
/// On AMD, clocks are a guess but bytes are counted. So a share of the cache's
/// time counts even where something else is the limit, as it does on Hopper.
static constexpr PerVendor kCacheShare = {0, 0.25};
/// Of each result that the second kernel stores on its own.
static constexpr double kScatteredMicroseconds = 0.000004;
/// For each result, of each of an epilogue's functions and divisions.
static constexpr double kSlowOpInstructions = 10;
/// Their time where a thread's sums leave too few registers to overlap them.
static constexpr double kCrowdedSlowOpCost = 1.3;
static constexpr int64_t kMostUncrowdedSums = 128;
static constexpr double kClearMicroseconds = 1.8;
static constexpr double kPackMicroseconds = 2.3;
static constexpr double kPackedPerMicrosecond = 1000000;

/// The mean length of the reduction, given that a stride's residues share the
/// clipped axes. With `longest`, that of the residue that has the most.
static double reductionLength(const Gemm &gemm, bool longest = false) {
  double length = 1;
  for (size_t i : gemm.a.axesOf(GemmK)) {
    double extent = real(gemm.axes()[i].paddedExtent());
    if (const ViewDim *clip =
            gemm.axes()[i].clipped ? findClip(gemm, i) : nullptr;
        clip && !gemm.a.isPinned(*clip)) {
      double share = real(clip->extent.typical);
      for (size_t batch : gemm.a.axesOf(Batch))
        if (clip->coefficients[batch] != 0)
          share /= real(gemm.axes()[batch].extent.typical);
      extent = std::min(extent, longest ? std::ceil(share) : share);
    }
    length *= extent;
  }
  return length;
}

static Work countWork(const Gemm &gemm, const Schedule &schedule,
                      const KernelPlan &plan, double units) {
  const auto *ring = std::get_if<RingPlan>(&plan.details);
  const WindowPlan *window = ring && ring->window ? &*ring->window : nullptr;
  const auto *waves = std::get_if<WavePlan>(&plan.details);
  double length = reductionLength(gemm),
         stepLength =
             window ? real(window->planePixels) / real(window->stepsPerImage())
                    : real(schedule.tileK),
         steps = (waves ? waves->walkedLength(length) : length) /
                 (stepLength * real(schedule.splits));
  if (window)
    steps = std::ceil(steps / real(window->stepsPerLoad())) *
            real(window->stepsPerLoad());
  bool clipped = std::ranges::any_of(gemm.axes(), &Axis::clipped);
  double longest = clipped ? reductionLength(gemm, /*longest=*/true) : length;
  if (std::optional<SkippedTaps> skipped = findSkippedTaps(gemm, schedule)) {
    steps *= skipped->keptShare;
    clipped = true;
  }
  int64_t tiles = tileCount(gemm, schedule);
  double meanShare = 1;
  if (schedule.pin) {
    std::vector<PixelRegion> regions = listRegions(gemm);
    double busiest = keptShare(regions, tiles / countPixels(regions),
                               static_cast<int64_t>(units));
    steps *= busiest;
    meanShare = busiest > 0 ? keptShare(regions, 1, 1) / busiest : 1;
  }
  double rowsM = real(std::min(schedule.tileM, gemm.a.flatExtent(GemmM)));
  double rowsN = real(std::min(schedule.tileN, gemm.a.flatExtent(GemmN)));
  double share = (ring ? ring->tapShare(schedule)
                       : real(waves->tapCount) / real(schedule.halo)) /
                 real(schedule.phases);
  return {real(tiles),
          clipped && steps > 1 ? steps : std::ceil(steps),
          share * real(schedule.tileM * schedule.tileN * schedule.tileK) /
              plan.instruction->rate,
          rowsM * rowsN * real(filledCount(gemm) * byteWidth(plan.c.type)),
          longest / length,
          meanShare};
}

double nnmlir::touchedElements(const View &view) {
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

static double secondKernelMicroseconds(const Chip &chip) {
  return chip.overlapsLaunches ? kSumMicroseconds : kSerialSumMicroseconds;
}

double nnmlir::mergeMicroseconds(const View &filter, const Chip &chip) {
  return secondKernelMicroseconds(chip) +
         real(filter.elementCount()) / kPackedPerMicrosecond;
}

/// The operand that `pack` copies. Some fields leave the image no window by
/// which packedOperand could tell it from the filter.
static const View &packedSide(const Gemm &gemm, const Schedule &schedule) {
  return schedule.holdsAInRegisters() ? gemm.b
                                      : *gemm.views()[*packedOperand(gemm)];
}

static double writtenBytes(const Gemm &gemm) {
  return touchedElements(gemm.c) *
         real(filledCount(gemm) * byteWidth(gemm.c.type));
}

/// What it costs main memory that every second row starts within a sector,
/// where the rows are stored in pieces of a size.
static double splitStoreCost(const View &c, double pieceBytes) {
  AxisRole side = storeSide(c);
  int64_t bytes = byteWidth(c.type), stride = innerStride(c, otherSide(side));
  bool splits = vectorWidth(c, side) * bytes == kChunkBytes &&
                c.flatExtent(otherSide(side)) > 1 &&
                startWithinSectors(c, stride) &&
                real(c.flatExtent(side) * bytes) > pieceBytes;
  return splits ? kSplitStoreCost * kLineBytes / pieceBytes : 0;
}

/// What it costs main memory that lanes store parts of sectors.
static double partialStoreCost(const Gemm &gemm, const Schedule &schedule,
                               const View &c) {
  if (schedule.splits > 1 || schedule.store == StoreMethod::Tma ||
      schedule.store == StoreMethod::Planes ||
      schedule.store == StoreMethod::Rows ||
      schedule.store == StoreMethod::Filters)
    return 0;
  AxisRole side = storeSide(c);
  if (schedule.store == StoreMethod::Staged && !gemm.fill.empty() &&
      fillLines(gemm.c, gemm.fill, side))
    return 0;
  if (innerStride(c, side) > 1)
    return gemm.fill.empty() ? kStridedCost : kFillCost;
  return kRaggedCost *
             (1 - real(vectorWidth(c, side) * byteWidth(c.type)) / 16) +
         (schedule.store == StoreMethod::Direct
              ? splitStoreCost(c, 2 * kSectorBytes)
              : 0);
}

/// What main memory loses to the pattern of a ring kernel's accesses.
static double ringWasteBytes(const Gemm &gemm, const Schedule &schedule,
                             const View &c, const RingPlan &ring) {
  double cost =
      ring.sectors
          ? kRunEndsCost * ring.sectors->runs *
                (kSectorBytes - real(ring.sectors->pieceBytes)) /
                real(schedule.tileN / schedule.wavesN * byteWidth(c.type))
          : partialStoreCost(gemm, schedule,
                             ring.joinsPhases() ? *joinPhases(c, schedule) : c);
  if (schedule.store == StoreMethod::Tma)
    cost += kPartialLineCost *
            (kLineBytes / real(ring.storeWidth * byteWidth(c.type)) - 1);
  if (schedule.store == StoreMethod::Tma ||
      schedule.store == StoreMethod::Staged)
    cost += splitStoreCost(c, real(ring.storeWidth * byteWidth(c.type)));
  if (schedule.store != StoreMethod::Direct &&
      schedule.store != StoreMethod::Planes &&
      schedule.store != StoreMethod::Rows && !ring.filters &&
      ring.storeSide != fastSide(gemm, schedule))
    cost += kPlaneCost;
  double tileBytes =
             real(schedule.tileM * schedule.tileN * byteWidth(gemm.c.type)),
         steps = real(ceilDiv(gemm.a.flatExtent(GemmK), schedule.tileK));
  if (schedule.queue)
    cost += kDrawnCost *
            (real(schedule.stages) / steps + real(schedule.teams)) * tileBytes /
            (256 << 10);
  else
    cost += kUnevenCost + (schedule.ahead ? kDriftCost : 0);
  bool streamsA = fastSide(gemm, schedule) == GemmN;
  const View &streamed = streamsA ? gemm.a : gemm.b;
  const RingOperand &loads = streamsA ? ring.a : ring.b;
  if (schedule.ahead && loads.isLoadedByTma() && loads.boxes.inner != GemmK)
    cost += kAheadPlaneCost;
  int64_t bytes = byteWidth(streamed.type);
  bool partial = loads.isLoadedByTma() && loads.boxes.width * bytes < 128 &&
                 loads.boxes.dims[0].index.extent.typical > loads.boxes.width;
  double loadCost =
      (partial ? kPartialLoadCost : 0) + (schedule.pin ? kPinnedWasteCost : 0);
  return writtenBytes(gemm) * cost +
         loadCost * touchedElements(streamed) * real(bytes);
}

static KernelClocks kernelClocks(const Gemm &gemm, const Schedule &schedule,
                                 const KernelPlan &plan, const Chip &chip,
                                 double units) {
  if (const auto *bands = std::get_if<BandPlan>(&plan.details))
    return bandClocks(gemm, schedule, plan, *bands, chip, units);
  if (const auto *diagonals = std::get_if<DiagonalPlan>(&plan.details))
    return diagonalClocks(gemm, schedule, plan, *diagonals, chip, units);
  if (const auto *stacks = std::get_if<StackPlan>(&plan.details))
    return stackClocks(gemm, schedule, plan, *stacks, chip, units);
  if (const auto *direct = std::get_if<DirectPlan>(&plan.details))
    return {(direct->slabs ? slabClocks : directClocks)(gemm, schedule, plan,
                                                        *direct, chip, units)};
  Work work = countWork(gemm, schedule, plan, units);
  if (const auto *ring = std::get_if<RingPlan>(&plan.details))
    return {ringClocks(gemm, work, schedule, plan, *ring, units)};
  const auto &waves = std::get<WavePlan>(plan.details);
  if (chip.vendor == Vendor::Nvidia && !plan.instruction->usesMatrixCores())
    return {fmaClocks(work, schedule, plan, waves, chip, units)};
  return {waveClocks(work, schedule, plan, waves, chip, units)};
}

/// A tile's spare sums pass through the epilogue too.
static double epilogueClocks(const Gemm &gemm, const Schedule &schedule,
                             const KernelPlan &plan, const Chip &chip,
                             double units) {
  double results = schedule.isDirect() || schedule.splits > 1
                       ? touchedElements(gemm.c)
                       : real(tileCount(gemm, schedule)) *
                             real(schedule.tileM * schedule.tileN);
  if (const auto *ring = std::get_if<RingPlan>(&plan.details);
      ring && ring->sums > kMostUncrowdedSums && schedule.splits == 1)
    results *= kCrowdedSlowOpCost;
  return results / chip.waveSize / units * issueClocks(chip) *
         kSlowOpInstructions * real(gemm.slowOps);
}

/// What main memory moves, and what it loses to the pattern of the accesses.
static double memoryBytes(const Gemm &gemm, const Schedule &schedule,
                          const KernelPlan &plan, const Chip &chip) {
  double bytes = 0;
  for (const View *view : gemm.views())
    bytes += view == &gemm.c
                 ? writtenBytes(gemm) * kWriteCost(chip)
                 : touchedElements(*view) * real(byteWidth(view->type));
  if (const auto *ring = std::get_if<RingPlan>(&plan.details))
    return bytes + ringWasteBytes(gemm, schedule, plan.c, *ring);
  if (const auto *bands = std::get_if<BandPlan>(&plan.details))
    return bytes + bandWasteBytes(gemm, *bands, chip, bytes);
  if (const auto *diagonals = std::get_if<DiagonalPlan>(&plan.details))
    return bytes + diagonalWasteBytes(gemm, schedule, *diagonals, bytes);
  if (const auto *stacks = std::get_if<StackPlan>(&plan.details))
    return bytes + stackWasteBytes(gemm, schedule, *stacks, chip, bytes);
  if (schedule.isDirect())
    return bytes * (1 + directWasteShare(schedule, plan, chip));
  if (chip.vendor != Vendor::Nvidia)
    return bytes;
  if (plan.instruction->usesMatrixCores())
    bytes += kWarpLoadCost * bytes + kWarpStoreCost * writtenBytes(gemm);
  return bytes + writtenBytes(gemm) * partialStoreCost(gemm, schedule, plan.c);
}

double nnmlir::estimateMicroseconds(const Gemm &gemm, const Schedule &schedule,
                                    const KernelPlan &plan, const Chip &chip,
                                    int computeUnits) {
  auto [clocks, aloneClocks] =
      kernelClocks(gemm, schedule, plan, chip, computeUnits);
  if (gemm.slowOps > 0)
    clocks += epilogueClocks(gemm, schedule, plan, chip, computeUnits);
  double bytesPerMicrosecond = chip.memoryGBPerSecond * 1e3,
         bytes = memoryBytes(gemm, schedule, plan, chip);
  double time =
      kLaunchMicroseconds(chip) + aloneClocks / (chip.clockGHz * 1e3) +
      contend({clocks / (chip.clockGHz * 1e3), bytes / bytesPerMicrosecond},
              kMemorySharpness(chip));
  if (const auto *waves = std::get_if<WavePlan>(&plan.details);
      waves && kCacheShare(chip) > 0) {
    Work work = countWork(gemm, schedule, plan, computeUnits);
    time += kCacheShare(chip) * work.tiles * work.steps * work.meanShare /
            computeUnits * waveCacheClocks(schedule, plan, *waves, chip) /
            (chip.clockGHz * 1e3);
  }
  if (schedule.queue)
    time += kClearMicroseconds;
  if (schedule.pack)
    time +=
        kPackMicroseconds +
        real(packedSide(gemm, schedule).elementCount()) / kPackedPerMicrosecond;
  if (schedule.splits > 1)
    time += secondKernelMicroseconds(chip) + kPartialSumCost(chip) *
                                                 real(plan.c.elementCount()) *
                                                 4 / bytesPerMicrosecond;
  if (schedule.splits > 1 && schedule.isDirect() && !plan.depthwise() &&
      !schedule.slab)
    time += directSumMicroseconds(schedule, plan);
  if (schedule.splits > 1 && !schedule.isDirect() &&
      gemm.c.typicalStride(orderSums(gemm.c).ofResult.back()) > 1)
    time += kScatteredMicroseconds * real(gemm.c.elementCount());
  return time;
}

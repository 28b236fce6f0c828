//===- StackCost.cpp - The time of a kernel with stacks -------------------===//

#include "CostModel.h"

#include <numeric>

using namespace nnmlir;

/// A wave's instructions: for any tile, for a row of the filter that it loads,
/// for a copy, and for an access to shared memory.
static constexpr double kTileInstructions = 10, kBandInstructions = 3.1,
                        kCopyInstructions = 7, kAccessInstructions = 1.1;
/// What the first-level cache takes for such an access, and for a copied line.
static constexpr double kAccessClocks = 0.47, kLineClocks = 0.95;
/// The same for a result's element of an epilogue's tensor.
static constexpr double kFusedClocks = 0.5;
/// A product's time as a share of its rate.
static constexpr double kProductShare = 1.4;
/// A tile's wait for main memory, and what each of a wave's instructions adds.
static constexpr double kMissClocks = 580, kAloneClocks = 4,
                        kTapAloneClocks = 2.2;
/// What the barriers cost a workgroup that has a compute unit to itself.
static constexpr double kBarrierCost = 0.58;
static constexpr double kSharpness = 1.6;
/// What the empty places of a last round count for.
static constexpr double kLastRoundShare = 0.49;
/// Once: forward, for a weight gradient, and for each of its terms.
static constexpr double kStartClocks = 81, kSumClocks = 97, kTermClocks = 5.6;
/// The share of the last tiles' time in which main memory is idle.
static constexpr double kDrainShare = 0.57, kTapDrainShare = 0.35;
/// What main memory loses, in bytes, for a run that is loaded, for one that is
/// stored, and for one of those that shares its sectors.
static constexpr double kRunBytes = 39, kStoredRunBytes = 7.2,
                        kRaggedBytes = 61;
/// The share of the image's lines that are read again from there.
static constexpr double kAgainShare = 0.44;
/// What it loses for each 100 kB that a workgroup has on its way, and where
/// some have fewer workgroups than others.
static constexpr double kBurstCost = 0.1, kUnevenCost = 0.67;

KernelClocks nnmlir::stackClocks(const Gemm &gemm, const Schedule &schedule,
                                 const KernelPlan &kernel,
                                 const StackPlan &plan, const Chip &chip,
                                 double units) {
  const auto &[channels, images, rows, columns] = plan.sides;
  const Instruction &instruction = *kernel.instruction;
  double waves = real(plan.waves()), sheaves = real(images.size / plan.depth),
         tiles = real(plan.turns) / real(schedule.parts * schedule.splits),
         accesses = sheaves * real(plan.accesses),
         products = sheaves * real(plan.products);

  // What a tile asks of a compute unit.
  double instructions = kTileInstructions +
                        kCopyInstructions * real(plan.imageStack.copies() +
                                                 plan.pixelStack.copies()) +
                        kAccessInstructions * accesses + products,
         cache = kAccessClocks * waves * accesses +
                 kLineClocks * real(images.size * kChunkBytes) / kLineBytes *
                     real(plan.imageStack.chunks + plan.pixelStack.chunks);
  if (!plan.reduces()) {
    instructions += kBandInstructions * real(rows.taps * plan.steps) / tiles;
    for (const View &view : gemm.fused)
      if (view.movesWith(columns.axis))
        cache += kFusedClocks * waves *
                 real(images.size * rows.size * instruction.n);
  }
  double busy = contend({cache, waves * instructions * issueClocks(chip),
                         kProductShare * waves * products * instruction.m *
                             instruction.n * instruction.k / instruction.rate},
                        kSharpness);

  double workgroups = std::ceil(real(tileCount(gemm, schedule)) / units),
         resident = std::min(real(plan.resident), workgroups),
         rounds = std::lerp(workgroups / resident,
                            std::ceil(workgroups / resident), kLastRoundShare),
         alone =
             kMissClocks / real(plan.buffers) +
             (plan.reduces() ? kTapAloneClocks : kAloneClocks) * instructions;
  double steady = std::ceil(tiles) *
                  contend({workgroups * busy * (1 + kBarrierCost / resident),
                           rounds * alone},
                          kSharpness);
  if (!plan.reduces())
    return {steady, kStartClocks + kDrainShare * resident * busy};
  return {steady, rounds * (kSumClocks + kTermClocks * real(columns.size)) +
                      kTapDrainShare * resident * busy};
}

double nnmlir::stackWasteBytes(const Gemm &gemm, const Schedule &schedule,
                               const StackPlan &plan, const Chip &chip,
                               double bytes) {
  const TileSide &rows = plan.sides[kRows];
  const Stack &image = plan.imageStack, &pixels = plan.pixelStack;
  double runs = real(plan.countTiles(gemm.a, {kChannels, kRows})) *
                real(gemm.axes()[plan.sides[kImages].axis].extent.typical),
         perRun = kRunBytes + (plan.reduces() ? kRunBytes : kStoredRunBytes);
  if (!rows.isWhole)
    perRun +=
        kAgainShare * real(std::max<int64_t>(rows.span() - rows.stride, 0) *
                           image.lineBytes());
  int64_t ends =
      std::gcd(pixels.runBytes, rows.isWhole ? 0 : pixels.planeBytes());
  if (!plan.reduces())
    perRun += kRaggedBytes *
              (1 - real(std::gcd(ends, 2 * kChunkBytes)) / kSectorBytes);
  double workgroups = real(tileCount(gemm, schedule)) / chip.computeUnits,
         share = kBurstCost * real(plan.buffers * plan.bufferBytes) / 1e5;
  if (plan.reduces())
    share += kUnevenCost * (1 - workgroups / std::ceil(workgroups));
  return runs * perRun + share * bytes;
}

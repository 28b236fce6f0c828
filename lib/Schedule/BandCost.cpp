//===- BandCost.cpp - The time of a kernel with bands ---------------------===//

#include "CostModel.h"

#include <numeric>

using namespace nnmlir;

/// What the first-level cache takes: for a line that is loaded or stored, and
/// for a turn of shared memory.
static constexpr double kLoadClocks = 0.36, kStoreClocks = 1.2,
                        kTurnClocks = 0.71;
/// On NVIDIA a load holds a line of that cache for so long. It has what the
/// workgroups leave of shared memory, and this much more.
static constexpr double kMissClocks = 2300, kLeastCacheBytes = 28 << 10;
/// With their stalls: for a channel of a unit, and for a product.
static constexpr double kCopyInstructions = 5.5, kProductInstructions = 1.8;
/// The same for half of a flat box's word.
static constexpr double kFlatInstructions = 1.4;
/// What a result waits for an element of an epilogue's tensor, where each lane
/// finds that in a line of its own.
static constexpr double kScatteredClocks = 1.4;
/// What the barriers cost a workgroup that has a compute unit to itself.
static constexpr double kBarrierCost = 0.27;
/// A tile's least time, and what each of a wave's instructions adds to that.
static constexpr double kTileClocks = 560, kAloneClocks = 3.3;
static constexpr double kSharpness = 1.6;
/// Once: for a round of workgroups, for 128 bytes that are cleared, for a word
/// of the table, and for a tap of a weight gradient.
static constexpr double kStartClocks = 350, kClearClocks = 0.34,
                        kTableClocks = 0.1, kDiagonalClocks = 1;
/// The share of the last tiles' time in which main memory is idle.
static constexpr double kDrainShare = 0.48;
/// What main memory loses for each 100 kB that a workgroup loads at once, and
/// its bytes for a run of stores that shares a sector.
static constexpr double kBurstCost = 0.42, kRaggedBytes = 120;

namespace {
/// What a workgroup's copy of one box takes.
struct CopyWork {
  double lines, raggedRuns, turns, instructions;
};
} // namespace

static CopyWork countCopy(const View &view, const PlanarBox &box,
                          const BandPlan &plan, const Chip &chip) {
  // The elements that lie end to end, and what their starts are multiples of.
  int64_t run = 1, elements = 1,
          alignment = static_cast<int64_t>(kLineBytes) / kPlanarBytes;
  for (size_t side : box.order) {
    const ViewDim &dim = view.dims[box.dims[side]];
    int64_t stride = dim.stride.typical;
    elements *= box.count[side];
    if (stride != run) {
      alignment = std::gcd(alignment, stride);
      continue;
    }
    run *= std::min(box.count[side], dim.extent.typical);
    if (box.count[side] < dim.extent.typical)
      alignment = std::gcd(alignment, std::gcd(run, box.first[side] * stride));
  }
  double runs = real(elements) / real(run),
         alignedBytes = real(alignment * kPlanarBytes);
  return {runs * (1 + (real(run * kPlanarBytes) - alignedBytes) / kLineBytes),
          runs * (1 - std::min(alignedBytes / kSectorBytes, 1.0)),
          real(elements) / real(box.unit[kColumns] * chip.waveSize) *
              box.copyTurns,
          (box.flatLine > 0 ? kFlatInstructions : kCopyInstructions) *
              real(box.passes() * box.unit[kChannels] * plan.threads /
                   chip.waveSize)};
}

/// A wave's lanes have the pixels of one channel. These are their loads for an
/// epilogue, in a tile, from tensors whose pixels are not neighbours.
static double countScattered(const Gemm &gemm, const Schedule &schedule,
                             const BandPlan &plan) {
  double results = 1;
  for (const TileSide &side : plan.sides)
    results *= real(side.size);
  int64_t views = std::ranges::count_if(gemm.fused, [&](const View &view) {
    return view.typicalStride(plan.sides[kColumns].axis) > 1;
  });
  return results * real(std::max<int64_t>(views - schedule.fetch, 0));
}

KernelClocks nnmlir::bandClocks(const Gemm &gemm, const Schedule &schedule,
                                const KernelPlan &kernel, const BandPlan &plan,
                                const Chip &chip, double units) {
  std::array views = {&kernel.a, &kernel.b, &kernel.c};
  CopyWork image = countCopy(*views[plan.image], plan.imageBox, plan, chip),
           pixels = countCopy(*views[plan.pixels], plan.pixelBox, plan, chip);
  const Instruction &instruction = *kernel.instruction;
  double channels = real(plan.sides[kChannels].size),
         waves = real(plan.threads / chip.waveSize),
         filterRows = channels * real(plan.sides[kRows].taps),
         products = std::ceil(channels / waves) * waves * real(plan.products);

  // What a tile asks of a compute unit.
  double passes = real(1 + schedule.fetch),
         turns =
             image.turns + passes * pixels.turns +
             channels * (real(plan.imageAccesses) * plan.imageBox.productTurns +
                         passes * real(plan.pixelAccesses) *
                             plan.pixelBox.productTurns);
  double loads = image.lines +
                 (plan.reduces() || schedule.fetch ? pixels.lines : 0),
         cache = kLoadClocks * loads;
  if (!plan.reduces()) {
    cache += kStoreClocks * pixels.lines +
             kScatteredClocks * countScattered(gemm, schedule, plan);
    turns +=
        filterRows * real(plan.lineSteps * plan.chunk * chip.waveSize) / 64;
  }
  double instructions = image.instructions + passes * pixels.instructions +
                        kProductInstructions * products,
         busy = contend({cache + kTurnClocks * turns,
                         instructions * issueClocks(chip),
                         products * instruction.m * instruction.n *
                             instruction.k / instruction.rate},
                        kSharpness);

  double workgroups = std::ceil(real(tileCount(gemm, schedule)) / units),
         resident = std::min(real(plan.resident), workgroups),
         rounds = std::ceil(workgroups / resident),
         tiles = real(ceilDiv(plan.turns, schedule.parts * schedule.splits)),
         once =
             kClearClocks * real(plan.clearedBytes()) / kSharedBytesPerClock +
             filterRows *
                 (plan.reduces()
                      ? kDiagonalClocks * real(plan.sides[kColumns].taps)
                      : kTableClocks * real(plan.tableWords()));
  double missing = chip.vendor == Vendor::Amd
                       ? 0
                       : kMissClocks * loads * kLineBytes /
                             (kLeastCacheBytes + chip.sharedBytesPerUnit -
                              real(plan.resident * plan.sharedBytes));
  return {tiles * contend({workgroups * missing,
                           workgroups * busy * (1 + kBarrierCost / resident),
                           rounds * (kTileClocks +
                                     kAloneClocks * instructions / waves)},
                          kSharpness),
          rounds * kStartClocks + workgroups * once +
              kDrainShare * resident * busy};
}

double nnmlir::bandWasteBytes(const Gemm &gemm, const BandPlan &plan,
                              const Chip &chip, double bytes) {
  bytes *= kBurstCost * real(plan.imageBox.endBytes) / 1e5;
  if (plan.reduces())
    return bytes;
  return bytes + kRaggedBytes *
                     countCopy(gemm.c, plan.pixelBox, plan, chip).raggedRuns *
                     real(plan.turns) *
                     real(plan.countTiles(gemm.c, {kChannels}));
}

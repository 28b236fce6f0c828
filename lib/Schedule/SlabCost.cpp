//===- SlabCost.cpp - The time of a direct kernel with slabs --------------===//

#include "CostModel.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr size_t kGroups = SlabPlan::kGroups;

/// Of a wave: once, for each image, for each chunk of a lane, and for each
/// block.
static constexpr double kStartInstructions = 23, kImageInstructions = 13,
                        kChunkInstructions = 3, kBlockInstructions = 16;
static constexpr double kAccessInstructions = 0.55, kUnpackInstructions = 0.34,
                        kFilterInstructions = 0.97, kProductInstructions = 1.5;
static constexpr double kShareSumInstructions = 5.3;
/// Fewer resident waves leave a SIMD idle while they wait.
static constexpr double kStallWaves = 1.5;
/// Shared memory's time for a turn of the banks, for a line that is copied, and
/// for a line of the filter that a wave's load touches.
static constexpr double kTurnClocks = 0.48, kCopiedLineClocks = 4.7,
                        kFilterLineClocks = 1.1;
/// What a workgroup waits for a slab, and takes for an instruction alone.
static constexpr double kLatencyClocks = 130, kAloneClocks = 2.7;
/// The share of that for which the last workgroups leave their unit idle.
static constexpr double kLastRoundShare = 0.22;

/// Where each of the first 32 lanes starts in a view, in bytes.
static std::array<int64_t, 32> laneOffsets(const View &view,
                                           const Schedule &schedule,
                                           const DirectPlan &plan,
                                           const std::vector<size_t> &inGroup) {
  std::array<int64_t, 32> offsets = {};
  bool sums = plan.slabs->sumsImages();
  for (int64_t lane = 0; int64_t &offset : offsets) {
    int64_t number = sums ? lane % schedule.sharers : lane;
    for (size_t axis : inGroup) {
      int64_t count =
          ceilDiv(view.axes[axis].extent.factor, schedule.block[axis]);
      offset +=
          number % count * schedule.block[axis] * view.typicalStride(axis);
      number /= count;
    }
    offset += (sums ? lane / schedule.sharers : number) *
              schedule.block[kGroups] * view.typicalStride(kGroups);
    offset *= byteWidth(view.type);
    ++lane;
  }
  return offsets;
}

/// The turns that the banks take for one access of 32 lanes.
static double bankTurns(std::array<int64_t, 32> offsets, int64_t accessBytes) {
  int64_t unit = std::max<int64_t>(accessBytes, 4), banks = 128 / unit,
          turns = 0;
  for (auto *first = offsets.begin(); first != offsets.end(); first += banks) {
    std::sort(first, first + banks);
    std::array<int64_t, 32> words = {};
    for (auto *lane = first; lane != first + banks; ++lane)
      if (lane == first || lane[0] / unit != lane[-1] / unit)
        ++words[std::abs(*lane / unit) % banks];
    turns += std::ranges::max(words);
  }
  return real(turns);
}

/// The axes whose blocks the threads of a group count, the fastest first.
static std::vector<size_t> axesInGroup(const Gemm &gemm,
                                       const DirectPlan &plan) {
  std::vector<size_t> axes = plan.digits;
  if (plan.slabs->sumsImages()) {
    axes = gemm.a.axesOf(GemmK);
    std::ranges::reverse(axes);
  }
  std::erase_if(axes, [&](size_t axis) {
    return axis == kGroups || axis == plan.slabs->images;
  });
  return axes;
}

namespace {
/// What one wave's block takes.
struct BlockWork {
  double instructions, sharedClocks;
};
} // namespace

static BlockWork blockWork(const Gemm &gemm, const Schedule &schedule,
                           const KernelPlan &kernel, const DirectPlan &plan,
                           const std::vector<size_t> &inGroup,
                           int64_t waveSize) {
  const SlabPlan &slabs = *plan.slabs;
  BlockWork work{kBlockInstructions +
                     kProductInstructions * blockProducts(gemm, schedule, plan),
                 0};
  std::array views = {&kernel.a, &kernel.b, &kernel.c};
  for (size_t i = 0; i < (slabs.sumsImages() ? 2 : 3); ++i) {
    const BlockAccess &access = plan.accesses[i];
    int64_t bytes = byteWidth(views[i]->type);
    std::array<int64_t, 32> offsets =
        laneOffsets(*views[i], schedule, plan, inGroup);
    bool isFilter = slabs.groupBytes[i] == 0;
    double clocks =
        isFilter
            ? kFilterLineClocks *
                  (1 + real(std::abs(offsets.back() - offsets.front())) /
                           kLineBytes)
            : kTurnClocks * bankTurns(offsets, access.vectors.vector * bytes);
    work.instructions +=
        (isFilter ? kFilterInstructions : kAccessInstructions) *
            real(access.count) +
        (bytes < 4 ? kUnpackInstructions * real(access.elements) : 0);
    work.sharedClocks += real(access.count * waveSize / 32) * clocks;
  }
  return work;
}

double nnmlir::slabClocks(const Gemm &gemm, const Schedule &schedule,
                          const KernelPlan &kernel, const DirectPlan &plan,
                          const Chip &chip, double units) {
  const SlabPlan &slabs = *plan.slabs;
  std::vector<size_t> inGroup = axesInGroup(gemm, plan);
  // A group's blocks, and the steps of the reduction in each.
  int64_t blocks = 1, steps = 1, waves = plan.threads / chip.waveSize,
          bytes = schedule.slab * slabs.allGroupBytes();
  for (size_t axis = kGroups + 1; axis < schedule.block.size(); ++axis)
    if (axis != slabs.images)
      (std::ranges::count(inGroup, axis) ? blocks : steps) *=
          ceilDiv(gemm.axes()[axis].extent.factor, schedule.block[axis]);
  int64_t waveBlocks =
      steps * (slabs.sumsImages()
                   ? waves * ceilDiv(blocks, schedule.sharers)
                   : ceilDiv(schedule.slab / schedule.block[kGroups] * blocks,
                             chip.waveSize));
  double images = slabs.sumsImages() && slabs.images
                      ? real(ceilDiv(gemm.axes()[*slabs.images].extent.typical,
                                     schedule.splits))
                      : 1;

  // Of one workgroup.
  BlockWork block =
      blockWork(gemm, schedule, kernel, plan, inGroup, chip.waveSize);
  double once = kStartInstructions +
                kShareSumInstructions *
                    real(plan.sums * log2Exact(schedule.sharers)),
         copying = kImageInstructions +
                   kChunkInstructions *
                       real(ceilDiv(bytes, plan.threads * kChunkBytes)),
         issued = real(waves) * (once + images * copying) +
                  images * real(waveBlocks) * block.instructions,
         shared = images * (real(waveBlocks) * block.sharedClocks +
                            kCopiedLineClocks * real(bytes) / kLineBytes),
         alone = kAloneClocks * once +
                 images * (kLatencyClocks +
                           kAloneClocks *
                               (copying + real(ceilDiv(waveBlocks, waves)) *
                                              block.instructions));

  int64_t threads =
              std::min<int64_t>(chip.registersPerUnit / plan.registers, 2048),
          fitting =
              std::min(threads / plan.threads,
                       chip.sharedBytesPerUnit / (plan.sharedBytes + 1024));
  double workgroups = std::ceil(real(tileCount(gemm, schedule)) / units),
         resident = std::clamp(real(fitting), 1.0, workgroups);
  return contend({workgroups * issued * issueClocks(chip) *
                      (1 + kStallWaves / (resident * real(waves))),
                  workgroups * shared,
                  (workgroups / resident + kLastRoundShare) * alone});
}

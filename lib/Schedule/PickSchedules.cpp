//===- PickSchedules.cpp - Candidates that pick their image ---------------===//

#include "Ranker.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kMostBuffers = 8;

/// Adds buffers while they fit, first to the ring that has fewer taps ahead.
static void fillSharedMemory(const RingPlan &ring, const Chip &chip,
                             Schedule &schedule) {
  constexpr int64_t kBarrierBytes = 16;
  // A TMA store takes what is left for more buffers.
  int64_t spare = std::max<int64_t>(ring.storeBuffers - 1, 0) * ring.consumers *
                  4 * ring.storeBufferBytes,
          room = chip.sharedBytes - ring.sharedBytes + spare -
                 (schedule.store == StoreMethod::Tma ? 1024 : 0);
  auto grow = [&](int64_t &count, int64_t bytes, int64_t taps) {
    if (count == kMostBuffers || (count - 1) * taps >= kMostBuffers ||
        bytes + kBarrierBytes > room)
      return false;
    ++count;
    room -= bytes + kBarrierBytes;
    return true;
  };
  auto growImage = [&] {
    return grow(schedule.picks, ring.a.strideBytes, schedule.stagesPerStep());
  };
  while (
      ((schedule.picks - 1) * schedule.stagesPerStep() < schedule.stages - 1 &&
       growImage()) ||
      grow(schedule.stages, ring.stageBytes, 1) || growImage()) {
  }
}

/// With each count of splits, and the best stores that are legal.
void Ranker::addPickBuffers(Schedule schedule) {
  schedule.indexBits = indexBitsFor(schedule);
  auto addWith = [&](StoreMethod store, int64_t splits) {
    Schedule variant = schedule;
    variant.store = store;
    variant.splits = splits;
    Result<const KernelPlan *> plan = planner.outline(variant);
    if (plan)
      fillSharedMemory(std::get<RingPlan>((*plan)->details), chip, variant);
    return plan && add(variant);
  };
  if (!planner.outline(schedule))
    return;
  if (!addWith(StoreMethod::Tma, 1)) {
    if (!addWith(StoreMethod::Staged, 1))
      addWith(StoreMethod::Direct, 1);
    // Without phases it was seen to gain nothing, and it loads a residual an
    // element at a time.
    if (schedule.phases > 1 && schedule.teams == 1 && countResiduals(gemm) == 0)
      addWith(StoreMethod::Rows, 1);
  }
  for (int64_t splits : splitCounts(schedule, {1}))
    if (splits > 1)
      addWith(StoreMethod::Direct, splits);
}

/// The wider a tile, the more products each pick feeds.
void Ranker::addPickShapes(const Instruction &instruction, bool pack) {
  Gemm prepared = prepareOperands(gemm, {.picks = 2});
  int64_t bytes = byteWidth(gemm.a.type),
          channels =
              prepared.axes()[prepared.a.axesOf(GemmK).back()].extent.typical,
          taps = gemm.a.flatExtent(GemmK) / channels,
          phases = fills ? 1 : countPickedPhases(gemm),
          filters = gemm.a.flatExtent(GemmN);
  if (taps > kMaxHalo || channels < kFewestChannels || phases > 4 ||
      !isPowerOfTwo(phases))
    return;
  std::set<int64_t, std::greater<>> widths;
  for (int64_t most : {256, 192, 128})
    for (int64_t unit : phases > 1 ? std::array{32, 8} : std::array{64, 16})
      widths.insert(
          coveringTile(filters, ceilDiv(filters, most / phases), unit) *
          phases);
  for (int64_t columns : widths)
    for (TileShape shape :
         {TileShape{128, columns, 2, 1}, TileShape{192, columns, 3, 1},
          TileShape{256, columns, 2, 1}, TileShape{64, columns, 1, 1, 2}})
      for (int64_t rowBytes : {128, 64}) {
        Schedule schedule =
            start(instruction, shape, taps * rowBytes, /*swap=*/false);
        schedule.copy = CopyMethod::Tma;
        schedule.pack = pack;
        schedule.halo = taps;
        schedule.phases = phases;
        schedule.picks = 2;
        if (schedule.tileK > kMaxTile || rowBytes >= 2 * channels * bytes + 64)
          continue;
        addPickBuffers(schedule);
        Schedule paired = schedule;
        paired.multicast = Factor::B;
        if (!limits.singleKernel)
          addPickBuffers(paired);
        schedule.resident = Factor::B;
        if (tileCount(planner.applied(schedule), schedule) > computeUnits)
          addPickBuffers(schedule);
      }
}

//===- PickSchedules.cpp - Candidates that pick their image ---------------===//

#include "Ranker.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kMostBuffers = 8;

/// With each store, and each count of splits.
void Ranker::addPickBuffers(Schedule schedule) {
  schedule.indexBits = indexBitsFor(schedule);
  for (int64_t splits : splitCounts(schedule, {1}))
    for (StoreMethod store :
         {StoreMethod::Tma, StoreMethod::Staged, StoreMethod::Direct}) {
      if (splits > 1 && store != StoreMethod::Direct)
        continue;
      Schedule variant = schedule;
      variant.splits = splits;
      variant.store = store;
      Result<const KernelPlan *> plan = planner.outline(variant);
      if (!plan)
        continue;
      const auto &ring = std::get<RingPlan>((*plan)->details);
      // With their barriers.
      int64_t imageBytes = ring.a.strideBytes + 16,
              stageBytes = ring.stageBytes + 16,
              room = chip.sharedBytes - ring.storeOffset - 1024 -
                     (store == StoreMethod::Direct
                          ? 0
                          : ring.consumers * 4 * ring.storeBufferBytes);
      // The ring that has fewer taps ahead grows first.
      for (bool grew = true; grew;) {
        bool image = (variant.picks - 1) * variant.halo < variant.stages - 1;
        grew = false;
        for (bool ofImage : {image, !image}) {
          int64_t &count = ofImage ? variant.picks : variant.stages,
                  bytes = ofImage ? imageBytes : stageBytes;
          if (!grew && count < kMostBuffers && bytes <= room &&
              (!ofImage || (count - 1) * variant.halo < kMostBuffers)) {
            ++count;
            room -= bytes;
            grew = true;
          }
        }
      }
      if (add(variant))
        break;
    }
}

/// The wider a tile, the more products each pick feeds.
void Ranker::addPickShapes(const Instruction &instruction, bool pack) {
  Gemm prepared = prepareOperands(gemm, {.picks = 2});
  int64_t bytes = byteWidth(gemm.a.type),
          channels =
              prepared.axes()[prepared.a.axesOf(GemmK).back()].extent.typical,
          taps = gemm.a.flatExtent(GemmK) / channels,
          filters = gemm.a.flatExtent(GemmN);
  if (taps > kMaxHalo || channels < kFewestChannels)
    return;
  std::set<int64_t, std::greater<>> widths;
  for (int64_t most : {256, 192, 128})
    for (int64_t unit : {64, 16})
      widths.insert(ceilDiv(filters, unit * ceilDiv(filters, most)) * unit);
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

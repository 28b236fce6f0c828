//===- WindowSchedules.cpp - Candidates with a window ---------------------===//

#include "Ranker.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

/// With each count of splits. False if the schedule cannot be legal.
bool Ranker::addWindowStages(Schedule schedule) {
  schedule.indexBits = indexBitsFor(schedule);
  Result<const KernelPlan *> plan = planner.outline(schedule);
  if (!plan)
    return false;
  const auto &ring = std::get<RingPlan>((*plan)->details);
  int64_t stepBytes = ring.a.bytes / ring.window->stepsPerLoad() + ring.b.bytes,
          most = std::clamp<int64_t>(kSplitBytesInFlight / stepBytes,
                                     schedule.window > 1 ? 5 : 4, 8);
  while (schedule.stages < most) {
    Schedule deeper = schedule;
    ++deeper.stages;
    if (!planner.outline(deeper))
      break;
    schedule = std::move(deeper);
  }
  for (int64_t splits : splitCounts(schedule, {1, 2, 3})) {
    schedule.splits = splits;
    if (splits == 1 || schedule.store == StoreMethod::Direct)
      add(schedule);
  }
  return true;
}

/// With each store. False if the schedule cannot be legal.
bool Ranker::addWindowStores(Schedule schedule) {
  if (!addWindowStages(schedule))
    return false;
  schedule.store = StoreMethod::Filters;
  if (schedule.taps > 1)
    addWindowStages(schedule);
  return true;
}

/// The wider a tile, the more products each word of its windows feeds.
void Ranker::addWindowShapes(const Instruction &instruction) {
  Gemm prepared = prepareOperands(gemm, {.window = 1});
  std::vector<size_t> axes = prepared.b.axesOf(GemmN);
  if (byteWidth(gemm.a.type) != 2 || axes.size() < 2 ||
      prepared.a.typicalStride(prepared.a.axesOf(GemmK).back()) != 1 ||
      prepared.b.typicalStride(prepared.b.axesOf(GemmK).back()) == 0)
    return;
  int64_t taps = prepared.axes()[axes[axes.size() - 2]].extent.typical;
  for (int64_t window : {1, 2, 3}) {
    // One more tile than the filters need can fill the compute units better.
    std::set<int64_t, std::greater<>> widths;
    int64_t filters = ceilDiv(gemm.a.flatExtent(GemmM), window == 3 ? 2 : 1);
    for (int64_t most : {256, 192, 128, 64, 48, 32})
      for (int64_t more : {0, 1})
        widths.insert(coveringTile(filters, ceilDiv(filters, most) + more, 8));
    for (auto [warpgroups, boxes] : {std::pair(2, 2), {3, 3}, {2, 4}})
      for (int64_t columns : widths) {
        Schedule schedule =
            start(instruction, {64 * taps * boxes, columns, warpgroups, 1}, 128,
                  /*swap=*/true);
        schedule.copy = CopyMethod::Tma;
        schedule.window = window;
        schedule.taps = taps;
        if (taps > kMaxHalo || schedule.tileM > kMaxTile ||
            !addWindowStores(schedule) || limits.singleKernel)
          continue;
        for (Factor multicast : {Factor::A, Factor::B}) {
          schedule.multicast = multicast;
          addWindowStores(schedule);
        }
      }
  }
}

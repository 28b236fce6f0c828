//===- PickSchedules.cpp - Candidates that pick their image ---------------===//

#include "Ranker.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>
#include <numeric>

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
    if (count >= kMostBuffers || (count - 1) * taps >= kMostBuffers ||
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

/// That divides a line. Runs of over a chunk of the result were seen to lose,
/// since lanes then store halves of sectors.
static int64_t longestRun(const Gemm &gemm, int64_t taps, int64_t phases) {
  // One tap shares no reads, and planes that start within sectors are better
  // staged.
  if (View c = simplify(gemm.c);
      taps == 1 && phases == 1 && startWithinSectors(c, innerStride(c, GemmN)))
    return 1;
  View image = simplify(gemm.a);
  std::vector<size_t> pixels = image.axesOf(GemmM);
  int64_t pixelBytes =
      std::max<int64_t>(byteWidth(gemm.c.type), 2) * (phases > 1 ? 2 : 1);
  return pixels.empty() ? 1
                        : std::gcd(image.axes[pixels.back()].extent.typical,
                                   kChunkBytes / pixelBytes);
}

/// With each count of splits, and the best stores that are legal.
void Ranker::addPickBuffers(Schedule schedule) {
  schedule.indexBits = indexBitsFor(schedule);
  auto addWith = [&](StoreMethod store, int64_t splits) {
    Schedule variant = schedule;
    variant.store = store;
    variant.splits = splits;
    if (!variant.storeTakesRuns())
      return false;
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
    // Without phases it was seen to gain nothing, and with longer runs to lose.
    // It loads a residual an element at a time.
    if (schedule.phases > 1 && schedule.run <= 2 && schedule.teams == 1 &&
        countResiduals(gemm) == 0)
      addWith(StoreMethod::Rows, 1);
  }
  for (int64_t splits : splitCounts(schedule, {1}))
    if (splits > 1)
      addWith(StoreMethod::Direct, splits);
}

/// With each length of a step, and each way to load the filter less often. So
/// many taps lie along a line.
void Ranker::addPickSteps(Schedule schedule, int64_t channels,
                          int64_t lineTaps) {
  int64_t bytes = byteWidth(gemm.a.type);
  auto addWith = [&](Factor Schedule::*field, Factor factor) {
    Schedule variant = schedule;
    variant.*field = factor;
    if (schedule.run > 1)
      variant.stages =
          std::max<int64_t>(std::min(2 * lineTaps, variant.stagesPerStep()), 2);
    if (variant.stages <= kMaxStages)
      addPickBuffers(variant);
  };
  for (int64_t rowBytes : {128, 64, 32}) {
    schedule.tileK = schedule.halo * rowBytes / bytes;
    if (schedule.tileK > kMaxTile || rowBytes >= 2 * channels * bytes + 64 ||
        (rowBytes == 32 && schedule.run < 4))
      continue;
    addWith(&Schedule::multicast, Factor::None);
    if (!limits.singleKernel)
      addWith(&Schedule::multicast, Factor::B);
    if (tileCount(planner.applied(schedule), schedule) > computeUnits)
      addWith(&Schedule::resident, Factor::B);
  }
}

/// The wider a tile, the more products each pick feeds. A narrow one makes up
/// for that by more rows, which it takes in runs.
void Ranker::addPickShapes(const Instruction &instruction, bool pack) {
  Gemm prepared = prepareOperands(gemm, {.picks = 2});
  std::vector<size_t> summed = prepared.a.axesOf(GemmK);
  int64_t channels = prepared.axes()[summed.back()].extent.typical,
          taps = gemm.a.flatExtent(GemmK) / channels,
          lineTaps =
              taps > 1 ? prepared.axes()[summed.end()[-2]].extent.typical : 1,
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
  // A run is stored from registers, where a fill's zeros would part it.
  int64_t longest = fills ? 1 : longestRun(prepared, taps, phases);
  for (int64_t columns : widths)
    for (auto [rows, waves, teams] : {std::tuple(64, 2, 1),
                                      {64, 3, 1},
                                      {128, 2, 1},
                                      {64, 1, 2},
                                      {128, 3, 1},
                                      {256, 2, 1},
                                      {128, 1, 2},
                                      {256, 1, 2}}) {
      Schedule schedule =
          start(instruction, {rows * waves, columns, waves, 1, teams},
                /*rowBytes=*/0, /*swap=*/false);
      schedule.copy = CopyMethod::Tma;
      schedule.pack = pack;
      schedule.halo = taps;
      schedule.phases = phases;
      schedule.picks = 2;
      if (rows == 64 || (rows == 128 && waves == 2))
        addPickSteps(schedule, channels, lineTaps);
      schedule.run = std::min<int64_t>(longest, rows / 32);
      // A thread takes two runs at most, and with phases one.
      if (schedule.run > 1 && rows <= schedule.run * (phases > 1 ? 32 : 64))
        addPickSteps(schedule, channels, lineTaps);
    }
}

//===- BandSchedules.cpp - Candidates with bands --------------------------===//

#include "Ranker.h"

#include <algorithm>

using namespace nnmlir;

/// Scalar units multiply by fewer taps about as fast.
static constexpr int64_t kFewestTaps = 7;

/// The sizes, up to each limit, that cut an extent most evenly.
static std::set<int64_t> evenSizes(int64_t extent, int64_t granule,
                                   std::initializer_list<int64_t> limits) {
  std::set<int64_t> sizes;
  for (int64_t most : limits)
    sizes.insert(ceilDiv(evenShare(extent, most), granule) * granule);
  return sizes;
}

/// Forward, a tile should have a strip for each row of the instruction.
static std::set<PerSide<int64_t>> pixelTiles(const PerSide<int64_t> &extents,
                                             const Instruction &instruction,
                                             bool reduces) {
  std::set<PerSide<int64_t>> tiles;
  int64_t m = instruction.m, n = instruction.n;
  for (int64_t columns :
       evenSizes(extents[kColumns], kQuad, {32, 64, reduces ? 128 : m * n})) {
    int64_t left = m / ceilDiv(columns, n);
    auto offer = [&](int64_t images, int64_t rows) {
      tiles.insert({0, evenShare(extents[kImages], images), rows, columns});
    };
    if (reduces) {
      for (int64_t rows : evenSizes(extents[kRows], 1, {8, 16, 32}))
        for (int64_t images = 1; images * rows * columns <= 1024; images *= 2)
          if (images == 1 || rows == extents[kRows])
            offer(images, rows);
      // Odd lines move faster in whole planes.
      if (extents[kColumns] % 2 != 0 && columns >= extents[kColumns] &&
          extents[kRows] <= 48)
        offer(1, extents[kRows]);
      continue;
    }
    for (int64_t height : {4, 8}) {
      int64_t rows = evenShare(extents[kRows], left * height);
      offer(left / ceilDiv(rows, height), rows);
    }
  }
  return tiles;
}

/// Each compute unit gets as many workgroups as it can hold at once.
void Ranker::addBandParts(Schedule schedule) {
  schedule.indexBits = indexBitsFor(schedule);
  Result<const KernelPlan *> plan = planner.outline(schedule);
  if (!plan)
    return;
  const auto &bands = std::get<BandPlan>((*plan)->details);
  int64_t parts = std::clamp<int64_t>(
      bands.resident * computeUnits / tileCount(gemm, schedule), 1,
      std::min(bands.countTiles(gemm.a), kMaxSplits));
  if (!bands.reduces())
    schedule.parts = parts;
  else if (!limits.singleKernel)
    schedule.splits = parts;
  add(schedule);
}

void Ranker::addBandSchedules(const Instruction &instruction) {
  Result<BandShape> shape = findBandShape(gemm.a, gemm.b, gemm.c);
  if (!shape ||
      shape->sides[kRows].taps * shape->sides[kColumns].taps < kFewestTaps)
    return;
  Schedule schedule{.instruction = std::string(instruction.name)};
  for (const Axis &axis : gemm.axes())
    schedule.block.push_back(axis.extent.typical);
  PerSide<int64_t> extents{};
  for (size_t side : kTileSides)
    extents[side] = schedule.block[shape->sides[side].axis];

  // Channels that are neighbours in memory must fill its sectors.
  bool channelsLast = gemm.views()[shape->image]->typicalStride(
                          shape->sides[kChannels].axis) == 1;
  std::set<int64_t> channels =
      channelsLast ? evenSizes(extents[kChannels], 8, {8, 24, 48})
                   : evenSizes(extents[kChannels], 1, {4, 8, 16});
  if (channelsLast)
    channels.insert({16, 32, 64});
  for (PerSide<int64_t> tile :
       pixelTiles(extents, instruction, shape->reduces()))
    for (int64_t threads : {128, 256, 512})
      for (int64_t count : channels) {
        int64_t waves = threads / chip.waveSize;
        if (2 * count <= waves || count > (channelsLast ? 4 : 2) * waves)
          continue;
        tile[kChannels] = count;
        for (size_t side : kTileSides)
          schedule.block[shape->sides[side].axis] = tile[side];
        schedule.threads = threads;
        addBandParts(schedule);
      }
}

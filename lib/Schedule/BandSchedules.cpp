//===- BandSchedules.cpp - Candidates with bands --------------------------===//

#include "Ranker.h"

#include <algorithm>

using namespace nnmlir;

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

void Ranker::addBandSchedules(const Instruction &instruction,
                              const DepthwiseShape &shape, Schedule schedule) {
  PerSide<int64_t> extents{};
  for (size_t side : kTileSides)
    extents[side] = schedule.block[shape.sides[side].axis];

  // Channels that are neighbours in memory must fill its sectors.
  bool channelsLast = gemm.views()[shape.image]->typicalStride(
                          shape.sides[kChannels].axis) == 1;
  std::set<int64_t> channels =
      channelsLast ? evenSizes(extents[kChannels], 8, {8, 24, 48})
                   : evenSizes(extents[kChannels], 1, {4, 8, 16});
  if (channelsLast)
    channels.insert({16, 32, 64});
  // In planes, a lane's own loads of a residual are neighbours.
  int64_t mayFetch = channelsLast && countResiduals(gemm) > 0 ? 1 : 0;
  for (PerSide<int64_t> tile :
       pixelTiles(extents, instruction, shape.reduces()))
    for (int64_t threads : {128, 256, 512})
      for (int64_t count : channels) {
        int64_t waves = threads / chip.waveSize;
        if (2 * count <= waves || count > (channelsLast ? 4 : 2) * waves)
          continue;
        tile[kChannels] = count;
        for (size_t side : kTileSides)
          schedule.block[shape.sides[side].axis] = tile[side];
        schedule.threads = threads;
        for (schedule.fetch = 0; schedule.fetch <= mayFetch; ++schedule.fetch)
          addDepthwiseParts(schedule);
      }
}

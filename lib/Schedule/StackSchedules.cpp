//===- StackSchedules.cpp - Candidates with stacks ------------------------===//

#include "Ranker.h"

#include <algorithm>

using namespace nnmlir;

/// Of the image's part of a tile.
static constexpr int64_t kLeastTileBytes = 3 << 10, kMostTileBytes = 52 << 10;
static constexpr int64_t kLeastWaves = 2, kMostWaves = 16, kMostChannels = 8;

/// The widest strips, and the widest whose window takes one instruction.
static std::set<int64_t> stripWidths(const Instruction &instruction,
                                     const DepthwiseShape &shape,
                                     int64_t columns) {
  const TileSide &line = shape.sides[kColumns];
  int64_t room =
      (shape.reduces() ? instruction.m : instruction.k) - line.span();
  std::set<int64_t> widths = {evenShare(columns, instruction.n)};
  if (room >= 0)
    widths.insert(evenShare(
        columns, std::min<int64_t>(room / line.stride + 1, instruction.n)));
  return widths;
}

/// Results get a workgroup for each tile: on an H100, workgroups that looped
/// took up to a tenth longer.
void Ranker::addStackParts(const DepthwiseShape &shape, Schedule schedule,
                           int64_t tiles) {
  if (!shape.reduces()) {
    schedule.parts = evenShare(tiles, kMaxSplits);
    add(schedule);
    return;
  }
  std::set<int64_t> counts = {1};
  for (int64_t perUnit : {2, 4, 8, 16})
    if (int64_t wanted = perUnit * computeUnits / tileCount(gemm, schedule);
        wanted > 1 && !limits.singleKernel)
      counts.insert(evenShare(tiles, std::min(wanted, kMaxSplits)));
  for (int64_t splits : counts)
    for (int64_t stages : {2, 3}) {
      schedule.splits = splits;
      schedule.stages = stages;
      if (stages - 1 <= tiles / splits)
        add(schedule);
    }
}

void Ranker::addStackSchedules(const Instruction &instruction,
                               const DepthwiseShape &shape, Schedule schedule) {
  const View &image = *gemm.views()[shape.image];
  auto sizeOf = [&](size_t side) -> int64_t & {
    return schedule.block[shape.sides[side].axis];
  };
  if (image.typicalStride(shape.sides[kChannels].axis) == 1 ||
      sizeOf(kColumns) > kMaxTile)
    return;
  int64_t depth = shape.reduces() ? instruction.k : instruction.m,
          channels = sizeOf(kChannels), images = sizeOf(kImages),
          rows = sizeOf(kRows),
          rowBytes = saturatingMul(image.typicalStride(shape.sides[kRows].axis),
                                   kPlanarBytes);
  std::set<PerSide<int64_t>> tiles;
  for (int64_t count = 1; count <= std::min(channels, kMostChannels);
       count *= 2)
    for (int64_t sheaves : {1, 2, 4})
      if (sheaves == 1 || sheaves * depth <= images)
        tiles.insert({count, sheaves * depth, rows});
  for (int64_t most : {4, 7, 10, 14, 20})
    tiles.insert({1, depth, evenShare(rows, most)});

  for (int64_t width : stripWidths(instruction, shape, sizeOf(kColumns)))
    for (const PerSide<int64_t> &tile : tiles) {
      int64_t waves = tile[kChannels] * ceilDiv(sizeOf(kColumns), width),
              bytes = saturatingMul(saturatingMul(rowBytes, tile[kRows]),
                                    tile[kChannels] * tile[kImages]);
      if (waves < kLeastWaves || waves > kMostWaves ||
          bytes < kLeastTileBytes || bytes > kMostTileBytes)
        continue;
      for (size_t side : {kChannels, kImages, kRows})
        sizeOf(side) = tile[side];
      schedule.stack = width;
      addStackParts(shape, schedule,
                    saturatingMul(ceilDiv(images, tile[kImages]),
                                  ceilDiv(rows, tile[kRows])));
    }
}

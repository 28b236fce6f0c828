//===- DiagonalSchedules.cpp - Candidates with diagonals ------------------===//

#include "Ranker.h"

#include <algorithm>

using namespace nnmlir;

/// What a compute unit should have on its way from main memory. More was slower
/// for weight gradients on an H100.
static constexpr int64_t kBytesInFlight = 48 << 10,
                         kGradientBytesInFlight = 32 << 10;
static constexpr int64_t kMostStages = 16, kMostWarps = 18;

/// Images and columns for so many pixels: with the longest parts of lines, and
/// with those that waste least, in idle pixels and in their windows' overlap.
static std::set<std::pair<int64_t, int64_t>>
fillPixels(int64_t pixels, const DepthwiseShape &shape, int64_t images,
           int64_t columns) {
  const TileSide &line = shape.sides[kColumns];
  int64_t granule = shape.reduces() ? 1 : kStripPixels,
          strips = ceilDiv(columns, granule),
          fewest = ceilDiv(strips, pixels / granule);
  auto tileOf = [&](int64_t parts) {
    int64_t across = ceilDiv(strips, parts) * granule;
    return std::pair(evenShare(images, pixels / across), across);
  };
  auto workOf = [&](int64_t parts) {
    int64_t abreast = tileOf(parts).first;
    return saturatingMul(saturatingMul(parts, ceilDiv(images, abreast)),
                         pixels + abreast * (line.span() / line.stride));
  };
  return {tileOf(fewest),
          tileOf(std::ranges::min({fewest, fewest + 1, fewest + 2, fewest + 3},
                                  {}, workOf))};
}

/// Equal shares of a pixel's chunks keep its workgroups in step. Powers of two
/// keep their lines of the cache apart, and even counts their sectors.
static std::set<int64_t> chunkCounts(int64_t chunks) {
  std::set<int64_t> counts;
  for (int64_t most : {2, 4, 6, 8, 16})
    counts.insert({std::min(chunks, most),
                   std::min(chunks, ceilDiv(evenShare(chunks, most), 2) * 2)});
  return counts;
}

void Ranker::addDiagonalStages(Schedule schedule) {
  schedule.indexBits = indexBitsFor(schedule);
  Result<const KernelPlan *> plan = planner.outline(schedule);
  if (!plan)
    return;
  const DepthwisePlan &tile = *(*plan)->depthwise();
  int64_t loadedBytes =
      2 *
      (tile.sides[kRows].stride * tile.sides[kColumns].stride + tile.reduces());
  for (const TileSide &side : tile.sides)
    loadedBytes *= side.size;
  schedule.stages = std::clamp<int64_t>(
      1 + ceilDiv(tile.reduces() ? kGradientBytesInFlight : kBytesInFlight,
                  loadedBytes * tile.resident),
      3, kMostStages);
  addDepthwiseParts(schedule);
}

void Ranker::addDiagonalSchedules(const Instruction &instruction,
                                  const DepthwiseShape &shape,
                                  Schedule schedule) {
  auto sizeOf = [&](size_t side) -> int64_t & {
    return schedule.block[shape.sides[side].axis];
  };
  if (instruction.form != Instruction::Form::MmaSync ||
      gemm.views()[shape.image]->typicalStride(shape.sides[kChannels].axis) !=
          1)
    return;
  std::set<int64_t> widths =
      chunkCounts(ceilDiv(sizeOf(kChannels), kChunkChannels));
  int64_t images = sizeOf(kImages), columns = sizeOf(kColumns);
  sizeOf(kRows) = 1;
  auto addWidths = [&](int64_t sharers, bool needsSharers) {
    for (int64_t chunks : widths) {
      sizeOf(kChannels) = chunks * kChunkChannels;
      int64_t warps =
          chunks * sharers * (shape.reduces() ? 1 : 4 / schedule.diagonals);
      if (warps <= (needsSharers ? kMostWarps : 4))
        addDiagonalStages(schedule);
    }
  };
  for (int64_t sets :
       shape.reduces() ? std::vector{1, 2, 3} : std::vector{2, 4})
    for (int64_t sharers : {1, 2, 3, 4}) {
      int64_t pixels = shape.reduces() ? 16 * sets : 64;
      schedule.diagonals = sets;
      for (auto tile : fillPixels(sharers * pixels, shape, images, columns)) {
        std::tie(sizeOf(kImages), sizeOf(kColumns)) = tile;
        addWidths(sharers, (sharers - 1) * pixels < columns);
      }
    }
}

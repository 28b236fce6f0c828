//===- PlanarBox.cpp - A tile of planes in shared memory ------------------===//

#include "nn-mlir/Schedule/PlanarBox.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;

static constexpr int64_t kQuadBytes = kQuad * kPlanarBytes;

int64_t PlanarBox::passes() const {
  int64_t product = 1;
  for (size_t side : kTileSides)
    product *= passesAlong(side);
  return product;
}

static void chooseUnit(const View &view, const PerSide<TileSide> &sides,
                       bool isImage, PlanarBox &box) {
  auto widest = [&](size_t side, int64_t multiple) {
    if (!isImage || side == kChannels)
      multiple = std::gcd(multiple, view.axes[sides[side].axis].extent.factor);
    return vectorAlong(view, view.dims[box.dims[side]], multiple);
  };
  box.unit = {widest(kChannels, sides[kChannels].size), 1, 1, 2};
  if (box.unit[kChannels] == 1)
    box.unit[kColumns] = widest(kColumns, kQuad);
}

static void measureSide(const View &view, const TileSide &tile, size_t side,
                        bool isImage, PlanarBox &box) {
  const Size &extent = view.dims[box.dims[side]].extent,
             &length = view.axes[tile.axis].extent;
  bool isWindow = isImage && side >= kRows;
  int64_t lowest = isWindow ? tile.lowest : 0,
          scale = isWindow ? tile.stride : 1,
          end = lowest + (tile.size - 1) * scale + (isWindow ? tile.span() : 1),
          start = side == kColumns ? lowest & -kQuad : lowest, first = start,
          last = end;
  bool hasGap = isWindow && tile.isWhole && extent.isStatic();
  if (hasGap) {
    first = std::max<int64_t>(start, 0);
    last = std::max(std::min(end, extent.factor), first + 1);
  }
  int64_t count = ceilDiv(last - first, box.unit[side]) * box.unit[side];
  box.scale[side] = scale;
  box.first[side] = first;
  box.count[side] = box.room[side] = count;
  box.origin[side] = start - first;
  if (hasGap)
    box.room[side] = std::max(count, std::min(count, extent.factor - first) +
                                         std::max(first - lowest, end - last));
  int64_t lastStart = (ceilDiv(length.factor, tile.size) - 1) * tile.size;
  box.checked[side] =
      !extent.isStatic() || !length.isStatic() || first < 0 ||
      lastStart * scale + first + count >
          (isWindow ? extent.factor : std::min(extent.factor, length.factor));
}

/// Whether the box has all of each plane, and pairs of those are whole words.
static bool canBeFlat(const View &view, const PerSide<TileSide> &sides,
                      bool isImage, const PlanarBox &box) {
  int64_t run = 1;
  for (size_t side : {kColumns, kRows, kChannels}) {
    const ViewDim &dim = view.dims[box.dims[side]];
    bool hasAll = sides[side].isWhole && box.first[side] == 0 &&
                  box.count[side] >= dim.extent.factor;
    if (!dim.extent.isStatic() || (dim.extent != 1 && dim.stride != run) ||
        (side != kChannels && !hasAll) ||
        ((!isImage || side == kChannels) &&
         view.axes[sides[side].axis].extent != dim.extent))
      return false;
    run = saturatingMul(run, dim.extent.factor);
  }
  const ViewDim &images = view.dims[box.dims[kImages]];
  return view.alignmentBytes % 4 == 0 && sides[kChannels].size % 2 == 0 &&
         view.dims[box.dims[kChannels]].extent.factor % 2 == 0 &&
         (images.extent == 1 || images.stride.factor % 2 == 0);
}

/// Lanes run along the tensor's nearest neighbours. The threads that are left
/// go where they save the most passes.
static void dealThreads(const View &view, int64_t threads, PlanarBox &box) {
  box.order = {kColumns, kRows, kImages, kChannels};
  std::ranges::stable_sort(box.order, {}, [&](size_t side) {
    return view.dims[box.dims[side]].stride.typical;
  });
  auto most = [&](size_t rank, int64_t available) {
    size_t side = box.order[rank];
    return std::min(box.copied[side] / box.unit[side], available);
  };
  auto along = [&](size_t rank) -> int64_t & {
    return box.threads[box.order[rank]];
  };
  PerSide<int64_t> best{};
  int64_t fewest = INT64_MAX;
  along(0) = most(0, threads);
  threads /= along(0);
  for (along(1) = most(1, threads); along(1) > 0; along(1) /= 2)
    for (along(2) = most(2, threads / along(1)); along(2) > 0; --along(2)) {
      along(3) = most(3, threads / along(1) / along(2));
      // Shorter runs would waste cache lines.
      if (along(1) < most(1, threads) && along(0) * along(1) < 32)
        continue;
      if (box.passes() < fewest) {
        fewest = box.passes();
        best = box.threads;
      }
    }
  box.threads = best;
}

PlanarBox nnmlir::planBox(const View &view, const PerSide<TileSide> &sides,
                          bool isImage, int64_t threads) {
  PlanarBox box;
  for (size_t side : kTileSides)
    box.dims[side] = view.soleDim(sides[side].axis) - view.dims.data();
  chooseUnit(view, sides, isImage, box);
  for (size_t side : kTileSides)
    measureSide(view, sides[side], side, isImage, box);
  box.copied = box.count;
  if (box.unit[kColumns] == 1 && canBeFlat(view, sides, isImage, box)) {
    box.flatLine = view.dims[box.dims[kColumns]].extent.factor;
    box.unit[kChannels] = 2;
    box.copied[kRows] = 1;
    box.copied[kColumns] =
        box.flatLine * view.dims[box.dims[kRows]].extent.factor;
  }
  dealThreads(view, threads, box);
  return box;
}

/// Shared memory serves as many lanes at a time as could fill its banks. Each
/// further word in a bank takes another turn.
static int64_t countTurns(const PlanarBox &box,
                          std::span<const PerSide<int64_t>> lanes,
                          int64_t accessBytes, int64_t bankBytes) {
  int64_t width = std::max<int64_t>(accessBytes, 4), turns = 0;
  auto banks = static_cast<size_t>(bankBytes / width);
  for (; !lanes.empty(); lanes = lanes.subspan(banks)) {
    std::array<int64_t, SharedBanks::kMostBytes / 4> words{}, users{};
    for (size_t lane = 0; lane < banks; ++lane) {
      words[lane] = box.bytesTo(lanes[lane]) / width;
      if (std::ranges::count(std::span(words).first(lane), words[lane]) == 0)
        ++users[words[lane] % banks];
    }
    turns += std::ranges::max(users);
  }
  return turns;
}

void nnmlir::placeBox(PlanarBox &box, const BoxUse &use, const Chip &chip,
                      int64_t startBytes, bool isTight) {
  int64_t waveSize = chip.waveSize, bankBytes = chip.banks.bytes;
  std::vector<PerSide<int64_t>> copiers(waveSize);
  for (int64_t lane = 0; lane < waveSize; ++lane)
    copiers[lane] = box.flatLine > 0 ? box.elementOf(box.unitOf(lane), 0)
                                     : box.unitOf(lane);
  int64_t copyBytes = box.unit[kColumns] * kPlanarBytes;

  auto pad = [&](size_t side, int64_t least,
                 std::span<const PerSide<int64_t>> lanes, int64_t bytes) {
    least = ceilDiv(least, kQuadBytes) * kQuadBytes;
    int64_t best = least, fewest = INT64_MAX,
            ideal = std::ssize(lanes) * std::max<int64_t>(bytes, 4) / bankBytes,
            most = std::clamp(isTight ? least / 4 : bankBytes, kQuadBytes,
                              bankBytes - kQuadBytes);
    for (int64_t more = 0; more <= most && fewest > ideal; more += kQuadBytes) {
      box.pitchBytes[side] = least + more;
      if (side == kRows)
        box.pitchBytes[kImages] = box.room[kRows] * (least + more);
      if (int64_t turns = countTurns(box, lanes, bytes, bankBytes);
          turns < fewest) {
        fewest = turns;
        best = least + more;
      }
    }
    box.pitchBytes[side] = best;
    return static_cast<double>(fewest * waveSize) /
           static_cast<double>(lanes.size());
  };
  box.pitchBytes[kColumns] = kPlanarBytes;
  pad(kRows, box.room[kColumns] * kPlanarBytes, use.lanes, use.accessBytes);
  box.productTurns = pad(kImages, box.room[kRows] * box.pitchBytes[kRows],
                         use.lanes, use.accessBytes);
  box.copyTurns = pad(kChannels, box.room[kImages] * box.pitchBytes[kImages],
                      copiers, copyBytes);

  box.offsetBytes = startBytes - std::min<int64_t>(box.bytesTo(box.origin), 0);
  int64_t planes = box.count[kChannels] * box.pitchBytes[kChannels],
          reached = box.originBytes() + planes - box.pitchBytes[kChannels] +
                    box.bytesTo(use.reach);
  box.endBytes = ceilDiv(std::max(box.offsetBytes + planes, reached), 16) * 16;
}

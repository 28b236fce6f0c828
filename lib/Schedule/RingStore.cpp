//===- RingStore.cpp - How a ring's sums leave ----------------------------===//

#include "RingParts.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

/// Each plane of a tile has a store of its own.
static constexpr int64_t kMaxPlanes = 8;

int64_t nnmlir::wrappingRun(const View &c, AxisRole lineSide) {
  std::vector<size_t> axes = c.axesOf(lineSide);
  if (axes.size() < 2 || !c.axes[axes.back()].extent.isStatic())
    return 0;
  int64_t run = c.axes[axes.back()].paddedExtent();
  return run % kWarpRows != 0 && run > kWarpRows ? run : 0;
}

Result<int64_t> nnmlir::planeOf(const View &c) {
  std::vector<size_t> rows = c.axesOf(GemmM), columns = c.axesOf(GemmN);
  const ViewDim *channels = rows.size() == 1 ? c.soleDim(rows[0]) : nullptr,
                *pixels = columns.empty() ? nullptr : c.soleDim(columns.back());
  bool fits = channels && pixels && byteWidth(c.type) == 2 &&
              c.alignmentBytes % 16 == 0 && pixels->stride == 1 &&
              pixels->extent.isStatic() && channels->extent.isStatic() &&
              channels->stride == pixels->extent &&
              channels->extent.factor % 8 * pixels->extent.factor % 8 == 0 &&
              std::ranges::none_of(c.axes, &Axis::isPadded);
  for (const ViewDim &dim : c.dims)
    fits &= c.isAxis(dim) &&
            (&dim == channels || &dim == pixels || dim.stride.factor % 8 == 0);
  if (!fits)
    return refused("store=planes needs 16-bit planes along gemmN that lie end "
                   "to end, in images that are aligned to 16 bytes");
  return pixels->extent.factor;
}

static Status planPlanes(const View &c, const Schedule &schedule,
                         RingPlan &plan) {
  Result<int64_t> plane = planeOf(c);
  NN_TRY(plane);
  if (schedule.tileN % *plane != 0 || schedule.tileN / *plane > kMaxPlanes ||
      schedule.wavesN != 1)
    return refused("expected each warpgroup's columns to be the tile's, and at "
                   "most ",
                   kMaxPlanes, " whole planes of ", *plane);
  plan.storeWidth = *plane;
  plan.storeBuffers = schedule.tileM / schedule.wavesM / 64;
  plan.storeBufferBytes = kWarpRows * schedule.tileN * 2;
  return {};
}

/// Whether the rows of each tile are, in some order, the next so many elements.
static bool tilesAreRuns(const View &c, int64_t tile) {
  std::vector<size_t> axes = c.axesOf(GemmM);
  std::optional<size_t> outermost;
  if (!axes.empty())
    outermost = axes.front();
  std::ranges::sort(axes, {},
                    [&](size_t axis) { return c.typicalStride(axis); });
  int64_t run = 1;
  for (size_t axis : axes) {
    if (c.typicalStride(axis) != run || !c.axes[axis].extent.isStatic() ||
        c.axes[axis].isPadded())
      return false;
    if (axis == axes.back() && axis == outermost)
      return tile % run == 0;
    run = saturatingMul(run, c.axes[axis].extent.factor);
  }
  return tile == run;
}

static Status planFilters(const View &c, const Schedule &schedule,
                          RingPlan &plan) {
  int64_t bytes = byteWidth(c.type), length = 1;
  std::vector<ViewDim> dims = c.dims;
  std::ranges::sort(dims, {},
                    [](const ViewDim &dim) { return dim.stride.typical; });
  bool fits = bytes >= 2 && c.alignmentBytes % kChunkBytes == 0 &&
              tilesAreRuns(c, schedule.tileM),
       isCut = false;
  for (const ViewDim &dim : dims) {
    if (!c.involves(dim, GemmM)) {
      fits &= dim.stride.factor * bytes % kChunkBytes == 0;
      continue;
    }
    // Only the channels may end within a tile.
    fits &= !isCut && dim.stride == length && dim.extent.isStatic() &&
            dim.offset == 0 && !c.involves(dim, GemmN) &&
            !c.involves(dim, Batch);
    isCut = c.isBounded(dim);
    length = saturatingMul(length, dim.extent.factor);
  }
  if (!fits || length * bytes % kChunkBytes != 0)
    return refused(
        "store=filters needs a tile with all the taps of its channels, and "
        "filters of 16 or 32 bits that are dense and aligned to 16 bytes");
  plan.filters = {length * bytes, schedule.tileM * bytes + kChunkBytes};
  plan.storeBuffers = 1;
  plan.storeBufferBytes =
      ceilDiv(FilterRuns::kAtOnce * plan.filters->pitchBytes,
              plan.consumers * 4 * kChunkBytes) *
      kChunkBytes;
  return {};
}

Status nnmlir::planStore(const View &c, const Schedule &schedule,
                         const Chip &chip, RingPlan &plan) {
  if (schedule.store == StoreMethod::Rows)
    return planResultRows(c, schedule, *plan.picks);
  if (schedule.store == StoreMethod::Filters)
    return planFilters(c, schedule, plan);
  if (schedule.store == StoreMethod::Sectors) {
    Result<SectorPlan> sectors =
        planSectors(c, schedule.tileN / schedule.wavesN);
    NN_TRY(sectors);
    plan.storeBuffers = 1;
    plan.storeBufferBytes = sectors->bufferBytes;
    plan.sectors = std::move(*sectors);
    return {};
  }
  if (schedule.picks && schedule.phases > 1)
    return refused("with picks, phases need store=direct or store=rows");
  if (schedule.fill && schedule.store != StoreMethod::Staged)
    return refused("TMA cannot store C: it has a fill");
  bool transposed = innerStride(c, GemmN) > innerStride(c, GemmM);
  if (schedule.phases > 1 && (plan.a.phases > 2 || transposed ||
                              schedule.store == StoreMethod::Planes))
    return refused("a staged store of phases needs neighbours along gemmN, and "
                   "at most 2 phases along gemmM");
  if (schedule.store == StoreMethod::Planes)
    return planPlanes(c, schedule, plan);
  int64_t columns = schedule.tileN / schedule.wavesN, bytes = byteWidth(c.type);
  if (bytes == 4 && (transposed || schedule.fill || schedule.phases > 2))
    return refused("a staged store of 32-bit results needs lines along gemmN, "
                   "no fill and at most 2 phases");
  plan.storeSide = transposed ? GemmM : GemmN;
  plan.storeColumns = std::gcd<int64_t>(columns, bytes == 4 ? 32 : 64);
  plan.storeWidth = transposed ? 64 : plan.storeColumns;
  if (bytes < 2 || plan.storeColumns < 16)
    return refused("a staged store needs results of 16 or 32 bits, in "
                   "multiples of 16 columns");
  if (int64_t rows = 64 * plan.storeWidth / plan.storeColumns;
      schedule.waveRows(/*ofA=*/true) % rows != 0)
    return refused(
        "a staged store along gemmM needs multiples of 64 columns, or with ",
        columns, " a multiple of ", rows, " rows in each warpgroup");
  plan.storeElementBytes = bytes;
  plan.storeBufferBytes = kWarpRows * plan.storeWidth * bytes;
  plan.storeBuffers = 1;
  if (schedule.store == StoreMethod::Staged)
    return {};

  AxisRole lineSide = otherSide(plan.storeSide);
  View boxed = c;
  if (wrappingRun(c, lineSide) > 0 && !schedule.fetch)
    boxed.axes[c.axesOf(lineSide).back()].granule = kWarpRows;
  Result<TensorMapPlan> map = planTensorMap(boxed, plan.storeSide, lineSide,
                                            plan.storeWidth, kWarpRows);
  if (!map)
    return refused("TMA cannot store C: ", map.error().message);
  // Only then do the dimensions' ends drop all that lies past the axes' ends.
  // Rows of whole tiles have no such end.
  bool isTiled = c.flatMultiple(plan.storeSide) %
                     (transposed ? schedule.tileM : schedule.tileN) ==
                 0;
  const ViewDim *row = c.soleDim(c.axesOf(plan.storeSide).back());
  if (map->im2col || !std::ranges::all_of(c.dims, [&](const ViewDim &dim) {
        return c.isAxis(dim) || (&dim == row && isTiled);
      }))
    return refused("TMA cannot store C: its rows are not evenly spaced");
  plan.c = *map;
  // Each tile starts with the first buffer, so their count divides the pieces.
  int64_t pieces =
      schedule.tileM / schedule.wavesM / 64 * columns / plan.storeWidth;
  int64_t room = (chip.sharedBytes - plan.storeOffset - kSwizzlePeriodBytes) /
                 (plan.consumers * 4 * plan.storeBufferBytes);
  for (int64_t count = 1; count <= std::min(pieces, room); ++count)
    if (pieces % count == 0)
      plan.storeBuffers = count;
  if (schedule.fetch)
    plan.storeBuffers = pieces;
  return {};
}

Result<size_t> nnmlir::fetchedOperand(std::span<const View> fused,
                                      const View &c) {
  auto isAlike = [](const ViewDim &lhs, const ViewDim &rhs) {
    return lhs.extent.typical == rhs.extent.typical &&
           lhs.extent.isStatic() == rhs.extent.isStatic() &&
           lhs.stride.typical == rhs.stride.typical &&
           lhs.stride.factor == rhs.stride.factor &&
           lhs.coefficients == rhs.coefficients && lhs.offset == rhs.offset;
  };
  for (size_t i = 0; i < fused.size(); ++i)
    if (byteWidth(fused[i].type) == byteWidth(c.type) &&
        fused[i].alignmentBytes % 16 == 0 &&
        std::ranges::equal(fused[i].dims, c.dims, isAlike))
      return i;
  return refused(
      "fetch=1 needs an epilogue with an aligned tensor that is laid "
      "out as the result is");
}

//===- TileRows.cpp - One tile's rows of planes ---------------------------===//

#include "TileRows.h"
#include "GlobalMemory.h"

#include <set>

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kLanes = 32;

TileRows::TileRows(GpuKernel &kernel, Value value, const View &view,
                   const PlaneRows &plan, const Int &firstPixel)
    : access(kernel, value, view), kernel(kernel), plan(plan), view(view),
      bytes(byteWidth(view.type)), firstPixel(firstPixel),
      firstPlane(firstPixel / plan.planePixels),
      firstPlace((placeOf(firstPixel) + plan.firstBytes) & -plan.alignedBytes) {
}

ViewAccess::Coordinates TileRows::coordinatesOf(const Int &pixel) const {
  ViewAccess::Coordinates coordinates = access.batch();
  access.decode(GemmM, pixel, coordinates);
  return coordinates;
}

/// That of a pixel's first tap.
Int TileRows::placeOf(const Int &pixel) const {
  ViewAccess::Coordinates coordinates = coordinatesOf(pixel % plan.planePixels);
  Int place = (pixel / plan.planePixels - firstPlane) * plan.pitchBytes;
  for (auto [dim, stride] : llvm::zip(view.dims, plan.planeStrideBytes))
    place = place + ViewAccess::indexOf(dim, coordinates) * stride;
  return place;
}

TileRows::Pixel TileRows::locate(const Int &inTile) const {
  ViewAccess::Coordinates coordinates =
      coordinatesOf((firstPixel + inTile) % plan.planePixels);
  Pixel pixel{placeOf(firstPixel + inTile) - firstPlace, -1};
  for (const PlaneRows::Edge &edge : plan.edges) {
    const ViewDim &dim = view.dims[edge.dim];
    Int index = ViewAccess::indexOf(dim, coordinates) + edge.distance;
    pixel.taps = pixel.taps & narrow(select(within(index, dim.extent.factor),
                                            -1, ~edge.bits));
  }
  return pixel;
}

TileRows::Chunk TileRows::locateChunk(const Int &number,
                                      const Int &channel) const {
  Int place = firstPlace + number * kChunkBytes,
      pixel = (firstPlane + max(place, 0) / plan.pitchBytes) * plan.planePixels,
      position = max(place, 0) % plan.pitchBytes,
      last = min(firstPixel + kernel.schedule.tileM, access.length(GemmM)) - 1,
      end = placeOf(last) + (plan.lastBytes + bytes);
  Chunk chunk{
      position, position,
      select(atMost(0, place) & atMost(pixel, last) & less(number, plan.chunks),
             min(end - place, plan.planeBytes - position), -plan.alignedBytes)};
  ViewAccess::Coordinates coordinates = coordinatesOf(pixel);
  coordinates[plan.channels] = channel;
  for (auto [dim, stride] : llvm::zip(view.dims, plan.planeStrideBytes)) {
    if (stride != 0)
      continue;
    Int index = ViewAccess::indexOf(dim, coordinates);
    chunk.offsetBytes =
        chunk.offsetBytes + index * (access.size(dim.stride) * bytes);
    if (view.isBounded(dim))
      chunk.exists = chunk.exists & within(index, access.size(dim.extent));
  }
  return chunk;
}

SmallVector<int64_t> TileRows::channelsBySkew(int64_t count) const {
  auto channels = llvm::to_vector(llvm::seq(count));
  std::ranges::stable_sort(
      channels, {}, [&](int64_t channel) { return plan.skewBytes(channel); });
  return channels;
}

/// Larger channels were slower through the first-level cache, even where a tile
/// takes short lines of them.
static constexpr int64_t kCachedChannelBytes = 128;

/// The same chunk of each of a warp's channels, whose rows start at `rows`.
/// Those past the `present` must be 0, as the filter's are.
void TileRows::copyChunk(const Int &number, const Int &firstChannel,
                         int64_t present, const Int &rows) const {
  Chunk chunk = locateChunk(number, firstChannel);
  GlobalMemory memory(kernel, access.op, /*written=*/false, {});
  // If not, a whole chunk would reach past the tensor's end.
  bool endsAligned =
      (plan.skewBytes(view.axes[plan.channels].extent.factor - 1) +
       plan.planeBytes) %
          kChunkBytes ==
      0;
  for (int64_t channel :
       channelsBySkew(kernel.schedule.tapK() / PickPlan::kCopyingWarps)) {
    int64_t skew = plan.skewBytes(channel);
    Bool reaches = skew < kChunkBytes ? true : less(0, chunk.position);
    memory.copyChunkIf(
        less(-skew, chunk.neededBytes) & reaches,
        kernel.sharedPointer(rows + number * kChunkBytes),
        plan.rowBytes(channel) - skew,
        {{chunk.offsetBytes, channel * plan.channelStrideBytes - skew},
         chunk.exists,
         channel < present},
        endsAligned ? kChunkBytes : min(chunk.neededBytes + skew, kChunkBytes),
        /*sharesSectors=*/plan.channelStrideBytes < kCachedChannelBytes);
  }
}

void TileRows::copy(const Int &warp, const Int &k, const Int &buffer) const {
  int64_t step = kernel.schedule.tapK(), count = step / PickPlan::kCopyingWarps,
          extent = view.axes[plan.channels].extent.factor;
  Int firstChannel = k / kernel.schedule.halo + warp * count;
  std::set<int64_t> counts = {count};
  for (int64_t first = 0; first < step && extent % step != 0; first += count)
    counts.insert(std::clamp<int64_t>(extent % step - first, 0, count));
  for (int64_t present : counts)
    ifThen(kernel.b,
           counts.size() == 1
               ? true
               : equal(min(max(extent - firstChannel, 0), count), present),
           [&] {
             forEach(kernel.b, 0, plan.chunks, kLanes, [&](Int first) {
               copyChunk(first + kernel.lane, firstChannel, present,
                         buffer + warp * plan.rowBytes(count));
             });
           });
}

//===- PickedImage.cpp - From planes to rows of shared memory -------------===//

#include "PickedImage.h"
#include "GlobalMemory.h"

#include <set>

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kChunkBytes = PickPlan::kChunkBytes, kLanes = 32;

PickedImage::PickedImage(GpuKernel &kernel, tile::CopyOp copy,
                         const KernelPlan &plan)
    : kernel(kernel), plan(*std::get<RingPlan>(plan.details).picks),
      view(plan.a), b(kernel.b), access(kernel, copy.getView(), view),
      bytes(byteWidth(view.type)), firstRow(kernel.index(copy.getRow())),
      firstPlane(firstRow / this->plan.planePixels),
      firstPlace((placeOf(firstRow) + this->plan.firstBytes) &
                 -this->plan.alignedBytes) {}

ViewAccess::Coordinates PickedImage::coordinatesOf(const Int &row) const {
  ViewAccess::Coordinates coordinates = access.batch();
  access.decode(GemmM, row, coordinates);
  return coordinates;
}

/// That of a pixel's first tap.
Int PickedImage::placeOf(const Int &row) const {
  ViewAccess::Coordinates coordinates = coordinatesOf(row % plan.planePixels);
  Int place = (row / plan.planePixels - firstPlane) * plan.pitchBytes;
  for (auto [dim, stride] : llvm::zip(view.dims, plan.planeStrideBytes))
    place = place + ViewAccess::indexOf(dim, coordinates) * stride;
  return place;
}

Int PickedImage::offsetOf(const Int &rowInTile) const {
  return placeOf(firstRow + rowInTile) - firstPlace;
}

ViewAccess::Coordinates PickedImage::inPlane(const Int &rowInTile) const {
  return coordinatesOf((firstRow + rowInTile) % plan.planePixels);
}

/// The same chunk of each of a warp's channels, whose rows start at `rows`.
/// Those past the `present` must be 0, as the filter's are.
void PickedImage::copyChunk(const Int &chunk, const Int &firstChannel,
                            int64_t present, const Int &rows) const {
  Int place = firstPlace + chunk * kChunkBytes,
      row = (firstPlane + max(place, 0) / plan.pitchBytes) * plan.planePixels,
      position = max(place, 0) % plan.pitchBytes,
      lastRow = min(firstRow + kernel.schedule.tileM, access.length(GemmM)) - 1,
      lastPlace = placeOf(lastRow) + plan.lastBytes;
  ViewAccess::Coordinates coordinates = coordinatesOf(row);
  coordinates[plan.channels] = firstChannel;
  Int offset = position;
  Bool isInside;
  for (auto [dim, stride] : llvm::zip(view.dims, plan.planeStrideBytes)) {
    if (stride != 0)
      continue;
    Int index = ViewAccess::indexOf(dim, coordinates);
    offset = offset + index * (access.size(dim.stride) * bytes);
    if (view.isBounded(dim))
      isInside = isInside & within(index, access.size(dim.extent));
  }
  // How far the chunk could move on and still be needed.
  Int room =
      select(atMost(0, place) & atMost(row, lastRow) & less(chunk, plan.chunks),
             min(lastPlace + bytes - place, plan.planeBytes - position),
             -plan.alignedBytes);

  GlobalMemory memory(kernel, access.op, /*written=*/false, {});
  int64_t count = kernel.schedule.tapK() / PickPlan::kCopyingWarps,
          extent = view.axes[plan.channels].extent.factor;
  // If not, a whole chunk would reach past the tensor's end.
  bool endsAligned =
      (plan.skewBytes(extent - 1) + plan.planeBytes) % kChunkBytes == 0;
  // Those of one skew share a condition.
  auto channels = llvm::to_vector(llvm::seq(count));
  std::ranges::stable_sort(
      channels, {}, [&](int64_t channel) { return plan.skewBytes(channel); });
  for (int64_t channel : channels) {
    int64_t skew = plan.skewBytes(channel);
    Bool reaches = skew < kChunkBytes ? true : less(0, position);
    memory.copyChunkIf(less(-skew, room) & reaches,
                       kernel.sharedPointer(rows + chunk * kChunkBytes),
                       plan.rowBytes(channel) - skew,
                       {{offset, channel * plan.channelStrideBytes - skew},
                        isInside,
                        channel < present},
                       endsAligned ? kChunkBytes
                                   : min(room + skew, kChunkBytes));
  }
}

void PickedImage::copy(const Int &warp, const Int &k, const Int &buffer) const {
  int64_t step = kernel.schedule.tapK(), count = step / PickPlan::kCopyingWarps,
          extent = view.axes[plan.channels].extent.factor;
  Int firstChannel = k / kernel.schedule.halo + warp * count;
  std::set<int64_t> counts = {count};
  for (int64_t first = 0; first < step && extent % step != 0; first += count)
    counts.insert(std::clamp<int64_t>(extent % step - first, 0, count));
  for (int64_t present : counts)
    ifThen(b,
           counts.size() == 1
               ? true
               : equal(min(max(extent - firstChannel, 0), count), present),
           [&] {
             forEach(b, 0, plan.chunks, kLanes, [&](Int first) {
               copyChunk(first + kernel.lane, firstChannel, present,
                         buffer + warp * plan.rowBytes(count));
             });
           });
}

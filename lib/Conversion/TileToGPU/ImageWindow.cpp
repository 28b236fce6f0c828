//===- ImageWindow.cpp - An image that stays as it lies -------------------===//

#include "ImageWindow.h"
#include "GlobalMemory.h"

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kChunk = SkewedPlanes::kChunk;

ImageWindow::ImageWindow(GpuKernel &kernel, tile::PipelineOp pipeline,
                         const KernelPlan &kernelPlan)
    : kernel(kernel), plan(*std::get<RingPlan>(kernelPlan.details).window),
      b(kernel.b), pipeline(pipeline),
      image(kernel, pipeline.getCopy(0).getView(), kernelPlan.a),
      gradient(kernel, pipeline.getCopy(1).getView(), kernelPlan.b),
      boxRows(WindowPlan::kChannels * kernel.schedule.taps),
      notesOffset(std::get<RingPlan>(kernelPlan.details).notesOffset) {}

ViewAccess::Coordinates ImageWindow::pointAt(const Int &row,
                                             const Int &position) const {
  ViewAccess::Coordinates point = image.batch();
  // A box past the end feeds only sums that are dropped, and repeats the last.
  Int first = kernel.index(tile::PipelineOp(pipeline).getCopy(0).getRow());
  image.decode(GemmM,
               min((first + row) / boxRows, image.length(GemmM) / boxRows - 1) *
                   boxRows,
               point);
  image.decode(GemmK, position, point);
  return point;
}

std::pair<Int, Int>
ImageWindow::placeOf(const ViewAccess::Coordinates &point) const {
  Int place, line;
  for (auto [i, dim] : llvm::enumerate(image.view.dims)) {
    if (!plan.image.isInPlane(i))
      continue;
    Int index = ViewAccess::indexOf(dim, point);
    if (plan.lineStep > 0 && i == plan.lineDim) {
      // Divisions take no negative numbers.
      int64_t before = ceilDiv(
          std::max<int64_t>(-image.view.range(dim).lowest, 0), plan.lineStep);
      index = index + before * plan.lineStep;
      line = index / plan.lineStep - before;
      index = index % plan.lineStep;
    }
    place = place + index * dim.stride.factor;
  }
  return {place, line};
}

static Int channelOf(const View &view, const SkewedPlanes &planes,
                     const ViewAccess::Coordinates &point) {
  return ViewAccess::indexOf(view.dims[planes.channels], point);
}

/// As SkewedPlanes::mapOf takes them.
static ViewAccess::Coordinates
mapCoordinates(const View &view, const SkewedPlanes &planes,
               const ViewAccess::Coordinates &point, const Int &place,
               const Int &line) {
  return {place, channelOf(view, planes, point) / planes.classes, line,
          planes.images ? ViewAccess::indexOf(view.dims[*planes.images], point)
                        : 0};
}

/// Where the planes of a point's image start.
static Int imageOffsetBytes(const View &view, const SkewedPlanes &planes,
                            const ViewAccess::Coordinates &point) {
  if (!planes.images)
    return 0;
  const ViewDim &images = view.dims[*planes.images];
  return ViewAccess::indexOf(images, point) * (2 * images.stride.factor);
}

Int ImageWindow::wholeBytes(int64_t box) const {
  int64_t channels = image.view.dims[plan.image.channels].extent.factor;
  if (std::gcd(channels, plan.image.channelMultiple) % WindowPlan::kChannels ==
      0)
    return plan.boxBytes;
  return min(channels -
                 channelOf(image.view, plan.image, pointAt(box * boxRows, 0)),
             WindowPlan::kChannels) *
         plan.classBytes;
}

Int ImageWindow::imageBytes() const {
  Int bytes;
  for (int64_t box = 0; box < plan.loadedBoxes; ++box)
    bytes = bytes + (plan.hasWholeImage ? wholeBytes(box) : plan.boxBytes);
  return bytes;
}

int64_t ImageWindow::gradientBytes() const {
  return 2 * kernel.schedule.tileN *
         (plan.hasWholeGradient ? plan.planePixels : plan.gradientMap.width);
}

void ImageWindow::loadImage(const Int &step,
                            const std::optional<TmaDescriptor> &map,
                            const Int &buffer, Value barrier) const {
  bool multicast = kernel.schedule.multicast == Factor::A;
  for (int64_t box = 0; box < plan.loadedBoxes; ++box) {
    ViewAccess::Coordinates point = pointAt(box * boxRows, plan.startOf(step));
    Int own = buffer + box * plan.boxBytes;
    if (map) {
      auto [place, line] = placeOf(point);
      map->load(
          mapCoordinates(image.view, plan.image, point, place & -kChunk, line),
          own, barrier, multicast);
      continue;
    }
    GlobalMemory(kernel, image.op, /*written=*/false, {})
        .copyToShared(
            kernel.sharedPointer(own), wholeBytes(box),
            {imageOffsetBytes(image.view, plan.image, point) +
             channelOf(image.view, plan.image, point) * plan.classBytes},
            barrier, multicast);
  }
}

void ImageWindow::loadGradient(const Int &step,
                               const std::optional<TmaDescriptor> &map,
                               const Int &buffer, Value barrier) const {
  constexpr int64_t kGroupRows = WindowPlan::kGroupRows;
  const Schedule &schedule = kernel.schedule;
  const View &view = gradient.view;
  bool multicast = schedule.multicast == Factor::B;
  ViewAccess::Coordinates point = gradient.batch();
  gradient.decode(GemmN,
                  kernel.index(tile::PipelineOp(pipeline).getCopy(1).getRow()),
                  point);
  gradient.decode(GemmK, plan.startOf(step), point);
  if (map)
    return map->load(
        mapCoordinates(view, plan.gradient, point,
                       step % plan.stepsPerImage() * plan.stepPixels,
                       filterClass()),
        buffer, barrier, multicast);
  // A group past the end feeds only sums that are dropped, and repeats the
  // last.
  int64_t planeBytes = 2 * plan.planePixels,
          last = view.dims[plan.gradient.channels].extent.factor - kGroupRows;
  Int first = channelOf(view, plan.gradient, point),
      start = imageOffsetBytes(view, plan.gradient, point);
  GlobalMemory memory(kernel, gradient.op, /*written=*/false, {});
  auto copy = [&](const Int &row, const ByteOffset &offset) {
    memory.copyToShared(
        kernel.sharedPointer(buffer + plan.landingOf(row / kGroupRows)),
        kGroupRows * planeBytes, offset, barrier, multicast);
  };
  Bool isInside = view.flatExtent(GemmN) % schedule.tileN == 0
                      ? true
                      : atMost(first + (schedule.tileN - kGroupRows), last);
  ifThen(b, isInside, [&] {
    for (int64_t row = 0; row < schedule.tileN; row += kGroupRows)
      copy(row, {start + first * planeBytes, row * planeBytes});
  });
  ifThen(b, !isInside, [&] {
    forEach(b, 0, schedule.tileN, kGroupRows, [&](const Int &row) {
      copy(row, {start + min(first + row, last) * planeBytes});
    });
  });
}

Int ImageWindow::filterClass() const {
  if (!plan.follows)
    return 0;
  return kernel.index(tile::PipelineOp(pipeline).getCopy(1).getRow()) /
         (gradient.length(GemmN) / 2);
}

Int ImageWindow::notesOf(const Int &stage, const Int &box) const {
  return kernel.lane % 4 * 4 +
         ((stage * plan.notedBoxes + box % plan.notedBoxes) * plan.noteBytes +
          notesOffset);
}

/// Each lane checks a pair.
void ImageWindow::writeNotes(const Int &step, const Int &stage) const {
  const View &view = image.view;
  tile::PipelineOp op = pipeline;
  int64_t taps = kernel.schedule.taps;
  // The columns that are in the plane, and in the tile's part of the reduction.
  Int first = firstPixelOf(step),
      start = step / plan.stepsPerImage() * plan.planePixels + first,
      begin = max(kernel.index(op.getBegin()) - start, originOf(step) - first),
      end = min(kernel.index(op.getEnd()) - start,
                min(plan.planePixels - first, plan.stepPixels));
  forEach(b, 0, plan.notedBoxes, 1, [&](const Int &box) {
    SmallVector<Int> words(ceilDiv(taps, 2));
    for (int64_t second : {0, 1}) {
      Int pixel = kernel.lane * 2 + second;
      ViewAccess::Coordinates point =
          pointAt(box * boxRows, max(first + pixel, 0));
      for (int64_t tap = 0; tap < taps; ++tap) {
        if (taps > 1)
          point[view.axesOf(GemmM).end()[-3]] = tap;
        Bool valid = within(pixel - begin, max(end - begin, 0));
        for (auto [i, dim] : llvm::enumerate(view.dims))
          if (plan.image.isInPlane(i) && view.isBounded(dim))
            valid = valid &
                    within(ViewAccess::indexOf(dim, point), dim.extent.factor);
        words[tap / 2] =
            words[tap / 2] |
            narrow(select(valid, 1 << (tap % 2 * 16 + second * 8), 0));
      }
    }
    for (int64_t i = 0; i < std::ssize(words); ++i) {
      Int bits = words[i] << narrow(7 - kernel.lane / 4);
      for (int64_t distance : {4, 8, 16})
        bits = bits | Int(b, gpu::ShuffleOp::create(b, bits.as(b, 32), distance,
                                                    32, gpu::ShuffleMode::XOR)
                                 .getShuffleResult());
      ifThen(b, less(kernel.lane, 4), [&] {
        kernel.storeShared(bits.as(b, 32), notesOf(stage, box) + 16 * i);
      });
    }
  });
}

Int ImageWindow::slackOf(const Int &row, const Int &step) const {
  Int place = placeOf(pointAt(row, originOf(step))).first;
  return plan.hasWholeImage ? place : place & (kChunk - 1);
}

void nnmlir::requireImages(GpuKernel &kernel, tile::ViewOp op, const View &view,
                           const SkewedPlanes &planes) {
  if (!planes.imageAxis)
    return;
  tile::Symbols symbols;
  (void)tile::readView(op, symbols);
  require(kernel.host,
          kernel.hostSize(view.axes[*planes.imageAxis].extent, symbols),
          kernel.hostSize(view.dims[*planes.images].extent, symbols),
          "an operand has fewer images than this kernel sums over");
}

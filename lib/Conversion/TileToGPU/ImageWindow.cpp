//===- ImageWindow.cpp - An image that stays as it lies -------------------===//

#include "ImageWindow.h"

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
      notesOffset(std::get<RingPlan>(kernelPlan.details).storeOffset) {}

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

/// As SkewedPlanes::mapOf takes them.
static ViewAccess::Coordinates
mapCoordinates(const View &view, const SkewedPlanes &planes,
               const ViewAccess::Coordinates &point, const Int &place,
               const Int &line) {
  return {place,
          ViewAccess::indexOf(view.dims[planes.channels], point) /
              planes.classes,
          line,
          planes.images ? ViewAccess::indexOf(view.dims[*planes.images], point)
                        : 0};
}

void ImageWindow::loadImage(const Int &step, const TmaDescriptor &map,
                            const Int &buffer, Value barrier) const {
  for (int64_t box = 0; box < kernel.schedule.wavesM; ++box) {
    ViewAccess::Coordinates point = pointAt(box * boxRows, plan.startOf(step));
    auto [place, line] = placeOf(point);
    map.load(
        mapCoordinates(image.view, plan.image, point, place & -kChunk, line),
        buffer + box * plan.boxBytes(), barrier,
        kernel.schedule.multicast == Factor::A);
  }
}

void ImageWindow::loadGradient(const Int &step, const TmaDescriptor &map,
                               const Int &buffer, Value barrier) const {
  ViewAccess::Coordinates point = gradient.batch();
  gradient.decode(GemmN,
                  kernel.index(tile::PipelineOp(pipeline).getCopy(1).getRow()),
                  point);
  gradient.decode(GemmK, plan.startOf(step), point);
  map.load(mapCoordinates(gradient.view, plan.gradient, point,
                          step % plan.stepsPerImage() * plan.stepPixels, 0),
           buffer, barrier, kernel.schedule.multicast == Factor::B);
}

Int ImageWindow::notesOf(const Int &stage, const Int &box) const {
  return kernel.lane % 4 * 4 +
         ((stage * kernel.schedule.wavesM + box) * plan.noteBytes +
          notesOffset);
}

/// Each lane checks a pair.
void ImageWindow::writeNotes(const Int &step, const Int &stage) const {
  const View &view = image.view;
  tile::PipelineOp op = pipeline;
  int64_t taps = kernel.schedule.taps;
  Int start = plan.startOf(step),
      first = step % plan.stepsPerImage() * plan.stepPixels,
      begin = max(kernel.index(op.getBegin()) - start, 0),
      end = min(kernel.index(op.getEnd()) - start,
                min(plan.planePixels - first, plan.stepPixels));
  forEach(b, 0, kernel.schedule.wavesM, 1, [&](const Int &box) {
    SmallVector<Int> words(ceilDiv(taps, 2));
    for (int64_t second : {0, 1}) {
      Int pixel = kernel.lane * 2 + second;
      ViewAccess::Coordinates point = pointAt(box * boxRows, first + pixel);
      for (int64_t tap = 0; tap < taps; ++tap) {
        if (taps > 1)
          point[view.axesOf(GemmM).end()[-3]] = tap;
        Bool valid = within(pixel - begin, end - begin);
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
  return placeOf(pointAt(row, step % plan.stepsPerImage() * plan.stepPixels))
             .first &
         (kChunk - 1);
}

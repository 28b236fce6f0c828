//===- TapFan.cpp - Taps that share a load of pixels ----------------------===//

#include "nn-mlir/Schedule/TapFan.h"
#include "nn-mlir/Schedule/TensorMapPlan.h"
#include "nn-mlir/Target/BitMap.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kMostMargin = 64;

namespace {
/// The reduction's innermost axis, and the two innermost of the side.
struct FanAxes {
  size_t dim, pixel, tap, channel;
  /// The pixels that cover a line of the image.
  int64_t line;
};
} // namespace

static std::optional<FanAxes> findAxes(const View &view, AxisRole side) {
  std::vector<size_t> reduction = view.movingAxesOf(GemmK),
                      own = view.movingAxesOf(side);
  if (reduction.empty() || own.size() < 2)
    return std::nullopt;
  size_t pixel = reduction.back(), tap = own[own.size() - 2],
         channel = own.back();
  const ViewDim *dim = view.soleDim(pixel);
  if (!dim || view.soleDim(tap) != dim || !dim->extent.isStatic())
    return std::nullopt;
  for (size_t i = 0; i < view.axes.size(); ++i) {
    const Axis &axis = view.axes[i];
    bool inWindow = i == pixel || i == tap;
    if ((inWindow || i == channel) && (!axis.extent.isStatic() || axis.clipped))
      return std::nullopt;
    if (!inWindow && dim->coefficients[i] != 0 && axis.extent != 1)
      return std::nullopt;
  }
  int64_t stride = dim->coefficients[pixel];
  if (stride < 1 || stride >= view.axes[tap].extent.factor ||
      view.axes[tap].granule != 1)
    return std::nullopt;
  return FanAxes{static_cast<size_t>(dim - view.dims.data()), pixel, tap,
                 channel,
                 std::max(view.axes[pixel].extent.factor,
                          ceilDiv(dim->extent.factor, stride))};
}

int64_t nnmlir::fanTaps(const Gemm &gemm) {
  std::optional<FanAxes> axes = findAxes(gemm.b, GemmN);
  // Only the end of its dimension drops the sums of a last box's spare columns.
  const ViewDim *stored = axes ? gemm.c.soleDim(axes->channel) : nullptr;
  return stored && gemm.c.isAxis(*stored) ? gemm.axes()[axes->tap].extent.factor
                                          : 1;
}

int64_t nnmlir::fanWidth(const Schedule &schedule) {
  int64_t rows = schedule.swap ? schedule.tileM : schedule.tileN;
  if (schedule.copy != CopyMethod::Tma)
    return ceilDiv(rows, schedule.taps);
  bool isWide =
      rows % (kWideBox * schedule.taps) == 0 &&
      schedule.waveRows(schedule.swap) %
              (kWideBox * (schedule.shiftsTaps() ? schedule.taps : 1)) ==
          0;
  return isWide ? kWideBox : kNarrowBox;
}

void nnmlir::arrangeForFan(Gemm &gemm, const Schedule &schedule) {
  std::optional<FanAxes> axes =
      findAxes(schedule.swap ? gemm.a : gemm.b, fanSide(schedule));
  if (!axes)
    return;
  int64_t width = fanWidth(schedule),
          channels = gemm.axes()[axes->channel].extent.factor;
  if (schedule.shiftsTaps())
    width = std::min(width, boxWidthFor(channels));
  for (View *view : gemm.views()) {
    if (Axis &pixel = view->axes[axes->pixel];
        axes->line > pixel.extent.factor && schedule.gather)
      pixel.granule = axes->line;
    Axis &channel = view->axes[axes->channel];
    channel.extent = std::min(channels, width);
    channel.granule = channels < width ? width : 1;
    view->insertAxis(axes->tap, {channel.name + "_box", channel.role,
                                 ceilDiv(channels, width)});
    for (ViewDim &dim : view->dims)
      if (channels > width)
        dim.coefficients[axes->tap] =
            dim.coefficients[axes->channel + 1] * width;
  }
}

Result<TapFan> nnmlir::planFan(const View &view, AxisRole side,
                               const Schedule &schedule) {
  std::optional<FanAxes> axes = findAxes(view, side);
  int64_t width = fanWidth(schedule),
          rows = side == GemmM ? schedule.tileM : schedule.tileN;
  if (!axes || view.axes[axes->tap].extent != schedule.taps ||
      view.axes[axes->channel].paddedExtent() != width ||
      view.axes[axes->pixel].paddedExtent() < axes->line)
    return refused("taps=", schedule.taps,
                   " needs boxes of channels inside the taps, and whole lines");
  if (rows % (width * schedule.taps) != 0)
    return refused("expected the image's side of the tile (", rows,
                   ") to be a multiple of ", width, " channels times ",
                   schedule.taps, " taps");

  TapFan fan{view};
  ViewDim &dim = fan.view.dims[axes->dim];
  int64_t stride = dim.coefficients[axes->pixel], trail = 0;
  for (int64_t tap = 0; tap < schedule.taps; ++tap) {
    int64_t offset = dim.offset + tap * dim.coefficients[axes->tap],
            phase = (offset % stride + stride) % stride;
    fan.taps.push_back({phase, (offset - phase) / stride});
    fan.lead = std::max(fan.lead, -fan.taps.back().shift);
    trail = std::max(trail, fan.taps.back().shift);
  }
  if (schedule.tileK % view.axes[axes->pixel].paddedExtent() == 0)
    fan.lead = trail = 0;
  // A load may take two pixels.
  fan.lead += fan.lead % 2;
  fan.margin = fan.lead + trail + trail % 2;
  if (fan.margin > kMostMargin)
    return refused("expected the taps to reach at most ", kMostMargin,
                   " pixels past a step, but got ", fan.margin);

  Axis &pixel = fan.view.axes[axes->pixel], &phases = fan.view.axes[axes->tap];
  fan.pixels = pixel.extent.factor;
  pixel.extent = pixel.paddedExtent();
  pixel.granule = 1;
  phases.role = otherSide(side);
  phases.extent = stride;
  dim.offset = 0;
  dim.coefficients[axes->tap] = 1;
  if (stride == 1)
    fan.view.eraseAxis(axes->tap);
  return fan;
}

Result<Strips> nnmlir::planStrips(const View &view, AxisRole side,
                                  const Schedule &schedule) {
  std::optional<FanAxes> axes = findAxes(view, side);
  int64_t width = fanWidth(schedule),
          rows = side == GemmM ? schedule.tileM : schedule.tileN;
  if (rows != width * schedule.taps || !isPowerOfTwo(width))
    return refused("expected the image's side of the tile (", rows,
                   ") to be a power of two times ", schedule.taps, " taps");
  if (!axes || view.axes[axes->tap].extent != schedule.taps ||
      view.axes[axes->channel].paddedExtent() != width ||
      view.axes[axes->pixel].isPadded() ||
      !view.dims[axes->dim].stride.isStatic())
    return refused("taps=", schedule.taps,
                   " needs boxes of channels inside the taps, and without "
                   "copy=tma, pixels at a static distance");
  const ViewDim &line = view.dims[axes->dim];
  Strips strips{view,
                line.extent.factor,
                view.axes[axes->pixel].extent.factor,
                schedule.taps,
                line.coefficients[axes->pixel],
                line.offset,
                line.coefficients[axes->tap]};
  strips.spacing = line.stride.factor;
  strips.view.dims[axes->dim].offset = 0;
  strips.view.dims[axes->dim].coefficients[axes->tap] = 0;
  NN_TRY(strips.padLines(axes->pixel, schedule.strip));
  strips.view.eraseAxis(axes->tap);
  return strips;
}

//===- TapShift.cpp - Taps that read one box from different rows ----------===//

#include "nn-mlir/Schedule/TapShift.h"
#include "RingParts.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

/// The dimension along which an axis steps by 1, if it moves no other.
static const ViewDim *unitDimOf(const View &view, size_t axis) {
  const ViewDim *dim = view.soleDim(axis);
  return dim && dim->coefficients[axis] == 1 ? dim : nullptr;
}

/// The innermost axis of which a step can take so many values. They divide it,
/// or what lies past its end is 0 in both operands.
static std::optional<size_t>
findAcross(const Gemm &gemm, const std::vector<size_t> &axes, int64_t count) {
  for (size_t i = axes.size(); i-- > 0;) {
    const Size &extent = gemm.axes()[axes[i]].extent;
    auto fits = [&](const View *view) {
      const ViewDim *dim = unitDimOf(*view, axes[i]);
      return dim && extent.isStatic() &&
             (extent.factor % count == 0 || view->isAxis(*dim));
    };
    if (fits(&gemm.a) && fits(&gemm.b))
      return axes[i];
  }
  return std::nullopt;
}

/// Moves the last `count` values of an axis to a new one after all others.
static void splitOff(Gemm &gemm, size_t axis, int64_t count) {
  for (View *view : gemm.views()) {
    Axis &outer = view->axes[axis];
    outer.extent = ceilDiv(outer.extent.factor, count);
    view->insertAxis(view->axes.size(), {outer.name + "_step", GemmK, count});
    for (ViewDim &dim : view->dims) {
      dim.coefficients.back() = dim.coefficients[axis];
      dim.coefficients[axis] *= count;
    }
  }
}

void nnmlir::arrangeForShifts(Gemm &gemm, const Schedule &schedule) {
  std::vector<size_t> axes = gemm.a.movingAxesOf(GemmK);
  if (axes.empty() || !gemm.axes()[axes.back()].extent.isStatic())
    return;
  size_t pixel = axes.back();
  axes.pop_back();
  int64_t run = std::gcd(gemm.axes()[pixel].extent.factor, schedule.tileK),
          runs = schedule.tileK / run;
  std::optional<size_t> across = findAcross(gemm, axes, runs);
  if (runs > 1 && !across)
    return;
  splitOff(gemm, pixel, run);
  if (runs > 1)
    splitOff(gemm, *across, runs);
}

/// The axes of a step, the slowest first.
static Result<std::vector<size_t>> stepAxes(const View &view, int64_t tileK) {
  std::vector<size_t> summed = view.axesOf(GemmK), axes;
  int64_t length = 1;
  for (; length < tileK && axes.size() < 2 && !summed.empty();
       summed.pop_back()) {
    const Axis &axis = view.axes[summed.back()];
    if (!axis.extent.isStatic() || !unitDimOf(view, summed.back()))
      break;
    axes.insert(axes.begin(), summed.back());
    length = saturatingMul(length, axis.extent.factor);
  }
  if (length != tileK ||
      (axes.size() == 2 && view.soleDim(axes[0]) == view.soleDim(axes[1])) ||
      std::ranges::any_of(view.axes, [](const Axis &axis) {
        return axis.role == GemmK && (axis.clipped || axis.granule != 1);
      }))
    return refused("a step of ", tileK,
                   " is no run of pixels at stride 1 in a static count of "
                   "lines or images");
  return axes;
}

/// Adds the image's margin to its box, whose last extent is the run.
static Result<TapShift> planImage(const View &view, AxisRole side,
                                  const ViewDim &line, const Schedule &schedule,
                                  std::vector<BoxExtent> &box) {
  std::vector<size_t> own = view.movingAxesOf(side);
  int64_t width = box.front().count, runs = schedule.tileK / box.back().count,
          share = schedule.waveRows(side == GemmM);
  if (own.size() < 2 || view.axes[own.back()].paddedExtent() != width ||
      view.axes[own.end()[-2]].extent != schedule.taps ||
      view.axes[own.end()[-2]].granule != 1 ||
      view.soleDim(own.end()[-2]) != &line ||
      line.coefficients[own.end()[-2]] < 1)
    return refused("its taps do not go along a line, with boxes of ", width,
                   " channels inside them");
  TapShift shift{schedule.taps, width};
  // One product takes all of a warpgroup's columns, which must be evenly apart.
  if (side == GemmM ? share % shift.span() != 0 : share != shift.span())
    return refused("a warpgroup's share of it (", share, ") is not ",
                   side == GemmM ? "a multiple of " : "", width,
                   " channels times the taps");
  int64_t gap = line.coefficients[own.end()[-2]],
          granule = kSwizzleRows / std::gcd(kSwizzleRows, runs),
          &pixels = box.back().count;
  pixels = ceilDiv(pixels + saturatingMul(schedule.taps - 1, gap), granule) *
           granule;
  if (pixels > kMaxBoxRows)
    return refused("a run with its margin has over ", kMaxBoxRows, " pixels");
  shift.tapBytes = gap * runs * width * 2;
  shift.boxBytes = pixels * runs * width * 2;
  return shift;
}

static Result<ShiftedOperand> planOperand(const View &view, AxisRole side,
                                          const Schedule &schedule) {
  bool isImage = side == fanSide(schedule);
  std::vector<size_t> own = view.movingAxesOf(side);
  const ViewDim *channels = own.empty() ? nullptr : unitDimOf(view, own.back());
  if (!channels || byteWidth(view.type) != 2 ||
      view.involves(*channels, GemmK) || (!isImage && own.size() > 1))
    return refused("it has no 16-bit channels");
  Result<std::vector<size_t>> step = stepAxes(view, schedule.tileK);
  NN_TRY(step);
  int64_t share = schedule.waveRows(side == GemmM),
          width = isImage                 ? view.axes[own.back()].paddedExtent()
                  : share % kWideBox == 0 ? kWideBox
                                          : kNarrowBox;
  if ((width != kWideBox && width != kNarrowBox) || share % width != 0)
    return refused("a warpgroup's share of it (", share,
                   ") is not whole boxes of ", kNarrowBox, " or ", kWideBox,
                   " channels");
  std::vector<BoxExtent> box = {{channels, width}};
  for (size_t i = step->size(); i-- > 0;)
    box.push_back(
        {view.soleDim((*step)[i]), view.axes[(*step)[i]].extent.factor});

  ShiftedOperand operand;
  if (isImage) {
    Result<TapShift> shift =
        planImage(view, side, *box.back().dim, schedule, box);
    NN_TRY(shift);
    operand.shift = *shift;
  }
  Result<TensorMapPlan> map = planBoxMap(view, side, GemmK, box);
  NN_TRY(map);
  operand.boxes = std::move(*map);
  return operand;
}

Result<ShiftedOperand> nnmlir::planShifts(const View &view, AxisRole side,
                                          const Schedule &schedule) {
  Result<ShiftedOperand> operand = planOperand(view, side, schedule);
  if (!operand)
    return refused("TMA cannot load the ",
                   side == fanSide(schedule) ? "image" : "gradient",
                   " for several taps: ", operand.error().message);
  return operand;
}

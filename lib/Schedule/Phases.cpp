//===- Phases.cpp - The residues of a stride in one tile ------------------===//

#include "nn-mlir/Schedule/Phases.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

namespace {
struct PhaseAxes {
  size_t phase, pixel, tap;
  bool imageIsA;
};
} // namespace

/// The other axis of a dimension whose index is `inner` plus a multiple of it.
static std::optional<size_t> partnerOf(const View &view, size_t inner,
                                       int64_t multiple) {
  const ViewDim *dim = view.soleDim(inner);
  if (!dim || !dim->extent.isStatic() || dim->coefficients[inner] != 1 ||
      std::ranges::count(dim->coefficients, 0) + 2 != std::ssize(view.axes))
    return std::nullopt;
  for (size_t axis = 0; axis < view.axes.size(); ++axis)
    if (axis != inner && dim->coefficients[axis] == multiple &&
        view.axes[axis].extent.isStatic())
      return axis;
  return std::nullopt;
}

static std::optional<PhaseAxes> findAxes(const Gemm &gemm) {
  const std::vector<Axis> &axes = gemm.axes();
  for (size_t phase : gemm.a.axesOf(Batch)) {
    if (axes[phase].extent != 2 && axes[phase].extent != 4)
      continue;
    int64_t count = axes[phase].extent.factor;
    std::optional<size_t> pixel = partnerOf(gemm.c, phase, count);
    if (!pixel || axes[*pixel].role == Batch || axes[*pixel].extent == 1 ||
        gemm.c.axesOf(axes[*pixel].role).back() != *pixel)
      continue;
    bool imageIsA = axes[*pixel].role == GemmM;
    const View &image = imageIsA ? gemm.a : gemm.b,
               &filter = imageIsA ? gemm.b : gemm.a;
    std::optional<size_t> tap = partnerOf(filter, phase, count);
    if (tap && axes[*tap].role == GemmK &&
        partnerOf(image, *pixel, -1) == tap &&
        image.typicalStride(phase) == 0 &&
        filter.soleDim(phase)->extent.factor >= count)
      return PhaseAxes{phase, *pixel, *tap, imageIsA};
  }
  return std::nullopt;
}

std::optional<PhaseCounts> nnmlir::countPhases(const Gemm &gemm) {
  std::optional<PhaseAxes> axes = findAxes(gemm);
  if (!axes)
    return std::nullopt;
  int64_t phases = gemm.axes()[axes->phase].extent.factor;
  return PhaseCounts{phases, phases * gemm.axes()[axes->tap].extent.factor};
}

/// What takes any index of a dimension out of its bounds, added or subtracted.
static int64_t escapeFrom(const View &view, const ViewDim &dim) {
  IndexRange range = view.range(dim);
  return std::max(dim.extent.factor - range.lowest, range.highest + 1);
}

void nnmlir::arrangeForPhases(Gemm &gemm, const Schedule &schedule) {
  std::optional<PhaseAxes> found = findAxes(gemm);
  if (!found)
    return;
  auto [phase, pixel, tap, imageIsA] = *found;
  View &image = imageIsA ? gemm.a : gemm.b,
       &filter = imageIsA ? gemm.b : gemm.a;
  image.axes[tap].clipped = false;
  int64_t line = haloLine(image, pixel, gemm.c, schedule.phases);
  size_t channels = gemm.a.axesOf(GemmK).back(), copy = gemm.axes().size();
  for (View *view : gemm.views()) {
    std::vector<Axis> &axes = view->axes;
    axes[tap].clipped = false;
    if (line > axes[pixel].extent.factor)
      axes[pixel].granule = line;
    if (!schedule.gather && channels != tap)
      axes[channels].granule = schedule.tapK();
    view->insertAxis(copy,
                     {axes[tap].name + "_phase", GemmK, axes[phase].extent});
    axes[phase].role = axes[pixel].role;
    for (ViewDim &dim : view->dims)
      if (view == &filter)
        std::swap(dim.coefficients[copy], dim.coefficients[phase]);
  }
  ViewDim &dim = image.dims[image.soleDim(pixel) - image.dims.data()];
  dim.coefficients[phase] = escapeFrom(image, dim);
  dim.coefficients[copy] = -dim.coefficients[phase];

  std::vector<size_t> order(copy + 1);
  std::iota(order.begin(), order.end(), 0);
  // The phase follows the pixel, and the tap precedes the phase's copy.
  std::ranges::sort(order, {}, [&](size_t axis) {
    return axis == found->phase ? std::pair(found->pixel, 1)
           : axis == found->tap ? std::pair(copy, -1)
                                : std::pair(axis, 0);
  });
  gemm = permuteAxes(gemm, order);
}

/// The image without the two axes that tie it, if it has them.
static std::optional<View> untie(View view, AxisRole side, int64_t phases) {
  std::vector<size_t> own = view.axesOf(side), reduction = view.axesOf(GemmK);
  if (own.empty() || reduction.empty())
    return std::nullopt;
  size_t phase = own.back(), copy = reduction.back();
  const ViewDim *dim = view.soleDim(phase);
  if (!dim || view.soleDim(copy) != dim || !dim->extent.isStatic() ||
      dim->coefficients[phase] != -dim->coefficients[copy])
    return std::nullopt;
  for (size_t axis : {phase, copy})
    if (view.axes[axis].extent != phases || view.axes[axis].granule != 1 ||
        view.axes[axis].clipped)
      return std::nullopt;
  int64_t escape = dim->coefficients[phase];
  view.eraseAxis(std::max(phase, copy));
  view.eraseAxis(std::min(phase, copy));
  if (escape < escapeFrom(view, *dim))
    return std::nullopt;
  return view;
}

bool nnmlir::hasPhases(const View &view, AxisRole side, int64_t phases) {
  return untie(view, side, phases).has_value();
}

/// Leaves out the copies that lie outside the filter.
static void dropMissingTaps(HaloOperand &filter, AxisRole role,
                            int64_t phases) {
  View &view = filter.view;
  std::vector<size_t> axes = view.axesOf(role);
  if (axes.size() != 2 || partnerOf(view, axes[1], phases) != axes[0] ||
      view.axes[axes[1]].extent != phases)
    return;
  ViewDim &dim = view.dims[view.soleDim(axes[1]) - view.dims.data()];
  int64_t first = std::max<int64_t>(-dim.offset, 0),
          end = std::min(dim.extent.factor - dim.offset, filter.copies);
  if (first >= end)
    return;
  for (HaloOperand::Place &place : filter.places)
    place.copy = place.copy >= first && place.copy < end
                     ? place.copy - first
                     : HaloOperand::kMissing;
  filter.copies = end - first;
  dim.offset += first;
  view.axes[axes[1]].extent = filter.copies;
  view.eraseAxis(axes[0]);
}

Result<HaloOperand> nnmlir::planPhases(const View &view, AxisRole side,
                                       const Schedule &schedule) {
  std::optional<View> image = untie(view, side, schedule.phases);
  if (!image) {
    Result<HaloOperand> filter = planHalo(view, side, schedule.halo);
    if (filter && !filter->isImage)
      dropMissingTaps(*filter, otherSide(side), schedule.phases);
    return filter;
  }
  int64_t taps = schedule.halo / schedule.phases;
  Result<HaloOperand> result =
      taps > 1
          ? planHalo(*image, side, taps)
          : HaloOperand{.view = *image, .isImage = true, .places = {{0, 0}}};
  NN_TRY(result);
  for (HaloOperand::Place place : std::exchange(result->places, {}))
    result->places.insert(result->places.end(), schedule.phases, place);
  return result;
}

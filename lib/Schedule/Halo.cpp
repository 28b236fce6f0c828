//===- Halo.cpp - Taps that share a tile of pixels ------------------------===//

#include "nn-mlir/Schedule/Halo.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

namespace {
/// A dimension whose index is a pixel plus a multiple of a tap.
struct Window {
  size_t dim, pixel, tap;
  /// The least index, and how far the taps move it.
  int64_t lowest, span;
  /// How much sooner a line starts, for the sake of vectors.
  int64_t skew;
  /// The length that a line must be padded to.
  int64_t line;
};
} // namespace

/// The pixels that one load can take, where a line is contiguous.
static int64_t pixelsPerLoad(const View &view, const ViewDim &line) {
  if (line.stride != 1 || byteWidth(view.type) != 2)
    return 1;
  int64_t count = std::gcd(line.extent.factor, 2);
  for (const ViewDim &dim : view.dims)
    if (&dim != &line && dim.extent != 1)
      count = std::gcd(count, dim.stride.factor);
  return std::gcd(count, view.alignmentBytes / 2);
}

static std::optional<Window> windowAlong(const View &view, size_t pixel) {
  const ViewDim *dim = view.soleDim(pixel);
  if (!dim || dim->coefficients[pixel] != 1 || !dim->extent.isStatic())
    return std::nullopt;
  std::vector<size_t> others;
  for (size_t axis = 0; axis < view.axes.size(); ++axis)
    if (axis != pixel && dim->coefficients[axis] != 0 &&
        view.axes[axis].extent != 1)
      others.push_back(axis);
  if (others.size() != 1)
    return std::nullopt;
  const Axis &tap = view.axes[others[0]];
  if (tap.role != GemmK || !tap.extent.isStatic() || tap.clipped ||
      tap.granule != 1 || view.soleDim(others[0]) != dim)
    return std::nullopt;

  int64_t pixels = view.axes[pixel].extent.factor,
          lowest = view.range(*dim).lowest,
          span =
              std::abs(dim->coefficients[others[0]]) * (tap.extent.factor - 1);
  int64_t vector = pixelsPerLoad(view, *dim), skew = lowest & (vector - 1);
  // A line may end early where the start of the next is padding too: it must
  // reach the end of the image, and what it leaves out must precede the image.
  int64_t shared = std::max(
      {pixels, dim->extent.factor - lowest + skew, pixels + span + lowest});
  return Window{static_cast<size_t>(dim - view.dims.data()),
                pixel,
                others[0],
                lowest,
                span,
                skew,
                ceilDiv(std::min(pixels + span + skew, shared), vector) *
                    vector};
}

/// The innermost one. The rows between its pixels must be a known number.
static std::optional<Window> findWindow(const View &view, AxisRole side) {
  std::vector<size_t> axes = view.axesOf(side);
  for (size_t i = axes.size(); i-- > 0 && view.axes[axes[i]].extent.isStatic();)
    if (view.axes[axes[i]].extent != 1)
      if (std::optional<Window> window = windowAlong(view, axes[i]))
        return window;
  return std::nullopt;
}

static std::optional<Window> findWindow(const Gemm &gemm) {
  std::optional<Window> inA = findWindow(gemm.a, GemmM),
                        inB = findWindow(gemm.b, GemmN),
                        window = inA ? inA : inB;
  if (!window || (inA && inB) || findClip(gemm, window->tap))
    return std::nullopt;
  return window;
}

int64_t nnmlir::sharedTaps(const Gemm &gemm) {
  std::optional<Window> window = findWindow(gemm);
  return window ? gemm.axes()[window->tap].extent.factor : 1;
}

void nnmlir::arrangeForHalo(Gemm &gemm, int64_t width) {
  std::optional<Window> window = findWindow(gemm);
  if (!window)
    return;
  if (window->line > gemm.axes()[window->pixel].extent.factor)
    for (View *view : gemm.views())
      view->axes[window->pixel].granule = window->line;
  // This also keeps the channels from merging with the taps.
  if (size_t channels = gemm.a.axesOf(GemmK).back(); channels != window->tap)
    for (View *view : gemm.views())
      view->axes[channels].granule = width;
  std::vector<size_t> order(gemm.axes().size());
  std::iota(order.begin(), order.end(), 0);
  for (size_t moved = window->tap; size_t axis : gemm.a.axesOf(GemmK))
    if (axis > moved) {
      std::swap(order[moved], order[axis]);
      moved = axis;
    }
  gemm = permuteAxes(gemm, order);
}

Result<HaloOperand> nnmlir::planHalo(const View &view, AxisRole side,
                                     int64_t taps) {
  std::vector<size_t> reduction = view.axesOf(GemmK);
  if (reduction.size() < 2 || view.axes[reduction.back()].extent != taps ||
      view.axes[reduction.back()].clipped ||
      view.axes[reduction.back()].granule != 1)
    return refused("halo=", taps, " needs channels, and ", taps,
                   " taps at stride 1 along an axis of static size");
  size_t tap = reduction.back();
  HaloOperand operand{view};
  std::optional<Window> window = findWindow(view, side);
  if (!window) {
    operand.view.axes[tap].role = side == GemmM ? GemmN : GemmM;
    return operand;
  }
  Axis &pixel = operand.view.axes[window->pixel];
  if (window->tap != tap || pixel.paddedExtent() < window->line)
    return refused("halo=", taps, " needs lines that are padded for its taps");

  int64_t rowsPerPixel = 1;
  for (size_t axis : view.axesOf(side))
    if (axis > window->pixel)
      rowsPerPixel *= view.axes[axis].paddedExtent();
  operand.isImage = true;
  operand.skew = window->skew * rowsPerPixel;
  operand.margin = window->span * rowsPerPixel + operand.skew;
  operand.rowsPerTap = view.dims[window->dim].coefficients[tap] * rowsPerPixel;
  pixel.extent = pixel.paddedExtent();
  pixel.granule = 1;
  operand.view.dims[window->dim].offset = window->lowest - window->skew;
  operand.view.eraseAxis(tap);
  return operand;
}

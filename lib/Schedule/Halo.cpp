//===- Halo.cpp - Taps that share a tile of pixels ------------------------===//

#include "nn-mlir/Schedule/Halo.h"
#include "nn-mlir/Schedule/FilterWindow.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

namespace {
/// A FilterWindow, and how its taps share tiles.
struct Window {
  size_t dim, pixel, tap;
  int64_t taps;
  /// The tiles start at `origin`, each `gap` after the one before.
  int64_t phases, origin, gap;
  /// Where the first tap reads, and how far each next one moves on, in gaps.
  int64_t firstTap, perTap;
  /// The pixels that the taps reach past a tile, and the length that a line
  /// must be padded to.
  int64_t margin, line;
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
  std::optional<FilterWindow> found = findWindow(view, pixel);
  if (!found || found->stride() < 1)
    return std::nullopt;
  const Axis &tap = view.axes[found->tap];
  if (tap.clipped || tap.granule != 1)
    return std::nullopt;

  const ViewDim *dim = found->dim;
  int64_t stride = found->stride(), dilation = found->dilation(),
          taps = tap.extent.factor, gap = std::gcd(stride, dilation),
          phases = stride / gap;
  if (taps <= phases)
    return std::nullopt;
  // A line starts early where that aligns the loads of its pixels or phases.
  int64_t vector = stride == 1 ? pixelsPerLoad(view, *dim) : 1,
          unit = gap == 1 ? vector * stride : 1,
          lowest = view.range(*dim).lowest,
          skew = (lowest % unit + unit) % unit, origin = lowest - skew,
          span = std::abs(dilation) / gap * (taps - 1),
          margin = (skew + span) / phases,
          pixels = view.axes[pixel].extent.factor;
  // A line may end early where the start of the next is padding too: it must
  // reach the end of the image, and what it leaves out must precede the image.
  int64_t shared = std::max(
      {pixels,
       ceilDiv(std::max<int64_t>(dim->extent.factor - origin, 0), stride),
       pixels + margin - std::max<int64_t>(-origin, 0) / stride});
  return Window{static_cast<size_t>(dim - view.dims.data()),
                pixel,
                found->tap,
                taps,
                phases,
                origin,
                gap,
                skew + (dilation < 0 ? span : 0),
                dilation / gap,
                margin,
                ceilDiv(std::min(pixels + margin, shared), vector) * vector};
}

/// From the innermost, as far as the rows between pixels are a known number.
static std::vector<Window> findWindows(const View &view, AxisRole side) {
  std::vector<Window> windows;
  std::vector<size_t> axes = view.axesOf(side);
  for (size_t i = axes.size(); i-- > 0 && view.axes[axes[i]].extent.isStatic();)
    if (view.axes[axes[i]].extent != 1)
      if (std::optional<Window> window = windowAlong(view, axes[i]))
        windows.push_back(*window);
  return windows;
}

/// In the order in which a halo takes them.
static std::vector<Window> findWindows(const Gemm &gemm) {
  std::vector<Window> windows = findWindows(gemm.a, GemmM),
                      inB = findWindows(gemm.b, GemmN);
  if (windows.empty())
    windows = std::move(inB);
  else if (!inB.empty())
    return {};
  std::erase_if(windows, [&](const Window &window) {
    return findClip(gemm, window.tap) != nullptr;
  });
  std::ranges::stable_sort(windows, {}, [](const Window &window) {
    return window.phases * window.gap;
  });
  return windows;
}

static std::vector<Window> windowsOfHalo(const Gemm &gemm, int64_t taps) {
  std::vector<Window> windows = findWindows(gemm);
  size_t count = 0;
  int64_t product = 1;
  while (product < taps && count < windows.size())
    product = saturatingMul(product, windows[count++].taps);
  windows.resize(product == taps ? count : 0);
  return windows;
}

std::vector<int64_t> nnmlir::haloSizes(const Gemm &gemm) {
  std::vector<int64_t> sizes;
  for (int64_t taps = 1; const Window &window : findWindows(gemm))
    if (taps = saturatingMul(taps, window.taps); taps <= kMaxHalo)
      sizes.push_back(taps);
  return sizes;
}

std::vector<size_t> nnmlir::haloAxes(const Gemm &gemm, int64_t taps) {
  std::vector<size_t> axes;
  for (const Window &window : windowsOfHalo(gemm, taps))
    axes.push_back(window.tap);
  return axes;
}

/// Where the result's lines are contiguous, a little more padding can buy wider
/// stores.
static int64_t lineForStores(const View &c, const Window &window,
                             int64_t results = 1) {
  double mostGrowth = results > 1 ? 1.07 : 1.06;
  int64_t pixels = c.axes[window.pixel].extent.factor;
  if (c.typicalStride(window.pixel) == results)
    for (int64_t vector : {8 / results, 4 / results})
      if (int64_t line = ceilDiv(window.line, vector) * vector;
          pixels % vector == 0 &&
          static_cast<double>(line) <=
              mostGrowth * static_cast<double>(window.line))
        return line;
  return window.line;
}

int64_t nnmlir::haloLine(const View &image, size_t pixel, const View &c,
                         int64_t results) {
  int64_t pixels = image.axes[pixel].extent.factor;
  std::optional<Window> window = windowAlong(image, pixel);
  return window && window->line > pixels ? lineForStores(c, *window, results)
                                         : pixels;
}

void nnmlir::arrangeForHalo(Gemm &gemm, const Schedule &schedule) {
  std::vector<Window> windows = windowsOfHalo(gemm, schedule.halo);
  auto isTap = [&](size_t axis) {
    return std::ranges::count(windows, axis, &Window::tap) > 0;
  };
  auto pad = [&](size_t axis, int64_t granule) {
    for (View *view : gemm.views())
      view->axes[axis].granule = granule;
  };
  for (const Window &window : windows)
    if (window.line > gemm.axes()[window.pixel].extent.factor)
      pad(window.pixel, lineForStores(gemm.c, window));
  std::vector<size_t> reduction = gemm.a.axesOf(GemmK), sorted = reduction,
                      order(gemm.axes().size());
  if (!schedule.gather && !isTap(reduction.back()))
    pad(reduction.back(), schedule.tapK());
  std::ranges::stable_sort(sorted, {}, isTap);
  std::iota(order.begin(), order.end(), 0);
  for (size_t i = 0; i < reduction.size(); ++i)
    order[reduction[i]] = sorted[i];
  gemm = permuteAxes(gemm, order);
}

/// Moves so many taps from the end of the reduction to another role, and gives
/// their axes, outermost first.
static std::vector<size_t> takeTaps(View &view, int64_t taps, AxisRole role) {
  while (taps > 1) {
    std::vector<size_t> reduction = view.axesOf(GemmK);
    if (reduction.empty() || view.axes[reduction.back()].clipped)
      return {};
    size_t last = reduction.back();
    if (const Axis &axis = view.axes[last];
        (!axis.extent.isStatic() || axis.granule != 1 ||
         taps % axis.extent.factor != 0) &&
        !view.splitAxis(last++, taps))
      return {};
    view.axes[last].role = role;
    taps /= view.axes[last].extent.factor;
  }
  return view.axesOf(GemmK).empty() ? std::vector<size_t>() : view.axesOf(role);
}

/// Makes the window's taps count its phases. They are the fastest so far.
static void addWindow(HaloOperand &image, const Window &window, AxisRole side) {
  View &view = image.view;
  int64_t rowsPerPixel = 1;
  for (size_t axis : view.axesOf(side))
    if (axis > window.pixel)
      rowsPerPixel *= view.axes[axis].paddedExtent();
  for (HaloOperand::Place outer : std::exchange(image.places, {}))
    for (int64_t tap = 0; tap < window.taps; ++tap) {
      int64_t gaps = window.firstTap + tap * window.perTap;
      image.places.push_back({outer.copy * window.phases + gaps % window.phases,
                              outer.row + gaps / window.phases * rowsPerPixel});
    }
  image.copies *= window.phases;
  image.margin += window.margin * rowsPerPixel;

  Axis &pixel = view.axes[window.pixel];
  pixel.extent = pixel.paddedExtent();
  pixel.granule = 1;
  view.axes[window.tap].extent = window.phases;
  view.dims[window.dim].offset = window.origin;
  view.dims[window.dim].coefficients[window.tap] = window.gap;
}

Result<HaloOperand> nnmlir::planHalo(const View &view, AxisRole side,
                                     int64_t taps) {
  HaloOperand operand{view};
  std::vector<size_t> axes = takeTaps(operand.view, taps, otherSide(side));
  if (axes.empty())
    return refused("halo=", taps, " needs a reduction that ends in ", taps,
                   " taps, and has another axis");
  std::vector<Window> windows = findWindows(view, side);
  operand.isImage = !windows.empty();
  if (!operand.isImage) {
    for (operand.copies = 0; operand.copies < taps; ++operand.copies)
      operand.places.push_back({operand.copies, 0});
    return operand;
  }
  operand.places = {{0, 0}};
  for (size_t tap : axes) {
    auto window = std::ranges::find(windows, tap, &Window::tap);
    if (window == windows.end() ||
        operand.view.axes.size() != view.axes.size() ||
        view.axes[window->pixel].paddedExtent() < window->line)
      return refused("halo=", taps,
                     " needs lines that are padded for its taps");
    addWindow(operand, *window, side);
  }
  for (size_t i = axes.size(); i-- > 0;)
    if (operand.view.axes[axes[i]].extent == 1)
      operand.view.eraseAxis(axes[i]);
  return operand;
}

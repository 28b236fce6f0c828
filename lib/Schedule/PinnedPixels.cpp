//===- PinnedPixels.cpp - Tiles of one pixel of many images ---------------===//

#include "nn-mlir/Schedule/PinnedPixels.h"
#include "nn-mlir/Schedule/FilterWindow.h"

#include <algorithm>
#include <functional>

using namespace nnmlir;
using enum AxisRole;

/// The small ones that can go out of bounds, by their pixels' axes.
static std::vector<FilterWindow> listWindows(const Gemm &gemm) {
  auto isSmall = [&](size_t axis) {
    return gemm.axes()[axis].extent.factor <= kMaxPinnedExtent;
  };
  std::vector<FilterWindow> windows;
  for (const View *view : {&gemm.a, &gemm.b})
    for (size_t tap : view->movingAxesOf(GemmK))
      if (std::optional<FilterWindow> window = findWindow(*view, tap);
          window && window->pixel && isSmall(*window->pixel) && isSmall(tap) &&
          gemm.c.axisDim(*window->pixel) && view->isBounded(*window->dim))
        windows.push_back(*window);
  std::ranges::sort(windows, {}, &FilterWindow::pixel);
  return windows;
}

static void reverseAxis(View &view, size_t axis) {
  for (ViewDim &dim : view.dims) {
    dim.offset += dim.coefficients[axis] * (view.axes[axis].extent.factor - 1);
    dim.coefficients[axis] = -dim.coefficients[axis];
  }
}

Result<Gemm> nnmlir::pinPixels(Gemm gemm, int64_t count) {
  std::vector<FilterWindow> windows = listWindows(gemm);
  if (clipsByBatch(gemm) ||
      std::ranges::any_of(windows, [&](const FilterWindow &window) {
        return gemm.axes()[*window.pixel].role == Batch;
      }))
    return refused("'pin' cannot take the residues of a stride");
  if (std::ssize(windows) < count)
    return refused("pin=", count,
                   " needs so many axes with several taps, padding, and a "
                   "static size of 2 to ",
                   kMaxPinnedExtent, " pixels, but there are ", windows.size());
  windows.resize(count);
  for (const FilterWindow &window : windows) {
    // Only taps that run forwards are clipped.
    bool runsBackwards = window.dilation() < 0;
    for (View *view : gemm.views()) {
      view->axes[*window.pixel].role = Batch;
      view->axes[*window.pixel].pinned = true;
      if (runsBackwards)
        reverseAxis(*view, window.tap);
    }
  }
  if (gemm.a.axesOf(GemmM).empty() || gemm.a.axesOf(GemmN).empty())
    return refused("'pin' would leave a side of the result with no axis");
  return gemm;
}

/// The first run of the pixels that keep the most taps, then any others.
static std::vector<PixelRegion> cutAxis(const Gemm &gemm,
                                        const FilterWindow &window) {
  const ViewDim &dim = *window.dim;
  int64_t pixels = gemm.axes()[*window.pixel].extent.factor,
          taps = gemm.axes()[window.tap].extent.factor;
  std::vector<int64_t> kept(pixels);
  for (int64_t pixel = 0; pixel < pixels; ++pixel)
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t index =
          pixel * window.stride() + tap * window.dilation() + dim.offset;
      kept[pixel] += index >= 0 && index < dim.extent.factor;
    }
  auto best = std::ranges::max_element(kept);
  int64_t first = best - kept.begin(),
          longest = std::find_if(best, kept.end(),
                                 [&](int64_t own) { return own != *best; }) -
                    best;
  std::vector<PixelRegion> parts;
  for (int64_t count : {longest, pixels - longest}) {
    int64_t sum = 0;
    for (int64_t i = 0; i < count; ++i)
      sum += kept[(first + i) % pixels];
    if (count > 0)
      parts.push_back(
          {{{*window.pixel, first, count}},
           count,
           static_cast<double>(sum) / static_cast<double>(count * taps)});
    first = (first + count) % pixels;
  }
  return parts;
}

std::vector<PixelRegion> nnmlir::listRegions(const Gemm &pinned) {
  std::vector<PixelRegion> regions(1);
  for (const FilterWindow &window : listWindows(pinned)) {
    if (!pinned.axes()[*window.pixel].pinned)
      continue;
    std::vector<PixelRegion> finer;
    for (const PixelRegion &part : cutAxis(pinned, window))
      for (PixelRegion region : regions) {
        region.spans.push_back(part.spans.front());
        region.pixels *= part.pixels;
        region.keptShare *= part.keptShare;
        finer.push_back(std::move(region));
      }
    regions = std::move(finer);
  }
  std::ranges::stable_sort(regions, std::greater(), &PixelRegion::keptShare);
  return regions;
}

int64_t nnmlir::countPixels(const std::vector<PixelRegion> &regions) {
  int64_t pixels = 0;
  for (const PixelRegion &region : regions)
    pixels += region.pixels;
  return pixels;
}

double nnmlir::keptShare(const std::vector<PixelRegion> &regions,
                         int64_t tilesPerPixel, int64_t units) {
  double sum = 0;
  int64_t tiles = 0, taken = 0;
  for (const PixelRegion &region : regions) {
    tiles += saturatingMul(region.pixels, tilesPerPixel);
    int64_t own = ceilDiv(tiles, units) - taken;
    sum += static_cast<double>(own) * region.keptShare;
    taken += own;
  }
  return sum / static_cast<double>(taken);
}

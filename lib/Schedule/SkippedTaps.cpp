//===- SkippedTaps.cpp - Taps that lie wholly in padding ------------------===//

#include "nn-mlir/Schedule/SkippedTaps.h"
#include "nn-mlir/Schedule/FilterWindow.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr double kMostKept = 0.95;
static constexpr int64_t kMostTaps = 64;

/// The length of a role's axes after `axis`, if it is static.
static std::optional<int64_t> lengthAfter(const View &view, size_t axis) {
  int64_t length = 1;
  for (size_t i = axis + 1; i < view.axes.size(); ++i) {
    if (view.axes[i].role != view.axes[axis].role)
      continue;
    if (!view.axes[i].extent.isStatic() || view.axes[i].clipped)
      return std::nullopt;
    length = saturatingMul(length, view.axes[i].paddedExtent());
  }
  return length;
}

static std::optional<SkippedTaps> findIn(const View &view, AxisRole side,
                                         size_t tap) {
  std::optional<FilterWindow> window = findWindow(view, tap);
  if (!window || window->stride() < 0)
    return std::nullopt;
  std::optional<size_t> line = window->pixel;
  if (line && view.axes[*line].role != side)
    return std::nullopt;
  std::optional<int64_t> rows = line ? lengthAfter(view, *line) : 1,
                         reduction = lengthAfter(view, tap);
  if (!rows || !reduction)
    return std::nullopt;
  return SkippedTaps{side,
                     window->stride(),
                     window->dilation(),
                     window->dim->offset,
                     window->dim->extent.factor,
                     line ? view.axes[*line].paddedExtent() : 1,
                     *rows,
                     view.axes[tap].extent.factor,
                     *reduction};
}

/// Takes a tile to be as likely to start at one row of an image as at another.
static double keptShare(const SkippedTaps &skipped, int64_t tile) {
  auto rowsOf = [&](int64_t lines) {
    return static_cast<double>(lines) *
           static_cast<double>(skipped.rowsPerLine);
  };
  double kept = 0;
  for (int64_t tap = 0; tap < skipped.taps; ++tap) {
    int64_t first = tap * skipped.dilation + skipped.offset;
    auto linesBelow = [&](int64_t index) {
      return std::min(
          ceilDiv(std::max<int64_t>(index - first, 0), skipped.stride),
          skipped.lines);
    };
    int64_t above = linesBelow(0),
            below = skipped.lines - linesBelow(skipped.extent);
    if (above == skipped.lines || below == skipped.lines)
      continue;
    kept += 1;
    for (int64_t lines : {above, below})
      kept -= std::max(rowsOf(lines) - static_cast<double>(tile - 1), 0.0) /
              rowsOf(skipped.lines);
  }
  return kept / static_cast<double>(skipped.taps);
}

std::optional<SkippedTaps> nnmlir::findSkippedTaps(const Gemm &gemm,
                                                   const Schedule &schedule) {
  auto outermost = std::ranges::find_if(gemm.axes(), [](const Axis &axis) {
    return axis.role == GemmK && (axis.extent != 1 || axis.granule != 1);
  });
  // A resident operand is loaded by the steps of the first tile, and strips can
  // lengthen the reduction.
  if (schedule.isDirect() || schedule.resident != Factor::None ||
      schedule.strip > 1 || outermost == gemm.axes().end() ||
      !outermost->extent.isStatic() || outermost->extent.factor > kMostTaps ||
      std::ranges::any_of(gemm.axes(), &Axis::clipped))
    return std::nullopt;
  auto tap = static_cast<size_t>(outermost - gemm.axes().begin());
  for (AxisRole side : {GemmM, GemmN}) {
    std::optional<SkippedTaps> skipped =
        findIn(side == GemmM ? gemm.a : gemm.b, side, tap);
    if (!skipped || skipped->reductionPerTap % schedule.tileK != 0 ||
        side == pairedSide(schedule))
      continue;
    skipped->keptShare =
        keptShare(*skipped, side == GemmM ? schedule.tileM : schedule.tileN);
    if (skipped->keptShare < kMostKept)
      return skipped;
  }
  return std::nullopt;
}

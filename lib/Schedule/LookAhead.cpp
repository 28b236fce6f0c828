//===- LookAhead.cpp - Steps that reach the L2 cache early ----------------===//

#include "nn-mlir/Schedule/LookAhead.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

/// Threads have fewer stages than TMA, and longer steps.
static constexpr int64_t kTmaSteps = 8, kGatheredSteps = 2;
/// A tile's share of a run is not its own pixels, so an image's tiles must all
/// run at about the same time.
static constexpr int64_t kMostTilesPerImage = 16;
/// A run has all its elements, even where a stride uses only one in so many.
static constexpr int64_t kMostSpread = 4;

static std::optional<PlaneRuns> findRuns(const View &view, AxisRole side,
                                         const Schedule &schedule) {
  std::vector<size_t> summed = view.axesOf(GemmK), own = view.axesOf(side);
  if (summed.size() != 1 || own.size() < 2 ||
      view.alignmentBytes % kChunkBytes != 0 ||
      std::ranges::any_of(view.axes, [](const Axis &axis) {
        return axis.clipped || axis.isPadded();
      }))
    return std::nullopt;
  // Only the images may have an end of their own to check.
  const ViewDim *images = view.soleDim(own[0]);
  if (!images ||
      std::ranges::count(images->coefficients, 0) + 1 !=
          std::ssize(view.axes) ||
      !std::ranges::all_of(view.dims, [&](const ViewDim &dim) {
        return (&dim == images || view.isAxis(dim)) && dim.stride.isStatic();
      }))
    return std::nullopt;
  int64_t bytes = byteWidth(view.type);
  PlaneRuns runs{.strideBytes = view.typicalStride(summed[0]) * bytes,
                 .planeBytes = bytes};
  for (size_t i = 1; i < own.size(); ++i) {
    const Axis &axis = view.axes[own[i]];
    if (!axis.extent.isStatic() || view.typicalStride(own[i]) < 0)
      return std::nullopt;
    runs.pixels = saturatingMul(runs.pixels, axis.extent.factor);
    runs.planeBytes += saturatingMul(axis.extent.factor - 1,
                                     view.typicalStride(own[i]) * bytes);
  }
  int64_t tile = side == GemmM ? schedule.tileM : schedule.tileN;
  if (runs.planeBytes > runs.strideBytes ||
      runs.strideBytes > kMostSpread * runs.pixels * bytes ||
      runs.pixels > kMostTilesPerImage * tile)
    return std::nullopt;
  return runs;
}

Result<LookAhead> nnmlir::planLookAhead(const View &a, const View &b,
                                        bool gathersA, bool gathersB,
                                        const Schedule &schedule) {
  if (schedule.splits > 1)
    return refused("ahead=1 needs the whole reduction in every tile");
  bool inB = a.elementCount() < b.elementCount();
  AxisRole side = inB ? GemmN : GemmM;
  if (!schedule.gather)
    return LookAhead{side, kTmaSteps};
  std::optional<PlaneRuns> runs = findRuns(inB ? b : a, side, schedule);
  if (!runs || !(inB ? gathersB : gathersA))
    return refused(
        "with gather=1, ahead=1 needs one tap, and a larger operand "
        "of several images whose channels are dense planes of at most ",
        kMostTilesPerImage, " tiles");
  return LookAhead{side, kGatheredSteps, runs};
}

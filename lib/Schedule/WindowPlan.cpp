//===- WindowPlan.cpp - An image that stays as it lies --------------------===//

#include "nn-mlir/Schedule/WindowPlan.h"
#include "nn-mlir/Schedule/KernelPlan.h"

#include <algorithm>
#include <numeric>
#include <optional>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kChunk = WindowPlan::kChunk;
/// A thread copies one chunk in 16 of a row, and has code for each.
static constexpr int64_t kMostChunks = 64;

/// Finds the axes, and what each tap reads. False if the view lacks the form.
static bool planTaps(const View &view, int64_t taps, WindowPlan &plan) {
  std::vector<size_t> reduction = view.axesOf(GemmK), own = view.axesOf(GemmM);
  if (reduction.empty() || own.size() < 2)
    return false;
  plan.pixel = reduction.back();
  plan.channel = own.back();
  size_t tapAxis = own[own.size() - 2];
  const ViewDim *line = view.soleDim(plan.pixel),
                *channels = view.soleDim(plan.channel);
  if (!line || line->stride != 1 || !line->extent.isStatic() ||
      view.soleDim(tapAxis) != line ||
      std::ranges::count(line->coefficients, 0) + 2 != std::ssize(view.axes) ||
      !channels || view.involves(*channels, GemmK) ||
      view.axes[tapAxis].paddedExtent() != taps ||
      view.axes[plan.channel].paddedExtent() != WindowPlan::kChannels)
    return false;
  plan.line = line - view.dims.data();
  int64_t stride = line->coefficients[plan.pixel],
          dilation = line->coefficients[tapAxis];
  if (stride < 1)
    return false;

  auto distance = [&](int64_t tap, int64_t second) {
    return line->offset + tap * dilation + second * stride;
  };
  for (int64_t tap = 0; tap < taps; ++tap)
    for (int64_t second : {0, 1})
      plan.words.push_back(distance(tap, second) & -2);
  std::ranges::sort(plan.words);
  plan.words.erase(std::ranges::unique(plan.words).begin(), plan.words.end());
  auto pick = [&](int64_t at) {
    return 2 * (std::ranges::find(plan.words, at & -2) - plan.words.begin()) +
           (at & 1);
  };
  for (int64_t tap = 0; tap < taps; ++tap)
    plan.picks.push_back({pick(distance(tap, 0)), pick(distance(tap, 1))});
  return true;
}

/// Whether no pair of pixels, and no word, straddles the end of a line.
static bool isAligned(const View &view, const WindowPlan &plan) {
  const ViewDim &line = view.dims[plan.line];
  for (const ViewDim &dim : view.dims)
    if (!dim.stride.isStatic() || (&dim != &line && dim.stride.factor % 2 != 0))
      return false;
  return view.alignmentBytes % 16 == 0 && line.extent.factor % 2 == 0 &&
         view.axes[plan.pixel].extent.isStatic() &&
         view.axes[plan.pixel].extent.factor % 2 == 0;
}

static int64_t greatestSkew(const View &view, const WindowPlan &plan) {
  int64_t step = kChunk, start = plan.words.front();
  for (const ViewDim &dim : view.dims) {
    if (&dim == &view.dims[plan.line])
      continue;
    start += dim.offset % kChunk * (dim.stride.factor % kChunk);
    for (size_t axis = 0; axis < view.axes.size(); ++axis)
      if (view.axes[axis].role != GemmK)
        step = std::gcd(step, dim.coefficients[axis] % kChunk *
                                  (dim.stride.factor % kChunk));
  }
  return (start & (step - 1)) + kChunk - step;
}

/// With a segment of the reduction's last `count` axes, if those keep their
/// order in memory, and the others keep the skew.
static std::optional<WindowPlan> withSegments(const View &view, size_t count,
                                              int64_t step, WindowPlan plan) {
  std::vector<size_t> axes = view.axesOf(GemmK);
  int64_t continued = 0, last = -view.typicalStride(plan.pixel);
  for (size_t i = axes.size(); i-- > 0;) {
    const Axis &axis = view.axes[axes[i]];
    int64_t stride = view.typicalStride(axes[i]);
    bool inside = i + count >= axes.size();
    if (axis.clipped || axis.granule != 1 ||
        (inside ? !axis.extent.isStatic() || stride < continued
                : stride % kChunk != 0))
      return std::nullopt;
    if (!inside)
      continue;
    plan.terms.push_back({plan.segmentPixels, stride - continued});
    plan.segmentPixels *= axis.extent.factor;
    continued = stride * axis.extent.factor;
    last += continued - stride;
  }
  plan.slot = ceilDiv(std::max(last + plan.reach, continued), kChunk) * kChunk;
  plan.terms.push_back({plan.segmentPixels, plan.slot - continued});
  std::erase_if(plan.terms, [](auto term) { return term.weight == 0; });

  // From the chunk of a step's first pair to its last pair.
  int64_t span = 0, aligned = kChunk;
  for (auto [divisor, weight] : plan.terms) {
    int64_t common = std::gcd(divisor, step);
    span += (step - 2 + divisor - common) / divisor * weight;
    aligned =
        std::gcd(aligned, common == divisor ? step / divisor * weight : weight);
  }
  plan.chunks = ceilDiv(kChunk - aligned + span + plan.reach, kChunk);
  return plan;
}

/// Whether the slots, end to end, stay within 32-bit indices if the image does.
/// They are longer than an image whose lines or batch overlap.
static bool hasNarrowPlaces(const View &view, const WindowPlan &plan) {
  size_t outer = view.axesOf(GemmK).front();
  const Size &count = view.axes[outer].extent;
  int64_t places =
      saturatingMul(view.flatExtent(GemmK) / plan.segmentPixels, plan.slot);
  return count.isStatic() ? places <= kMaxNarrowBytes / 2
                          : places / count.typical <= view.typicalStride(outer);
}

Result<WindowPlan> nnmlir::planWindow(const View &view,
                                      const Schedule &schedule) {
  WindowPlan plan;
  int64_t boxRows = WindowPlan::kChannels * schedule.taps;
  if (schedule.tileM != schedule.wavesM * boxRows)
    return refused("expected a warpgroup to have ", boxRows,
                   " rows with window=1");
  if (byteWidth(view.type) != 2 || !planTaps(view, schedule.taps, plan))
    return refused("window=1 needs a 16-bit image whose lines are contiguous");
  if (!isAligned(view, plan))
    return refused("window=1 needs lines of an even, static length, in a "
                   "tensor that is aligned to 16 bytes");
  plan.reach =
      greatestSkew(view, plan) + plan.words.back() + 2 - plan.words.front();

  std::optional<WindowPlan> best;
  for (size_t count = view.axesOf(GemmK).size(); count > 0; --count)
    if (std::optional<WindowPlan> candidate =
            withSegments(view, count, schedule.tileK, plan);
        candidate && (!best || candidate->chunks < best->chunks))
      best = std::move(candidate);
  if (!best)
    return refused("window=1 needs images that are aligned to 16 bytes, with "
                   "lines no shorter than the result's");
  if (best->chunks > kMostChunks)
    return refused("expected a window of at most ", kMostChunks * kChunk,
                   " elements, but got ", best->chunks * kChunk);
  if (schedule.indexBits == 32 && !hasNarrowPlaces(view, *best))
    return refused("a window on this image needs index=64");
  // Eight rows then start in different banks.
  best->pitch = best->chunks | 1;
  return *best;
}

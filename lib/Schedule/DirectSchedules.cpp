//===- DirectSchedules.cpp - Candidates with no tiles ---------------------===//

#include "Ranker.h"

#include <algorithm>
#include <cmath>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kLargestBlock = 14, kLongestWindow = 8;
static constexpr int64_t kShortestSlide = 4, kLongestSlide = 128,
                         kMostStages = 4;
/// The elements of one group.
static constexpr int64_t kSmallFilter = 9;
/// Larger workgroups of a direct kernel leave registers unused, and their waves
/// all wait for memory at once.
static constexpr int64_t kDirectThreads = 128;

/// The best estimate for a direct kernel's block, split or not.
double Ranker::addBlock(const std::vector<int64_t> &block, int64_t slide) {
  auto [entry, isNew] = blockEstimates.try_emplace({block, slide}, INFINITY);
  double &best = entry->second;
  if (!isNew)
    return best;
  int64_t steps = 1, threads = 1;
  for (size_t axis = 0; axis < block.size(); ++axis) {
    int64_t &count = gemm.axes()[axis].role == GemmK ? steps : threads;
    count = saturatingMul(
        count, ceilDiv(gemm.axes()[axis].extent.typical, block[axis]));
  }
  // The threads that a block gets are its sharers times its splits.
  std::set<std::pair<int64_t, int64_t>> counts = {{1, 1}};
  for (int64_t perUnit : {256, 512, 1024})
    for (int64_t sharers : {1, 4, 8, 16, 64, 128, 256})
      if (int64_t wanted = std::min(perUnit * computeUnits / threads,
                                    slide ? steps : steps / 2);
          2 * wanted > sharers && sharers <= steps)
        counts.emplace(
            sharers, std::clamp<int64_t>(wanted / sharers, 1,
                                         limits.singleKernel ? 1 : kMaxSplits));
  Schedule chosen;
  auto offer = [&](const Schedule &schedule) {
    if (double estimate = add(schedule).value_or(INFINITY); estimate < best) {
      best = estimate;
      chosen = schedule;
    }
  };
  for (auto [sharers, splits] : counts)
    offer({.splits = splits,
           .block = block,
           .threads = sharers == 16 || sharers == 256 ? 256 : kDirectThreads,
           .sharers = sharers,
           .slide = slide});
  if (chosen.slide)
    for (Schedule deeper = chosen; ++deeper.stages <= kMostStages;)
      offer(deeper);
  return best;
}

/// The powers of two and the divisors above a size: all of them, or else up to
/// about twice that size, and to the next divisor.
static std::vector<int64_t> largerSizes(int64_t size, int64_t extent,
                                        bool all) {
  std::vector<int64_t> sizes;
  bool divided = false;
  for (int64_t next = size + 1; next <= std::min(extent, kLargestBlock) &&
                                (all || next <= 2 * size || !divided);
       ++next) {
    divided |= extent % next == 0;
    if (isPowerOfTwo(next) || extent % next == 0)
      sizes.push_back(next);
  }
  return sizes;
}

/// The whole axis, its half and so on, the longest first.
static std::vector<int64_t> slideLengths(int64_t extent) {
  std::vector<int64_t> lengths = {std::min(extent, kLongestSlide)};
  while (lengths.back() >= 2 * kShortestSlide)
    lengths.push_back(ceilDiv(lengths.back(), 2));
  return lengths;
}

/// Changes a block an axis at a time, for as long as the estimate falls. That
/// of a slide rises and falls with the rounds that its few threads take, so it
/// tries more sizes.
void Ranker::growBlock(std::vector<int64_t> block, int64_t slide) {
  for (double best = addBlock(block, slide), before = INFINITY;
       best < before && !isDone();) {
    before = best;
    const std::vector<int64_t> grown = block;
    for (size_t axis = 0; axis < block.size(); ++axis) {
      int64_t extent = gemm.axes()[axis].extent.typical;
      std::vector<int64_t> next = grown;
      for (int64_t size : std::cmp_equal(axis + 1, slide)
                              ? slideLengths(extent)
                              : largerSizes(grown[axis], extent, slide != 0)) {
        next[axis] = size;
        if (double estimate = addBlock(next, slide); estimate < best) {
          best = estimate;
          block = next;
        }
      }
    }
  }
}

static const View &filterOf(const Gemm &gemm) {
  return *std::ranges::min({&gemm.a, &gemm.b, &gemm.c}, {},
                           &View::elementCount);
}

/// Slides along the outermost axis that has a window. The block starts with the
/// short axes of the filter whole, but for the groups.
void Ranker::addSlides() {
  const View &filter = filterOf(gemm);
  std::vector<int64_t> block(gemm.axes().size(), 1);
  for (size_t axis = 1; axis < block.size(); ++axis)
    if (const Size &extent = gemm.axes()[axis].extent;
        filter.typicalStride(axis) != 0 && extent.isStatic() &&
        extent.factor <= kLongestWindow)
      block[axis] = extent.factor;
  auto hasWindow = [&](const View &view, size_t axis) {
    const ViewDim *dim = view.soleDim(axis);
    for (size_t tap = 0; dim && tap < block.size(); ++tap)
      if (dim->coefficients[tap] != 0 && block[tap] > 1)
        return true;
    return false;
  };
  auto isPixels = [&](size_t axis) {
    return gemm.axes()[axis].extent.typical > 1 &&
           filter.typicalStride(axis) == 0 &&
           (hasWindow(gemm.a, axis) || hasWindow(gemm.b, axis));
  };
  size_t axis = 0;
  while (axis < block.size() && !isPixels(axis))
    ++axis;
  if (axis == block.size())
    return;
  // A small filter gains only where no other block divides the reduction.
  int64_t extent = gemm.axes()[axis].extent.typical;
  if (filter.elementCount() <= kSmallFilter * gemm.axes()[0].extent.typical &&
      (gemm.axes()[axis].role != GemmK ||
       std::ranges::any_of(largerSizes(1, extent, /*all=*/true),
                           [&](int64_t size) { return extent % size == 0; })))
    return;
  std::vector<int64_t> lengths = slideLengths(extent);
  for (int64_t length : {lengths.back(), lengths.front()}) {
    block[axis] = length;
    growBlock(block, static_cast<int64_t>(axis) + 1);
  }
}

/// A window pays only once both its taps and its pixels are in the block, which
/// single steps would not find. So the search also starts from blocks that have
/// the short axes whole, and a filter's longer ones: the last one, the last two
/// and so on.
void Ranker::addDirectSchedules() {
  std::vector<int64_t> block(gemm.axes().size(), 1);
  growBlock(block);
  for (size_t axis = block.size(); axis-- > 0 && !isDone();) {
    const Size &extent = gemm.axes()[axis].extent;
    bool inFilter = axis > 0 && filterOf(gemm).typicalStride(axis) != 0;
    if (extent.isStatic() && extent.factor > 1 &&
        extent.factor <= (inFilter ? kMaxUnrolled : kLongestWindow)) {
      block[axis] = extent.factor;
      growBlock(block);
    }
  }
  if (!isDone())
    addSlides();
  if (!isDone())
    addSlabSchedules();
}

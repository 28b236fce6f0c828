//===- DirectSchedules.cpp - Candidates with no tiles ---------------------===//

#include "Ranker.h"

#include <algorithm>
#include <cmath>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kLargestBlock = 14, kLongestWindow = 8;
/// Larger workgroups of a direct kernel leave registers unused, and their waves
/// all wait for memory at once.
static constexpr int64_t kDirectThreads = 128;

/// The best estimate for a direct kernel's block, split or not.
double Ranker::addBlock(const std::vector<int64_t> &block) {
  auto [entry, isNew] = blockEstimates.emplace(block, INFINITY);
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
    for (int64_t sharers : {1, 4, 16, 64, 128, 256})
      if (int64_t wanted =
              std::min(perUnit * computeUnits / threads, steps / 2);
          2 * wanted > sharers && sharers <= steps)
        counts.emplace(
            sharers, std::clamp<int64_t>(wanted / sharers, 1,
                                         limits.singleKernel ? 1 : kMaxSplits));
  for (auto [sharers, splits] : counts)
    best = std::min(
        best,
        add({.splits = splits,
             .block = block,
             .threads = sharers == 16 || sharers == 256 ? 256 : kDirectThreads,
             .sharers = sharers})
            .value_or(INFINITY));
  return best;
}

/// Grows a block an axis at a time, for as long as the estimate falls.
void Ranker::growBlock(std::vector<int64_t> block) {
  for (double best = addBlock(block), before = INFINITY;
       best < before && !isDone();) {
    before = best;
    const std::vector<int64_t> grown = block;
    for (size_t axis = 0; axis < block.size(); ++axis) {
      int64_t extent = gemm.axes()[axis].extent.typical;
      std::vector<int64_t> next = grown;
      // To about twice the size, and to the next divisor.
      for (bool divided = false;
           ++next[axis] <= std::min(extent, kLargestBlock) &&
           (next[axis] <= 2 * grown[axis] || !divided);) {
        divided |= extent % next[axis] == 0;
        if (!isPowerOfTwo(next[axis]) && extent % next[axis] != 0)
          continue;
        if (double estimate = addBlock(next); estimate < best) {
          best = estimate;
          block = next;
        }
      }
    }
  }
}

/// A window pays only once both its taps and its pixels are in the block, which
/// single steps would not find. So the search also starts from blocks that have
/// the short axes whole: the last one, the last two and so on.
void Ranker::addDirectSchedules() {
  std::vector<int64_t> block(gemm.axes().size(), 1);
  growBlock(block);
  for (size_t axis = block.size(); axis-- > 0 && !isDone();) {
    const Size &extent = gemm.axes()[axis].extent;
    if (extent.isStatic() && extent.factor > 1 &&
        extent.factor <= kLongestWindow) {
      block[axis] = extent.factor;
      growBlock(block);
    }
  }
}

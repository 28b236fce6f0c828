//===- SlabSchedules.cpp - Candidates whose planes are in shared memory ---===//

#include "Ranker.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

static constexpr size_t kGroups = SlabPlan::kGroups;
static constexpr int64_t kMostSlabBytes = 48 << 10, kMostSizes = 7;

/// The lengths of a few even shares of an axis, the longest and the shortest.
/// Those of a reduction divide it.
static std::vector<int64_t> sharesOf(const Axis &axis) {
  std::vector<int64_t> sizes;
  int64_t extent = axis.extent.factor;
  for (int64_t size = 1; size <= std::min(extent, kMaxUnrolled); ++size)
    if (axis.role == GemmK ? extent % size == 0
                           : evenShare(extent, size) == size &&
                                 (extent % size == 0 || size <= 4 || size >= 7))
      sizes.push_back(size);
  auto waste = [&](int64_t size) {
    return ceilDiv(extent, size) * size - extent;
  };
  if (std::ssize(sizes) > kMostSizes) {
    std::stable_sort(
        sizes.begin() + 4, sizes.end(),
        [&](int64_t lhs, int64_t rhs) { return waste(lhs) < waste(rhs); });
    sizes.resize(kMostSizes);
  }
  return sizes;
}

void Ranker::addSlabSizes(const std::vector<int64_t> &block,
                          const SlabPlan &plan) {
  int64_t groups = gemm.axes()[kGroups].extent.factor, blocks = 1,
          bytes = plan.allGroupBytes();
  for (size_t axis = kGroups + 1; axis < block.size(); ++axis)
    if (axis != plan.images)
      blocks *= ceilDiv(gemm.axes()[axis].extent.factor, block[axis]);
  int64_t most = std::min({kMostSlabBytes / bytes, groups, kMaxTile});
  std::set<std::pair<int64_t, int64_t>> sizes;
  for (int64_t threads : {64, 128, 256})
    for (int64_t rounds : {1, 2, 4})
      if (int64_t slab = std::min(rounds * threads / blocks, most);
          slab > 0 && !plan.sumsImages())
        sizes.emplace(threads, evenShare(groups, slab));
  if (!plan.sumsImages()) {
    sizes.emplace(256, 1);
    for (auto [threads, slab] : sizes)
      if (slab * blocks > threads / 2)
        add({.block = block, .threads = threads, .slab = slab});
    return;
  }
  int64_t images = plan.images && !limits.singleKernel
                       ? gemm.axes()[*plan.images].extent.typical
                       : 1;
  for (int64_t threads : {64, 128, 256})
    for (int64_t sharers = 1; sharers <= threads && sharers < 2 * blocks;
         sharers *= 2) {
      int64_t slab = threads / sharers;
      if (slab * bytes > kMostSlabBytes || slab >= 2 * groups ||
          blocks > 8 * sharers)
        continue;
      std::set<int64_t> counts;
      for (int64_t perUnit : {512, 1024})
        counts.insert(evenShare(
            images, std::clamp<int64_t>(perUnit * computeUnits / threads /
                                            ceilDiv(groups, slab),
                                        1, kMaxSplits)));
      for (int64_t splits : counts)
        add({.splits = splits,
             .block = block,
             .threads = threads,
             .sharers = sharers,
             .slab = slab});
    }
}

/// A block has all of the filter's axes, and a share of the last two of the
/// pixels. Where lines are whole vectors, threads need no help.
void Ranker::addSlabSchedules() {
  Schedule probe{.block = std::vector<int64_t>(gemm.axes().size(), 1)};
  bool sums = writesFilter(gemm.b, gemm.c);
  const View &filter = sums ? gemm.c : gemm.b;
  std::vector<size_t> pixels;
  for (size_t axis = kGroups + 1; axis < probe.block.size(); ++axis)
    if (filter.typicalStride(axis) != 0)
      probe.block[axis] = gemm.axes()[axis].extent.factor;
    else if (gemm.axes()[axis].extent != 1)
      pixels.push_back(axis);
  probe.slab = probe.threads;
  Result<SlabPlan> plan = planSlabs(gemm.a, gemm.b, gemm.c, probe);
  if (!plan || plan->allGroupBytes() > kMostSlabBytes)
    return;
  std::erase(pixels, plan->images);
  auto hasVectors = [&](const View &view) {
    const ViewDim *line = view.soleDim(pixels.back());
    return !line ||
           line->extent.factor * byteWidth(view.type) % kChunkBytes == 0;
  };
  if (pixels.empty() ||
      (hasVectors(gemm.a) && hasVectors(sums ? gemm.b : gemm.c)))
    return;
  std::vector<int64_t> &block = probe.block;
  for (int64_t columns : sharesOf(gemm.axes()[pixels.back()])) {
    block[pixels.back()] = columns;
    if (pixels.size() == 1) {
      addSlabSizes(block, *plan);
      continue;
    }
    for (int64_t rows : sharesOf(gemm.axes()[pixels.end()[-2]])) {
      block[pixels.end()[-2]] = rows;
      if (rows * columns >= 4)
        addSlabSizes(block, *plan);
    }
  }
}

//===- MergedSchedules.cpp - Candidates whose groups are merged -----------===//

#include "CostModel.h"
#include "Ranker.h"
#include "nn-mlir/Schedule/MergedGroups.h"
#include "nn-mlir/Schedule/PackedGroups.h"

using namespace nnmlir;
using enum AxisRole;

/// The widths at which a pack's pixels are half a cache line or a whole one in
/// 16 bits.
static constexpr std::array<int64_t, 2> kPackWidths = {32, 64};
/// A pack shares its NaNs, except in a weight gradient. So other directions
/// merge only groups that cannot fill one product.
static constexpr int64_t kMostSharingChannels = 15;

/// The most groups that fit each width. If the last pack is then short, which
/// some kernels cannot serve, also a count nearly as large that divides them.
static std::set<int64_t> mergeSizes(int64_t groups, int64_t channels) {
  std::set<int64_t> sizes;
  for (int64_t width : kPackWidths) {
    int64_t most = std::min(width / channels, groups), even = most;
    while (2 * even > most && groups % even != 0)
      --even;
    sizes.insert({most, 2 * even > most ? even : most});
  }
  sizes.erase(sizes.begin(), sizes.upper_bound(1));
  return sizes;
}

void Ranker::addMergedSchedules() {
  if (!limits.allowsPack() || isDone() || countGroups(gemm) == 1)
    return;
  Result<MergedGroups> pairs = mergeGroups(gemm, 2);
  if (!pairs)
    return;
  int64_t channels = std::min(pairs->blocks.rows, pairs->blocks.columns);
  if (channels == 1 ||
      (!pairs->blocks.isResult() && channels > kMostSharingChannels))
    return;
  for (int64_t count : mergeSizes(countGroups(gemm), channels)) {
    Result<MergedGroups> merged = mergeGroups(gemm, count);
    if (!merged)
      continue;
    Ranker wide(merged->gemm, chip, limits, /*firstOnly=*/false);
    wide.addPlainSchedules();
    double copying =
        mergeMicroseconds(*merged->gemm.views()[merged->blocks.operand], chip);
    for (auto &[estimate, schedule] : wide.found) {
      if (schedule.isDirect() || schedule.groups > 1 || schedule.widens() ||
          (schedule.pack && !merged->packsFilter()))
        continue;
      schedule.groups = count;
      schedule.merge = 1;
      // One kernel merges the filter and packs it.
      found.emplace_back(estimate + (schedule.pack ? 0 : copying),
                         std::move(schedule));
    }
  }
}

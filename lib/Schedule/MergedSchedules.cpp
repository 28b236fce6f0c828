//===- MergedSchedules.cpp - Candidates whose groups are merged -----------===//

#include "CostModel.h"
#include "Ranker.h"
#include "nn-mlir/Schedule/MergedGroups.h"
#include "nn-mlir/Schedule/PackedGroups.h"

using namespace nnmlir;
using enum AxisRole;

/// The widths at which a group's rows are half a cache line or a whole one in
/// 16 bits, and the widest that can still gain on no merging at all.
static constexpr int64_t kNarrowPack = 32, kWidePack = 64, kWidestPack = 128;
/// A pack shares its NaNs, except in a weight gradient. So other directions
/// merge only groups that cannot fill one product.
static constexpr int64_t kMostSharingChannels = 15;

/// The most groups that fit each width.
static std::set<int64_t> mergeSizes(const Gemm &gemm, int64_t channels) {
  std::set<int64_t> sizes;
  int64_t count = 1;
  for (int64_t width : {kNarrowPack, kWidePack, kWidestPack}) {
    if (width == kWidestPack && count * channels >= kNarrowPack)
      break;
    count = std::min(width / channels, kMaxPackedGroups);
    while (count > 1 && !checkDividesGroups(gemm, count))
      --count;
    if (count > 1)
      sizes.insert(count);
  }
  return sizes;
}

void Ranker::addMergedSchedules() {
  int64_t channels = shorterSide(gemm);
  if (!limits.allowsPack() || isDone() || channels == 1)
    return;
  Result<MergedGroups> alone = mergeGroups(gemm, 1);
  if (!alone)
    return;
  channels = std::min(alone->blocks.rows, alone->blocks.columns);
  if (!alone->blocks.isResult() && channels > kMostSharingChannels)
    return;
  for (int64_t count : mergeSizes(gemm, channels)) {
    Result<MergedGroups> merged = mergeGroups(gemm, count);
    if (!merged)
      continue;
    Ranker wide(merged->gemm, chip, limits, /*firstOnly=*/false);
    wide.addPlainSchedules();
    double copying =
        copyMicroseconds(*merged->gemm.views()[merged->blocks.operand]);
    for (auto &[estimate, schedule] : wide.found) {
      if (schedule.isDirect() || schedule.groups > 1 ||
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

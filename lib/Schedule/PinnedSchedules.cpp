//===- PinnedSchedules.cpp - Candidates whose tiles have one pixel --------===//

#include "CostModel.h"
#include "Ranker.h"
#include "nn-mlir/Schedule/PinnedPixels.h"
#include "nn-mlir/Schedule/TileOrder.h"

using namespace nnmlir;
using enum AxisRole;

/// Of the products, with the rows that a pixel's last tile has to spare. A 3x3
/// filter at 28x28 keeps 0.95, and was seen to gain nothing. On AMD, padding
/// is never loaded, so a pinned loop loads more for each product, and what it
/// gains is only an estimate.
static constexpr PerVendor kMostProducts = {0.94, 0.8};

/// For each `pin` from 1 that is on offer, the share of the taps that it keeps.
/// A tile's rows lie an image apart, so each must be a run of channels.
static std::vector<double> listPinnedShares(const Gemm &gemm) {
  std::vector<double> shares;
  if (innerStride(simplify(gemm.a), GemmK) != 1 ||
      innerStride(simplify(gemm.c), GemmN) != 1)
    return shares;
  for (int64_t count = 1; count <= kMaxPinnedAxes; ++count) {
    Result<Gemm> pinned = pinPixels(gemm, count);
    if (!pinned)
      break;
    // In a weight gradient in NCHW, the run would be of pixels.
    if (findClip(*pinned, gemm.a.movingAxesOf(GemmK).back()))
      return {};
    shares.push_back(keptShare(listRegions(*pinned), 1, 1));
  }
  return shares;
}

std::vector<Schedule> Ranker::pinnedVariants(Schedule schedule) {
  std::vector<Schedule> variants;
  auto countTiles = [&] {
    return static_cast<double>(tileCount(planner.applied(schedule), schedule));
  };
  if (isDone())
    return variants;
  const std::vector<double> &shares =
      pinnedShares ? *pinnedShares
                   : pinnedShares.emplace(listPinnedShares(gemm));
  if (shares.empty())
    return variants;
  double most = kMostProducts(chip) * countTiles();
  for (double share : shares) {
    ++schedule.pin;
    // TMA was seen to gain nothing by whole lines.
    bool isPartial = schedule.pin < std::ssize(shares);
    if (!(isPartial && schedule.copy == CopyMethod::Tma) &&
        share < kMostProducts(chip) && share * countTiles() < most)
      variants.push_back(schedule);
  }
  return variants;
}

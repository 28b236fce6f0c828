//===- RunReads.cpp - The reads of a thread that picks --------------------===//

#include "nn-mlir/Schedule/RunReads.h"

#include <algorithm>
#include <set>

using namespace nnmlir;

/// The registers that a thread can spare for what its taps share.
static constexpr int64_t kMostWords = 36;

/// Of each aligned piece of a row, the least aligned part that has all the
/// elements that some taps need there.
static std::vector<RunReads::Read> coverTaps(const PlaneRows &rows,
                                             int64_t first, int64_t count) {
  std::set<int64_t> places;
  for (int64_t pixel = 0; pixel < rows.run; ++pixel)
    for (int64_t tap = first; tap < first + count; ++tap)
      places.insert(rows.runSkewBytes + rows.tapOf(pixel, tap).bytes);
  std::vector<RunReads::Read> reads;
  for (auto place = places.begin(); place != places.end();) {
    auto next = places.lower_bound((*place & -rows.runAlignedBytes) +
                                   rows.runAlignedBytes);
    int64_t bytes = 4 / rows.perLane;
    while ((*place & -bytes) != (*std::prev(next) & -bytes))
      bytes *= 2;
    reads.push_back({(*place & -bytes) - rows.runSkewBytes, bytes});
    place = next;
  }
  return reads;
}

static RunReads shareReads(const PlaneRows &rows, int64_t sharers) {
  RunReads plan{sharers};
  for (int64_t tap = 0; tap < rows.tapCount(); tap += sharers) {
    int64_t words = 0;
    for (const RunReads::Read &read :
         plan.sets.emplace_back(coverTaps(rows, tap, sharers)))
      words += 2 * rows.perLane * ceilDiv(read.bytes, 4);
    plan.words = std::max(plan.words, words);
  }
  return plan;
}

RunReads nnmlir::planRunReads(const View &view, const PlaneRows &rows) {
  size_t line = view.axesOf(AxisRole::GemmK).back(),
         pixels = view.axesOf(AxisRole::GemmM).back();
  if (rows.run == 1 || line == rows.channels ||
      std::ranges::none_of(view.dims, [&](const ViewDim &dim) {
        return dim.coefficients[line] != 0 && dim.coefficients[pixels] != 0;
      }))
    return shareReads(rows, 1);
  RunReads plan = shareReads(rows, view.axes[line].extent.factor);
  return plan.words <= kMostWords ? plan : shareReads(rows, 1);
}

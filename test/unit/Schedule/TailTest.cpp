//===- TailTest.cpp - A head and a tail, against the whole product --------===//

#include "nn-mlir/Schedule/Tail.h"
#include "Naive.h"
#include "nn-mlir/Schedule/Scheduler.h"

using namespace nnmlir;
using testing::HasSubstr;

/// The points at which a view of a piece, which starts at `begin` on the cut
/// axis, finds another element than the whole view does.
static int countWrong(const View &whole, const View &piece,
                      const std::vector<int64_t> &origin, size_t axis,
                      int64_t begin) {
  int64_t skipped = 0;
  for (size_t i = 0; i < origin.size(); ++i) {
    EXPECT_GE(origin[i], 0);
    EXPECT_LE(origin[i] + piece.dims[i].extent.factor,
              whole.dims[i].extent.factor);
    skipped += origin[i] * whole.dims[i].stride.factor;
  }
  EXPECT_EQ(whole.alignmentBytes % piece.alignmentBytes, 0);
  EXPECT_EQ(skipped * byteWidth(whole.type) % piece.alignmentBytes, 0);

  std::vector<int64_t> extents;
  extents.reserve(piece.axes.size());
  for (const Axis &each : piece.axes)
    extents.push_back(each.extent.factor);
  int wrong = 0;
  forEachPoint(extents, [&](Point point) {
    int64_t found = offsetAt(piece, point);
    point[axis] += begin;
    wrong += offsetAt(whole, point) !=
             (found == kOutside ? kOutside : found + skipped);
  });
  return wrong;
}

TEST(Tail, ThePiecesFindTheElementsOfTheWhole) {
  ProblemDrawer drawer(11);
  int cuts = 0;
  for (int draw = 0; draw < 300; ++draw) {
    ConvProblem problem = drawer.plain();
    SCOPED_TRACE(describe(problem));
    Gemm gemm = valueOf(toImplicitGemm(problem)).gemm;
    size_t axis = tailAxis(gemm);
    int64_t extent = gemm.axes()[axis].extent.factor;
    if (extent == 1)
      continue;
    ++cuts;
    Schedule schedule{.splits = 3, .tail = drawer.between(1, extent - 1)};
    int64_t begin = 0;
    for (const GemmPiece &piece : valueOf(cutTail(gemm, schedule))) {
      EXPECT_EQ(piece.schedule, Schedule{.splits = begin == 0 ? 1 : 3});
      for (size_t i = 0; i < piece.origins.size(); ++i)
        ASSERT_EQ(countWrong(*gemm.views()[i], *piece.gemm.views()[i],
                             piece.origins[i], axis, begin),
                  0);
      begin += piece.gemm.axes()[axis].extent.factor;
    }
    ASSERT_EQ(begin, extent);
  }
  EXPECT_GT(cuts, 200);
}

static Gemm layer(std::string_view flags) {
  return gemmOf(
      concat("convfp16 -y 3 -x 3 -p 1 -q 1 -I NHWC -f NHWC -O NHWC ", flags));
}

TEST(Tail, CutsTheOutermostAxisThatIsFineEnough) {
  for (auto [flags, name] : {
           std::pair("-n 32 -c 8 -k 8 -H 56 -W 56 -F 1", "n"),
           {"-n 2 -c 8 -k 8 -H 40 -W 56 -F 1", "p"},
           {"-n 2 -c 8 -k 8 -H 9 -W 12 -F 1", "q"},
           {"-n 1 -c 8 -k 64 -H 7 -W 7 -F 1", "k"},
           {"-n 9 -c 64 -k 64 -H 7 -W 7 -F 4", "c"},
       }) {
    Gemm gemm = layer(flags);
    EXPECT_EQ(gemm.axes()[tailAxis(gemm)].name, name) << flags;
  }
}

TEST(Tail, TheShortestLeavesWholeRounds) {
  Gemm gemm = layer("-n 256 -c 512 -k 512 -H 7 -W 7 -F 1");
  // 49 x 4 tiles. Four rounds of 48 hold 48 x 256 rows, or 250 whole images.
  EXPECT_EQ(shortestTail(gemm, {.tileM = 256, .tileN = 128}, 48), 6);
  EXPECT_EQ(shortestTail(gemm, {.tileM = 128, .tileN = 256, .swap = 1}, 48), 6);
  EXPECT_EQ(shortestTail(gemm, {.tileM = 256, .tileN = 128}, 49), 0);
  EXPECT_EQ(shortestTail(gemm, {.tileM = 256, .tileN = 128}, 304), 0);
}

TEST(Tail, IsRankedOnlyWhereItIsAllowed) {
  const Chip &chip = *valueOf(parseTarget("gfx1100")).chip;
  Gemm gemm = layer("-n 256 -c 512 -k 512 -H 7 -W 7 -F 1");
  auto longest = [&](const ScheduleLimits &limits) {
    return std::ranges::max(valueOf(rankSchedules(gemm, chip, limits)), {},
                            &Schedule::tail)
        .tail;
  };
  EXPECT_GT(valueOf(rankSchedules(gemm, chip, {})).front().tail, 0);
  EXPECT_EQ(longest({.singleKernel = true}), 0);
  EXPECT_EQ(longest({.tails = false}), 0);
}

TEST(Tail, RefusesWithTheCause) {
  Gemm gemm = layer("-n 40 -c 8 -k 8 -H 4 -W 4 -F 1");
  for (const auto &[schedule, cause] : {
           std::pair(Schedule{.tail = 1}, "needs 'splits' above 1"),
           {{.gather = 1, .splits = 2, .tail = 1}, "'gather'"},
           {{.pack = 1, .splits = 2, .tail = 1}, "'pack'"},
           {{.splits = 2, .tail = 1, .taps = 3}, "'taps'"},
           {{.splits = 2, .tail = 40},
            "the tail (40) to be a part of the axis 'n' (40)"},
       })
    EXPECT_THAT(errorOf(cutTail(gemm, schedule)), HasSubstr(cause));
}

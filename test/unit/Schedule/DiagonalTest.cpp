//===- DiagonalTest.cpp - The stack and the rows of diagonals -------------===//

#include "Naive.h"
#include "nn-mlir/Schedule/KernelPlan.h"

#include <set>

using namespace nnmlir;

/// Whether each row of each window is, in the stack, the row that it is in its
/// own image, or else padding in both.
static bool keepsWindows(const TileSide &rows, int64_t pixels, int64_t height,
                         int64_t steps) {
  auto rowAt = [&](int64_t offset) {
    int64_t row = offset + rows.lowest;
    return row >= 0 && row < height ? row : -1;
  };
  for (int64_t offset = 0; offset < (pixels - 1) * rows.stride + rows.span();
       ++offset)
    if (rowAt(offset) != rowAt(offset % (steps * rows.stride)))
      return false;
  return steps >= pixels;
}

TEST(Diagonals, StackTilesSoThatNoWindowMeetsTheNext) {
  DiagonalPlan plan;
  TileSide &rows = plan.sides[kRows];
  for (rows.taps = 1; rows.taps <= 7; ++rows.taps)
    for (rows.stride = 1; rows.stride <= 4; ++rows.stride)
      for (rows.lowest = -8; rows.lowest <= 3; ++rows.lowest)
        for (int64_t height = 1; height <= 12; ++height)
          for (int64_t pixels = 1; pixels <= 12; ++pixels)
            ASSERT_TRUE(keepsWindows(rows, pixels, height,
                                     plan.stepsPerTile(pixels, height)))
                << rows.taps << " taps, stride " << rows.stride << ", from "
                << rows.lowest << ", " << height << " rows to " << pixels;
}

TEST(Diagonals, ShareThePaddingBetweenTiles) {
  DiagonalPlan plan;
  plan.sides[kRows] = {.taps = 5, .lowest = -2};
  EXPECT_EQ(plan.stepsPerTile<int64_t>(14, 14), 16);
}

static DiagonalPlan planOf(int64_t channels, int64_t stride) {
  Gemm gemm = gemmOf(concat("convfp16 -F 4 -n 8 -H 13 -W 13 -y 5 -x 5 -p 2 -q "
                            "2 -I NHWC -f NHWC -O NHWC -c ",
                            channels, " -k ", channels, " -g ", channels,
                            " -v ", stride));
  Schedule schedule{.instruction = "mma_16x8x16_f16",
                    .block = {channels, 1, 1, 5, 5, 3, 1, 13},
                    .diagonals = 3};
  Result<KernelPlan> plan =
      planKernel(gemm, schedule, *parseTarget("sm_90")->chip);
  EXPECT_TRUE(plan) << plan.error().message;
  return std::get<DiagonalPlan>(plan->details);
}

TEST(Diagonals, GiveEachChunkOfARowAPlaceOfItsOwn) {
  for (int64_t channels = 8; channels <= 96; channels += 8)
    for (int64_t stride : {1, 2, 3}) {
      DiagonalRow row = planOf(channels, stride).imageRow;
      std::set<int64_t> places;
      for (int64_t pixel = 0; pixel < row.pixels; ++pixel)
        for (int64_t chunk = 0; chunk < row.chunks; ++chunk)
          places.insert(
              row.bytesTo(pixel / row.columns, pixel % row.columns, chunk));
      EXPECT_EQ(std::ssize(places), row.pixels * row.chunks);
      EXPECT_LT(*places.rbegin(), row.bytes());
    }
}

TEST(Diagonals, ReadEightPixelsWithNoBankConflictAlsoAcrossImages) {
  for (int64_t channels = 8; channels <= 96; channels += 8)
    for (int64_t stride : {1, 2, 3}) {
      DiagonalPlan plan = planOf(channels, stride);
      int64_t line = plan.sides[kColumns].size;
      for (int64_t first = 0; first + 8 <= 3 * line; first += 8)
        for (int64_t tap = 0; tap < 5; ++tap) {
          std::set<int64_t> banks;
          for (int64_t pixel = first; pixel < first + 8; ++pixel)
            banks.insert(plan.imageRow.bytesTo(pixel / line,
                                               pixel % line * stride + tap,
                                               plan.chunks() - 1) %
                         128);
          EXPECT_EQ(banks.size(), 8U)
              << channels << " channels, stride " << stride;
        }
    }
}

//===- HaloTest.cpp - Taps that share a tile, against the plain views -----===//

#include "nn-mlir/Schedule/Halo.h"
#include "Naive.h"

using namespace nnmlir;
using enum AxisRole;

/// Every row that is kept must find, at its tap's distance in the shared tile,
/// what the plain view has.
static void expectSameElements(const Gemm &original) {
  int64_t taps = sharedTaps(original);
  Gemm gemm = original;
  arrangeForHalo(gemm, 1);
  HaloOperand image = valueOf(planHalo(gemm.a, GemmM, taps));
  ASSERT_TRUE(image.isImage);
  Matrix plain{gemm.a, GemmM, GemmK}, shared{image.view, GemmM, GemmK},
      result{gemm.c, GemmM, GemmN};
  int wrong = 0, kept = 0;
  plain.forEach(1, 1, [&](int64_t batch, int64_t row, int64_t k) {
    if (result.at(batch, row, 0) == kOutside)
      return;
    ++kept;
    int64_t shift = image.firstRow(k % taps);
    wrong += shift < 0 || shift > image.margin ||
             shared.at(batch, row + shift, k / taps) != plain.at(batch, row, k);
  });
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(kept, original.a.flatExtent(Batch) * original.a.flatExtent(GemmM) *
                      original.a.flatExtent(GemmK));
}

TEST(Halo, EveryTapFindsItsElements) {
  for (int direction : {1, 2})
    for (int taps : {2, 3, 4})
      for (int dilation : {1, 2})
        for (int pad = 0; pad <= 7; ++pad)
          for (const std::string &axes :
               {concat("-W 9 -y 2 -x ", taps, " -j ", dilation, " -q ", pad),
                concat("-W 8 -y 2 -x ", taps, " -j ", dilation, " -q ", pad),
                concat("-W 9 -x 1 -y ", taps, " -l ", dilation, " -p ", pad)}) {
            std::string problem = concat("convfp16 -n 2 -c 2 -k 3 -H 8 ", axes,
                                         " -F ", direction);
            SCOPED_TRACE(problem);
            ASSERT_EQ(sharedTaps(gemmOf(problem)), taps);
            expectSameElements(gemmOf(problem));
          }
}

TEST(Halo, NeighbouringLinesShareTheirPadding) {
  Gemm gemm = gemmOf("convfp16 -n 1 -c 8 -k 8 -H 10 -W 56 -y 3 -x 3 -p 1 -q 1 "
                     "-F 1 -I NHWC");
  arrangeForHalo(gemm, 1);
  EXPECT_EQ(gemm.a.flatExtent(GemmM), 10 * 57);
}

TEST(Halo, TheLinesOfAPlaneHoldWholePairs) {
  Gemm gemm =
      gemmOf("convfp16 -n 1 -c 8 -k 8 -H 10 -W 56 -y 3 -x 3 -p 1 -q 1 -F 1");
  arrangeForHalo(gemm, 1);
  EXPECT_EQ(gemm.a.flatExtent(GemmM), 10 * 58);
  EXPECT_EQ(vectorWidth(valueOf(planHalo(gemm.a, GemmM, 3)).view, GemmM), 2);
}

TEST(Halo, NeedsAWindowAtStrideOne) {
  for (const char *flags : {"-y 1 -x 1 -F 1", "-y 3 -x 3 -u 2 -v 2 -F 1",
                            "-y 3 -x 3 -u 2 -v 2 -F 2"})
    EXPECT_EQ(
        sharedTaps(gemmOf(concat("convfp16 -n 2 -c 8 -k 8 -H 9 -W 9 ", flags))),
        1)
        << flags;
}

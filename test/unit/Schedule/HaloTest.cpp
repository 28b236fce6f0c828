//===- HaloTest.cpp - Taps that share a tile, against the plain views -----===//

#include "nn-mlir/Schedule/Halo.h"
#include "Naive.h"

using namespace nnmlir;
using enum AxisRole;

static Gemm arranged(Gemm gemm, int64_t taps) {
  arrangeForHalo(gemm, {.tileK = taps, .halo = taps});
  return gemm;
}

static HaloOperand operandOf(const Gemm &gemm, AxisRole side, int64_t taps) {
  View view = side == GemmM ? gemm.a : gemm.b;
  for (size_t axis = view.axes.size(); axis-- > 0;)
    if (view.axes[axis].role == (side == GemmM ? GemmN : GemmM))
      view.eraseAxis(axis);
  return valueOf(planHalo(simplify(view), side, taps));
}

/// Every row that is kept must find, at its tap's place in the shared tiles,
/// what the plain view has.
static void expectSameElements(const Gemm &original, int64_t taps) {
  Gemm gemm = arranged(original, taps);
  Matrix result{gemm.c, GemmM, GemmN};
  for (AxisRole side : {GemmM, GemmN}) {
    const View &whole = side == GemmM ? gemm.a : gemm.b;
    AxisRole lacked = side == GemmM ? GemmN : GemmM;
    HaloOperand operand = operandOf(gemm, side, taps);
    ASSERT_EQ(operand.isImage, side == GemmM);
    // The copies stand in for the batch, which these problems lack.
    for (Axis &axis : operand.view.axes)
      axis.role = axis.role == lacked ? Batch : axis.role;
    ASSERT_EQ(operand.view.flatExtent(Batch), operand.copies);
    Matrix plain{whole, side, GemmK}, shared{operand.view, side, GemmK};
    int wrong = 0, kept = 0;
    plain.forEach(1, 1, [&](int64_t, int64_t row, int64_t k) {
      if (side == GemmM && result.at(0, row, 0) == kOutside)
        return;
      ++kept;
      auto [copy, shift] = operand.places[k % taps];
      wrong += shift < 0 || shift > operand.margin ||
               shared.at(copy, row + shift, k / taps) != plain.at(0, row, k);
    });
    EXPECT_EQ(wrong, 0);
    EXPECT_EQ(kept, original.a.flatExtent(side) * original.a.flatExtent(GemmK));
  }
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
            ASSERT_EQ(haloSizes(gemmOf(problem)).at(0), taps);
            expectSameElements(gemmOf(problem), taps);
          }
}

TEST(Halo, TwoAxesAndThePhasesOfAStrideShareTiles) {
  int halos = 0;
  for (const char *layout : {"NCHW", "NHWC"})
    for (const char *strides :
         {"-F 1", "-F 2", "-F 1 -v 2", "-F 1 -u 2 -v 2", "-F 1 -u 2 -v 3",
          "-F 1 -v 4 -j 2", "-F 1 -v 2 -j 3"})
      for (int width : {13, 14})
        for (int pad = 0; pad <= 5; ++pad) {
          std::string problem =
              concat("convfp16 -n 2 -c 2 -k 3 -H 6 -y 3 -x 4 -W ", width,
                     " -p ", pad / 2, " -q ", pad, " -I ", layout, " -f ",
                     layout, " ", strides);
          SCOPED_TRACE(problem);
          for (int64_t taps : haloSizes(gemmOf(problem))) {
            expectSameElements(gemmOf(problem), taps);
            ++halos;
          }
        }
  EXPECT_EQ(halos, 2 * 2 * 7 * 2 * 6);
}

TEST(Halo, NeighbouringLinesShareTheirPadding) {
  Gemm gemm = gemmOf("convfp16 -n 1 -c 8 -k 8 -H 10 -W 56 -y 3 -x 3 -p 1 -q 1 "
                     "-F 1 -I NHWC -O NHWC");
  gemm = arranged(gemm, 3);
  EXPECT_EQ(gemm.a.flatExtent(GemmM), 10 * 57);
}

TEST(Halo, TheLinesOfAPlaneHoldWholePairs) {
  Gemm gemm =
      gemmOf("convfp16 -n 1 -c 8 -k 8 -H 10 -W 56 -y 3 -x 3 -p 1 -q 1 -F 1");
  gemm = arranged(gemm, 3);
  EXPECT_EQ(gemm.a.flatExtent(GemmM), 10 * 60);
  EXPECT_EQ(vectorWidth(simplify(gemm.c), GemmM), 4);
  EXPECT_EQ(vectorWidth(operandOf(gemm, GemmM, 3).view, GemmM), 2);
}

TEST(Halo, NeedsTapsThatOverlap) {
  auto problem = [](const char *flags) {
    return gemmOf(concat("convfp16 -n 2 -c 8 -k 8 -H 9 -W 9 ", flags));
  };
  for (const char *flags : {"-y 1 -x 1 -F 1", "-y 2 -x 2 -u 2 -v 2 -F 1",
                            "-y 3 -x 3 -u 2 -v 2 -F 2"})
    EXPECT_TRUE(haloSizes(problem(flags)).empty()) << flags;
  Gemm strided = problem("-y 5 -x 3 -u 2 -v 2 -F 1");
  EXPECT_EQ(haloSizes(strided), (std::vector<int64_t>{3, 15}));
  EXPECT_EQ(haloSizes(problem("-y 5 -x 3 -v 2 -F 1")),
            (std::vector<int64_t>{5, 15}));
}

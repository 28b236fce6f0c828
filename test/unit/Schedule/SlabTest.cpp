//===- SlabTest.cpp - Which views can pass through a slab -----------------===//

#include "Naive.h"
#include "nn-mlir/Schedule/SlabPlan.h"

using namespace nnmlir;

static bool hasSlabs(const Gemm &gemm) {
  return static_cast<bool>(planSlabs(
      gemm.a, gemm.b, gemm.c,
      {.block = std::vector<int64_t>(gemm.axes().size(), 1), .slab = 2}));
}

TEST(Slabs, NeedAResultThatIsWrittenWhole) {
  const Gemm whole =
      gemmOf("convfp16 -F 1 -n 2 -c 6 -k 6 -g 6 -H 7 -W 7 -y 3 -x 3 -p 1 -q 1");
  EXPECT_TRUE(hasSlabs(whole));
  size_t pixel = whole.c.axesOf(AxisRole::GemmM).back();

  Gemm everySecond = whole, shifted = whole;
  everySecond.c.dims.back().coefficients[pixel] = 2;
  shifted.c.dims.back().offset = 1;
  EXPECT_FALSE(hasSlabs(everySecond));
  EXPECT_FALSE(hasSlabs(shifted));
}

TEST(Slabs, NeedTheImagesOutsideTheGroupsOfBothTensorsOrOfNeither) {
  auto laidOut = [](std::string_view input, std::string_view output) {
    return gemmOf(
        concat("convfp16 -F 1 -n 2 -c 6 -k 6 -g 6 -H 7 -W 7 -y 3 -x 3 -I ",
               input, " -O ", output));
  };
  EXPECT_TRUE(hasSlabs(laidOut("CNHW", "CNHW")));
  EXPECT_FALSE(hasSlabs(laidOut("CNHW", "NCHW")));
  EXPECT_FALSE(hasSlabs(laidOut("NCHW", "CNHW")));
}

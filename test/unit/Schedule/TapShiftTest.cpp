//===- TapShiftTest.cpp - Where each tap finds its rows -------------------===//

#include "Naive.h"
#include "nn-mlir/Schedule/KernelPlan.h"

using namespace nnmlir;
using enum AxisRole;

/// With the rows of the step at `k`, from a position along the side.
static void expectBoxHoldsItsRows(const Matrix &matrix,
                                  const RingOperand &operand, int64_t batch,
                                  int64_t first, int64_t k, int64_t tileK) {
  const TensorMapPlan &map = operand.boxes;
  Point start = matrix.pointAt(batch, first, k);
  int64_t span = operand.shift ? operand.shift->span() : map.width;
  for (int64_t position = 0; position < span; position += 7) {
    int64_t channel = position % map.width,
            shift = operand.shift
                        ? operand.shift->bytesTo(position - channel) / 2
                        : 0;
    // Past the side's end, anything will do.
    if (!matrix.isWithin(matrix.rowRole, first + position))
      continue;
    for (int64_t column = 0; column < tileK; ++column)
      ASSERT_EQ(loadedAt(map, start, shift + column * map.width + channel),
                matrix.at(batch, first + position, k + column));
  }
}

static void expectBoxesHoldTheMatrix(const View &view, AxisRole side,
                                     const RingOperand &operand,
                                     int64_t tileK) {
  Matrix matrix{view, side, GemmK};
  const TensorMapPlan &map = operand.boxes;
  EXPECT_EQ(map.rows % 8, 0);
  matrix.forEach(operand.shift ? operand.shift->span() : map.width, tileK,
                 [&](int64_t batch, int64_t first, int64_t k) {
                   expectBoxHoldsItsRows(matrix, operand, batch, first, k,
                                         tileK);
                 });
}

TEST(TapShift, EachTapFindsItsPixelsAndNoOthers) {
  const Chip &chip = *valueOf(parseTarget("sm_90")).chip;
  ProblemDrawer drawer(11);
  int planned = 0, padded = 0;
  for (int draw = 0; draw < 200 && !HasFailure(); ++draw) {
    int64_t taps = drawer.between(2, 4), groups = drawer.between(1, 2),
            tileK = 16 * drawer.between(1, 5);
    std::string text = concat(
        "convfp16 -F 4 -I NHWC -O NHWC -f NHWC -n ", drawer.between(2, 5),
        " -g ", groups, " -c ", groups * 8 * drawer.between(2, 13), " -k ",
        groups * 40, " -y 2 -p 1 -H ", drawer.between(2, 7), " -u ",
        drawer.between(1, 2), " -W ", drawer.between(7, 20), " -x ", taps,
        " -j ", drawer.between(1, 2), " -q ", drawer.between(0, 2));
    SCOPED_TRACE(concat(text, ", a step of ", tileK));
    Gemm gemm = gemmOf(text);
    Result<KernelPlan> kernel =
        planKernel(gemm,
                   valueOf(parseSchedule(
                       concat("mma=wgmma_f16,copy=tma,swap=1,taps=", taps,
                              ",tile=", 64 * taps, "x32x", tileK))),
                   chip);
    if (!kernel)
      continue;
    ++planned;
    padded += kernel->a.flatExtent(GemmK) > gemm.a.flatExtent(GemmK) ? 1 : 0;
    const auto &ring = std::get<RingPlan>(kernel->details);
    expectBoxesHoldTheMatrix(kernel->a, GemmM, ring.a, tileK);
    expectBoxesHoldTheMatrix(kernel->b, GemmN, ring.b, tileK);
  }
  EXPECT_GT(std::min(padded, planned - padded), 10);
}

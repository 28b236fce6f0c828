//===- WindowTest.cpp - Where a window has each pixel ---------------------===//

#include "Naive.h"
#include "nn-mlir/Schedule/KernelPlan.h"

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kChunk = WindowPlan::kChunk;

static int64_t placeOf(const WindowPlan &plan, int64_t position) {
  int64_t place = 0;
  for (auto [divisor, weight] : plan.terms)
    place += position / divisor * weight;
  return place;
}

/// Of a row's first word at a column, in bounds or not.
static int64_t addressOf(const View &view, const WindowPlan &plan, int64_t row,
                         int64_t column) {
  Point point = Matrix{view, GemmM, GemmK}.pointAt(0, row, column);
  int64_t address = plan.words.front() - view.dims[plan.line].offset;
  for (const ViewDim &dim : view.dims)
    address += indexAt(dim, point) * dim.stride.factor;
  return address;
}

/// `row` is that of a channel's first tap.
static void expectRowHoldsItsPixels(const View &view, const WindowPlan &plan,
                                    int64_t row, int64_t step) {
  Matrix matrix{view, GemmM, GemmK};
  int64_t skew = addressOf(view, plan, row, 0) & (kChunk - 1);
  for (int64_t column = 0; column < view.flatExtent(GemmK); ++column)
    for (int64_t tap = 0; tap < std::ssize(plan.picks); ++tap) {
      int64_t pick = plan.picks[tap][column % 2], first = column / step * step,
              place = placeOf(plan, column & -2) + skew + plan.words[pick / 2] -
                      plan.words.front() + pick % 2,
              start = placeOf(plan, first) & -kChunk;
      ASSERT_GE(place, start);
      int64_t end = placeOf(plan, first + step - 2) + plan.reach;
      ASSERT_LT(place, end);
      ASSERT_LE(end, start + plan.chunks * kChunk);
      int64_t segment =
          addressOf(view, plan, row, place / plan.slot * plan.segmentPixels) -
          skew;
      ASSERT_EQ(segment % kChunk, 0);
      if (int64_t expected =
              matrix.at(0, row + tap * WindowPlan::kChannels, column);
          expected != kOutside)
        ASSERT_EQ(segment + place % plan.slot, expected);
    }
}

TEST(Window, HoldsEveryPixelOfAStepWhereItsTapsPickIt) {
  const Chip &chip = *valueOf(parseTarget("sm_90")).chip;
  ProblemDrawer drawer(7);
  int ofLines = 0, ofPlanes = 0;
  for (int draw = 0; draw < 600 && !HasFailure(); ++draw) {
    int64_t stride = drawer.between(1, 2), taps = drawer.between(stride + 1, 5),
            step = int64_t{16} << drawer.between(0, 2);
    std::string text =
        concat("convfp16 -F 4 -n 3 -c 12 -k 16 -y 3 -p 1 -H ",
               drawer.between(2, 7), " -u ", drawer.between(1, 2), " -W ",
               2 * drawer.between(5, 22), " -x ", taps, " -v ", stride, " -j ",
               drawer.between(1, 2), " -q ", drawer.between(0, 2));
    SCOPED_TRACE(concat(text, " in steps of ", step));
    Result<KernelPlan> kernel = planKernel(
        gemmOf(text),
        valueOf(parseSchedule(concat(
            "mma=wgmma_f16,copy=tma,gather=1,window=1,swap=1,taps=", taps,
            ",tile=", 64 * taps, "x16x", step))),
        chip);
    if (!kernel)
      continue;
    const WindowPlan &plan = *std::get<RingPlan>(kernel->details).a.window;
    ++(plan.segmentPixels == kernel->a.axes[plan.pixel].extent.factor
           ? ofLines
           : ofPlanes);
    for (int64_t box = 0; box < 3; ++box)
      for (int64_t channel = 0; channel < 4; ++channel)
        expectRowHoldsItsPixels(kernel->a, plan, box * 64 * taps + channel,
                                step);
  }
  EXPECT_GT(std::min(ofLines, ofPlanes), 20);
}

//===- WindowTest.cpp - Where a window has each pixel ---------------------===//

#include "Naive.h"
#include "nn-mlir/Schedule/KernelPlan.h"

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kChunk = SkewedPlanes::kChunk,
                         kBoxRows = WindowPlan::kChannels;

static void expectMapFits(const TensorMapPlan &map, const View &view) {
  int64_t last = 0;
  for (const TensorMapDim &dim : map.dims) {
    last += (dim.index.extent.factor - 1) * dim.index.stride.factor;
    EXPECT_TRUE(&dim == map.dims.data() ||
                dim.index.stride.factor % kChunk == 0);
  }
  EXPECT_LT(last, view.elementCount());
  EXPECT_LE(map.dims.size(), 5U);
}

/// The place of a point in its plane or its line, and that line.
static std::pair<int64_t, int64_t>
placeOf(const View &view, const WindowPlan &plan, const Point &point) {
  int64_t place = 0, line = 0;
  for (size_t i = 0; i < view.dims.size(); ++i) {
    if (!plan.image.isInPlane(i))
      continue;
    int64_t index = indexAt(view.dims[i], point);
    for (; plan.lineStep > 0 && i == plan.lineDim && index < 0; --line)
      index += plan.lineStep;
    for (; plan.lineStep > 0 && i == plan.lineDim && index >= plan.lineStep;
         ++line)
      index -= plan.lineStep;
    place += index * view.dims[i].stride.factor;
  }
  return {place, line};
}

/// `first` is the first row of a box.
static void expectBoxHoldsItsPixels(const View &view, const WindowPlan &plan,
                                    int64_t taps, int64_t first, int64_t step) {
  Matrix matrix{view, GemmM, GemmK};
  int64_t start = plan.startOf(step), classes = plan.image.classes;
  Point point = matrix.pointAt(0, first, start);
  auto [place, line] = placeOf(view, plan, point);
  Point coordinates = {place & -kChunk,
                       indexAt(view.dims[plan.image.channels], point) / classes,
                       line, indexAt(view.dims[*plan.image.images], point)};
  for (int64_t column = start; column < plan.startOf(step + 1); ++column) {
    ASSERT_EQ(plan.stepAt(column), step);
    ASSERT_EQ(plan.stepsBefore(column + 1), step + 1);
    int64_t pixel = column - start,
            distance =
                (place & (kChunk - 1)) + pixel * plan.pixelStride +
                (start % plan.linePixels + pixel) / plan.linePixels * plan.jump;
    if (pixel % plan.together == 0 && plan.parities[0])
      ASSERT_EQ(std::ranges::count(plan.parities, distance % 2), 1);
    for (int64_t row = 0; row < kBoxRows * taps; row += 5) {
      int64_t own = row % kBoxRows;
      if (plan.pairsRows())
        own = own % 2 * kBoxRows / 2 + own / 2;
      int64_t expected = matrix.at(0, first + row, column),
              at = own * plan.imageMap.width +
                   own * classes / kBoxRows * plan.image.skew + distance +
                   row / kBoxRows * plan.tapStride;
      if (expected != kOutside)
        ASSERT_EQ(loadedAt(plan.imageMap, coordinates, at), expected);
    }
  }
}

TEST(Window, HoldsEveryPixelOfAStepWhereItsTapsPickIt) {
  const Chip &chip = *valueOf(parseTarget("sm_90")).chip;
  ProblemDrawer drawer(7);
  int ofLines = 0, ofPlanes = 0;
  for (int draw = 0; draw < 400 && !HasFailure(); ++draw) {
    int64_t taps = drawer.between(1, 5);
    std::string text =
        concat("convfp16 -F 4 -n 2 -c 72 -k 16 -y 3 -p 1 -H ",
               drawer.between(3, 8), " -u ", drawer.between(1, 2), " -W ",
               drawer.between(9, 22) * drawer.between(1, 2), " -x ", taps,
               " -v ", drawer.between(1, 2), " -j ", drawer.between(1, 2),
               " -q ", drawer.between(1, 2));
    SCOPED_TRACE(text);
    Result<KernelPlan> kernel =
        planKernel(gemmOf(text),
                   valueOf(parseSchedule(concat(
                       "mma=wgmma_f16,copy=tma,window=1,swap=1,taps=", taps,
                       ",tile=", kBoxRows * taps, "x16x64"))),
                   chip);
    if (!kernel)
      continue;
    const WindowPlan &plan = *std::get<RingPlan>(kernel->details).window;
    ++(plan.lineStep > 0 ? ofLines : ofPlanes);
    expectMapFits(plan.imageMap, kernel->a);
    expectMapFits(plan.gradientMap, kernel->b);
    for (int64_t row = 0; row < kernel->a.flatExtent(GemmM);
         row += kBoxRows * taps)
      for (int64_t step = 0; step < 2 * plan.stepsPerImage(); ++step)
        expectBoxHoldsItsPixels(kernel->a, plan, taps, row, step);
  }
  EXPECT_GT(std::min(ofLines, ofPlanes), 10);
}

//===- PhasesTest.cpp - Tiles with all the residues along a line ----------===//

#include "nn-mlir/Schedule/Phases.h"
#include "Naive.h"
#include "nn-mlir/Schedule/KernelPlan.h"

using namespace nnmlir;
using enum AxisRole;

/// The offsets in the image, the filter and the result.
using Products = std::vector<std::array<int64_t, 3>>;

static Products productsOf(const Gemm &gemm) {
  Point extents;
  for (const Axis &axis : gemm.axes())
    extents.push_back(axis.extent.typical);
  Products products;
  forEachPoint(extents, [&](const Point &point) {
    std::array offsets = {offsetAt(gemm.a, point), offsetAt(gemm.b, point),
                          offsetAt(gemm.c, point)};
    if (!std::ranges::count(offsets, kOutside))
      products.push_back(offsets);
  });
  std::ranges::sort(products);
  return products;
}

/// What a kernel loads at a row and a column of one of an operand's copies.
static int64_t loadedAt(const View &view, AxisRole side, int64_t batch,
                        int64_t copy, int64_t row, int64_t column) {
  Point point = Matrix{view, side, GemmK}.pointAt(batch, row, column),
        ofCopy = Matrix{view, otherSide(side), GemmK}.pointAt(0, copy, 0);
  for (size_t axis : view.axesOf(otherSide(side)))
    point[axis] = ofCopy[axis];
  return offsetAt(view, point);
}

/// Those that a kernel forms, where the image is not padding.
static Products productsOf(const KernelPlan &plan, const Schedule &schedule) {
  const auto &ring = std::get<RingPlan>(plan.details);
  const HaloOperand &image = *ring.a.halo, &filter = *ring.b.halo;
  Matrix results{plan.c, GemmM, GemmN};
  Products products;
  results.forEach(1, 1, [&](int64_t batch, int64_t row, int64_t column) {
    int64_t result = results.at(batch, row, column);
    for (int64_t tap = row % schedule.phases;
         tap < schedule.halo && result != kOutside; tap += schedule.phases)
      for (int64_t k = 0;
           k < filter.view.flatExtent(GemmK) && ring.hasProducts(tap); ++k)
        if (int64_t pixel =
                loadedAt(image.view, GemmM, batch, image.places[tap].copy,
                         row / schedule.phases + image.places[tap].row, k);
            pixel != kOutside)
          products.push_back({pixel,
                              loadedAt(filter.view, GemmN, batch,
                                       filter.places[tap].copy, column, k),
                              result});
  });
  std::ranges::sort(products);
  return products;
}

TEST(Phases, FormEachProductOnceAndNoOther) {
  const Chip &chip = *valueOf(parseTarget("sm_90")).chip;
  ProblemDrawer drawer(5);
  for (int draw = 0; draw < 150 && !HasFailure(); ++draw) {
    int64_t stride = 2 * drawer.between(1, 2), taps = drawer.between(stride, 7);
    std::string text =
        concat("convfp16 -F 2 -n 2 -c 3 -k 16 -H 3 -y 2 -p 1 -v ", stride,
               " -x ", taps, " -W ", taps + stride + drawer.between(0, 9),
               " -q ", drawer.between(0, 4));
    SCOPED_TRACE(text);
    Gemm gemm = gemmOf(text);
    PhaseCounts counts = countPhases(gemm).value_or(PhaseCounts{});
    ASSERT_EQ(counts.phases, stride);
    Schedule schedule = valueOf(parseSchedule(
        concat("mma=wgmma_f16,copy=tma,gather=1,pack=1,phases=", stride,
               ",halo=", counts.halo, ",tile=256x8x", 16 * counts.halo)));
    Products expected = productsOf(prepareOperands(gemm, schedule));
    ASSERT_FALSE(expected.empty());
    EXPECT_EQ(
        productsOf(applySchedule(prepareOperands(gemm, schedule), schedule)),
        expected);
    EXPECT_EQ(productsOf(valueOf(planKernel(gemm, schedule, chip)), schedule),
              expected);
  }
}

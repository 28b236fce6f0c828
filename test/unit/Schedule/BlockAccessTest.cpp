//===- BlockAccessTest.cpp - The vectors of a direct kernel's block -------===//

#include "nn-mlir/Schedule/BlockAccess.h"
#include "Naive.h"

using namespace nnmlir;
using testing::Pair;

TEST(BlockVectors, AreNoWiderAtTheEndsThanTheyNeedBe) {
  BlockVectors vectors{.vector = 8, .lowest = -3, .highest = 8};
  EXPECT_THAT(vectors.around(-3), Pair(-4, 4));
  EXPECT_THAT(vectors.around(5), Pair(0, 8));
  EXPECT_THAT(vectors.around(8), Pair(8, 1));
}

/// Checks the access that holds an element, which is `point` from `start`.
static void checkVector(const View &view, const BlockVectors &vectors,
                        const Point &start, const Point &point) {
  Point sum = start;
  std::ranges::transform(start, point, sum.begin(), std::plus());
  int64_t offset = offsetAt(view, sum), position = 0;
  if (offset == kOutside)
    return;
  int64_t inner = 0;
  for (size_t i : vectors.dims) {
    position += indexAt(view.dims[i], point) * view.dims[i].stride.factor;
    inner += indexAt(view.dims[i], sum) * view.dims[i].stride.factor;
  }
  auto [first, width] = vectors.around(position);
  int64_t place = position - first;
  const ViewDim &outer = view.dims[vectors.dims.back()];
  ASSERT_TRUE(place >= 0 && place < width);
  ASSERT_EQ((offset - place) % width, 0);
  ASSERT_LE(width * byteWidth(view.type), view.alignmentBytes);
  ASSERT_GE(inner - place, 0);
  ASSERT_LE(inner - place + width, outer.extent.factor * outer.stride.factor);
}

TEST(BlockAccess, VectorsAreAlignedAndInBoundsInEveryBlock) {
  ProblemDrawer drawer(1);
  int vectorised = 0;
  for (int draw = 0; draw < 4000; ++draw) {
    View view = drawView(drawer);
    Schedule schedule;
    std::vector<int64_t> blocks, points;
    for (size_t axis = 0; axis < view.axes.size(); ++axis) {
      schedule.block.push_back(int64_t{1} << drawer.between(0, 3));
      blocks.push_back(
          ceilDiv(view.axes[axis].extent.typical, schedule.block[axis]));
      points.push_back(pointsAlong(view, schedule, axis));
    }
    BlockAccess access = planAccess(view, schedule, /*written=*/false);
    if (access.vectors.dims.empty())
      continue;
    ++vectorised;
    SCOPED_TRACE(describe(view) + " " + toString(schedule));
    forEachPoint(blocks, [&](Point start) {
      std::ranges::transform(start, schedule.block, start.begin(),
                             std::multiplies());
      forEachPoint(points, [&](const Point &point) {
        if (!HasFailure())
          checkVector(view, access.vectors, start, point);
      });
    });
  }
  EXPECT_GT(vectorised, 200);
}

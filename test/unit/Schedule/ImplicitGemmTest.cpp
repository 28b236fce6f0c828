//===- ImplicitGemmTest.cpp - GEMMs against the definition ----------------===//
//
// A GEMM is right when it forms the convolution's products, each once. So the
// tests compare lists of offsets, and need no data.
//
//===----------------------------------------------------------------------===//

#include "Naive.h"
#include "nn-mlir/Schedule/KernelPlan.h"
#include "nn-mlir/Schedule/PackedGroups.h"

#include <map>

using namespace nnmlir;
using enum AxisRole;
using enum TensorRole;

/// The offsets in the input, the filter and the output.
using Product = std::array<int64_t, 3>;

static constexpr std::array kDirections = {
    Direction::Forward, Direction::BackwardData, Direction::BackwardWeight};

static std::vector<Product> productsByDefinition(const ConvProblem &problem) {
  // The point is n, g, k, c, and then a position and a tap per spatial axis.
  std::string letters = "ngkc";
  for (size_t i = 0; i < problem.spatial.size(); ++i)
    letters +=
        {problem.spatialLetters(Output)[i], problem.spatialLetters(Filter)[i]};
  Point extents;
  for (char letter : letters)
    extents.push_back(problem.extentInGroup(letter));
  letters += problem.spatialLetters(Input);
  std::array<Point, 3> strides;
  for (TensorRole role : kTensorRoles)
    for (char letter : letters)
      strides[static_cast<size_t>(role)].push_back(
          problem.strideInGroup(role, letter));

  std::vector<Product> products;
  forEachPoint(extents, [&](Point point) {
    for (size_t i = 0; i < problem.spatial.size(); ++i) {
      const SpatialAxis &axis = problem.spatial[i];
      point.push_back(point[4 + 2 * i] * axis.stride +
                      point[5 + 2 * i] * axis.dilation - axis.padStart);
      if (point.back() < 0 || point.back() >= axis.input)
        return;
    }
    Product &product = products.emplace_back();
    for (size_t i = 0; i < product.size(); ++i)
      product[i] = indexAt({.coefficients = strides[i]}, point);
  });
  std::ranges::sort(products);
  return products;
}

/// Gives the run-time extents of a GEMM the values that `launch` has.
static Gemm launched(const ImplicitGemm &implicit, const ConvProblem &launch) {
  Gemm gemm = implicit.gemm;
  for (size_t i = 0; i < 3; ++i) {
    View &view = *gemm.views()[i];
    for (size_t axis = 0; axis < view.axes.size(); ++axis)
      if (const auto &source = implicit.dynamicExtents[axis])
        view.axes[axis].extent =
            (launch.shape(source->tensor)[source->dim] + source->addend) /
            source->divisor;
    for (size_t dim = 0; dim < view.dims.size(); ++dim) {
      if (!view.dims[dim].extent.isStatic())
        view.dims[dim].extent = launch.shape(implicit.tensors[i])[dim];
      if (!view.dims[dim].stride.isStatic())
        view.dims[dim].stride = launch.strides(implicit.tensors[i])[dim];
    }
  }
  return gemm;
}

/// Checks the GEMM of `compiled` at the extents of `launch`, with `pack` groups
/// in a batch.
static void expectSameProducts(const ConvProblem &compiled,
                               const ConvProblem &launch, int64_t pack = 1) {
  SCOPED_TRACE(describe(compiled) + "\nlaunched as " + describe(launch));
  ImplicitGemm implicit = valueOf(toImplicitGemm(compiled));
  ASSERT_EQ(implicit.tensors[2], launch.resultRole());
  Gemm gemm = launched(implicit, launch);
  if (pack > 1) {
    ASSERT_EQ(errorOf(checkPackable(gemm, pack)), "");
    implicit.gemm = gemm = packGroups(gemm, pack);
  }
  Point extents;
  std::vector<const ViewDim *> clips;
  for (size_t axis = 0; axis < gemm.axes().size(); ++axis) {
    extents.push_back(gemm.axes()[axis].extent.typical);
    ASSERT_GE(extents.back(), 1);
    if (const ViewDim *clip = findClip(implicit.gemm, axis))
      clips.push_back(clip);
  }

  std::vector<size_t> reduction = gemm.a.axesOf(GemmK);
  std::vector<Product> products;
  std::map<int64_t, int> writes;
  int strayTaps = 0;
  forEachPoint(extents, [&](const Point &point) {
    Product offsets;
    for (size_t i = 0; i < 3; ++i)
      offsets[static_cast<size_t>(implicit.tensors[i])] =
          offsetAt(*gemm.views()[i], point);
    int64_t result = offsets[static_cast<size_t>(launch.resultRole())];
    if (result == kOutside)
      return;
    if (std::ranges::all_of(reduction, [&](size_t i) { return !point[i]; }))
      ++writes[result];
    for (const ViewDim *clip : clips)
      if (int64_t index = indexAt(*clip, point);
          index < 0 || index >= clip->extent.typical)
        return;
    auto [input, filter, output] = offsets;
    strayTaps += filter == kOutside && output != kOutside;
    if (!std::ranges::count(offsets, kOutside))
      products.push_back(offsets);
  });

  std::ranges::sort(products);
  ASSERT_EQ(products, productsByDefinition(launch));
  ASSERT_EQ(std::ssize(writes), launch.elementCount(launch.resultRole()));
  for (auto [offset, count] : writes)
    ASSERT_EQ(count, 1) << "writes at " << offset;
  // 0 times an infinite dy would put a NaN where the definition has none.
  if (pack == 1)
    ASSERT_EQ(strayTaps, 0);
}

/// Visits each direction of every small geometry of the height.
static void forEachGeometry(const std::function<void(ConvProblem)> &visit) {
  ConvProblem problem =
      problemOf("conv -n 1 -c 1 -k 1 -H 1 -W 1 -y 1 -x 1 -F 1");
  forEachPoint({3, 7, 4, 6, 4, 5, 4}, [&](const Point &point) {
    problem.direction = kDirections[point[0]];
    problem.spatial[0] = {point[1] + 1, point[2] + 1, point[3] + 1,
                          point[4] + 1, point[5],     point[6] - 1};
    if (problem.spatial[0].output() >= 1 && !testing::Test::HasFailure())
      visit(problem);
  });
}

TEST(ImplicitGemm, IsTheConvolutionForEverySmallGeometry) {
  forEachGeometry(
      [](const ConvProblem &problem) { expectSameProducts(problem, problem); });
}

TEST(ImplicitGemm, ServesOtherExtentsThanTheTypicalOnes) {
  ProblemDrawer drawer(1);
  forEachGeometry([&](ConvProblem launch) {
    launch.dynamicBatch = launch.spatial[0].dynamic = true;
    ConvProblem compiled = launch;
    launch.batch = drawer.between(1, 2);
    do
      compiled.spatial[0].input = drawer.between(1, 16);
    while (compiled.spatial[0].output() < 1);
    expectSameProducts(compiled, launch);
  });
}

TEST(ImplicitGemm, IsTheConvolutionInAnyLayout) {
  ProblemDrawer drawer(2);
  for (int draw = 0; draw < 600 && !HasFailure(); ++draw) {
    ConvProblem problem = drawer.scattered();
    if (problem.multiplyAdds() < 20000)
      expectSameProducts(problem, problem);
  }
}

TEST(PackedGroups, AreTheSameConvolutionInAnyLayout) {
  ProblemDrawer drawer(4);
  int packs = 0;
  for (int draw = 0; draw < 600 && !HasFailure(); ++draw) {
    ConvProblem problem = drawer.scattered();
    for (int64_t pack = 2; pack <= problem.groups; ++pack)
      if (problem.groups % pack == 0 && problem.multiplyAdds() < 10000) {
        expectSameProducts(problem, problem, pack);
        ++packs;
      }
  }
  EXPECT_GT(packs, 100);
}

TEST(PackedGroups, MakeWholeVectorsOfChannelsLast) {
  for (int direction : {1, 2, 4}) {
    Gemm gemm = gemmOf(concat("convfp16 -n 2 -c 32 -k 32 -g 8 -I NHWC -f NHWC "
                              "-O NHWC -F ",
                              direction));
    Gemm packed = packGroups(gemm, 4);
    EXPECT_EQ(packed.a.flatExtent(Batch), 2);
    AxisRole channels = direction == 4 ? GemmM : GemmK;
    EXPECT_EQ(vectorWidth(simplify(gemm.a), channels), 4);
    EXPECT_EQ(vectorWidth(simplify(packed.a), channels), 8);
    EXPECT_THAT(errorOf(checkPackable(gemm, 3)),
                testing::HasSubstr("'groups' (3) to divide the problem's (8)"));
  }
}

TEST(ImplicitGemm, RefusesADataGradientOfTooManyPhases) {
  ConvProblem problem =
      problemOf("conv -n 1 -c 1 -k 1 -H 5 -W 1 -y 2 -x 1 -F 2");
  constexpr int64_t kStride = int64_t{1} << 30;
  problem.spatial[0] = {5, 1, kStride, 1, kStride, 0};
  EXPECT_THAT(errorOf(toImplicitGemm(problem)),
              testing::HasSubstr("expected the stride (1073741824)"));
  problem.spatial[0] = {4 * kStride, 2, kStride, kStride + 1, 0, 0};
  EXPECT_THAT(errorOf(toImplicitGemm(problem)),
              testing::HasSubstr("least common multiple"));
}

TEST(Gemm, SwappingTransposesTheResult) {
  Gemm gemm = gemmOf("conv -n 2 -c 3 -k 5 -H 4 -W 4 -p 1 -F 1");
  Gemm swapped = swapOperands(gemm);
  for (auto [before, after] :
       {std::pair(Matrix{gemm.a, GemmM, GemmK},
                  Matrix{swapped.b, GemmN, GemmK}),
        {{gemm.b, GemmN, GemmK}, {swapped.a, GemmM, GemmK}},
        {{gemm.c, GemmM, GemmN}, {swapped.c, GemmN, GemmM}}})
    before.forEach(1, 1, [&](int64_t batch, int64_t row, int64_t column) {
      ASSERT_EQ(after.at(batch, row, column), before.at(batch, row, column));
    });
}

TEST(Gemm, TheSumKernelTakesEachPartialSumToItsOwnResult) {
  ProblemDrawer drawer(3);
  for (int draw = 0; draw < 100 && !HasFailure(); ++draw) {
    ConvProblem problem = drawer.scattered();
    SCOPED_TRACE(describe(problem));
    Gemm gemm = valueOf(toImplicitGemm(problem)).gemm;
    SumOrder order = orderSums(gemm.c);
    View partials = partialSumsView(gemm, 2),
         flat = flatView(gemm.c, order.ofResult);
    auto byColumns = [matrix = order.transposition](int64_t i) {
      int64_t inside = i % (matrix.rows * matrix.columns);
      return i - inside + inside % matrix.columns * matrix.rows +
             inside / matrix.columns;
    };
    int64_t length = flat.flatExtent(GemmN);
    ASSERT_EQ(partials.elementCount(), 2 * length);
    Matrix result{gemm.c, GemmM, GemmN}, parts{partials, GemmM, GemmN},
        summed{flat, GemmM, GemmN};
    parts.forEach(1, 1, [&](int64_t batch, int64_t row, int64_t column) {
      int64_t offset = parts.at(batch, row, column);
      ASSERT_EQ(offset / length, batch % 2);
      ASSERT_EQ(summed.at(0, 0, byColumns(offset % length)),
                result.at(batch / 2, row, column));
    });
  }
}

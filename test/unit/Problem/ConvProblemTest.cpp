//===- ConvProblemTest.cpp - Shapes, strides and validation ---------------===//

#include "TestProblems.h"

using namespace nnmlir;
using testing::ElementsAre;
using testing::HasSubstr;

static ConvProblem grouped() {
  return problemOf("conv -n 2 -c 6 -k 4 -g 2 -H 9 -W 12 -y 3 -x 2 -u 2 -F 1");
}

TEST(ConvProblem, OutputFollowsTheFormula) {
  EXPECT_EQ((SpatialAxis{9, 3, 2, 1, 1, 0}).output(), 4);
  EXPECT_EQ((SpatialAxis{12, 2, 3, 2, 2, 1}).output(), 5);
  EXPECT_EQ((SpatialAxis{4, 3, 1, 1, 0, -1}).output(), 1);
  // Division that rounds towards zero would give 1.
  EXPECT_EQ((SpatialAxis{2, 3, 2}).output(), 0);
  EXPECT_EQ((SpatialAxis{2, INT64_MAX, 1, INT64_MAX}).output(), 0);
}

TEST(ConvProblem, GroupsAreRangesOfChannelsOrAnAxis) {
  ConvProblem problem = grouped();
  EXPECT_THAT(problem.shape(TensorRole::Input), ElementsAre(2, 6, 9, 12));
  EXPECT_THAT(problem.shape(TensorRole::Filter), ElementsAre(4, 3, 3, 2));
  EXPECT_THAT(problem.shape(TensorRole::Output), ElementsAre(2, 4, 4, 11));
  EXPECT_EQ(problem.strideInGroup(TensorRole::Input, 'g'), 3 * 9 * 12);
  problem.input.layout = "nhwcg";
  EXPECT_THAT(problem.shape(TensorRole::Input), ElementsAre(2, 9, 12, 3, 2));
  EXPECT_EQ(problem.strideInGroup(TensorRole::Input, 'g'), 1);
  EXPECT_EQ(problem.multiplyAdds(), 2 * 4 * 4 * 11 * 3 * 3 * 2);
}

TEST(ConvProblem, DynamicExtentsShowInTheImagesOnly) {
  ConvProblem problem = grouped();
  problem.dynamicBatch = problem.spatial[1].dynamic = true;
  EXPECT_THAT(problem.staticShape(TensorRole::Output),
              ElementsAre(kDynamic, 4, 4, kDynamic));
  EXPECT_EQ(problem.staticShape(TensorRole::Filter),
            problem.shape(TensorRole::Filter));
}

TEST(ConvProblem, AnOffsetLowersTheAlignment) {
  ConvTensor tensor = {.type = ElementType::F16};
  for (auto [offset, bytes] : {std::pair{0, 16}, {1, 2}, {6, 4}, {64, 16}}) {
    tensor.offset = offset;
    EXPECT_EQ(tensor.firstElementAlignmentBytes(), bytes);
  }
}

TEST(Validate, NamesTheCause) {
  using P = ConvProblem &;
  const std::pair<void (*)(P), const char *> cases[] = {
      {[](P p) { p.inChannels = 10, p.groups = 4; },
       "expected input channels (10) to be a multiple of groups (4)"},
      {[](P p) { p.outChannels = 5; }, "output channels (5) to be a multiple"},
      {[](P p) { p.batch = 0; }, "expected batch (0) to be at least 1"},
      {[](P p) { p.groups = 0; }, "groups (0)"},
      {[](P p) { p.batch = INT64_MAX; }, "to be at most 2^40"},
      {[](P p) { p.spatial.pop_back(); }, "2 or 3 spatial axes"},
      {[](P p) { p.spatial[1].input = 0; }, "input width (0)"},
      {[](P p) { p.spatial[0].stride = 0; }, "height stride (0)"},
      {[](P p) { p.spatial[0].padStart = -1; }, "height padding (-1)"},
      {[](P p) { p.spatial[0].dilation = 5; },
       "filter height (3, with dilation 5) to fit in the padded input height "
       "(9)"},
      {[](P p) { p.spatial[0].input = p.spatial[1].input = kMaxExtent; },
       "batch times input image"},
      {[](P p) { p.spatial[1].padEnd = kMaxExtent / 2; },
       "batch times output image"},
      {[](P p) { p.inChannels = kMaxExtent; }, "filter area times channels"},
      {[](P p) { p.batch = p.inChannels = 1 << 30; }, "x to span at most 2^44"},
      {[](P p) { p.input.strides = {INT64_MAX, 1, 1, 1}; }, "x to span"},
      {[](P p) { p.input.offset = INT64_MAX; }, "x to span"},
      {[](P p) { p.input.offset = -1; }, "offset of x (-1)"},
      {[](P p) { p.input.layout = "nchh"; }, "layout of x ('nchh')"},
      {[](P p) { p.filter.layout = "nchw"; }, "letters 'kcrs'"},
      {[](P p) { p.input.strides = {1, 1}; }, "expected 4 strides for x"},
      {[](P p) { p.input.strides = {1, -1, 1, 1}; }, "axis 'c' has -1"},
      {[](P p) { p.output.strides = {176, 43, 11, 1}; },
       "stride of axis 'k' (43) to be at least 44"},
      {[](P p) { p.input.strides = {648, 108, 12, 1}, p.dynamicBatch = true; },
       "x to be dense, because it has dynamic extents"},
      {[](P p) { p.input.alignmentBytes = 2; }, "alignment of x (2 bytes)"},
      {[](P p) { p.input.alignmentBytes = 12; }, "a power of two"},
  };
  for (auto [spoil, message] : cases) {
    ConvProblem problem = grouped();
    spoil(problem);
    EXPECT_THAT(errorOf(validate(problem)), HasSubstr(message));
  }
}

TEST(Validate, OperandsMayOverlap) {
  ConvProblem problem = grouped();
  problem.input.strides = {0, 0, 1, 1};
  EXPECT_EQ(errorOf(validate(problem)), "");
}

TEST(Validate, AllowsExactlyTheDocumentedTypes) {
  std::vector<std::string> allowed[3];
  for (int code = 0; code < 3 * 9 * 9 * 9; ++code) {
    ConvProblem problem = grouped();
    problem.direction = static_cast<Direction>(code / 729);
    auto [a, b] = problem.operandRoles();
    std::string name;
    for (int rest = code; TensorRole role : {a, b, problem.resultRole()}) {
      problem.tensor(role).type = static_cast<ElementType>(rest % 9);
      name += concat(toString(problem.tensor(role).type), " ");
      rest /= 9;
    }
    if (validate(problem))
      allowed[code / 729].push_back(name);
    problem.tf32 = true;
    EXPECT_EQ(static_cast<bool>(validate(problem)), name == "f32 f32 f32 ");
  }
  std::vector<std::string> expected = {"f32 f32 f32 ", "f16 f16 f16 ",
                                       "f16 f16 f32 ", "bf16 bf16 bf16 ",
                                       "bf16 bf16 f32 "};
  EXPECT_THAT(allowed[1], testing::UnorderedElementsAreArray(expected));
  EXPECT_THAT(allowed[2], testing::UnorderedElementsAreArray(expected));
  expected.emplace_back("i8 i8 i32 ");
  for (auto family : {std::array{"f8E4M3FN ", "f8E5M2 "},
                      std::array{"f8E4M3FNUZ ", "f8E5M2FNUZ "}})
    for (const char *a : family)
      for (const char *b : family)
        expected.push_back(concat(a, b, "f32 "));
  EXPECT_THAT(allowed[0], testing::UnorderedElementsAreArray(expected));
}

//===- TensileTest.cpp - Identifiers and contractions ---------------------===//

#include "TestProblems.h"
#include "nn-mlir/Problem/Contraction.h"

using namespace nnmlir;
using testing::HasSubstr;

static TensileConv example(
    std::string identifier = "ConvolutionForward_NCHW_KCYX_NCHW_spatialDims:2_"
                             "indices:W.H.K.N.Y.X.C") {
  return {
      std::move(identifier), {12, 9, 2, 3, 3, 2, 2, 1, 2, 1, 1, 0}, 2, 3, 5};
}

static ConvProblem exampleProblem(const std::string &flags = "-F 1") {
  return problemOf(
      "conv -n 2 -c 3 -k 5 -H 9 -W 12 -y 3 -x 2 -u 2 -v 3 -j 2 -p 1 "
      "-q 2 --pad_h_end 0 --pad_w_end 1 " +
      flags);
}

TEST(Tensile, ParsesAndPrintsTheWorkedExample) {
  EXPECT_EQ(valueOf(fromTensile(example())), exampleProblem());
  EXPECT_EQ(printTensileLine(valueOf(toTensile(exampleProblem()))),
            example().identifier +
                " --sizes 12,9,2,3,3,2,2,1,2,1,1,0 -n 2 -c 3 -k 5 --type f32");
}

TEST(Tensile, FormatsFollowTheDirection) {
  EXPECT_EQ(
      valueOf(fromTensile(example("ConvolutionBackwardData_NHWC_CKYX_CNHW"))),
      exampleProblem("-F 2 -O NHWC -f CKYX -I CNHW"));
  EXPECT_EQ(valueOf(fromTensile(
                example("ConvolutionBackwardWeights_NHWC_CNHW_CYXK"))),
            exampleProblem("-F 4 -I NHWC -O CNHW -f CYXK"));
  EXPECT_EQ(contractionIndexNames(exampleProblem("-F 4")), "XYCKHWN");
}

TEST(Tensile, AcceptsOldKeys) {
  for (const char *keys :
       {"_filter:3x2x1_stride:2x3x1_dilation:1x2x1_groups:1",
        "_spatial:-1x12_padStart:1x2x0_padEnd:0x-1_ps:0_spatialDims:1"})
    EXPECT_EQ(valueOf(fromTensile(
                  example(concat("ConvolutionForward_NCHW_KCHW_NCHW", keys)))),
              exampleProblem());
  EXPECT_EQ(
      problemOf("ConvolutionForward_NCHW_KCYX_NCHW_spatial:9x8_filter:3x1 "
                "-n 1 -c 2 -k 3 --type bf16"),
      problemOf("convbfp16 -n 1 -c 2 -k 3 -H 9 -W 8 -x 1 -F 1"));
}

TEST(Tensile, NamesWhatItRefuses) {
  const std::pair<const char *, const char *> cases[] = {
      {"_NCHW_KCYX", "a direction and three formats"},
      {"s_NCHW_KCYX_NCHW", "the direction ('ConvolutionForwards')"},
      {"_NCHW_NCHW_NCHW", "weight format ('NCHW')"},
      {"_NCHW_KCYX_HWNC", "activation format ('HWNC')"},
      {"_NCHW_KCZYX_NCHW", "differ in their number of spatial axes"},
      {"_NCDHW_KCZYX_NCDHW",
       "expected 18 sizes for 3 spatial axes, but got 12"},
      {"_NCHW_KCYX_NCHW_size:1", "unknown key 'size'"},
      {"_NCHW_KCYX_NCHW_groups", "expected key:value"},
      {"_NCHW_KCYX_NCHW_groups:2", "multiple of groups (2)"},
      {"_NCHW_KCYX_NCHW_spatialDims:3", "spatialDims (3) to be 2"},
      {"_NCHW_KCYX_NCHW_filter:3x2x2", "expected 2 extents in the key filter"},
      {"_NCHW_KCYX_NCHW_filter:2x3",
       "the key filter gives the height 2, but the size vector gives it 3"},
  };
  for (auto [rest, message] : cases)
    EXPECT_THAT(
        errorOf(fromTensile(example(concat("ConvolutionForward", rest)))),
        HasSubstr(message));
  std::string start = "ConvolutionForward_NCHW_KCYX_NCHW";
  EXPECT_EQ(errorOf(parseProblem(start + " -n 1 -c 1 -k 1")),
            "missing --sizes");
  EXPECT_THAT(errorOf(parseProblem(start + "_spatial:-1x4 -n 1 -c 1 -k 1")),
              HasSubstr("the -1 in the key spatial"));
  EXPECT_THAT(errorOf(parseProblem(start + " -n 1")), HasSubstr("missing -c"));
  for (const char *flags : {"-I WHNC", "--y_offset 1", "--tf32 1",
                            "--x_strides 999,108,12,1", "-c 10 -g 5 -I NCGHW"})
    EXPECT_NE(errorOf(toTensile(exampleProblem(concat("-F 1 ", flags)))), "");
}

TEST(Tensile, PrintsWhatItParses) {
  ProblemDrawer drawer(3);
  for (int i = 0; i < 300; ++i) {
    ConvProblem problem = drawer.plain();
    for (TensorRole role : kTensorRoles) {
      std::string &layout = problem.tensor(role).layout;
      if (int64_t order = drawer.between(0, 2); order == 1)
        std::swap(layout[0], layout[1]);
      else if (order == 2)
        std::rotate(layout.begin() + 1, layout.begin() + 2, layout.end());
    }
    std::string line = printTensileLine(valueOf(toTensile(problem)));
    EXPECT_EQ(problemOf(line), problem) << line;
  }
}

TEST(Contraction, MatchesTheWorkedExample) {
  EXPECT_EQ(
      printContraction(valueOf(toContraction(exampleProblem()))),
      "free W=0 H=1 K=2\n"
      "batch N=3\n"
      "bound Y=4 X=5 C=6\n"
      "A  indices 5,4,0,1,6,3  sizes 2,3,5,4,3,2  strides 2,12,3,24,108,324"
      "  padding (0,5,2,1) and (1,4,12,0)\n"
      "B  indices 5,4,6,2,3  sizes 2,3,3,5,2  strides 1,2,6,18,0\n"
      "D  indices 0,1,2,3  sizes 5,4,5,2  strides 1,5,20,100\n");
}

TEST(Contraction, HasTheStridesOfEachFormat) {
  auto strides = [](const std::string &layout) {
    return valueOf(toContraction(exampleProblem("-F 1 -I " + layout)))
        .a.strides;
  };
  // C, X, Y, W, H, N; then X, Y, W, H, N, C.
  EXPECT_THAT(strides("NHWC"), testing::ElementsAre(1, 6, 36, 9, 72, 324));
  EXPECT_THAT(strides("CNHW"), testing::ElementsAre(2, 12, 3, 24, 108, 216));
}

TEST(Contraction, PadsAnAxisThatHasNoTapIndex) {
  Contraction contraction =
      valueOf(toContraction(exampleProblem("-F 1 -y 1 -q 0 --pad_w_end 0")));
  EXPECT_EQ(contraction.indices.size(), 6U);
  EXPECT_THAT(contraction.a.padding,
              testing::ElementsAre(ContractionPadding{1, -1, 12, 0}));
}

TEST(Contraction, CheckerAllowsAnyNumbering) {
  Contraction given = valueOf(toContraction(exampleProblem()));
  // Y, X, C becomes C, Y, X.
  auto renumber = [](int64_t &index) {
    index = index < 4 ? index : (index - 3) % 3 + 4;
  };
  for (ContractionTensor *tensor : {&given.a, &given.b}) {
    std::ranges::for_each(tensor->indices, renumber);
    for (ContractionPadding &padding : tensor->padding)
      renumber(padding.tapIndex);
  }
  EXPECT_EQ(errorOf(checkContraction(given, example())), "");
}

TEST(Contraction, AgreesWithItsIdentifierWhereverAnAxisOfExtentOneLies) {
  ConvProblem plain = problemOf("conv -n 1 -c 6 -k 8 -g 2 -F 1"), other = plain;
  other.tensor(TensorRole::Output).layout.insert(0, "g");
  EXPECT_EQ(valueOf(toContraction(other)), valueOf(toContraction(plain)));
  EXPECT_EQ(errorOf(checkContraction(valueOf(toContraction(other)),
                                     valueOf(toTensile(other)))),
            "");
}

TEST(Contraction, CheckerNamesTheFirstMismatch) {
  using C = Contraction &;
  const std::pair<void (*)(C), const char *> cases[] = {
      {[](C c) { c.indices.pop_back(); }, "expected 7 indices, but got 6"},
      {[](C c) { c.b.sizes.pop_back(); },
       "expected B to have 5 axes, but it has 4"},
      {[](C c) { c.a.strides[3] = 12, c.d.sizes[0] = 1; },
       "expected axis 3 (H) of A to have stride 24, but it has 12"},
      {[](C c) { c.d.sizes[0] = 4; },
       "expected axis 0 (W) of D to have size 5, but it has 4"},
      {[](C c) { std::swap(c.b.indices[1], c.b.indices[2]); },
       "expected axis 1 (Y) of B to have index 4, but it has 6"},
      {[](C c) { c.a.indices[1] = 5; },
       "axis 1 (Y) of A has index 5, which is another axis's"},
      {[](C c) { c.a.indices[0] = 7; },
       "axis 0 (X) of A has index 7, which does not exist"},
      {[](C c) { c.indices[3].kind = ContractionIndex::Kind::Free; },
       "expected the index of axis 5 (N) of A to be batch, but it is free"},
      {[](C c) { c.a.padding.pop_back(); },
       "expected the padding of A to be (0,5,2,1) and (1,4,12,0), but it is "
       "(0,5,2,1)"},
  };
  for (auto [spoil, message] : cases) {
    Contraction given = valueOf(toContraction(exampleProblem()));
    spoil(given);
    EXPECT_EQ(errorOf(checkContraction(given, example())), message);
  }
}

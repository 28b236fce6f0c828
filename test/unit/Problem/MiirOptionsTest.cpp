//===- MiirOptionsTest.cpp - The option strings of Miir hosts -------------===//

#include "nn-mlir/Problem/MiirOptions.h"

#include "TestProblems.h"

using namespace nnmlir;
using testing::ElementsAre;
using testing::HasSubstr;

/// A later key overrides an earlier one.
static std::string with(std::string_view keys) {
  return concat(
      " --x2 1 --operation conv2d --kernel_id 0 --num_cu 110 --arch "
      "amdgcn-amd-amdhsa:gfx90a:sramecc+:xnack- --groupsize 2 --fil_layout "
      "GNHWC "
      "--fil_type fp16 --in_layout NHWGC --out_layout NGCHW --in_type fp16 "
      "--out_type fp16 --batchsize 5 --in_channels 6 --out_channels 8 --in_h "
      "14 "
      "--in_w 17 --out_h 7 --out_w 11 --fil_h 3 --fil_w 7 --dilation_h 1 "
      "--dilation_w 2 --conv_stride_h 2 --conv_stride_w 1 --padding_h 1 "
      "--padding_w 3 --kernel_name igemm0 ",
      keys);
}

TEST(MiirOptions, ReadsEveryKey) {
  MiirOptions options = valueOf(parseMiirOptions(
      with("--operation conv2d_bwd_weight --kernel_id 1 --perf_config 1,2")));
  EXPECT_EQ(options.request.problem,
            problemOf("convfp16 -n 5 -c 6 -k 8 -g 2 -H 14 -W 17 -y 3 -x 7 -j 2 "
                      "-u 2 -p 1 -q 3 -I NHWGC -f GNHWC -O NGCHW -F 4"));
  EXPECT_EQ(options.request.target, "gfx90a:sramecc+:xnack-");
  EXPECT_EQ(options.request.kernelName, "igemm0");
  EXPECT_EQ(options.matrixCores, 1);
  EXPECT_EQ(options.kernelId, 1);
  EXPECT_EQ(options.computeUnits, 110);
  EXPECT_EQ(options.perfConfig, "1,2");
  EXPECT_EQ(problemOf(with("--operation conv_bwd_data")).direction,
            Direction::BackwardData);
  EXPECT_EQ(problemOf(with("--out_type fp32")).output.type, ElementType::F32);
}

TEST(MiirOptions, TakesTheOutputAsGivenWhereTheHostRewrites) {
  // Stride 2 on 4 rows arrives as stride 1, since the output is 1.
  EXPECT_EQ(
      problemOf(with("--in_h 4 --out_h 1 --conv_stride_h 1 --padding_h 0"))
          .spatial[0],
      (SpatialAxis{4, 3, 1, 1, 0, -1}));
  // "Same" padding, of which only the leading part is sent.
  EXPECT_EQ(problemOf(with("--padding_h 0")).spatial[0],
            (SpatialAxis{14, 3, 2, 1, 0, 1}));
}

TEST(MiirOptions, LeavesUnknownKeysToTheCaller) {
  EXPECT_THAT(valueOf(parseMiirOptions(with("--padding_h_l 2"))).unknownKeys,
              ElementsAre("--padding_h_l"));
  EXPECT_EQ(errorOf(parseProblem(with("--padding_h_l 2"))),
            "unknown flag '--padding_h_l'");
}

TEST(MiirOptions, NamesWhatItRefuses) {
  EXPECT_EQ(errorOf(parseProblem("--operation conv2d")), "missing --arch");
  const std::pair<const char *, const char *> cases[] = {
      {"--operation gemm", "--operation ('gemm')"},
      {"--arch sm_90", "to name an AMD chip"},
      {"--out_h 9", "expected --out_h (9) to be 7"},
      {"--in_layout NGCDHW", "--in_layout ('NGCDHW')"},
      {"--in_layout NGCHWc", "--in_layout ('NGCHWc')"},
      {"--in_type fp64", "unsupported --in_type 'fp64'"},
      {"--in_type bf16", "unsupported types bf16 x f16 -> f16"},
      {"--conv_stride_w 0", "--conv_stride_w (0)"},
      {"--groupsize 4", "multiple of groups (4)"},
      {"--x2", "expected a value after '--x2'"},
  };
  for (auto [keys, message] : cases)
    EXPECT_THAT(errorOf(parseProblem(with(keys))), HasSubstr(message));
}

//===- MiirTest.cpp - The Miir libraries, as a host sees them -------------===//

#include "../Problem/TestProblems.h"
#include "Host.h"

#include "llvm/Support/CommandLine.h"

using namespace nnmlir;
using namespace nnmlir::host;
using enum ElementType;

static const std::array<std::string, 3> kChannelsFirst = {"GNCHW", "NGCHW",
                                                          "NGCHW"};

/// Its reduction is long enough to split.
static Conv longWeightGradient() {
  return {.operation = BackwardWeight, .n = 8, .h = 20, .w = 20};
}

class EveryHost : public testing::TestWithParam<Generation> {};
INSTANTIATE_TEST_SUITE_P(Miir, EveryHost,
                         testing::Values(Generation{45, 5}, Generation{52, 5},
                                         Generation{54, 5}, Generation{54, 6}));

TEST_P(EveryHost, RunsEachDirection) {
  for (Operation operation : {Forward, BackwardData, BackwardWeight}) {
    run(GetParam(), {.operation = operation, .g = 2});
    // No tap reaches the last row of dx.
    run(GetParam(), {.operation = operation,
                     .chip = "gfx906",
                     .xdlops = false,
                     .type = F32,
                     .layouts = kChannelsFirst,
                     .h = 14,
                     .stride = 2,
                     .padding = 0});
  }
}

TEST_P(EveryHost, SplitsAWeightGradientOnlyForBarePointers) {
  Conv conv = longWeightGradient();
  EXPECT_EQ(run(GetParam(), conv), GetParam().version == 6 ? 2 : 1);
  conv.chip = "gfx1030";
  conv.xdlops = false;
  EXPECT_EQ(run(GetParam(), conv), 1);
}

/// A pack of groups, or a box of channels, has more sums than the filter.
TEST(Miir, TheWorkspaceHoldsEverySumOfATile) {
  Conv packed = longWeightGradient();
  packed.computeUnits = 110;
  Conv boxed = packed;
  packed.g = 16;
  packed.c = packed.k = 64;
  packed.x = 3;
  boxed.layouts = kChannelsFirst;
  boxed.c = 56;
  boxed.k = 32;
  boxed.h = boxed.w = 24;
  boxed.x = 3;
  for (const Conv &conv : {packed, boxed})
    EXPECT_EQ(run({54, 6}, conv), 2);
}

/// Its GEMM is that of a forward pass whose filter is dy, which could be
/// packed.
TEST(Miir, RunsAWeightGradientWithNoMorePixelsThanTaps) {
  for (int64_t side : {2, 3}) {
    Conv conv = {.operation = BackwardWeight,
                 .chip = "gfx942",
                 .computeUnits = 8,
                 .n = 128,
                 .c = 128,
                 .k = 128,
                 .h = side,
                 .w = side,
                 .x = 3};
    run({54, 6}, conv);
    conv.layouts = kChannelsFirst;
    run({54, 6}, conv);
  }
}

TEST(Miir, RunsAwkwardProblems) {
  const Conv cases[] = {
      {.chip = "gfx942", .type = BF16, .layouts = {"GCHWN", "CHWGN", "NGCHW"}},
      {.chip = "gfx1030",
       .xdlops = false,
       .type = I8,
       .y = 1,
       .x = 7,
       .padding = 3},
      {.chip = "gfx908", .type = I8},
      {.chip = "gfx950", .stride = 2, .dilation = 2},
      {.chip = "gfx1100", .g = 16, .k = 16},
      {.operation = BackwardWeight,
       .chip = "gfx1201",
       .n = 8,
       .g = 16,
       .k = 16},
      // The stride arrives as 1.
      {.operation = BackwardData,
       .type = F32,
       .h = 4,
       .w = 4,
       .x = 3,
       .stride = 2,
       .padding = 0},
      // Most of dx is zero.
      {.operation = BackwardData, .y = 1, .x = 1, .stride = 3, .padding = 0},
      // Chips that have matrix instructions, without them.
      {.xdlops = false},
      {.chip = "gfx908", .xdlops = false, .type = F32},
      {.chip = "gfx1201", .xdlops = false, .type = I8},
  };
  for (int version : {5, 6})
    for (const Conv &conv : cases)
      run({54, version}, conv);
}

TEST(Miir, UsesMatrixInstructionsOnlyOnRequest) {
  auto hasMfma = [](const Conv &conv) {
    // The upper half of the first word of v_mfma_f32_16x16x16f16.
    std::string binary = Library::get(6).binary(conv.options());
    for (size_t at = 2; at < binary.size(); at += 4)
      if (binary.compare(at, 2, "\xCD\xD3") == 0)
        return true;
    return false;
  };
  EXPECT_TRUE(hasMfma({.xdlops = true}));
  EXPECT_FALSE(hasMfma({.xdlops = false}));
}

TEST(Miir, KeepsTilesWithoutMatrixInstructions) {
  Conv conv = {.xdlops = false, .n = 64, .c = 64, .k = 64, .h = 32, .w = 32};
  // A workgroup takes 64 of the 64 x 32 x 33 pixels.
  conv.perfConfig = "256,64,64,8,2,2";
  EXPECT_EQ(Library::get(6).launchSize(conv.options()),
            (std::array<size_t, 2>{size_t{32} * 33 * 256, 256}));
}

TEST(Miir, TunesOverASmallSetThatHoldsTheDefault) {
  const Library &miir = Library::get(6);
  for (Conv conv :
       {longWeightGradient(), Conv{.chip = "gfx906", .xdlops = false},
        Conv{.chip = "gfx1030", .xdlops = false, .g = 16, .k = 16}}) {
    SCOPED_TRACE(conv.options());
    std::string best = miir.binary(conv.options());
    int workspace = miir.workspaceSize(miir.open(conv.options()).get());
    std::array defaultSize = miir.launchSize(conv.options());
    std::map<std::array<size_t, 2>, std::vector<std::string>> byLaunchSize;
    int accepted = 0;
    std::string start = conv.options() + " --perf_config ";
    for (const std::string &value : tuningValues(conv)) {
      // Of the fields that choose nothing, one setting stands for all four.
      if (!value.ends_with(conv.xdlops ? ",1,1" : ",2,2") ||
          !miir.accepts(start + value))
        continue;
      accepted += 4;
      byLaunchSize[miir.launchSize(start + value)].push_back(value);
      EXPECT_EQ(miir.workspaceSize(miir.open(start + value).get()), workspace);
    }
    EXPECT_LE(accepted, 576);
    EXPECT_GT(byLaunchSize.size(), 1U);
    EXPECT_TRUE(std::ranges::any_of(byLaunchSize[defaultSize],
                                    [&](const std::string &value) {
                                      return miir.binary(start + value) == best;
                                    }));
    for (const auto &[size, values] : byLaunchSize) {
      conv.perfConfig = values.back();
      run({54, 6}, conv);
    }
  }
}

TEST(Miir, AHostsValueReachesADefaultWhoseSideIsNoPowerOfTwo) {
  const Library &miir = Library::get(6);
  Conv conv = {.n = 256,
               .c = 384,
               .k = 96,
               .h = 56,
               .w = 56,
               .y = 1,
               .x = 1,
               .padding = 0};
  std::string best = miir.binary(conv.options()),
              start = conv.options() + " --perf_config ";
  EXPECT_TRUE(
      std::ranges::any_of(tuningValues(conv), [&](const std::string &value) {
        return value.ends_with(",1,1") && miir.accepts(start + value) &&
               miir.binary(start + value) == best;
      }));
}

TEST(Miir, ReadsTuningValuesAsChannelsThenPixels) {
  Conv conv = {.n = 64,
               .c = 64,
               .k = 64,
               .h = 32,
               .w = 32,
               .x = 3,
               .perfConfig = "64,256,8,64,64,4,1,1"};
  // Workgroups of 256 threads each take 256 pixels.
  EXPECT_EQ(Library::get(6).launchSize(conv.options()),
            (std::array<size_t, 2>{64 * 32 * 32, 256}));
}

TEST(Miir, TakesTheNearestScheduleForAValueStoredByRocMlir) {
  const Library &miir = Library::get(6);
  // Our tile of that size takes shorter steps.
  Conv forward = {.chip = "gfx906:sramecc+:xnack-",
                  .xdlops = false,
                  .computeUnits = 60,
                  .type = F32,
                  .layouts = kChannelsFirst,
                  .n = 256,
                  .c = 128,
                  .k = 128,
                  .h = 56,
                  .w = 56,
                  .x = 3,
                  .stride = 2,
                  .perfConfig = "256,128,128,8,2,2"};
  EXPECT_EQ(miir.launchSize(forward.options()),
            (std::array<size_t, 2>{size_t{256} * 28 * 28 / 128 * 256, 256}));

  // Ours has four waves where this one has two.
  Conv gradient = {.operation = BackwardWeight,
                   .chip = "gfx908:sramecc+:xnack-",
                   .computeUnits = 120,
                   .type = F32,
                   .layouts = kChannelsFirst,
                   .n = 256,
                   .c = 64,
                   .k = 64,
                   .h = 56,
                   .w = 56,
                   .y = 1,
                   .x = 1,
                   .padding = 0};
  std::string start = gradient.options() + " --perf_config ";
  EXPECT_TRUE(Library::get(5).accepts(start + "64,64,8,32,64,4,1,1"));
  EXPECT_TRUE(miir.binary(start + "64,64,8,32,64,4,1,1") ==
              miir.binary(start + "64,64,8,32,32,4,1,1"));
  EXPECT_FALSE(miir.accepts(start + "64,64,8,64,64,4,1,1"));
}

TEST(Miir, FitsTheScheduleToTheComputeUnits) {
  Conv conv = longWeightGradient();
  conv.n = 256;
  size_t onMany = Library::get(6).launchSize(conv.options())[0];
  conv.computeUnits = 4;
  EXPECT_LT(Library::get(6).launchSize(conv.options())[0], onMany);
}

class EachLibrary : public testing::TestWithParam<int> {
protected:
  const Library &miir = Library::get(GetParam());
  std::string options = Conv().options();
  size_t global = 1, local = 1, size = 1;
};
INSTANTIATE_TEST_SUITE_P(Miir, EachLibrary, testing::Values(5, 6));

TEST_P(EachLibrary, AnswersANullHandle) {
  EXPECT_EQ(miir.create(nullptr), nullptr);
  EXPECT_EQ(miir.kernelCount(nullptr), -1);
  EXPECT_EQ(miir.workspaceSize(nullptr), 0);
  for (MiirStatus status :
       {miir.lowerTuning(nullptr), miir.executionDims(nullptr, &global, &local),
        miir.lowerBin(nullptr), miir.bufferGet(nullptr, nullptr, &size),
        miir.destroy(nullptr), miir.lowerCpp(nullptr)})
    EXPECT_EQ(status, MIIR_INVALID_PARAM);
}

TEST_P(EachLibrary, AnswersCallsOutOfOrder) {
  Library::Handle owner = miir.open(options + " --unknown_key 1");
  MiirHandle handle = owner.get();
  EXPECT_EQ(miir.executionDims(handle, &global, &local), MIIR_INVALID_MODULE);
  EXPECT_EQ(miir.bufferGet(handle, nullptr, &size), MIIR_INVALID_MODULE);
  EXPECT_EQ(miir.lowerCpp(handle), MIIR_BUILD_FAILURE);
  for (auto emit : miir.emitters)
    EXPECT_STREQ(emit(handle), "");

  EXPECT_EQ(miir.lowerBin(handle), MIIR_SUCCESS);
  EXPECT_EQ(miir.executionDims(handle, &global, &local), MIIR_SUCCESS);
  EXPECT_EQ((std::array{global, local}), miir.launchSize(options));
  EXPECT_EQ(miir.executionDims(handle, nullptr, &local), MIIR_INVALID_PARAM);
  EXPECT_EQ(miir.executionDims(handle, &global, nullptr), MIIR_INVALID_PARAM);
  EXPECT_EQ(miir.bufferGet(handle, nullptr, nullptr), MIIR_INVALID_PARAM);
  std::string expected = miir.binary(options), code(expected.size(), 0);
  EXPECT_EQ(miir.bufferGet(handle, code.data(), nullptr), MIIR_SUCCESS);
  EXPECT_TRUE(code == expected);
}

TEST_P(EachLibrary, ReportsAMisfitFromEveryCall) {
  for (const char *misfit :
       {" --kernel_id 1", " --perf_config 256,4,1,4,128,8,0,0",
        " --perf_config 64,32,32,8,2,2", " --perf_config v2:64,64",
        " --perf_config 16,16,4611686018427387904,16,16,4,1,1"}) {
    SCOPED_TRACE(misfit);
    Library::Handle handle = miir.open(options + misfit);
    EXPECT_EQ(miir.lowerTuning(handle.get()), MIIR_BUILD_FAILURE);
    EXPECT_EQ(miir.executionDims(handle.get(), &global, &local),
              MIIR_INVALID_MODULE);
    EXPECT_EQ(miir.lowerBin(handle.get()), MIIR_BUILD_FAILURE);
    EXPECT_EQ(miir.bufferGet(handle.get(), nullptr, &size), MIIR_BUILD_FAILURE);
    EXPECT_EQ(size, 0U);
  }
}

TEST_P(EachLibrary, RefusesQuietly) {
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  EXPECT_EQ(miir.create(""), nullptr);
  for (const char *keys :
       {" --in_layout NGCDHW", " --in_layout NGCHWc", " --in_type fp64",
        " --in_type i8x4", " --arch gfx803", " --arch gfx900", " --arch sm_90",
        " --out_h 99", " --batchsize 0", " --x2", " --kernel_name a'b",
        " --kernel_name a#b", " --kernel_name ../a",
        " --in_type fp8 --fil_type fp8 --out_type fp32"})
    EXPECT_EQ(miir.open(options + keys), nullptr) << keys;
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "");
}

/// The emulator keeps this program's LLVM in use. Were it shared with the
/// library, lld would reset the option.
TEST_P(EachLibrary, LeavesTheHostsLlvmAlone) {
  static llvm::cl::opt<int> option("miir-host-option", llvm::cl::init(1));
  option = 2;
  run({54, GetParam()}, {});
  EXPECT_EQ(option.getValue(), 2);
}

//===- ClangTest.cpp - Kernels compiled by clang, against the host --------===//

#include "Expect.h"
#include "Kernels/Formulas.h"

#include <random>

namespace nnmlir::kit {
namespace {

using formulas::u64;

struct Formula {
  const char *text;
  u64 (*evaluate)(const u64 *operands);
};

#define X(...)                                                                 \
  {#__VA_ARGS__, [](const u64 *in) { return NN_EVALUATE(in, __VA_ARGS__); }},
const Formula kFormulas[] = {NN_FORMULAS(X)};
#undef X
constexpr size_t kFormulaCount = std::size(kFormulas);

/// Noise, small numbers, and the edges of integers and of floats.
u64 drawOperand(std::mt19937_64 &random) {
  constexpr uint32_t kEdges[] = {
      0,          1,          0xffffffff, 0x80000000, 0x7fffffff, 0x7f800000,
      0xff800000, 0x7f7fffff, 0x00800000, 0x3f800000, 0x7ff00000, 0x7c00fc00,
      0x477ff000, 0x33000000, 0x8000ffff, 0x00100000};
  auto word = [&]() -> u64 {
    switch (random() % 5) {
    case 0:
      return kEdges[random() % std::size(kEdges)];
    case 1:
      return uint32_t(int32_t(random()) >> random() % 32);
    case 2:
      return (random() & 0x87ffffff) + 0x3c000000;
    default:
      return uint32_t(random());
    }
  };
  u64 high = word();
  return high << 32 | word();
}

void checkFormulas(const std::string &chip,
                   const std::vector<std::string> &flags) {
  constexpr uint32_t kSamples = 480;
  Result<std::string> binary = compile("Formulas.gpu.cpp", chip, flags);
  ASSERT_OK(binary);
  std::mt19937_64 random(1);
  std::vector<u64> operands(3 * kFormulaCount * kSamples);
  for (u64 &operand : operands)
    operand = drawOperand(random);

  // 80 leaves the last wave partly empty.
  for (auto [kernel, block] : {std::pair{"perLane", 80U}, {"perWave", 1U}}) {
    auto device = createEmulator(chip);
    ASSERT_OK(device);
    Result<DeviceAddress> in = upload(**device, operands);
    Result<DeviceAddress> out =
        (*device)->allocate(8 * kFormulaCount * kSamples);
    ASSERT_OK(launch(**device, *binary, kernel,
                     {{kSamples / block, 1, 1}, {block, 1, 1}},
                     pack(*in, *out)));
    auto results = download<u64>(**device, *out, kFormulaCount * kSamples);
    for (size_t formula = 0; formula < kFormulaCount; ++formula)
      for (size_t i = formula; i < results->size(); i += kFormulaCount) {
        const u64 *abc = &operands[3 * i];
        u64 expected = kFormulas[formula].evaluate(abc);
        if ((*results)[i] == expected)
          continue;
        ADD_FAILURE() << concat(kernel, ": ", kFormulas[formula].text, " of ",
                                std::hex, abc[0], ", ", abc[1], ", ", abc[2],
                                " is ", expected, ", not ", (*results)[i]);
        break;
      }
  }
}

void checkMatmul(const std::string &target,
                 const std::vector<std::string> &flags) {
  Result<std::string> binary = compile("Matmul.gpu.cpp", target, flags);
  ASSERT_OK(binary);
  auto device = createEmulator(target);
  ASSERT_OK(device);
  Matmul matmul(150, 133, 96);
  Result<std::vector<float>> c = matmul.run(**device, *binary);
  ASSERT_OK(c);
  EXPECT_OK(matmul.check(*c));
}

class Clang : public testing::TestWithParam<const char *> {
protected:
  void SetUp() override {
    if (!hasClang())
      GTEST_SKIP() << "clang is not installed beside LLVM";
  }
};

auto nameOfTarget(const testing::TestParamInfo<const char *> &info) {
  std::string name;
  for (char c : std::string_view(info.param))
    name += c == ':'   ? "_"
            : c == '+' ? "On"
            : c == '-' ? "Off"
                       : std::string(1, c);
  return name;
}

TEST_P(Clang, FormulasMatchTheHost) { checkFormulas(GetParam(), {"-O2"}); }
TEST_P(Clang, MatmulIsExact) { checkMatmul(GetParam(), {"-O2"}); }
INSTANTIATE_TEST_SUITE_P(Chips, Clang, testing::ValuesIn(kChips), nameOfTarget);

/// Without optimisation, kernels use a stack, calls, spills and flat pointers.
class Unoptimised : public Clang {};
TEST_P(Unoptimised, FormulasMatchTheHost) {
  checkFormulas(GetParam(), {"-O0"});
}
INSTANTIATE_TEST_SUITE_P(Chips, Unoptimised,
                         testing::Values("gfx908", "gfx1201"), nameOfTarget);

class Sibling : public Clang {};
TEST_P(Sibling, FormulasMatchTheHost) { checkFormulas(GetParam(), {"-O2"}); }
INSTANTIATE_TEST_SUITE_P(Chips, Sibling,
                         testing::Values("gfx906:sramecc-:xnack-", "gfx1151"),
                         nameOfTarget);

class CodeObjectVersions : public Clang {};
TEST_P(CodeObjectVersions, AllRun) {
  for (const char *version : {"4", "5", "6"})
    checkMatmul(GetParam(), {"-O2", concat("-mcode-object-version=", version)});
}
INSTANTIATE_TEST_SUITE_P(Chips, CodeObjectVersions,
                         testing::Values("gfx90a:sramecc+:xnack+", "gfx1200"),
                         nameOfTarget);

} // namespace
} // namespace nnmlir::kit

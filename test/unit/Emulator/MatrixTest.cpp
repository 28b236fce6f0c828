//===- MatrixTest.cpp - Layouts and number formats of MFMA and WMMA -------===//

#include "Expect.h"
#include "Numbers.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>
#include <map>
#include <random>
#include <regex>

namespace nnmlir::kit {
namespace {

/// An operand's words, register after register.
using Words = std::vector<uint32_t>;

/// Runs `mnemonic D, A, B, C modifiers` in one wave, and gives D.
Result<Words> multiply(const std::string &chip, const std::string &mnemonic,
                       const std::array<Words, 3> &operands,
                       const std::string &modifiers = "") {
  unsigned lanes = waveSize(chip);
  auto name = [&](char file, unsigned first, const Words &words) {
    return concat(file, '[', first, ':', first + words.size() / lanes - 1, ']');
  };
  std::string body = "v_mov_b32 v2, v1\n";
  std::string advance = concat(lanes == 64 ? "v_add_u32" : "v_add_nc_u32",
                               " v2, ", 4 * lanes, ", v2\n");
  Words input;
  for (unsigned i = 0; i < 3; ++i) {
    input.insert(input.end(), operands[i].begin(), operands[i].end());
    for (size_t reg = 0; reg < operands[i].size() / lanes; ++reg)
      body += concat("global_load_dword v", 8 + 8 * i + reg, ", v2, s[4:5]\n",
                     advance);
  }
  body += "s_waitcnt vmcnt(0)\n v_mov_b32 v2, v1\n";

  // gfx908 can accumulate only in the second register file.
  bool usesAgprs = lanes == 64;
  size_t resultCount = operands[2].size() / lanes;
  std::string sums =
      usesAgprs ? name('a', 0, operands[2]) : name('v', 24, operands[2]);
  for (size_t reg = 0; usesAgprs && reg < resultCount; ++reg)
    body += concat("v_accvgpr_write_b32 a", reg, ", v", 24 + reg, '\n');
  body += concat(mnemonic, ' ', sums, ", ", name('v', 8, operands[0]), ", ",
                 name('v', 16, operands[1]), ", ", sums, ' ', modifiers, '\n');
  for (size_t reg = 0; reg < resultCount; ++reg) {
    if (usesAgprs)
      body += concat("v_accvgpr_read_b32 v", 24 + reg, ", a", reg, '\n');
    body += concat("global_store_dword v2, v", 24 + reg, ", s[6:7]\n", advance);
  }
  return probe(chip, body, lanes, input, operands[2].size());
}

/// One element in one lane: a cell of the published tables.
struct Place {
  unsigned word, bit, width, row, column;
};
/// By instruction, and then by "A", "B" or "CD".
using Layouts =
    std::map<std::string, std::map<std::string, std::vector<Place>>>;

Layouts parseLayouts(llvm::StringRef csv) {
  Layouts layouts;
  auto number = [](llvm::StringRef text) {
    return unsigned(std::stoi(text.str()));
  };
  for (llvm::StringRef line :
       llvm::split(csv.split('\n').second.trim(), '\n')) {
    auto cells = llvm::to_vector(llvm::split(line, ','));
    auto rows = llvm::to_vector(llvm::split(cells[5], ' '));
    auto columns = llvm::to_vector(llvm::split(cells[6], ' '));
    for (unsigned lane = 0; lane < rows.size(); ++lane)
      layouts[cells[0].str()][cells[1].str()].push_back(
          {number(cells[2]) * unsigned(rows.size()) + lane, number(cells[3]),
           number(cells[4]), number(rows[lane]), number(columns[lane])});
  }
  return layouts;
}

using Values = std::array<std::array<int, 32>, 32>;

Words place(const Values &values, const std::vector<Place> &places,
            const llvm::fltSemantics *format) {
  Words words;
  for (auto [word, bit, width, row, column] : places) {
    words.resize(std::max<size_t>(words.size(), word + 1));
    words[word] |= (encode(values[row][column], format) & ~0U >> (32 - width))
                   << bit;
  }
  return words;
}

class Layout : public testing::TestWithParam<const char *> {};

TEST_P(Layout, MatchesAmdsTables) {
  const char *data = std::getenv("NN_TEST_DATA");
  if (!data)
    GTEST_SKIP() << "NN_TEST_DATA is not set";
  // gfx950 has no table, but it has all of gfx942's instructions.
  std::string chip = GetParam();
  Result<std::string> csv =
      readFile(concat(data, "/amd-matrix-layouts/",
                      chip == "gfx950" ? "gfx942" : chip, ".csv"));
  ASSERT_OK(csv);
  Layouts layouts = parseLayouts(*csv);
  ASSERT_GE(layouts.size(), 5U);

  std::mt19937 random(1);
  for (auto &[mnemonic, layout] : layouts) {
    std::smatch parts;
    ASSERT_TRUE(std::regex_search(
        mnemonic, parts, std::regex(R"(a_(\w+?)_\d+x\d+x(\d+)_?([a-z]+\d+))")));
    const auto *resultFormat = floatFormat(parts.str(1), false);
    const auto *inputFormat = floatFormat(parts.str(3), chip == "gfx942");
    int depth = std::stoi(parts.str(2));

    // Small enough for bf16 sums to be exact.
    Values a, b, c;
    for (Values *values : {&a, &b, &c})
      for (auto &row : *values)
        for (int &value : row)
          value = int(random() % 7) - 3;
    Values d = c;
    for (int m = 0; m < 32; ++m)
      for (int n = 0; n < 32; ++n)
        for (int k = 0; k < depth; ++k)
          d[m][n] += a[m][k] * b[k][n];

    Result<Words> result = multiply(
        chip, mnemonic,
        {place(a, layout["A"], inputFormat), place(b, layout["B"], inputFormat),
         place(c, layout["CD"], resultFormat)},
        parts.str(3) == "iu8" ? "neg_lo:[1,1,0]" : "");
    ASSERT_OK(result) << mnemonic;
    EXPECT_EQ(*result, place(d, layout["CD"], resultFormat)) << mnemonic;
  }
}

INSTANTIATE_TEST_SUITE_P(Chips, Layout,
                         testing::Values("gfx908", "gfx90a", "gfx942", "gfx950",
                                         "gfx1100", "gfx1201"),
                         [](const auto &info) { return info.param; });

/// The first word of D, where every word of A is `a` and of B is `b`, and C is
/// 0.
uint32_t uniformProduct(const std::string &chip, const std::string &mnemonic,
                        size_t operandWords, uint32_t a, uint32_t b,
                        const std::string &modifiers = "") {
  size_t count = operandWords * waveSize(chip);
  Result<Words> d =
      multiply(chip, mnemonic, {Words(count, a), Words(count, b), Words(256)},
               modifiers);
  EXPECT_OK(d);
  return d ? d->front() : 0;
}

TEST(MatrixFormats, EveryEightBitFloat) {
  for (std::string chip : {"gfx942", "gfx950"})
    for (std::string type : {"fp8", "bf8"})
      for (unsigned first = 0; first < 256; first += 32) {
        // Column n of B has one code, at k = 0, and A is all ones.
        const llvm::fltSemantics &format = *floatFormat(type, chip == "gfx942");
        Words b(128);
        for (unsigned n = 0; n < 32; ++n)
          b[n] = first + n;
        Result<Words> d = multiply(
            chip, concat("v_mfma_f32_32x32x16_", type, '_', type),
            {Words(128, encode(1, &format) * 0x01010101), b, Words(1024)});
        ASSERT_OK(d);
        for (unsigned n = 0; n < 32; ++n)
          EXPECT_THAT(
              std::bit_cast<float>((*d)[n]),
              testing::NanSensitiveFloatEq(
                  llvm::APFloat(format, llvm::APInt(8, b[n])).convertToFloat()))
              << chip << ' ' << type << ' ' << b[n];
      }
}

TEST(MatrixFormats, Xf32KeepsTenBits) {
  auto bits = [](float value) { return std::bit_cast<uint32_t>(value); };
  EXPECT_EQ(uniformProduct("gfx942", "v_mfma_f32_16x16x8_xf32", 2,
                           bits(0x1.007ffep0F), bits(1)),
            bits(8 * 0x1.004p0F));
}

TEST(MatrixFormats, OnlyGfx90aFlushesDenormals) {
  auto product = [](const char *chip) {
    return std::bit_cast<float>(uniformProduct(chip, "v_mfma_f32_16x16x16f16",
                                               2, 0x00010001, 0x3c003c00));
  };
  EXPECT_EQ(product("gfx90a"), 0);
  EXPECT_EQ(product("gfx908"), 16 * 0x1p-24F);
}

TEST(MatrixFormats, WmmaBytesAreSignedOnRequest) {
  auto product = [](const char *signs) {
    return int32_t(uniformProduct("gfx1201", "v_wmma_i32_16x16x16_iu8", 2, ~0U,
                                  0xfefefefe, signs));
  };
  EXPECT_EQ(product(""), 16 * 255 * 254);
  EXPECT_EQ(product("neg_lo:[1,0,0]"), 16 * -1 * 254);
  EXPECT_EQ(product("neg_lo:[0,1,0]"), 16 * 255 * -2);
}

} // namespace
} // namespace nnmlir::kit

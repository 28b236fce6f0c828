//===- InstructionTest.cpp - Register layouts against the vendors' --------===//

#include "nn-mlir/Target/Chip.h"

#include <fstream>
#include <gtest/gtest.h>
#include <map>
#include <set>

using namespace nnmlir;
using Form = Instruction::Form;

/// A row and a column.
using Place = std::pair<int64_t, int64_t>;
/// By slot, then by lane.
using Layout = std::vector<std::vector<Place>>;

template <typename PlaceOf>
static Layout tabulate(int64_t slots, int64_t lanes, PlaceOf placeOf) {
  Layout layout(slots);
  for (int64_t slot = 0; slot < slots; ++slot)
    for (int64_t lane = 0; lane < lanes; ++lane)
      layout[slot].push_back(placeOf(slot, lane));
  return layout;
}

static Layout layoutOf(const Fragment &fragment) {
  return tabulate(
      fragment.rowOfSlot.size(), fragment.rowOfLane.size(),
      [&](int64_t slot, int64_t lane) {
        return Place(fragment.rowOfLane(lane) + fragment.rowOfSlot(slot),
                     fragment.columnOfLane(lane) + fragment.columnOfSlot(slot));
      });
}

/// How many times the lanes hold each element, or 0 if that varies.
static int copiesHeld(const Fragment &fragment, int64_t rows, int64_t columns) {
  std::map<Place, int> counts;
  for (const std::vector<Place> &slot : layoutOf(fragment))
    for (Place place : slot)
      ++counts[place];
  int copies = counts.begin()->second;
  for (auto [place, count] : counts)
    if (count != copies || place.first >= rows || place.second >= columns)
      return 0;
  return std::ssize(counts) == rows * columns ? copies : 0;
}

TEST(Instruction, HoldsEachSumOnceAndEachOperandEvenly) {
  for (const Chip &chip : allChips())
    for (const Instruction &row : chip.instructions) {
      SCOPED_TRACE(concat(chip.name, " ", row.name));
      EXPECT_EQ(chip.findInstruction(row.name), &row);
      EXPECT_GT(row.rate, 0);
      EXPECT_EQ(copiesHeld(row.c, row.m, row.n), 1);
      EXPECT_EQ(row.lanes(), chip.waveSize * (row.form == Form::Wgmma ? 4 : 1));
      if (row.form == Form::Wgmma)
        continue;
      EXPECT_GT(copiesHeld(row.a, row.m, row.k), 0);
      EXPECT_GT(copiesHeld(row.b, row.n, row.k), 0);
    }
}

TEST(Instruction, ScalarLanesHoldTheOperandsOfTheirOwnSum) {
  for (const Chip &chip : allChips())
    for (const Instruction &row : chip.instructions) {
      if (row.usesMatrixCores())
        continue;
      EXPECT_EQ(row.a.rowOfLane, row.c.rowOfLane) << row.name;
      EXPECT_EQ(row.b.rowOfLane, row.c.columnOfLane) << row.name;
      EXPECT_EQ(row.a.columnOfSlot, row.b.columnOfSlot) << row.name;
    }
}

/// The formulas are those of the PTX manual's matrix fragments.
TEST(Instruction, MatchesNvidiasFormulas) {
  for (const Chip &chip : allChips())
    for (const Instruction &row : chip.instructions) {
      if (row.form != Form::MmaSync && row.form != Form::Wgmma)
        continue;
      SCOPED_TRACE(concat(chip.name, " ", row.name));
      EXPECT_EQ(layoutOf(row.c),
                tabulate(4, row.lanes(), [](int64_t i, int64_t lane) {
                  return Place(lane / 32 * 16 + lane % 32 / 4 + i / 2 * 8,
                               lane % 4 * 2 + i % 2);
                }));
      if (row.form == Form::Wgmma)
        continue;
      int64_t packed = row.operands == OperandKind::TF32 ? 1
                       : row.k == 16                     ? 2
                                                         : 4;
      auto inWord = [&](int64_t i, int64_t lane) {
        return lane % 4 * packed + i % packed;
      };
      EXPECT_EQ(layoutOf(row.a),
                tabulate(4 * packed, 32, [&](int64_t i, int64_t lane) {
                  int64_t word = i / packed;
                  return Place(lane / 4 + word % 2 * 8,
                               inWord(i, lane) + word / 2 * 4 * packed);
                }));
      EXPECT_EQ(layoutOf(row.b),
                tabulate(2 * packed, 32, [&](int64_t i, int64_t lane) {
                  return Place(lane / 4,
                               inWord(i, lane) + i / packed * 4 * packed);
                }));
    }
}

/// One matrix of an instruction in AMD's table, whose lines are in slot order.
/// Underscores in the name do not count, since they vary with the chip.
static Layout readAmdLayout(const std::string &path, std::string name,
                            std::string_view matrix) {
  std::erase(name, '_');
  std::ifstream file(path);
  Layout layout;
  for (std::string line; std::getline(file, line);) {
    std::istringstream stream(line);
    std::vector<std::string> fields;
    for (std::string field; std::getline(stream, field, ',');)
      fields.push_back(field);
    std::erase(fields.at(0), '_');
    if (fields[0] != name || fields.at(1) != matrix)
      continue;
    std::istringstream rows(fields.at(5)), columns(fields.at(6));
    layout.emplace_back();
    // AMD's B is k by n.
    for (int64_t row = 0, column = 0; rows >> row && columns >> column;)
      layout.back().push_back(matrix == "B" ? Place(column, row)
                                            : Place(row, column));
  }
  return layout;
}

static std::string amdName(const Chip &chip, const Instruction &row) {
  bool integer = row.operands == OperandKind::I8, wmma = row.form == Form::Wmma;
  std::string type(row.name.substr(row.name.rfind('_') + 1));
  if (type == "fp8")
    type = "fp8_fp8";
  else if (integer && wmma)
    type = "iu8";
  else if (type == "bf16" && chip.name == "gfx90a")
    type = "bf16_1k";
  return concat(wmma ? "v_wmma" : "v_mfma", integer ? "_i32_" : "_f32_", row.m,
                "x", row.n, "x", row.k, "_", type);
}

TEST(Instruction, MatchesAmdsTables) {
  const char *data = std::getenv("NN_TEST_DATA");
  if (!data)
    GTEST_SKIP() << "NN_TEST_DATA is not set";
  std::set<std::string> absent;
  for (const Chip &chip : allChips())
    for (const Instruction &row : chip.instructions) {
      if (row.form != Form::Mfma && row.form != Form::Wmma)
        continue;
      // gfx950 has no table, but shares some instructions with gfx942.
      std::string path =
          concat(data, "/amd-matrix-layouts/",
                 chip.name == "gfx950" ? "gfx942" : chip.name, ".csv");
      std::string name = amdName(chip, row);
      SCOPED_TRACE(concat(chip.name, " ", name));
      if (readAmdLayout(path, name, "CD").empty()) {
        absent.insert(concat(chip.name, " ", row.name));
        continue;
      }
      EXPECT_EQ(layoutOf(row.a), readAmdLayout(path, name, "A"));
      EXPECT_EQ(layoutOf(row.b), readAmdLayout(path, name, "B"));
      EXPECT_EQ(layoutOf(row.c), readAmdLayout(path, name, "CD"));
    }
  std::set<std::string> notTabulated = {
      "gfx942 mfma_16x16x8_xf32", "gfx950 mfma_16x16x32_f16",
      "gfx950 mfma_16x16x32_bf16", "gfx950 mfma_16x16x64_i8",
      "gfx950 mfma_16x16x128_fp8"};
  EXPECT_EQ(absent, notTabulated);
}

//===- ChipTest.cpp - The chip table, and names of targets ----------------===//

#include "nn-mlir/Target/Chip.h"

#include <gtest/gtest.h>

using namespace nnmlir;

/// The family, processor, features and name; or the refusal.
static std::string describe(std::string_view text) {
  Result<Target> target = parseTarget(text);
  return target ? concat(target->chip->name, " ", target->processor, " [",
                         target->features, "] ", target->name)
                : target.error().message;
}

TEST(Chip, MultipliesEveryCommonType) {
  using enum OperandKind;
  for (const Chip &chip : allChips()) {
    for (OperandKind kind : {F32, F16, BF16, I8})
      EXPECT_TRUE(chip.multiplies(kind)) << chip.name << " " << toString(kind);
    EXPECT_FALSE(chip.multiplies(FP8) && chip.multiplies(FP8Fnuz)) << chip.name;
    EXPECT_LE(chip.sharedBytes, chip.sharedBytesPerUnit) << chip.name;
    EXPECT_EQ(chip.findInstruction("none"), nullptr);
  }
}

TEST(Target, EveryNameFindsItsOwnFamily) {
  for (const Chip &chip : allChips()) {
    std::vector<std::string_view> names = chip.siblings;
    names.push_back(chip.name);
    for (std::string_view name : names) {
      Result<Target> target = parseTarget(name);
      ASSERT_TRUE(target) << name;
      EXPECT_EQ(target->chip, &chip) << name;
      EXPECT_EQ(describe(target->name), describe(name));
    }
  }
}

TEST(Target, SpellsAmdTargetsCanonically) {
  EXPECT_EQ(describe("gfx942"), "gfx942 gfx942 [] gfx942");
  EXPECT_EQ(describe("gfx1151"), "gfx1100 gfx1151 [] gfx1151");
  EXPECT_EQ(describe("gfx906:xnack+"), "gfx906 gfx906 [+xnack] gfx906:xnack+");
  EXPECT_EQ(describe("amdgcn-amd-amdhsa:gfx90a:xnack-:sramecc+"),
            "gfx90a gfx90a [+sramecc,-xnack] gfx90a:sramecc+:xnack-");
}

TEST(Target, NvidiaSiblingsRunTheFamilysPtx) {
  EXPECT_EQ(describe("sm_86"), describe("sm_80"));
  EXPECT_EQ(describe("sm_90a"), describe("sm_90"));
  EXPECT_EQ(parseTarget("sm_90")->processor, "sm_90a");
  // sm_90a's PTX runs on no later card.
  EXPECT_EQ(parseTarget("sm_100")->processor, "sm_89");
}

TEST(Target, RefusesWithTheCause) {
  for (auto [text, cause] : {
           std::pair("", "unknown target ''; expected one of gfx906, "),
           {"GFX942", "unknown target 'GFX942'"},
           {"gfx94", "unknown target 'gfx94'"},
           {"sm_75", "unknown target 'sm_75'"},
           {"amdgcn-amd-amdhsa:", "unknown target ''"},
           {"gfx942:", "expected '+' or '-' after the target feature ''"},
           {"gfx942:xnack", "expected '+' or '-' after the target feature 'x"},
           {"gfx942:xnack+:", "expected '+' or '-'"},
           {"gfx942:+", "target gfx942 has no feature ''"},
           {"gfx1100:xnack+", "target gfx1100 has no feature 'xnack'"},
           {"sm_90:xnack-", "target sm_90 has no feature 'xnack'"},
           {"gfx942:xnack+:xnack-", "the target feature 'xnack' is given twi"},
       })
    EXPECT_TRUE(describe(text).starts_with(cause)) << describe(text);
}

//===- ElementsTest.cpp - Conversions, against LLVM's APFloat -------------===//

#include "nn-mlir/Reference/Elements.h"

#include "llvm/ADT/APFloat.h"

#include <bit>
#include <cmath>
#include <gtest/gtest.h>

using namespace nnmlir;
using llvm::APFloat;

static const std::pair<ElementType, const llvm::fltSemantics *> kFloats[] = {
    {ElementType::F32, &APFloat::IEEEsingle()},
    {ElementType::F16, &APFloat::IEEEhalf()},
    {ElementType::BF16, &APFloat::BFloat()},
    {ElementType::F8E4M3FN, &APFloat::Float8E4M3FN()},
    {ElementType::F8E5M2, &APFloat::Float8E5M2()},
    {ElementType::F8E4M3FNUZ, &APFloat::Float8E4M3FNUZ()},
    {ElementType::F8E5M2FNUZ, &APFloat::Float8E5M2FNUZ()},
};

/// Tells the zeros apart, but not the NaNs.
static bool same(double a, double b) {
  return std::isnan(a)
             ? std::isnan(b)
             : std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
}

TEST(Elements, FloatsAgreeWithAPFloat) {
  for (auto [type, semantics] : kFloats) {
    unsigned width = 8 * byteWidth(type);
    uint64_t patterns = uint64_t{1} << width;
    for (uint64_t bits = 0; bits < patterns;
         bits += width == 32 ? 0x1FFFF : 1) {
      double value = decodeElement(type, bits);
      ASSERT_TRUE(
          same(value,
               APFloat(*semantics, llvm::APInt(width, bits)).convertToDouble()))
          << toString(type) << " " << bits;
      // The tie with the next value, either side of it, and overflow.
      double tie = (value + decodeElement(type, (bits + 1) % patterns)) / 2;
      for (double probe : {value, tie, std::nextafter(tie, 0),
                           std::nextafter(tie, 2 * tie), value * 1.035}) {
        APFloat rounded(probe);
        bool inexact = false;
        rounded.convert(*semantics, APFloat::rmNearestTiesToEven, &inexact);
        ASSERT_TRUE(same(decodeElement(type, encodeElement(type, probe)),
                         rounded.convertToDouble()))
            << toString(type) << " " << probe;
      }
    }
    EXPECT_EQ(smallestNormal(type),
              APFloat::getSmallestNormalized(*semantics).convertToDouble());
  }
}

TEST(Elements, IntegersRoundAndSaturate) {
  EXPECT_EQ(encodeElement(ElementType::I8, -2.5), 0xFEU);
  EXPECT_EQ(decodeElement(ElementType::I8, 0x80), -128);
  EXPECT_EQ(roundTo(ElementType::I8, 300), 127);
  EXPECT_EQ(encodeElement(ElementType::I32, -1e300), 0x80000000U);
  EXPECT_EQ(roundTo(ElementType::I32, NAN), 0);
}

TEST(Elements, PoisonIsNaNInEveryFloat) {
  for (auto [type, semantics] : kFloats) {
    std::array<std::byte, 4> memory;
    memory.fill(poisonByte(type));
    EXPECT_TRUE(
        std::isnan(decodeElement(type, loadElement(type, memory.data()))));
  }
}

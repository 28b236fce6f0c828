//===- BitMapTest.cpp - The algebra of bit maps, and the swizzle ----------===//

#include "nn-mlir/Target/BitMap.h"

#include <algorithm>
#include <gtest/gtest.h>
#include <random>
#include <set>

using namespace nnmlir;

static BitMap drawMap(std::mt19937 &random) {
  BitMap map;
  for (int bit = 0; bit < 6; ++bit)
    map.images.push_back(static_cast<int64_t>(random() % 64));
  return map;
}

static BitMap drawPermutation(std::mt19937 &random) {
  BitMap map = BitMap::scale(64);
  std::ranges::shuffle(map.images, random);
  return map;
}

TEST(BitMap, KnowsPowersOfTwo) {
  for (int exponent = 0; exponent < 63; ++exponent) {
    EXPECT_TRUE(isPowerOfTwo(int64_t{1} << exponent));
    EXPECT_EQ(log2Exact(int64_t{1} << exponent), exponent);
  }
  for (int64_t other : {int64_t{0}, int64_t{-2}, int64_t{6}, INT64_MIN})
    EXPECT_FALSE(isPowerOfTwo(other)) << other;
}

TEST(BitMap, AppendsDigitsLowestFirst) {
  BitMap map = BitMap::scale(4, 16);
  map.append(2, 0).append(1, 128).append(BitMap::scale(8));
  ASSERT_EQ(map.size(), 64);
  EXPECT_EQ(map.mask(), 48 + 7);
  for (int64_t index = 0; index < 64; ++index)
    EXPECT_EQ(map(index), index % 4 * 16 + index / 8);
}

TEST(BitMap, IsLinearAndComposes) {
  std::mt19937 random(1);
  for (int draw = 0; draw < 100; ++draw) {
    BitMap first = drawMap(random), second = drawMap(random);
    BitMap both = first.then(second);
    auto other = static_cast<int64_t>(random() % 64);
    for (int64_t index = 0; index < 64; ++index) {
      ASSERT_EQ(first(index ^ other), first(index) ^ first(other));
      ASSERT_EQ(both(index), second(first(index)));
    }
  }
}

TEST(BitMap, InvertsPermutations) {
  std::mt19937 random(2);
  for (int draw = 0; draw < 100; ++draw) {
    BitMap map = drawPermutation(random);
    EXPECT_EQ(map.then(map.inverse()), BitMap::scale(64));
    EXPECT_EQ(map.inverse().then(map), BitMap::scale(64));
  }
}

TEST(BitMap, RanksItsDistinctImages) {
  std::mt19937 random(3);
  for (int draw = 0; draw < 100; ++draw) {
    BitMap map = drawPermutation(random);
    for (int64_t &image : map.images)
      image *= static_cast<int64_t>(random() % 2);
    std::set<int64_t> seen;
    for (int64_t index = 0; index < 64; ++index)
      seen.insert(map(index));
    std::vector<int64_t> sorted(seen.begin(), seen.end());
    ASSERT_EQ(map.distinctImages(), sorted);
    for (int64_t index = 0; index < 64; ++index)
      ASSERT_EQ(sorted.at(map.ranks()(index)), map(index));
  }
}

TEST(Swizzle, SpreadsAColumnOfEightRowsOverAllBanks) {
  for (int64_t rowBytes : {16, 32, 64, 128}) {
    BitMap rows = swizzledRows(256, rowBytes);
    for (int64_t first = 0; first < 256; first += 8)
      for (int64_t column = 0; column < rowBytes; column += 16) {
        std::set<int64_t> banks;
        for (int64_t row = first; row < first + 8; ++row)
          banks.insert((rows(row) ^ column) % 128);
        ASSERT_EQ(banks.size(), 8U) << rowBytes << " bytes, row " << first;
      }
  }
}

/// TMA's modes XOR one, two or three address bits from bit 7 into bit 4 on.
TEST(Swizzle, IsThatOfTma) {
  for (auto [rowBytes, bits] : {std::pair(32, 1), {64, 3}, {128, 7}}) {
    BitMap rows = swizzledRows(64, rowBytes);
    for (int address = 0; address < 64 * rowBytes; ++address)
      ASSERT_EQ(rows(address / rowBytes) ^ address % rowBytes,
                address ^ (address >> 7 & bits) << 4);
  }
}

//===- StripsTest.cpp - The loads of a strip, at every place in a line ----===//

#include "nn-mlir/Schedule/Strips.h"
#include "Naive.h"

#include <algorithm>
#include <random>

using namespace nnmlir;

/// Whether one of the loads has an index, and lies in the line just if it does.
static bool covers(const Strips &strips, const std::vector<Strips::Load> &loads,
                   int64_t origin, int64_t index) {
  auto inLine = [&](int64_t place) {
    return origin + place >= 0 && origin + place < strips.line;
  };
  // The kernel picks the last load that starts no later.
  auto after = std::ranges::upper_bound(loads, index, {}, &Strips::Load::start);
  if (after == loads.begin())
    return false;
  auto [start, length, isInside] = *std::prev(after);
  return index < start + length && inLine(start) == inLine(index) &&
         inLine(start + length - 1) == inLine(index) &&
         (!isInside || inLine(index));
}

TEST(Strips, TheLoadsHaveWhatTheTapsReadAndStayInTheLine) {
  std::mt19937 random(5);
  auto draw = [&](int64_t least, int64_t most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  for (int round = 0; round < 20000; ++round) {
    int64_t length = int64_t{2} << draw(0, 2);
    Strips strips{.view = {.type = ElementType::F16},
                  .pixels = draw(length, 21),
                  .taps = draw(1, 5),
                  .stride = draw(1, 3),
                  .first = draw(-9, 2),
                  .gap = draw(1, 3)};
    strips.line = std::max<int64_t>(
        strips.indexOf(strips.pixels - 1, strips.taps - 1) + draw(-9, 4), 1);
    std::vector<Strips::Load> loads = strips.loadsOf(length);
    ASSERT_TRUE(std::ranges::is_sorted(loads, {}, &Strips::Load::start));
    for (int64_t begin = 0; begin < strips.pixels; begin += length) {
      int64_t origin = strips.stride * std::min(begin, strips.pixels - length);
      for (int64_t tap = 0; tap < strips.taps; ++tap)
        for (int64_t pixel = 0; pixel < length; ++pixel)
          ASSERT_TRUE(covers(strips, loads, origin, strips.indexOf(pixel, tap)))
              << "round " << round;
    }
  }
}

TEST(Strips, AnOddLineTakesOneLoadAndItsNeighbours) {
  Strips strips{.view = {.type = ElementType::F16},
                .line = 55,
                .pixels = 55,
                .taps = 3,
                .first = -1};
  std::vector<int64_t> lengths;
  for (const Strips::Load &load : strips.loadsOf(8))
    lengths.push_back(load.length);
  EXPECT_THAT(lengths, testing::ElementsAre(1, 8, 1));
}

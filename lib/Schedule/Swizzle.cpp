//===- Swizzle.cpp - Swizzles that avoid bank conflicts -------------------===//

#include "Swizzle.h"
#include "nn-mlir/Schedule/View.h"

#include <algorithm>
#include <random>

using namespace nnmlir;

static constexpr int64_t kWordBytes = 4;
/// Where no swizzle is free of conflicts, this bounds the search.
static constexpr int kMostStarts = 16;

/// How many distinct values the bits of `mask` take in a map's images.
static int64_t countDistinct(BitMap map, int64_t mask) {
  int64_t count = 1;
  for (auto pivot = map.images.begin(); pivot != map.images.end(); ++pivot) {
    int64_t bits = *pivot & mask;
    if (bits == 0)
      continue;
    count *= 2;
    for (auto later = pivot + 1; later != map.images.end(); ++later)
      if (*later & bits & -bits)
        *later ^= *pivot;
  }
  return count;
}

static int64_t countConflicts(const Phases &phases, const BitMap &swizzle,
                              int64_t bankBytes) {
  int64_t cycles = 0;
  for (const std::vector<int64_t> &phase : phases.listed) {
    uint64_t taken = 0;
    for (int64_t offset : phase)
      taken |= uint64_t{1} << swizzle(offset) % bankBytes / kChunkBytes;
    cycles += std::ssize(phase) - std::popcount(taken);
  }
  // Each bank that a linear phase touches gets as many words.
  for (const BitMap &phase : phases.linear) {
    BitMap offsets = phase.then(swizzle);
    cycles += countDistinct(offsets, -kWordBytes) /
                  countDistinct(offsets, bankBytes - kWordBytes) -
              1;
  }
  return cycles;
}

/// Changes one bit's image at a time while that helps. Low bits go first: they
/// tend to be a lane's own, whose swizzle costs no register.
static int64_t descend(const Phases &phases, BitMap &swizzle, int64_t bankBytes,
                       int64_t movable) {
  int64_t least = countConflicts(phases, swizzle, bankBytes);
  for (int64_t before = INT64_MAX; least > 0 && least < before;) {
    before = least;
    for (size_t bit = log2Exact(bankBytes); bit < swizzle.images.size(); ++bit)
      for (int64_t chunk = 0; (movable >> bit & 1) && chunk < bankBytes;
           chunk += kChunkBytes) {
        int64_t old = swizzle.images[bit];
        swizzle.images[bit] = int64_t{1} << bit | chunk;
        int64_t cycles = countConflicts(phases, swizzle, bankBytes);
        if (cycles < least)
          least = cycles;
        else
          swizzle.images[bit] = old;
      }
  }
  return least;
}

BitMap nnmlir::chooseSwizzle(const Phases &phases, int64_t bankBytes,
                             int64_t blockBytes, int64_t size) {
  int64_t movable = 0;
  for (const BitMap &phase : phases.linear)
    movable |= phase.mask();
  for (const std::vector<int64_t> &phase : phases.listed)
    for (int64_t offset : phase)
      movable |= offset;
  movable &= blockBytes - 1;
  BitMap best = BitMap::scale(size), trial = best;
  int64_t least = INT64_MAX;
  // The standard fixes this generator's sequence, so kernels are reproducible.
  std::minstd_rand random; // NOLINT(bugprone-random-generator-seed)
  for (int start = 0; start < kMostStarts && least > 0; ++start) {
    if (int64_t cycles = descend(phases, trial, bankBytes, movable);
        cycles < least) {
      least = cycles;
      best = trial;
    }
    for (size_t bit = log2Exact(bankBytes); bit < trial.images.size(); ++bit)
      if (movable >> bit & 1)
        trial.images[bit] ^=
            static_cast<int64_t>(random()) & (bankBytes - kChunkBytes);
  }
  return best;
}

int64_t nnmlir::bankGapBytes(int64_t pitchBytes, int64_t rows,
                             int64_t bankBytes) {
  int64_t gap = bankBytes;
  for (int64_t row = 1; row < rows; ++row) {
    int64_t apart = row * pitchBytes % bankBytes;
    gap = std::min({gap, apart, bankBytes - apart});
  }
  return gap;
}

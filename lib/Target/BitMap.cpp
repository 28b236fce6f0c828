//===- BitMap.cpp - Linear maps on the bits of an index -------------------===//

#include "nn-mlir/Target/BitMap.h"

using namespace nnmlir;

BitMap BitMap::scale(int64_t size, int64_t step) {
  return BitMap().append(size, step);
}

BitMap &BitMap::append(int64_t size, int64_t step) {
  for (int64_t bit = 1; bit < size; bit *= 2)
    images.push_back(bit * step);
  return *this;
}

BitMap &BitMap::append(const BitMap &other) {
  images.insert(images.end(), other.images.begin(), other.images.end());
  return *this;
}

int64_t BitMap::operator()(int64_t index) const {
  int64_t image = 0;
  for (unsigned bit = 0; bit < images.size(); ++bit)
    if (index >> bit & 1)
      image ^= images[bit];
  return image;
}

int64_t BitMap::mask() const {
  int64_t bits = 0;
  for (int64_t image : images)
    bits |= image;
  return bits;
}

BitMap BitMap::then(const BitMap &next) const {
  BitMap result = *this;
  for (int64_t &image : result.images)
    image = next(image);
  return result;
}

BitMap BitMap::ranks() const {
  BitMap result = *this;
  int64_t used = mask();
  for (int64_t &image : result.images)
    if (image != 0)
      image = int64_t{1} << std::popcount(
                  static_cast<uint64_t>(used & (image - 1)));
  return result;
}

std::vector<int64_t> BitMap::distinctImages() const {
  // Subtracting the mask carries across its gaps.
  std::vector<int64_t> result = {0};
  int64_t used = mask();
  while (result.back() != used)
    result.push_back((result.back() - used) & used);
  return result;
}

BitMap BitMap::inverse() const {
  BitMap result = *this;
  for (unsigned bit = 0; bit < images.size(); ++bit)
    result.images[log2Exact(images[bit])] = int64_t{1} << bit;
  return result;
}

BitMap nnmlir::swizzledRows(int64_t rows, int64_t rowBytes) {
  BitMap map = BitMap::scale(rows, rowBytes);
  for (int64_t &offset : map.images)
    offset ^= (offset >> 7 << 4) & (rowBytes - 1);
  return map;
}

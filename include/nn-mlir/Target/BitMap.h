//===- BitMap.h - Linear maps on the bits of an index -----------*- C++ -*-===//
//
// Register layouts, row permutations and XOR swizzles are all linear over
// GF(2): the image of an index is the XOR of the images of its bits. So one
// type describes them, and they compose.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_TARGET_BITMAP_H
#define NN_MLIR_TARGET_BITMAP_H

#include <bit>
#include <cstdint>
#include <vector>

namespace nnmlir {

/// The exponent of a power of two.
inline int log2Exact(int64_t value) {
  return std::countr_zero(static_cast<uint64_t>(value));
}

inline bool isPowerOfTwo(int64_t value) {
  return value > 0 && (value & (value - 1)) == 0;
}

class BitMap {
public:
  /// Maps [0, size) to the multiples of `step`, which is a power of two or 0.
  /// The size is rounded up to a power of two.
  static BitMap scale(int64_t size, int64_t step = 1);

  /// Appends a digit of `size` values, each worth `step`, above the bits so
  /// far.
  BitMap &append(int64_t size, int64_t step);
  /// Appends the bits of `other` above the bits so far.
  BitMap &append(const BitMap &other);

  int64_t operator()(int64_t index) const;
  /// How many indices there are.
  int64_t size() const { return int64_t{1} << images.size(); }
  /// The bits that some image has set.
  int64_t mask() const;

  /// This map followed by `next`.
  BitMap then(const BitMap &next) const;
  /// The map that ranks each image among the distinct images. Every bit must
  /// map to a bit of its own or to 0.
  BitMap ranks() const;
  /// The distinct images in ascending order, under the same condition.
  std::vector<int64_t> distinctImages() const;
  /// The inverse of a map that permutes the bits.
  BitMap inverse() const;

  bool operator==(const BitMap &) const = default;

  /// The image of each bit, lowest first.
  std::vector<int64_t> images;
};

/// Maps a row of `rowBytes` (at most 128) to the byte offset of its first
/// 16-byte chunk; XOR with a byte offset in the row gives the address. Chunks
/// are exchanged so that one column of eight neighbouring rows covers 128 bytes
/// of banks. This is also the swizzle of NVIDIA's TMA and wgmma.
BitMap swizzledRows(int64_t rows, int64_t rowBytes);

} // namespace nnmlir

#endif // NN_MLIR_TARGET_BITMAP_H

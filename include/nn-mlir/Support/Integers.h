//===- Integers.h - Arithmetic on extents and counts ------------*- C++ -*-===//

#ifndef NN_MLIR_SUPPORT_INTEGERS_H
#define NN_MLIR_SUPPORT_INTEGERS_H

#include <algorithm>
#include <cstdint>

namespace nnmlir {

inline int64_t ceilDiv(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

/// The size of the fewest equal parts, of at most `most`, that cover a length.
inline int64_t evenShare(int64_t length, int64_t most) {
  return ceilDiv(length, ceilDiv(length, most));
}

/// The product, held within 2^54 of zero. That is beyond every limit on a
/// problem, and a few hundred such values still add up safely.
inline int64_t saturatingMul(int64_t lhs, int64_t rhs) {
  constexpr int64_t kLimit = int64_t{1} << 54;
  int64_t product = 0;
  if (__builtin_mul_overflow(lhs, rhs, &product))
    return (lhs < 0) == (rhs < 0) ? kLimit : -kLimit;
  return std::clamp(product, -kLimit, kLimit);
}

} // namespace nnmlir

#endif // NN_MLIR_SUPPORT_INTEGERS_H

//===- Arithmetic.h - The types and rules that scalar and vector ops share -*-
// C++ -*-===//
//
// An op is a lambda. Its parameter and result types tell the decoder what its
// operands are, so that a table row is only names and a formula.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_LIB_EMULATOR_ARITHMETIC_H
#define NN_MLIR_LIB_EMULATOR_ARITHMETIC_H

#include "Statement.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nnmlir::emu {

using U16 = uint16_t;
using I16 = int16_t;
using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;
using F16 = _Float16;
using F32 = float;
using F64 = double;

/// An operand of a packed instruction.
template <typename T>
struct Pair {
  T low, high;
};

/// A result with a carry: a bit of a lane mask, or SCC.
template <typename T>
struct Flagged {
  T value;
  bool flag;
};

/// See `ValueType::Immediate`.
struct Immediate {
  U32 bits;
};

template <typename T>
constexpr bool kIsFlagged = false;
template <typename T>
constexpr bool kIsFlagged<Flagged<T>> = true;

template <typename T>
constexpr ValueType valueTypeOf() {
  using std::is_same_v;
  if constexpr (kIsFlagged<T>)
    return valueTypeOf<decltype(T::value)>();
  return is_same_v<T, bool>        ? ValueType::Flag
         : is_same_v<T, Immediate> ? ValueType::Immediate
         : is_same_v<T, F16>       ? ValueType::F16
         : is_same_v<T, F32>       ? ValueType::F32
         : is_same_v<T, F64>       ? ValueType::F64
         : is_same_v<T, I64>       ? ValueType::I64
         : is_same_v<T, U64>       ? ValueType::U64
         : is_same_v<T, Pair<F16>> ? ValueType::PairF16
         : sizeof(T) == 8          ? ValueType::Pair32
         : std::is_class_v<T>      ? ValueType::PairI16
         : sizeof(T) == 2          ? ValueType::I16
                                   : ValueType::I32;
}

/// Reads a value from the low bits of one or two registers.
template <typename T>
[[gnu::always_inline]] inline T fromWords(U32 low, U32 high) {
  if constexpr (std::is_same_v<T, bool>)
    return low != 0;
  else if constexpr (sizeof(T) == 2)
    return std::bit_cast<T>(U16(low));
  else if constexpr (requires { T::high; })
    return {fromWords<decltype(T::low)>(low, 0),
            fromWords<decltype(T::low)>(sizeof(T) == 8 ? high : low >> 16, 0)};
  else if constexpr (sizeof(T) == 4)
    return std::bit_cast<T>(low);
  else
    return std::bit_cast<T>(U64(high) << 32 | low);
}

/// The first or second register of a value, zero-extended.
template <unsigned Index, typename T>
[[gnu::always_inline]] inline U32 wordOf(T value) {
  if constexpr (sizeof(T) == 8 && requires { T::high; })
    return wordOf<0>(Index == 0 ? value.low : value.high);
  else if constexpr (sizeof(T) == 8)
    return U32(std::bit_cast<U64>(value) >> 32 * Index);
  else if constexpr (Index == 1)
    return 0;
  else if constexpr (requires { T::high; })
    return wordOf<0>(value.low) | wordOf<0>(value.high) << 16;
  else if constexpr (sizeof(T) == 2)
    return std::bit_cast<U16>(value);
  else
    return std::bit_cast<U32>(value);
}

/// What an op takes and gives.
struct Signature {
  std::array<ValueType, 4> sources = {};
  /// `None` for a comparison.
  ValueType result = ValueType::None;
  bool writesFlag = false;

  template <typename Op, typename R, typename... Sources>
  static constexpr Signature of(R (Op::*)(Sources...) const) {
    constexpr bool kIsTest = std::is_same_v<R, bool>;
    return {{valueTypeOf<Sources>()...},
            kIsTest ? ValueType::None : valueTypeOf<R>(),
            kIsTest || kIsFlagged<R>};
  }
};

/// Ops by mnemonic. One op has several names across the chips.
template <typename Op>
class OpTable {
public:
  /// `names` are separated by spaces.
  [[gnu::noinline]] void insert(llvm::StringRef names, const Op &op) {
    for (llvm::StringRef name : llvm::split(names, ' '))
      ops[name] = op;
  }
  const Op *find(llvm::StringRef name) const {
    auto found = ops.find(name);
    return found == ops.end() ? nullptr : &found->second;
  }

private:
  llvm::StringMap<Op> ops;
};

// Comparisons. A predicate is the set of outcomes that make it true.

enum Outcome : U32 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

struct Predicate {
  llvm::StringRef name;
  U32 outcomes;
};

constexpr Predicate kPredicates[] = {
    {"f", 0},    {"lt", 1},   {"eq", 2},   {"le", 3},   {"gt", 4},
    {"lg", 5},   {"ne", 5},   {"ge", 6},   {"o", 7},    {"u", 8},
    {"nge", 9},  {"nlg", 10}, {"ngt", 11}, {"nle", 12}, {"neq", 13},
    {"nlt", 14}, {"tru", 15}, {"t", 15}};

template <typename T>
constexpr auto kCompare = [](T a, T b, Immediate predicate) -> bool {
  U32 outcome = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return (outcome & predicate.bits) != 0;
};

// Integers.

template <typename To>
To saturate(I64 value) {
  return To(std::clamp<I64>(value, std::numeric_limits<To>::min(),
                            std::numeric_limits<To>::max()));
}

template <typename T>
constexpr auto kMin = [](T a, T b) { return std::min(a, b); };
template <typename T>
constexpr auto kMax = [](T a, T b) { return std::max(a, b); };

constexpr auto kAddWithCarry = [](U32 a, U32 b, bool carry) {
  U32 sum = a + b + U32(carry);
  return Flagged<U32>{sum, carry ? sum <= a : sum < a};
};
constexpr auto kSubtractWithBorrow = [](U32 a, U32 b, bool borrow) {
  return Flagged<U32>{a - b - U32(borrow), borrow ? a <= b : a < b};
};
constexpr auto kMulHiUnsigned = [](U32 a, U32 b) {
  return U32(U64(a) * b >> 32);
};
constexpr auto kMulHiSigned = [](I32 a, I32 b) {
  return I32(I64(a) * b >> 32);
};

/// `width` bits from `offset`, extended as the signedness of `T` says.
template <typename T>
T extractField(T value, U32 offset, U32 width) {
  constexpr U32 kBits = 8 * sizeof(T);
  T shifted = value >> offset % kBits;
  if (width == 0 || width >= kBits)
    return width == 0 ? 0 : shifted;
  return T(std::make_unsigned_t<T>(shifted) << (kBits - width)) >>
         (kBits - width);
}

// These three give -1 if they find nothing.
template <typename T>
constexpr auto kLeadingZeros =
    [](T a) -> I32 { return a == 0 ? -1 : std::countl_zero(a); };
template <typename T>
constexpr auto kTrailingZeros =
    [](T a) -> I32 { return a == 0 ? -1 : std::countr_zero(a); };
template <typename T>
constexpr auto kLeadingSignBits = [](T a) {
  using Unsigned = std::make_unsigned_t<T>;
  return kLeadingZeros<Unsigned>(a < 0 ? ~a : a);
};

// Floats.

/// `std::isnan` does not take an F16.
template <typename T>
bool isNan(T a) {
  return __builtin_isnan(a);
}

/// Truncates and saturates; a NaN gives 0.
template <typename To, typename From>
constexpr auto kToInteger = [](From a) {
  auto wide = F64(a);
  return isNan(wide) ? To(0)
                     : To(std::clamp<F64>(wide, std::numeric_limits<To>::min(),
                                          std::numeric_limits<To>::max()));
};

template <typename To, typename From>
constexpr auto kConvert = [](From a) { return To(a); };

/// IEEE minimumNumber and maximumNumber: a NaN loses, and -0 is below +0.
template <typename T>
constexpr auto kFloatMin = [](T a, T b) {
  return isNan(b) || a < b || (a == b && std::signbit(F64(a))) ? a : b;
};
template <typename T>
constexpr auto kFloatMax = [](T a, T b) {
  return isNan(b) || a > b || (a == b && !std::signbit(F64(a))) ? a : b;
};

/// IEEE minimum and maximum, where a NaN wins.
template <typename T>
constexpr auto kFloatMinimum = [](T a, T b) {
  return isNan(a) || isNan(b) ? T(a + b) : kFloatMin<T>(a, b);
};
template <typename T>
constexpr auto kFloatMaximum = [](T a, T b) {
  return isNan(a) || isNan(b) ? T(a + b) : kFloatMax<T>(a, b);
};

template <typename T>
constexpr auto kFma = [](T a, T b, T c) {
  if constexpr (std::is_same_v<T, F16>)
    return F16(F64(a) * F64(b) + F64(c));
  else
    return std::fma(a, b, c);
};

inline F32 flushDenormal(F32 a) {
  return std::abs(a) < std::numeric_limits<F32>::min() ? std::copysign(0.F, a)
                                                       : a;
}

inline F32 widenBf16(U16 a) { return std::bit_cast<F32>(U32(a) << 16); }

inline U16 roundToBf16(F32 a) {
  auto bits = std::bit_cast<U32>(a);
  return isNan(a) ? bits >> 16 | 0x40
                  : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// The transcendental unit has no f32 denormals. It is accurate to about 1 ulp,
// and the host's library stands in for it.
template <auto Function>
constexpr auto kTranscendental =
    [](F32 a) { return flushDenormal(Function(flushDenormal(a))); };
constexpr auto kRcp = [](F32 a) { return 1 / a; };
constexpr auto kSqrt = [](F32 a) { return std::sqrt(a); };
constexpr auto kRsq = [](F32 a) { return F32(1 / std::sqrt(F64(a))); };
constexpr auto kExp = [](F32 a) { return std::exp2(a); };
constexpr auto kLog = [](F32 a) { return std::log2(a); };

} // namespace nnmlir::emu

#endif // NN_MLIR_LIB_EMULATOR_ARITHMETIC_H

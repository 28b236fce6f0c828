//===- VectorIntegerOps.cpp - Lane-wise ops on integers and bits ----------===//

#include "VectorOps.h"

#include "llvm/Support/MathExtras.h"

namespace nnmlir::emu {
namespace {

using enum VectorOp::Form;

template <typename T>
constexpr auto kSaturatingAdd =
    [](T a, T b) { return saturate<T>(I64(a) + b); };
template <typename T>
constexpr auto kSaturatingSub =
    [](T a, T b) { return saturate<T>(I64(a) - b); };
template <typename T>
constexpr auto kMed3 = [](T a, T b, T c) {
  return std::max(std::min(a, b), std::min(std::max(a, b), c));
};

template <typename Byte>
constexpr auto kShiftAndPack = [](I32 a, I32 b, U32 c) {
  return U16(uint8_t(saturate<Byte>(a >> c % 32)) |
             uint8_t(saturate<Byte>(b >> c % 32)) << 8);
};

/// The low 24 bits, extended as the signedness of `T` says.
template <typename T>
I64 low24(T a) {
  return T(U32(a) << 8) >> 8;
}

/// Bit `4a + 2b + c` of the table, at each position.
template <typename T>
constexpr auto kTruthTable = [](T a, T b, T c, Immediate table) {
  auto row = [&](unsigned index) { return 0 - (table.bits >> index & 1); };
  auto pick = [](U32 by, U32 one, U32 zero) {
    return (by & one) | (~by & zero);
  };
  return T(pick(a, pick(b, pick(c, row(7), row(6)), pick(c, row(5), row(4))),
                pick(b, pick(c, row(3), row(2)), pick(c, row(1), row(0)))));
};

NN_EMU_INLINE U32 permutedByte(U32 high, U32 low, U32 selector) {
  selector &= 0xff;
  if (selector >= 12)
    return selector == 12 ? 0 : 0xff;
  // 8 to 11 spread the sign of byte 1, 3, 5 or 7.
  U32 index = selector < 8 ? selector : 2 * selector - 15;
  U32 byte = (index < 4 ? low : high) >> 8 * (index % 4) & 0xff;
  return selector < 8 ? byte : (byte >> 7) * 0xff;
}

/// Bits 0 and 1 of `signs` say whether the bytes of `a` and `b` are signed.
NN_EMU_INLINE I32 dot4(U32 a, U32 b, U32 signs) {
  auto byte = [](U32 word, unsigned index, U32 isSigned) {
    U32 bias = isSigned << 7;
    return I32(((word >> 8 * index & 0xff) ^ bias) - bias);
  };
  auto product = [&](unsigned index) {
    return byte(a, index, signs & 1) * byte(b, index, signs >> 1 & 1);
  };
  return product(0) + product(1) + product(2) + product(3);
}

void addMovesAndBits(VectorTable &t) {
  t.add("v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32",
        [](U32 a) { return a; });
  t.add("v_mov_b16", [](U16 a) { return a; });
  t.add("v_mov_b64", [](U64 a) { return a; });
  t.add("v_pk_mov_b32",
        [](Pair<U32> a, Pair<U32> b) { return Pair<U32>{a.low, b.low}; });
  t.add("v_cndmask_b32", [](U32 a, U32 b, bool flag) { return flag ? b : a; });
  t.add("v_cndmask_b16", [](U16 a, U16 b, bool flag) { return flag ? b : a; });

  t.add("v_not_b32", [](U32 a) { return ~a; });
  t.add("v_and_b32", [](U32 a, U32 b) { return a & b; });
  t.add("v_or_b32", [](U32 a, U32 b) { return a | b; });
  t.add("v_xor_b32", [](U32 a, U32 b) { return a ^ b; });
  t.add("v_xnor_b32", [](U32 a, U32 b) { return ~(a ^ b); });
  t.add("v_not_b16", [](U16 a) { return U16(~a); });
  t.add("v_and_b16", [](U16 a, U16 b) { return U16(a & b); });
  t.add("v_or_b16", [](U16 a, U16 b) { return U16(a | b); });
  t.add("v_xor_b16", [](U16 a, U16 b) { return U16(a ^ b); });
  t.add("v_or3_b32", [](U32 a, U32 b, U32 c) { return a | b | c; });
  t.add("v_xor3_b32", [](U32 a, U32 b, U32 c) { return a ^ b ^ c; });
  t.add("v_and_or_b32", [](U32 a, U32 b, U32 c) { return (a & b) | c; });
  t.add("v_bfi_b32", [](U32 a, U32 b, U32 c) { return (a & b) | (~a & c); });
  t.add("v_bitop3_b32", kTruthTable<U32>);
  t.add("v_bitop3_b16", kTruthTable<U16>, kKeepsOtherHalf);

  t.add("v_bfe_u32",
        [](U32 a, U32 b, U32 c) { return extractField(a, b, c % 32); });
  t.add("v_bfe_i32",
        [](I32 a, U32 b, U32 c) { return extractField(a, b, c % 32); });
  t.add("v_bfm_b32",
        [](U32 a, U32 b) { return ((1U << a % 32) - 1) << b % 32; });
  t.add("v_bfrev_b32", [](U32 a) { return llvm::reverseBits(a); });
  t.add("v_bcnt_u32_b32", [](U32 a, U32 b) { return std::popcount(a) + b; });
  t.add("v_ffbh_u32 v_clz_i32_u32", kLeadingZeros<U32>);
  t.add("v_ffbl_b32 v_ctz_i32_b32", kTrailingZeros<U32>);
  t.add("v_ffbh_i32 v_cls_i32", kLeadingSignBits<I32>);
  t.add("v_perm_b32", [](U32 a, U32 b, U32 c) {
    return permutedByte(a, b, c) | permutedByte(a, b, c >> 8) << 8 |
           permutedByte(a, b, c >> 16) << 16 |
           permutedByte(a, b, c >> 24) << 24;
  });
  t.add(
      "v_mbcnt_lo_u32_b32",
      [](U32 a, U32 b, Immediate lane) {
        return std::popcount(a & (laneBit(lane.bits) - 1)) + b;
      },
      kReadsLaneId);
  t.add(
      "v_mbcnt_hi_u32_b32",
      [](U32 a, U32 b, Immediate lane) {
        return std::popcount(a & (laneBit(lane.bits) - 1) >> 32) + b;
      },
      kReadsLaneId);
}

void addShifts(VectorTable &t) {
  t.add("v_lshlrev_b32", [](U32 a, U32 b) { return b << a % 32; });
  t.add("v_lshrrev_b32", [](U32 a, U32 b) { return b >> a % 32; });
  t.add("v_ashrrev_i32", [](U32 a, I32 b) { return b >> a % 32; });
  t.add("v_lshlrev_b64", [](U32 a, U64 b) { return b << a % 64; });
  t.add("v_lshrrev_b64", [](U32 a, U64 b) { return b >> a % 64; });
  t.add("v_ashrrev_i64", [](U32 a, I64 b) { return b >> a % 64; });
  t.add("v_lshl_or_b32", [](U32 a, U32 b, U32 c) { return a << b % 32 | c; });
  t.add("v_lshl_add_u32",
        [](U32 a, U32 b, U32 c) { return (a << b % 32) + c; });
  t.add("v_lshl_add_u64", [](U64 a, U32 b, U64 c) { return (a << b % 8) + c; });
  t.add("v_add_lshl_u32",
        [](U32 a, U32 b, U32 c) { return (a + b) << c % 32; });
  t.add("v_alignbit_b32",
        [](U32 a, U32 b, U32 c) { return U32((U64(a) << 32 | b) >> c % 32); });
  t.add("v_alignbyte_b32", [](U32 a, U32 b, U32 c) {
    return U32((U64(a) << 32 | b) >> c % 4 * 8);
  });
}

void addSums(VectorTable &t) {
  t.add("v_add_u32 v_add_nc_u32 v_add_i32 v_add_nc_i32",
        [](U32 a, U32 b) { return a + b; });
  t.add("v_sub_u32 v_sub_nc_u32 v_sub_i32 v_sub_nc_i32",
        [](U32 a, U32 b) { return a - b; });
  t.add("v_subrev_u32 v_subrev_nc_u32", [](U32 a, U32 b) { return b - a; });
  t.add("v_add_u32:clamp v_add_nc_u32:clamp", kSaturatingAdd<U32>);
  t.add("v_add_i32:clamp v_add_nc_i32:clamp", kSaturatingAdd<I32>);
  t.add("v_sub_u32:clamp v_sub_nc_u32:clamp", kSaturatingSub<U32>);
  t.add("v_sub_i32:clamp v_sub_nc_i32:clamp", kSaturatingSub<I32>);
  t.add("v_subrev_u32:clamp v_subrev_nc_u32:clamp",
        [](U32 a, U32 b) { return kSaturatingSub<U32>(b, a); });
  t.add("v_add3_u32", [](U32 a, U32 b, U32 c) { return a + b + c; });
  t.add("v_xad_u32", [](U32 a, U32 b, U32 c) { return (a ^ b) + c; });
  t.add("v_sad_u32", [](U32 a, U32 b, U32 c) {
    return std::max(a, b) - std::min(a, b) + c;
  });

  t.add("v_add_co_u32",
        [](U32 a, U32 b) { return kAddWithCarry(a, b, false); });
  t.add("v_sub_co_u32",
        [](U32 a, U32 b) { return kSubtractWithBorrow(a, b, false); });
  t.add("v_subrev_co_u32",
        [](U32 a, U32 b) { return kSubtractWithBorrow(b, a, false); });
  t.add("v_addc_co_u32 v_add_co_ci_u32", kAddWithCarry);
  t.add("v_subb_co_u32 v_sub_co_ci_u32", kSubtractWithBorrow);
  t.add("v_subbrev_co_u32 v_subrev_co_ci_u32",
        [](U32 a, U32 b, bool c) { return kSubtractWithBorrow(b, a, c); });
}

/// `type` is "u32" or "i32", and `narrow` "u24" or "i24".
template <typename T>
void add24BitProducts(VectorTable &t, const std::string &type,
                      const std::string &narrow) {
  std::string suffix = type + "_" + narrow;
  t.add("v_mul_" + suffix, [](T a, T b) { return U32(low24(a) * low24(b)); });
  t.add("v_mul_hi_" + suffix,
        [](T a, T b) { return U32(low24(a) * low24(b) >> 32); });
  t.add("v_mad_" + suffix,
        [](T a, T b, U32 c) { return U32(low24(a) * low24(b)) + c; });
}

void addProducts(VectorTable &t) {
  t.add("v_mul_lo_u32", [](U32 a, U32 b) { return a * b; });
  t.add("v_mul_hi_u32", kMulHiUnsigned);
  t.add("v_mul_hi_i32", kMulHiSigned);
  add24BitProducts<U32>(t, "u32", "u24");
  add24BitProducts<I32>(t, "i32", "i24");
  t.add("v_mad_u32_u16", [](U16 a, U16 b, U32 c) { return U32(a) * b + c; });
  t.add("v_mad_i32_i16", [](I16 a, I16 b, U32 c) { return U32(a * b) + c; });
  // The flag is bit 64 of the exact result.
  t.add("v_mad_u64_u32 v_mad_co_u64_u32", [](U32 a, U32 b, U64 c) {
    U64 sum = U64(a) * b + c;
    return Flagged<U64>{sum, sum < c};
  });
  t.add("v_mad_i64_i32 v_mad_co_i64_i32", [](I32 a, I32 b, I64 c) {
    __int128_t sum = __int128_t(I64(a) * b) + c;
    return Flagged<I64>{I64(sum), sum < 0};
  });

  constexpr U32 kBothSigned = 3;
  auto dot = [](U32 a, U32 b, U32 c, Immediate signs) {
    return c + dot4(a, b, signs.bits);
  };
  auto saturatingDot = [](U32 a, U32 b, I32 c, Immediate signs) {
    return saturate<I32>(I64(c) + dot4(a, b, signs.bits));
  };
  t.add("v_dot4_u32_u8", dot);
  t.add("v_dot4_i32_i8", dot, kPlain, kBothSigned);
  t.add("v_dot4c_i32_i8", dot, kAccumulates, kBothSigned);
  t.add("v_dot4_i32_iu8", dot, kSignsInNegLo);
  t.add("v_dot4_i32_i8:clamp", saturatingDot, kPlain, kBothSigned);
  t.add("v_dot4_i32_iu8:clamp", saturatingDot, kSignsInNegLo);
  auto dot2 = [](Pair<I16> a, Pair<I16> b, U32 c) {
    return U32(a.low * b.low) + U32(a.high * b.high) + c;
  };
  t.add("v_dot2_i32_i16", dot2);
  t.add("v_dot2c_i32_i16", dot2, kAccumulates);
  t.add("v_dot2_u32_u16", [](Pair<U16> a, Pair<U16> b, U32 c) {
    return U32(a.low) * b.low + U32(a.high) * b.high + c;
  });
}

template <typename T>
void addOrdering(VectorTable &t, const std::string &type) {
  t.addComparisons<T>(type);
  if constexpr (sizeof(T) <= 4) {
    t.add("v_min_" + type, kMin<T>);
    t.add("v_max_" + type, kMax<T>);
    t.add("v_min3_" + type, kNested<T, kMin<T>, kMin<T>>, kKeepsOtherHalf);
    t.add("v_max3_" + type, kNested<T, kMax<T>, kMax<T>>, kKeepsOtherHalf);
    t.add("v_med3_" + type, kMed3<T>, kKeepsOtherHalf);
  }
  if constexpr (sizeof(T) == 4) {
    t.add("v_minmax_" + type, kNested<T, kMin<T>, kMax<T>>);
    t.add("v_maxmin_" + type, kNested<T, kMax<T>, kMin<T>>);
  }
  if constexpr (sizeof(T) == 2) {
    t.add("v_pk_min_" + type, packed(kMin<T>));
    t.add("v_pk_max_" + type, packed(kMax<T>));
  }
}

void addHalfWords(VectorTable &t) {
  auto addBoth = [&](llvm::StringRef names, llvm::StringRef packedNames,
                     auto op, unsigned form = kPlain) {
    t.add(names, op, form);
    t.add(packedNames, packed(op));
  };
  auto sum = [](U16 a, U16 b) { return U16(a + b); };
  auto difference = [](U16 a, U16 b) { return U16(a - b); };
  auto multiplyAdd = [](U16 a, U16 b, U16 c) { return U16(U32(a) * b + c); };
  addBoth("v_add_u16 v_add_nc_u16", "v_pk_add_u16", sum);
  addBoth("v_sub_u16 v_sub_nc_u16", "v_pk_sub_u16", difference);
  addBoth("v_add_i16 v_add_nc_i16", "v_pk_add_i16", sum, kKeepsOtherHalf);
  addBoth("v_sub_i16 v_sub_nc_i16", "v_pk_sub_i16", difference,
          kKeepsOtherHalf);
  t.add("v_subrev_u16", [](U16 a, U16 b) { return U16(b - a); });
  addBoth("v_add_u16:clamp v_add_nc_u16:clamp", "v_pk_add_u16:clamp",
          kSaturatingAdd<U16>);
  addBoth("v_sub_u16:clamp v_sub_nc_u16:clamp", "v_pk_sub_u16:clamp",
          kSaturatingSub<U16>);
  addBoth("v_add_i16:clamp v_add_nc_i16:clamp", "v_pk_add_i16:clamp",
          kSaturatingAdd<I16>, kKeepsOtherHalf);
  addBoth("v_sub_i16:clamp v_sub_nc_i16:clamp", "v_pk_sub_i16:clamp",
          kSaturatingSub<I16>, kKeepsOtherHalf);
  addBoth("v_mul_lo_u16", "v_pk_mul_lo_u16",
          [](U16 a, U16 b) { return U16(U32(a) * b); });
  addBoth("v_mad_u16 v_mad_i16", "v_pk_mad_u16 v_pk_mad_i16", multiplyAdd,
          kKeepsOtherHalf);
  t.add("v_mad_legacy_u16 v_mad_legacy_i16", multiplyAdd);
  addBoth("v_lshlrev_b16", "v_pk_lshlrev_b16",
          [](U16 a, U16 b) { return U16(b << a % 16); });
  addBoth("v_lshrrev_b16", "v_pk_lshrrev_b16",
          [](U16 a, U16 b) { return U16(b >> a % 16); });
  addBoth("v_ashrrev_i16", "v_pk_ashrrev_i16",
          [](U16 a, I16 b) { return I16(b >> a % 16); });
  t.add("v_ashr_pk_i8_i32", kShiftAndPack<int8_t>, kKeepsOtherHalf);
  t.add("v_ashr_pk_u8_i32", kShiftAndPack<uint8_t>, kKeepsOtherHalf);
  t.add("v_cvt_u32_u16", kConvert<U32, U16>);
  t.add("v_cvt_i32_i16", kConvert<I32, I16>);
  t.add("v_cvt_pk_i16_i32", [](I32 a, I32 b) {
    return Pair<I16>{saturate<I16>(a), saturate<I16>(b)};
  });
  t.add("v_cvt_pk_u16_u32", [](U32 a, U32 b) {
    return Pair<U16>{saturate<U16>(a), saturate<U16>(b)};
  });
}

} // namespace

void addIntegerOps(VectorTable &table) {
  addMovesAndBits(table);
  addShifts(table);
  addSums(table);
  addProducts(table);
  addHalfWords(table);
  addOrdering<U16>(table, "u16");
  addOrdering<I16>(table, "i16");
  addOrdering<U32>(table, "u32");
  addOrdering<I32>(table, "i32");
  addOrdering<U64>(table, "u64");
  addOrdering<I64>(table, "i64");
}

} // namespace nnmlir::emu

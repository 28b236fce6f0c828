//===- VectorOps.h - The table of lane-wise vector ops ----------*- C++ -*-===//
//
// An op sees plain arrays of words. Modifiers, sub-word selection and EXEC are
// applied around it, in VectorInstruction.cpp.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_LIB_EMULATOR_VECTOROPS_H
#define NN_MLIR_LIB_EMULATOR_VECTOROPS_H

#include "Arithmetic.h"
#include "HostDispatch.h"

namespace nnmlir::emu {

using LaneWords = std::array<U32, kMaxLanes>;

struct LaneArrays {
  /// The low and high words of each source. A flag is 0 or 1.
  std::array<std::array<const U32 *, 2>, 4> sources;
  unsigned laneCount;
  alignas(32) std::array<LaneWords, 2> result;
  alignas(32) LaneWords flags;
};

struct VectorOp {
  enum Form : uint8_t {
    kPlain = 0,
    /// The destination is also the last source.
    kAccumulates = 1,
    /// op_sel_hi says which f32 sources are really f16.
    kMixed = 2,
    /// Writes the high half of the destination, and keeps the low one.
    kWritesHighHalf = 4,
    /// A comparison that writes EXEC.
    kWritesExec = 8,
    /// neg_lo is the immediate: it says which sources are signed.
    kSignsInNegLo = 16,
    /// On gfx9, where most 16-bit results clear the other half, it is kept.
    kKeepsOtherHalf = 32,
    /// The immediate is the lane's number.
    kReadsLaneId = 64,
  };

  void (*function)(LaneArrays &);
  Signature signature;
  unsigned form;
  U32 immediate;
};

template <typename Method>
struct LaneLoop;

template <typename Op, typename R, typename... Types>
struct LaneLoop<R (Op::*)(Types...) const> {
  static void run(LaneArrays &arrays) {
    loop(arrays, arrays.result[0].data(), arrays.result[1].data(),
         arrays.flags.data(), std::index_sequence_for<Types...>());
  }

  template <size_t... Index>
  NN_EMU_INLINE static void loop(const LaneArrays &arrays, U32 *__restrict low,
                                 U32 *__restrict high, U32 *__restrict flags,
                                 std::index_sequence<Index...>) {
    const auto sources = arrays.sources;
    // The mask tells the vectoriser that no lanes are left over.
    for (size_t lane = 0, count = arrays.laneCount & 96; lane < count; ++lane) {
      R result = Op{}(fromWords<Types>(
          sources[Index][0][lane],
          sizeof(Types) == 8 ? sources[Index][1][lane] : 0)...);
      auto store = [&](auto value) {
        low[lane] = wordOf<0>(value);
        if constexpr (sizeof(value) == 8)
          high[lane] = wordOf<1>(value);
      };
      if constexpr (std::is_same_v<R, bool>) {
        flags[lane] = result;
      } else if constexpr (kIsFlagged<R>) {
        flags[lane] = result.flag;
        store(result.value);
      } else {
        store(result);
      }
    }
  }
};

/// An op that saturates when it has the `clamp` modifier is listed again, as
/// "name:clamp". For a float result, `clamp` needs no row.
class VectorTable : public OpTable<VectorOp> {
public:
  template <typename Op>
  void add(llvm::StringRef names, Op, unsigned form = VectorOp::kPlain,
           U32 immediate = 0) {
    using Loop = LaneLoop<decltype(&Op::operator())>;
    insert(names, {Fastest<Loop::run>::get(), Signature::of(&Op::operator()),
                   form, immediate});
  }

  /// Adds `v_cmp_*` and `v_cmpx_*` for a type such as "u32".
  template <typename T>
  void addComparisons(const std::string &type) {
    for (auto [name, outcomes] : kPredicates) {
      std::string tail = name.str() + "_" + type;
      add("v_cmp_" + tail, kCompare<T>, VectorOp::kPlain, outcomes);
      add("v_cmpx_" + tail, kCompare<T>, VectorOp::kWritesExec, outcomes);
    }
  }
};

template <typename Method>
struct OnBothHalves;

template <typename Op, typename R, typename... Types>
struct OnBothHalves<R (Op::*)(Types...) const> {
  Pair<R> operator()(Pair<Types>... sources) const {
    return {Op{}(sources.low...), Op{}(sources.high...)};
  }
};

/// The `v_pk_` form of an op.
template <typename Op>
constexpr auto packed(Op) {
  return OnBothHalves<decltype(&Op::operator())>();
}

template <typename T, auto Inner, auto Outer>
constexpr auto kNested = [](T a, T b, T c) { return Outer(Inner(a, b), c); };

void addIntegerOps(VectorTable &table);
void addFloatOps(VectorTable &table);

} // namespace nnmlir::emu

#endif // NN_MLIR_LIB_EMULATOR_VECTOROPS_H

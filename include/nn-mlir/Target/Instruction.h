//===- Instruction.h - Multiply instructions as data ------------*- C++ -*-===//

#ifndef NN_MLIR_TARGET_INSTRUCTION_H
#define NN_MLIR_TARGET_INSTRUCTION_H

#include "nn-mlir/Support/ElementType.h"
#include "nn-mlir/Target/BitMap.h"

#include <string_view>

namespace nnmlir {

/// Which matrix element each slot of each lane's registers holds: the one at
/// (rowOfLane(lane) + rowOfSlot(slot), columnOfLane(lane) +
/// columnOfSlot(slot)).
struct Fragment {
  BitMap rowOfLane, columnOfLane, rowOfSlot, columnOfSlot;
};

/// What an instruction can multiply. The two 8-bit floats of one family mix.
enum class OperandKind : uint8_t { F32, TF32, F16, BF16, I8, FP8, FP8Fnuz };

OperandKind operandKind(ElementType type);
std::string_view toString(OperandKind kind);
/// Whether these are an fp8 and the type that it is widened to.
inline bool widensTo(ElementType narrow, ElementType wide) {
  return operandKind(narrow) == OperandKind::FP8 && wide == ElementType::F16;
}

/// C[m][n] += A[m][k] * B[n][k], computed by a group of lanes. Scalar
/// instructions count too: their lanes form an m by n grid.
struct Instruction {
  enum class Form : uint8_t { Fma, Dot, Mfma, Wmma, MmaSync, Wgmma };

  /// Unique within a chip.
  std::string_view name;
  Form form;
  OperandKind operands;
  int m, n, k;
  /// Rows are m for `a` and `c`, and n for `b`. Wgmma reads its operands from
  /// shared memory, and has `c` alone; it also takes any multiple of `n`.
  Fragment a, b, c;
  /// The chip's peak multiply-adds per clock and compute unit.
  int rate = 0;

  /// A wave, or the four warps of a wgmma.
  int64_t lanes() const { return c.rowOfLane.size(); }
  bool usesMatrixCores() const {
    return form != Form::Fma && form != Form::Dot;
  }
};

/// One constructor per family of register layouts.
namespace instructions {
Instruction scalar(std::string_view name, OperandKind operands, int waveSize,
                   int k, int rate);
/// NVIDIA's f32 multiply-add. Four neighbouring lanes read two rows of each
/// operand, which lets shared memory serve half a warp's 16 bytes at once.
Instruction pairedFma(std::string_view name, int rate);
/// A scalar instruction laid out again with a row per lane, and one column.
Instruction rowPerLane(const Instruction &scalar);
Instruction mfma(std::string_view name, OperandKind operands, int k, int rate);
Instruction wmmaGfx11(std::string_view name, OperandKind operands, int rate);
Instruction wmmaGfx12(std::string_view name, OperandKind operands, int rate);
Instruction mmaSync(std::string_view name, OperandKind operands, int k,
                    int rate);
Instruction wgmma(std::string_view name, OperandKind operands, int k, int rate);
} // namespace instructions

} // namespace nnmlir

#endif // NN_MLIR_TARGET_INSTRUCTION_H

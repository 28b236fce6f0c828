//===- Instruction.cpp - Multiply instructions as data --------------------===//
//
// AMD's layouts follow its Matrix Instruction Calculator, and NVIDIA's the
// "Matrix Fragments" sections of the PTX manual.
//
//===----------------------------------------------------------------------===//

#include "nn-mlir/Target/Instruction.h"

#include <array>
#include <initializer_list>

using namespace nnmlir;
using Form = Instruction::Form;

OperandKind nnmlir::operandKind(ElementType type) {
  switch (type) {
  case ElementType::F16:
    return OperandKind::F16;
  case ElementType::BF16:
    return OperandKind::BF16;
  case ElementType::I8:
    return OperandKind::I8;
  case ElementType::F8E4M3FN:
  case ElementType::F8E5M2:
    return OperandKind::FP8;
  case ElementType::F8E4M3FNUZ:
  case ElementType::F8E5M2FNUZ:
    return OperandKind::FP8Fnuz;
  default:
    return OperandKind::F32;
  }
}

std::string_view nnmlir::toString(OperandKind kind) {
  static constexpr std::array<std::string_view, 7> kNames = {
      "f32", "tf32", "f16", "bf16", "int8", "fp8 (OCP)", "fp8 (FNUZ)"};
  return kNames[static_cast<size_t>(kind)];
}

namespace {
/// One digit of a lane or slot number, and how far each of its values moves.
struct Digit {
  int size, rowStep, columnStep;
};
} // namespace

static Digit rows(int size, int step = 1) { return {size, step, 0}; }
static Digit columns(int size, int step = 1) { return {size, 0, step}; }
static Digit copies(int size) { return {size, 0, 0}; }

/// Digits are listed lowest first.
static Fragment fragment(std::initializer_list<Digit> lane,
                         std::initializer_list<Digit> slot) {
  Fragment result;
  for (Digit digit : lane) {
    result.rowOfLane.append(digit.size, digit.rowStep);
    result.columnOfLane.append(digit.size, digit.columnStep);
  }
  for (Digit digit : slot) {
    result.rowOfSlot.append(digit.size, digit.rowStep);
    result.columnOfSlot.append(digit.size, digit.columnStep);
  }
  return result;
}

Instruction instructions::scalar(std::string_view name, OperandKind operands,
                                 int waveSize, int k, int rate) {
  int m = waveSize / 8;
  return {name,
          k == 1 ? Form::Fma : Form::Dot,
          operands,
          m,
          8,
          k,
          fragment({copies(8), rows(m)}, {columns(k)}),
          fragment({rows(8), copies(m)}, {columns(k)}),
          fragment({columns(8), rows(m)}, {}),
          rate};
}

Instruction instructions::pairedFma(std::string_view name, int rate) {
  Instruction result = scalar(name, OperandKind::F32, 32, 1, rate);
  result.a = fragment({rows(2), copies(8), rows(2, 2)}, {});
  result.b = fragment({copies(2), rows(8), copies(2)}, {});
  result.c = fragment({rows(2), columns(8), rows(2, 2)}, {});
  return result;
}

Instruction instructions::rowPerLane(const Instruction &scalar) {
  Instruction result = scalar;
  result.m = static_cast<int>(scalar.lanes());
  result.n = 1;
  result.a = fragment({rows(result.m)}, {columns(result.k)});
  result.b = fragment({copies(result.m)}, {columns(result.k)});
  result.c = fragment({rows(result.m)}, {});
  return result;
}

Instruction instructions::mfma(std::string_view name, OperandKind operands,
                               int k, int rate) {
  Fragment operand = fragment({rows(16), columns(4, k / 4)}, {columns(k / 4)});
  return {name,    Form::Mfma, operands,
          16,      16,         k,
          operand, operand,    fragment({columns(16), rows(4, 4)}, {rows(4)}),
          rate};
}

Instruction instructions::wmmaGfx11(std::string_view name, OperandKind operands,
                                    int rate) {
  Fragment operand = fragment({rows(16), copies(2)}, {columns(16)});
  return {name,    Form::Wmma, operands,
          16,      16,         16,
          operand, operand,    fragment({columns(16), rows(2)}, {rows(8, 2)}),
          rate};
}

Instruction instructions::wmmaGfx12(std::string_view name, OperandKind operands,
                                    int rate) {
  bool wide = operands == OperandKind::F16 || operands == OperandKind::BF16;
  Fragment operand =
      wide ? fragment({rows(16), columns(2, 4)}, {columns(4), columns(2, 8)})
           : fragment({rows(16), columns(2, 8)}, {columns(8)});
  return {name,    Form::Wmma, operands,
          16,      16,         16,
          operand, operand,    fragment({columns(16), rows(2, 8)}, {rows(8)}),
          rate};
}

Instruction instructions::mmaSync(std::string_view name, OperandKind operands,
                                  int k, int rate) {
  int perWord = k / 8;
  return {name,
          Form::MmaSync,
          operands,
          16,
          8,
          k,
          fragment({columns(4, perWord), rows(8)},
                   {columns(perWord), rows(2, 8), columns(2, k / 2)}),
          fragment({columns(4, perWord), rows(8)},
                   {columns(perWord), columns(2, k / 2)}),
          fragment({columns(4, 2), rows(8)}, {columns(2), rows(2, 8)}),
          rate};
}

Instruction instructions::wgmma(std::string_view name, OperandKind operands,
                                int k, int rate) {
  return {
      name,
      Form::Wgmma,
      operands,
      64,
      8,
      k,
      {},
      {},
      fragment({columns(4, 2), rows(8), rows(4, 16)}, {columns(2), rows(2, 8)}),
      rate};
}

//===- Statement.h - One line of disassembly, taken apart -------*- C++ -*-===//
//
// LLVM's public headers do not name an MCInst's operands, so instructions are
// decoded from their printed form.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_LIB_EMULATOR_STATEMENT_H
#define NN_MLIR_LIB_EMULATOR_STATEMENT_H

#include "Registers.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <optional>

namespace nnmlir::emu {

/// How an instruction reads an operand, which decides a constant's bits.
enum class ValueType : uint8_t {
  None,
  /// A bit per lane, or SCC in a scalar instruction.
  Flag,
  /// Not an operand: a number that the mnemonic or a modifier gives.
  Immediate,
  I16,
  F16,
  I32,
  F32,
  U64,
  I64,
  F64,
  PairI16,
  PairF16,
  Pair32,
};

constexpr unsigned wordCount(ValueType type) {
  using enum ValueType;
  return type == U64 || type == I64 || type == F64 || type == Pair32 ? 2 : 1;
}

struct Operand {
  enum class Kind : uint8_t {
    /// `off` or `null`, which read as 0.
    Absent,
    Registers,
    /// An inline integer, sign-extended to any width.
    Integer,
    /// The 32 bits that follow the instruction.
    Literal,
    /// An inline float, in the format of its use.
    Real,
  };

  Kind kind = Kind::Absent;
  RegisterRange registers;
  int64_t integer = 0;
  double real = 0;
  bool negate = false;
  bool absolute = false;
  bool signExtend = false;

  bool isRegisters() const { return kind == Kind::Registers; }
  uint64_t constantBits(ValueType type) const;
};

/// Whatever a decoder does not understand becomes the statement's `problem`, so
/// decoders can read on without checking each step.
class Statement {
public:
  /// `text` must outlive the statement.
  explicit Statement(llvm::StringRef text);

  /// Without the suffix that names the encoding, such as "_e64".
  llvm::StringRef mnemonic;
  llvm::SmallVector<llvm::StringRef, 5> operands;
  /// Those not yet taken.
  llvm::SmallVector<llvm::StringRef, 4> modifiers;

  Operand operand(unsigned index);
  RegisterRange vectorRegisters(unsigned index);
  /// For `null`, a place that nothing reads.
  RegisterRange scalarDestination(unsigned index);

  /// Takes the modifier `name` or `name:value`, and gives the value.
  std::optional<llvm::StringRef> take(llvm::StringRef name);
  bool takeFlag(llvm::StringRef name) { return take(name).has_value(); }
  int64_t takeNumber(llvm::StringRef name, int64_t fallback = 0);
  /// Takes `name:[1,0,1]`, which is empty if absent.
  llvm::SmallVector<uint8_t, 8> takeList(llvm::StringRef name);
  /// The same list as a bit mask, with the first element in bit 0.
  unsigned takeBits(llvm::StringRef name, unsigned fallback = 0);
  int64_t number(llvm::StringRef text);

  void reject(llvm::StringRef what, llvm::StringRef text);
  /// Empty if all was understood and no modifier is left.
  std::string problem() const;

private:
  std::string firstProblem;
};

/// Whether `name` is one of the space-separated `names`.
bool isAmong(llvm::StringRef name, llvm::StringRef names);

} // namespace nnmlir::emu

#endif // NN_MLIR_LIB_EMULATOR_STATEMENT_H

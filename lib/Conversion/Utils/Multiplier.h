//===- Multiplier.h - A chip's multiply instruction -------------*- C++ -*-===//
//
// A sum does not care in which order its terms come. So a lane holds one
// contiguous *chunk* of each of its rows, whatever columns the instruction's
// layout names, and a few instructions work through the chunks.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_UTILS_MULTIPLIER_H
#define NN_MLIR_CONVERSION_UTILS_MULTIPLIER_H

#include "nn-mlir/Dialect/Utils/Expr.h"
#include "nn-mlir/Target/Instruction.h"

namespace nnmlir {

class Multiplier {
public:
  Multiplier(Emitter &emitter, const Instruction &instruction,
             ElementType typeA, ElementType typeB, int64_t chunkBytes);

  Values zeroSums(int64_t instructions) const;
  /// Adds the products of `repeatsA` blocks of A with `repeatsB` blocks of B to
  /// `sums`, in which B's block varies fastest. `words` holds the lane's chunks
  /// of A and then of B, block by block and row by row.
  void multiply(mlir::ValueRange words, int64_t repeatsA, int64_t repeatsB,
                Values &sums) const;
  /// One 16-bit mma.sync, on words in the order of its registers. With half as
  /// many, it has half the k.
  Values multiplyWords(mlir::ValueRange a, mlir::ValueRange b,
                       mlir::ValueRange sums) const;
  /// The sums as one number per slot.
  Values scalars(mlir::ValueRange sums) const;
  Values fromScalars(mlir::ValueRange numbers) const;

private:
  struct Side {
    const Fragment &fragment;
    mlir::Type type;
  };

  /// The registers of the instruction that takes the given part of each chunk.
  Values operand(const Side &side, mlir::ValueRange words, int64_t part) const;
  /// mma.sync and dot products take a word at a time, and of all types only f16
  /// under its own name.
  Values typedWords(const Side &side, Values words) const;
  Values issue(mlir::ValueRange a, mlir::ValueRange b,
               mlir::ValueRange sums) const;
  Values issueMmaSync(mlir::ValueRange a, mlir::ValueRange b,
                      mlir::ValueRange sums) const;

  Emitter &emitter;
  const Instruction &instruction;
  int64_t chunkBytes;
  std::array<Side, 2> sides;
  /// The sums of one instruction are `sumCount` values of `sumType`.
  mlir::Type sumType;
  int64_t sumCount;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_UTILS_MULTIPLIER_H

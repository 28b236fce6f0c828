//===- Words.h - Elements packed in 32-bit registers ------------*- C++ -*-===//
//
// Copies move bits and never look at types. They hold a vector as i32 words,
// which back ends pack and unpack far better than short vectors of i8 or i16.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_UTILS_WORDS_H
#define NN_MLIR_CONVERSION_UTILS_WORDS_H

#include "nn-mlir/Dialect/Utils/Expr.h"

namespace nnmlir {

/// The size of a scalar or vector type.
int64_t bytesOf(mlir::Type type);

/// The integer type, or vector of i32, that has `bytes`.
mlir::Type rawType(Emitter &b, int64_t bytes);

/// A scalar or vector as words; one shorter than a word is zero-extended.
Values toWords(Emitter &b, mlir::Value value);
mlir::Value fromWords(Emitter &b, mlir::ValueRange words, mlir::Type type);

/// A piece of `bytes` at an offset in some words.
struct Piece {
  mlir::ValueRange words;
  int64_t offsetBytes;
  /// Nothing lies above the piece in its word.
  bool isTop;
};

/// Lays pieces of `bytes` each end to end.
Values join(Emitter &b, llvm::ArrayRef<Piece> pieces, int64_t bytes);

/// A word of two of the 16-bit elements in some words.
mlir::Value pairHalves(Emitter &b, mlir::ValueRange words, size_t low,
                       size_t high);

/// Adds f32 or i32 sums, or vectors of them.
mlir::Value addSums(Emitter &b, mlir::Value lhs, mlir::Value rhs);

/// Rounds f32 or i32 sums to `type`, and packs them into a rawType.
mlir::Value roundAndPack(Emitter &b, mlir::ValueRange sums, mlir::Type type);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_UTILS_WORDS_H

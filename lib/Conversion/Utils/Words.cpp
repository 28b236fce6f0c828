//===- Words.cpp - Elements packed in 32-bit registers --------------------===//

#include "Words.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace nnmlir;

int64_t nnmlir::bytesOf(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return (vector ? vector.getNumElements() : 1) *
         getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
}

Type nnmlir::rawType(Emitter &b, int64_t bytes) {
  if (bytes <= 4)
    return b.getIntegerType(8 * bytes);
  return VectorType::get({bytes / 4}, b.getI32Type());
}

/// Between any two scalar or vector types of one size.
static Value bitcast(Emitter &b, Value value, Type type) {
  Type from = value.getType();
  if (from == type)
    return value;
  if (!isa<VectorType>(from) && !isa<VectorType>(type))
    return arith::BitcastOp::create(b, type, value);
  if (!isa<VectorType>(from))
    value =
        vector::FromElementsOp::create(b, VectorType::get({1}, from), value);
  if (auto vector = dyn_cast<VectorType>(type))
    return vector::BitCastOp::create(b, vector, value);
  return vector::ExtractOp::create(
      b, vector::BitCastOp::create(b, VectorType::get({1}, type), value), 0);
}

Values nnmlir::toWords(Emitter &b, Value value) {
  int64_t bytes = bytesOf(value.getType());
  Value raw = bitcast(b, value, rawType(b, bytes));
  if (bytes < 4)
    return {arith::ExtUIOp::create(b, b.getI32Type(), raw)};
  return bytes == 4 ? Values{raw}
                    : Values(vector::ToElementsOp::create(b, raw).getResults());
}

Value nnmlir::fromWords(Emitter &b, ValueRange words, Type type) {
  int64_t bytes = bytesOf(type);
  Value raw = words[0];
  if (bytes < 4)
    raw = arith::TruncIOp::create(b, rawType(b, bytes), raw);
  else if (bytes > 4)
    raw = vector::FromElementsOp::create(b, rawType(b, bytes), words);
  return bitcast(b, raw, type);
}

Values nnmlir::join(Emitter &b, ArrayRef<Piece> pieces, int64_t bytes) {
  auto constant = [&](int64_t value) { return Int(value).as(b, 32); };
  Values words;
  for (auto [i, piece] : llvm::enumerate(pieces)) {
    if (bytes >= 4) {
      llvm::append_range(words,
                         piece.words.slice(piece.offsetBytes / 4, bytes / 4));
      continue;
    }
    Value bits = piece.words[piece.offsetBytes / 4];
    int64_t from = piece.offsetBytes % 4 * 8,
            to = static_cast<int64_t>(i) * bytes % 4 * 8;
    if (from != 0)
      bits = arith::ShRUIOp::create(b, bits, constant(from));
    if (!piece.isTop)
      bits = arith::AndIOp::create(b, bits, constant((1 << 8 * bytes) - 1));
    if (to == 0)
      words.push_back(bits);
    else
      words.back() = arith::OrIOp::create(
          b, words.back(), arith::ShLIOp::create(b, bits, constant(to)));
  }
  return words;
}

Value nnmlir::pairHalves(Emitter &b, ValueRange words, size_t low,
                         size_t high) {
  if (low % 2 == 0 && high == low + 1)
    return words[low / 2];
  auto halves = VectorType::get({2}, b.getI16Type());
  Value first = bitcast(b, words[low / 2], halves),
        second = bitcast(b, words[high / 2], halves);
  return bitcast(
      b,
      vector::ShuffleOp::create(b, first, second,
                                {low % 2 == 0 ? 0 : 1, high % 2 == 0 ? 2 : 3}),
      b.getI32Type());
}

Value nnmlir::addSums(Emitter &b, Value lhs, Value rhs) {
  if (getElementTypeOrSelf(lhs).isInteger())
    return arith::AddIOp::create(b, lhs, rhs);
  return arith::AddFOp::create(b, lhs, rhs);
}

Value nnmlir::roundAndPack(Emitter &b, ValueRange sums, Type type) {
  Value value = sums[0];
  bool rounds = type != value.getType();
  if (int64_t count = std::ssize(sums); count > 1) {
    value = vector::FromElementsOp::create(
        b, VectorType::get({count}, value.getType()), sums);
    type = VectorType::get({count}, type);
  }
  if (rounds)
    value = arith::TruncFOp::create(b, type, value);
  return bitcast(b, value, rawType(b, bytesOf(type)));
}

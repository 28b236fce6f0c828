//===- FloatExpr.h - f32 arithmetic as C++ ----------------------*- C++ -*-===//
//
// The companion of Expr.h for kernels that are written as their algorithm.
// Nothing is reassociated or fused unless it says so.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_DIALECT_UTILS_FLOATEXPR_H
#define NN_MLIR_DIALECT_UTILS_FLOATEXPR_H

#include "nn-mlir/Dialect/Utils/Expr.h"

namespace nnmlir {

/// An f32 constant or SSA value. Of an operation's operands, at least one must
/// be a value.
class Float {
public:
  Float(double constant = 0) : known(static_cast<float>(constant)) {}
  Float(Emitter &emitter, mlir::Value value) : owner(&emitter), ssa(value) {}

  mlir::Value value(Emitter &emitter) const;
  /// Null for a constant.
  Emitter *emitter() const { return owner; }

private:
  Emitter *owner = nullptr;
  mlir::Value ssa;
  float known = 0;
};

using Floats = llvm::SmallVector<Float>;
Floats toFloats(Emitter &emitter, mlir::ValueRange values);
Values toValues(Emitter &emitter, llvm::ArrayRef<Float> floats);

Float operator+(const Float &lhs, const Float &rhs);
Float operator-(const Float &lhs, const Float &rhs);
Float operator*(const Float &lhs, const Float &rhs);
/// Correctly rounded.
Float operator/(const Float &lhs, const Float &rhs);
Float operator-(const Float &operand);
Float fma(const Float &lhs, const Float &rhs, const Float &addend);
/// These two ignore a NaN.
Float maxNum(const Float &lhs, const Float &rhs);
Float minNum(const Float &lhs, const Float &rhs);
Float abs(const Float &operand);
Float roundEven(const Float &operand);

/// One instruction each: good to about 2 ulp (log2 to about 2^-22), and with
/// denormals taken for 0.
Float fastExp2(const Float &operand);
Float fastLog2(const Float &operand);
Float fastReciprocal(const Float &operand);
/// ln(1 + x), to a few ulp however small x is.
Float log1p(const Float &operand);

/// These two fail for a NaN.
Bool operator<(const Float &lhs, const Float &rhs);
Bool operator==(const Float &lhs, const Float &rhs);
/// Whether either is a NaN.
Bool areUnordered(const Float &lhs, const Float &rhs);
inline Bool isNaN(const Float &operand) {
  return areUnordered(operand, operand);
}
Float choose(const Bool &condition, const Float &ifTrue, const Float &ifFalse);

/// Of a signed value.
Float toFloat(const Int &value);
Int bitsOf(const Float &value);
Float fromBits(const Int &bits);

/// forLoop, for a state of floats.
Floats fold(Emitter &emitter, const Int &begin, const Int &end, const Int &step,
            llvm::ArrayRef<Float> initial,
            llvm::function_ref<Floats(Int, Floats)> body);

} // namespace nnmlir

#endif // NN_MLIR_DIALECT_UTILS_FLOATEXPR_H

//===- FloatExpr.cpp - f32 arithmetic as C++ ------------------------------===//
//
// Operations that are one instruction on every chip use the `llvm` dialect:
// upstream would turn their `math` twins into calls of a vendor's library.
//
//===----------------------------------------------------------------------===//

#include "nn-mlir/Dialect/Utils/FloatExpr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace nnmlir;

Value Float::value(Emitter &emitter) const {
  return ssa ? ssa
             : arith::ConstantOp::create(emitter,
                                         emitter.getF32FloatAttr(known))
                   .getResult();
}

Floats nnmlir::toFloats(Emitter &emitter, ValueRange values) {
  Floats floats;
  for (Value value : values)
    floats.emplace_back(emitter, value);
  return floats;
}

Values nnmlir::toValues(Emitter &emitter, ArrayRef<Float> floats) {
  Values values;
  for (const Float &number : floats)
    values.push_back(number.value(emitter));
  return values;
}

static Emitter &emitterOf(ArrayRef<Float> operands) {
  return *llvm::find_if(operands, [](const Float &operand) {
            return operand.emitter();
          })->emitter();
}

template <typename Op>
static Float emit(ArrayRef<Float> operands) {
  Emitter &b = emitterOf(operands);
  return {b, Op::create(b, TypeRange(b.getF32Type()), toValues(b, operands))};
}

template <typename Op>
static Float emitApproximate(ArrayRef<Float> operands) {
  Float result = emit<Op>(operands);
  result.value(*result.emitter())
      .getDefiningOp<Op>()
      .setFastmath(arith::FastMathFlags::afn);
  return result;
}

Float nnmlir::operator+(const Float &lhs, const Float &rhs) {
  return emit<arith::AddFOp>({lhs, rhs});
}
Float nnmlir::operator-(const Float &lhs, const Float &rhs) {
  return emit<arith::SubFOp>({lhs, rhs});
}
Float nnmlir::operator*(const Float &lhs, const Float &rhs) {
  return emit<arith::MulFOp>({lhs, rhs});
}
Float nnmlir::operator/(const Float &lhs, const Float &rhs) {
  return emit<arith::DivFOp>({lhs, rhs});
}
Float nnmlir::operator-(const Float &operand) {
  return emit<arith::NegFOp>(operand);
}
Float nnmlir::fma(const Float &lhs, const Float &rhs, const Float &addend) {
  return emit<LLVM::FMAOp>({lhs, rhs, addend});
}
Float nnmlir::maxNum(const Float &lhs, const Float &rhs) {
  return emit<LLVM::MaxNumOp>({lhs, rhs});
}
Float nnmlir::minNum(const Float &lhs, const Float &rhs) {
  return emit<LLVM::MinNumOp>({lhs, rhs});
}
Float nnmlir::abs(const Float &operand) { return emit<LLVM::FAbsOp>(operand); }
Float nnmlir::roundEven(const Float &operand) {
  return emit<LLVM::RoundEvenOp>(operand);
}
Float nnmlir::fastExp2(const Float &operand) {
  return emitApproximate<math::Exp2Op>(operand);
}
Float nnmlir::fastLog2(const Float &operand) {
  return emitApproximate<math::Log2Op>(operand);
}
Float nnmlir::fastReciprocal(const Float &operand) {
  return emitApproximate<arith::DivFOp>({1.0, operand});
}
Float nnmlir::log1p(const Float &operand) {
  return emit<math::Log1pOp>(operand);
}

static Bool compare(arith::CmpFPredicate predicate, const Float &lhs,
                    const Float &rhs) {
  Emitter &b = emitterOf({lhs, rhs});
  Values operands = toValues(b, {lhs, rhs});
  return {b, arith::CmpFOp::create(b, predicate, operands[0], operands[1])};
}

Bool nnmlir::operator<(const Float &lhs, const Float &rhs) {
  return compare(arith::CmpFPredicate::OLT, lhs, rhs);
}
Bool nnmlir::operator==(const Float &lhs, const Float &rhs) {
  return compare(arith::CmpFPredicate::OEQ, lhs, rhs);
}

Bool nnmlir::areUnordered(const Float &lhs, const Float &rhs) {
  return compare(arith::CmpFPredicate::UNO, lhs, rhs);
}

Float nnmlir::choose(const Bool &condition, const Float &ifTrue,
                     const Float &ifFalse) {
  if (!condition.emitter())
    return condition.is(true) ? ifTrue : ifFalse;
  Emitter &b = *condition.emitter();
  Values operands = toValues(b, {ifTrue, ifFalse});
  return {b, arith::SelectOp::create(b, condition.value(b), operands[0],
                                     operands[1])};
}

Float nnmlir::toFloat(const Int &value) {
  Emitter &b = *value.emitter();
  return {b, arith::SIToFPOp::create(b, b.getF32Type(), value.as(b, 32))};
}

Int nnmlir::bitsOf(const Float &value) {
  Emitter &b = *value.emitter();
  return {b, arith::BitcastOp::create(b, b.getI32Type(), value.value(b))};
}

Float nnmlir::fromBits(const Int &bits) {
  Emitter &b = *bits.emitter();
  return {b, arith::BitcastOp::create(b, b.getF32Type(), bits.as(b, 32))};
}

Floats nnmlir::fold(Emitter &emitter, const Int &begin, const Int &end,
                    const Int &step, ArrayRef<Float> initial,
                    function_ref<Floats(Int, Floats)> body) {
  return toFloats(
      emitter, forLoop(emitter, begin, end, step, toValues(emitter, initial),
                       [&](Int position, ValueRange state) {
                         return toValues(
                             emitter, body(position, toFloats(emitter, state)));
                       }));
}

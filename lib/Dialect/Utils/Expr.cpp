//===- Expr.cpp - Index arithmetic that reads as C++ ----------------------===//

#include "nn-mlir/Dialect/Utils/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <map>

using namespace mlir;
using namespace nnmlir;

Int::Int(Emitter &emitter, Value value) {
  if (auto constant = value.getDefiningOp<arith::ConstantIndexOp>()) {
    known = constant.value();
    return;
  }
  owner = &emitter;
  ssa = value;
}

Value Int::value(Emitter &emitter) const {
  return ssa ? ssa : arith::ConstantIndexOp::create(emitter, known).getResult();
}

Value Int::as(Emitter &emitter, unsigned bits) const {
  if (!ssa)
    return arith::ConstantIntOp::create(emitter,
                                        llvm::SignExtend64(known, bits), bits);
  return arith::IndexCastOp::create(emitter, emitter.getIntegerType(bits), ssa);
}

Value Bool::value(Emitter &emitter) const {
  return ssa ? ssa
             : arith::ConstantOp::create(emitter, emitter.getBoolAttr(known))
                   .getResult();
}

Int nnmlir::fromInteger(Emitter &emitter, Value value) {
  return {emitter,
          arith::IndexCastUIOp::create(emitter, emitter.getIndexType(), value)};
}

template <typename Op, typename Fold>
static Int binary(const Int &lhs, const Int &rhs, Fold fold) {
  Emitter *emitter = lhs.emitter() ? lhs.emitter() : rhs.emitter();
  if (!emitter)
    return static_cast<int64_t>(fold(*lhs.constant(), *rhs.constant()));
  Value left = lhs.value(*emitter);
  return {*emitter, Op::create(*emitter, left, rhs.value(*emitter))};
}

// Sums and products wrap, as the ops do: lanes that are out of bounds may
// compute anything.
Int nnmlir::operator+(const Int &lhs, const Int &rhs) {
  return lhs.is(0)   ? rhs
         : rhs.is(0) ? lhs
                     : binary<arith::AddIOp>(lhs, rhs, std::plus<uint64_t>());
}

Int nnmlir::operator-(const Int &lhs, const Int &rhs) {
  return rhs.is(0) ? lhs
                   : binary<arith::SubIOp>(lhs, rhs, std::minus<uint64_t>());
}

Int nnmlir::operator*(const Int &lhs, const Int &rhs) {
  if (lhs.is(0) || rhs.is(1))
    return lhs;
  return rhs.is(0) || lhs.is(1)
             ? rhs
             : binary<arith::MulIOp>(lhs, rhs, std::multiplies<uint64_t>());
}

Int nnmlir::operator&(const Int &lhs, const Int &rhs) {
  return lhs.is(0) || rhs.is(0)
             ? 0
             : binary<arith::AndIOp>(lhs, rhs, std::bit_and());
}

Int nnmlir::operator^(const Int &lhs, const Int &rhs) {
  return lhs.is(0)   ? rhs
         : rhs.is(0) ? lhs
                     : binary<arith::XOrIOp>(lhs, rhs, std::bit_xor());
}

Int nnmlir::min(const Int &lhs, const Int &rhs) {
  return binary<arith::MinSIOp>(lhs, rhs, std::ranges::min);
}

Int nnmlir::max(const Int &lhs, const Int &rhs) {
  return binary<arith::MaxSIOp>(lhs, rhs, std::ranges::max);
}

Int nnmlir::operator/(const Int &lhs, const Int &rhs) {
  return lhs.is(0) || rhs.is(1)
             ? lhs
             : binary<arith::DivUIOp>(lhs, rhs, std::divides());
}

Int nnmlir::operator%(const Int &lhs, const Int &rhs) {
  return lhs.is(0) || rhs.is(1)
             ? 0
             : binary<arith::RemUIOp>(lhs, rhs, std::modulus());
}

Int nnmlir::ceilDiv(const Int &lhs, const Int &rhs) {
  return (lhs + (rhs - 1)) / rhs;
}

template <typename Fold>
static Bool compare(arith::CmpIPredicate predicate, const Int &lhs,
                    const Int &rhs, Fold fold) {
  Emitter *emitter = lhs.emitter() ? lhs.emitter() : rhs.emitter();
  if (!emitter)
    return fold(*lhs.constant(), *rhs.constant());
  Value left = lhs.value(*emitter);
  return {*emitter, arith::CmpIOp::create(*emitter, predicate, left,
                                          rhs.value(*emitter))};
}

Bool nnmlir::equal(const Int &lhs, const Int &rhs) {
  return compare(arith::CmpIPredicate::eq, lhs, rhs, std::equal_to());
}

Bool nnmlir::atMost(const Int &lhs, const Int &rhs) {
  return compare(arith::CmpIPredicate::sle, lhs, rhs, std::less_equal());
}

Bool nnmlir::within(const Int &index, const Int &extent) {
  return compare(arith::CmpIPredicate::ult, index, extent,
                 std::less<uint64_t>());
}

Bool nnmlir::operator&(const Bool &lhs, const Bool &rhs) {
  if (lhs.is(false) || rhs.is(true))
    return lhs;
  if (rhs.is(false) || lhs.is(true))
    return rhs;
  Emitter &emitter = *lhs.emitter();
  return {emitter, arith::AndIOp::create(emitter, lhs.value(emitter),
                                         rhs.value(emitter))};
}

Int nnmlir::select(const Bool &condition, const Int &ifTrue,
                   const Int &ifFalse) {
  if (!condition.emitter())
    return condition.is(true) ? ifTrue : ifFalse;
  Emitter &emitter = *condition.emitter();
  Value first = ifTrue.value(emitter);
  return {emitter, arith::SelectOp::create(emitter, condition.value(emitter),
                                           first, ifFalse.value(emitter))};
}

Int nnmlir::apply(const BitMap &map, const Int &index) {
  // Bits that move by the same distance move together.
  std::map<int, int64_t> bitsByShift;
  for (auto [from, image] : llvm::enumerate(map.images))
    for (int to = 0; image >> to != 0; ++to)
      if (image >> to & 1)
        bitsByShift[to - static_cast<int>(from)] |= int64_t{1} << from;
  Int result;
  for (auto [shift, bits] : bitsByShift) {
    Int moved = bits == map.size() - 1 ? index : index & bits;
    result = result ^ (shift >= 0 ? moved * (int64_t{1} << shift)
                                  : moved / (int64_t{1} << -shift));
  }
  return result;
}

Values nnmlir::forLoop(Emitter &emitter, const Int &begin, const Int &end,
                       const Int &step, ValueRange initial,
                       function_ref<Values(Int, ValueRange)> body) {
  Values bounds = {begin.value(emitter), end.value(emitter),
                   step.value(emitter)};
  auto loop =
      scf::ForOp::create(emitter, bounds[0], bounds[1], bounds[2], initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(emitter);
  emitter.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(emitter, body({emitter, loop.getInductionVar()},
                                     loop.getRegionIterArgs()));
  return loop.getResults();
}

void nnmlir::ifThen(Emitter &emitter, const Bool &condition,
                    function_ref<void()> body) {
  ifThen(emitter, condition, {}, [&] {
    body();
    return Values();
  });
}

Values nnmlir::ifThen(Emitter &emitter, const Bool &condition,
                      ValueRange otherwise, function_ref<Values()> body) {
  if (!condition.emitter())
    return condition.is(true) ? body() : Values(otherwise);
  auto branch = scf::IfOp::create(
      emitter, otherwise.getTypes(), condition.value(emitter),
      /*addThenBlock=*/true, /*addElseBlock=*/!otherwise.empty());
  OpBuilder::InsertionGuard guard(emitter);
  emitter.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(emitter, body());
  if (!otherwise.empty()) {
    emitter.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(emitter, otherwise);
  }
  return branch.getResults();
}

void nnmlir::ifThenElse(Emitter &emitter, const Bool &condition,
                        function_ref<void()> body,
                        function_ref<void()> otherwise) {
  auto branch = scf::IfOp::create(emitter, condition.value(emitter),
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(emitter);
  emitter.setInsertionPointToStart(branch.thenBlock());
  body();
  emitter.setInsertionPointToStart(branch.elseBlock());
  otherwise();
}

void nnmlir::require(Emitter &emitter, const Int &lhs, const Int &rhs,
                     StringRef message) {
  if (Bool holds = atMost(lhs, rhs); !holds.is(true))
    cf::AssertOp::create(emitter, holds.value(emitter), message);
}

//===- LaunchExpr.cpp - Integers computed at launch -----------------------===//

#include "nn-mlir/Runtime/LaunchExpr.h"

#include <algorithm>
#include <array>

namespace nnmlir {
namespace {

using Op = LaunchExpr::Op;

/// Evaluation may not allocate, so its stack has a fixed size.
constexpr size_t kMaxDepth = 128;

bool isLeaf(Op op) { return op <= Op::ComputeUnits; }

std::optional<int64_t> divide(int64_t lhs, int64_t rhs, bool roundUp) {
  if (rhs == 0 || (lhs == INT64_MIN && rhs == -1))
    return std::nullopt;
  int64_t truncated = lhs / rhs;
  bool positive = (lhs < 0) == (rhs < 0);
  if (lhs % rhs == 0 || positive != roundUp)
    return truncated;
  return roundUp ? truncated + 1 : truncated - 1;
}

std::optional<int64_t> apply(Op op, int64_t lhs, int64_t rhs) {
  int64_t result = 0;
  auto unless = [&](bool overflowed) {
    return overflowed ? std::nullopt : std::optional(result);
  };
  switch (op) {
  case Op::Add:
    return unless(__builtin_add_overflow(lhs, rhs, &result));
  case Op::Sub:
    return unless(__builtin_sub_overflow(lhs, rhs, &result));
  case Op::Mul:
    return unless(__builtin_mul_overflow(lhs, rhs, &result));
  case Op::FloorDiv:
  case Op::CeilDiv:
    return divide(lhs, rhs, op == Op::CeilDiv);
  case Op::Min:
    return std::min(lhs, rhs);
  case Op::Max:
    return std::max(lhs, rhs);
  default:
    return std::nullopt;
  }
}

std::optional<int64_t> leafValue(const LaunchExpr::Step &step,
                                 const LaunchContext &context) {
  if (step.op == Op::Constant)
    return step.value;
  if (step.op == Op::ComputeUnits)
    return context.computeUnits;
  if (step.tensor >= context.tensors.size())
    return std::nullopt;
  std::span<const int64_t> shape = context.tensors[step.tensor].shape;
  if (static_cast<uint64_t>(step.value) >= shape.size())
    return std::nullopt;
  return shape[step.value];
}

} // namespace

LaunchExpr LaunchExpr::extent(uint32_t tensor, int64_t axis) {
  LaunchExpr expr;
  expr.steps = {{Op::Extent, axis, tensor}};
  return expr;
}

LaunchExpr LaunchExpr::computeUnits() {
  LaunchExpr expr;
  expr.steps = {{Op::ComputeUnits}};
  return expr;
}

LaunchExpr LaunchExpr::binary(Op op, const LaunchExpr &lhs,
                              const LaunchExpr &rhs) {
  std::optional<int64_t> left = lhs.constant(), right = rhs.constant();
  if (left && right)
    if (std::optional<int64_t> folded = apply(op, *left, *right))
      return *folded;
  bool additive = op == Op::Add || op == Op::Sub;
  bool scaling = op == Op::Mul || op == Op::FloorDiv || op == Op::CeilDiv;
  if ((additive && right == 0) || (scaling && right == 1))
    return lhs;
  if ((op == Op::Add && left == 0) || (op == Op::Mul && left == 1))
    return rhs;

  LaunchExpr expr = lhs;
  expr.steps.insert(expr.steps.end(), rhs.steps.begin(), rhs.steps.end());
  expr.steps.push_back({op});
  return expr;
}

std::optional<LaunchExpr> LaunchExpr::fromSteps(std::vector<Step> steps) {
  size_t depth = 0;
  for (const Step &step : steps) {
    if (step.op > Op::Max || (isLeaf(step.op) ? depth == kMaxDepth : depth < 2))
      return std::nullopt;
    depth = isLeaf(step.op) ? depth + 1 : depth - 1;
  }
  if (depth != 1)
    return std::nullopt;
  LaunchExpr expr;
  expr.steps = std::move(steps);
  return expr;
}

std::optional<int64_t> LaunchExpr::constant() const {
  if (steps.size() == 1 && steps[0].op == Op::Constant)
    return steps[0].value;
  return std::nullopt;
}

std::optional<int64_t>
LaunchExpr::evaluate(const LaunchContext &context) const {
  std::array<int64_t, kMaxDepth> stack;
  size_t depth = 0;
  for (const Step &step : steps) {
    std::optional<int64_t> value;
    if (isLeaf(step.op)) {
      value = leafValue(step, context);
    } else if (depth >= 2) {
      depth -= 2;
      value = apply(step.op, stack[depth], stack[depth + 1]);
    }
    if (!value || depth == kMaxDepth)
      return std::nullopt;
    stack[depth++] = *value;
  }
  return depth == 1 ? std::optional(stack[0]) : std::nullopt;
}

} // namespace nnmlir

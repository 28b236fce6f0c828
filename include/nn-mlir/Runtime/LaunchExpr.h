//===- LaunchExpr.h - Integers computed at launch ---------------*- C++ -*-===//

#ifndef NN_MLIR_RUNTIME_LAUNCHEXPR_H
#define NN_MLIR_RUNTIME_LAUNCHEXPR_H

#include "nn-mlir/Runtime/MemRefView.h"

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace nnmlir {

/// What the expressions of one call are evaluated over.
struct LaunchContext {
  std::span<const MemRefView> tensors;
  int64_t computeUnits = 1;
};

/// An integer expression over the extents of a call's tensors and the size of
/// the device, in postfix form.
class LaunchExpr {
public:
  /// Kernel packages store these numbers: append, never reorder.
  enum class Op : uint8_t {
    Constant,
    Extent,
    ComputeUnits,
    Add,
    Sub,
    Mul,
    FloorDiv,
    CeilDiv,
    Min,
    Max,
  };
  struct Step {
    Op op = Op::Constant;
    /// The value of a Constant, or the axis of an Extent.
    int64_t value = 0;
    /// The tensor of an Extent.
    uint32_t tensor = 0;
    bool operator==(const Step &) const = default;
  };

  LaunchExpr(int64_t value = 0) : steps{{Op::Constant, value}} {}
  static LaunchExpr extent(uint32_t tensor, int64_t axis);
  static LaunchExpr computeUnits();
  static LaunchExpr binary(Op op, const LaunchExpr &lhs, const LaunchExpr &rhs);
  /// Nothing unless `steps` leave exactly one value.
  static std::optional<LaunchExpr> fromSteps(std::vector<Step> steps);

  const std::vector<Step> &postfix() const { return steps; }
  /// The value, if it is the same for every call. `binary` folds constants.
  std::optional<int64_t> constant() const;
  /// Nothing on overflow, division by zero or an extent that `context` lacks.
  /// Does not allocate.
  std::optional<int64_t> evaluate(const LaunchContext &context) const;

  bool operator==(const LaunchExpr &) const = default;

private:
  std::vector<Step> steps;
};

} // namespace nnmlir

#endif // NN_MLIR_RUNTIME_LAUNCHEXPR_H

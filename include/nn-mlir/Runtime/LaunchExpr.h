//===- LaunchExpr.h - Integers computed at launch ---------------*- C++ -*-===//

#ifndef NN_MLIR_RUNTIME_LAUNCHEXPR_H
#define NN_MLIR_RUNTIME_LAUNCHEXPR_H

#include <cstdint>
#include <optional>
#include <vector>

namespace nnmlir {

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

  bool operator==(const LaunchExpr &) const = default;

private:
  std::vector<Step> steps;
};

} // namespace nnmlir

#endif // NN_MLIR_RUNTIME_LAUNCHEXPR_H

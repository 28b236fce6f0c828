//===- OperandLoads.h - The TMA boxes of one operand's tile -----*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_OPERANDLOADS_H
#define NN_MLIR_CONVERSION_TILETOGPU_OPERANDLOADS_H

#include "TmaDescriptor.h"

namespace nnmlir {

/// What a step loads from: with a halo, a view whose reduction lacks the taps.
inline const View &loadedView(const View &view, const RingOperand &operand) {
  return operand.halo ? operand.halo->view : view;
}

class OperandLoads {
public:
  OperandLoads(GpuKernel &kernel, tile::CopyOp copy, const View &view,
               AxisRole side, const RingOperand &operand,
               const TmaDescriptor &map, const PickPlan *picks);
  /// Loads the step at `k` to an offset in shared memory.
  void issue(const Int &k, const Int &buffer, mlir::Value barrier) const;
  /// Brings the step at `k` of the tile at `row` into the L2 cache.
  void cache(const Int &row, const Int &k) const;

  const RingOperand &operand;

private:
  llvm::SmallVector<ViewAccess::Coordinates> boxesAt(const Int &first) const;

  AxisRole side;
  /// These say which tiles of the filter a stage has.
  const PickPlan *picks;
  ViewAccess access;
  const TmaDescriptor &map;
  llvm::SmallVector<ViewAccess::Coordinates> boxes;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_OPERANDLOADS_H

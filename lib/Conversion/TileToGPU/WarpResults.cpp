//===- WarpResults.cpp - Results in the lanes that summed them ------------===//

#include "WarpResults.h"

using namespace mlir;
using namespace nnmlir;

WarpResults::WarpResults(GpuKernel &kernel, tile::StoreOp op,
                         const WarpgroupMma &mma, int64_t vector)
    : firstRow(kernel.index(op.getRow()) + mma.row() +
               kernel.wave % 4 * kWarpRows),
      firstColumn(kernel.index(op.getColumn()) + mma.column()), vector(vector),
      epilogue(kernel, op, op.getView().getType().getElementType()) {
  const Schedule &schedule = kernel.schedule;
  for (Value view : op.getEpilogueViews()) {
    FusedOperand &operand = operands.emplace_back(
        kernel, view,
        FusedOperand::Start{firstRow + kernel.lane / 4, schedule.tileM},
        FusedOperand::Start{firstColumn + kernel.lane % 4 * 2}, AxisRole::GemmN,
        vector);
    if (operand.varies(AxisRole::GemmN))
      continue;
    for (int64_t i = 0; i < schedule.tileM / schedule.wavesM;
         i += 4 * kWarpRows)
      for (int64_t row : {0, 8})
        operand.request(i + row, 0);
  }
}

Value WarpResults::pack(const ThreadSums &sums, int64_t row, int64_t column) {
  Values results;
  for (int64_t across = column; across < column + vector; ++across) {
    Values elements;
    for (FusedOperand &operand : operands)
      elements.push_back(operand.element(row, across));
    results.push_back(epilogue.apply(sums.values.at(row).at(across), elements));
  }
  return epilogue.pack(results);
}

//===- DirectStore.cpp - tile.store straight from registers ---------------===//

#include "DirectStore.h"
#include "GlobalMemory.h"
#include "Words.h"

using namespace mlir;
using namespace nnmlir;

void nnmlir::storeDirect(Kernel &kernel, tile::StoreOp op, const View &view,
                         const ThreadSums &sums, AxisRole side,
                         int64_t vector) {
  ViewAccess access(kernel, op.getView().getDefiningOp<tile::ViewOp>(), view);
  GlobalMemory memory(access, /*written=*/true);
  auto rows = llvm::to_vector(llvm::make_first_range(sums.values));
  auto columns =
      llvm::to_vector(llvm::make_first_range(sums.values.begin()->second));
  size_t rowStep = side == AxisRole::GemmM ? vector : 1,
         columnStep = vector / rowStep;

  Int ownRow = kernel.index(op.getRow()) + sums.row;
  Int ownColumn = kernel.index(op.getColumn()) + sums.column;
  SmallVector<ViewAccess::Part> columnParts;
  for (size_t j = 0; j < columns.size(); j += columnStep)
    columnParts.push_back(access.locate(AxisRole::GemmN, ownColumn, columns[j],
                                        kernel.schedule.tileN));

  for (size_t i = 0; i < rows.size(); i += rowStep) {
    ViewAccess::Part row =
        access.locate(AxisRole::GemmM, ownRow, rows[i], kernel.schedule.tileM);
    memory.guard(row.valid, [&](const Bool &unchecked) {
      for (auto [j, column] : llvm::enumerate(columnParts)) {
        Values run;
        for (int64_t row : ArrayRef(rows).slice(i, rowStep))
          for (int64_t column :
               ArrayRef(columns).slice(j * columnStep, columnStep))
            run.push_back(sums.values.at(row).at(column));
        Value packed = roundAndPack(kernel.b, run,
                                    op.getView().getType().getElementType());
        Bool valid = unchecked & column.valid & access.meet(row, column);
        memory.store(packed, {row.offset + column.offset, valid});
      }
    });
  }
}

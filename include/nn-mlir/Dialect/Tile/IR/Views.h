//===- Views.h - Views in IR and as plain values ----------------*- C++ -*-===//

#ifndef NN_MLIR_DIALECT_TILE_IR_VIEWS_H
#define NN_MLIR_DIALECT_TILE_IR_VIEWS_H

#include "nn-mlir/Dialect/Tile/IR/Tile.h"
#include "nn-mlir/Schedule/Gemm.h"

namespace nnmlir::tile {

/// What a symbol of a `Size` stands for: a dimension of a memref, or with a
/// `dim` of -1, an index value.
struct Symbol {
  mlir::Value value;
  int64_t dim = -1;
  bool operator==(const Symbol &) const = default;
};

using Symbols = llvm::SmallVector<Symbol>;

/// The symbol that an index value is.
Symbol symbolOf(mlir::Value extent);

/// Reads a view, adding its run-time extents to `symbols`, or says what is
/// wrong with it.
Result<View> readView(mlir::Value source, llvm::ArrayRef<AxisAttr> axes,
                      mlir::ValueRange extents, mlir::AffineMap map,
                      int64_t alignmentBytes, Symbols &symbols);
Result<View> readView(ViewOp op, Symbols &symbols);
Result<Gemm> readGemm(GemmOp op, Symbols &symbols);
/// Gives an op the axes, maps and alignments of a GEMM on its operands.
void setViews(GemmOp op, const Gemm &gemm);

AxesAttr getAxesAttr(mlir::MLIRContext *context, llvm::ArrayRef<Axis> axes);
mlir::AffineMap getIndexingMap(mlir::MLIRContext *context, const View &view);

} // namespace nnmlir::tile

#endif // NN_MLIR_DIALECT_TILE_IR_VIEWS_H

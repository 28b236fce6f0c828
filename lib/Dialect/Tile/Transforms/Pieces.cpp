//===- Pieces.cpp - A tile.gemm on windows of its operands ----------------===//

#include "Pieces.h"
#include "nn-mlir/Dialect/Tile/IR/Views.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace nnmlir;
using namespace nnmlir::tile;

static Value window(OpBuilder &b, Location location, Value memref,
                    const View &view, ArrayRef<int64_t> origin) {
  auto sizes = llvm::map_to_vector(
      view.dims, [](const ViewDim &dim) { return dim.extent.factor; });
  if (cast<MemRefType>(memref.getType()).getShape() == ArrayRef(sizes))
    return memref;
  return memref::SubViewOp::create(b, location, memref, origin, sizes,
                                   SmallVector<int64_t>(sizes.size(), 1));
}

GemmOp tile::addPiece(GemmOp whole, const GemmPiece &piece) {
  OpBuilder b(whole);
  MLIRContext *context = b.getContext();
  SmallVector<Value> memrefs;
  // A static op has no other operands than those behind its views.
  for (auto [memref, view, origin] :
       llvm::zip_equal(whole->getOperands(), piece.gemm.views(), piece.origins))
    memrefs.push_back(window(b, whole.getLoc(), memref, *view, origin));
  auto op = cast<GemmOp>(b.clone(*whole));
  op->setOperands(memrefs);
  setViews(op, piece.gemm);
  op.setScheduleAttr(ScheduleAttr::get(context,
                                       whole.getScheduleAttr().getTarget().name,
                                       toString(piece.schedule)));
  return op;
}

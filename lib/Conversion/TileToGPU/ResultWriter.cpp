//===- ResultWriter.cpp - The global stores of a tile.store ---------------===//

#include "ResultWriter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace nnmlir;

static FilledView readFilledView(tile::StoreOp op) {
  return fillView(viewOf(op.getView()),
                  op.getFill().value_or(ArrayRef<int64_t>()));
}

ResultWriter::ResultWriter(GpuKernel &kernel, tile::StoreOp op,
                           const ThreadEpilogue &epilogue)
    : ResultWriter(kernel, op, epilogue, readFilledView(op)) {}

ResultWriter::ResultWriter(GpuKernel &kernel, tile::StoreOp op,
                           const ThreadEpilogue &epilogue, FilledView view)
    : filled(std::move(view)), access(kernel, op.getView(), filled.view),
      memory(access, /*written=*/true), b(kernel.b) {
  if (!op.getFill())
    return;
  Value zero = arith::ConstantOp::create(
      b, b.getZeroAttr(op.getSums().getType().getElementType()));
  blank = toWords(b, epilogue.pack(epilogue.apply(zero, {})));
}

ViewAccess::Part ResultWriter::locate(AxisRole side, const Int &start,
                                      int64_t shift, int64_t tileExtent,
                                      int64_t run) const {
  int64_t spread = filled.spreadAlong(side);
  return access.locate(side, start * spread, shift * spread,
                       tileExtent * spread, spread == 1 ? run : 1);
}

Value ResultWriter::pad(Value packed, int64_t elements) const {
  int64_t bytes = byteWidth(filled.view.type);
  Values words = packed ? toWords(b, packed) : Values();
  SmallVector<Piece> pieces(elements, {blank, 0, /*isTop=*/true});
  for (int64_t i = 0; packed && i < elements / filled.spread; ++i)
    pieces[i * filled.spread] = {words, i * bytes,
                                 (i + 1) * bytes == bytesOf(packed.getType())};
  return fromWords(b, join(b, pieces, bytes), rawType(b, elements * bytes));
}

void ResultWriter::store(Value packed, const ViewAccess::Part &row,
                         const ViewAccess::Part &column,
                         const Bool &valid) const {
  if (blank.empty())
    return memory.store(packed,
                        {row.offset + column.offset,
                         valid & column.valid & access.meet(row, column)});
  int64_t elements =
      bytesOf(packed.getType()) / byteWidth(filled.view.type) * filled.spread;
  ViewAccess::Part both{row.offset + column.offset, valid & column.valid};
  for (auto [down, across] : llvm::zip(row.indices, column.indices))
    both.indices.push_back(down + across);
  for (int64_t i = 0; i < filled.view.flatExtent(AxisRole::GemmK); ++i) {
    ViewAccess::Part step = access.locate(AxisRole::GemmK, 0, i, 0);
    memory.store(pad(i == 0 ? packed : Value(), elements),
                 {both.offset + step.offset,
                  both.valid & step.valid & access.meet(both, step)});
  }
}

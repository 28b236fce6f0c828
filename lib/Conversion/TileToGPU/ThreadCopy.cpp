//===- ThreadCopy.cpp - tile.copy by the threads --------------------------===//

#include "ThreadCopy.h"
#include "Words.h"

using namespace mlir;
using namespace nnmlir;

ThreadCopy::ThreadCopy(Kernel &kernel, tile::CopyOp op, const View &view,
                       AxisRole role, const SidePlan &side)
    : kernel(kernel),
      access(kernel, op.getView().getDefiningOp<tile::ViewOp>(), view),
      plan(side.copy), bytes(byteWidth(view.type)),
      loadRows(plan.alongK ? 1 : plan.vector),
      loadColumns(plan.alongK ? plan.vector : 1),
      offsetOfPlace(side.placeOfRow.inverse().then(side.offsetOfRow)),
      ownColumn(kernel.ofThread(plan.columnOfThread)) {
  BitMap offsetOfThread = plan.rowOfThread.then(offsetOfPlace);
  for (auto [offset, column] :
       llvm::zip(offsetOfThread.images, plan.columnOfThread.images))
    offset ^= column * bytes;
  shared = kernel.swizzledOfThread(offsetOfThread);

  Int ownRow = kernel.index(op.getRow()) + kernel.ofThread(plan.rowOfThread);
  for (size_t i = 0; i < plan.rows.size(); i += loadRows)
    rows.push_back(
        access.locate(role, ownRow, plan.rows[i], offsetOfPlace.size()));
}

Int ThreadCopy::sharedOffset(const Int &buffer, int64_t row,
                             int64_t column) const {
  return shared.at(buffer, offsetOfPlace(row) ^ (column * bytes));
}

void ThreadCopy::forEachLoad(const Int &k, Visitor visit) const {
  // Where a step never leaves the innermost axis, the threads share all that
  // changes from step to step. Otherwise each locates its own columns.
  std::optional<Int> stepBytes = access.evenStepBytes(kernel.schedule.tileK);
  ViewAccess::Part step =
      stepBytes ? access.locate(AxisRole::GemmK, k, 0, 0) : ViewAccess::Part();
  GlobalMemory memory(access, /*written=*/false, step);
  for (size_t j = 0; j < plan.columns.size(); j += loadColumns) {
    ViewAccess::Part column =
        stepBytes
            ? ViewAccess::Part{ByteOffset{ownColumn * *stepBytes} +
                                   ByteOffset::of(*stepBytes * plan.columns[j]),
                               true, step.indices}
            : access.locate(AxisRole::GemmK, k + ownColumn, plan.columns[j], 0);
    for (auto [i, row] : llvm::enumerate(rows)) {
      Bool varying = column.valid & access.meet(row, column);
      visit(memory, {row.offset + column.offset, row.valid, varying},
            plan.rows[i * loadRows], plan.columns[j]);
    }
  }
}

Values ThreadCopy::load(const Int &k) const {
  Values loaded;
  forEachLoad(k, [&](const GlobalMemory &memory,
                     const GlobalMemory::Place &place, int64_t, int64_t) {
    loaded.push_back(memory.load(plan.vector * bytes, place));
  });
  return loaded;
}

void ThreadCopy::write(ValueRange loaded, const Int &buffer) const {
  Emitter &b = kernel.b;
  auto words = llvm::map_to_vector(
      loaded, [&](Value value) { return toWords(b, value); });
  int64_t loadBytes = plan.vector * bytes, pieceBytes = loadColumns * bytes;
  for (size_t i = 0; i < plan.rows.size(); ++i) {
    int64_t offset = static_cast<int64_t>(i) % loadRows * bytes;
    bool isTop =
        offset + pieceBytes == loadBytes || (offset + pieceBytes) % 4 == 0;
    for (size_t j = 0; j < plan.columns.size(); j += plan.run) {
      SmallVector<Piece> pieces;
      for (size_t column = j; column < j + plan.run; column += loadColumns)
        pieces.push_back(
            {words[column / loadColumns * rows.size() + i / loadRows], offset,
             isTop});
      Value run = fromWords(b, join(b, pieces, pieceBytes),
                            rawType(b, plan.run * bytes));
      kernel.storeShared(run,
                         sharedOffset(buffer, plan.rows[i], plan.columns[j]));
    }
  }
}

void ThreadCopy::copyAsync(const Int &k, const Int &buffer) const {
  forEachLoad(k, [&](const GlobalMemory &memory,
                     const GlobalMemory::Place &place, int64_t row,
                     int64_t column) {
    memory.copyAsync(kernel.sharedPointer(sharedOffset(buffer, row, column)),
                     plan.vector * bytes, place);
  });
}

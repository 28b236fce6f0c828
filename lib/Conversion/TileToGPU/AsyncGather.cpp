//===- AsyncGather.cpp - Boxes that threads fill by cp.async --------------===//
//
// Where memory has aligned runs of 4 bytes or more, the lanes lie along them
// and nothing passes through registers, so a whole step is in flight at once.
//
//===----------------------------------------------------------------------===//

#include "Gather.h"

using namespace mlir;
using namespace nnmlir;

void nnmlir::copyStepAsync(GpuKernel &kernel, tile::CopyOp copy,
                           const View &view, const RingOperand &operand,
                           const Int &skipped, const Int &k,
                           const Int &buffer) {
  const TensorMapPlan &box = operand.boxes;
  const Schedule &schedule = kernel.schedule;
  ViewAccess access(kernel, copy.getView(), view);
  GlobalMemory memory(access, /*written=*/false);
  int64_t bytes = byteWidth(view.type), vector = operand.asyncVector,
          rowBytes = box.width * bytes, abreast = operand.boxesAbreast(),
          across = abreast * box.width / vector,
          down = kWarpgroupThreads / across;
  Int thread = kernel.wave % 4 * 32 + kernel.lane,
      ownColumn = thread % across * vector, ownRow = thread / across;
  auto extentOf = [&](AxisRole role) {
    return role == AxisRole::GemmK   ? schedule.tileK
           : role == AxisRole::GemmM ? schedule.tileM
                                     : schedule.tileN;
  };
  // What lies past the tile's end is not loaded.
  auto locate = [&](AxisRole role, Int own, int64_t shift) {
    own = own + (role == AxisRole::GemmK ? 0 : skipped);
    Int first = role == AxisRole::GemmK ? k : kernel.index(copy.getRow());
    ViewAccess::Part part =
        access.locate(role, first + own, shift, extentOf(role));
    if (role != AxisRole::GemmK && operand.rows > extentOf(role))
      part.valid = part.valid & less(own + shift, extentOf(role));
    return part;
  };

  SmallVector<ViewAccess::Part> columns;
  for (int64_t i = 0; i < operand.asyncBoxes(); i += abreast)
    columns.push_back(locate(box.inner, ownColumn, i * box.width));
  // The swizzle repeats with each pass.
  int64_t pass = std::max<int64_t>(down, 8);
  BitMap offsetOfRow = swizzledRows(pass, rowBytes);
  SwizzledOffset offset = kernel.swizzledOfThread(
      BitMap::scale(box.width / vector, vector * bytes)
          .append(abreast, abreast > 1 ? box.rows * rowBytes : 0)
          .append(BitMap::scale(down).then(offsetOfRow)));
  auto copyRows = [&](const Int &first, int64_t shift) {
    ViewAccess::Part row = locate(box.outer, ownRow + first, shift);
    Int start = first * rowBytes + shift / pass * pass * rowBytes;
    for (const ViewAccess::Part &column : columns) {
      memory.copyAsync(
          kernel.sharedPointer(offset.at(buffer, offsetOfRow(shift % pass)) +
                               start),
          vector * bytes,
          {row.offset + column.offset,
           row.valid & column.valid & access.meet(row, column)});
      start = start + abreast * box.rows * rowBytes;
    }
  };
  auto copyPass = [&](const Int &first, int64_t shift) {
    ifThen(kernel.b,
           box.rows % pass == 0 ? true : less(ownRow + first + shift, box.rows),
           [&] {
             for (int64_t i = 0; i < pass; i += down)
               copyRows(first, shift + i);
           });
  };
  // Rows that need divisions would not fit the registers all at once.
  if (view.axesOf(box.outer).size() > 1)
    return forEach(kernel.b, 0, box.rows, pass,
                   [&](Int first) { copyPass(first, 0); });
  for (int64_t shift = 0; shift < box.rows; shift += pass)
    copyPass(0, shift);
}

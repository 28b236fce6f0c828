//===- OperandLoads.cpp - The TMA boxes of one operand's tile -------------===//

#include "OperandLoads.h"

using namespace mlir;
using namespace nnmlir;

OperandLoads::OperandLoads(GpuKernel &kernel, tile::CopyOp copy,
                           const View &view, AxisRole side,
                           const RingOperand &operand, const TmaDescriptor &map,
                           const PickPlan *picks)
    : operand(operand), side(side), picks(picks),
      access(kernel, copy.getView(), view), map(map),
      boxes(boxesAt(kernel.index(copy.getRow()) / operand.phases)) {}

SmallVector<ViewAccess::Coordinates>
OperandLoads::boxesAt(const Int &first) const {
  SmallVector<ViewAccess::Coordinates> boxes;
  int64_t step = operand.shift            ? operand.shift->span()
                 : map.plan.inner == side ? map.plan.width
                                          : map.plan.rows;
  for (int64_t tile = 0; tile < operand.copies; ++tile)
    for (int64_t offset = 0; offset < operand.rows; offset += step) {
      // A box wholly past the end feeds only sums that are dropped. It repeats
      // the last one, as its own coordinates might not be ones that TMA
      // accepts.
      Int row = first;
      if (offset > 0)
        row = min(row + offset, (access.length(side) - 1) / step * step);
      boxes.push_back(access.batch());
      access.decode(side, row, boxes.back());
      access.decode(otherSide(side), tile, boxes.back());
    }
  return boxes;
}

void OperandLoads::cache(const Int &row, const Int &k) const {
  for (ViewAccess::Coordinates coordinates : boxesAt(row)) {
    access.decode(AxisRole::GemmK, k / access.kernel.schedule.halo,
                  coordinates);
    map.cache(coordinates);
  }
}

void OperandLoads::issue(const Int &k, const Int &buffer, Value barrier) const {
  const Schedule &schedule = access.kernel.schedule;
  int64_t boxBytes =
      map.plan.width * map.plan.rows * byteWidth(access.view.type);
  Int step = picks ? k / schedule.tileK * schedule.tapK() : k / schedule.halo;
  for (int64_t box = 0; box < std::ssize(boxes); ++box) {
    ViewAccess::Coordinates coordinates = boxes[box];
    access.decode(AxisRole::GemmK, step, coordinates);
    if (picks) {
      auto [phase, tap] =
          picks->copies[box * operand.copies / std::ssize(boxes)];
      access.decode(otherSide(side),
                    k / schedule.stageK() % schedule.stagesPerStep() +
                        (phase * schedule.halo + tap),
                    coordinates);
    }
    map.load(coordinates, buffer + box * boxBytes, barrier, operand.multicast);
  }
}

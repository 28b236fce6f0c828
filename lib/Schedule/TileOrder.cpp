//===- TileOrder.cpp - Which workgroup takes which tile -------------------===//

#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>

using namespace nnmlir;
using enum AxisRole;

int64_t nnmlir::tilesAlong(const Gemm &gemm, const Schedule &schedule,
                           AxisRole side) {
  return ceilDiv(gemm.a.flatExtent(side),
                 side == GemmM ? schedule.tileM : schedule.tileN);
}

/// The side of the result that an operand has.
static AxisRole sideOf(Factor factor) {
  return factor == Factor::A ? GemmM : GemmN;
}

static bool isFixed(const Gemm &gemm, AxisRole role) {
  return std::ranges::all_of(gemm.axes(), [&](const Axis &axis) {
    return axis.role != role || (axis.extent.isStatic() && !axis.clipped);
  });
}

std::optional<AxisRole> nnmlir::pairedSide(const Schedule &schedule) {
  if (schedule.multicast == Factor::None)
    return std::nullopt;
  return schedule.multicast == Factor::A ? GemmN : GemmM;
}

AxisRole nnmlir::fastSide(const Gemm &gemm, const Schedule &schedule) {
  if (schedule.resident != Factor::None)
    return sideOf(schedule.resident);
  return gemm.a.elementCount() < gemm.b.elementCount() ? GemmM : GemmN;
}

Status nnmlir::checkTileOrder(const Gemm &gemm, const Schedule &schedule) {
  if (std::optional<AxisRole> side = pairedSide(schedule);
      side &&
      (!isFixed(gemm, *side) || tilesAlong(gemm, schedule, *side) % 2 != 0))
    return refused("multicast needs a static, even count of tiles that share "
                   "the operand");
  if (schedule.queue && gridMultiple(gemm, schedule) > 1)
    return refused("a queue needs tiles that any workgroup can take, and so no "
                   "multicast, and only one tile of a resident operand");
  if (schedule.resident == Factor::None)
    return {};
  if (schedule.resident == schedule.multicast)
    return refused("expected 'resident' and 'multicast' to name different "
                   "operands");
  if (schedule.splits > 1 || !isFixed(gemm, GemmK) || !isFixed(gemm, Batch) ||
      !isFixed(gemm, sideOf(schedule.resident)))
    return refused("a resident operand needs static extents, and the whole "
                   "reduction in every tile");
  return {};
}

int64_t nnmlir::gridMultiple(const Gemm &gemm, const Schedule &schedule) {
  if (schedule.resident != Factor::None)
    return saturatingMul(tilesAlong(gemm, schedule, sideOf(schedule.resident)),
                         gemm.a.flatExtent(Batch));
  return pairedSide(schedule) ? 2 : 1;
}

int64_t nnmlir::countResidues(const Gemm &gemm) {
  auto clips = [&](size_t batch) {
    return std::ranges::any_of(gemm.a.axesOf(GemmK), [&](size_t axis) {
      const ViewDim *dim = findClip(gemm, axis);
      return dim && dim->coefficients[batch] != 0 && !gemm.a.isPinned(*dim);
    });
  };
  Size count;
  for (size_t batch : gemm.a.axesOf(Batch))
    if (count != 1 || clips(batch))
      count = count * gemm.axes()[batch].extent;
  return count.isStatic() ? count.factor : 1;
}

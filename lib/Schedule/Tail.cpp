//===- Tail.cpp - A split reduction for the last tiles alone --------------===//

#include "nn-mlir/Schedule/Tail.h"
#include "nn-mlir/Schedule/Halo.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

/// A shorter axis cannot be cut finely enough.
static constexpr int64_t kFineExtent = 32;

size_t nnmlir::tailAxis(const Gemm &gemm) {
  std::vector<size_t> axes = gemm.a.axesOf(
      gemm.a.flatExtent(GemmM) >= gemm.a.flatExtent(GemmN) ? GemmM : GemmN);
  return *std::ranges::max_element(axes, {}, [&](size_t axis) {
    return std::min(gemm.axes()[axis].extent.typical, kFineExtent);
  });
}

/// Leaves an axis `count` values from `begin`, and each dimension that it moves
/// the indices that those reach. What was out of bounds stays so.
static std::vector<int64_t> narrow(View &view, size_t axis, int64_t begin,
                                   int64_t count) {
  view.axes[axis].extent = count;
  std::vector<int64_t> origin(view.dims.size());
  int64_t skipped = 0;
  for (size_t i = 0; i < view.dims.size(); ++i) {
    ViewDim &dim = view.dims[i];
    if (dim.coefficients[axis] == 0)
      continue;
    dim.offset += dim.coefficients[axis] * begin;
    IndexRange reached = view.range(dim);
    int64_t last = dim.extent.factor - 1;
    origin[i] = std::clamp<int64_t>(reached.lowest, 0, last);
    dim.extent = std::clamp(reached.highest, origin[i], last) - origin[i] + 1;
    dim.offset -= origin[i];
    skipped += origin[i] * dim.stride.factor;
  }
  view.alignmentBytes =
      std::gcd(view.alignmentBytes, skipped * byteWidth(view.type));
  return origin;
}

Result<std::array<GemmPiece, 2>> nnmlir::cutTail(const Gemm &gemm,
                                                 const Schedule &schedule) {
  if (schedule.splits == 1)
    return refused("a tail needs 'splits' above 1");
  if (schedule.ordersAxes() || schedule.pack)
    return refused("a tail cannot go with 'gather', 'pack', 'picks' or 'taps'");
  if (!std::ranges::all_of(gemm.views(), &View::isStatic))
    return refused("a tail needs a problem of static size");
  size_t axis = tailAxis(gemm);
  int64_t extent = gemm.axes()[axis].extent.factor;
  if (schedule.tail < 1 || schedule.tail >= extent)
    return refused("expected the tail (", schedule.tail,
                   ") to be a part of the axis '", gemm.axes()[axis].name,
                   "' (", extent, ")");

  auto piece = [&](int64_t begin, int64_t count, int64_t splits) {
    GemmPiece result{gemm, schedule};
    result.schedule.tail = result.schedule.mirror = 0;
    result.schedule.splits = splits;
    for (View *view : result.gemm.views())
      result.origins.push_back(narrow(*view, axis, begin, count));
    return result;
  };
  int64_t head = extent - schedule.tail;
  std::array pieces = {piece(0, head, 1),
                       piece(head, schedule.tail, schedule.splits)};
  if (schedule.mirror)
    pieces[1].schedule = mirrored(pieces[1].schedule);
  return pieces;
}

Schedule nnmlir::mirrored(Schedule schedule) {
  std::swap(schedule.tileM, schedule.tileN);
  std::swap(schedule.wavesM, schedule.wavesN);
  return schedule;
}

int64_t nnmlir::shortestTail(const Gemm &gemm, const Schedule &schedule,
                             int64_t computeUnits) {
  const Axis &axis = gemm.axes()[tailAxis(gemm)];
  AxisRole other = otherSide(axis.role);
  auto tileOf = [&](AxisRole role) {
    return (role == GemmM) == (schedule.swap == 0) ? schedule.tileM
                                                   : schedule.tileN;
  };
  Gemm padded = gemm;
  if (schedule.halo > 1)
    arrangeForHalo(padded, schedule);
  int64_t rows = padded.a.flatExtent(axis.role);
  int64_t across = gemm.a.flatExtent(Batch) *
                   ceilDiv(padded.a.flatExtent(other), tileOf(other));
  int64_t rounds = ceilDiv(rows, tileOf(axis.role)) * across / computeUnits;
  int64_t headRows = rounds * computeUnits / across * tileOf(axis.role);
  int64_t head = headRows / (rows / axis.extent.typical);
  return head == 0 ? 0 : std::max<int64_t>(axis.extent.typical - head, 0);
}

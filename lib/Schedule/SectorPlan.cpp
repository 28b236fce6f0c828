//===- SectorPlan.cpp - Stores in whole sectors ---------------------------===//

#include "nn-mlir/Schedule/SectorPlan.h"
#include "Swizzle.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kSectorBytes = SectorPlan::kSectorBytes,
                         kBankBytes = 128;

/// That of an axis that is all of one dimension, or else 0.
static int64_t staticStrideBytes(const View &view, size_t axis) {
  const ViewDim *dim = view.axisDim(axis);
  return dim && view.isAxis(*dim) && dim->stride.isStatic()
             ? saturatingMul(dim->stride.factor, byteWidth(view.type))
             : 0;
}

static bool findPlanes(const View &c, SectorPlan &plan) {
  std::vector<size_t> rows = c.axesOf(GemmM), columns = c.axesOf(GemmN);
  plan.planeBytes = byteWidth(c.type);
  for (; !columns.empty() && c.axes[columns.back()].extent.isStatic() &&
         staticStrideBytes(c, columns.back()) == plan.planeBytes;
       columns.pop_back()) {
    plan.planeAxes.push_back(columns.back());
    plan.planeBytes *= c.axes[columns.back()].extent.factor;
  }
  if (rows.size() != 1 || plan.planeAxes.empty() || columns.size() > 1)
    return false;
  plan.rowStrideBytes = staticStrideBytes(c, rows[0]);
  plan.planeStrideBytes = plan.planeBytes;
  if (!columns.empty()) {
    plan.planes = columns[0];
    plan.planeStrideBytes = staticStrideBytes(c, columns[0]);
  }
  return plan.rowStrideBytes > 0 && plan.planeStrideBytes >= plan.planeBytes;
}

Result<SectorPlan> nnmlir::planSectors(const View &c, int64_t columns) {
  SectorPlan plan;
  int64_t bytes = byteWidth(c.type);
  if (bytes == 1 || c.alignmentBytes % kChunkBytes != 0 || !findPlanes(c, plan))
    return refused("store=sectors needs results of 16 or 32 bits in a tensor "
                   "that is aligned to 16 bytes, with evenly spaced rows and "
                   "planes of a static size along gemmN");
  int64_t gapBytes = (plan.planeStrideBytes - plan.planeBytes) % kSectorBytes,
          positions = 1, ends = 0;
  plan.planePitchBytes = plan.planeBytes + gapBytes;
  for (size_t axis : plan.planeAxes)
    positions *= c.axes[axis].paddedExtent();
  if (plan.planes) {
    int64_t within = columns - std::gcd(positions, columns);
    ends = ceilDiv(within, positions);
    plan.runs += static_cast<double>(within) / static_cast<double>(positions);
  }
  plan.pieceBytes = vectorWidth(c, GemmN) * bytes;
  plan.vector = plan.pieceBytes > bytes ? 2 : 1;

  plan.tableBytes =
      ceilDiv(2 * columns / plan.vector, kSectorBytes) * kSectorBytes;
  plan.sparePlace =
      kSectorBytes - plan.pieceBytes + columns * bytes + ends * gapBytes;
  int64_t skew = plan.rowStrideBytes % kChunkBytes,
          least = ceilDiv(plan.sparePlace + plan.vector * bytes - skew,
                          kChunkBytes) *
                      kChunkBytes +
                  skew;
  auto gapOf = [](int64_t pitchBytes) {
    return bankGapBytes(pitchBytes, SectorPlan::kRows, kBankBytes);
  };
  plan.rowPitchBytes = least;
  for (int64_t more = kChunkBytes; more < kBankBytes; more += kChunkBytes)
    if (gapOf(least + more) > gapOf(plan.rowPitchBytes))
      plan.rowPitchBytes = least + more;
  // Lanes read up to a sector before and after the rows, and store none of it.
  plan.bufferBytes =
      plan.tableBytes +
      ceilDiv(SectorPlan::kRows * plan.rowPitchBytes, kSectorBytes) *
          kSectorBytes +
      kSectorBytes;
  return plan;
}

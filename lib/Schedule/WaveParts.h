//===- WaveParts.h - What a wave's plan and layout share --------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_WAVEPARTS_H
#define NN_MLIR_SCHEDULE_WAVEPARTS_H

#include "nn-mlir/Schedule/WavePlan.h"

namespace nnmlir {

/// The lanes whose widest accesses fill a cache line.
inline constexpr int64_t kLineLanes = 8;

/// How many numbers have no other bits than those of `mask`.
inline int64_t countWithin(int64_t mask) {
  return int64_t{1} << std::popcount(static_cast<uint64_t>(mask));
}

/// The row or column of the sums that a lane starts at.
inline const BitMap &sumsOfLane(const Instruction &instruction, AxisRole side) {
  return side == AxisRole::GemmM ? instruction.c.rowOfLane
                                 : instruction.c.columnOfLane;
}

/// As planHalo or planPhases, but the image is one tile at any stride.
Result<HaloOperand> planWaveHalo(const View &whole, AxisRole side,
                                 const Schedule &schedule);

/// Adds the filter's other taps to a side whose copy has one tile, or the
/// image's margin. Every thread copies as many rows of that, needed or not.
Status addHalo(SidePlan &side);

/// Gives each thread the schedule's strip, or else the longest that divides a
/// line and leaves none of them idle.
Status planStripCopy(SidePlan &side, int64_t bytes, const Schedule &schedule,
                     int64_t threads);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_WAVEPARTS_H

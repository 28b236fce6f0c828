//===- WaveParts.h - What a wave's plan and layout share --------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_WAVEPARTS_H
#define NN_MLIR_SCHEDULE_WAVEPARTS_H

#include "nn-mlir/Schedule/WavePlan.h"

namespace nnmlir {

inline constexpr int64_t kWidestAccessBytes = 16;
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

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_WAVEPARTS_H

//===- Tail.h - A split reduction for the last tiles alone ------*- C++ -*-===//
//
// 196 tiles take 48 compute units five rounds, and in the last of them 44 units
// are idle. So the product is cut along one axis: a head that fills whole
// rounds, and a tail whose reduction is split over all the units. Each is an
// ordinary GEMM on windows of the same tensors.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_TAIL_H
#define NN_MLIR_SCHEDULE_TAIL_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"

namespace nnmlir {

/// The axis that is cut. It is on the longer of gemmM and gemmN: the outermost
/// there with 32 values or more, and failing that the longest.
size_t tailAxis(const Gemm &gemm);

struct GemmPiece {
  Gemm gemm;
  /// It has no tail.
  Schedule schedule;
  /// For each of the views, the indices at which its window starts.
  std::vector<std::vector<int64_t>> origins;
};

/// The head and the tail, or why the schedule's `tail` does not fit the GEMM.
Result<std::array<GemmPiece, 2>> cutTail(const Gemm &gemm,
                                         const Schedule &schedule);

/// With M and N of the tile and of the waves exchanged. A short tail can take
/// fewer of such tiles.
Schedule mirrored(Schedule schedule);

/// The shortest tail that leaves the head no more than whole rounds of the
/// schedule's tiles, or 0 if there is none or no need of one.
int64_t shortestTail(const Gemm &gemm, const Schedule &schedule,
                     int64_t computeUnits);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_TAIL_H

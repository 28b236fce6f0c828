//===- TileOrder.h - Which workgroup takes which tile -----------*- C++ -*-===//
//
// A tile's number has these digits, the fastest first: the member of a pair,
// one side of the result, the batch, the other side, and the part of the
// reduction. Tiles that run together then share the larger operand, and find it
// in the cache. With copy=tma and no queue, a stride's residues follow the
// pair. With `pin`, the pixel comes last.
//
// Two fields of a schedule load an operand less often still. With `multicast`,
// the members of a pair have the same rows of it, and one load serves both.
// With `resident`, a workgroup strides over tiles that all have the same rows
// of it, and loads them once.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_TILEORDER_H
#define NN_MLIR_SCHEDULE_TILEORDER_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"

namespace nnmlir {

/// The side along which the two tiles of a pair are neighbours, if any.
std::optional<AxisRole> pairedSide(const Schedule &schedule);

/// These take a GEMM from applySchedule.
int64_t tilesAlong(const Gemm &gemm, const Schedule &schedule, AxisRole side);
AxisRole fastSide(const Gemm &gemm, const Schedule &schedule);
Status checkTileOrder(const Gemm &gemm, const Schedule &schedule);
/// What the count of persistent workgroups must be a multiple of.
int64_t gridMultiple(const Gemm &gemm, const Schedule &schedule);

/// The values of the last batch axes, from the first on which the length of a
/// tile's reduction depends.
int64_t countResidues(const Gemm &gemm);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_TILEORDER_H

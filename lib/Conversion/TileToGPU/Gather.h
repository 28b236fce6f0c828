//===- Gather.h - Boxes that threads load -----------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_GATHER_H
#define NN_MLIR_CONVERSION_TILETOGPU_GATHER_H

#include "GlobalMemory.h"

namespace nnmlir {

/// Loads one step of an operand into the swizzled boxes that wgmma reads. The
/// four warps of a warpgroup share it; `firstWarp` takes its first group. The
/// rows start at `firstRow` of the view.
void gatherStep(GpuKernel &kernel, tile::CopyOp copy,
                const RingOperand &operand, const Int &firstRow, const Int &k,
                const Int &buffer, int64_t firstWarp);

/// Starts the same for an operand with an `asyncVector`, from so many rows
/// after the tile's first as are `skipped`.
void copyStepAsync(GpuKernel &kernel, tile::CopyOp copy, const View &view,
                   const RingOperand &operand, const Int &skipped, const Int &k,
                   const Int &buffer);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_GATHER_H

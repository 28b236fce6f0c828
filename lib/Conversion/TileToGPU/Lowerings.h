//===- Lowerings.h - The kinds of kernel ------------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_LOWERINGS_H
#define NN_MLIR_CONVERSION_TILETOGPU_LOWERINGS_H

#include "GpuKernel.h"

namespace nnmlir {

/// A pipeline whose threads both copy and multiply, and its store.
void lowerWavePipeline(GpuKernel &kernel, const KernelPlan &plan,
                       tile::PipelineOp pipeline, tile::StoreOp store);

/// A pipeline with specialised warps, TMA and wgmma, and its store.
void lowerRingPipeline(GpuKernel &kernel, const KernelPlan &plan,
                       tile::PipelineOp pipeline, tile::StoreOp store);

void lowerDirect(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);
void lowerDiagonals(GpuKernel &kernel, const KernelPlan &plan,
                    tile::DirectOp op);
void lowerBands(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);
void lowerStacks(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);

/// `view` is the simplified form of the op's.
void lowerSumParts(GpuKernel &kernel, const SumPlan &plan, tile::SumPartsOp op,
                   const View &view);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_LOWERINGS_H

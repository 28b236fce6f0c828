//===- GpuKernel.h - A kernel that is being distributed ---------*- C++ -*-===//
//
// Distribution builds a new kernel beside the tile-level one. This class holds
// the two together, and what every part of the new one needs.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_GPUKERNEL_H
#define NN_MLIR_CONVERSION_TILETOGPU_GPUKERNEL_H

#include "Utils/Hardware.h"
#include "Utils/KernelSignature.h"
#include "Utils/Words.h"
#include "nn-mlir/Dialect/Tile/IR/Views.h"
#include "nn-mlir/Dialect/Utils/Expr.h"
#include "nn-mlir/Schedule/KernelPlan.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace nnmlir {

/// A shared-memory offset that a layout gives: a thread's part, XOR a constant.
class SwizzledOffset {
public:
  /// `mask` has the bits that `ofThread` can have set.
  SwizzledOffset(Int ofThread = 0, int64_t mask = 0)
      : ofThread(ofThread), mask(mask) {}
  /// Adds those bits of `constant` that it can, last, so that they become the
  /// instruction's immediate offset.
  Int at(const Int &buffer, int64_t constant) const {
    return (ofThread ^ (constant & mask)) + buffer + (constant & ~mask);
  }

private:
  Int ofThread;
  int64_t mask;
};

class GpuKernel : public KernelSignature {
public:
  /// Starts the new kernel, and leaves `b` in it and `host` at the launch.
  GpuKernel(mlir::gpu::GPUFuncOp source, mlir::gpu::LaunchFuncOp launch,
            int64_t sharedBytes);
  /// Replaces the old kernel and its launch.
  void finish(int64_t clusterSize = 1);

  /// Clones the old kernel's body without its tile ops, and calls `emit` in
  /// place of `last`. The loops around that op carry `state` through `emit`.
  /// With a queue there is one loop, and `emit` also returns its next position.
  Values emitBody(mlir::Operation *last, mlir::ValueRange state,
                  llvm::function_ref<Values(mlir::ValueRange)> emit);
  /// An index of the old kernel, in the latest clone.
  Int index(mlir::Value old) { return {b, mapping.lookup(old)}; }

  /// A size of a view of the old kernel, in the new kernel or on the host.
  Int size(const Size &size, const tile::Symbols &symbols);
  Int hostSize(const Size &size, const tile::Symbols &symbols);
  /// The address of a memref argument of the old kernel, in the new one.
  mlir::Value address(mlir::Value memref, int64_t alignmentBytes, bool written);
  mlir::Value hostAddress(mlir::Value memref, int64_t alignmentBytes,
                          bool written);
  /// The address of some workspace that lives until the kernel ends.
  mlir::Value hostScratch(mlir::MemRefType type);
  /// The address of a constant chunk of zeros in global memory.
  mlir::Value zerosAddress();
  mlir::gpu::GPUFuncOp target() const { return function; }

  /// The image of this thread's number. What depends on its wave alone stays
  /// uniform.
  Int ofThread(const BitMap &map);
  SwizzledOffset swizzledOfThread(const BitMap &map) {
    return {ofThread(map), map.mask()};
  }

  mlir::Value sharedPointer(const Int &offsetBytes);
  /// Accesses are aligned to their size.
  mlir::Value loadShared(mlir::Type type, const Int &offsetBytes);
  void storeShared(mlir::Value value, const Int &offsetBytes);
  /// Waits for the workgroup, and for its accesses to shared memory.
  void barrier() { sharedBarrier(b, chip); }

  Emitter b, host;
  const Schedule schedule;
  const Chip &chip;
  /// A thread's place in its wave, and its wave's in the workgroup.
  Int lane, wave;

private:
  Values emitBlock(mlir::Block &block, mlir::Operation *last, Values state,
                   llvm::function_ref<Values(mlir::ValueRange)> emit);
  Values emitLoop(mlir::scf::ForOp loop, mlir::Operation *last,
                  mlir::ValueRange state,
                  llvm::function_ref<Values(mlir::ValueRange)> emit);
  mlir::Value extentArgument(tile::Symbol symbol);
  mlir::Value hostValue(tile::Symbol symbol);

  mlir::gpu::GPUFuncOp source;
  mlir::gpu::LaunchFuncOp launch;
  int64_t sharedBytes;
  /// The start of shared memory and, on AMD, of each further 64 KiB.
  Values sharedBases;
  mlir::Value zeros;
  mlir::IRMapping mapping;
  /// New arguments by old argument and dimension; -1 stands for the whole.
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, mlir::Value> arguments;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_GPUKERNEL_H

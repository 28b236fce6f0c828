//===- BandKernel.h - What the kernels of bands share -----------*- C++ -*-===//
//
// See BandPlan.h for the idea.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_BANDKERNEL_H
#define NN_MLIR_CONVERSION_TILETOGPU_BANDKERNEL_H

#include "BoxCopy.h"
#include "DepthwiseKernel.h"
#include "Utils/Multiplier.h"

namespace nnmlir {

class BandKernel : public DepthwiseKernel {
public:
  BandKernel(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);

  /// A tile that is in shared memory.
  struct Tile {
    PerSide<Int> start;
    /// Whether all of its image is.
    Bool isFinite;
  };
  /// Takes the workgroup's tiles in turn. `prepare` may write what lies past
  /// the boxes, while the first is on its way. `multiply` carries `state`, and
  /// `finish` follows it after a barrier.
  Values forEachTile(
      mlir::ValueRange state, llvm::function_ref<void()> prepare,
      llvm::function_ref<Values(const Tile &, mlir::ValueRange)> multiply,
      llvm::function_ref<void(const Tile &)> finish);

  /// Adds a channel's products to `sums`: by `matrix` where the tile is finite,
  /// and otherwise by `scalar`, which takes and gives a number per slot.
  Values addProducts(const Tile &tile, mlir::ValueRange sums,
                     llvm::function_ref<Values(mlir::ValueRange)> matrix,
                     llvm::function_ref<Values(mlir::ValueRange)> scalar) const;

  /// Of a channel's plane, with the box's origin.
  Int planeOf(const PlanarBox &box, const Int &channel) const {
    return box.bytesTo<Int>({channel}) + box.originBytes();
  }
  Values readRun(const Int &offsetBytes) const;

  const BandPlan &plan;
  const Instruction &instruction;
  const Multiplier multiplier;
  const BoxCopy imageCopy, pixelCopy;
  const int64_t waves;
  /// With fetch=1, the epilogue's view that waits in the box of the results.
  std::optional<size_t> fetched;

private:
  Bool areFinite(mlir::ValueRange words) const;

  /// What fills the box of pixels, if anything does.
  std::optional<BoxCopy> pixelLoads;
};

/// The forward pass or the data gradient, and the weight gradient.
void emitBandResults(BandKernel &bands);
void emitBandTaps(BandKernel &bands);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_BANDKERNEL_H

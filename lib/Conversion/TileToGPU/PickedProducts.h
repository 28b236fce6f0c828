//===- PickedProducts.h - From picked rows to wgmma -------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_PICKEDPRODUCTS_H
#define NN_MLIR_CONVERSION_TILETOGPU_PICKEDPRODUCTS_H

#include "TileRows.h"
#include "WarpgroupMma.h"

namespace nnmlir {

/// A thread's part in the products of one tile.
class PickedProducts {
public:
  PickedProducts(GpuKernel &kernel, tile::CopyOp copy, const KernelPlan &plan,
                 const WarpgroupMma &mma);

  /// Issues those of one step, whose rows are at `buffer`. `awaitFilter` gives
  /// the buffer of one of the step's stages. `releaseFilter` is called once the
  /// stage before that is done with.
  Values multiply(const Int &buffer,
                  llvm::function_ref<Int(int64_t)> awaitFilter,
                  llvm::function_ref<void()> releaseFilter,
                  mlir::ValueRange sums) const;

private:
  /// Of one fragment: its 64 rows, its tap, and its first channel in the
  /// step.
  struct Product {
    size_t block;
    int64_t tap, channel;
  };
  Values read(const Product &product, const Int &buffer) const;
  Values pack(const Product &product, mlir::ValueRange elements) const;

  GpuKernel &kernel;
  Emitter &b;
  const RingPlan &ring;
  const PlaneRows &plan;
  const WarpgroupMma &mma;
  /// Two for each block.
  llvm::SmallVector<TileRows::Pixel> pixels;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_PICKEDPRODUCTS_H

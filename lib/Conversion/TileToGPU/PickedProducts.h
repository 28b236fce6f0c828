//===- PickedProducts.h - From picked rows to wgmma -------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_PICKEDPRODUCTS_H
#define NN_MLIR_CONVERSION_TILETOGPU_PICKEDPRODUCTS_H

#include "PickedImage.h"
#include "WarpgroupMma.h"

namespace nnmlir {

/// A thread's part in the products of one tile.
class PickedProducts {
public:
  PickedProducts(GpuKernel &kernel, tile::CopyOp copy, const KernelPlan &plan,
                 const WarpgroupMma &mma);

  /// Issues those of one step, whose rows are at `buffer`. `awaitFilter` gives
  /// the buffer of a tap's filter. `releaseFilter` is called once the tap
  /// before that one is done with its own.
  Values multiply(const Int &buffer,
                  llvm::function_ref<Int(int64_t)> awaitFilter,
                  llvm::function_ref<void()> releaseFilter,
                  mlir::ValueRange sums) const;

private:
  /// One of the thread's rows of A.
  struct Pixel {
    /// Of its first channel and tap, in a buffer.
    Int offsetBytes;
    /// A bit for each tap that lies in the image.
    Int taps;
  };
  /// Of one instruction: its 64 rows, its tap, and its first channel in the
  /// step.
  struct Product {
    size_t block;
    int64_t tap, channel;
  };
  Pixel locate(const PickedImage &image, const Int &rowInTile) const;
  Values read(const Product &product, const Int &buffer) const;
  Values pack(const Product &product, mlir::ValueRange elements) const;

  GpuKernel &kernel;
  Emitter &b;
  const RingPlan &ring;
  const PickPlan &plan;
  const WarpgroupMma &mma;
  /// Two for each block.
  llvm::SmallVector<Pixel> pixels;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_PICKEDPRODUCTS_H

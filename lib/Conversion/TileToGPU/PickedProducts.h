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
  /// the buffer of each of the step's stages in turn. `releaseFilter` is called
  /// for each whose products have been waited for.
  Values multiply(const Int &buffer,
                  llvm::function_ref<Int(int64_t)> awaitFilter,
                  llvm::function_ref<void()> releaseFilter,
                  mlir::ValueRange sums) const;

private:
  /// Those of a run, which are issued as one group: the first of their blocks
  /// of 64 rows, their tap, and their first channel in the step.
  struct Product {
    int64_t block, tap, channel;
    /// Whether it needs other words than the product before.
    bool reads;
  };
  /// By run and row, the words of each of a set's reads.
  using Words =
      std::map<std::pair<int64_t, int64_t>, llvm::SmallVector<Values>>;

  llvm::SmallVector<Product> listProducts() const;
  Words read(const Product &product, const Int &buffer) const;
  Values pack(int64_t block, int64_t tap, const Words &words) const;

  GpuKernel &kernel;
  Emitter &b;
  const RingPlan &ring;
  const PlaneRows &plan;
  const RunReads &reads;
  const WarpgroupMma &mma;
  /// Those of the warpgroup, and of one product.
  int64_t blocks, abreast;
  llvm::SmallVector<TileRows::Pixel> runs;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_PICKEDPRODUCTS_H

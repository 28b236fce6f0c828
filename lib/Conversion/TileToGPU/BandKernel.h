//===- BandKernel.h - What the kernels of bands share -----------*- C++ -*-===//
//
// See BandPlan.h for the idea.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_BANDKERNEL_H
#define NN_MLIR_CONVERSION_TILETOGPU_BANDKERNEL_H

#include "BlockView.h"
#include "BoxCopy.h"
#include "Epilogue.h"
#include "Utils/Multiplier.h"

#include <deque>

namespace nnmlir {

class BandKernel {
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
  /// As an f32.
  mlir::Value readElement(const Int &offsetBytes) const;

  /// A point of the GEMM, from one of the sides.
  ViewAccess::Coordinates pointOf(const PerSide<Int> &place) const;
  /// The filter's point for a channel of the tile, and the ranks of its taps.
  ViewAccess::Coordinates tapAt(const Int &channel, const Int &row,
                                const Int &column) const;
  /// A or B or C around a point.
  BlockView viewAt(size_t view, const ViewAccess::Coordinates &point,
                   const Bool &active) const {
    return {views[view], accesses[view], point, active, view == 2};
  }

  /// The epilogue's views around a point. Their elements there are on their
  /// way.
  using Fused = std::deque<BlockView>;
  Fused fusedAt(const ViewAccess::Coordinates &point, const Bool &active) const;
  /// What to give the epilogue's `pack`, so far from that point.
  mlir::Value finishSum(mlir::Value sum, Fused &fused,
                        const Offsets &offsets) const;

  GpuKernel &kernel;
  Emitter &b;
  const BandPlan &plan;
  const Instruction &instruction;
  const Multiplier multiplier;
  const ThreadEpilogue epilogue;
  const std::array<ViewAccess, 3> views;
  const BoxCopy imageCopy, pixelCopy;
  const int64_t waves;
  const Int thread;
  /// Those of the workgroup.
  Int firstChannel, part;

private:
  Int tilesAlong(size_t side) const {
    return ceilDiv(views[0].extent(plan.sides[side].axis),
                   plan.sides[side].size);
  }
  Bool areFinite(mlir::ValueRange words) const;

  mlir::Type elementType;
  std::array<BlockAccess, 3> accesses;
  std::vector<FusedView> fusedViews;
};

/// The forward pass or the data gradient, and the weight gradient.
void emitBandResults(BandKernel &bands);
void emitBandTaps(BandKernel &bands);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_BANDKERNEL_H

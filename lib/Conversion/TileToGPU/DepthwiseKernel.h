//===- DepthwiseKernel.h - Any depthwise kernel with mma --------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_DEPTHWISEKERNEL_H
#define NN_MLIR_CONVERSION_TILETOGPU_DEPTHWISEKERNEL_H

#include "BlockView.h"
#include "Epilogue.h"

#include <deque>

namespace nnmlir {

/// The rank of the tap that reads so far past the first, and whether one does.
inline std::pair<Int, Bool> tapAtDistance(const TileSide &side,
                                          const Int &distance) {
  Int rank = max(distance, 0) / side.gap();
  return {rank, equal(rank * side.gap(), distance) & less(rank, side.taps)};
}

/// A workgroup that has some channels of a depthwise layer, and a part of their
/// pixels.
class DepthwiseKernel {
public:
  DepthwiseKernel(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);

  /// Of shared memory, as an f32.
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
  /// way, but for those of `unwanted`.
  using Fused = std::deque<BlockView>;
  Fused fusedAt(const ViewAccess::Coordinates &point, const Bool &active,
                std::optional<size_t> unwanted = {}) const;
  /// What to give the epilogue's `pack`, so far from that point. `known` may
  /// have the element of any of its views.
  mlir::Value finishSum(mlir::Value sum, Fused &fused, const Offsets &offsets,
                        Values known = {}) const;

  /// Stores the workgroup's part of a weight gradient. `sumOf` takes the number
  /// of a tap among those of all its channels, and that tap's point.
  void storeTaps(llvm::function_ref<
                 mlir::Value(const Int &, const ViewAccess::Coordinates &)>
                     sumOf) const;

  Int extentOf(size_t side) const {
    return views[0].extent(shape.sides[side].axis);
  }
  Int tilesAlong(size_t side) const {
    return ceilDiv(extentOf(side), shape.sides[side].size);
  }

  GpuKernel &kernel;
  Emitter &b;
  const DepthwisePlan &shape;
  const mlir::Type elementType;
  const ThreadEpilogue epilogue;
  const std::array<ViewAccess, 3> views;
  const Int thread;
  /// Those of the workgroup.
  Int firstChannel, part;
  std::vector<FusedView> fusedViews;

private:
  std::array<BlockAccess, 3> accesses;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_DEPTHWISEKERNEL_H

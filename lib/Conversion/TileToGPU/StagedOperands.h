//===- StagedOperands.h - An epilogue's tensors on Hopper -------*- C++ -*-===//
//
// The layers that add a residual are often bound by memory, so its loads start
// before the tile's products do, and wait in the registers that the sums leave
// free. A lane cannot load its own pairs of columns efficiently, so it loads
// what suits memory, and the warp exchanges that when a piece is stored. With
// `fetch`, one tensor waits in the store's buffers instead.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_STAGEDOPERANDS_H
#define NN_MLIR_CONVERSION_TILETOGPU_STAGEDOPERANDS_H

#include "Epilogue.h"
#include "WarpTile.h"

#include <deque>

namespace nnmlir {

/// The epilogue's view that `fetch` loads.
Result<tile::ViewOp> findFetchedView(tile::StoreOp op);

class StagedOperands {
public:
  /// Starts the first loads. `spareRegisters` may hold them beside the sums.
  StagedOperands(GpuKernel &kernel, tile::StoreOp op, const WarpTile &tile,
                 int64_t spareRegisters);

  /// Brings each lane its elements of a piece, through a buffer that holds the
  /// fetched tensor, if any, and is free after. The pieces go in order.
  void distribute(size_t piece, const Int &buffer);
  /// An element of each tensor, at a place in that piece from the lane's own.
  Values elements(int64_t row, int64_t column);
  /// Starts the loads that the registers of that piece have made room for.
  void release(size_t piece);

private:
  enum class Route : uint8_t {
    /// Lanes load 16 bytes of a row, which reach their owners by ldmatrix.
    Chunks,
    /// TMA has put it where its results will be.
    Fetched,
    /// The same in every row: lanes load two columns each, and shuffle them.
    Columns,
    /// Lanes load their own elements.
    Own
  };
  struct Tensor {
    Route route;
    FusedOperand *loads;
    /// Of the piece in hand, by row and column.
    std::map<std::pair<int64_t, int64_t>, Values> words;
  };

  void requestUpTo(int64_t pieces);
  void readBuffer(Tensor &tensor, const Int &buffer);
  void throughBuffer(Tensor &tensor, const Int &buffer, bool shared);
  mlir::Value throughShuffle(Tensor &tensor, int64_t column);

  GpuKernel &kernel;
  Emitter &b;
  const WarpTile &tile;
  int64_t spareRegisters, registersPerPiece = 0, requested = 0;
  WarpTile::Piece inHand = {};
  std::deque<FusedOperand> operands;
  std::vector<Tensor> tensors;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_STAGEDOPERANDS_H

//===- WarpTile.h - A warp's share of a staged store ------------*- C++ -*-===//
//
// A warp's buffer holds 16 lines, each a run of neighbours in the result. Where
// those lie along gemmN, the lines are the rows whose sums the warp holds, and
// no barrier joins the warps. Where they lie along gemmM, a warpgroup
// transposes 64x64 sums: each warp writes a quarter of every line, and stores a
// quarter of the lines. With only 32 or 16 columns, it takes two or four blocks
// of 64 rows at once, as if they lay side by side.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_WARPTILE_H
#define NN_MLIR_CONVERSION_TILETOGPU_WARPTILE_H

#include "GpuKernel.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace nnmlir {

struct WarpTile {
  static constexpr int64_t kChunkColumns = 8;

  /// 16 rows by `width` columns of the warp's sums, from its first.
  struct Piece {
    int64_t row, column;
  };

  /// The warpgroup's sums start at `row` and `column` of the result.
  WarpTile(GpuKernel &kernel, const RingPlan &ring, const Int &row,
           const Int &column);

  bool isTransposed() const { return along == AxisRole::GemmM; }
  AxisRole lineSide() const { return otherSide(along); }
  /// From a row and a column to a line and an element of it, or back.
  template <typename T>
  std::pair<T, T> orient(T first, T second) const {
    return isTransposed() ? std::pair(second, first) : std::pair(first, second);
  }

  /// From a row and a column of a piece to those of the warp's sums.
  std::pair<int64_t, int64_t> sumAt(const Piece &piece, int64_t row,
                                    int64_t column) const {
    return {piece.row + row + column / columns * 4 * kWarpRows,
            piece.column + column % columns};
  }

  /// When the lanes take a chunk each, so many lie side by side, and they cover
  /// so many lines.
  int64_t across() const { return width / kChunkColumns; }
  int64_t down() const { return 32 / across(); }
  /// Where a lane's first chunk is in the warp's buffer.
  SwizzledOffset chunkOfLane(GpuKernel &kernel) const;
  /// Where its first run of sums is, if the tile is not transposed.
  SwizzledOffset runOfLane(GpuKernel &kernel) const;
  /// What a lane names to ldmatrix or stmatrix for the 16 columns of a piece
  /// from `column`, given the warp's buffer.
  mlir::Value matrixRowOfLane(GpuKernel &kernel, const Int &buffer,
                              int64_t column) const;
  mlir::NVVM::MMALayout matrixLayout() const {
    return isTransposed() ? mlir::NVVM::MMALayout::col
                          : mlir::NVVM::MMALayout::row;
  }
  /// Waits for the threads that use the same buffers.
  void synchronize(GpuKernel &kernel) const;

  /// The side along which a line runs.
  AxisRole along;
  int64_t width, elementBytes;
  /// Those of the sums that a piece has.
  int64_t columns;
  /// The neighbouring columns that a lane holds.
  int64_t run;
  /// A lane's rows of a piece: its first, which goes by its quad, and both of
  /// them from there. With two phases along gemmM, they are neighbours.
  BitMap rowOfQuad;
  std::array<int64_t, 2> ownRows;
  /// Where the warp's sums start in the result, and where what it stores does.
  Int firstRow, firstColumn, firstLine, firstElement;
  std::vector<Piece> pieces;
  /// In a buffer.
  BitMap offsetOfLine;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_WARPTILE_H

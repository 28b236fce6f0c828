//===- TileRows.h - One tile's rows of planes -------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_TILEROWS_H
#define NN_MLIR_CONVERSION_TILETOGPU_TILEROWS_H

#include "ViewAccess.h"

namespace nnmlir {

/// Schedule/PlaneRows.h has the layout.
class TileRows {
public:
  /// `view` is that of `value`, simplified. The tile starts at `firstPixel`.
  TileRows(GpuKernel &kernel, mlir::Value value, const View &view,
           const PlaneRows &plan, const Int &firstPixel);

  /// The first of a run.
  struct Pixel {
    /// Of its first tap, in the first row.
    Int offsetBytes;
    /// The bits of the taps that lie in its plane.
    Int taps;

    Bool has(const PlaneRows::Tap &tap) const {
      return tap.bit != 0 ? !equal(taps & tap.bit, 0) : true;
    }
  };
  Pixel locate(const Int &inTile) const;

  /// A chunk of a channel's row, before any skew moves it back.
  struct Chunk {
    /// In the tensor, and in its plane.
    Int offsetBytes, position;
    /// From there to the end of what the tile needs of that plane. With any
    /// skew, it is below 1 for a chunk that has none of that.
    Int neededBytes;
    /// Whether the tensor has that plane.
    Bool exists;
  };
  Chunk locateChunk(const Int &number, const Int &channel) const;

  /// Starts one warp's share of the copies for the step at `k`.
  void copy(const Int &warp, const Int &k, const Int &buffer) const;

  const ViewAccess access;

private:
  ViewAccess::Coordinates coordinatesOf(const Int &pixel) const;
  Int placeOf(const Int &pixel) const;
  /// So many, in an order that keeps those of one skew together.
  llvm::SmallVector<int64_t> channelsBySkew(int64_t count) const;
  void copyChunk(const Int &number, const Int &firstChannel, int64_t present,
                 const Int &rows) const;

  GpuKernel &kernel;
  const PlaneRows &plan;
  const View &view;
  int64_t bytes;
  Int firstPixel, firstPlane, firstPlace;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_TILEROWS_H

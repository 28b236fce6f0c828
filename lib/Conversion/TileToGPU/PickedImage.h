//===- PickedImage.h - From planes to rows of shared memory -----*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_PICKEDIMAGE_H
#define NN_MLIR_CONVERSION_TILETOGPU_PICKEDIMAGE_H

#include "ViewAccess.h"

namespace nnmlir {

/// The rows of one tile. Schedule/PickPlan.h has their layout.
class PickedImage {
public:
  PickedImage(GpuKernel &kernel, tile::CopyOp copy, const KernelPlan &plan);

  /// Starts one warp's share of the copies for the step at `k`.
  void copy(const Int &warp, const Int &k, const Int &buffer) const;

  /// Of a pixel's first tap, in the first row of a buffer.
  Int offsetOf(const Int &rowInTile) const;
  /// Its coordinates, as if it were in the first plane.
  ViewAccess::Coordinates inPlane(const Int &rowInTile) const;

  GpuKernel &kernel;
  const PickPlan &plan;
  const View &view;

private:
  ViewAccess::Coordinates coordinatesOf(const Int &row) const;
  Int placeOf(const Int &row) const;
  void copyChunk(const Int &chunk, const Int &firstChannel, int64_t present,
                 const Int &rows) const;

  Emitter &b;
  ViewAccess access;
  int64_t bytes;
  Int firstRow, firstPlane, firstPlace;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_PICKEDIMAGE_H

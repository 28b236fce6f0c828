//===- FilledStore.h - A staged piece with its lines of zeros ---*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_FILLEDSTORE_H
#define NN_MLIR_CONVERSION_TILETOGPU_FILLEDSTORE_H

#include "ResultWriter.h"
#include "WarpTile.h"

namespace nnmlir {

/// Stores all that lies from a piece's first sum to the next piece's, for each
/// line of the warp's buffer. The lanes lie side by side in memory, whether
/// they have sums or zeros, so only the two ends share a sector.
void storeFilledLines(GpuKernel &kernel, tile::StoreOp op,
                      const ThreadEpilogue &epilogue, const FilledLines &lines,
                      const WarpTile &tile, const WarpTile::Piece &piece,
                      const Int &buffer);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_FILLEDSTORE_H

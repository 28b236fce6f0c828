//===- Passes.h - Passes within the tile dialect ----------------*- C++ -*-===//

#ifndef NN_MLIR_DIALECT_TILE_TRANSFORMS_PASSES_H
#define NN_MLIR_DIALECT_TILE_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace nnmlir::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "nn-mlir/Dialect/Tile/Transforms/Passes.h.inc"

} // namespace nnmlir::tile

#endif // NN_MLIR_DIALECT_TILE_TRANSFORMS_PASSES_H

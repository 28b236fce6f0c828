//===- PixelOrder.h - Which pinned pixel a tile has -------------*- C++ -*-===//

#ifndef NN_MLIR_DIALECT_TILE_TRANSFORMS_PIXELORDER_H
#define NN_MLIR_DIALECT_TILE_TRANSFORMS_PIXELORDER_H

#include "DieOrder.h"
#include "nn-mlir/Schedule/PinnedPixels.h"

namespace nnmlir::tile {

struct PinnedTile {
  /// Among those of its pixel.
  Int number;
  /// Each pinned axis, and the pixel's place along it.
  llvm::SmallVector<std::pair<size_t, Int>> pixel;
};

/// The tile that a workgroup takes, out of `count`. Each die gets a run of
/// every region, so that none has only the longest tiles.
inline PinnedTile locatePinnedTile(const Int &workgroup, const Int &count,
                                   const Gemm &gemm, const Chip &chip) {
  std::vector<PixelRegion> regions = listRegions(gemm);
  Int perPixel = count / countPixels(regions);
  // A property of the workgroup's region, which starts after so many pixels.
  auto own = [&](auto property) {
    Int value = property(regions.front(), 0);
    int64_t before = regions.front().pixels;
    for (const PixelRegion &region : llvm::drop_begin(regions)) {
      value = select(less(workgroup, perPixel * before), value,
                     property(region, before));
      before += region.pixels;
    }
    return value;
  };
  Int tile = workgroup - perPixel * own([](const PixelRegion &,
                                           int64_t before) { return before; });
  if (chip.dies > 1) {
    Int pixels =
        own([](const PixelRegion &region, int64_t) { return region.pixels; });
    tile = tileOfWorkgroup(tile, perPixel * pixels, chip);
  }
  PinnedTile result{tile % perPixel};
  Int rank = tile / perPixel;
  for (size_t i = regions.front().spans.size(); i-- > 0;) {
    Int first = own([&](const PixelRegion &region, int64_t) {
      return region.spans[i].first;
    });
    Int length = own([&](const PixelRegion &region, int64_t) {
      return region.spans[i].count;
    });
    size_t axis = regions.front().spans[i].axis;
    Int place = first + rank % length;
    result.pixel.emplace_back(axis, place % gemm.axes()[axis].extent.factor);
    rank = rank / length;
  }
  return result;
}

} // namespace nnmlir::tile

#endif // NN_MLIR_DIALECT_TILE_TRANSFORMS_PIXELORDER_H

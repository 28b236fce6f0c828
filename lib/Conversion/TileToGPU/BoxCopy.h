//===- BoxCopy.h - Between a tensor and its planes --------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_BOXCOPY_H
#define NN_MLIR_CONVERSION_TILETOGPU_BOXCOPY_H

#include "GlobalMemory.h"

namespace nnmlir {

/// A thread's share of the copies of a PlanarBox.
class BoxCopy {
public:
  BoxCopy(const ViewAccess &access, const PerSide<TileSide> &sides,
          const PlanarBox &box, bool isImage, bool written);

  /// Starts the loads for the tile at `start`, and gives their words. Those
  /// outside the tensor are 0.
  Values load(const PerSide<Int> &start, const Bool &wanted) const;
  /// Puts such words in the box.
  void fill(mlir::ValueRange words) const;
  /// Stores the box.
  void drain(const PerSide<Int> &start) const;

private:
  /// One of the thread's units, by how far it lies from the first.
  struct Unit {
    PerSide<int64_t> shift;
    Bool isInBox;
  };
  bool isFlat() const { return box.flatLine > 0; }
  bool transposes() const { return box.unit[kChannels] > 1 && !isFlat(); }
  /// A unit has one vector in the tensor, or one for each of its pixels.
  llvm::SmallVector<GlobalMemory::Place>
  placesOf(const Unit &unit, const PerSide<Int> &start) const;
  int64_t vectorBytes() const {
    return box.unit[box.unit[kChannels] > 1 ? kChannels : kColumns] *
           kPlanarBytes;
  }
  /// Where a unit's channel would be in shared memory, for the first thread.
  int64_t shiftBytes(const Unit &unit, int64_t channel) const;
  /// Where the thread has an element of a flat unit there.
  Int flatBytes(const Unit &unit, int64_t half) const;

  GpuKernel &kernel;
  Emitter &b;
  const PlanarBox &box;
  GlobalMemory memory;
  PerSide<Int> own, limits, strideBytes;
  Int ownBytes;
  std::vector<Unit> units;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_BOXCOPY_H

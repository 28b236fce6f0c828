//===- Slab.h - A run of a tensor in shared memory --------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_SLAB_H
#define NN_MLIR_CONVERSION_TILETOGPU_SLAB_H

#include "GlobalMemory.h"

namespace nnmlir {

/// Schedule/SlabPlan.h has the layout.
class Slab {
public:
  /// View 0 is A, 1 is B and 2 is C. `start` has the first group and the image.
  Slab(const ViewAccess &access, const SlabPlan &plan, size_t view,
       const ViewAccess::Coordinates &start);

  /// The whole workgroup copies. All fills end with one `awaitFills`.
  void fill() const;
  static void awaitFills(GpuKernel &kernel);
  void drain() const;

  /// As in GlobalMemory, at places that count from the tensor's start.
  mlir::Value load(int64_t bytes, const GlobalMemory::Place &place) const;
  void store(mlir::Value value, const GlobalMemory::Place &place) const;

private:
  /// A thread's share of a copy.
  struct Piece {
    GlobalMemory::Place place;
    int64_t bytes;
  };
  /// First an element of the ends, then whole chunks.
  llvm::SmallVector<Piece> pieces() const;
  ByteOffset inShared(const GlobalMemory::Place &place) const {
    return place.offset + ByteOffset{shift};
  }

  GpuKernel &kernel;
  Emitter &b;
  GlobalMemory memory;
  int64_t elementBytes, mostBytes;
  Int begin, end, shift;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_SLAB_H

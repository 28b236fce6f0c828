//===- TileQueue.h - Tiles that are dealt as workgroups ask -----*- C++ -*-===//
//
// When main memory is the limit, some multiprocessors get more of it than
// others, and with equal shares of the tiles the slowest finish alone. So each
// workgroup draws all tiles but its first from a counter in the workspace,
// which a kernel of one thread clears beforehand. A tile's result does not
// depend on who computes it.
//
// The producer draws, and passes each number to the consumers through a ring of
// slots in shared memory, with a pair of mbarriers for each.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_TILEQUEUE_H
#define NN_MLIR_CONVERSION_TILETOGPU_TILEQUEUE_H

#include "GpuKernel.h"

namespace nnmlir {

class TileQueue {
public:
  /// Adds the counter, and the kernel that clears it, before the launch.
  TileQueue(GpuKernel &kernel, const RingPlan &ring);

  /// These three are for one thread of the producer. `count` is how many tiles
  /// the workgroup had before the one in hand.
  void initialise() const;
  Int draw() const;
  void publish(const Int &tile, const Int &count) const;
  /// For every warp of the consumers: the tile after the one in hand.
  Int receive(const Int &count) const;

private:
  /// A slot has the two barriers, and then the number.
  Int slot(const Int &count) const {
    return count % kQueueSlots * kQueueSlotBytes + ring.queueOffset;
  }
  mlir::Value full(const Int &count) const {
    return kernel.sharedPointer(slot(count));
  }
  mlir::Value empty(const Int &count) const {
    return kernel.sharedPointer(slot(count) + 8);
  }

  GpuKernel &kernel;
  Emitter &b;
  const RingPlan &ring;
  mlir::Value counter;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_TILEQUEUE_H

//===- TmaDescriptor.h - Copies by TMA --------------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_TMADESCRIPTOR_H
#define NN_MLIR_CONVERSION_TILETOGPU_TMADESCRIPTOR_H

#include "ViewAccess.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace nnmlir {

/// True in one lane of a warp, the same one each time. TMA issued under this
/// condition needs no loop over the lanes.
Bool electLane(Emitter &b);

/// A TMA descriptor: made on the host, and an argument of the kernel.
class TmaDescriptor {
public:
  TmaDescriptor(GpuKernel &kernel, tile::ViewOp op, const View &view,
                const TensorMapPlan &plan, bool written);

  void prefetch() const;
  /// Loads the box that starts at `coordinates` to an offset in shared memory,
  /// and counts its bytes on an mbarrier. With `multicast`, both happen in each
  /// workgroup of a pair.
  void load(const ViewAccess::Coordinates &coordinates, const Int &buffer,
            mlir::Value barrier, bool multicast) const;
  /// Brings such a box into the L2 cache.
  void cache(const ViewAccess::Coordinates &coordinates) const;
  /// Stores such a box, as part of the thread's current bulk group.
  void store(const ViewAccess::Coordinates &coordinates,
             const Int &buffer) const;

  const TensorMapPlan &plan;

private:
  /// The indices of a box, and in im2col mode its offsets.
  std::pair<Values, Values>
  locate(const ViewAccess::Coordinates &coordinates) const;
  mlir::NVVM::TMALoadMode mode() const;

  GpuKernel &kernel;
  bool streams;
  mlir::Value descriptor;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_TMADESCRIPTOR_H

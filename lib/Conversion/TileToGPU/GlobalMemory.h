//===- GlobalMemory.h - Guarded accesses to global memory -------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_GLOBALMEMORY_H
#define NN_MLIR_CONVERSION_TILETOGPU_GLOBALMEMORY_H

#include "ViewAccess.h"

namespace nnmlir {

/// Loads and stores that do nothing where they are not valid.
class GlobalMemory {
public:
  /// Places count from `origin` plus `uniform`, which are the same for the
  /// whole workgroup. A loop should change only the second.
  GlobalMemory(GpuKernel &kernel, tile::ViewOp op, bool written,
               const ViewAccess::Part &origin,
               const ViewAccess::Part &uniform = {});
  /// Places count from the view's origin, plus another such part.
  GlobalMemory(const ViewAccess &access, bool written,
               const ViewAccess::Part &uniform = {})
      : GlobalMemory(access.kernel, access.op, written, access.origin(),
                     uniform) {}

  struct Place {
    ByteOffset offset;
    /// Conditions that a loop leaves the same, and that it changes.
    Bool steady, varying;
    /// Only with a buffer: one more condition, an i32 that is negative to fail.
    Int outside = 0;
  };
  /// Whether accesses go through an AMD buffer descriptor.
  static bool usesBuffer(const GpuKernel &kernel) {
    return kernel.chip.vendor == Vendor::Amd && kernel.schedule.indexBits == 32;
  }
  /// A buffer covers the 2 GiB from its base, so this offset is out of range,
  /// and stays so when a valid one is added to it.
  static constexpr int64_t kOutOfRange = INT32_MIN;

  /// Gives a rawType, widened to a word if shorter, and 0 where not valid.
  mlir::Value load(int64_t bytes, const Place &place) const {
    return load(bytes, place, bytes);
  }
  /// Only on AMD can the address be aligned to fewer bytes than are loaded.
  mlir::Value load(int64_t bytes, const Place &place,
                   int64_t alignmentBytes) const;
  void store(mlir::Value value, const Place &place) const;
  /// The same on NVIDIA, with no branch.
  void storeIf(const Bool &wanted, mlir::Value value,
               const ByteOffset &offset) const;
  /// Runs accesses that share a condition. Where a check is a branch, this
  /// takes one for them all; `body` gets what is left for it to check.
  void guard(const Bool &condition,
             llvm::function_ref<void(const Bool &)> body) const;
  /// Copies to shared memory with no wait, and writes zeros where not valid. On
  /// AMD, `shared` is where the wave's first lane writes; the others follow.
  void copyAsync(mlir::Value shared, int64_t bytes, const Place &place) const {
    copyAsync(shared, bytes, place, bytes);
  }
  /// On NVIDIA, only the first `readBytes` need be there. The rest are zeros.
  void copyAsync(mlir::Value shared, int64_t bytes, const Place &place,
                 const Int &readBytes) const;
  /// The same for 16 bytes on NVIDIA, with no branch, and only where `wanted`.
  /// A copy that `sharesSectors` with others goes through the first-level
  /// cache, so that they are read once.
  void copyChunkIf(const Bool &wanted, mlir::Value shared, int64_t sharedOffset,
                   const Place &place, const Int &readBytes,
                   bool sharesSectors = false) const;
  /// Starts a bulk copy by TMA. Its ends and its size are multiples of 16
  /// bytes.
  void copyFromShared(mlir::Value shared, const Int &bytes,
                      const Place &place) const;
  /// The same the other way, perhaps to both workgroups of a pair.
  void copyToShared(mlir::Value shared, const Int &bytes,
                    const ByteOffset &offset, mlir::Value barrier,
                    bool multicast) const;
  /// Has TMA bring such a run into the L2 cache.
  void cache(const Int &bytes, const Place &place) const;

private:
  mlir::Value bufferOffset(const Place &place) const;
  mlir::Value pointer(const Place &place) const;

  GpuKernel &kernel;
  Emitter &b;
  mlir::Value base;
  Bool valid;
  /// An AMD buffer descriptor, or null to use pointers.
  mlir::Value buffer;
  /// What a buffer instruction adds to every lane's offset.
  mlir::Value scalarOffset;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_GLOBALMEMORY_H

//===- GlobalMemory.h - Guarded accesses to global memory -------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_GLOBALMEMORY_H
#define NN_MLIR_CONVERSION_TILETOGPU_GLOBALMEMORY_H

#include "ViewAccess.h"

namespace nnmlir {

/// Loads and stores that do nothing where they are not valid.
class GlobalMemory {
public:
  /// Places count from `origin`, which is the same for the whole workgroup.
  GlobalMemory(Kernel &kernel, tile::ViewOp op, bool written,
               const ViewAccess::Part &origin);
  /// Places count from the view's origin, plus another such part.
  GlobalMemory(const ViewAccess &access, bool written,
               const ViewAccess::Part &uniform = {})
      : GlobalMemory(access.kernel, access.op, written,
                     {access.origin().offset + uniform.offset,
                      access.origin().valid & uniform.valid}) {}

  struct Place {
    ByteOffset offset;
    /// Conditions that a loop leaves the same, and that it changes.
    Bool steady, varying;
  };
  /// Gives a rawType, widened to a word if shorter, and 0 where not valid.
  mlir::Value load(int64_t bytes, const Place &place) const;
  void store(mlir::Value value, const Place &place) const;
  /// Runs accesses that share a condition. Where a check is a branch, this
  /// takes one for them all; `body` gets what is left for it to check.
  void guard(const Bool &condition,
             llvm::function_ref<void(const Bool &)> body) const;
  /// NVIDIA's cp.async; writes zeros where not valid.
  void copyAsync(mlir::Value shared, int64_t bytes, const Place &place) const;

private:
  mlir::Value bufferOffset(const Place &place) const;
  mlir::Value pointer(const Place &place) const;

  Emitter &b;
  Vendor vendor;
  mlir::Value base;
  Bool valid;
  /// An AMD buffer descriptor, or null to use pointers and branches.
  mlir::Value buffer;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_GLOBALMEMORY_H

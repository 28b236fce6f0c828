//===- PackageFile.h - Kernel packages as files -----------------*- C++ -*-===//

#ifndef NN_MLIR_RUNTIME_PACKAGEFILE_H
#define NN_MLIR_RUNTIME_PACKAGEFILE_H

#include "nn-mlir/Runtime/Package.h"

namespace nnmlir {

inline constexpr uint64_t kMaxPackageFileBytes = uint64_t{1} << 28;

/// Reads a regular file of at most kMaxPackageFileBytes. An error names it.
Result<Package> loadPackage(const std::string &path);

/// Replaces a regular file all at once, or leaves it as it was.
Status savePackage(const Package &package, const std::string &path);

} // namespace nnmlir

#endif // NN_MLIR_RUNTIME_PACKAGEFILE_H

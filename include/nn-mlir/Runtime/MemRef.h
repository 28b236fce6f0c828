//===- MemRef.h - A tensor in device memory ---------------------*- C++ -*-===//

#ifndef NN_MLIR_RUNTIME_MEMREF_H
#define NN_MLIR_RUNTIME_MEMREF_H

#include "nn-mlir/Support/ElementType.h"

#include <cstdint>
#include <vector>

namespace nnmlir {

using DeviceAddress = uint64_t;

/// A strided view of device memory, which it does not own.
struct MemRef {
  /// Of the first element: any offset into a buffer is already added.
  DeviceAddress address = 0;
  ElementType type = ElementType::F32;
  std::vector<int64_t> shape;
  /// In elements, one per extent.
  std::vector<int64_t> strides;
};

} // namespace nnmlir

#endif // NN_MLIR_RUNTIME_MEMREF_H

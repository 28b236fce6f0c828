//===- MemRefView.h - A memref that borrows its lists -----------*- C++ -*-===//

#ifndef NN_MLIR_RUNTIME_MEMREFVIEW_H
#define NN_MLIR_RUNTIME_MEMREFVIEW_H

#include "nn-mlir/Runtime/MemRef.h"

#include <span>

namespace nnmlir {

/// The most tensors in a package, so that a call's views fit on the stack.
inline constexpr size_t kMaxTensors = 32;

/// A MemRef whose extents and strides stay where the caller has them, so that
/// making one allocates nothing.
struct MemRefView {
  MemRefView() = default;
  MemRefView(const MemRef &tensor)
      : address(tensor.address), type(tensor.type), shape(tensor.shape),
        strides(tensor.strides) {}

  DeviceAddress address = 0;
  ElementType type = ElementType::F32;
  std::span<const int64_t> shape, strides;
};

} // namespace nnmlir

#endif // NN_MLIR_RUNTIME_MEMREFVIEW_H

//===- DeviceBuffer.h - Device memory with an owner -------------*- C++ -*-===//

#ifndef NN_MLIR_RUNTIME_DEVICEBUFFER_H
#define NN_MLIR_RUNTIME_DEVICEBUFFER_H

#include "nn-mlir/Runtime/Device.h"

namespace nnmlir {

/// An allocation on a device, which must outlive it.
class DeviceBuffer {
public:
  DeviceBuffer() = default;
  /// An empty buffer has the address 0.
  static Result<DeviceBuffer> allocate(Device &device, uint64_t bytes);

  DeviceBuffer(DeviceBuffer &&other) noexcept { *this = std::move(other); }
  DeviceBuffer &operator=(DeviceBuffer &&other) noexcept;
  ~DeviceBuffer();

  DeviceAddress address() const { return start; }
  uint64_t bytes() const { return size; }

private:
  Device *device = nullptr;
  DeviceAddress start = 0;
  uint64_t size = 0;
};

} // namespace nnmlir

#endif // NN_MLIR_RUNTIME_DEVICEBUFFER_H

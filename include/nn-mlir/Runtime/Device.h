//===- Device.h - Something that runs kernels -------------------*- C++ -*-===//

#ifndef NN_MLIR_RUNTIME_DEVICE_H
#define NN_MLIR_RUNTIME_DEVICE_H

#include "nn-mlir/Support/Result.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace nnmlir {

using DeviceAddress = uint64_t;
/// A hipStream_t or CUstream. Null is the default stream.
using Stream = void *;

struct DeviceInfo {
  /// The card's name, or "emulator".
  std::string name;
  /// "gfx942", "sm_90".
  std::string chip;
  int32_t computeUnits = 1;
};

struct LaunchShape {
  /// In workgroups.
  std::array<uint32_t, 3> grid = {1, 1, 1};
  std::array<uint32_t, 3> block = {1, 1, 1};
  uint32_t dynamicSharedBytes = 0;
};

/// An entry point of a loaded module, which must outlive it.
class Kernel {
public:
  virtual ~Kernel() = default;
  /// Enqueues the kernel. `arguments` holds its packed explicit arguments.
  virtual Status launch(const LaunchShape &shape,
                        std::span<const std::byte> arguments,
                        Stream stream) = 0;
};

/// A binary loaded on a device, which must outlive it.
class Module {
public:
  virtual ~Module() = default;
  virtual Result<std::unique_ptr<Kernel>>
  getKernel(const std::string &name, uint32_t dynamicSharedBytes) = 0;
};

class Device {
public:
  virtual ~Device() = default;
  virtual const DeviceInfo &info() const = 0;

  /// The memory is aligned to 256 bytes, and uninitialised.
  virtual Result<DeviceAddress> allocate(uint64_t bytes) = 0;
  virtual Status release(DeviceAddress address) = 0;
  virtual Status write(DeviceAddress to, std::span<const std::byte> from) = 0;
  virtual Status read(std::span<std::byte> to, DeviceAddress from) = 0;
  virtual Status fill(DeviceAddress to, uint64_t bytes, std::byte value) = 0;

  virtual Result<std::unique_ptr<Module>> load(std::string_view binary) = 0;
  virtual Status synchronize(Stream stream) = 0;
};

} // namespace nnmlir

#endif // NN_MLIR_RUNTIME_DEVICE_H

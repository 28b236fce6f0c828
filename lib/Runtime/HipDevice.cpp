//===- HipDevice.cpp - An AMD GPU, through HIP ----------------------------===//
//
// Signatures and constants follow hip_runtime_api.h. The unit tests call them
// in a test double that is compiled against that header.
//
//===----------------------------------------------------------------------===//

#include "DriverDevice.h"
#include "nn-mlir/Runtime/Gpu.h"

#include <cstring>

namespace nnmlir {
namespace {

/// The fields that we read of hipDeviceProp_t as ROCm 5 has it. ROCm 6 gave its
/// new layout a new symbol, and keeps this one under hipGetDeviceProperties.
struct alignas(8) Properties {
  char name[256];
  char unusedLimits[80];
  int multiProcessorCount;
  int l2CacheSize;
  char unusedFeatures[52];
  char gcnArchName[256];
  char unusedRest[140];
};
static_assert(sizeof(Properties) == 792);

template <size_t Bytes>
std::string textIn(const char (&field)[Bytes]) {
  return {field, strnlen(field, Bytes)};
}

class HipDevice final : public DriverDevice {
public:
  explicit HipDevice(DriverLibrary library) : DriverDevice(library) {}

private:
  Result<DeviceInfo> attach(int ordinal) override {
    card = ordinal;
    Properties properties = {};
    NN_TRY(getProperties(&properties, card));
    return DeviceInfo{textIn(properties.name), textIn(properties.gcnArchName),
                      properties.multiProcessorCount, properties.l2CacheSize};
  }

  Result<uintptr_t> enter() override {
    int previous = 0;
    NN_TRY(getCurrent(&previous));
    if (previous != card)
      NN_TRY(setCurrent(card));
    return static_cast<uintptr_t>(previous);
  }

  Status leave(uintptr_t previous) override {
    int ordinal = static_cast<int>(previous);
    return ordinal == card ? Status() : setCurrent(ordinal);
  }

  Status loadModule(DriverHandle *module, const std::string &image) override {
    // HIP takes no size: it reads one from what it assumes is an ELF header.
    constexpr size_t kElfHeaderBytes = 64;
    if (image.size() < kElfHeaderBytes || !image.starts_with("\177ELF"))
      return refused("the binary is not an HSA code object");
    return moduleLoad(module, image.data());
  }

  /// An AMD kernel may use all the LDS without asking.
  Status allowSharedMemory(DriverHandle, uint32_t) override { return {}; }

  Status launch(DriverHandle function, const LaunchShape &shape,
                std::span<const std::byte> arguments, std::span<const uint32_t>,
                Stream stream) override {
    // HIP_LAUNCH_PARAM_BUFFER_POINTER, _BUFFER_SIZE and _END.
    enum Key : uintptr_t { Pointer = 1, Size = 2, End = 3 };
    auto key = [](Key value) { return reinterpret_cast<void *>(value); };
    size_t bytes = arguments.size();
    std::array<void *, 5> extra = {key(Pointer),
                                   const_cast<std::byte *>(arguments.data()),
                                   key(Size), &bytes, key(End)};
    return launchWith(function, shape, stream, /*pointers=*/nullptr,
                      extra.data());
  }

  int card = 0;

  DriverFunction<Properties *, int> getProperties{library,
                                                  "hipGetDeviceProperties"};
  DriverFunction<int *> getCurrent{library, "hipGetDevice"};
  DriverFunction<int> setCurrent{library, "hipSetDevice"};
  DriverFunction<DriverHandle *, const void *> moduleLoad{library,
                                                          "hipModuleLoadData"};
};

} // namespace

Result<std::unique_ptr<Device>> openHipDevice(int ordinal) {
  // The newest comes first: a distribution's old HIP often stands beside
  // ROCm's.
  return openDriverDevice<HipDevice>(
      DriverLibrary::open(DriverVendor::Amd, "NN_HIP_LIBRARY",
                          {"libamdhip64.so.7", "libamdhip64.so.6",
                           "/opt/rocm/lib/libamdhip64.so", "libamdhip64.so.5",
                           "libamdhip64.so"}),
      ordinal);
}

} // namespace nnmlir

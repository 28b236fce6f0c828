//===- Device.cpp - GPUs and their memory ---------------------------------===//

#include "Handles.h"
#include "nn-mlir/Runtime/Gpu.h"

using namespace nnmlir;
using namespace nnmlir::capi;

template <typename Open>
static NnmlirStatus openWith(NnmlirDevice **device, Open open) {
  return guarded([&]() -> Status {
    NN_CLEAR(device);
    Result<std::unique_ptr<Device>> opened = open();
    NN_TRY(opened);
    std::string target = defaultTargetFor((*opened)->info().chip);
    *device = new NnmlirDevice{std::move(*opened), std::move(target)};
    return {};
  });
}

NnmlirStatus nnmlirOpenGpu(const char *target, NnmlirDevice **device) {
  return openWith(device, [&] { return openGpu(orEmpty(target)); });
}

NnmlirStatus nnmlirOpenHipDevice(int32_t ordinal, NnmlirDevice **device) {
  return openWith(device, [&] { return openHipDevice(ordinal); });
}

NnmlirStatus nnmlirOpenCudaDevice(int32_t ordinal, NnmlirDevice **device) {
  return openWith(device, [&] { return openCudaDevice(ordinal); });
}

void nnmlirDestroyDevice(NnmlirDevice *device) { delete device; }

NnmlirStatus nnmlirGetDeviceInfo(const NnmlirDevice *device,
                                 NnmlirDeviceInfo *info) {
  return guarded([&]() -> Status {
    NN_REQUIRE(device);
    const DeviceInfo &facts = device->shared->info();
    return writeInfo(info, {.name = facts.name.c_str(),
                            .target = device->target.c_str(),
                            .computeUnits = facts.computeUnits});
  });
}

NnmlirStatus nnmlirAllocate(NnmlirDevice *device, uint64_t bytes, void **data) {
  return guarded([&]() -> Status {
    NN_CLEAR(data);
    NN_REQUIRE(device);
    if (bytes == 0)
      return {};
    Result<DeviceAddress> address = device->shared->allocate(bytes);
    NN_TRY(address);
    *data = reinterpret_cast<void *>(*address);
    return {};
  });
}

NnmlirStatus nnmlirFree(NnmlirDevice *device, void *data) {
  return guarded([&]() -> Status {
    NN_REQUIRE(device);
    if (!data)
      return {};
    return device->shared->release(reinterpret_cast<DeviceAddress>(data));
  });
}

template <typename Copy>
static NnmlirStatus copyWith(NnmlirDevice *device, void *to, const void *from,
                             size_t bytes, Copy copy) {
  return guarded([&]() -> Status {
    NN_REQUIRE(device);
    if (bytes == 0)
      return {};
    NN_REQUIRE(to);
    NN_REQUIRE(from);
    return copy();
  });
}

NnmlirStatus nnmlirCopyToDevice(NnmlirDevice *device, void *to,
                                const void *from, size_t bytes) {
  return copyWith(device, to, from, bytes, [&] {
    return device->shared->write(reinterpret_cast<DeviceAddress>(to),
                                 {static_cast<const std::byte *>(from), bytes});
  });
}

NnmlirStatus nnmlirCopyToHost(NnmlirDevice *device, void *to, const void *from,
                              size_t bytes) {
  return copyWith(device, to, from, bytes, [&] {
    return device->shared->read({static_cast<std::byte *>(to), bytes},
                                reinterpret_cast<DeviceAddress>(from));
  });
}

NnmlirStatus nnmlirSynchronize(NnmlirDevice *device, void *stream) {
  return guarded([&]() -> Status {
    NN_REQUIRE(device);
    return device->shared->synchronize(stream);
  });
}

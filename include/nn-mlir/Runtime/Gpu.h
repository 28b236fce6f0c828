//===- Gpu.h - The HIP and CUDA devices -------------------------*- C++ -*-===//
//
// The vendors' libraries are loaded at run time, so neither is needed to build
// or to start a program. $NN_HIP_LIBRARY and $NN_CUDA_LIBRARY name other files
// to load in their place. Any thread may use a device.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_RUNTIME_GPU_H
#define NN_MLIR_RUNTIME_GPU_H

#include "nn-mlir/Runtime/Device.h"

namespace nnmlir {

/// Each refuses, with the reason, when the library or the card is not there.
Result<std::unique_ptr<Device>> openHipDevice(int ordinal = 0);
Result<std::unique_ptr<Device>> openCudaDevice(int ordinal = 0);

/// Opens the first GPU that runs code for `target` or, if that is empty, the
/// first GPU of either vendor: its `info().chip` says which is present. Refuses
/// when there is none, saying what was found.
Result<std::unique_ptr<Device>> openGpu(std::string_view target = {});

/// Whether `target` ("sm_90") is compiled to PTX.
bool isNvidiaTarget(std::string_view target);

/// Whether a card that reports `chip` ("sm_89", "gfx90a:sramecc+:xnack-") runs
/// code compiled for `target`.
bool canRun(std::string_view chip, std::string_view target);

/// The target to compile for on a card that reports `chip`: "sm_89" for
/// "sm_120", "gfx90a" for "gfx90a:sramecc+:xnack-".
std::string defaultTargetFor(std::string_view chip);

} // namespace nnmlir

#endif // NN_MLIR_RUNTIME_GPU_H

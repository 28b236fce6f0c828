//===- Miir.cpp - The Miir functions --------------------------------------===//
//
// Compiled once per kernel ABI, against the header of that ABI.
//
//===----------------------------------------------------------------------===//

#include "MiirRequest.h"

// In angle brackets, so that it is not the one beside this file.
#include <Miir.h>

#include <cstring>

using namespace nnmlir;

namespace {
struct Handle {
  MiirRequest request;
  bool lowered = false;
  /// Nothing before miirLowerBin.
  std::optional<Result<std::string>> binary;
};
} // namespace

static Handle *unwrap(MiirHandle handle) {
  return static_cast<Handle *>(handle);
}

MiirHandle miirCreateHandle(const char *options) {
  if (!options)
    return nullptr;
  Result<MiirRequest> request =
      MiirRequest::create(options, /*memrefs=*/MIIR_VERSION_FLAT < 6);
  return request ? new Handle{std::move(*request)} : nullptr;
}

int miirGetKernelCount(MiirHandle handle) {
  return handle ? unwrap(handle)->request.kernelCount() : -1;
}

int miirGetWorkspaceSize(MiirHandle handle) {
  // No schedule may take more than 1 GiB.
  return handle ? static_cast<int>(unwrap(handle)->request.workspaceBytes())
                : 0;
}

MiirStatus miirLowerTuningParams(MiirHandle handle) {
  if (!handle)
    return MIIR_INVALID_PARAM;
  Handle &self = *unwrap(handle);
  self.lowered = self.request.hasKernel();
  return self.lowered ? MIIR_SUCCESS : MIIR_BUILD_FAILURE;
}

MiirStatus miirGetExecutionDims(MiirHandle handle, size_t *globalSize,
                                size_t *localSize) {
  if (!handle || !globalSize || !localSize)
    return MIIR_INVALID_PARAM;
  // Hosts drop the status, and should not launch with what their stack held.
  *globalSize = *localSize = 0;
  if (!unwrap(handle)->lowered)
    return MIIR_INVALID_MODULE;
  Result<MiirRequest::Launch> launch = unwrap(handle)->request.launch();
  if (!launch)
    return MIIR_INVALID_MODULE;
  *globalSize = launch->workgroups * launch->threads;
  *localSize = launch->threads;
  return MIIR_SUCCESS;
}

MiirStatus miirLowerBin(MiirHandle handle) {
  if (!handle)
    return MIIR_INVALID_PARAM;
  Handle &self = *unwrap(handle);
  if (!self.binary || !*self.binary)
    self.binary = self.request.compile();
  self.lowered = static_cast<bool>(*self.binary);
  return self.lowered ? MIIR_SUCCESS : MIIR_BUILD_FAILURE;
}

MiirStatus miirBufferGet(MiirHandle handle, char *buffer, size_t *size) {
  if (!handle || (!buffer && !size))
    return MIIR_INVALID_PARAM;
  const std::optional<Result<std::string>> &binary = unwrap(handle)->binary;
  if (!binary || !*binary) {
    if (size)
      *size = 0;
    return binary ? MIIR_BUILD_FAILURE : MIIR_INVALID_MODULE;
  }
  const std::string &code = **binary;
  if (buffer)
    std::memcpy(buffer, code.data(), code.size());
  else
    *size = code.size();
  return MIIR_SUCCESS;
}

MiirStatus miirDestroyHandle(MiirHandle handle) {
  if (!handle)
    return MIIR_INVALID_PARAM;
  delete unwrap(handle);
  return MIIR_SUCCESS;
}

MiirStatus miirLowerCpp(MiirHandle handle) {
  return handle ? MIIR_BUILD_FAILURE : MIIR_INVALID_PARAM;
}

// Not null, since a host makes a std::string of the answer.
const char *miirGenIgemmSource(MiirHandle) { return ""; }
const char *miirGenIgemmHeader(MiirHandle) { return ""; }
const char *miirGenIgemmCflags(MiirHandle) { return ""; }

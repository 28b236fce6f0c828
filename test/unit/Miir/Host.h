//===- Host.h - A Miir host in MIOpen's manner ------------------*- C++ -*-===//
//
// It shares no code with the library or with MiirInvoker. It asks each question
// on a fresh handle that it never tests for null, and drops the statuses that
// MIOpen drops.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_TEST_UNIT_MIIR_HOST_H
#define NN_MLIR_TEST_UNIT_MIIR_HOST_H

#include "nn-mlir/Emulator/Emulator.h"

#include <Miir.h>

#include <map>

namespace nnmlir::host {

/// One of the two libraries, loaded for good.
struct Library {
  static const Library &get(int version);

  decltype(&miirCreateHandle) create;
  decltype(&miirGetKernelCount) kernelCount;
  decltype(&miirGetWorkspaceSize) workspaceSize;
  decltype(&miirLowerTuningParams) lowerTuning;
  decltype(&miirGetExecutionDims) executionDims;
  decltype(&miirLowerBin) lowerBin;
  decltype(&miirBufferGet) bufferGet;
  decltype(&miirDestroyHandle) destroy;
  decltype(&miirLowerCpp) lowerCpp;
  std::array<decltype(&miirGenIgemmSource), 3> emitters;

  using Handle = std::unique_ptr<void, decltype(&miirDestroyHandle)>;
  Handle open(const std::string &options) const {
    return {create(options.c_str()), destroy};
  }
  bool accepts(const std::string &options) const {
    return lowerTuning(open(options).get()) == MIIR_SUCCESS;
  }
  /// Global and local.
  std::array<size_t, 2> launchSize(const std::string &options) const;
  std::string binary(const std::string &options) const;
};

enum Operation : uint8_t { Forward, BackwardData, BackwardWeight };

struct Conv {
  Operation operation = Forward;
  std::string chip = "gfx90a:sramecc+:xnack-";
  bool xdlops = true;
  int computeUnits = 104;
  ElementType type = ElementType::F16;
  /// Of the filter, the input and the output.
  std::array<std::string, 3> layouts = {"GNHWC", "NHWGC", "NHWGC"};
  int64_t n = 2, g = 1, c = 16, k = 24, h = 9, w = 7, y = 3, x = 2;
  int64_t stride = 1, dilation = 1, padding = 1;
  std::string perfConfig;

  std::string kernelName(int id) const;
  std::string options(int id = 0, bool tuned = true) const;
  /// Of a tensor, by the letters of its layout.
  std::map<char, int64_t> sizes(int tensor) const;
  std::map<char, int64_t> strides(int tensor) const;
  int resultTensor() const { return 2 - operation; }
  ElementType typeOf(int tensor) const;
};

/// Operands of small integers, and garbage in the result and the workspace.
class Buffers {
public:
  Buffers(const Conv &conv, int64_t workspaceBytes);
  /// Compares every element of the result with a plain loop's.
  void check();

  std::unique_ptr<Emulator> device;
  /// Filter, input, output and workspace; the last is null if it is empty.
  std::array<DeviceAddress, 4> addresses = {};

private:
  Conv conv;
  std::array<std::vector<double>, 3> values;
};

struct Generation {
  /// ROCm's version times 10, and the Miir library's.
  int rocm, version;
};

/// Compiles, runs twice and checks. Returns the number of kernels.
int run(const Generation &generation, const Conv &conv);

/// Every perf_config that MIOpen's tuning tries.
std::vector<std::string> tuningValues(const Conv &conv);

} // namespace nnmlir::host

#endif // NN_MLIR_TEST_UNIT_MIIR_HOST_H

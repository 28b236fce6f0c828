//===- MiirInvoker.h - Runs the kernels of a Miir library -------*- C++ -*-===//
//
// Miir gives code objects and launch sizes, and leaves the rest to its host.
// This is that rest. See docs/miir.md.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_RUNTIME_MIIRINVOKER_H
#define NN_MLIR_RUNTIME_MIIRINVOKER_H

#include "nn-mlir/Runtime/Invoker.h"

namespace nnmlir {

/// A tensor as MIOpen describes it, whatever its layout: N, C, H, W, or for a
/// filter K, C / groups, Y, X. Strides count elements.
struct MiirTensor {
  std::array<int64_t, 4> lengths = {}, strides = {};
  /// As in the option string: "NHWGC", "GNCHW".
  std::string layout;
};

/// A StridedMemRef5D, with device addresses.
struct MiirMemRef {
  DeviceAddress basePtr = 0, data = 0;
  int32_t offset = 0;
  std::array<int32_t, 5> sizes = {}, strides = {};
  int32_t padding = 0;
};

/// Splits the groups off the axis `groupedLetter` ('N' in a filter, else 'C'),
/// and orders the axes as the layout does. Refuses a tensor that is not packed
/// in that order, which an option string cannot describe, or whose sizes or
/// strides do not fit 32 bits.
Result<MiirMemRef> makeMiirMemRef(const MiirTensor &tensor, int64_t groups,
                                  char groupedLetter);

/// What Miir gave for one kernel id.
struct MiirKernel {
  std::string name, binary;
  /// Work-items in all, and per workgroup.
  uint64_t globalSize = 0, localSize = 0;
};

/// One direction of one convolution. Names refer to the forward direction.
struct MiirProgram {
  /// The library's MIIR_VERSION_FLAT: 5 or 6.
  int version = 6;
  MiirTensor filter, input, output;
  int64_t groups = 1;
  uint64_t workspaceBytes = 0;
  /// In the order of their ids.
  std::vector<MiirKernel> kernels;
};

/// The tensors of one call, in the order in which every kernel takes them.
struct MiirCall {
  static MiirCall forward(DeviceAddress x, DeviceAddress w, DeviceAddress y) {
    return {w, x, y};
  }
  static MiirCall backwardData(DeviceAddress dy, DeviceAddress w,
                               DeviceAddress dx) {
    return {w, dx, dy};
  }
  static MiirCall backwardWeight(DeviceAddress dy, DeviceAddress x,
                                 DeviceAddress dw, Workspace workspace = {}) {
    return {dw, x, dy, workspace};
  }

  DeviceAddress filter = 0, input = 0, output = 0;
  Workspace workspace;
};

/// A program loaded on a device, which must outlive it.
class MiirInvoker {
public:
  /// What the kernels assume of every address.
  static constexpr uint64_t kAlignmentBytes = 16;

  static Result<MiirInvoker> create(Device &device, const MiirProgram &program);

  /// Enqueues each kernel in turn, or nothing if it refuses the call. It clears
  /// nothing, since the kernels write every element. It neither allocates nor
  /// synchronises.
  Status invoke(const MiirCall &call, Stream stream = nullptr) const;

  /// Runs the call several times, and gives the median time of its kernels
  /// together. The emulator has no clock, and refuses.
  Result<double> timeMicroseconds(const MiirCall &call) const;

private:
  struct Loaded {
    std::unique_ptr<Module> module;
    std::unique_ptr<Kernel> kernel;
    LaunchShape shape;
  };
  explicit MiirInvoker(Device &device) : device(&device) {}

  Device *device;
  /// In the kernels' order, with no addresses. Empty for bare pointers.
  std::vector<MiirMemRef> memrefs;
  uint64_t workspaceBytes = 0;
  std::vector<Loaded> kernels;
};

} // namespace nnmlir

#endif // NN_MLIR_RUNTIME_MIIRINVOKER_H

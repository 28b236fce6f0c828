//===- CodeObject.h - The parts of an hsaco that a launch needs -*- C++ -*-===//
//
// The format is that of LLVM's "User Guide for AMDGPU Backend".
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_LIB_EMULATOR_CODEOBJECT_H
#define NN_MLIR_LIB_EMULATOR_CODEOBJECT_H

#include "Chip.h"

#include "llvm/Support/AMDHSAKernelDescriptor.h"

#include <array>
#include <map>
#include <vector>

namespace nnmlir::emu {

/// A range of a code object's image.
struct Function {
  uint64_t begin = 0;
  uint64_t end = 0;
};

/// An argument that the runtime supplies, such as "hidden_block_count_x".
struct HiddenArgument {
  std::string kind;
  uint64_t offset = 0;
  uint64_t bytes = 0;
};

struct KernelInfo {
  std::string name;
  llvm::amdhsa::kernel_descriptor_t descriptor;
  Function code;
  uint64_t explicitArgumentBytes = 0;
  std::vector<HiddenArgument> hiddenArguments;
  uint64_t maxWorkItems = 1024;
  std::optional<std::array<uint32_t, 3>> requiredBlock;

  unsigned waveSize() const {
    using namespace llvm::amdhsa;
    return (descriptor.kernel_code_properties &
            KERNEL_CODE_PROPERTY_ENABLE_WAVEFRONT_SIZE32) != 0
               ? 32
               : 64;
  }
};

struct CodeObject {
  static Result<CodeObject> parse(std::string_view binary);

  TargetId target;
  /// The loadable segments, each at its virtual address.
  std::vector<uint8_t> image;
  std::map<std::string, KernelInfo> kernels;
  /// Functions that are not kernels, which any kernel may call.
  std::vector<Function> subroutines;
};

} // namespace nnmlir::emu

#endif // NN_MLIR_LIB_EMULATOR_CODEOBJECT_H

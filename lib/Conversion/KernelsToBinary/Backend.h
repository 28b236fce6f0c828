//===- Backend.h - LLVM and lld, in process ---------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_KERNELSTOBINARY_BACKEND_H
#define NN_MLIR_CONVERSION_KERNELSTOBINARY_BACKEND_H

#include "nn-mlir/Support/Result.h"

#include "llvm/ADT/StringRef.h"

namespace llvm {
class Module;
} // namespace llvm

namespace nnmlir {

struct BackendTarget {
  llvm::StringRef triple, processor, features;
};

enum class BackendOutput : uint8_t {
  /// Optimised LLVM IR, as text.
  Llvm,
  Assembly,
  /// A linked HSA code object, or for NVIDIA the same as Assembly.
  Binary
};

/// May be called from several threads at once.
Result<std::string> runBackend(llvm::Module &module,
                               const BackendTarget &target,
                               BackendOutput output);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_KERNELSTOBINARY_BACKEND_H

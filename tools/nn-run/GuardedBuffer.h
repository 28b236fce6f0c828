//===- GuardedBuffer.h - Device memory between guard bands ------*- C++ -*-===//

#ifndef NN_MLIR_TOOLS_NN_RUN_GUARDEDBUFFER_H
#define NN_MLIR_TOOLS_NN_RUN_GUARDEDBUFFER_H

#include "nn-mlir/Emulator/Emulator.h"
#include "nn-mlir/Reference/Operand.h"
#include "nn-mlir/Runtime/DeviceBuffer.h"

namespace nnmlir {

/// Where kernels run.
struct Machine {
  Device *device = nullptr;
  /// The same object, unless it is a real GPU.
  Emulator *emulator = nullptr;
};

/// The memory of a tensor or workspace. It may be larger than the host's: a
/// GPU's is moved in chunks, and the emulator's exists only where it is
/// touched.
class GuardedBuffer {
public:
  using Visitor =
      std::function<void(int64_t offset, std::span<const std::byte>)>;

  /// The body of `bytes` starts `leadBytes` after an address that is aligned to
  /// 256. Everything around it is filled with `poison`.
  static Result<GuardedBuffer> create(Machine machine, std::string name,
                                      int64_t leadBytes, int64_t bytes,
                                      std::byte poison);

  /// Of the body.
  DeviceAddress address() const { return buffer.address() + frontBytes; }
  int64_t bytes() const { return bodyBytes; }

  /// Fills the body with poison, which the emulator counts as uninitialised.
  Status poisonBody() const;
  /// Fills the body with the elements of `operand`, and its gaps with poison.
  Status upload(const Operand &operand, int64_t elementBytes) const;
  /// Shows `visit` every part of the body that a kernel may have written, with
  /// its offset in bytes.
  Status download(const Visitor &visit) const;

  /// Fails if a kernel wrote outside the body or, as far as the machine can
  /// tell, anywhere in a buffer that is `readOnly`.
  Status checkGuards(bool readOnly) const;

private:
  Status readChunks(int64_t begin, int64_t end, const Visitor &visit) const;

  Machine machine;
  std::string name;
  DeviceBuffer buffer;
  int64_t frontBytes = 0, bodyBytes = 0;
  std::byte poison = {};
};

} // namespace nnmlir

#endif // NN_MLIR_TOOLS_NN_RUN_GUARDEDBUFFER_H

//===- Chip.h - What the compiler knows of each GPU -------------*- C++ -*-===//

#ifndef NN_MLIR_TARGET_CHIP_H
#define NN_MLIR_TARGET_CHIP_H

#include "nn-mlir/Support/Result.h"
#include "nn-mlir/Target/Instruction.h"

#include <span>
#include <string>
#include <vector>

namespace nnmlir {

enum class Vendor : uint8_t { Amd, Nvidia };

/// The most that a lane accesses at once.
inline constexpr int64_t kChunkBytes = 16;

/// How shared memory serves a wave: in phases, each of as many consecutive
/// lanes as fill the banks.
struct SharedBanks {
  static constexpr int64_t kMostBytes = 256;

  int64_t bytes = 128;
  /// Reads of 16 bytes are the exception. The XORs of these lanes are the first
  /// phase.
  std::vector<int64_t> wideReadLanes = {1, 2, 20};
};

/// A family of GPUs with the same instructions. The sizes and rates are those
/// of its best-known card, and only steer the cost model.
struct Chip {
  std::string_view name;
  /// Other names for the same instructions. AMD siblings are compiled for by
  /// name; NVIDIA siblings run the family's PTX.
  std::vector<std::string_view> siblings;
  Vendor vendor;
  int waveSize;
  /// The most that one workgroup may use, on every sibling.
  int sharedBytes;
  int computeUnits;
  int sharedBytesPerUnit;
  /// 32-bit vector registers, summed over the lanes of a compute unit.
  int registersPerUnit;
  double clockGHz;
  double memoryGBPerSecond;
  std::vector<Instruction> instructions;
  /// The target features that may follow an AMD name.
  std::vector<std::string_view> features;
  /// MFMA accumulates in a register file of its own.
  bool separateAccumulators = false;
  /// Its wide reads are known only for AMD chips, as are the next two.
  SharedBanks banks = {};
  /// Loads can put 16 bytes a lane straight into shared memory, and reads of it
  /// can transpose 16-bit elements.
  bool loadsToShared = false;
  /// Workgroups go to this many dies in turn, each with its own L2 cache.
  int dies = 1;
  /// The most workgroups in a cluster, whose shared memories reach each other.
  int clusterSize = 1;
  /// A kernel can start before the one before it has ended.
  bool overlapsLaunches = false;
  /// The fourth word of a raw buffer descriptor.
  uint32_t bufferFlags = 0;
  /// The `.target` and LLVM's version feature for PTX.
  std::string_view ptxTarget, ptxVersion;

  const Instruction *findInstruction(std::string_view name) const;
  bool multiplies(OperandKind kind) const;
};

std::span<const Chip> allChips();

/// A chip as the user names it.
struct Target {
  const Chip *chip = nullptr;
  /// LLVM's name for the processor: "gfx1101", "sm_90a".
  std::string processor;
  /// LLVM's feature string: "+sramecc,-xnack".
  std::string features;
  /// The canonical spelling: "gfx90a:sramecc+:xnack-", "sm_90".
  std::string name;
};

/// Takes "sm_90", "gfx942" or "amdgcn-amd-amdhsa:gfx90a:sramecc+:xnack-".
Result<Target> parseTarget(std::string_view text);

} // namespace nnmlir

#endif // NN_MLIR_TARGET_CHIP_H

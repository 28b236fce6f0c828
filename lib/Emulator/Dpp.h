//===- Dpp.h - Reading an operand from a neighbouring lane ------*- C++ -*-===//
//
// See "Data Parallel Primitives" in AMD's ISA guides. A row is 16 lanes, and a
// bank is 4 lanes of a row.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_LIB_EMULATOR_DPP_H
#define NN_MLIR_LIB_EMULATOR_DPP_H

#include "Statement.h"

#include <array>
#include <memory>

namespace nnmlir::emu {

struct Dpp {
  /// Null if the statement has no DPP modifiers.
  static std::unique_ptr<Dpp> decode(Statement &statement);

  /// Gathers `from` into `to`, and gives the lanes that write their result.
  LaneMask gather(const uint32_t *from, LaneMask exec, uint32_t *to) const;

  /// Negative where the pattern leads out of the row or the wave.
  std::array<int8_t, kMaxLanes> sourceLanes = {};
  LaneMask enabledLanes = 0;
  /// A lane with no active source reads 0, instead of being disabled.
  bool readsZero = false;
  bool readsInactiveLanes = false;
};

} // namespace nnmlir::emu

#endif // NN_MLIR_LIB_EMULATOR_DPP_H

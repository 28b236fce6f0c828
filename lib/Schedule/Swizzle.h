//===- Swizzle.h - Swizzles that avoid bank conflicts -----------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_SWIZZLE_H
#define NN_MLIR_SCHEDULE_SWIZZLE_H

#include "nn-mlir/Target/BitMap.h"

namespace nnmlir {

/// The offsets of lanes that shared memory serves together.
struct Phases {
  /// By lane. Each stands for all that differ from it by an XOR.
  std::vector<BitMap> linear;
  /// Of reads of 16 bytes that no such map describes; distinct in each list.
  std::vector<std::vector<int64_t>> listed;
};

/// Maps the byte offsets below `size` so that the phases meet in the banks as
/// little as it can find. The result moves whole chunks of 16 bytes within each
/// `bankBytes` and each `blockBytes` alike, and is its own inverse.
BitMap chooseSwizzle(const Phases &phases, int64_t bankBytes,
                     int64_t blockBytes, int64_t size);

/// The least distance in the banks between the starts of two of so many rows.
int64_t bankGapBytes(int64_t pitchBytes, int64_t rows, int64_t bankBytes);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_SWIZZLE_H

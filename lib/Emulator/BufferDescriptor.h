//===- BufferDescriptor.h - The four words that describe a buffer -*- C++
//-*-===//
//
// See "Buffer Resource" in AMD's ISA guides.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_LIB_EMULATOR_BUFFERDESCRIPTOR_H
#define NN_MLIR_LIB_EMULATOR_BUFFERDESCRIPTOR_H

#include "Chip.h"

namespace nnmlir::emu {

struct BufferDescriptor {
  static constexpr uint32_t kAddLaneId = 1 << 23;
  /// Words 2 and 3 of the descriptor that kernels get for their scratch.
  static constexpr uint64_t kScratchUpperHalf =
      uint64_t(kAddLaneId) << 32 | UINT32_MAX;

  BufferDescriptor(const uint32_t *words, Generation generation)
      : base(words[0] | uint64_t(words[1] & 0xffff) << 32), bytes(words[2]),
        isScratch((words[3] & kAddLaneId) != 0) {
    bool isGfx9 = generation == Generation::Gfx9;
    uint32_t format = isGfx9 ? words[3] >> 15 & 0xf : words[3] >> 12 & 0x7f;
    uint32_t swizzle = words[1] >> (generation < Generation::Gfx11 ? 31 : 30);
    // OOB_SELECT: 0 and 1 check an index, 2 only that there are records, and 3
    // the offset, as gfx9 always does.
    uint32_t rangeCheck = isGfx9 ? 3 : words[3] >> 28 & 3;
    if (rangeCheck == 2 && bytes != 0)
      bytes = UINT64_MAX;
    if (isScratch)
      return;
    if (format == 0)
      problem = "has the invalid data format, which disables it";
    else if (swizzle != 0 || rangeCheck < 2)
      problem = "is not a raw buffer, the only kind implemented";
  }

  uint64_t base;
  uint64_t bytes;
  bool isScratch;
  /// Completes "the descriptor ...", if it cannot be used.
  const char *problem = nullptr;
};

} // namespace nnmlir::emu

#endif // NN_MLIR_LIB_EMULATOR_BUFFERDESCRIPTOR_H

//===- StackCopy.h - Between a tensor and its stack -------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_STACKCOPY_H
#define NN_MLIR_CONVERSION_TILETOGPU_STACKCOPY_H

#include "GlobalMemory.h"

#include <numeric>

namespace nnmlir {

/// A thread's share of the copies of one tile's Stack.
class StackCopy {
public:
  StackCopy(const ViewAccess &access, const StackPlan &plan, const Stack &stack,
            const PerSide<Int> &start);

  /// Where a channel of the tile starts in the first image's run.
  Int bytesTo(const Int &channel) const {
    return channel * stack.planeBytes() + skew + stack.offsetBytes;
  }

  /// Both take whole chunks, and give zeros outside the tensor. The first is
  /// for NVIDIA, and waits for nothing.
  void loadAsync(const Bool &wanted, const Int &buffer) const;
  Values load(const Bool &wanted) const;
  /// Puts the front of such words in the first buffer, and drops it.
  void fill(mlir::ValueRange &words) const;
  void drain() const;

private:
  struct Chunk {
    /// Whether the stack has room for it.
    Bool isOwn;
    /// Within a buffer, and in the tensor.
    ByteOffset shared;
    GlobalMemory::Place place;
  };
  /// Those of each of the team's images. They are valid from `from` to `to`,
  /// which count from the run's first chunk.
  llvm::SmallVector<Chunk> chunks(const Int &from, const Int &to) const;
  llvm::SmallVector<Chunk> loadedChunks(const Bool &wanted) const;
  /// So many bytes into the run of one of the team's images.
  Chunk locate(int64_t turn, const ByteOffset &offset) const;
  /// Shared memory is accessed in pieces that divide the pitch.
  int64_t pieceBytes() const { return std::gcd(stack.pitchBytes, kChunkBytes); }

  const ViewAccess &access;
  GpuKernel &kernel;
  Emitter &b;
  const StackPlan &plan;
  const Stack &stack;
  PerSide<Int> start;
  Int team, lane;
  /// The run starts at their sum, within an image.
  Int firstChunk, skew;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_STACKCOPY_H

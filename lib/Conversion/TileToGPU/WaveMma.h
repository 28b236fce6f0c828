//===- WaveMma.h - tile.mma by waves ----------------------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_WAVEMMA_H
#define NN_MLIR_CONVERSION_TILETOGPU_WAVEMMA_H

#include "DirectStore.h"

namespace nnmlir {

/// One wave's share of the products of a tile. It reads operands from shared
/// memory a slice at a time, as WavePlan describes.
class WaveMma {
public:
  WaveMma(Kernel &kernel, const KernelPlan &plan);

  Values zeroSums() const;
  /// The words of A and then of B, from the stage at an offset in shared
  /// memory.
  Values read(int64_t slice, const Int &stage) const;
  void multiply(mlir::ValueRange operands, Values &sums) const;
  ThreadSums locate(mlir::ValueRange sums) const;

private:
  struct Side {
    const SidePlan *plan;
    const Fragment *fragment;
    mlir::Type elementType;
    /// The rows that one instruction takes, and those of them that a lane
    /// reads.
    int64_t rows;
    std::vector<int64_t> laneRows;
    BitMap rowOfWave;
    int64_t offsetInStage;
    SwizzledOffset shared;
  };

  Values operand(const Side &side, mlir::ValueRange words, int64_t part) const;
  Values issue(mlir::ValueRange a, mlir::ValueRange b,
               mlir::ValueRange sums) const;
  Values issueMmaSync(mlir::ValueRange a, mlir::ValueRange b,
                      mlir::ValueRange sums) const;

  Kernel &kernel;
  const Instruction &instruction;
  const WavePlan &plan;
  std::array<Side, 2> sides;
  /// The sums of one instruction are `sumCount` values of `sumType`.
  mlir::Type sumType;
  int64_t sumCount;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_WAVEMMA_H

//===- StackKernel.h - What the kernels of stacks share ---------*- C++ -*-===//
//
// See StackPlan.h for the idea.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_STACKKERNEL_H
#define NN_MLIR_CONVERSION_TILETOGPU_STACKKERNEL_H

#include "DepthwiseKernel.h"
#include "StackCopy.h"
#include "Utils/Multiplier.h"

namespace nnmlir {

class StackKernel : public DepthwiseKernel {
public:
  StackKernel(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);

  /// The images of a tile that one product takes.
  struct Sheaf {
    PerSide<Int> start;
    /// In shared memory, for the wave's channel of the first image: where its
    /// window starts at line 0, and where its pixels do.
    Int windowBytes, pixelBytes;
  };
  /// Takes the workgroup's tiles in turn, and stores any results. `prepare`
  /// runs while the first is on its way, and `multiply` carries `state`.
  Values
  forEachSheaf(mlir::ValueRange state, llvm::function_ref<void()> prepare,
               llvm::function_ref<Values(const Sheaf &, mlir::ValueRange)>
                   multiply) const;

  /// Of a line as StackPlan::lineOf counts them.
  Bool isInImage(const Sheaf &sheaf, const Int &line) const;
  /// The lane's A for each step of the lines that a row of the tile needs, by
  /// the rank of their taps. Padding has none, or zeros. `places` has the
  /// offset of each element of A, where it is not 0.
  using Places = std::vector<std::optional<Int>>;
  void forEachRow(
      const Sheaf &sheaf, const Places &places,
      llvm::function_ref<void(int64_t, llvm::ArrayRef<Values>)> use) const;
  mlir::ValueRange stepOf(mlir::ValueRange words, int64_t step) const {
    size_t count = words.size() / plan.steps;
    return words.slice(step * count, count);
  }
  /// Pairs of elements, from offsets in shared memory.
  Values readWords(const Places &places, const Int &offsetBytes) const;
  /// Of an operand's slots along the instruction's k, and of the lanes.
  int64_t chunk() const {
    return instruction.a.columnOfSlot.ranks().mask() + 1;
  }
  int64_t abreast() const { return instruction.k / chunk(); }
  Int rankOfLane() const {
    return kernel.ofThread(instruction.a.columnOfLane.ranks());
  }
  /// The result's column for one of the instruction's n. Those past the strip
  /// repeat its last.
  Int columnOf(const Int &n) const;
  /// The rank of the tap that joins a column of the window to one of the
  /// result, and whether there is one.
  std::pair<Int, Bool> findTap(const Int &inWindow, const Int &column) const;

  const StackPlan &plan;
  const Instruction &instruction;
  const Multiplier multiplier;
  /// Those of the wave. The channel counts from the workgroup's first.
  const Int channel, strip;

private:
  PerSide<Int> startOf(const Int &number) const;
  /// The image's, and for a weight gradient that of the result's gradient.
  std::vector<StackCopy> loadsOf(const Int &number) const;
  Values
  takeTile(const Int &number, const Int &buffer, mlir::ValueRange state,
           llvm::function_ref<Values(const Sheaf &, mlir::ValueRange)> multiply,
           llvm::function_ref<void()> refill) const;
};

/// The forward pass or the data gradient, and the weight gradient.
void emitStackResults(const StackKernel &stacks);
void emitStackTaps(const StackKernel &stacks);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_STACKKERNEL_H

//===- ImageWindow.h - An image that stays as it lies -----------*- C++ -*-===//
//
// WindowPlan.h has the layout. A thread's two rows of a fragment are
// neighbouring channels, so that the rows of one load have the same skew where
// planes are multiples of 8 bytes. The even channels of each 16 lie before the
// odd ones.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_IMAGEWINDOW_H
#define NN_MLIR_CONVERSION_TILETOGPU_IMAGEWINDOW_H

#include "ViewAccess.h"

namespace nnmlir {

class ImageWindow {
public:
  ImageWindow(GpuKernel &kernel, tile::CopyOp copy, const View &view,
              const WindowPlan &plan);

  /// Starts a warpgroup's copies for the step at `k`.
  void copy(const Int &k, const Int &buffer) const;

  /// What a thread needs to read the step at `k`, where its warpgroup's box
  /// starts at `row` of the tile.
  struct Step {
    Int k;
    /// Where its two rows would have place 0.
    std::array<Int, 2> rows;
    /// Per word, a bit for each pair from the thread's first: whether the word
    /// is in the image.
    llvm::SmallVector<Int> inside;
  };
  Step begin(const Int &row, const Int &k, const Int &buffer) const;
  /// A thread's four words of A for each tap, for 16 columns of the step.
  Values fragments(const Step &step, int64_t column) const;

private:
  /// Those of a box's first row, with the reduction at 0.
  ViewAccess::Coordinates boxAt(const Int &row) const;
  /// The element at which a channel of a box has its first word.
  Int startOf(ViewAccess::Coordinates box, const Int &channel) const;
  /// In the slots, of the column `own + shift` of the step at `k`.
  ByteOffset placeOf(const Int &k, const Int &own, int64_t shift) const;
  /// Whether each word of the pair at a position is in the image.
  llvm::SmallVector<Bool> checkWords(ViewAccess::Coordinates box,
                                     const Int &position) const;

  GpuKernel &kernel;
  Emitter &b;
  const View &view;
  const WindowPlan &plan;
  ViewAccess access;
  Int tileRow;
  int64_t boxRows;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_IMAGEWINDOW_H

//===- Fill.h - Results that no product reaches -----------------*- C++ -*-===//
//
// In the data gradient of a 1x1 filter at stride 2, three residues in four have
// no taps. Tiles of their own would write every second element of a line, which
// memory takes several times as long for as for all of them. With `fill`, those
// residues leave the batch, and each sum is stored with the zeros after it.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_FILL_H
#define NN_MLIR_SCHEDULE_FILL_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Support/Result.h"

#include <span>

namespace nnmlir {

/// The most elements that one sum stands for. Each can take an instruction.
inline constexpr int64_t kMaxFill = 16;

Status checkFillable(const Gemm &gemm);

/// Removes the batch axes of which only the first value has products, and
/// records them in the GEMM's `fill`.
Gemm foldEmptyBatches(Gemm gemm);

/// The elements that each of the GEMM's sums stands for.
int64_t filledCount(const Gemm &gemm);

/// All that a store with a fill writes. The sums are at position 0 of gemmK.
struct FilledView {
  /// Simplified.
  View view;
  /// Where one access can take a sum and the elements after it, a side has so
  /// many positions for each sum.
  AxisRole side = AxisRole::GemmN;
  int64_t spread = 1;

  int64_t spreadAlong(AxisRole role) const { return role == side ? spread : 1; }
  /// The most sums that one access can take along a side.
  int64_t sumsPerAccess(AxisRole role) const {
    return vectorWidth(view, role) / spreadAlong(role);
  }
};

/// `fill` has a count for each of the view's dimensions, or is empty.
FilledView fillView(View view, std::span<const int64_t> fill);

/// The same in the order of memory, where each line of sums is followed by
/// lines of zeros. Stores of those lines one by one would share their sectors.
struct FilledLines {
  /// Its side has a position for every element, and it has no reduction.
  FilledView filled;
  /// The sums of a line, the elements that each starts, and the lines that each
  /// line starts.
  int64_t sums = 0, across = 1, down = 1;
  /// The elements of one access, which are in one line.
  int64_t vector = 1;
};

/// Empty unless the last two axes of `side` are such lines and their sums.
std::optional<FilledLines> fillLines(View view, std::span<const int64_t> fill,
                                     AxisRole side);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_FILL_H

//===- Phases.h - The residues of a stride in one tile ----------*- C++ -*-===//
//
// A strided data gradient is a batch of products, one for each residue of the
// stride, so a tile's results are every second element of a line. With
// `phases`, the residues along a line share a tile: its results are neighbours,
// and all their taps read one tile of pixels, as with a halo.
//
// The residue becomes the innermost axis of the pixels' side, and a copy of it
// the innermost of the reduction. The image is out of bounds where the two
// differ. Those products are left out, as are the taps that the filter lacks,
// so none is wasted and no NaN meets a zero.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_PHASES_H
#define NN_MLIR_SCHEDULE_PHASES_H

#include "nn-mlir/Schedule/Halo.h"

namespace nnmlir {

/// What a schedule's fields must be.
struct PhaseCounts {
  int64_t phases, halo;
  bool operator==(const PhaseCounts &) const = default;
};

/// Empty unless lines of static size have a stride of 2 or 4, a filter as wide,
/// and no dilation.
std::optional<PhaseCounts> countPhases(const Gemm &gemm);

/// In place of arrangeForHalo.
void arrangeForPhases(Gemm &gemm, const Schedule &schedule);

/// Whether a simplified view of such a GEMM is the image.
bool hasPhases(const View &view, AxisRole side, int64_t phases);

/// In place of planHalo. Tap t is of phase t % phases, and the image has a row
/// for all the phases of a pixel.
Result<HaloOperand> planPhases(const View &view, AxisRole side,
                               const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_PHASES_H

//===- PickPlan.h - An image that threads pick from planes ------*- C++ -*-===//
//
// With `picks`, two warps copy the image to PlaneRows, and the threads that
// multiply read their own elements of A from those. No line is padded, and all
// the taps share one load. The rows have a ring of their own, whose buffers
// last for all the taps. A stage of the other ring has the filter for one tap,
// unless the filter is resident.
//
// With `phases`, all the residues of a data gradient's strides are the
// innermost axes of gemmN. Each has its own sums, and a product for each of its
// taps. A stage then has all those.
//
// With store=rows the result goes the other way. Those threads write it to
// PlaneRows, and mark the elements that are the tile's. A fourth warpgroup
// stores them while the next tile is multiplied.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_PICKPLAN_H
#define NN_MLIR_SCHEDULE_PICKPLAN_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/RunReads.h"
#include "nn-mlir/Schedule/Schedule.h"

namespace nnmlir {

struct PickPlan {
  static constexpr int64_t kCopyingWarps = 2, kStoringWarps = 4;

  PlaneRows image;
  RunReads reads;
  /// The groups of products that are still in flight as the next one's
  /// fragments are made, and whether the reads for the one after have begun.
  int64_t depth = 0;
  bool readsAhead = false;
  struct Copy {
    int64_t phase, tap;
  };
  /// The tiles of the filter in a stage. Their taps count from the stage's.
  std::vector<Copy> copies;

  std::optional<PlaneRows> result;
  /// Each warp that stores has marks of its own, a byte for each element of a
  /// row, from a chunk before its first. They follow the rows.
  int64_t marksOffset = 0, marksBytes = 0;
  /// The tile's part of a chunk is whole pieces of this size.
  int64_t pieceBytes = 0;
  /// The results that a thread writes to a row together.
  int64_t stagedRun = 1;
  /// With store=direct and phases, so many pixels of a run leave together, each
  /// with its phases along the line.
  int64_t joinedPixels = 1;
};

/// The count of a data gradient's residues, which is 1 for any other GEMM.
int64_t countPickedPhases(const Gemm &gemm);

/// Takes a GEMM in gatherAxisOrder. Makes the channels the outermost axis of
/// the reduction, and pads them to whole steps.
void arrangeForPicks(Gemm &gemm, const Schedule &schedule);

/// Takes B as it is, not simplified. Gives a simplified view in which gemmM
/// counts the phases, and within them the taps.
Result<View> planPickedFilter(const View &b, const Schedule &schedule,
                              PickPlan &plan);

/// A simplified result, with the phases along its lines moved to gemmM, where
/// they lie between the pixels. Nothing if it has no such phases.
std::optional<View> joinPhases(const View &c, const Schedule &schedule);

/// Takes the simplified view of C.
Status planResultRows(const View &c, const Schedule &schedule, PickPlan &plan);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_PICKPLAN_H

//===- GatherPlan.h - Boxes that threads load -------------------*- C++ -*-===//
//
// TMA needs rows that are contiguous and aligned. Where an operand has none, as
// in NCHW or with three channels, threads fill the same boxes instead. A lane
// takes a row of the box, which is a pixel, so neighbouring lanes read
// neighbouring addresses; its columns lie at constant distances from the first.
// Where neighbouring rows can be loaded as one word, a lane takes them all, and
// as many warps take turns at their chunks of 16 bytes.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_GATHERPLAN_H
#define NN_MLIR_SCHEDULE_GATHERPLAN_H

#include "nn-mlir/Schedule/TapFan.h"

namespace nnmlir {

struct GatherPlan {
  /// The side along which a row runs, and the side that counts the rows.
  AxisRole inner = AxisRole::GemmK, outer = AxisRole::GemmM;
  int64_t width = 0;
  /// The operand, with a dimension of pixels merged into their channels.
  View view;
  /// A row runs through several axes, as taps and few channels do. Each box
  /// then has code of its own. Otherwise a row stays within the innermost axis.
  bool folded = false;
  /// The most elements that one load can take.
  int64_t vector = 1;
  /// The rows that one load takes. Where that is above 1, `vector` is not.
  int64_t sharedRows = 1;
  /// The rows of one step, in all its boxes. The phases of a halo are copies of
  /// those, and a lane takes its row in each.
  int64_t rows = 0, copies = 1;
  /// A group is as much as 32 rows. A warp fills one at a time, or waits for
  /// the loads of a few together.
  int64_t groups = 0, groupsInFlight = 1;
  /// Estimates of a lane's loads for a group, the registers that they fill, and
  /// the cache lines that a warp's touch.
  double loadsPerRow = 0;
  int64_t wordsPerRow = 0;
  double linesPerLoad = 0;
  /// Where the rows run along the side, those that each box counts for. With a
  /// fan, they include its margin, and are loaded once for all its taps.
  int64_t boxRows = 0;
  std::optional<TapFan> fan;

  struct Slot {
    int64_t copy, column;
  };
  /// Elements that are consecutive in memory, and valid together.
  struct Load {
    std::vector<Slot> slots;
    /// Per dimension, from the index of the row's start.
    std::vector<int64_t> distances;
  };
  /// Those of the first warp that has the row. Columns that no lane loads are
  /// 0. Only a folded plan looks at `box`.
  std::vector<Load> loadsOf(int64_t box) const;
};

/// Takes a simplified view.
Result<GatherPlan> planGather(const View &view, AxisRole side,
                              const Schedule &schedule);

/// Fewer channels would leave most of a row empty.
constexpr int64_t kFewestChannels = 12;

/// The order of axes that `gather` asks for: channels inside the filter's taps,
/// unless they are so few that the taps are folded in. A 32-bit weight
/// gradient may also get its images inside its pixels.
std::vector<size_t> gatherAxisOrder(const Gemm &gemm);
/// Pads those channels to whole rows.
void padForGather(Gemm &gemm, const Schedule &schedule);

/// Which operand `pack` copies: 0 for A and 1 for B. It is the filter.
Result<size_t> packedOperand(const Gemm &gemm, const Schedule &schedule = {});
/// That operand, with strides that put the reduction innermost in the order of
/// its axes, in rows that TMA can load. The taps of a halo come after it.
View packedView(const Gemm &gemm, const Schedule &schedule);

/// The GEMM after `gather` has ordered its axes and `pack` copied its operand.
Gemm prepareOperands(Gemm gemm, const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_GATHERPLAN_H

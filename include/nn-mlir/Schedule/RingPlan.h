//===- RingPlan.h - Kernels with specialised warps --------------*- C++ -*-===//
//
// The plan of a Hopper kernel: one warp fills a ring of buffers by TMA, and
// warpgroups multiply straight from the ring.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_RINGPLAN_H
#define NN_MLIR_SCHEDULE_RINGPLAN_H

#include "nn-mlir/Schedule/GatherPlan.h"
#include "nn-mlir/Schedule/Halo.h"
#include "nn-mlir/Schedule/LookAhead.h"
#include "nn-mlir/Schedule/PickPlan.h"
#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/SectorPlan.h"
#include "nn-mlir/Schedule/TapShift.h"
#include "nn-mlir/Schedule/WindowPlan.h"
#include "nn-mlir/Target/Chip.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace nnmlir {

inline constexpr int64_t kWarpgroupThreads = 128;
/// The rows of a wgmma's sums that one warp holds.
inline constexpr int64_t kWarpRows = 16;
/// The tiles that a queue's producer can be ahead, and what each takes.
inline constexpr int64_t kQueueSlots = 8, kQueueSlotBytes = 24;

/// How one operand's share of a stage is filled.
struct RingOperand {
  /// Where threads load, this gives the shape of the boxes alone.
  TensorMapPlan boxes;
  std::optional<GatherPlan> gather;
  std::optional<HaloOperand> halo;
  std::optional<TapShift> shift;
  /// The positions of the tile's side that one row serves.
  int64_t phases = 1;
  /// The rows along the operand's side that a step loads, and in how many
  /// copies: a halo has one for each tap of the filter, or phase of the image.
  int64_t rows = 0, copies = 1;
  /// A resident operand has a buffer for each step of a tile, and any other
  /// one for each stage.
  bool resident = false, multicast = false;
  /// Where the first buffer is, how far apart they are, and what a step loads.
  int64_t offsetBytes = 0, strideBytes = 0, bytes = 0;
  /// Above 0, threads copy so many elements at a time by cp.async, and there is
  /// no `gather`.
  int64_t asyncVector = 0;
  /// Threads copy a picked operand, and bulk copies a window's whole planes.
  bool isPicked = false, isWhole = false;
  /// Above 0, it has so many buffers in a ring of its own.
  int64_t ownBuffers = 0;

  /// How many rows after the first those of a tap begin.
  int64_t firstRowOfTap(int64_t tap) const {
    if (!halo)
      return 0;
    auto [copy, row] = halo->places[tap];
    return copy * rows + row;
  }
  /// Through a tensor map.
  bool isLoadedByTma() const {
    return !gather && asyncVector == 0 && !isPicked && !isWhole;
  }
  /// The workgroups whose threads each load a part of the rows, and send it to
  /// the other. `gather` and `boxes` are of one part.
  int64_t parts() const {
    return multicast && (gather || asyncVector > 0) ? 2 : 1;
  }
  /// What a part has of each copy.
  int64_t partBytes() const { return bytes / copies / parts(); }
  /// Those of a part, and how many of them a warp's cp.async spans. The cache
  /// takes its time by the line, and longer runs touch fewer.
  int64_t asyncBoxes() const {
    return boxes.inner == AxisRole::GemmK ? 1 : rows / parts() / boxes.width;
  }
  int64_t boxesAbreast() const {
    return std::gcd(asyncBoxes(), 32 * asyncVector / boxes.width);
  }
};

/// For StoreMethod::Filters.
struct FilterRuns {
  /// The filters that shared memory holds at a time.
  static constexpr int64_t kAtOnce = 16;
  /// Of a whole filter in the result, and from one to the next in shared
  /// memory.
  int64_t bytes = 0, pitchBytes = 0;
};

struct RingPlan {
  RingOperand a, b;
  std::optional<WindowPlan> window;
  std::optional<PickPlan> picks;
  std::optional<LookAhead> ahead;
  /// For StoreMethod::Tma.
  TensorMapPlan c;
  std::optional<SectorPlan> sectors;
  std::optional<FilterRuns> filters;
  /// The warpgroups that multiply lie between those that produce. Of those
  /// there are two where threads wait for their loads, or store rows.
  int64_t consumers = 0, producers = 1;
  int64_t threads = 0;
  /// Three warpgroups pick for 256 columns each, which leaves them few
  /// registers.
  bool isCramped = false;
  /// Those of one wgmma, which must fit the registers that a thread starts
  /// with.
  int64_t instructionColumns = 0;
  /// Those of a thread that multiplies.
  int64_t sums = 0;
  /// What setmaxnreg gives each side; 0 where the even share is enough.
  int64_t producerRegisters = 0, consumerRegisters = 0;

  /// Shared memory holds the stages (A, then B, in each), then a resident
  /// operand, A's own ring, then a window's notes, the store buffers, the
  /// barriers and a queue.
  int64_t stageBytes = 0, residentBytes = 0;
  /// The side along which a staged store's rows run. For gemmM, a warpgroup
  /// transposes its sums.
  AxisRole storeSide = AxisRole::GemmN;
  /// Each warp stores 16 rows of `storeWidth` elements at a time, or all its
  /// planes of so many.
  int64_t storeWidth = 0, storeElementBytes = 2;
  /// The columns of sums that those come from. Along gemmM, fewer than the
  /// width are made up for by more rows.
  int64_t storeColumns = 0;
  int64_t storeBuffers = 0, storeBufferBytes = 0;
  int64_t notesOffset = 0, storeOffset = 0, barrierOffset = 0,
          pickBarrierOffset = 0, queueOffset = 0, sharedBytes = 0;

  /// Whether a staged store has the phases of a stride along gemmM.
  bool stagesPhasesOfA() const { return a.phases > 1 && storeBuffers > 0; }
  /// Those of a thread that multiplies.
  int64_t usableRegisters() const {
    return consumerRegisters != 0 ? consumerRegisters : 248;
  }
  bool joinsPhases() const { return picks && picks->joinedPixels > 1; }
  /// The neighbouring rows whose sums a thread has, but for phases.
  int64_t rowRun() const {
    return picks ? picks->image.run : window && window->pairsRows() ? 2 : 1;
  }
  /// The share of a step's taps, or of a window's columns, that have products.
  double tapShare(const Schedule &schedule) const;
  bool hasProducts(int64_t tap) const {
    return std::ranges::none_of(std::array{&a, &b}, [&](const auto *operand) {
      return operand->halo &&
             operand->halo->places[tap].copy == HaloOperand::kMissing;
    });
  }
};

/// Those of a warpgroup's sums. With store=planes, the last few are dropped.
inline int64_t wgmmaColumns(const Schedule &schedule) {
  return ceilDiv(schedule.tileN / schedule.wavesN, 8) * 8;
}

/// Pads the innermost axes so that no TMA box straddles two of their runs.
void padForTensorMaps(Gemm &gemm, const Schedule &schedule);

/// The static length of the runs of a result's lines, if a warp's 16 can lie in
/// two of them, and else 0. TMA cannot store those, so the lanes do.
int64_t wrappingRun(const View &c, AxisRole lineSide);

/// The pixels of a plane, if the result has planes along gemmN that
/// store=planes can take.
Result<int64_t> planeOf(const View &c);

/// Which of an epilogue's views `fetch` loads: the first that is laid out as
/// the result is.
Result<size_t> fetchedOperand(std::span<const View> fused, const View &c);

/// Takes simplified views, but for the operands of a window or of shifted taps,
/// and the filter of picks.
Result<RingPlan> planRing(const View &a, const View &b, const View &c,
                          const Schedule &schedule, const Chip &chip,
                          const Instruction &instruction);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_RINGPLAN_H

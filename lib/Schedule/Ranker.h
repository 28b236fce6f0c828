//===- Ranker.h - Candidate schedules and their estimates ------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_RANKER_H
#define NN_MLIR_SCHEDULE_RANKER_H

#include "nn-mlir/Schedule/Fill.h"
#include "nn-mlir/Schedule/Scheduler.h"

#include <map>
#include <set>

namespace nnmlir {

/// The workgroups of one part of a split reduction stream the same operands,
/// and find them in the cache only while they keep in step. With deeper rings
/// they were seen to drift apart, and to lose up to a quarter of their speed.
inline constexpr int64_t kSplitBytesInFlight = 128 * 1024;

struct TileShape {
  int64_t m, n, wavesM, wavesN, teams = 1;
};

class Ranker {
public:
  /// With `firstOnly`, the search ends at its first legal schedule.
  Ranker(const Gemm &gemm, const Chip &chip, const ScheduleLimits &limits,
         bool firstOnly)
      : gemm(gemm), chip(chip), limits(limits), firstOnly(firstOnly),
        computeUnits(limits.computeUnits > 0 ? limits.computeUnits
                                             : chip.computeUnits),
        fills(checkFillable(gemm)), planner(gemm, chip) {}

  Status search();
  std::vector<Schedule> takeBest();

private:
  /// All but those that merge groups. Whether the matrix cores serve.
  bool addPlainSchedules();
  void addMergedSchedules();
  void addRingSchedules(const Instruction &instruction);
  void addWidenedSchedules(const Instruction &instruction);
  bool suitsTma(size_t foundBefore);
  void addRingShapes(const Instruction &instruction, bool gather, int64_t pack);
  void addFanShapes(const Instruction &instruction);
  void addShiftShapes(const Instruction &instruction);
  void addWindowShapes(const Instruction &instruction);
  bool addWindowStores(Schedule schedule);
  bool addWindowStages(Schedule schedule);
  void addPickShapes(const Instruction &instruction, bool pack);
  void addPickSteps(Schedule schedule, int64_t channels, int64_t lineTaps);
  void addPickBuffers(Schedule schedule);
  void addPhaseShapes(const Instruction &instruction, bool gather, bool pack);
  void addPlaneShapes(const Instruction &instruction, bool gather, bool pack);
  void addRingLoads(Schedule schedule);
  void addRingVariants(Schedule schedule);
  bool addRingStores(const Schedule &schedule);
  void addWaveSchedules(const Instruction &instruction, int64_t groups);
  void addWaveVariants(Schedule schedule);
  void addSharing(Schedule schedule, const Schedule &sharing,
                  double mostProducts);
  void addStripShapes(const Instruction &instruction, bool swap);
  std::set<int64_t> packSizes(const Instruction &instruction) const;
  void addDirectSchedules();
  void addDepthwiseSchedules(const Instruction &instruction);
  /// These three take a schedule whose block has every axis whole.
  void addBandSchedules(const Instruction &instruction,
                        const DepthwiseShape &shape, Schedule schedule);
  void addDiagonalSchedules(const Instruction &instruction,
                            const DepthwiseShape &shape, Schedule schedule);
  void addStackSchedules(const Instruction &instruction,
                         const DepthwiseShape &shape, Schedule schedule);
  void addStackParts(const DepthwiseShape &shape, Schedule schedule,
                     int64_t tiles);
  void addDiagonalStages(Schedule schedule);
  void addDepthwiseParts(Schedule schedule);
  /// Takes a schedule with no `pin`, and gives it each that would gain.
  std::vector<Schedule> pinnedVariants(Schedule schedule);
  void addTails();
  void addTail(Schedule schedule, double toBeat);
  bool isDone() const { return firstOnly && !found.empty(); }
  int64_t indexBitsFor(const Schedule &schedule) {
    return limits.wideIndices || planner.isWide(schedule) ? 64 : 32;
  }
  Schedule start(const Instruction &instruction, TileShape shape,
                 int64_t rowBytes, bool swap) const;
  std::set<int64_t> splitCounts(const Schedule &schedule,
                                std::initializer_list<int64_t> tilesPerUnit);
  std::optional<double> add(Schedule schedule);
  double addBlock(const std::vector<int64_t> &block, int64_t slide);
  void growBlock(std::vector<int64_t> block, int64_t slide = 0);
  void addSlides();
  void addSlabSchedules();
  void addSlabSizes(const std::vector<int64_t> &block, const SlabPlan &plan);

  const Gemm &gemm;
  const Chip &chip;
  ScheduleLimits limits;
  bool firstOnly;
  int computeUnits;
  bool fills;
  /// Made when a tile first needs them.
  std::optional<std::vector<double>> pinnedShares;
  GemmPlanner planner;
  std::vector<std::pair<double, Schedule>> found;
  /// By block and slide.
  std::map<std::pair<std::vector<int64_t>, int64_t>, double> blockEstimates;
};

int64_t shorterSide(const Gemm &gemm);
/// That a ring is offered with.
int64_t leastStages(const Schedule &schedule);

/// The least multiple of `unit` with which so many tiles cover a length.
inline int64_t coveringTile(int64_t length, int64_t tiles, int64_t unit) {
  return ceilDiv(length, tiles * unit) * unit;
}

/// Whether half the tile would cover the problem, and is on offer.
bool overhangs(const Gemm &gemm, const Schedule &schedule, TileShape least,
               int64_t leastK);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_RANKER_H

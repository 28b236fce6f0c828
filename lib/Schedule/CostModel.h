//===- CostModel.h - What the kinds of kernel share -------------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_COSTMODEL_H
#define NN_MLIR_SCHEDULE_COSTMODEL_H

#include "nn-mlir/Schedule/KernelPlan.h"

#include <cmath>

namespace nnmlir {

inline constexpr double kSharedBytesPerClock = 128, kSectorBytes = 32,
                        kLineBytes = 128;

/// A constant that is fitted for NVIDIA's chips, and a guess for AMD's.
struct PerVendor {
  double nvidia, amd;
  double operator()(const Chip &chip) const {
    return chip.vendor == Vendor::Nvidia ? nvidia : amd;
  }
};

/// The quantities of a kernel with tiles.
struct Work {
  double tiles, steps;
  /// Per step.
  double multiplyClocks;
  /// Per tile, with any fill.
  double storeBytes;
  /// The longest tile's steps over the mean.
  double longestShare;
  /// With `pin`, `steps` is of the busiest unit. This is the mean over that.
  double meanShare = 1;
};

inline double real(int64_t value) { return static_cast<double>(value); }

/// Four SIMDs each issue an instruction per clock, or one per four for 64
/// lanes.
inline double issueClocks(const Chip &chip) {
  return chip.waveSize == 64 ? 1 : 0.25;
}

/// Like max, but resources that are almost as busy also get in the way.
inline double contend(std::initializer_list<double> clocks) {
  double sum = 0;
  for (double value : clocks)
    sum += value * value * value * value;
  return std::sqrt(std::sqrt(sum));
}

/// The same with another exponent than 4. A larger one is closer to max.
inline double contend(std::initializer_list<double> clocks, double sharpness) {
  double sum = 0;
  for (double value : clocks)
    sum += value > 0 ? std::pow(value, sharpness) : 0;
  return std::pow(sum, 1 / sharpness);
}

/// A stride wider than the window leaves some of a tensor unread.
double touchedElements(const View &view);

/// Of the kernel that makes a merged filter, or takes one apart.
double mergeMicroseconds(const View &filter, const Chip &chip);
/// The bounds that a load must check.
double countChecks(const View &view);

/// Of one step. The threads that copy and those that pick each need their time,
/// and nothing hides the last.
struct PickClocks {
  double cacheLines = 0, shared = 0, copying = 0, picking = 0, draining = 0;
};
PickClocks pickClocks(const Schedule &schedule, const RingPlan &ring);
/// The same where those threads widen rows of fp8.
PickClocks widenClocks(const Schedule &schedule);

/// What filling one stage of a ring asks of the path from the L2 cache, of
/// shared memory, of the threads that gather or straighten, and of that cache.
struct StageClocks {
  double loading = 0, shared = 0, waiting = 0, cache = 0;
  /// What main memory adds to the latency, and what reading a window adds to
  /// the step.
  double missing = 0, picking = 0;
  PickClocks picks;
};
StageClocks windowClocks(const Schedule &schedule, const RingPlan &plan);

/// What one team takes to store a tile, and how much of that it waits for.
struct StoreClocks {
  double all, awaited;
};
StoreClocks ringStoreClocks(const Gemm &gemm, const Work &work,
                            const Schedule &schedule, const KernelPlan &kernel,
                            const RingPlan &plan);

/// With store=rows: what those that multiply take to stage a tile, and the
/// others to store it.
struct RowClocks {
  double staging = 0, draining = 0;
};
RowClocks rowClocks(const Schedule &schedule, const PickPlan &plan);

/// The clocks of a whole kernel on so many compute units, were main memory no
/// limit.
double ringClocks(const Gemm &gemm, const Work &work, const Schedule &schedule,
                  const KernelPlan &kernel, const RingPlan &plan, double units);
double waveClocks(const Work &work, const Schedule &schedule,
                  const KernelPlan &kernel, const WavePlan &plan,
                  const Chip &chip, double units);
/// The same for NVIDIA's scalar units.
double fmaClocks(const Work &work, const Schedule &schedule,
                 const KernelPlan &kernel, const WavePlan &plan,
                 const Chip &chip, double units);
/// Of one wave in a step of a woven loop, without its products.
double countVectorInstructions(const Schedule &schedule,
                               const KernelPlan &kernel, const WavePlan &plan,
                               const Chip &chip);
/// What a workgroup's step asks of the cache.
double waveCacheClocks(const Schedule &schedule, const KernelPlan &kernel,
                       const WavePlan &plan, const Chip &chip);
double directClocks(const Gemm &gemm, const Schedule &schedule,
                    const KernelPlan &kernel, const DirectPlan &plan,
                    const Chip &chip, double units);
double slabClocks(const Gemm &gemm, const Schedule &schedule,
                  const KernelPlan &kernel, const DirectPlan &plan,
                  const Chip &chip, double units);
/// The products of a direct kernel's block. One that is masked counts twice.
double blockProducts(const Gemm &gemm, const Schedule &schedule,
                     const DirectPlan &plan);
/// Main memory's time overlaps the first of these alone.
struct KernelClocks {
  double steady, alone = 0;
};
KernelClocks bandClocks(const Gemm &gemm, const Schedule &schedule,
                        const KernelPlan &kernel, const BandPlan &plan,
                        const Chip &chip, double units);
/// What main memory loses where bands move so many bytes.
double bandWasteBytes(const Gemm &gemm, const BandPlan &plan, const Chip &chip,
                      double bytes);
KernelClocks diagonalClocks(const Gemm &gemm, const Schedule &schedule,
                            const KernelPlan &kernel, const DiagonalPlan &plan,
                            const Chip &chip, double units);
double diagonalWasteBytes(const Gemm &gemm, const Schedule &schedule,
                          const DiagonalPlan &plan, double bytes);
KernelClocks stackClocks(const Gemm &gemm, const Schedule &schedule,
                         const KernelPlan &kernel, const StackPlan &plan,
                         const Chip &chip, double units);
double stackWasteBytes(const Gemm &gemm, const Schedule &schedule,
                       const StackPlan &plan, const Chip &chip, double bytes);
/// The share that main memory loses to a direct kernel's accesses.
double directWasteShare(const Schedule &schedule, const KernelPlan &kernel,
                        const Chip &chip);
/// What a direct kernel's parts cost beyond those of one with tiles.
double directSumMicroseconds(const Schedule &schedule,
                             const KernelPlan &kernel);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_COSTMODEL_H

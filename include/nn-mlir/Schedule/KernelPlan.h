//===- KernelPlan.h - What a schedule makes of a GEMM -----------*- C++ -*-===//
//
// The scheduler calls these functions to judge a schedule, and the passes call
// them to obey it, so the two cannot disagree.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_KERNELPLAN_H
#define NN_MLIR_SCHEDULE_KERNELPLAN_H

#include "nn-mlir/Schedule/BandPlan.h"
#include "nn-mlir/Schedule/DiagonalPlan.h"
#include "nn-mlir/Schedule/DirectPlan.h"
#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/RingPlan.h"
#include "nn-mlir/Schedule/StackPlan.h"
#include "nn-mlir/Schedule/SumPlan.h"
#include "nn-mlir/Schedule/WavePlan.h"

#include <map>
#include <variant>

namespace nnmlir {

/// Index arithmetic has 32 bits while every extent stays within the first of
/// these, and View::reachBytes within the second.
inline constexpr int64_t kMaxNarrowExtent = int64_t{1} << 30;
inline constexpr int64_t kMaxNarrowBytes = (int64_t{1} << 31) - 1;

/// Whether the GEMM's typical sizes are beyond those limits.
bool needsWideIndices(const Gemm &gemm);

/// Refuses a GEMM whose types the chip cannot multiply, naming chips that can,
/// or whose sizes are beyond 64-bit indices.
Status checkSupported(const Gemm &gemm, const Chip &chip);

/// The GEMM as the kernel sees it: packed, swapped, clipped and padded.
Gemm applySchedule(const Gemm &gemm, const Schedule &schedule);

/// The typical count of tiles, parts of the reduction included, in a GEMM from
/// applySchedule. A direct kernel's tile is all that one workgroup does.
int64_t tileCount(const Gemm &gemm, const Schedule &schedule);

/// The most workgroups in one launch. With more tiles, they loop over them.
int64_t maxWorkgroups(const Chip &chip, int64_t threads);

struct KernelPlan {
  /// Null for a direct kernel with no `mma`.
  const Instruction *instruction = nullptr;
  /// Simplified, but for a direct kernel and the operands of a window. `c` is
  /// what the kernel writes, which may be the workspace.
  View a, b, c;
  std::variant<WavePlan, RingPlan, DirectPlan, BandPlan, DiagonalPlan,
               StackPlan>
      details;

  /// Null but for bands, diagonals and stacks.
  const DepthwisePlan *depthwise() const;
  int64_t threads() const;
  int64_t sharedBytes() const;
};

/// Plans the kernel that multiplies tiles of the given views.
Result<KernelPlan> planKernel(const View &a, const View &b, const View &c,
                              const Schedule &schedule, const Chip &chip);

/// Plans the main kernel of a GEMM, or says why the schedule cannot serve.
/// Where there is a tail, that is the head's kernel.
Result<KernelPlan> planKernel(const Gemm &gemm, const Schedule &schedule,
                              const Chip &chip);

/// Plans the kernels that multiply tiles of three views, one at a time. Their
/// schedules must agree in the fields for which views are arranged.
class ViewPlanner {
public:
  ViewPlanner(const View &a, const View &b, const View &c,
              const Schedule &schedule);
  /// Leaves out what layOutWaves adds. The next call overwrites the plan.
  Result<const KernelPlan *> outline(const Schedule &schedule,
                                     const Chip &chip);
  Result<KernelPlan> complete(const Schedule &schedule, const Chip &chip);
  /// Replaces the view that the kernel writes.
  void setResult(const View &c);

private:
  Result<WavePlan> outlineWaves(const Schedule &schedule, const Chip &chip);

  bool direct;
  KernelPlan plan;
  /// Made when a schedule first needs them.
  std::optional<WaveViews> waveViews;
  int64_t operandReachBytes, resultReachBytes = 0;
};

/// Plans many schedules of one GEMM, which must outlive it. Most of a plan's
/// cost lies in its views, which depend on few of a schedule's fields, so they
/// are made once for each value of those.
class GemmPlanner {
public:
  GemmPlanner(const Gemm &gemm, const Chip &chip) : gemm(gemm), chip(chip) {}

  /// What applySchedule gives, and needsWideIndices of that.
  const Gemm &applied(const Schedule &schedule) {
    return variantOf(schedule).gemm;
  }
  bool isWide(const Schedule &schedule) { return variantOf(schedule).wide; }
  /// As in ViewPlanner.
  Result<const KernelPlan *> outline(const Schedule &schedule);
  Result<KernelPlan> complete(const Schedule &schedule);

private:
  struct Variant {
    Variant(const Gemm &original, const Schedule &schedule);
    Gemm gemm;
    bool wide, lacksHalo, lacksFan;
    ViewPlanner whole;
    /// For split reductions, with the workspace of `splits` parts.
    std::optional<ViewPlanner> split;
    int64_t splits = 1;
  };
  Variant &variantOf(const Schedule &schedule);
  Result<ViewPlanner *> viewsOf(const Schedule &schedule);

  const Gemm &gemm;
  const Chip &chip;
  std::optional<Status> fillable;
  /// By whether it is widened.
  std::array<std::optional<Result<size_t>>, 2> packed;
  /// The largest `pin` that was found legal.
  int64_t pinnable = 0;
  /// By whether the kernel is direct, `swap`, `gather`, `pack`, `halo`,
  /// `groups`, `fill`, `taps`, `phases`, `window`, `picks`, the channels of
  /// their boxes or tiles, the step that TMA or a halo pads to, what orders a
  /// window's boxes, `strip` and `pin`.
  std::map<std::array<int64_t, 17>, Variant> variants;
};

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_KERNELPLAN_H

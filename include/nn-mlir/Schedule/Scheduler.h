//===- Scheduler.h - Choosing a schedule with no search ---------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_SCHEDULER_H
#define NN_MLIR_SCHEDULE_SCHEDULER_H

#include "nn-mlir/Schedule/KernelPlan.h"

namespace nnmlir {

/// What the cost model expects a schedule to take, in microseconds. `gemm` is
/// from applySchedule, and `plan` from planKernel.
double estimateMicroseconds(const Gemm &gemm, const Schedule &schedule,
                            const KernelPlan &plan, const Chip &chip,
                            int computeUnits);

/// What a caller allows, and what it knows of the card.
struct ScheduleLimits {
  /// Rules out split reductions, packed filters, queues and clusters.
  bool singleKernel = false;
  /// Allows them. Scalar instructions serve the types that are left.
  bool matrixCores = true;
  /// 0 stands for the chip's best-known card.
  int computeUnits = 0;
  /// Asks for 64-bit indices, though the typical extents may not need them.
  bool wideIndices = false;
  /// Allows them, and so a third kernel.
  bool tails = true;
  /// Allows a kernel that first copies an operand.
  bool packs = true;

  bool allowsPack() const { return packs && !singleKernel; }
};

/// The best few legal schedules, the best first; never none.
Result<std::vector<Schedule>> rankSchedules(const Gemm &gemm, const Chip &chip,
                                            const ScheduleLimits &limits);

/// Whether rankSchedules would succeed. Stops at the first legal schedule.
Status checkSchedulable(const Gemm &gemm, const Chip &chip,
                        const ScheduleLimits &limits);

/// The schedule that `text` gives if it is legal, or the best if `text` is
/// empty.
Result<Schedule> chooseSchedule(const Gemm &gemm, const Chip &chip,
                                std::string_view text, bool singleKernel);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_SCHEDULER_H

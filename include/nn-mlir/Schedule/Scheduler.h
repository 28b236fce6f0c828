//===- Scheduler.h - Choosing a schedule with no search ---------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_SCHEDULER_H
#define NN_MLIR_SCHEDULE_SCHEDULER_H

#include "nn-mlir/Schedule/KernelPlan.h"

namespace nnmlir {

/// What the cost model expects a schedule to take, in microseconds. `gemm` is
/// from applySchedule, and `plan` from planKernel.
double estimateMicroseconds(const Gemm &gemm, const Schedule &schedule,
                            const KernelPlan &plan, const Chip &chip);

/// The best few legal schedules, the best first; never none. `singleKernel`
/// rules out split reductions.
Result<std::vector<Schedule>> rankSchedules(const Gemm &gemm, const Chip &chip,
                                            bool singleKernel);

/// The schedule that `text` gives if it is legal, or the best if `text` is
/// empty.
Result<Schedule> chooseSchedule(const Gemm &gemm, const Chip &chip,
                                std::string_view text, bool singleKernel);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_SCHEDULER_H

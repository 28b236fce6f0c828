//===- RingParts.h - The loads and the store of a ring ----------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_RINGPARTS_H
#define NN_MLIR_SCHEDULE_RINGPARTS_H

#include "nn-mlir/Schedule/RingPlan.h"

namespace nnmlir {

/// A swizzle repeats after so many rows, and at most so many bytes. Boxes must
/// start with a period.
inline constexpr int64_t kSwizzleRows = 8, kSwizzlePeriodBytes = 1024;

/// Fills in all of an operand but its phases, which it reads, and its place.
Status planLoads(const View &whole, AxisRole side, Schedule schedule,
                 RingOperand &operand);

/// The same for both operands of a window.
Status planWindowLoads(const View &a, const View &b, const Schedule &schedule,
                       RingPlan &plan);

/// The same for a picked image and its filter.
Status planPickedLoads(const View &a, const View &b, const Schedule &schedule,
                       RingPlan &plan);

/// For a store through shared memory, once the operands have their places.
Status planStore(const View &c, const Schedule &schedule, const Chip &chip,
                 RingPlan &plan);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_RINGPARTS_H

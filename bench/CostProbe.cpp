//===- CostProbe.cpp - The cost model, as fit_cost.py calls it ------------===//

#include "nn-mlir/Problem/ConvRequest.h"
#include "nn-mlir/Schedule/Scheduler.h"

using namespace nnmlir;

namespace {
struct Sample {
  Gemm gemm;
  Schedule schedule;
  KernelPlan plan;
  const Chip *chip;
};
} // namespace

static std::vector<Sample> samples;

static Status add(const char *problem, const char *target, const char *text) {
  Result<std::vector<ConvRequest>> requests = parseProblem(problem);
  NN_TRY(requests);
  Result<Target> chip = parseTarget(target);
  NN_TRY(chip);
  Result<Schedule> schedule = parseSchedule(text);
  NN_TRY(schedule);
  if (requests->size() != 1 || schedule->tail > 0 || schedule->merge)
    return refused(
        "only one direction, with no tail and no merge, can be estimated");
  Result<ImplicitGemm> implicit = toImplicitGemm(requests->front().problem);
  NN_TRY(implicit);
  GemmPlanner planner(implicit->gemm, *chip->chip);
  Result<const KernelPlan *> plan = planner.outline(*schedule);
  NN_TRY(plan);
  samples.push_back(
      {planner.applied(*schedule), *schedule, **plan, chip->chip});
  return {};
}

/// Null, or why the sample was left out. That lasts until the next call.
extern "C" [[gnu::visibility("default")]] const char *
nnProbeAdd(const char *problem, const char *target, const char *schedule) {
  static std::string reason;
  Status status = add(problem, target, schedule);
  if (status)
    return nullptr;
  reason = status.error().message;
  return reason.c_str();
}

/// One for each sample, in order.
extern "C" [[gnu::visibility("default")]] void
nnProbeEstimate(double *microseconds) {
  for (const auto &[gemm, schedule, plan, chip] : samples)
    *microseconds++ =
        estimateMicroseconds(gemm, schedule, plan, *chip, chip->computeUnits);
}

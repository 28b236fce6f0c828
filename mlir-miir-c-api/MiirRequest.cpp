//===- MiirRequest.cpp - What one option string asks for ------------------===//

#include "MiirRequest.h"
#include "MiirTuning.h"

#include "nn-mlir/Compiler/Compiler.h"

#include <algorithm>

using namespace nnmlir;

/// The oldest that LLVM writes, since both ABIs have hosts older than the
/// runtimes that load version 5.
static constexpr int kCodeObjectVersion = 4;

/// The name that MIOpen would have sent.
static std::string usualName(const MiirOptions &options) {
  static constexpr std::array<std::string_view, 3> kKinds = {
      "v4r4_fwd", "v4r1_bwd", "v4r4_wrw"};
  return concat("mlir_gen_igemm_conv2d_",
                kKinds[static_cast<size_t>(options.request.problem.direction)],
                options.matrixCores ? "_xdlops" : "", options.kernelId);
}

MiirRequest::MiirRequest(MiirOptions given, const Chip &chip, Gemm gemm,
                         bool memrefs)
    : options(std::move(given)), chip(&chip), gemm(std::move(gemm)),
      memrefs(memrefs) {
  limits.matrixCores = options.matrixCores != 0;
  limits.computeUnits = static_cast<int>(options.computeUnits);
  // A host passes whole tensors, and no windows of them.
  limits.tails = false;
  // Its second kernel and its workspace are for partial sums alone.
  limits.packs = false;
  // Only hosts from ROCm 5.2 give a workspace, and only in this case. The
  // string does not tell a host's age, but bare pointers came later.
  limits.singleKernel =
      memrefs || options.matrixCores != 1 ||
      options.request.problem.direction != Direction::BackwardWeight;
}

Result<MiirRequest> MiirRequest::create(std::string_view text, bool memrefs) {
  Result<MiirOptions> options = parseMiirOptions(text);
  NN_TRY(options);
  ConvRequest &request = options->request;
  NN_TRY(checkKernelName(request.kernelName));
  Result<Target> target = parseTarget(request.target);
  NN_TRY(target);
  if (target->chip->multiplies(OperandKind::FP8Fnuz))
    request.useFnuzFloats();
  Result<ImplicitGemm> implicit = toImplicitGemm(request.problem);
  NN_TRY(implicit);
  MiirRequest result(std::move(*options), *target->chip,
                     std::move(implicit->gemm), memrefs);
  NN_TRY(checkSchedulable(result.gemm, *result.chip, result.limits));
  return result;
}

const std::vector<Schedule> &MiirRequest::candidates() {
  if (ranked.empty())
    ranked = std::move(*rankSchedules(gemm, *chip, limits));
  return ranked;
}

const Schedule *MiirRequest::schedule() {
  if (options.perfConfig.empty())
    return &candidates().front();
  return selectSchedule(options, *chip, candidates());
}

int MiirRequest::kernelCount() {
  if (limits.singleKernel)
    return 1;
  const Schedule *chosen = schedule();
  return (chosen ? *chosen : candidates().front()).splits > 1 ? 2 : 1;
}

int64_t MiirRequest::workspaceBytes() {
  if (limits.singleKernel)
    return 0;
  // A schedule's packs or boxes can have more sums than the result has
  // elements.
  GemmPlanner planner(gemm, *chip);
  int64_t most = 0;
  for (const Schedule &candidate : candidates())
    if (candidate.splits > 1) {
      View sums = partialSumsView(planner.applied(candidate), candidate.splits);
      most = std::max(most, sums.elementCount() * byteWidth(sums.type));
    }
  return most;
}

bool MiirRequest::hasKernel() {
  // The common question needs no ranking: `create` has seen a schedule.
  return (options.perfConfig.empty() || schedule()) &&
         (options.kernelId == 0 || options.kernelId < kernelCount());
}

Result<MiirRequest::Launch> MiirRequest::launch() {
  if (!hasKernel())
    return refused("the perf_config or the kernel_id does not fit");
  const Schedule &chosen = *schedule();
  GemmPlanner planner(gemm, *chip);
  const Gemm &applied = planner.applied(chosen);
  if (options.kernelId == 1) {
    SumPlan sums = planSum(applied.c, chosen.splits, *chip);
    return Launch{sums.workgroups, sums.threads};
  }
  Result<const KernelPlan *> plan = planner.outline(chosen);
  NN_TRY(plan);
  int64_t threads = (*plan)->threads();
  return Launch{
      std::min(tileCount(applied, chosen), maxWorkgroups(*chip, threads)),
      threads};
}

Result<std::string> MiirRequest::compile() {
  NN_TRY(launch());
  const ConvRequest &request = options.request;
  return compileMiirKernel(request.problem,
                           {.target = request.target,
                            .schedule = toString(*schedule()),
                            .kernelName = request.kernelName.empty()
                                              ? usualName(options)
                                              : request.kernelName,
                            .codeObjectVersion = kCodeObjectVersion},
                           {.kernelId = static_cast<unsigned>(options.kernelId),
                            .memrefs = memrefs,
                            .workspace = workspaceBytes() > 0});
}

//===- MiirRequest.h - What one option string asks for ----------*- C++ -*-===//
//
// Every answer is a pure function of the string and the ABI. Hosts ask one
// question per handle, so each is worked out only when it is asked.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_MIIRREQUEST_H
#define NN_MLIR_MIIRREQUEST_H

#include "nn-mlir/Problem/MiirOptions.h"
#include "nn-mlir/Schedule/Scheduler.h"

namespace nnmlir {

class MiirRequest {
public:
  struct Launch {
    int64_t workgroups, threads;
  };

  /// Refuses a problem that has no schedule.
  static Result<MiirRequest> create(std::string_view text, bool memrefs);

  /// That of the default schedule, if the perf_config selects none.
  int kernelCount();
  /// The most that any perf_config needs.
  int64_t workspaceBytes();
  /// Whether the perf_config selects a schedule, and that has the kernel_id.
  bool hasKernel();
  Result<Launch> launch();
  Result<std::string> compile();

private:
  MiirRequest(MiirOptions options, const Chip &chip, Gemm gemm, bool memrefs);
  const std::vector<Schedule> &candidates();
  /// Null if the perf_config selects none.
  const Schedule *schedule();

  MiirOptions options;
  const Chip *chip;
  Gemm gemm;
  bool memrefs;
  ScheduleLimits limits;
  /// Empty until `candidates` is called.
  std::vector<Schedule> ranked;
};

} // namespace nnmlir

#endif // NN_MLIR_MIIRREQUEST_H

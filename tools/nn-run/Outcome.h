//===- Outcome.h - What became of a trial -----------------------*- C++ -*-===//

#ifndef NN_MLIR_TOOLS_NN_RUN_OUTCOME_H
#define NN_MLIR_TOOLS_NN_RUN_OUTCOME_H

#include "nn-mlir/Reference/ResultChecker.h"
#include "nn-mlir/Runtime/Invoker.h"

namespace nnmlir {

struct KernelSummary {
  std::string name;
  LaunchShape shape;
  int64_t sharedBytes = 0, registers = 0, spillBytes = 0;
};

/// Fields are set as far as the trial got.
struct Outcome {
  /// Why it stopped.
  std::optional<Error> error;

  std::string schedule;
  std::optional<double> compileMilliseconds;
  /// The time is that of reading the kernel cache.
  bool cached = false;
  std::optional<uint64_t> workspaceBytes;
  std::vector<KernelSummary> kernels;
  /// For --emit.
  std::string emitted;

  std::string device;
  /// With --workgroups: how many ran, of how many.
  uint64_t workgroupsRun = 0, workgroupsInGrid = 0;
  std::optional<Verdict> verdict;
  int64_t resultElements = 0;
  std::optional<double> microseconds;
  double multiplyAdds = 0;

  /// The line of the earlier trial whose outcome this is.
  std::optional<int64_t> repeatOf;

  bool isWrong() const { return verdict && !verdict->mismatch.empty(); }
  bool succeeded() const { return !error && !isWrong(); }
};

} // namespace nnmlir

#endif // NN_MLIR_TOOLS_NN_RUN_OUTCOME_H

//===- Runner.h - Runs a case's kernels and judges them ---------*- C++ -*-===//

#ifndef NN_MLIR_TOOLS_NN_RUN_RUNNER_H
#define NN_MLIR_TOOLS_NN_RUN_RUNNER_H

#include "Case.h"
#include "GuardedBuffer.h"
#include "Outcome.h"

namespace nnmlir {

/// A case's tensors on one machine. The inputs are uploaded once, and serve any
/// number of schedules.
class Runner {
public:
  static Result<Runner> create(std::shared_ptr<const Case> subject,
                               Machine machine, const Options &options);

  const Case &subject() const { return *owned; }

  /// Enqueues the kernels on poisoned memory. The caller then synchronises.
  Status launch(const Invoker &invoker);
  /// Checks the guards, then verifies and saves as the options ask.
  Status finish(const Invoker &invoker, Outcome &outcome) const;
  Status time(const Invoker &invoker, Outcome &outcome) const;

private:
  Runner(std::shared_ptr<const Case> subject, Machine machine,
         const Options &options)
      : owned(std::move(subject)), machine(machine), options(&options),
        memrefs(owned->memrefs()) {}

  const GuardedBuffer &resultBuffer() const;
  Workspace workspaceView() const;
  Result<Verdict> verify(const std::string &schedule) const;
  Status save(const std::string &path) const;

  std::shared_ptr<const Case> owned;
  Machine machine;
  const Options *options;
  /// In the order of TensorRole.
  std::vector<GuardedBuffer> tensors;
  std::vector<MemRef> memrefs;
  GuardedBuffer workspace;
};

} // namespace nnmlir

#endif // NN_MLIR_TOOLS_NN_RUN_RUNNER_H

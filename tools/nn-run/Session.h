//===- Session.h - Works through a plan -------------------------*- C++ -*-===//
//
// Trials go in batches. First the host's cores compile a batch, load it and
// compute its reference values, all at once; the emulator runs there too. Then
// the GPU runs one trial at a time, with nothing else going on.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_TOOLS_NN_RUN_SESSION_H
#define NN_MLIR_TOOLS_NN_RUN_SESSION_H

#include "Plan.h"
#include "Report.h"

namespace nnmlir {

/// Reports the trials from `report.progress().next` on. Once it has reported a
/// GPU that faulted or hangs it calls `onGpuLost`, which must not return: only
/// a new process can use that GPU again.
void runTrials(Plan &plan, const Options &options, Report &report,
               const std::function<void()> &onGpuLost);

} // namespace nnmlir

#endif // NN_MLIR_TOOLS_NN_RUN_SESSION_H

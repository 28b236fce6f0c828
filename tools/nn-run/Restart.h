//===- Restart.h - Carrying on after a GPU fault ----------------*- C++ -*-===//
//
// After an illegal access the CUDA driver fails every call for as long as the
// process lives, and nothing but the end of the process stops a kernel that
// hangs. So nn-run replaces itself, makes the same plan, and skips what it has
// reported.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_TOOLS_NN_RUN_RESTART_H
#define NN_MLIR_TOOLS_NN_RUN_RESTART_H

#include "Report.h"

namespace nnmlir {

/// Where the process that this one replaced had got to; else the start.
Progress inheritedProgress();

/// If the options read standard input, makes it a file that can be read again.
Status keepStandardInput(const Options &options);

/// Returns only if the process cannot be replaced.
Error restart(char **argv, const Options &options, const Progress &progress);

} // namespace nnmlir

#endif // NN_MLIR_TOOLS_NN_RUN_RESTART_H

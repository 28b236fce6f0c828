//===- Parallel.h - A loop over the host's cores ----------------*- C++ -*-===//

#ifndef NN_MLIR_REFERENCE_PARALLEL_H
#define NN_MLIR_REFERENCE_PARALLEL_H

#include <cstdint>
#include <functional>

namespace nnmlir {

/// The cores that this process may use.
int hostCores();

/// Calls `body` for 0 to `count` - 1, started in that order, on up to `threads`
/// threads, the caller's among them.
void parallelFor(int64_t count, const std::function<void(int64_t)> &body,
                 int threads = hostCores());

/// Calls `body` on pieces [begin, end) of about `grain` that cover [0, count).
void parallelForRanges(int64_t count, int64_t grain,
                       const std::function<void(int64_t, int64_t)> &body);

} // namespace nnmlir

#endif // NN_MLIR_REFERENCE_PARALLEL_H

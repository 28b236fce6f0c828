//===- Parallel.cpp - A loop over the host's cores ------------------------===//

#include "nn-mlir/Reference/Parallel.h"

#include <algorithm>
#include <atomic>
#include <sched.h>
#include <thread>
#include <vector>

int nnmlir::hostCores() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0)
    return CPU_COUNT(&allowed);
  return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
}

void nnmlir::parallelFor(int64_t count,
                         const std::function<void(int64_t)> &body,
                         int threads) {
  std::atomic<int64_t> next = 0;
  auto work = [&] {
    for (int64_t i = next++; i < count; i = next++)
      body(i);
  };
  std::vector<std::jthread> others;
  for (int64_t i = 1; i < std::min<int64_t>(threads, count); ++i)
    others.emplace_back(work);
  work();
}

void nnmlir::parallelForRanges(
    int64_t count, int64_t grain,
    const std::function<void(int64_t, int64_t)> &body) {
  parallelFor((count + grain - 1) / grain, [&](int64_t piece) {
    body(piece * grain, std::min(count, (piece + 1) * grain));
  });
}

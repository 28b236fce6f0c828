//===- RunReads.h - The reads of a thread that picks ------------*- C++ -*-===//
//
// Any pixel can be any row of a product. With `run`, a thread's rows are so
// many neighbours in a line, spread over several products. It then reads up to
// 16 bytes of a channel at once, and those serve all the taps along the line.
// Its sums are neighbours too, so it stores them as one vector.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_RUNREADS_H
#define NN_MLIR_SCHEDULE_RUNREADS_H

#include "nn-mlir/Schedule/PlaneRows.h"

namespace nnmlir {

struct RunReads {
  struct Read {
    /// From the place of the run's first pixel and tap.
    int64_t offsetBytes, bytes;
  };
  /// The consecutive taps that share their reads.
  int64_t sharers = 1;
  /// For each such set of taps, those of one channel.
  std::vector<std::vector<Read>> sets;
  /// The most registers that a set takes, for all of a thread's channels.
  int64_t words = 0;
};

/// Takes the view that the rows are of.
RunReads planRunReads(const View &view, const PlaneRows &rows);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_RUNREADS_H

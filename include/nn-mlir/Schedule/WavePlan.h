//===- WavePlan.h - Which thread moves and holds what -----------*- C++ -*-===//
//
// The plan of a kernel whose threads copy the operands, and whose waves read
// them back into registers to multiply.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_WAVEPLAN_H
#define NN_MLIR_SCHEDULE_WAVEPLAN_H

#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/View.h"
#include "nn-mlir/Target/Chip.h"

namespace nnmlir {

/// How the threads share the copy of one operand tile. A thread moves every
/// pairing of `rows` and `columns`, shifted by its own row and column.
struct CopyPlan {
  /// The elements of one load, which run along gemmK or along the rows.
  int64_t vector = 1;
  bool alongK = true;
  /// Consecutive columns that one write to shared memory takes.
  int64_t run = 1;
  BitMap rowOfThread, columnOfThread;
  std::vector<int64_t> rows, columns;

  int64_t loadCount() const {
    return static_cast<int64_t>(rows.size() * columns.size()) / vector;
  }
  int64_t writeCount() const {
    return static_cast<int64_t>(rows.size() * columns.size()) / run;
  }
};

/// One side of the tile: the rows of A, or those of B.
struct SidePlan {
  CopyPlan copy;
  /// Shared memory holds the rows in the order in which the instructions take
  /// them. This gives such a row's place in the tile, and is chosen so that a
  /// lane's sums are neighbours in the result.
  BitMap placeOfRow;
  /// A row's byte offset in shared memory, to be XORed with an offset in it.
  BitMap offsetOfRow;
  /// Instructions side by side in one wave.
  int64_t repeats = 1;
  int64_t bytes = 0;
};

struct WavePlan {
  SidePlan a, b;
  int64_t threads = 0;
  /// The order of k is free as long as A and B agree. So a lane reads
  /// `chunkBytes` of a row at once, and feeds several instructions from them.
  int64_t chunkBytes = 0;
  /// What the lanes together read of a row; a step has `slices` of these.
  int64_t sliceBytes = 0;
  int64_t slices = 0;
  /// The elements of one store.
  int64_t storeVector = 1;
  /// Read each slice while the one before it multiplies.
  bool readAhead = false;
  int64_t sharedBytes = 0;
  /// An estimate of a thread's vector registers, and how many hold sums.
  int64_t registers = 0, sumRegisters = 0;
  /// Per wave and step.
  int64_t multiplies = 0, sharedReads = 0;
};

/// The side of a simplified result along which stores should run.
AxisRole storeSide(const View &c);

/// Takes simplified views.
Result<WavePlan> planWaves(const View &a, const View &b, const View &c,
                           const Schedule &schedule, const Chip &chip,
                           const Instruction &instruction);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_WAVEPLAN_H

//===- Epilogue.h - From a thread's sums to its results ---------*- C++ -*-===//
//
// A thread holds every float as an f32, and integers in their own types.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_EPILOGUE_H
#define NN_MLIR_CONVERSION_TILETOGPU_EPILOGUE_H

#include "GlobalMemory.h"
#include "nn-mlir/Problem/EpilogueBody.h"

#include <map>

namespace nnmlir {

/// The element at `index` of some words that hold elements of `type`.
mlir::Value unpackElement(Emitter &b, mlir::ValueRange words, int64_t index,
                          mlir::Type type);

/// Which of an epilogue's views fetch=1 loads the way that the result leaves.
Result<size_t> findFetched(mlir::ValueRange views, mlir::Value result);

/// The epilogue of a tile.store, tile.direct or tile.sum_parts. Where the op
/// has none, this only rounds.
class ThreadEpilogue {
public:
  ThreadEpilogue(GpuKernel &kernel, mlir::Operation *op, mlir::Type resultType);

  /// What to give `pack` for a sum and an element of each of the epilogue's
  /// views.
  mlir::Value apply(mlir::Value sum, mlir::ValueRange elements) const;
  /// Rounds neighbouring results, and packs them into a rawType.
  mlir::Value pack(mlir::ValueRange results) const;

private:
  mlir::Value packWithRelu(mlir::ValueRange results) const;
  mlir::Value compute(const ScalarOp &op, mlir::ValueRange operands) const;

  Emitter &b;
  Vendor vendor;
  mlir::Type resultType;
  EpilogueBody body;
  /// A last ReLU is left out of `body`, as the rounding does it for nothing.
  bool roundsWithRelu = false;
};

/// A thread's elements of one of an epilogue's views, by their rows and columns
/// from the thread's own. Each is loaded once, when it is first asked for, so
/// that may not be under a condition.
class FusedOperand {
public:
  struct Start {
    Int position;
    /// As ViewAccess::locate takes it.
    int64_t tileExtent = 0;
  };
  /// The thread wants aligned runs of `vector` elements along `side`.
  FusedOperand(GpuKernel &kernel, mlir::Value view, const Start &row,
               const Start &column, AxisRole side, int64_t vector);
  FusedOperand(const FusedOperand &) = delete;

  bool varies(AxisRole role) const { return view.variesAlong(role); }

  /// Starts the load of an element. Gives the registers that this takes.
  int64_t request(int64_t row, int64_t column);
  /// What that load gives, and the element's place in it.
  std::pair<mlir::ValueRange, int64_t> loaded(int64_t row, int64_t column);
  mlir::Value element(int64_t row, int64_t column);
  /// What `count` elements take.
  int64_t registersFor(int64_t count) const;

  const mlir::Type type;

private:
  using Position = std::array<int64_t, 2>;
  /// Where the load of an element starts, and the element's place in it.
  std::pair<Position, int64_t> startOfLoad(Position position) const;

  View view;
  ViewAccess access;
  GlobalMemory memory;
  std::array<Start, 2> starts;
  AxisRole side;
  /// Elements per load.
  int64_t width;
  std::array<std::map<int64_t, ViewAccess::Part>, 2> parts;
  std::map<Position, Values> words;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_EPILOGUE_H

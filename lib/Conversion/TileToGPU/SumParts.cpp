//===- SumParts.cpp - tile.sum_parts by threads ---------------------------===//

#include "Epilogue.h"
#include "Lowerings.h"
#include "Utils/Words.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kLoadsInFlight = 8;

/// Adds the parts `first`, `first + step` and so on at one position.
static Value sumOwnParts(GpuKernel &kernel, tile::SumPartsOp op,
                         VectorType type, const Int &position, const Int &first,
                         int64_t step) {
  Emitter &b = kernel.b;
  MemRefType partsType = op.getParts().getType();
  int64_t parts = partsType.getDimSize(0),
          partBytes = partsType.getNumElements() / parts * 4;
  int64_t batch = std::min(kLoadsInFlight, ceilDiv(parts, step));
  Value base = advance(b, kernel.address(op.getParts(), 16, /*written=*/false),
                       position * 4);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
  return forLoop(
      b, 0, parts, batch * step, zero, [&](Int start, ValueRange carried) {
        Value sum = carried[0];
        for (int64_t i = 0; i < batch; ++i) {
          // Reading the last part again is cheaper than a branch around the
          // load.
          Int part = start + first + i * step;
          Value value = LLVM::LoadOp::create(
              b, type, advance(b, base, min(part, parts - 1) * partBytes),
              bytesOf(type));
          sum = addSums(b, sum,
                        arith::SelectOp::create(b, within(part, parts).value(b),
                                                value, zero));
        }
        return Values{sum};
      })[0];
}

/// What to store for a vector of sums.
static Value finish(GpuKernel &kernel, tile::SumPartsOp op, Value sums,
                    const Int &position) {
  Values results = vector::ToElementsOp::create(kernel.b, sums).getResults();
  SmallVector<Values> elements(results.size());
  for (Value view : op.getEpilogueViews()) {
    FusedOperand operand(kernel, view, {}, {position}, AxisRole::GemmN,
                         std::ssize(results));
    for (int64_t i = 0; i < std::ssize(results); ++i)
      elements[i].push_back(operand.element(0, i));
  }
  ThreadEpilogue epilogue(kernel, op, op.getView().getType().getElementType());
  for (auto [result, others] : llvm::zip(results, elements))
    result = epilogue.apply(result, others);
  return epilogue.pack(results);
}

/// Writes a load's sums to shared memory, in the order of the result.
static void share(GpuKernel &kernel, const SumPlan &plan, Value sums,
                  const Int &first) {
  int64_t rows = plan.transposition.rows;
  if (rows == 1)
    return kernel.storeShared(sums, first * 4);
  for (auto [i, sum] : llvm::enumerate(
           vector::ToElementsOp::create(kernel.b, sums).getResults()))
    kernel.storeShared(sum, (first + static_cast<int64_t>(i) * rows) * 4);
}

void nnmlir::lowerSumParts(GpuKernel &kernel, const SumPlan &plan,
                           tile::SumPartsOp op, const View &view) {
  Emitter &b = kernel.b;
  Type sumType = op.getParts().getType().getElementType();
  auto loaded = VectorType::get({plan.loaded}, sumType),
       stored = VectorType::get({plan.stored}, sumType);
  int64_t length = view.flatExtent(AxisRole::GemmN),
          rows = plan.transposition.rows,
          columns = rows > 1 ? plan.transposition.columns : length,
          loads = rows * plan.abreast, stores = plan.results() / plan.stored;
  // The threads that have neighbours in one row. Short rows lie end to end.
  int64_t together = plan.abreast % (columns / plan.loaded) == 0
                         ? columns / plan.loaded
                         : plan.abreast;
  kernel.emitBody(op, {}, [&](ValueRange) {
    Int thread(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x));
    Int workgroup(b, gpu::BlockIdOp::create(b, gpu::Dimension::x));
    auto isBelow = [&](int64_t count) {
      return count < plan.threads ? less(thread, count) : true;
    };
    auto store = [&](Value sums, const Int &own) {
      Int position = workgroup * plan.results() + own;
      ViewAccess access(kernel, op.getView(), view);
      ViewAccess::Part part = access.locate(AxisRole::GemmN, position, 0, 0);
      Value packed = finish(kernel, op, sums, position);
      GlobalMemory(access, /*written=*/true)
          .store(packed, {part.offset, part.valid});
    };

    ifThen(b, isBelow(loads * plan.sharers), [&] {
      Int sharer = thread / loads, row = thread / together % rows,
          own = (thread % loads / (together * rows) * together +
                 thread % together) *
                plan.loaded,
          column = min(workgroup * (plan.abreast * plan.loaded) + own,
                       length / rows - plan.loaded);
      Value sums =
          sumOwnParts(kernel, op, loaded,
                      column + (column / columns * (rows - 1) + row) * columns,
                      sharer, plan.sharers);
      if (plan.sharedBytes() == 0)
        return store(sums, own);
      share(kernel, plan, sums, sharer * plan.results() + own * rows + row);
    });
    if (plan.sharedBytes() == 0)
      return Values();
    kernel.barrier();
    for (int64_t first = 0; first < stores; first += plan.threads)
      ifThen(b, isBelow(stores - first), [&] {
        Int own = (thread + first) * plan.stored;
        Value sums = kernel.loadShared(stored, own * 4);
        for (int64_t other = 1; other < plan.sharers; ++other)
          sums = addSums(
              b, sums,
              kernel.loadShared(stored, (own + other * plan.results()) * 4));
        store(sums, own);
      });
    return Values();
  });
}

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

void nnmlir::lowerSumParts(GpuKernel &kernel, const SumPlan &plan,
                           tile::SumPartsOp op, const View &view) {
  Emitter &b = kernel.b;
  auto type =
      VectorType::get({plan.vector}, op.getParts().getType().getElementType());
  int64_t columns = SumPlan::kThreads / plan.sharers,
          length = view.flatExtent(AxisRole::GemmN);
  kernel.emitBody(op, {}, [&](ValueRange) {
    Int thread(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x));
    Int workgroup(b, gpu::BlockIdOp::create(b, gpu::Dimension::x));
    Int sharer = thread / columns,
        position = (workgroup * columns + thread % columns) * plan.vector;
    Value sum =
        sumOwnParts(kernel, op, type, min(position, length - plan.vector),
                    sharer, plan.sharers);
    if (plan.sharers > 1) {
      kernel.storeShared(sum, thread * bytesOf(type));
      kernel.barrier();
    }
    ifThen(b, equal(sharer, 0), [&] {
      for (int64_t other = 1; other < plan.sharers; ++other)
        sum = addSums(b, sum,
                      kernel.loadShared(type, (thread + other * columns) *
                                                  bytesOf(type)));
      ViewAccess access(kernel, op.getView(), view);
      ViewAccess::Part part = access.locate(AxisRole::GemmN, position, 0, 0);
      Value packed = finish(kernel, op, sum, position);
      GlobalMemory(access, /*written=*/true)
          .store(packed, {part.offset, part.valid});
    });
    return Values();
  });
}

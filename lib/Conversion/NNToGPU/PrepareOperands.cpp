//===- PrepareOperands.cpp - The tile-prepare-operands pass ---------------===//

#include "KernelBuilder.h"
#include "Utils/Cleanup.h"
#include "nn-mlir/Conversion/Passes.h"
#include "nn-mlir/Dialect/Tile/IR/Views.h"
#include "nn-mlir/Dialect/Tile/Transforms/Kernels.h"
#include "nn-mlir/Schedule/Scheduler.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/AttrTypeSubElements.h"

#include <numeric>

namespace nnmlir {
#define GEN_PASS_DEF_TILEPREPAREOPERANDSPASS
#include "nn-mlir/Conversion/Passes.h.inc"
} // namespace nnmlir

using namespace mlir;
using namespace nnmlir;

/// The axis that moves is static, so the dynamic ones keep their order.
static void permuteAxes(tile::GemmOp op, const Gemm &gemm,
                        const std::vector<size_t> &order) {
  MLIRContext *context = op.getContext();
  AffineMap toOld = inversePermutation(AffineMap::getPermutationMap(
      llvm::to_vector_of<unsigned>(order), context));
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](AffineMapAttr map) {
    return std::pair<Attribute, WalkResult>(
        AffineMapAttr::get(map.getValue().compose(toOld)), WalkResult::skip());
  });
  op->setAttrs(cast<DictionaryAttr>(replacer.replace(op->getAttrDictionary())));
  op.setAxesAttr(tile::getAxesAttr(context, permuteAxes(gemm, order).axes()));
}

/// Neighbouring threads write neighbouring elements.
static void emitCopy(Host &host, const Buffer &source,
                     const Buffer &destination) {
  constexpr int64_t kThreads = 256, kPerThread = 4;
  SmallVector<size_t> order(source.shape.size());
  std::iota(order.begin(), order.end(), 0);
  llvm::stable_sort(order, [&](size_t lhs, size_t rhs) {
    return destination.strides[lhs].constant() <
           destination.strides[rhs].constant();
  });
  int64_t count = cast<MemRefType>(source.memref.getType()).getNumElements();

  KernelBuilder kernel(host, "_pack", kThreads);
  kernel.allowOverlap();
  GpuArray from = kernel.bind(source, Access::Read),
           to = kernel.bind(destination, Access::Write);
  kernel.launchEach(ceilDiv(count, kThreads * kPerThread), [&](Int workgroup) {
    auto locate = [&](const GpuArray &array, const Buffer &buffer, Int number) {
      Int offset;
      for (size_t dim : order) {
        offset =
            offset + wide(number % buffer.shape[dim]) * buffer.strides[dim];
        number = number / buffer.shape[dim];
      }
      return array + offset;
    };
    Int first = workgroup * (kThreads * kPerThread) + kernel.thread;
    // Past the last element, the digits wrap round to others.
    SmallVector<Values> elements;
    for (int64_t i = 0; i < kPerThread; ++i)
      elements.push_back(
          locate(from, source, first + i * kThreads).loadWords(1));
    for (int64_t i = 0; i < kPerThread; ++i)
      ifThen(kernel.b, less(first + i * kThreads, count), [&] {
        locate(to, destination, first + i * kThreads)
            .storeWords(elements[i], 1);
      });
  });
}

static gpu::GPUModuleOp namedModule(tile::GemmOp op) {
  return SymbolTable::lookupNearestSymbolFrom<gpu::GPUModuleOp>(
      op, op.getKernelsAttr());
}

static void packOperand(tile::GemmOp op, func::FuncOp function,
                        const Gemm &gemm) {
  auto operand = static_cast<unsigned>(*packedOperand(gemm));
  const View &view = *gemm.views()[operand];
  View packed = packedView(gemm, op.getScheduleAttr().getSchedule());
  gpu::GPUModuleOp module =
      op.getKernels() ? namedModule(op) : tile::addKernelModule(function);
  op.setKernelsAttr(SymbolRefAttr::get(module));
  Target target = op.getScheduleAttr().getTarget();
  Host host(op, {}, target, module, tile::kernelName(function));
  Buffer source = host.describe(op.getOperand(operand), view.alignmentBytes);
  Buffer destination =
      host.scratch(view.type, source.shape,
                   llvm::map_to_vector(packed.dims, [](const ViewDim &dim) {
                     return dim.stride.factor;
                   }));
  emitCopy(host, source, destination);
  host.freeWorkspace();

  op.setOperand(operand, destination.memref);
  auto alignments = llvm::to_vector(op.getAlignments());
  alignments[operand] = packed.alignmentBytes;
  op.setAlignments(alignments);
}

static Status prepare(tile::GemmOp op) {
  auto function = op->getParentOfType<func::FuncOp>();
  tile::Symbols symbols;
  Gemm gemm = *tile::readGemm(op, symbols);
  tile::ScheduleAttr attribute = op.getScheduleAttr();
  Result<Schedule> schedule =
      chooseSchedule(gemm, *attribute.getTarget().chip, attribute.getText(),
                     /*singleKernel=*/false);
  NN_TRY(schedule);
  if (!function || (op.getKernels() && !namedModule(op)))
    return refused(
        "expected to be in a function, and any 'kernels' to name a gpu.module");
  if (schedule->gather)
    permuteAxes(op, gemm, gatherAxisOrder(gemm));
  if (schedule->pack)
    packOperand(op, function, *tile::readGemm(op, symbols));
  return {};
}

namespace {
struct PrepareOperandsPass
    : nnmlir::impl::TilePrepareOperandsPassBase<PrepareOperandsPass> {
  void runOnOperation() override {
    SmallVector<tile::GemmOp> gemms;
    getOperation().walk([&](tile::GemmOp op) {
      if (tile::ScheduleAttr attribute = op.getScheduleAttr();
          attribute &&
          (attribute.getSchedule().gather || attribute.getSchedule().pack))
        gemms.push_back(op);
    });
    for (tile::GemmOp op : gemms)
      if (Status status = prepare(op); !status) {
        op.emitOpError(status.error().message);
        return signalPassFailure();
      }
    if (!gemms.empty())
      removeRepeatedAndUnusedOps(getOperation());
  }
};
} // namespace

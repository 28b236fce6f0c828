//===- PrepareOperands.cpp - The tile-prepare-operands pass ---------------===//

#include "KernelBuilder.h"
#include "Utils/Cleanup.h"
#include "Utils/Words.h"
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

/// The axes that move are static, so the dynamic ones keep their order.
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

/// A buffer's dimensions of more than one element, the innermost first.
static SmallVector<size_t> memoryOrder(const Buffer &buffer) {
  SmallVector<size_t> order;
  for (auto [dim, extent] : llvm::enumerate(buffer.shape))
    if (!extent.is(1))
      order.push_back(dim);
  llvm::stable_sort(order, [&](size_t lhs, size_t rhs) {
    return buffer.strides[lhs].constant() < buffer.strides[rhs].constant();
  });
  return order;
}

/// How many elements, up to a sector's, are aligned neighbours in a buffer for
/// each value of the dimension `across`.
static int64_t runBeside(const Buffer &buffer, size_t across) {
  int64_t bytes = byteWidth(buffer.type), dense = 1,
          run =
              (buffer.alignmentBytes < 16 ? buffer.alignmentBytes : 32) / bytes;
  for (size_t dim : memoryOrder(buffer))
    if (dim != across && buffer.strides[dim].is(dense))
      dense *= *buffer.shape[dim].constant();
    else
      run = std::gcd(std::gcd(run, dense),
                     buffer.strides[dim].constant().value_or(1));
  return run;
}

/// Neighbouring threads write neighbouring elements. Where that transposes the
/// source, each reads a run of it.
static void emitCopy(Host &host, const Buffer &source,
                     const Buffer &destination) {
  constexpr int64_t kThreads = 256, kLeastPerThread = 4;
  SmallVector<size_t> order = memoryOrder(destination);
  int64_t run = order.empty() ? 1 : runBeside(source, order.front()),
          runs = ceilDiv(kLeastPerThread, run), bytes = byteWidth(source.type),
          count =
              cast<MemRefType>(source.memref.getType()).getNumElements() / run;
  if (run > 1) {
    size_t across = order.front();
    order = memoryOrder(source);
    std::rotate(order.begin(), llvm::find(order, across),
                llvm::find(order, across) + 1);
  }

  KernelBuilder kernel(host, "_pack", kThreads);
  kernel.allowOverlap();
  GpuArray from = kernel.bind(source, Access::Read),
           to = kernel.bind(destination, Access::Write);
  auto locate = [&](const Buffer &buffer, Int number, int64_t inRun) {
    Int offset;
    for (size_t dim : order) {
      offset = offset + wide(number % buffer.shape[dim]) * buffer.strides[dim];
      number = number / buffer.shape[dim];
      if (dim == order.front())
        number = number * run + inRun;
    }
    return offset;
  };
  kernel.launchEach(ceilDiv(count, kThreads * runs), [&](Int workgroup) {
    Int first = workgroup * (kThreads * runs) + kernel.thread;
    // Past the last run, the digits wrap round to others.
    SmallVector<Values> words;
    for (int64_t i = 0; i < runs; ++i)
      words.push_back(
          (from + locate(source, first + i * kThreads, 0)).loadWords(run));
    for (int64_t i = 0; i < runs; ++i)
      ifThen(kernel.b, less(first + i * kThreads, count), [&] {
        for (int64_t j = 0; j < run; ++j)
          (to + locate(destination, first + i * kThreads, j))
              .storeWords(
                  join(kernel.b, Piece{words[i], j * bytes, false}, bytes), 1);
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
  if (schedule->ordersAxes())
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
          attribute && (attribute.getSchedule().ordersAxes() ||
                        attribute.getSchedule().pack))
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

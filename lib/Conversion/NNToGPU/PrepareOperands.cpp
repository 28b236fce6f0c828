//===- PrepareOperands.cpp - The tile-prepare-operands pass ---------------===//

#include "CopyKernels.h"
#include "Utils/Cleanup.h"
#include "nn-mlir/Conversion/Passes.h"
#include "nn-mlir/Dialect/Tile/IR/Views.h"
#include "nn-mlir/Dialect/Tile/Transforms/Kernels.h"
#include "nn-mlir/Schedule/Scheduler.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/AttrTypeSubElements.h"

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

static gpu::GPUModuleOp namedModule(tile::GemmOp op) {
  return SymbolTable::lookupNearestSymbolFrom<gpu::GPUModuleOp>(
      op, op.getKernelsAttr());
}

/// A tensor in the workspace that lies as a view does.
static Buffer scratchFor(Host &host, const View &view) {
  SmallVector<Int> shape;
  SmallVector<int64_t> strides;
  for (const ViewDim &dim : view.dims) {
    shape.push_back(dim.extent.factor);
    strides.push_back(dim.stride.factor);
  }
  return host.scratch(view.type, shape, strides);
}

/// Has the op use a tensor that lies as `view` does in place of an operand.
/// `launch` copies between the two, before the op or after it.
static void replaceOperand(
    tile::GemmOp op, func::FuncOp function, size_t operand, const View &view,
    function_ref<void(Host &, const Buffer &, const Buffer &)> launch) {
  gpu::GPUModuleOp module =
      op.getKernels() ? namedModule(op) : tile::addKernelModule(function);
  op.setKernelsAttr(SymbolRefAttr::get(module));
  Target target = op.getScheduleAttr().getTarget();
  Host host(op, {}, target, module, tile::kernelName(function));
  auto alignments = llvm::to_vector(op.getAlignments());
  OpOperand &use = op->getOpOperand(static_cast<unsigned>(operand));
  Buffer original = host.describe(use.get(), alignments[operand]),
         copy = scratchFor(host, view);
  {
    OpBuilder::InsertionGuard guard(host.b);
    host.freeWorkspace();
  }
  if (operand == 2)
    host.b.setInsertionPointAfter(op);
  launch(host, original, copy);
  use.set(copy.memref);
  alignments[operand] = view.alignmentBytes;
  op.setAlignments(alignments);
}

static void packOperand(tile::GemmOp op, func::FuncOp function,
                        const Gemm &gemm, const Schedule &schedule) {
  replaceOperand(op, function, *packedOperand(gemm, schedule),
                 packedView(gemm, schedule), launchCopy);
}

/// Leaves a product that has no more to be prepared.
static void mergeOperand(tile::GemmOp op, func::FuncOp function,
                         const Gemm &gemm, const Schedule &schedule) {
  MergedGroups merged = *mergeGroups(gemm, schedule.groups);
  Schedule rest = afterMerging(schedule);
  Gemm prepared = prepareOperands(merged.gemm, rest);
  size_t operand = merged.blocks.operand;
  replaceOperand(op, function, operand, *prepared.views()[operand],
                 [&](Host &host, const Buffer &filter, const Buffer &copy) {
                   launchBlockCopy(host, filter, copy, merged.blocks);
                 });
  tile::setViews(op, merged.gemm);
  if (rest.ordersAxes())
    permuteAxes(op, merged.gemm, gatherAxisOrder(merged.gemm));
  op.setScheduleAttr(tile::ScheduleAttr::get(
      op.getContext(), op.getScheduleAttr().getTarget().name, toString(rest)));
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
  if (schedule->merge) {
    mergeOperand(op, function, gemm, *schedule);
    return {};
  }
  if (schedule->ordersAxes())
    permuteAxes(op, gemm, gatherAxisOrder(gemm));
  if (schedule->pack)
    packOperand(op, function, *tile::readGemm(op, symbols), *schedule);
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
          (attribute.getSchedule().ordersAxes() ||
           attribute.getSchedule().pack || attribute.getSchedule().merge))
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

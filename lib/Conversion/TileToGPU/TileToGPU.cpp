//===- TileToGPU.cpp - The convert-tile-to-gpu pass -----------------------===//
//
// Checks that a kernel has the form that the lowerings take, and picks one.
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "StagedOperands.h"
#include "Utils/Cleanup.h"
#include "nn-mlir/Conversion/Passes.h"
#include "nn-mlir/Dialect/Utils/Epilogues.h"
#include "nn-mlir/Schedule/Fill.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace nnmlir {
#define GEN_PASS_DEF_CONVERTTILETOGPUPASS
#include "nn-mlir/Conversion/Passes.h.inc"
} // namespace nnmlir

using namespace mlir;
using namespace nnmlir;

static bool isArgument(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  auto function =
      argument ? dyn_cast<gpu::GPUFuncOp>(argument.getOwner()->getParentOp())
               : nullptr;
  return function && argument.getArgNumber() < function.getNumArguments();
}

/// Reads a view that has axes of the batch and of `roles` alone.
static Result<View> readOperand(Value value,
                                std::initializer_list<AxisRole> roles) {
  auto op = value.getDefiningOp<tile::ViewOp>();
  if (!op || !isArgument(op.getSource()))
    return refused("expected each view to be a tile.view of a kernel argument");
  tile::Symbols symbols;
  View view = *tile::readView(op, symbols);
  if (!llvm::all_of(symbols, [](tile::Symbol symbol) {
        return isArgument(symbol.value);
      }))
    return refused(
        "expected each extent to be a kernel argument, or a dimension of one");
  for (const Axis &axis : view.axes)
    if (axis.role != AxisRole::Batch && !llvm::is_contained(roles, axis.role))
      return refused("the axis '", axis.name,
                     "' has a role that its view's user lacks");
  return view;
}

/// `result` is the view that `op` writes, which readOperand has accepted.
template <typename Op>
static Status checkEpilogue(Op op, Value result, tile::ScheduleAttr attribute) {
  using enum AxisRole;
  auto own = result.getDefiningOp<tile::ViewOp>();
  for (Value value : op.getEpilogueViews()) {
    Result<View> view = readOperand(value, {GemmM, GemmN, GemmK});
    NN_TRY(view);
    auto fused = value.getDefiningOp<tile::ViewOp>();
    if (fused.getAxes() != own.getAxes() ||
        fused.getSource() == own.getSource())
      return refused("expected the epilogue's views to have the result's axes, "
                     "but not its memref");
    if (attribute.getSchedule().indexBits == 32 &&
        view->reachBytes() > kMaxNarrowBytes)
      return refused("the epilogue's views are too large for index=32");
  }
  return checkEpilogueOn(*readEpilogue(op), *attribute.getTarget().chip);
}

/// GpuKernel::emitBody clones all but the tile ops, and reads memrefs only
/// through views and their dimensions.
static Status checkBody(gpu::GPUFuncOp function, Operation *last) {
  bool plain =
      function.getBody().hasOneBlock() &&
      function.front().getNumArguments() == function.getNumArguments() &&
      llvm::all_of(function.getArgumentTypes(),
                   llvm::IsaPred<MemRefType, IndexType>);
  function.getBody().walk([&](Operation *op) {
    if (last->isProperAncestor(op))
      return;
    if (op->isProperAncestor(last))
      plain &= isa<scf::ForOp>(op) && op->getNumResults() == 0;
    else if (auto dim = dyn_cast<memref::DimOp>(op))
      plain &= isArgument(dim.getSource()) && tile::symbolOf(dim).dim >= 0;
    else if (!isa<tile::TileDialect>(op->getDialect()))
      plain &= op->getNumRegions() == 0 &&
               llvm::all_of(op->getOperandTypes(),
                            [](Type type) { return type.isIntOrIndex(); });
  });
  if (!plain)
    return refused(
        "expected only index arithmetic and plain loops around the tile ops");
  return {};
}

static Status checkFill(ArrayRef<int64_t> fill, const View &view,
                        const Schedule &schedule) {
  int64_t count = 1;
  for (int64_t extent : fill)
    count = saturatingMul(count, extent);
  if (!schedule.fill || fill.size() != view.dims.size() || count > kMaxFill)
    return refused("expected a store's 'fill' only with fill=1, and to give "
                   "each dimension of a box of at most ",
                   kMaxFill, " elements");
  return {};
}

static Status checkThreads(gpu::GPUFuncOp function, gpu::LaunchFuncOp launch,
                           int64_t threads) {
  gpu::KernelDim3 block = launch.getBlockSizeOperandValues();
  if (getConstantIntValue(block.x) != threads || !isOneInteger(block.y) ||
      !isOneInteger(block.z))
    return refused("expected a launch with ", threads, " threads");
  function.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(threads), 1, 1});
  return {};
}

static Status distributeGemm(gpu::GPUFuncOp function, gpu::LaunchFuncOp launch,
                             tile::ScheduleAttr attribute,
                             tile::StoreOp store) {
  using enum AxisRole;
  Schedule schedule = attribute.getSchedule();
  auto pipeline = store.getSums().getDefiningOp<tile::PipelineOp>();
  if (!pipeline || pipeline->getBlock() != store->getBlock() ||
      !(matchPattern(pipeline.getInit(), m_PosZeroFloat()) ||
        matchPattern(pipeline.getInit(), m_Zero())))
    return refused("expected tile.store to take a tile.pipeline of its own "
                   "block that starts from zero");
  if (schedule.isDirect() ||
      pipeline.getType().getShape() !=
          ArrayRef<int64_t>{schedule.tileM, schedule.tileN} ||
      pipeline.getCopy(0).getBuffer().getType().getDimSize(1) !=
          schedule.tileK ||
      static_cast<int64_t>(pipeline.getStages()) != schedule.stages)
    return refused(
        "expected the pipeline to have the schedule's tile and stages");
  if (static_cast<int64_t>(pipeline.getEvery()) != schedule.stepsApart())
    return refused("expected the pipeline's 'every' to be ",
                   schedule.stepsApart(), " for the schedule");
  if (schedule.queue &&
      (store->getParentOp()->getParentOp() != function ||
       SymbolTable::lookupSymbolIn(function->getParentOp(),
                                   (function.getName() + "_clear").str())))
    return refused(
        "expected a kernel with a queue to have one loop over tiles, "
        "and its name with '_clear' to be free");
  std::array views = {
      readOperand(pipeline.getCopy(0).getView(), {GemmM, GemmK}),
      readOperand(pipeline.getCopy(1).getView(), {GemmN, GemmK}),
      readOperand(store.getView(), {GemmM, GemmN})};
  for (const Result<View> &view : views)
    NN_TRY(view);
  NN_TRY(checkEpilogue(store, store.getView(), attribute));
  if (store.getFill())
    NN_TRY(checkFill(*store.getFill(), *views[2], schedule));
  if (schedule.fetch)
    NN_TRY(findFetchedView(store));
  Result<KernelPlan> plan = planKernel(*views[0], *views[1], *views[2],
                                       schedule, *attribute.getTarget().chip);
  NN_TRY(plan);
  NN_TRY(checkThreads(function, launch, plan->threads()));

  GpuKernel kernel(function, launch, plan->sharedBytes());
  if (std::holds_alternative<RingPlan>(plan->details))
    lowerRingPipeline(kernel, *plan, pipeline, store);
  else
    lowerWavePipeline(kernel, *plan, pipeline, store);
  kernel.finish(schedule.multicast == Factor::None ? 1 : 2);
  return {};
}

static Status distributeDirect(gpu::GPUFuncOp function,
                               gpu::LaunchFuncOp launch,
                               tile::ScheduleAttr attribute,
                               tile::DirectOp op) {
  SmallVector<View, 3> views;
  for (Value operand : {op.getA(), op.getB(), op.getC()}) {
    Result<View> view = readOperand(
        operand, {AxisRole::GemmM, AxisRole::GemmN, AxisRole::GemmK});
    NN_TRY(view);
    views.push_back(*view);
  }
  Schedule schedule = attribute.getSchedule();
  auto axesOf = [](Value view) {
    return view.getDefiningOp<tile::ViewOp>().getAxes();
  };
  if (!schedule.isDirect() || axesOf(op.getA()) != axesOf(op.getB()) ||
      axesOf(op.getA()) != axesOf(op.getC()).drop_back(schedule.splits > 1) ||
      (schedule.splits > 1 && views[2].axes.back().extent != schedule.splits) ||
      llvm::any_of(views[2].axes, [](const Axis &axis) {
        return axis.role == AxisRole::Batch || axis.clipped ||
               axis.granule != 1;
      }))
    return refused("expected a schedule with a block, and views with the same "
                   "plain axes, to which C adds the parts");
  if (schedule.splits > 1 && !op.getEpilogue().empty())
    return refused("expected no epilogue on the parts of a split reduction");
  if (schedule.hasMatrixBlock() && op.getMasked())
    return refused("expected no 'masked' with bands, diagonals or stacks");
  NN_TRY(checkEpilogue(op, op.getC(), attribute));
  Result<KernelPlan> plan = planKernel(views[0], views[1], views[2], schedule,
                                       *attribute.getTarget().chip);
  NN_TRY(plan);
  if (schedule.fetch)
    NN_TRY(findFetched(op.getEpilogueViews(), op.getC()));
  if (schedule.diagonals)
    for (Value view : op.getEpilogueViews())
      NN_TRY(checkFusedWithDiagonals(viewOf(view), *plan->depthwise()));
  NN_TRY(checkThreads(function, launch, plan->threads()));
  GpuKernel kernel(function, launch, plan->sharedBytes());
  if (schedule.diagonals)
    lowerDiagonals(kernel, *plan, op);
  else if (schedule.stack)
    lowerStacks(kernel, *plan, op);
  else
    (schedule.hasMatrixBlock() ? lowerBands : lowerDirect)(kernel, *plan, op);
  kernel.finish();
  return {};
}

static Status distributeSum(gpu::GPUFuncOp function, gpu::LaunchFuncOp launch,
                            tile::ScheduleAttr attribute, tile::SumPartsOp op) {
  Result<View> view = readOperand(op.getView(), {AxisRole::GemmN});
  NN_TRY(view);
  NN_TRY(checkEpilogue(op, op.getView(), attribute));
  MemRefType parts = op.getParts().getType();
  Transposition transposition;
  if (std::optional<ArrayRef<int64_t>> matrix = op.getTransposed())
    transposition = {matrix->front(), matrix->back()};
  if (transposition.rows > Transposition::kMostRows)
    return refused("expected to transpose at most ", Transposition::kMostRows,
                   " rows, but got ", transposition.rows);
  SumPlan plan = planSum(*view, transposition, parts.getDimSize(0),
                         *attribute.getTarget().chip);
  if (!isArgument(op.getParts()) ||
      parts.getNumElements() !=
          parts.getDimSize(0) * view->flatExtent(AxisRole::GemmN) ||
      getConstantIntValue(launch.getGridSizeX()) != plan.workgroups)
    return refused(
        "expected parts of the view's size as an argument, and a launch of ",
        plan.workgroups, " workgroups");
  NN_TRY(checkThreads(function, launch, plan.threads));
  GpuKernel kernel(function, launch, plan.sharedBytes());
  lowerSumParts(kernel, plan, op, simplify(*view));
  kernel.finish();
  return {};
}

static Status distribute(gpu::GPUFuncOp function,
                         ArrayRef<gpu::LaunchFuncOp> launches) {
  SmallVector<Operation *> effects;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<tile::TileDialect>(op->getDialect()) &&
        !isa<tile::ViewOp, tile::YieldOp>(op) &&
        !isa<tile::PipelineOp>(op->getParentOp()))
      effects.push_back(op);
  });
  if (effects.empty())
    return {};
  auto attribute = function->getAttrOfType<tile::ScheduleAttr>(
      tile::ScheduleAttr::kOnKernel);
  if (!attribute || launches.size() != 1)
    return refused("expected a 'tile.schedule' and exactly one launch");
  gpu::LaunchFuncOp launch = launches[0];
  if (launch.getAsyncToken() || !launch.getAsyncDependencies().empty() ||
      launch.getAsyncObject() || launch.hasClusterSize())
    return refused("expected a synchronous launch with no clusters");
  Operation *last = effects.back();
  if (effects.size() == 1 ? !isa<tile::DirectOp, tile::SumPartsOp>(last)
                          : effects.size() != 2 || !isa<tile::StoreOp>(last))
    return refused("expected one tile.pipeline and one tile.store, or one "
                   "tile.sum_parts or tile.direct; run tile-pipeline first");
  NN_TRY(checkBody(function, last));
  if (auto direct = dyn_cast<tile::DirectOp>(last))
    return distributeDirect(function, launch, attribute, direct);
  if (auto sum = dyn_cast<tile::SumPartsOp>(last))
    return distributeSum(function, launch, attribute, sum);
  return distributeGemm(function, launch, attribute, cast<tile::StoreOp>(last));
}

namespace {
struct TileToGPUPass : nnmlir::impl::ConvertTileToGPUPassBase<TileToGPUPass> {
  void runOnOperation() override {
    llvm::MapVector<gpu::GPUFuncOp, SmallVector<gpu::LaunchFuncOp>> kernels;
    getOperation().walk([&](gpu::GPUFuncOp function) { kernels[function]; });
    getOperation().walk([&](gpu::LaunchFuncOp launch) {
      if (auto function = SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(
              launch, launch.getKernel()))
        kernels[function].push_back(launch);
    });
    for (auto &[function, launches] : kernels)
      if (Status status = distribute(function, launches); !status) {
        function.emitOpError(status.error().message);
        return signalPassFailure();
      }

    removeRepeatedAndUnusedOps(getOperation());
  }
};
} // namespace

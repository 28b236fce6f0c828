//===- Pipeline.cpp - The tile-pipeline pass ------------------------------===//

#include "nn-mlir/Dialect/Tile/IR/Tile.h"
#include "nn-mlir/Dialect/Tile/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

namespace nnmlir::tile {
#define GEN_PASS_DEF_TILEPIPELINEPASS
#include "nn-mlir/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace nnmlir::tile

using namespace mlir;
using namespace nnmlir;
using namespace nnmlir::tile;

/// The copy that fills `buffer` for `mma`, if nothing else uses the buffer.
static CopyOp findCopy(Value buffer, MmaOp mma, scf::ForOp loop) {
  if (!buffer.getDefiningOp<AllocOp>() || !buffer.hasNUses(2))
    return {};
  for (Operation *user : buffer.getUsers())
    if (auto copy = dyn_cast<CopyOp>(user))
      if (copy->getBlock() == mma->getBlock() && copy->isBeforeInBlock(mma) &&
          copy.getColumn() == loop.getInductionVar() &&
          loop.isDefinedOutsideOfLoop(copy.getRow()))
        return copy;
  return {};
}

/// Fills `region` with clones of `ops`, with arguments in place of `inputs`.
static void outline(OpBuilder &builder, Region &region, ValueRange inputs,
                    ArrayRef<Operation *> ops) {
  Block *block = builder.createBlock(&region);
  IRMapping mapping;
  for (Value input : inputs)
    mapping.map(input, block->addArgument(input.getType(), input.getLoc()));
  for (Operation *op : ops)
    builder.clone(*op, mapping);
  Operation &last = block->back();
  YieldOp::create(builder, last.getLoc(),
                  last.getNumResults() ? last.getResult(0) : Value());
}

static LogicalResult pipelineLoop(MmaOp mma) {
  auto kernel = mma->getParentOfType<FunctionOpInterface>();
  auto schedule =
      kernel ? kernel->getAttrOfType<ScheduleAttr>(ScheduleAttr::kOnKernel)
             : nullptr;
  if (!schedule)
    return mma.emitOpError("expected to be in a kernel with a 'tile.schedule'");
  auto loop = dyn_cast<scf::ForOp>(mma->getParentOp());
  CopyOp copyA = loop ? findCopy(mma.getA(), mma, loop) : nullptr;
  CopyOp copyB = loop ? findCopy(mma.getB(), mma, loop) : nullptr;
  int64_t every = schedule.getSchedule().stepsApart();
  if (!copyA || !copyB || loop.getBody()->getOperations().size() != 4 ||
      loop.getNumResults() != 1 || loop.getRegionIterArg(0) != mma.getSums() ||
      loop.getYieldedValues()[0] != mma.getResult() ||
      getConstantIntValue(loop.getStep()) !=
          every * mma.getA().getType().getDimSize(1))
    return mma.emitOpError("expected to be in a loop that steps through gemmK, "
                           "copying two tiles and multiplying them");

  OpBuilder builder(loop);
  auto pipeline = PipelineOp::create(
      builder, loop.getLoc(), loop.getLowerBound(), loop.getUpperBound(),
      loop.getInitArgs()[0], schedule.getSchedule().stages, every);
  std::array<Value, 2> buffers = {mma.getA(), mma.getB()};
  outline(builder, pipeline.getProduce(),
          {loop.getInductionVar(), buffers[0], buffers[1]}, {copyA, copyB});
  outline(builder, pipeline.getConsume(), mma.getOperands(), {mma});
  loop->replaceAllUsesWith(pipeline);
  loop.erase();
  for (Value buffer : buffers)
    buffer.getDefiningOp()->erase();
  return success();
}

namespace {
struct PipelinePass : tile::impl::TilePipelinePassBase<PipelinePass> {
  void runOnOperation() override {
    SmallVector<MmaOp> products;
    getOperation()->walk([&](MmaOp mma) {
      if (!isa<PipelineOp>(mma->getParentOp()))
        products.push_back(mma);
    });
    for (MmaOp mma : products)
      if (failed(pipelineLoop(mma)))
        signalPassFailure();
  }
};
} // namespace

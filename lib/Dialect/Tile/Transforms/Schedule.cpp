//===- Schedule.cpp - The tile-schedule pass ------------------------------===//

#include "nn-mlir/Dialect/Tile/IR/Views.h"
#include "nn-mlir/Dialect/Tile/Transforms/Passes.h"
#include "nn-mlir/Dialect/Utils/Epilogues.h"
#include "nn-mlir/Schedule/Scheduler.h"

namespace nnmlir::tile {
#define GEN_PASS_DEF_TILESCHEDULEPASS
#include "nn-mlir/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace nnmlir::tile

using namespace mlir;
using namespace nnmlir;
using namespace nnmlir::tile;

namespace {
struct SchedulePass : tile::impl::TileSchedulePassBase<SchedulePass> {
  using Base::Base;

  Status scheduleGemm(GemmOp op, const Target &chosen) {
    std::string text = schedule;
    if (ScheduleAttr given = op.getScheduleAttr()) {
      if (given.getTarget().name != chosen.name)
        return refused("has a schedule for ", given.getTarget().name,
                       ", not for ", chosen.name);
      text = given.getText();
    }
    Symbols symbols;
    Gemm gemm = *readGemm(op, symbols);
    gemm.slowOps = countSlowOps(*readEpilogue(op));
    Result<Schedule> result =
        chooseSchedule(gemm, *chosen.chip, text, singleKernel);
    NN_TRY(result);
    op.setScheduleAttr(
        ScheduleAttr::get(&getContext(), chosen.name, toString(*result)));
    return {};
  }

  void runOnOperation() override {
    Result<Target> chosen = parseTarget(target.getValue());
    if (!chosen) {
      emitError(getOperation()->getLoc(), chosen.error().message);
      return signalPassFailure();
    }
    getOperation()->walk([&](GemmOp op) {
      if (Status status = scheduleGemm(op, *chosen); !status) {
        op.emitOpError(status.error().message);
        signalPassFailure();
      }
    });
  }
};
} // namespace

//===- CacheAhead.cpp - Steps that reach the L2 cache early ---------------===//

#include "CacheAhead.h"
#include "GlobalMemory.h"

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

/// For the step at `k` of a tile of so many rows.
static void cacheRuns(const ViewAccess &access, const PlaneRuns &runs,
                      AxisRole side, const Int &row, int64_t rows,
                      const Int &k) {
  GlobalMemory memory(access.kernel, access.op, /*written=*/false, {});
  int64_t channels = access.kernel.schedule.tileK,
          share = ceilDiv(runs.chunksOf(channels), runs.pixels);
  Int chunks = runs.chunksOf(min(access.length(GemmK) - k, channels)),
      end = min(row + rows, access.length(side));
  auto cacheImage = [&](const Int &first) {
    ViewAccess::Part image = access.locate(side, first, 0, 0);
    Int from = max(row - first, 0) * share,
        to = min(min(end - first, runs.pixels) * share, chunks),
        start = (access.origin().offset + image.offset).total() +
                k * runs.strideBytes;
    memory.cache((to - from) * kChunkBytes,
                 {{(start & -kChunkBytes) + from * kChunkBytes},
                  image.valid & less(from, to)});
  };
  forEach(access.kernel.b, row / runs.pixels * runs.pixels, end, runs.pixels,
          cacheImage);
}

/// Past the end of its tile, a workgroup looks a round of tiles further on.
/// That need not be where it goes next: every tile has some that prepare it.
void nnmlir::cacheAhead(GpuKernel &kernel, tile::PipelineOp pipeline,
                        const KernelPlan &plan, ArrayRef<OperandLoads> loads,
                        const Int &k) {
  Emitter &b = kernel.b;
  const Schedule &schedule = kernel.schedule;
  const auto &ring = std::get<RingPlan>(plan.details);
  const LookAhead &ahead = *ring.ahead;
  size_t large = ahead.side == GemmN ? 1 : 0, small = 1 - large;
  std::array tile = {schedule.tileM, schedule.tileN};
  std::array views = {ViewAccess(kernel, pipeline.getCopy(0).getView(),
                                 loadedView(plan.a, ring.a)),
                      ViewAccess(kernel, pipeline.getCopy(1).getView(),
                                 loadedView(plan.b, ring.b))};
  auto tileOf = [&](size_t operand) {
    return kernel.index(pipeline.getCopy(operand).getRow()) / tile[operand];
  };
  auto tilesOf = [&](size_t operand) {
    return ceilDiv(views[operand].length(operand == 0 ? GemmM : GemmN),
                   tile[operand]);
  };
  Int end = kernel.index(pipeline.getEnd()),
      steps = ceilDiv(end - kernel.index(pipeline.getBegin()), schedule.tileK),
      later = k + min(steps, ahead.steps) * schedule.tileK,
      sharers = tilesOf(small),
      round = ceilDiv({b, gpu::GridDimOp::create(b, gpu::Dimension::x)},
                      sharers * plan.a.flatExtent(Batch));
  Bool inTile = less(later, end);
  Int number = tileOf(large) + select(inTile, 0, round),
      column = select(inTile, later, later - steps * schedule.tileK);
  ifThen(b,
         less(number, tilesOf(large)) &
             equal((column / schedule.tileK + number) % sharers, tileOf(small)),
         [&] {
           if (ahead.runs)
             cacheRuns(views[large], *ahead.runs, ahead.side,
                       number * tile[large], tile[large], column);
           else
             loads[large].cache(number * tile[large], column);
         });
}

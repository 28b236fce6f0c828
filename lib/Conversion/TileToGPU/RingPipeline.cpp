//===- RingPipeline.cpp - Specialised warps on Hopper ---------------------===//

#include "Lowerings.h"
#include "Ring.h"
#include "StagedOperands.h"
#include "Straighten.h"

using namespace mlir;
using namespace nnmlir;

Ring::Ring(GpuKernel &kernel, const KernelPlan &plan, tile::PipelineOp pipeline,
           tile::StoreOp store)
    : kernel(kernel), b(kernel.b), schedule(kernel.schedule), plan(plan),
      ring(std::get<RingPlan>(plan.details)), pipeline(pipeline), store(store),
      stages{kernel, schedule.stages, ring.barrierOffset},
      images{kernel, schedule.picks, ring.pickBarrierOffset},
      results{kernel, 1, ring.pickBarrierOffset + 16 * schedule.picks} {
  if (ring.a.isLoadedByTma())
    mapA.emplace(kernel, viewOpOf(pipeline.getCopy(0).getView()),
                 loadedView(plan.a, ring.a), ring.a.boxes, /*written=*/false);
  if (ring.b.isLoadedByTma())
    mapB.emplace(kernel, viewOpOf(pipeline.getCopy(1).getView()),
                 loadedView(plan.b, ring.b), ring.b.boxes, /*written=*/false);
  if (ring.a.isWhole)
    requireImages(kernel, viewOpOf(pipeline.getCopy(0).getView()), plan.a,
                  ring.window->image);
  if (ring.b.isWhole)
    requireImages(kernel, viewOpOf(pipeline.getCopy(1).getView()), plan.b,
                  ring.window->gradient);
  if (schedule.store == StoreMethod::Tma)
    mapC.emplace(kernel, viewOpOf(store.getView()), plan.c, ring.c,
                 /*written=*/true);
  if (schedule.fetch)
    mapFetched.emplace(kernel, *findFetchedView(store), plan.c, ring.c,
                       /*written=*/false);
  if (schedule.queue)
    queue.emplace(kernel, ring);
}

void Ring::initialise() {
  int64_t teamWarps = 4 * schedule.wavesM * schedule.wavesN;
  ifThen(b, equal(kernel.wave, 0), [&] {
    ifThen(b, electLane(b), [&] {
      for (const auto *map : {&mapA, &mapB, &mapC, &mapFetched})
        if (*map)
          (*map)->prefetch();
      int64_t producers = (expectsBytes() ? 1 : 0) + 4 * schedule.gather +
                          (ring.window ? 1 : 0);
      for (int64_t stage = 0; stage < schedule.stages; ++stage) {
        mbarrier::initialise(b, landed(stage), producers);
        if (straightens())
          mbarrier::initialise(b, stages.full(stage), kStraighteningWarps);
        mbarrier::initialise(b, stages.empty(stage),
                             isPaired() ? 2 * teamWarps : teamWarps);
      }
      for (int64_t stage = 0; stage < schedule.picks; ++stage) {
        mbarrier::initialise(b, images.full(stage),
                             32 * PickPlan::kCopyingWarps);
        mbarrier::initialise(b, images.empty(stage), teamWarps);
      }
      if (schedule.store == StoreMethod::Rows) {
        mbarrier::initialise(b, results.full(0), teamWarps);
        mbarrier::initialise(b, results.empty(0), PickPlan::kStoringWarps);
      }
      for (int64_t team = 0; team < schedule.teams; ++team)
        mbarrier::initialise(b, turn(team), teamWarps);
      for (int64_t i = 0; i < schedule.fetch * ring.consumers; ++i)
        mbarrier::initialise(b, fetched(i), 4);
      if (queue)
        queue->initialise();
      NVVM::FenceMbarrierInitOp::create(b);
    });
  });
  kernel.barrier();
  if (isPaired()) {
    NVVM::ClusterArriveRelaxedOp::create(b, b.getUnitAttr());
    NVVM::ClusterWaitOp::create(b, b.getUnitAttr());
  }
  // All of that overlaps with the kernel before.
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);
}

std::pair<Int, Int> Ring::range() const {
  tile::PipelineOp op = pipeline;
  Int begin = kernel.index(op.getBegin()), end = kernel.index(op.getEnd());
  if (!ring.window)
    return {begin, end};
  Int first = ring.window->stepAt(begin);
  return {first * schedule.tileK,
          select(less(begin, end), ring.window->stepsBefore(end), first) *
              schedule.tileK};
}

void Ring::emit() {
  initialise();
  auto setRegisters = [&](int64_t count, NVVM::SetMaxRegisterAction action) {
    if (count != 0)
      NVVM::SetMaxRegisterOp::create(b, count, action);
  };
  ifThenElse(
      b, !within(kernel.wave - 4, 4 * ring.consumers),
      [&] {
        setRegisters(ring.producerRegisters,
                     NVVM::SetMaxRegisterAction::decrease);
        if (schedule.store != StoreMethod::Rows)
          return produce();
        ifThenElse(
            b, less(3, kernel.wave), [&] { storeRows(); }, [&] { produce(); });
      },
      [&] {
        setRegisters(ring.consumerRegisters,
                     NVVM::SetMaxRegisterAction::increase);
        consume();
      });
}

void nnmlir::lowerRingPipeline(GpuKernel &kernel, const KernelPlan &plan,
                               tile::PipelineOp pipeline, tile::StoreOp store) {
  Ring(kernel, plan, pipeline, store).emit();
}

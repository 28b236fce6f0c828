//===- RingPipeline.cpp - Specialised warps on Hopper ---------------------===//
//
// One thread of the first warpgroup produces, and the other warpgroups consume.
// Each side runs its own clone of the loop over tiles, and the two meet at a
// pair of mbarriers per stage: `full` completes when the stage's bytes have
// landed, and `empty` when every warp that read them has arrived.
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "StagedStore.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

/// How long a waiting thread may sleep before it looks again.
static constexpr int64_t kSuspendTicks = 10'000'000;

namespace {

/// A place in the ring. A barrier's phase flips each time round.
struct Cursor {
  Int stage, phase;
};

class Ring {
public:
  Ring(Kernel &kernel, const KernelPlan &plan, tile::PipelineOp pipeline,
       tile::StoreOp store);
  void emit();

private:
  static tile::ViewOp viewOf(Value view) {
    return view.getDefiningOp<tile::ViewOp>();
  }
  Value barrier(const Int &number) {
    return kernel.sharedPointer(number * 8 + ring.barrierOffset);
  }
  Value full(const Int &stage) { return barrier(stage); }
  Value empty(const Int &stage) { return barrier(stage + schedule.stages); }
  Value turn(const Int &team) { return barrier(team + 2 * schedule.stages); }
  void wait(Value barrier, const Int &phase) {
    NVVM::MBarrierTryWaitParityOp::create(b, barrier, phase.as(b, 32),
                                          Int(kSuspendTicks).as(b, 32));
  }
  void arriveOncePerWarp(Value barrier, const Bool &condition) {
    ifThen(b, equal(kernel.lane, 0) & condition, [&] {
      NVVM::MBarrierArriveOp::create(b, Type(), barrier, /*count=*/Value());
    });
  }
  Cursor unpack(ValueRange values) { return {{b, values[0]}, {b, values[1]}}; }
  Values pack(const Cursor &cursor) {
    return {cursor.stage.value(b), cursor.phase.value(b)};
  }
  Cursor next(const Cursor &cursor) {
    Bool wraps = equal(cursor.stage, schedule.stages - 1);
    return {select(wraps, 0, cursor.stage + 1),
            select(wraps, cursor.phase ^ 1, cursor.phase)};
  }

  void initialise();
  Values produceTile(ValueRange state);
  void consume();
  void consumeTile(const WarpgroupMma &mma, const Cursor &first,
                   Value nextTurn);

  Kernel &kernel;
  Emitter &b;
  const Schedule &schedule;
  const KernelPlan &plan;
  const RingPlan &ring;
  tile::PipelineOp pipeline;
  tile::StoreOp store;
  TensorMap mapA, mapB;
  std::optional<TensorMap> mapC;
};

/// The boxes that make up one operand's tile.
class OperandLoads {
public:
  OperandLoads(Kernel &kernel, tile::CopyOp copy, const View &view,
               AxisRole side, const TensorMap &map);
  void issue(const Int &k, const Int &buffer, Value barrier) const;

private:
  ViewAccess access;
  const TensorMap &map;
  SmallVector<ViewAccess::Coordinates> boxes;
};

} // namespace

OperandLoads::OperandLoads(Kernel &kernel, tile::CopyOp copy, const View &view,
                           AxisRole side, const TensorMap &map)
    : access(kernel, copy.getView().getDefiningOp<tile::ViewOp>(), view),
      map(map) {
  int64_t step = map.plan.inner == side ? map.plan.width : map.plan.rows;
  for (int64_t offset = 0; offset < copy.getBuffer().getType().getDimSize(0);
       offset += step) {
    // A box wholly past the end feeds only sums that are dropped. It repeats
    // the last one, as its own coordinates might not be ones that TMA accepts.
    Int row = kernel.index(copy.getRow());
    if (offset > 0)
      row = min(row + offset, (access.length(side) - 1) / step * step);
    boxes.push_back(access.batch());
    access.decode(side, row, boxes.back());
  }
}

void OperandLoads::issue(const Int &k, const Int &buffer, Value barrier) const {
  int64_t boxBytes =
              map.plan.width * map.plan.rows * byteWidth(access.view.type),
          offset = 0;
  for (ViewAccess::Coordinates coordinates : boxes) {
    access.decode(AxisRole::GemmK, k, coordinates);
    map.load(coordinates, buffer + offset, barrier);
    offset += boxBytes;
  }
}

Ring::Ring(Kernel &kernel, const KernelPlan &plan, tile::PipelineOp pipeline,
           tile::StoreOp store)
    : kernel(kernel), b(kernel.b), schedule(kernel.schedule), plan(plan),
      ring(std::get<RingPlan>(plan.details)), pipeline(pipeline), store(store),
      mapA(kernel, viewOf(pipeline.getCopy(0).getView()), plan.a, ring.a,
           /*written=*/false),
      mapB(kernel, viewOf(pipeline.getCopy(1).getView()), plan.b, ring.b,
           /*written=*/false) {
  if (schedule.store == StoreMethod::Tma)
    mapC.emplace(kernel, viewOf(store.getView()), plan.c, ring.c,
                 /*written=*/true);
}

void Ring::initialise() {
  int64_t teamWarps = 4 * schedule.wavesM * schedule.wavesN;
  ifThen(b, equal(kernel.wave, 0), [&] {
    ifThen(b, electLane(b), [&] {
      mapA.prefetch();
      mapB.prefetch();
      if (mapC)
        mapC->prefetch();
      for (int64_t i = 0; i < 2 * schedule.stages + schedule.teams; ++i)
        NVVM::MBarrierInitOp::create(
            b, barrier(i), Int(i < schedule.stages ? 1 : teamWarps).as(b, 32),
            /*predicate=*/nullptr);
      NVVM::FenceMbarrierInitOp::create(b);
    });
  });
  kernel.barrier();
}

Values Ring::produceTile(ValueRange state) {
  OperandLoads loadsA(kernel, pipeline.getCopy(0), plan.a, AxisRole::GemmM,
                      mapA);
  OperandLoads loadsB(kernel, pipeline.getCopy(1), plan.b, AxisRole::GemmN,
                      mapB);
  int64_t bytes = (schedule.tileM + schedule.tileN) * schedule.tileK *
                  byteWidth(plan.a.type);
  return forLoop(
      b, kernel.index(pipeline.getBegin()), kernel.index(pipeline.getEnd()),
      schedule.tileK, state, [&](Int k, ValueRange carried) {
        Cursor cursor = unpack(carried);
        // On a new barrier, the phase before the first counts as complete.
        wait(empty(cursor.stage), cursor.phase ^ 1);
        Value landed = full(cursor.stage);
        NVVM::MBarrierArriveExpectTxOp::create(
            b, Type(), landed, Int(bytes).as(b, 32), NVVM::MemScopeKind::CTA,
            /*relaxed=*/false, /*predicate=*/nullptr);
        Int stage = cursor.stage * ring.stageBytes;
        loadsA.issue(k, stage, landed);
        loadsB.issue(k, stage + ring.aBytes, landed);
        return pack(next(cursor));
      });
}

/// Arrives at `nextTurn`, if there is one, once the last products are issued.
/// That is done inside the loop: after it, ptxas may serialise the products.
void Ring::consumeTile(const WarpgroupMma &mma, const Cursor &first,
                       Value nextTurn) {
  Int begin = kernel.index(pipeline.getBegin()),
      end = kernel.index(pipeline.getEnd());
  auto release = [&](const Cursor &after, const Bool &condition) {
    arriveOncePerWarp(
        empty(select(equal(after.stage, 0), schedule.stages, after.stage) - 1),
        condition);
  };
  if (nextTurn)
    arriveOncePerWarp(nextTurn, atMost(end, begin));
  Values initial = pack(first);
  llvm::append_range(initial, mma.zeroSums());
  Values results = forLoop(
      b, begin, end, schedule.tileK, initial, [&](Int k, ValueRange carried) {
        Cursor cursor = unpack(carried);
        wait(full(cursor.stage), cursor.phase);
        Values sums =
            mma.multiply(cursor.stage * ring.stageBytes, carried.drop_front(2));
        if (nextTurn)
          arriveOncePerWarp(nextTurn, atMost(end, k + schedule.tileK));
        // One step's products stay in flight; the step before is done with its
        // stage.
        NVVM::WgmmaWaitGroupSyncOp::create(b, 1);
        release(cursor, within(begin, k));
        Values values = pack(next(cursor));
        llvm::append_range(values, sums);
        return values;
      });

  NVVM::WgmmaWaitGroupSyncOp::create(b, 0);
  release(unpack(results), within(begin, end));

  ThreadSums sums = mma.locate(ValueRange(results).drop_front(2));
  if (schedule.store == StoreMethod::Direct)
    storeDirect(kernel, store, plan.c, sums, AxisRole::GemmN,
                std::min<int64_t>(vectorWidth(plan.c, AxisRole::GemmN), 2));
  else
    storeStaged(kernel, plan, store, mma, sums, mapC ? &*mapC : nullptr);
}

/// Two teams take alternate tiles. A phase tells only an odd lap of the ring
/// from an even one, so a team must not look at its stages until the other has
/// passed all of its own; the `turn` barriers see to that.
void Ring::consume() {
  int64_t members = schedule.wavesM * schedule.wavesN;
  Int warpgroup = kernel.wave / 4 - 1,
      team = schedule.teams == 1 ? 0 : warpgroup / members;
  WarpgroupMma mma(kernel, plan, warpgroup % members);
  Value zero = Int(0).value(b);
  kernel.emitBody(store, {zero, zero}, [&](ValueRange state) {
    // Steps and tiles so far, the steps modulo two laps.
    Int steps(b, state[0]), tiles(b, state[1]);
    Cursor cursor{steps % schedule.stages, steps / schedule.stages};
    if (schedule.teams == 1) {
      consumeTile(mma, cursor, /*nextTurn=*/nullptr);
    } else {
      ifThen(b, equal(tiles % 2, team), [&] {
        wait(turn(team), (tiles / 2 + team + 1) % 2);
        consumeTile(mma, cursor, turn(1 - team));
      });
    }
    Int length = max(
        kernel.index(pipeline.getEnd()) - kernel.index(pipeline.getBegin()), 0);
    steps = (steps + ceilDiv(length, schedule.tileK)) % (2 * schedule.stages);
    return Values{steps.value(b), (tiles + 1).value(b)};
  });
  if (mapC)
    finishStagedStores(kernel);
}

void Ring::emit() {
  initialise();
  auto setRegisters = [&](int64_t count, NVVM::SetMaxRegisterAction action) {
    if (count != 0)
      NVVM::SetMaxRegisterOp::create(b, count, action);
  };
  ifThenElse(
      b, within(kernel.wave, 4),
      [&] {
        setRegisters(ring.producerRegisters,
                     NVVM::SetMaxRegisterAction::decrease);
        ifThen(b, equal(kernel.wave, 0), [&] {
          ifThen(b, electLane(b), [&] {
            kernel.emitBody(store, pack({0, 0}), [&](ValueRange state) {
              return produceTile(state);
            });
          });
        });
      },
      [&] {
        setRegisters(ring.consumerRegisters,
                     NVVM::SetMaxRegisterAction::increase);
        consume();
      });
}

void nnmlir::lowerRingPipeline(Kernel &kernel, const KernelPlan &plan,
                               tile::PipelineOp pipeline, tile::StoreOp store) {
  Ring(kernel, plan, pipeline, store).emit();
}

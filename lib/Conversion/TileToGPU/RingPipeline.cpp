//===- RingPipeline.cpp - Specialised warps on Hopper ---------------------===//
//
// One thread of the first warpgroup produces, and the other warpgroups consume.
// Each side runs its own clone of the loop over tiles, and the two meet at a
// pair of mbarriers per stage: `full` completes when the stage's bytes have
// landed, and `empty` when every warp that read them has arrived.
//
// With `gather`, the first and the last warpgroup produce alternate steps, and
// `full` also counts the warps that have written their rows. With a `window`,
// all of the first warp produces, and arrives once more for its notes. If the
// other three straighten, they wait for that on a third barrier, and `full`
// counts them.
//
// With `picks`, the second and third warps fill the image's ring, and each of
// their lanes arrives there as its copies land. With store=rows, the last
// warpgroup empties a third ring, of one buffer.
//
// With `multicast`, two workgroups take turns to load an operand for both, or
// their threads gather half each. So a stage is empty only when the consumers
// of both have arrived.
//
//===----------------------------------------------------------------------===//

#include "BufferRing.h"
#include "CacheAhead.h"
#include "Gather.h"
#include "ImageWindow.h"
#include "Lowerings.h"
#include "MBarrier.h"
#include "OperandLoads.h"
#include "PickedProducts.h"
#include "PlaneStore.h"
#include "RowStore.h"
#include "StagedStore.h"
#include "Straighten.h"
#include "TileQueue.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace nnmlir;

namespace {

/// What a producer is about to load.
struct Step {
  Int k;
  Cursor cursor;
  Bool inFirstTile;

  Bool needs(const RingOperand &operand) const {
    return operand.resident ? inFirstTile : true;
  }
};

class Ring {
public:
  Ring(GpuKernel &kernel, const KernelPlan &plan, tile::PipelineOp pipeline,
       tile::StoreOp store);
  void emit();

private:
  static tile::ViewOp viewOpOf(Value view) {
    return view.getDefiningOp<tile::ViewOp>();
  }
  Value barrier(const Int &number) {
    return kernel.sharedPointer(number * 8 + ring.barrierOffset);
  }
  Value turn(const Int &team) { return barrier(team + 2 * schedule.stages); }
  Value fetched(const Int &warpgroup) {
    return barrier(warpgroup + (2 * schedule.stages + schedule.teams));
  }
  bool straightens() const { return ring.window && ring.window->straightens(); }
  Value landed(const Int &stage) {
    return straightens() ? fetched(stage) : stages.full(stage);
  }
  /// The tile's part of the reduction, as if each step had tileK positions.
  std::pair<Int, Int> range() const;
  void arriveOncePerWarp(Value barrier, const Bool &condition) {
    ifThen(b, equal(kernel.lane, 0) & condition,
           [&] { mbarrier::arrive(b, barrier); });
  }
  /// Without `gather`, one thread produces anyway.
  void onOneProducer(function_ref<void()> body) {
    if (!schedule.gather)
      return body();
    ifThen(b, equal(kernel.wave, 0), [&] { ifThen(b, electLane(b), body); });
  }
  Int bufferOf(const RingOperand &operand, const Int &k,
               const Cursor &cursor) const {
    return (operand.resident ? k / schedule.stageK() : cursor.stage) *
               operand.strideBytes +
           operand.offsetBytes;
  }
  bool isPaired() const { return schedule.multicast != Factor::None; }
  /// Of the workgroup in its pair.
  Int rank() {
    return Int(b, gpu::BlockIdOp::create(b, gpu::Dimension::x)) % 2;
  }
  /// Whether it is this workgroup that has TMA load an operand's step.
  Bool issues(const RingOperand &operand, const Step &step) {
    return operand.multicast
               ? equal((step.cursor.stage + step.cursor.phase) % 2, rank())
               : step.needs(operand);
  }
  /// Where this workgroup's threads write their rows of an operand.
  Int partOf(const RingOperand &operand, const Step &step) {
    return bufferOf(operand, step.k, step.cursor) +
           (operand.parts() > 1 ? rank() * operand.partBytes() : 0);
  }
  /// Where registers are short, a copy of the lane's number that nothing can
  /// be hoisted past.
  Int freshLane() {
    if (!ring.isCramped)
      return kernel.lane;
    Value same = gpu::ShuffleOp::create(b, kernel.lane.as(b, 32), 0, 32,
                                        gpu::ShuffleMode::XOR)
                     .getShuffleResult();
    return fromInteger(b, same) % 32;
  }
  bool expectsBytes() const { return mapA || mapB || isPaired(); }

  void initialise();
  void produce();
  void produceTiles();
  Values produceTile(ValueRange cursor, const Bool &isFirst);
  void acquire(const Cursor &cursor, function_ref<void()> fill);
  std::vector<OperandLoads> tmaLoads();
  void issue(ArrayRef<OperandLoads> loads, const Step &step);
  void forward(const RingOperand &operand, const Step &step);
  void gather(const Step &step);
  void loadWindow(const Step &step);
  void straightenTiles();
  void copyPlanes();
  void storeRows();
  void release(const Cursor &after, const Bool &condition);
  void consume();
  Values multiply(const WarpgroupMma &mma, const Int &k, Cursor &cursor,
                  ValueRange sums);
  Values multiplyPicks(const PickedProducts &products, const Int &k,
                       const Cursor &image, Cursor &cursor, ValueRange sums);
  void consumeTile(const WarpgroupMma &mma, const Int &steps, const Int &tiles,
                   function_ref<Value()> takeTurn);

  GpuKernel &kernel;
  Emitter &b;
  const Schedule &schedule;
  const KernelPlan &plan;
  const RingPlan &ring;
  tile::PipelineOp pipeline;
  tile::StoreOp store;
  BufferRing stages, images, results;
  std::optional<TmaDescriptor> mapA, mapB, mapC, mapFetched;
  std::optional<TileQueue> queue;
};

} // namespace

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
      int64_t producers =
          (expectsBytes() ? 1 : 0) + 4 * schedule.gather + schedule.window;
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

/// Those of the operands that TMA loads.
std::vector<OperandLoads> Ring::tmaLoads() {
  std::vector<OperandLoads> loads;
  if (mapA)
    loads.emplace_back(kernel, pipeline.getCopy(0), loadedView(plan.a, ring.a),
                       AxisRole::GemmM, ring.a, *mapA, nullptr);
  if (mapB)
    loads.emplace_back(kernel, pipeline.getCopy(1), loadedView(plan.b, ring.b),
                       AxisRole::GemmN, ring.b, *mapB,
                       ring.picks ? &*ring.picks : nullptr);
  return loads;
}

void Ring::issue(ArrayRef<OperandLoads> loads, const Step &step) {
  Value barrier = landed(step.cursor.stage);
  Int bytes;
  for (const OperandLoads &load : loads)
    bytes = bytes + select(step.needs(load.operand), load.operand.bytes, 0);
  for (const RingOperand *operand : {&ring.a, &ring.b})
    if (operand->parts() > 1)
      bytes = bytes + operand->bytes / 2;
  mbarrier::expect(b, barrier, bytes);
  for (const OperandLoads &load : loads)
    ifThen(b, issues(load.operand, step), [&] {
      load.issue(step.k, bufferOf(load.operand, step.k, step.cursor), barrier);
    });
}

void Ring::loadWindow(const Step &step) {
  Value barrier = landed(step.cursor.stage);
  ImageWindow window(kernel, pipeline, plan);
  Int number = step.k / schedule.tileK;
  ifThen(b, electLane(b), [&] {
    mbarrier::expect(b, barrier, ring.a.bytes + ring.b.bytes);
    ifThen(b, issues(ring.a, step), [&] {
      window.loadImage(number, *mapA, bufferOf(ring.a, step.k, step.cursor),
                       barrier);
    });
    ifThen(b, issues(ring.b, step), [&] {
      window.loadGradient(number, *mapB, bufferOf(ring.b, step.k, step.cursor),
                          barrier);
    });
  });
  window.writeNotes(number, step.cursor.stage);
  syncWarp(b);
  arriveOncePerWarp(barrier, true);
}

void Ring::straightenTiles() {
  auto take = [&](Int k, ValueRange carried) {
    Cursor cursor = Cursor::from(b, carried);
    mbarrier::wait(b, landed(cursor.stage), cursor.phase);
    straighten(kernel, ring, k / schedule.tileK, bufferOf(ring.b, k, cursor));
    publishShared(b);
    syncWarp(b);
    arriveOncePerWarp(stages.full(cursor.stage), true);
    return stages.next(cursor).values(b);
  };
  kernel.emitBody(store, Cursor().values(b), [&](ValueRange cursor) {
    auto [begin, end] = range();
    return forLoop(b, begin, end, schedule.tileK, cursor, take);
  });
}

void Ring::copyPlanes() {
  kernel.emitBody(store, Cursor().values(b), [&](ValueRange first) {
    tile::CopyOp copy = pipeline.getCopy(0);
    TileRows image(kernel, copy.getView(), plan.a, ring.picks->image,
                   kernel.index(copy.getRow()));
    auto [begin, end] = range();
    return forLoop(
        b, begin, end, schedule.tileK, first, [&](Int k, ValueRange carried) {
          Cursor cursor = Cursor::from(b, carried);
          mbarrier::wait(b, images.empty(cursor.stage), cursor.phase ^ 1);
          llvm::SaveAndRestore lane(kernel.lane, freshLane());
          image.copy(kernel.wave - 1, k, bufferOf(ring.a, k, cursor));
          NVVM::CpAsyncMBarrierArriveOp::create(b, images.full(cursor.stage),
                                                /*noinc=*/true);
          return images.next(cursor).values(b);
        });
  });
  NVVM::CpAsyncCommitGroupOp::create(b);
  NVVM::CpAsyncWaitGroupOp::create(b, 0);
}

/// Each phase of `empty` comes before the tile that it makes room for.
void Ring::storeRows() {
  Int warp = kernel.wave % 4;
  auto makeRoom = [&] {
    RowStore::clearMarks(kernel, ring, warp);
    arriveOncePerWarp(results.empty(0), true);
  };
  makeRoom();
  kernel.emitBody(store, Int(0).value(b), [&](ValueRange state) {
    Int phase(b, state[0]);
    mbarrier::wait(b, results.full(0), phase);
    RowStore(kernel, plan, store).drain(warp);
    makeRoom();
    return Values{(phase ^ 1).value(b)};
  });
}

/// Sends this workgroup's part of an operand to the other of its pair.
void Ring::forward(const RingOperand &operand, const Step &step) {
  // Past those of the consumers.
  constexpr int64_t kFirstBarrier = 8;
  NVVM::BarrierOp::create(
      b, TypeRange(), (min(kernel.wave / 4, 1) + kFirstBarrier).as(b, 32),
      Int(kWarpgroupThreads).as(b, 32),
      /*reductionOp=*/nullptr, /*reductionPredicate=*/Value());
  ifThen(b, equal(kernel.wave % 4, 0), [&] {
    ifThen(b, electLane(b), [&] {
      auto ofOther = [&](Value own) -> Value {
        return NVVM::MapaOp::create(b, clusterPointerType(b), own,
                                    (rank() ^ 1).as(b, 32));
      };
      // The op takes a barrier in the cluster as if it were the workgroup's.
      Value own = stages.full(step.cursor.stage),
            landed = LLVM::IntToPtrOp::create(
                b, own.getType(),
                LLVM::PtrToIntOp::create(b, b.getI32Type(), ofOther(own))
                    .getResult());
      for (int64_t copy = 0; copy < operand.copies; ++copy) {
        Value part = kernel.sharedPointer(partOf(operand, step) +
                                          copy * 2 * operand.partBytes());
        NVVM::CpAsyncBulkSharedCTAToSharedClusterOp::create(
            b, ofOther(part), part, landed, Int(operand.partBytes()).as(b, 32));
      }
    });
  });
}

void Ring::gather(const Step &step) {
  ifThen(b, Bool(expectsBytes()) & equal(kernel.wave % 4, 3),
         [&] { ifThen(b, electLane(b), [&] { issue(tmaLoads(), step); }); });
  std::array operands = {&ring.a, &ring.b};
  auto skipped = [&](const RingOperand &operand) {
    return operand.parts() > 1 ? rank() * (operand.rows / 2) : 0;
  };
  for (auto [number, operand] : llvm::enumerate(operands))
    ifThen(b, Bool(operand->asyncVector > 0) & step.needs(*operand), [&] {
      copyStepAsync(kernel, pipeline.getCopy(number),
                    number == 0 ? plan.a : plan.b, *operand, skipped(*operand),
                    step.k, partOf(*operand, step));
    });
  int64_t firstWarp = 0;
  for (auto [number, operand] : llvm::enumerate(operands)) {
    if (!operand->gather)
      continue;
    ifThen(b, step.needs(*operand), [&] {
      tile::CopyOp copy = pipeline.getCopy(number);
      gatherStep(kernel, copy, *operand,
                 kernel.index(copy.getRow()) / operand->phases +
                     skipped(*operand),
                 step.k / schedule.halo, partOf(*operand, step), firstWarp);
    });
    firstWarp = operand->gather->groups % 4;
  }
  if (schedule.async) {
    NVVM::CpAsyncCommitGroupOp::create(b);
    NVVM::CpAsyncWaitGroupOp::create(b, 0);
  }
  publishShared(b);
  syncWarp(b);
  for (const RingOperand *operand : operands)
    if (operand->parts() > 1)
      forward(*operand, step);
  arriveOncePerWarp(stages.full(step.cursor.stage), true);
}

/// Calls `fill` once a stage is empty, if it is this producer's.
void Ring::acquire(const Cursor &cursor, function_ref<void()> fill) {
  Int steps = cursor.stage + cursor.phase * (schedule.stages % 2);
  Bool own = schedule.gather ? equal(steps % 2, min(kernel.wave / 4, 1)) : true;
  ifThen(b, own, [&] {
    mbarrier::wait(b, stages.empty(cursor.stage), cursor.phase ^ 1);
    fill();
  });
}

Values Ring::produceTile(ValueRange cursor, const Bool &isFirst) {
  // Threads that gather have no registers to keep the boxes in.
  std::vector<OperandLoads> loads =
      schedule.gather || ring.window ? std::vector<OperandLoads>() : tmaLoads();
  auto [begin, end] = range();
  return forLoop(
      b, begin, end, schedule.stageK(), cursor, [&](Int k, ValueRange carried) {
        Step step{k, Cursor::from(b, carried), isFirst};
        acquire(step.cursor, [&] {
          ring.window       ? loadWindow(step)
          : schedule.gather ? gather(step)
                            : issue(loads, step);
        });
        if (schedule.ahead)
          onOneProducer([&] { cacheAhead(kernel, pipeline, plan, loads, k); });
        return stages.next(step.cursor).values(b);
      });
}

void Ring::produceTiles() {
  // A cursor, and the tiles so far.
  Values last =
      kernel.emitBody(store, Values(3, Int(0).value(b)), [&](ValueRange state) {
        Int tiles(b, state[2]), drawn = queue ? queue->draw() : 0;
        Values after = produceTile(state.drop_back(), equal(tiles, 0));
        after.push_back((tiles + 1).value(b));
        if (queue) {
          Int tile =
              drawn + Int(b, gpu::GridDimOp::create(b, gpu::Dimension::x));
          queue->publish(tile, tiles);
          after.push_back(tile.value(b));
        }
        return after;
      });
  // The barriers must outlast the other workgroup's arrivals.
  if (isPaired())
    forLoop(b, 0, schedule.stages, 1, Cursor::from(b, last).values(b),
            [&](Int, ValueRange carried) {
              acquire(Cursor::from(b, carried), [] {});
              return stages.next(Cursor::from(b, carried)).values(b);
            });
}

/// Tells the producers that a warp is done with the stage before `after`.
void Ring::release(const Cursor &after, const Bool &condition) {
  Value own = stages.empty(
      select(equal(after.stage, 0), schedule.stages, after.stage) - 1);
  if (!isPaired())
    return arriveOncePerWarp(own, condition);
  ifThen(b, within(kernel.lane, 2) & condition, [&] {
    Value either = NVVM::MapaOp::create(b, clusterPointerType(b), own,
                                        kernel.lane.as(b, 32));
    mbarrier::arrive(b, either);
  });
}

/// Takes a stage, and moves `cursor` past it.
Values Ring::multiply(const WarpgroupMma &mma, const Int &k, Cursor &cursor,
                      ValueRange sums) {
  Cursor own = cursor;
  mbarrier::wait(b, stages.full(own.stage), own.phase);
  Int bufferA = bufferOf(ring.a, k, own), bufferB = bufferOf(ring.b, k, own);
  Values after =
      ring.window
          ? multiplyWindow(ImageWindow(kernel, pipeline, plan), mma,
                           {k / schedule.tileK, own.stage, bufferA, bufferB},
                           sums)
          : mma.multiply(bufferA, bufferB, sums);
  cursor = stages.next(own);
  return after;
}

/// Takes the stages of a step, and moves `cursor` past them.
Values Ring::multiplyPicks(const PickedProducts &products, const Int &k,
                           const Cursor &image, Cursor &cursor,
                           ValueRange sums) {
  mbarrier::wait(b, images.full(image.stage), image.phase);
  auto awaitFilter = [&](int64_t stage) {
    if (stage > 0)
      cursor = stages.next(cursor);
    mbarrier::wait(b, stages.full(cursor.stage), cursor.phase);
    return bufferOf(ring.b, k + stage * schedule.stageK(), cursor);
  };
  Values after = products.multiply(
      bufferOf(ring.a, k, image), awaitFilter, [&] { release(cursor, true); },
      sums);
  arriveOncePerWarp(images.empty(image.stage), true);
  cursor = stages.next(cursor);
  return after;
}

/// `takeTurn` waits for the team's turn, and gives the barrier of the next, if
/// there is one. This arrives there once the last products are issued. That is
/// done inside the loop: after it, ptxas may serialise the products.
void Ring::consumeTile(const WarpgroupMma &mma, const Int &steps,
                       const Int &tiles, function_ref<Value()> takeTurn) {
  std::optional<StagedStore> staged;
  std::optional<PlaneStore> planes;
  auto prepareStore = [&] {
    if (schedule.store == StoreMethod::Planes)
      planes.emplace(kernel, plan, store, mma);
    else if (schedule.store == StoreMethod::Staged ||
             schedule.store == StoreMethod::Tma)
      staged.emplace(kernel, plan, store, mma);
    if (mapFetched)
      staged->fetch(*mapFetched, fetched(kernel.wave / 4 - 1));
  };
  llvm::SaveAndRestore lane(kernel.lane, freshLane());
  if (!ring.isCramped)
    prepareStore();
  std::optional<PickedProducts> picks;
  if (schedule.picks)
    picks.emplace(kernel, pipeline.getCopy(0), plan, mma);
  Value nextTurn = takeTurn();
  auto [begin, end] = range();
  if (nextTurn)
    arriveOncePerWarp(nextTurn, atMost(end, begin));
  Values initial = stages.at(steps * schedule.stagesPerStep()).values(b);
  if (picks)
    initial.append(images.at(steps).values(b));
  size_t cursors = initial.size();
  llvm::append_range(initial, mma.zeroSums());
  Values last = forLoop(
      b, begin, end, schedule.tileK, initial, [&](Int k, ValueRange carried) {
        Cursor cursor = Cursor::from(b, carried),
               image = Cursor::from(b, carried.drop_front(cursors - 2));
        Values sums = carried.drop_front(cursors);
        sums = picks ? multiplyPicks(*picks, k, image, cursor, sums)
                     : multiply(mma, k, cursor, sums);
        if (nextTurn)
          arriveOncePerWarp(nextTurn, atMost(end, k + schedule.tileK));
        // One step's products stay in flight; the step before is done with its
        // stage. But ptxas would reuse the registers of A as the loop repeats.
        if (schedule.holdsAInRegisters()) {
          if (picks)
            NVVM::WgmmaWaitGroupSyncOp::create(b, 0);
          release(cursor, true);
        } else {
          NVVM::WgmmaWaitGroupSyncOp::create(b, 1);
          release(Cursor::from(b, carried), within(begin, k));
        }
        Values values = cursor.values(b);
        if (picks)
          values.append(images.next(image).values(b));
        llvm::append_range(values, sums);
        return values;
      });

  NVVM::WgmmaWaitGroupSyncOp::create(b, 0);
  release(Cursor::from(b, last),
          Bool(!schedule.holdsAInRegisters()) & within(begin, end));

  if (ring.isCramped) {
    kernel.lane = freshLane();
    prepareStore();
  }
  if (mapFetched)
    mbarrier::wait(b, fetched(kernel.wave / 4 - 1), tiles / schedule.teams % 2);
  ThreadSums sums = mma.locate(ValueRange(last).drop_front(cursors));
  auto [side, run] = mma.longestRun();
  if (schedule.store == StoreMethod::Rows) {
    mbarrier::wait(b, results.empty(0), tiles % 2);
    RowStore(kernel, plan, store).stage(sums);
    syncWarp(b);
    return arriveOncePerWarp(results.full(0), true);
  }
  if (planes)
    planes->store(sums);
  else if (staged)
    staged->store(sums, mapC ? &*mapC : nullptr);
  else
    storeDirect(kernel, store, sums, side, run);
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
    // Steps and tiles so far, the steps modulo two laps of each ring.
    Int steps(b, state[0]), tiles(b, state[1]);
    if (schedule.teams == 1) {
      consumeTile(mma, steps, tiles, [] { return Value(); });
    } else {
      ifThen(b, equal(tiles % 2, team), [&] {
        consumeTile(mma, steps, tiles, [&] {
          mbarrier::wait(b, turn(team), (tiles / 2 + team + 1) % 2);
          return turn(1 - team);
        });
      });
    }
    auto [begin, end] = range();
    Int length = max(end - begin, 0);
    steps = (steps + ceilDiv(length, schedule.tileK)) %
            (2 * schedule.stages * std::max<int64_t>(schedule.picks, 1));
    Values after = {steps.value(b), (tiles + 1).value(b)};
    if (queue)
      after.push_back(queue->receive(tiles).value(b));
    return after;
  });
  if (mapC || schedule.store == StoreMethod::Planes)
    finishStagedStores(kernel);
}

void Ring::produce() {
  if (schedule.gather)
    return produceTiles();
  ifThen(b, equal(kernel.wave, 0), [&] {
    ifThen(b, ring.window ? true : electLane(b), [&] { produceTiles(); });
  });
  if (schedule.picks)
    ifThen(b, within(kernel.wave - 1, PickPlan::kCopyingWarps),
           [&] { copyPlanes(); });
  if (straightens())
    ifThen(b, less(0, kernel.wave), [&] { straightenTiles(); });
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

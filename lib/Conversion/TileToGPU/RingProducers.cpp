//===- RingProducers.cpp - The warps of a ring that move data -------------===//

#include "CacheAhead.h"
#include "Gather.h"
#include "ImageWindow.h"
#include "Ring.h"
#include "RowStore.h"
#include "Straighten.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace nnmlir;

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
    int64_t steps = ring.window->stepsPerLoad();
    Bool startsImage = equal(number % steps, 0);
    mbarrier::expect(b, barrier,
                     select(startsImage, window.imageBytes(), 0) +
                         window.gradientBytes());
    // A pair takes turns at whole images, too.
    Bool loadsImage = ring.a.isWhole && ring.a.multicast
                          ? equal(step.count / steps % 2, rank())
                          : issues(ring.a, step);
    ifThen(b, startsImage & loadsImage, [&] {
      window.loadImage(number, mapA, windowOf(step.count, step.cursor),
                       barrier);
    });
    ifThen(b, issues(ring.b, step), [&] {
      window.loadGradient(number, mapB, bufferOf(ring.b, step.k, step.cursor),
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
    straighten(ImageWindow(kernel, pipeline, plan), ring, k / schedule.tileK,
               bufferOf(ring.b, k, cursor));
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
  awaitAsyncCopies(b);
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
    llvm::SaveAndRestore lane(kernel.lane, freshLane());
    RowStore(kernel, plan, store).drain(warp);
    makeRoom();
    return Values{(phase ^ 1).value(b)};
  });
}

/// Sends this workgroup's part of an operand to the other of its pair.
void Ring::forward(const RingOperand &operand, const Step &step) {
  // Past those of the consumers.
  constexpr int64_t kFirstBarrier = 8;
  namedBarrier(b, min(kernel.wave / 4, 1) + kFirstBarrier, kWarpgroupThreads);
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
  if (schedule.async)
    awaitAsyncCopies(b);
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

Values Ring::produceTile(ValueRange cursor, const Int &count,
                         const Bool &isFirst) {
  // Threads that gather have no registers to keep the boxes in.
  std::vector<OperandLoads> loads =
      schedule.gather || ring.window ? std::vector<OperandLoads>() : tmaLoads();
  auto [begin, end] = range();
  return forLoop(b, begin, end, strideK() / schedule.stagesPerStep(), cursor,
                 [&](Int k, ValueRange carried) {
                   Step step{k, Cursor::from(b, carried), isFirst,
                             count + (k - begin) / strideK()};
                   acquire(step.cursor, [&] {
                     ring.window       ? loadWindow(step)
                     : schedule.gather ? gather(step)
                                       : issue(loads, step);
                   });
                   if (schedule.ahead)
                     onOneProducer(
                         [&] { cacheAhead(kernel, pipeline, plan, loads, k); });
                   return stages.next(step.cursor).values(b);
                 });
}

void Ring::produceTiles() {
  // A cursor, and the steps and the tiles so far.
  Values last =
      kernel.emitBody(store, Values(4, Int(0).value(b)), [&](ValueRange state) {
        Int count(b, state[2]), tiles(b, state[3]),
            drawn = queue ? queue->draw() : 0;
        Values after = produceTile(state.take_front(2), count, equal(tiles, 0));
        after.append({countTile(count).value(b), (tiles + 1).value(b)});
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

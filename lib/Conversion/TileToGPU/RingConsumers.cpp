//===- RingConsumers.cpp - The warps of a ring that multiply --------------===//

#include "FilterStore.h"
#include "ImageWindow.h"
#include "PlaneStore.h"
#include "Ring.h"
#include "RowStore.h"
#include "SectorStore.h"
#include "StagedStore.h"
#include "WidenedProducts.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace nnmlir;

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
Values Ring::multiply(const WarpgroupMma &mma, const Int &k, const Int &count,
                      Cursor &cursor, ValueRange sums) {
  Cursor own = cursor;
  mbarrier::wait(b, stages.full(own.stage), own.phase);
  Int bufferB = bufferOf(ring.b, k, own);
  Values after = ring.window
                     ? multiplyWindow(ImageWindow(kernel, pipeline, plan), mma,
                                      {k / schedule.tileK, own.stage,
                                       windowOf(count, own), bufferB},
                                      sums)
                 : schedule.widens()
                     ? multiplyWidened(kernel, plan, mma,
                                       bufferOf(ring.a, k, own), bufferB, sums)
                     : mma.multiply(bufferOf(ring.a, k, own), bufferB, sums);
  cursor = stages.next(own);
  return after;
}

/// Takes the stages of a step, and moves `cursor` past them. `held` gets
/// those that are yet to be released.
Values Ring::multiplyPicks(const PickedProducts &products, const Int &k,
                           const Cursor &image, Cursor &cursor,
                           std::deque<Cursor> &held,
                           function_ref<void()> onLastStage, ValueRange sums) {
  mbarrier::wait(b, images.full(image.stage), image.phase);
  auto awaitFilter = [&](int64_t stage) {
    if (stage > 0)
      cursor = stages.next(cursor);
    Cursor own = held.emplace_back(cursor);
    mbarrier::wait(b, stages.full(own.stage), own.phase);
    if (stage == schedule.stagesPerStep() - 1)
      onLastStage();
    return bufferOf(ring.b, k + stage * schedule.stageK(), own);
  };
  auto releaseFilter = [&] {
    release(stages.next(held.front()), true);
    held.pop_front();
  };
  Values after = products.multiply(bufferOf(ring.a, k, image), awaitFilter,
                                   releaseFilter, sums);
  arriveOncePerWarp(images.empty(image.stage), true);
  cursor = stages.next(cursor);
  return after;
}

/// `takeTurn` waits for the team's turn, and gives the barrier of the next, if
/// there is one. This arrives there once the last products are issued. That is
/// done inside the loop: after it, ptxas may serialise the products. One team
/// cannot pick fast enough for the matrix cores, so with `picks` it is done as
/// soon as the last stage is full.
void Ring::consumeTile(const WarpgroupMma &mma, const Int &steps,
                       const Int &tiles, function_ref<Value()> takeTurn) {
  std::optional<StagedStore> staged;
  std::optional<PlaneStore> planes;
  std::optional<SectorStore> sectors;
  auto prepareStore = [&] {
    if (schedule.store == StoreMethod::Planes)
      planes.emplace(kernel, plan, store, mma);
    else if (schedule.store == StoreMethod::Sectors)
      sectors.emplace(kernel, plan, store, mma);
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
      b, begin, end, strideK(), initial, [&](Int k, ValueRange carried) {
        Cursor cursor = Cursor::from(b, carried),
               image = Cursor::from(b, carried.drop_front(cursors - 2));
        Values sums = carried.drop_front(cursors);
        std::deque<Cursor> held;
        auto passTurn = [&] {
          if (nextTurn)
            arriveOncePerWarp(nextTurn, atMost(end, k + strideK()));
        };
        if (picks) {
          sums = multiplyPicks(*picks, k, image, cursor, held, passTurn, sums);
        } else {
          sums =
              multiply(mma, k, steps + (k - begin) / strideK(), cursor, sums);
          held = {Cursor::from(b, carried)};
          passTurn();
        }
        // One step's products stay in flight; the step before is done with its
        // stage. But ptxas would reuse the registers of A as the loop repeats.
        if (!schedule.holdsAInRegisters()) {
          NVVM::WgmmaWaitGroupSyncOp::create(b, 1);
          release(Cursor::from(b, carried), within(begin, k));
        } else {
          if (!ring.window)
            NVVM::WgmmaWaitGroupSyncOp::create(b, 0);
          for (const Cursor &own : held)
            release(stages.next(own), true);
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
    kernel.lane = freshLane();
    RowStore(kernel, plan, store).stage(sums);
    syncWarp(b);
    return arriveOncePerWarp(results.full(0), true);
  }
  if (planes)
    planes->store(sums);
  else if (sectors)
    sectors->store(sums);
  else if (ring.filters)
    storeFilters(kernel, plan, store, sums);
  else if (staged)
    staged->store(sums, mapC ? &*mapC : nullptr);
  else
    storeDirect(kernel, store, sums, side, run,
                picks ? ring.picks->joinedPixels : 1);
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
    // Steps and tiles so far, the steps modulo `period`.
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
    Values after = {countTile(steps).value(b), (tiles + 1).value(b)};
    if (queue)
      after.push_back(queue->receive(tiles).value(b));
    return after;
  });
  if (mapC || schedule.store == StoreMethod::Planes)
    finishStagedStores(kernel);
}

//===- Ring.h - Specialised warps on Hopper ---------------------*- C++ -*-===//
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

#ifndef NN_MLIR_CONVERSION_TILETOGPU_RING_H
#define NN_MLIR_CONVERSION_TILETOGPU_RING_H

#include "BufferRing.h"
#include "MBarrier.h"
#include "OperandLoads.h"
#include "PickedProducts.h"
#include "TileQueue.h"

#include <deque>

namespace nnmlir {

class Ring {
public:
  Ring(GpuKernel &kernel, const KernelPlan &plan, tile::PipelineOp pipeline,
       tile::StoreOp store);
  void emit();

private:
  /// What a producer is about to load.
  struct Step {
    Int k;
    Cursor cursor;
    Bool inFirstTile;
    /// The steps before it, modulo `period`.
    Int count;

    Bool needs(const RingOperand &operand) const {
      return operand.resident ? inFirstTile : true;
    }
  };

  static tile::ViewOp viewOpOf(mlir::Value view) {
    return view.getDefiningOp<tile::ViewOp>();
  }
  mlir::Value barrier(const Int &number) {
    return kernel.sharedPointer(number * 8 + ring.barrierOffset);
  }
  mlir::Value turn(const Int &team) {
    return barrier(team + 2 * schedule.stages);
  }
  mlir::Value fetched(const Int &warpgroup) {
    return barrier(warpgroup + (2 * schedule.stages + schedule.teams));
  }
  bool straightens() const { return ring.window && ring.window->straightens(); }
  mlir::Value landed(const Int &stage) {
    return straightens() ? fetched(stage) : stages.full(stage);
  }
  /// The tile's part of the reduction, as if each step had tileK positions.
  std::pair<Int, Int> range() const;
  /// From one of its steps to the next.
  int64_t strideK() const { return schedule.stepsApart() * schedule.tileK; }
  void arriveOncePerWarp(mlir::Value barrier, const Bool &condition) {
    ifThen(b, equal(kernel.lane, 0) & condition,
           [&] { mbarrier::arrive(b, barrier); });
  }
  /// Without `gather`, one thread produces anyway.
  void onOneProducer(llvm::function_ref<void()> body) {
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
  /// That of a window's image, after so many steps.
  Int windowOf(const Int &count, const Cursor &cursor) const {
    if (!ring.a.isWhole)
      return bufferOf(ring.a, 0, cursor);
    return count / ring.window->stepsPerLoad() % ring.a.ownBuffers *
               ring.a.strideBytes +
           ring.a.offsetBytes;
  }
  /// After so many steps, each ring has done an even count of laps.
  int64_t period() const {
    return 2 * schedule.stages * std::max<int64_t>(ring.a.ownBuffers, 1) *
           (ring.window ? ring.window->stepsPerLoad() : 1);
  }
  /// The count of steps after a tile, given that before it.
  Int countTile(const Int &count) const {
    auto [begin, end] = range();
    return (count + ceilDiv(max(end - begin, 0), strideK())) % period();
  }
  bool isPaired() const { return schedule.multicast != Factor::None; }
  /// Of the workgroup in its pair.
  Int rank() {
    return Int(b, mlir::gpu::BlockIdOp::create(b, mlir::gpu::Dimension::x)) % 2;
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
    if (!ring.isCramped && schedule.store != StoreMethod::Rows)
      return kernel.lane;
    mlir::Value same =
        mlir::gpu::ShuffleOp::create(b, kernel.lane.as(b, 32), 0, 32,
                                     mlir::gpu::ShuffleMode::XOR)
            .getShuffleResult();
    return fromInteger(b, same) % 32;
  }
  bool expectsBytes() const {
    return mapA || mapB || ring.window || isPaired();
  }

  void initialise();
  void produce();
  void produceTiles();
  Values produceTile(mlir::ValueRange cursor, const Int &count,
                     const Bool &isFirst);
  void acquire(const Cursor &cursor, llvm::function_ref<void()> fill);
  std::vector<OperandLoads> tmaLoads();
  void issue(llvm::ArrayRef<OperandLoads> loads, const Step &step);
  void forward(const RingOperand &operand, const Step &step);
  void gather(const Step &step);
  void loadWindow(const Step &step);
  void straightenTiles();
  void copyPlanes();
  void storeRows();
  void release(const Cursor &after, const Bool &condition);
  void consume();
  Values multiply(const WarpgroupMma &mma, const Int &k, const Int &count,
                  Cursor &cursor, mlir::ValueRange sums);
  Values multiplyPicks(const PickedProducts &products, const Int &k,
                       const Cursor &image, Cursor &cursor,
                       std::deque<Cursor> &held,
                       llvm::function_ref<void()> onLastStage,
                       mlir::ValueRange sums);
  void consumeTile(const WarpgroupMma &mma, const Int &steps, const Int &tiles,
                   llvm::function_ref<mlir::Value()> takeTurn);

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

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_RING_H

//===- TileQueue.cpp - Tiles that are dealt as workgroups ask -------------===//

#include "TileQueue.h"
#include "MBarrier.h"

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kNumberOffset = 16;

/// The main kernel may start at once. It waits for this one, and so for the one
/// before.
static void emitClear(GpuKernel &kernel, Value counter) {
  gpu::GPUFuncOp main = kernel.target();
  Emitter b(main.getLoc(), main);
  auto clear = gpu::GPUFuncOp::create(b, (main.getName() + "_clear").str(),
                                      b.getFunctionType(counter.getType(), {}));
  for (StringRef name : {gpu::GPUDialect::getKernelFuncAttrName(),
                         StringRef(tile::ScheduleAttr::kOnKernel)})
    clear->setAttr(name, main->getAttr(name));
  clear.setKnownBlockSize(ArrayRef<int32_t>{1, 1, 1});
  b.setInsertionPointToStart(&clear.front());
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::launch_dependents);
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);
  LLVM::StoreOp::create(b, Int(0).as(b, 32), clear.getArgument(0));
  gpu::ReturnOp::create(b);

  Value one = Int(1).value(kernel.host);
  gpu::KernelDim3 single{one, one, one};
  gpu::LaunchFuncOp::create(kernel.host, clear, single, single,
                            /*dynamicSharedMemorySize=*/nullptr, counter);
}

TileQueue::TileQueue(GpuKernel &kernel, const RingPlan &ring)
    : kernel(kernel), b(kernel.b), ring(ring) {
  Value address = kernel.hostScratch(MemRefType::get({1}, b.getI32Type()));
  emitClear(kernel, address);
  counter = kernel.addArgument(address);
}

void TileQueue::initialise() const {
  for (int64_t i = 0; i < kQueueSlots; ++i) {
    mbarrier::initialise(b, full(i), 1);
    mbarrier::initialise(b, empty(i), 4 * ring.consumers);
  }
}

Int TileQueue::draw() const {
  Value drawn = LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add, counter,
                                          Int(1).as(b, 32),
                                          LLVM::AtomicOrdering::monotonic,
                                          /*syncscope=*/"device");
  return fromInteger(b, drawn);
}

void TileQueue::publish(const Int &tile, const Int &count) const {
  mbarrier::wait(b, empty(count), (count / kQueueSlots + 1) % 2);
  kernel.storeShared(tile.as(b, 32), slot(count) + kNumberOffset);
  mbarrier::arrive(b, full(count));
}

Int TileQueue::receive(const Int &count) const {
  mbarrier::wait(b, full(count), count / kQueueSlots % 2);
  // Every lane gets the number that lane 0 read before it freed the slot.
  Value tile =
      uniform(b, kernel.chip,
              kernel.loadShared(b.getI32Type(), slot(count) + kNumberOffset));
  ifThen(b, equal(kernel.lane, 0), [&] { mbarrier::arrive(b, empty(count)); });
  return fromInteger(b, tile);
}

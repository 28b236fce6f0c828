//===- WavePipeline.cpp - Threads that copy and multiply ------------------===//

#include "Lowerings.h"
#include "ThreadCopy.h"
#include "WaveMma.h"
#include "WovenLoop.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace nnmlir;

namespace {

/// The reduction of one tile.
class WaveLoop {
public:
  WaveLoop(GpuKernel &kernel, const KernelPlan &kernelPlan, const WaveMma &mma,
           tile::PipelineOp pipeline)
      : kernel(kernel), b(kernel.b),
        plan(std::get<WavePlan>(kernelPlan.details)), mma(mma),
        copyA(kernel, pipeline.getCopy(0), kernelPlan.a, AxisRole::GemmM,
              plan.a),
        copyB(kernel, pipeline.getCopy(1), kernelPlan.b, AxisRole::GemmN,
              plan.b),
        begin(kernel.index(pipeline.getBegin()) / kernel.schedule.halo),
        end(kernel.index(pipeline.getEnd()) / kernel.schedule.halo),
        strideK(kernel.schedule.tapStrideK()),
        stageBytes(plan.a.bytes + plan.b.bytes) {}

  Values throughRegisters();
  Values throughAsyncCopies();
  Values woven() {
    return emitWovenLoop(kernel, plan, mma, {&copyA, &copyB}, begin, end);
  }

private:
  Values load(const Int &k) const;
  void write(ValueRange loaded, const Int &stage) const;
  void multiply(const Values &slice, Values &sums) const;
  void multiplyStage(const Int &stage, Values &sums) const;

  GpuKernel &kernel;
  Emitter &b;
  const WavePlan &plan;
  const WaveMma &mma;
  ThreadCopy copyA, copyB;
  /// Columns of the copies' views, which lack the taps of a halo.
  Int begin, end;
  int64_t strideK, stageBytes;
};

} // namespace

Values WaveLoop::load(const Int &k) const {
  Values loaded = copyA.load(k);
  llvm::append_range(loaded, copyB.load(k));
  return loaded;
}

void WaveLoop::write(ValueRange loaded, const Int &stage) const {
  copyA.write(loaded.take_front(plan.a.copy.loadCount()), stage);
  copyB.write(loaded.drop_front(plan.a.copy.loadCount()), stage + plan.a.bytes);
}

void WaveLoop::multiply(const Values &slice, Values &sums) const {
  mma.multiply(slice, sums);
  if (kernel.chip.vendor != Vendor::Amd || kernel.schedule.indexBits == 32)
    return;
  // A 64-bit division branches. LLVM would put the step's products after that,
  // and so keep all of their factors in registers.
  for (Value sum : sums)
    keepHere(b, sum);
  pinOrder(b);
}

void WaveLoop::multiplyStage(const Int &stage, Values &sums) const {
  for (int64_t slice = 0; slice < plan.slices; ++slice)
    multiply(mma.read(slice, stage), sums);
}

/// While step i multiplies from one buffer, step i + 1 goes from registers to
/// the other, and step i + 2 is loaded. With `readAhead`, the last slice of a
/// step multiplies after the barrier, to cover the first read of the next.
Values WaveLoop::throughRegisters() {
  write(load(begin), 0);
  Values loaded = load(begin + strideK);
  kernel.barrier();
  Values firstSlice = plan.readAhead ? mma.read(0, 0) : Values();
  Values zeros = mma.zeroSums();
  Values initial =
      llvm::to_vector(llvm::concat<Value>(zeros, loaded, firstSlice));
  initial.push_back(Int(0).value(b));

  Values results =
      forLoop(b, begin, end, strideK, initial, [&](Int k, ValueRange carried) {
        Values sums = carried.take_front(zeros.size());
        ValueRange arriving = carried.slice(zeros.size(), loaded.size());
        Values slice =
            carried.slice(zeros.size() + loaded.size(), firstSlice.size());
        Int stage(b, carried.back()), other = stage ^ stageBytes;

        if (!plan.readAhead)
          multiplyStage(stage, sums);
        for (int64_t next = 1; plan.readAhead && next < plan.slices; ++next)
          multiply(std::exchange(slice, mma.read(next, stage)), sums);
        write(arriving, other);
        Values leaving = load(k + 2 * strideK);
        kernel.barrier();
        if (plan.readAhead)
          multiply(std::exchange(slice, mma.read(0, other)), sums);
        Values next =
            llvm::to_vector(llvm::concat<Value>(sums, leaving, slice));
        next.push_back(other.value(b));
        return next;
      });
  results.truncate(zeros.size());
  return results;
}

/// One group of copies per step, all but one of the stages ahead. The barrier
/// both publishes a step's data and frees the buffer of the step before.
Values WaveLoop::throughAsyncCopies() {
  int64_t ahead = kernel.schedule.stages - 1;
  auto copy = [&](const Int &k, const Int &stage) {
    copyA.copyAsync(k, stage);
    copyB.copyAsync(k, stage + plan.a.bytes);
    NVVM::CpAsyncCommitGroupOp::create(b);
  };
  for (int64_t step = 0; step < ahead; ++step)
    copy(begin + step * strideK, step * stageBytes);

  Values initial = mma.zeroSums();
  initial.append({Int(ahead * stageBytes).value(b)});
  Values results =
      forLoop(b, begin, end, strideK, initial, [&](Int k, ValueRange carried) {
        Values sums = carried.drop_back();
        Int previous(b, carried.back());
        Int stage = select(equal(previous, ahead * stageBytes), 0,
                           previous + stageBytes);
        NVVM::CpAsyncWaitGroupOp::create(b, ahead - 1);
        kernel.barrier();
        copy(k + ahead * strideK, previous);
        multiplyStage(stage, sums);
        sums.push_back(stage.value(b));
        return sums;
      });
  NVVM::CpAsyncWaitGroupOp::create(b, 0);
  results.pop_back();
  return results;
}

void nnmlir::lowerWavePipeline(GpuKernel &kernel, const KernelPlan &plan,
                               tile::PipelineOp pipeline, tile::StoreOp store) {
  WaveMma mma(kernel, plan);
  kernel.emitBody(store, {}, [&](ValueRange) {
    WaveLoop loop(kernel, plan, mma, pipeline);
    // Another wave may still read the buffers for the tile before.
    if (pipeline->getParentOfType<scf::ForOp>())
      kernel.barrier();
    Values sums = isWoven(kernel.chip, *plan.instruction) ? loop.woven()
                  : kernel.schedule.copy == CopyMethod::Async
                      ? loop.throughAsyncCopies()
                      : loop.throughRegisters();
    storeDirect(kernel, store, mma.locate(sums), storeSide(plan.c),
                std::get<WavePlan>(plan.details).storeVector);
    return Values();
  });
}

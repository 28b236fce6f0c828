//===- WovenLoop.cpp - The reduction on AMD's matrix cores ----------------===//
//
// A wave issues in order, so its matrix core stays busy only if the memory
// instructions lie among the matrix ones, long before their results are used.
// LLVM's scheduler does not find that order, and is slow to follow hints. So
// the loop is emitted in its final order, and pinned with scheduling barriers.
//
// A wave halves its rows of A and of B, and multiplies a slice in quadrants.
// Each half is read into the registers of one that has just had its last use,
// so reading ahead takes no more registers than one slice:
//
//   multiply   A0 B0        A0 B1     A1 B0      A1 B1
//   read       B1, A1                 next A0    next B0
//
// In the last slice of a step, no wave reads the buffer during the middle two
// quadrants. With `copy=registers`, that is when the next step is written to
// it, so one buffer is enough. A load is issued as soon as its registers have
// been written or packed, and thus has a whole step to arrive.
//
//===----------------------------------------------------------------------===//

#include "WovenLoop.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace nnmlir;

/// A loop prepares a step beyond its last. With up to this many steps, that
/// costs enough for the last to get code of its own.
static constexpr int64_t kMostStepsToPeel = 8;
/// An MFMA may move its sums, and LLVM needs room to line up two such bodies.
static constexpr int64_t kMostMfmaRegistersToPeel = 232;

namespace {

/// Ops that stay together: a memory or matrix instruction, after what prepares
/// it.
using Run = SmallVector<Operation *>;
/// Runs that must keep their order.
using Strand = SmallVector<Run, 0>;

/// What one step hands to the next.
struct Carried {
  Values sums;
  /// Per side: the first half of the first slice, and the loads in flight.
  std::array<Values, 2> firstHalf, loaded;
  /// The offset of the step's buffer.
  Int stage;

  /// In the order in which the loop carries them.
  std::array<Values *, 5> lists() {
    return {&sums, &firstHalf[0], &firstHalf[1], &loaded[0], &loaded[1]};
  }
};

class WovenLoop {
public:
  WovenLoop(GpuKernel &kernel, const WavePlan &plan, const WaveMma &mma,
            std::array<const ThreadCopy *, 2> copies)
      : kernel(kernel), b(kernel.b), plan(plan), mma(mma), copies(copies),
        sides{&plan.a, &plan.b}, async(plan.a.copy.byWave),
        strideK(kernel.schedule.tapStrideK()),
        stageBytes(plan.a.bytes + plan.b.bytes),
        ahead(kernel.schedule.stages - 1) {}

  Values emit(const Int &begin, const Int &end);

private:
  Carried start(const Int &begin, bool isOneStep);
  void loop(const Int &begin, const Int &end, Carried &state);
  void step(const Int &k, Carried &state, bool isLast);

  WaveMma::Repeats half(size_t side, size_t which) const;
  Strand record(function_ref<void()> emitOps);
  void weave(const Strand &memory, const Strand &multiplies, bool early);
  Strand refill(const Int &k, Carried &state);
  Strand fetch(const Int &k, const Int &stage);
  void publish(int64_t stepsInFlight);
  void keepFetchesApart(Operation *op);

  GpuKernel &kernel;
  Emitter &b;
  const WavePlan &plan;
  const WaveMma &mma;
  std::array<const ThreadCopy *, 2> copies;
  std::array<const SidePlan *, 2> sides;
  bool async;
  int64_t strideK, stageBytes, ahead;
  ArrayAttr fetchScope, readScope;
};

} // namespace

/// The second half is empty where a wave has one instruction along a side.
WaveMma::Repeats WovenLoop::half(size_t side, size_t which) const {
  int64_t all = sides[side]->repeats, first = ceilDiv(all, int64_t{2});
  return which == 0 ? WaveMma::Repeats{0, first}
                    : WaveMma::Repeats{first, all - first};
}

/// LLVM makes a read of shared memory wait for every load into it, unless their
/// scopes tell them apart. `publish` has the waits that they need.
void WovenLoop::keepFetchesApart(Operation *op) {
  auto access = dyn_cast<LLVM::AliasAnalysisOpInterface>(op);
  if (!async || !access)
    return;
  if (!fetchScope) {
    auto domain = LLVM::AliasScopeDomainAttr::get(b.getContext());
    fetchScope = b.getArrayAttr(LLVM::AliasScopeAttr::get(domain));
    readScope = b.getArrayAttr(LLVM::AliasScopeAttr::get(domain));
  }
  bool fetches = isa<ROCDL::RawPtrBufferLoadLdsOp>(op);
  access.setAliasScopes(fetches ? fetchScope : readScope);
  access.setNoAliasScopes(fetches ? readScope : fetchScope);
}

/// Emits some ops, and cuts them into runs for `weave` to move.
Strand WovenLoop::record(function_ref<void()> emitOps) {
  Operation *before = &*std::prev(b.getInsertionPoint());
  emitOps();
  Strand strand;
  Run run;
  for (Operation &op : llvm::make_range(std::next(before->getIterator()),
                                        b.getInsertionPoint())) {
    run.push_back(&op);
    keepFetchesApart(&op);
    if (isa<amdgpu::MFMAOp, amdgpu::WMMAOp, LLVM::AliasAnalysisOpInterface>(op))
      strand.push_back(std::exchange(run, {}));
  }
  if (strand.empty() && !run.empty())
    strand.emplace_back();
  if (!run.empty())
    llvm::append_range(strand.back(), run);
  return strand;
}

/// Spreads `memory` evenly among `multiplies`, or if `early`, among the first
/// half of them. Neither may depend on the other.
void WovenLoop::weave(const Strand &memory, const Strand &multiplies,
                      bool early) {
  auto place = [&](const Run &run) {
    for (Operation *op : run)
      op->moveBefore(b.getInsertionBlock(), b.getInsertionPoint());
  };
  size_t span = early ? (multiplies.size() + 1) / 2 : multiplies.size(),
         done = 0;
  for (auto [i, run] : llvm::enumerate(memory)) {
    for (; done < i * span / memory.size(); ++done)
      place(multiplies[done]);
    if (i > 0)
      pinOrder(b);
    place(run);
    pinOrder(b);
  }
  for (; done < multiplies.size(); ++done)
    place(multiplies[done]);
  pinOrder(b);
}

/// Writes the loads that have arrived, and starts those of the step at `k`.
Strand WovenLoop::refill(const Int &k, Carried &state) {
  Strand strand;
  Block::iterator last = std::prev(b.getInsertionPoint());
  auto endRun = [&] {
    Run &run = strand.emplace_back();
    while (std::next(last) != b.getInsertionPoint())
      run.push_back(&*++last);
  };
  copies[0]->refill(state.loaded[0], k, 0, endRun);
  copies[1]->refill(state.loaded[1], k, plan.a.bytes, endRun);
  return strand;
}

/// Starts the loads of the step at `k` straight into a buffer.
Strand WovenLoop::fetch(const Int &k, const Int &stage) {
  return record([&] {
    copies[0]->copyAsync(k, stage);
    copies[1]->copyAsync(k, stage + plan.a.bytes);
  });
}

/// Makes the next step's buffer ready to read, and the one before free.
void WovenLoop::publish(int64_t stepsInFlight) {
  if (async) {
    // The usual barrier has a fence, which would wait for all the loads.
    constexpr int64_t kMostCounted = 63;
    int64_t loads =
        stepsInFlight * (plan.a.copy.loadCount() + plan.b.copy.loadCount());
    amdgpu::MemoryCounterWaitOp::create(
        b,
        b.getI32IntegerAttr(
            static_cast<int32_t>(std::min(loads, kMostCounted))),
        /*store=*/nullptr, /*ds=*/b.getI32IntegerAttr(0), /*exp=*/nullptr,
        /*tensor=*/nullptr);
    ROCDL::SBarrierOp::create(b);
  } else {
    kernel.barrier();
  }
  pinOrder(b);
}

void WovenLoop::step(const Int &k, Carried &state, bool isLast) {
  // By side, and then by half.
  std::array<std::array<Values, 2>, 2> held = {
      {{state.firstHalf[0]}, {state.firstHalf[1]}}};
  int64_t slice = 0;
  auto multiply = [&](size_t halfA, size_t halfB) {
    return record([&] {
      if (half(0, halfA).count * half(1, halfB).count > 0)
        mma.multiply(llvm::to_vector(
                         llvm::concat<Value>(held[0][halfA], held[1][halfB])),
                     half(0, halfA), half(1, halfB), slice, state.sums);
    });
  };
  auto read = [&](std::initializer_list<size_t> ofSides, size_t which,
                  int64_t ofSlice) {
    return record([&] {
      for (size_t side : ofSides)
        held[side][which] =
            mma.read(side, half(side, which), ofSlice, state.stage);
    });
  };

  pinOrder(b);
  for (; slice < plan.slices; ++slice) {
    bool endsStep = slice + 1 == plan.slices;
    Strand first = multiply(0, 0);
    weave(read({1, 0}, 1, slice), first, /*early=*/true);

    Strand copy;
    if (async && slice == 0 && !isLast) {
      copy = fetch(k + ahead * strideK,
                   select(equal(state.stage, 0), ahead * stageBytes,
                          state.stage - stageBytes));
    } else if (!async && endsStep && !isLast) {
      kernel.barrier();
      pinOrder(b);
      copy = refill(k + 2 * strideK, state);
    }
    Strand middle = multiply(0, 1);
    if (!endsStep) {
      weave(std::exchange(copy, {}), std::exchange(middle, {}),
            /*early=*/false);
      middle = multiply(1, 0);
      weave(read({0}, 0, slice + 1), middle, /*early=*/false);
      Strand last = multiply(1, 1);
      weave(read({1}, 0, slice + 1), last, /*early=*/true);
      continue;
    }
    llvm::append_range(middle, multiply(1, 0));
    weave(copy, middle, /*early=*/false);
    if (isLast) {
      multiply(1, 1);
      return;
    }
    publish(ahead - 1);
    if (async)
      state.stage = select(equal(state.stage, ahead * stageBytes), 0,
                           state.stage + stageBytes);
    Strand last = multiply(1, 1);
    weave(read({1, 0}, 0, 0), last, /*early=*/true);
  }
  state.firstHalf = {held[0][0], held[1][0]};
}

/// Brings the first step to shared memory, and sets the next ones going.
Carried WovenLoop::start(const Int &begin, bool isOneStep) {
  Carried state{mma.zeroSums()};
  if (async) {
    int64_t count = isOneStep ? 1 : ahead;
    for (int64_t i = 0; i < count; ++i)
      fetch(begin + i * strideK, i * stageBytes);
    publish(count - 1);
  } else {
    for (size_t side : {0, 1})
      state.loaded[side] = copies[side]->load(begin);
    // The loop's waits count on the loads being in the same order here.
    weave(refill(begin + strideK, state), {}, /*early=*/false);
    publish(0);
  }
  record([&] {
    for (size_t side : {1, 0})
      state.firstHalf[side] = mma.read(side, half(side, 0), 0, 0);
  });
  return state;
}

void WovenLoop::loop(const Int &begin, const Int &end, Carried &state) {
  auto pack = [&] {
    Values all;
    for (Values *list : state.lists())
      llvm::append_range(all, *list);
    if (async)
      all.push_back(state.stage.value(b));
    return all;
  };
  auto unpack = [&](ValueRange all) {
    for (Values *list : state.lists()) {
      *list = all.take_front(list->size());
      all = all.drop_front(list->size());
    }
    if (async)
      state.stage = Int(b, all.front());
  };
  // Given only one use, LLVM carries a short load unwidened. For gfx11, it then
  // packs the load, and so waits for it, at the end of the step that issued it.
  // It would also lend the register's upper half while the load is in flight.
  auto keepWidened = [&] {
    for (Value value : llvm::concat<Value>(state.loaded[0], state.loaded[1]))
      if (value.getDefiningOp<arith::ExtUIOp>())
        keepHere(b, value);
  };
  keepWidened();
  unpack(
      forLoop(b, begin, end, strideK, pack(), [&](Int k, ValueRange carried) {
        unpack(carried);
        step(k, state, /*isLast=*/false);
        keepWidened();
        return pack();
      }));
}

Values WovenLoop::emit(const Int &begin, const Int &end) {
  std::optional<int64_t> length = (end - begin).constant();
  int64_t steps =
      length && *length > 0 ? ceilDiv(*length, strideK) : int64_t{INT64_MAX};
  bool hasRoom =
      plan.registers <= kMostMfmaRegistersToPeel ||
      kernel.chip.findInstruction(kernel.schedule.instruction)->form !=
          Instruction::Form::Mfma;
  bool peels = steps == 1 || (steps <= kMostStepsToPeel && hasRoom);
  Int last = peels ? begin + (steps - 1) * strideK : end;
  Carried state = start(begin, /*isOneStep=*/steps == 1);
  if (steps > 1)
    loop(begin, last, state);
  if (peels)
    step(last, state, /*isLast=*/true);
  // Loads past the end still write zeros, which must not land on another tile.
  if (async && steps > 1)
    amdgpu::MemoryCounterWaitOp::create(b, /*load=*/b.getI32IntegerAttr(0),
                                        /*store=*/nullptr, /*ds=*/nullptr,
                                        /*exp=*/nullptr, /*tensor=*/nullptr);
  return state.sums;
}

Values nnmlir::emitWovenLoop(GpuKernel &kernel, const WavePlan &plan,
                             const WaveMma &mma,
                             std::array<const ThreadCopy *, 2> copies,
                             const Int &begin, const Int &end) {
  return WovenLoop(kernel, plan, mma, copies).emit(begin, end);
}

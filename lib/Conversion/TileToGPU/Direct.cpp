//===- Direct.cpp - tile.direct by threads --------------------------------===//
//
// See DirectPlan.h for the idea.
//
//===----------------------------------------------------------------------===//

#include "Lowerings.h"
#include "ThreadBlock.h"
#include "Utils/Words.h"

using namespace mlir;
using namespace nnmlir;

static constexpr size_t kGroups = SlabPlan::kGroups;

namespace {

class DirectKernel {
public:
  DirectKernel(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);
  void emit();

private:
  Int blocksAlong(size_t axis) const {
    return ceilDiv(thread.extent(axis), block[axis]);
  }
  Values reduce(const Int &first, int64_t takers, ValueRange initial);
  Values reduceSlabs(const Int &firstGroup, const Int &part, const Int &sharer);
  std::pair<Int, Int> locateSlab();
  void emitSlab();
  void emitSlabSums(const Int &sharer, const Int &column);
  Values addShares(ValueRange sums, const Int &sharer, const Int &column);

  GpuKernel &kernel;
  Emitter &emitter;
  const DirectPlan &plan;
  tile::DirectOp op;
  const std::vector<int64_t> &block;
  std::vector<size_t> reduced;
  ThreadBlock thread;
  /// Where the thread's block starts. A thread with none multiplies another's,
  /// and stores nothing.
  ViewAccess::Coordinates start;
};

} // namespace

DirectKernel::DirectKernel(GpuKernel &kernel, const KernelPlan &kernelPlan,
                           tile::DirectOp op)
    : kernel(kernel), emitter(kernel.b),
      plan(std::get<DirectPlan>(kernelPlan.details)), op(op),
      block(kernel.schedule.block),
      reduced(kernelPlan.a.axesOf(AxisRole::GemmK)),
      thread(kernel, kernelPlan, op), start(kernelPlan.c.axes.size()) {
  if (plan.slabs)
    std::erase(reduced, plan.slabs->images);
}

/// Sums one thread's turns at the blocks of the reduction.
Values DirectKernel::reduce(const Int &first, int64_t takers,
                            ValueRange initial) {
  SmallVector<Divisor> divisors;
  Int steps = 1;
  for (size_t axis : reduced) {
    divisors.emplace_back(kernel, blocksAlong(axis));
    steps = steps * blocksAlong(axis);
  }
  auto add = [&](Int step, ValueRange sums) {
    ViewAccess::Coordinates own = start;
    for (size_t i = reduced.size(); i-- > 0;) {
      Int digit = step;
      if (i > 0)
        std::tie(step, digit) = divisors[i].divide(step);
      own[reduced[i]] = digit * block[reduced[i]];
    }
    return plan.slide ? slideBlock(thread, own, /*active=*/true, sums)
                      : thread.multiplyAt(own, sums);
  };
  return steps.is(1) && takers == 1
             ? add(0, initial)
             : forLoop(emitter, first, steps, takers, initial, add);
}

/// The workgroup's first group, and its image or its part.
std::pair<Int, Int> DirectKernel::locateSlab() {
  Int slabs = ceilDiv(thread.extent(kGroups), kernel.schedule.slab),
      workgroup = kernel.index(op.getWorkgroup());
  return {workgroup % slabs * kernel.schedule.slab, workgroup / slabs};
}

/// The parts take turns at the images, and the sharers at the blocks of each.
Values DirectKernel::reduceSlabs(const Int &firstGroup, const Int &part,
                                 const Int &sharer) {
  const Schedule &schedule = kernel.schedule;
  std::optional<size_t> images = plan.slabs->images;
  auto add = [&](Int image, ValueRange sums) {
    ViewAccess::Coordinates first(start.size());
    first[kGroups] = firstGroup;
    if (images)
      first[*images] = start[*images] = image;
    for (size_t view : {0, 1})
      thread.useSlab(view, first).fill();
    Slab::awaitFills(kernel);
    Values after =
        ifThen(emitter, within(start[kGroups], thread.extent(kGroups)), sums,
               [&] { return reduce(sharer, schedule.sharers, sums); });
    kernel.barrier();
    return after;
  };
  Values sums = forLoop(emitter, part, images ? thread.extent(*images) : 1,
                        schedule.splits, thread.zeros(), add);
  if (images)
    start[*images] = 0;
  return sums;
}

/// The threads take turns at the blocks of the result's slab.
void DirectKernel::emitSlab() {
  auto [firstGroup, image] = locateSlab();
  start[kGroups] = firstGroup;
  if (plan.slabs->images)
    start[*plan.slabs->images] = image;
  thread.useSlab(0, start).fill();
  const Slab &result = thread.useSlab(2, start);
  Slab::awaitFills(kernel);

  std::vector<size_t> digits = plan.digits;
  std::erase(digits, kGroups);
  std::erase(digits, plan.slabs->images);
  Int count =
      ceilDiv(min(thread.extent(kGroups) - firstGroup, kernel.schedule.slab),
              block[kGroups]);
  for (size_t axis : digits)
    count = count * blocksAlong(axis);
  Int own(emitter, gpu::ThreadIdOp::create(emitter, gpu::Dimension::x));
  forEach(emitter, own, count, plan.threads, [&](Int number) {
    for (size_t axis : digits) {
      start[axis] = number % blocksAlong(axis) * block[axis];
      number = number / blocksAlong(axis);
    }
    start[kGroups] = firstGroup + number * block[kGroups];
    Values sums = reduce(0, 1, thread.zeros());
    ThreadBlock::Results results = thread.prepare(start, /*active=*/true);
    thread.store(results, sums);
  });
  kernel.barrier();
  result.drain();
}

/// The upper half of the sharers hands its sums to the lower, until only the
/// first is left. `column` numbers their block in the workgroup.
Values DirectKernel::addShares(ValueRange sums, const Int &sharer,
                               const Int &column) {
  int64_t sharers = kernel.schedule.sharers, columns = plan.threads / sharers;
  auto level = [&](Int number, ValueRange own) {
    Int half = Int(sharers / 2) >> number, rank = sharer & (half - 1),
        slot =
            plan.sharersAdjoin ? column * half + rank : rank * columns + column;
    auto offsetOf = [&](size_t sum) {
      return slot * 4 + static_cast<int64_t>(sum) * plan.threads / 2 * 4;
    };
    ifThen(emitter, within(sharer - half, half), [&] {
      for (auto [i, sum] : llvm::enumerate(own))
        kernel.storeShared(sum, offsetOf(i));
    });
    kernel.barrier();
    Values totals = ifThen(emitter, within(sharer, half), own, [&] {
      Values added;
      for (auto [i, sum] : llvm::enumerate(own))
        added.push_back(addSums(emitter, sum,
                                kernel.loadShared(sum.getType(), offsetOf(i))));
      return added;
    });
    kernel.barrier();
    return totals;
  };
  return sharers == 1 ? Values(sums)
                      : forLoop(emitter, 0, log2Exact(sharers), 1, sums, level);
}

/// A thread has the whole result of one block of its workgroup's groups.
void DirectKernel::emitSlabSums(const Int &sharer, const Int &column) {
  auto [firstGroup, part] = locateSlab();
  start[kGroups] = firstGroup + column * block[kGroups];
  if (kernel.schedule.splits > 1)
    start.back() = part;
  Values sums =
      addShares(reduceSlabs(firstGroup, part, sharer), sharer, column);
  ThreadBlock::Results results = thread.prepare(
      start, equal(sharer, 0) & within(start[kGroups], thread.extent(kGroups)));
  thread.store(results, sums);
}

void DirectKernel::emit() {
  if (plan.slabs && !plan.slabs->sumsImages())
    return emitSlab();
  int64_t parts = kernel.schedule.splits, sharers = kernel.schedule.sharers,
          columns = plan.threads / sharers;
  Int column(emitter, gpu::ThreadIdOp::create(emitter, gpu::Dimension::x)),
      sharer;
  if (sharers > 1)
    std::tie(sharer, column) =
        plan.sharersAdjoin ? std::pair(column % sharers, column / sharers)
                           : std::pair(column / columns, column % columns);
  if (plan.slabs)
    return emitSlabSums(sharer, column);
  Int number = kernel.index(op.getWorkgroup()) * columns + column, part;
  for (size_t axis : plan.digits) {
    Int digit;
    std::tie(number, digit) =
        Divisor(kernel, axis == DirectPlan::kPart ? parts : blocksAlong(axis))
            .divide(number);
    if (axis == DirectPlan::kPart)
      part = start.back() = digit;
    else
      start[axis] = digit * block[axis];
  }
  Bool active = equal(number, 0) & equal(sharer, 0);
  if (plan.slide && !plan.slide->reduces) {
    slideBlock(thread, start, active, {});
    return;
  }
  Values sums = addShares(
      reduce(part * sharers + sharer, parts * sharers, thread.zeros()), sharer,
      column);
  ThreadBlock::Results results = thread.prepare(start, active);
  thread.store(results, sums);
}

void nnmlir::lowerDirect(GpuKernel &kernel, const KernelPlan &plan,
                         tile::DirectOp op) {
  kernel.emitBody(op, {}, [&](ValueRange) {
    DirectKernel(kernel, plan, op).emit();
    return Values();
  });
}

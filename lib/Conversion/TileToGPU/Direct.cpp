//===- Direct.cpp - tile.direct by threads --------------------------------===//
//
// See DirectPlan.h for the idea.
//
//===----------------------------------------------------------------------===//

#include "Epilogue.h"
#include "Lowerings.h"
#include "Utils/Words.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <map>
#include <numeric>

using namespace mlir;
using namespace nnmlir;

namespace {

/// A point of a block, or the indices that it adds to a view's dimensions.
using Offsets = std::vector<int64_t>;

/// One view's elements within the block that starts at some coordinates.
class BlockView {
public:
  BlockView(const ViewAccess &access, const BlockAccess &plan,
            const ViewAccess::Coordinates &start, const Bool &active,
            bool written);

  Offsets offsetsOf(const Offsets &point) const;
  Bool contains(const Offsets &offsets) const;
  /// The element as an f32 or i32. Each vector is loaded once.
  Value read(const Offsets &offsets);
  void write(const Offsets &offsets, Value packed, const Bool &wanted) const;

private:
  Bool isInside(size_t dim, int64_t offset) const;
  ByteOffset offsetBytes(const Offsets &offsets) const;

  Emitter &b;
  const View &view;
  const BlockAccess &plan;
  Type type;
  Bool active;
  GlobalMemory memory;
  SmallVector<Int> indices, extents, strideBytes;
  std::vector<std::optional<BlockStarts>> starts;
  Int startBytes;
  std::map<Offsets, Values> loaded;
};

class DirectKernel {
public:
  DirectKernel(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);
  void emit();

private:
  Int blocksAlong(size_t axis) const {
    return ceilDiv(a.extent(axis), block[axis]);
  }
  std::vector<Offsets> points(bool reducing) const;
  Values multiplyBlock(ValueRange initial);
  SmallVector<Values> readFused(ArrayRef<Offsets> results);
  void store(ValueRange sums);
  Values addShares(ValueRange sums, const Int &sharer, const Int &column);

  GpuKernel &kernel;
  Emitter &emitter;
  const DirectPlan &plan;
  tile::DirectOp op;
  const std::vector<int64_t> &block;
  ViewAccess a, b, c;
  /// Where the thread's block starts, and whether it has one. A thread with
  /// none multiplies another's, and stores nothing.
  ViewAccess::Coordinates start;
  Bool active;
};

} // namespace

BlockView::BlockView(const ViewAccess &access, const BlockAccess &plan,
                     const ViewAccess::Coordinates &start, const Bool &active,
                     bool written)
    : b(access.kernel.b), view(access.view), plan(plan),
      type(tile::ViewOp(access.op).getType().getElementType()), active(active),
      memory(access.kernel, access.op, written, {}) {
  for (const ViewDim &dim : view.dims) {
    indices.push_back(ViewAccess::indexOf(dim, start));
    extents.push_back(access.size(dim.extent));
    starts.push_back(findStarts(view, dim, access.kernel.schedule.block));
    strideBytes.push_back(access.size(dim.stride) * byteWidth(view.type));
    startBytes = startBytes + indices.back() * strideBytes.back();
  }
}

Offsets BlockView::offsetsOf(const Offsets &point) const {
  Offsets offsets;
  for (const ViewDim &dim : view.dims)
    offsets.push_back(std::inner_product(point.begin(), point.end(),
                                         dim.coefficients.begin(), int64_t{0}));
  return offsets;
}

/// The middle of a window is inside for every block. The checks that remain are
/// put in terms of where blocks can start, which makes most of them the same.
Bool BlockView::isInside(size_t dim, int64_t offset) const {
  const std::optional<BlockStarts> &known = starts[dim];
  if (!known)
    return within(indices[dim] + offset, extents[dim]);
  int64_t origin = view.dims[dim].offset;
  auto firstReaching = [&](int64_t index) {
    int64_t distance =
        std::clamp<int64_t>(index - origin - offset - known->lowest, 0,
                            known->highest - known->lowest + 1);
    return known->lowest + ceilDiv(distance, known->step) * known->step;
  };
  int64_t begin = firstReaching(0),
          end = firstReaching(view.dims[dim].extent.factor);
  if (begin == end)
    return false;
  if (begin == known->lowest && end > known->highest)
    return true;
  return within(indices[dim] - (origin + begin), end - begin);
}

Bool BlockView::contains(const Offsets &offsets) const {
  Bool valid;
  for (auto [i, offset] : llvm::enumerate(offsets))
    if (plan.checked[i])
      valid = valid & isInside(i, offset);
  return valid;
}

ByteOffset BlockView::offsetBytes(const Offsets &offsets) const {
  Int bytes;
  for (auto [offset, stride] : llvm::zip(offsets, strideBytes))
    bytes = bytes + stride * offset;
  return ByteOffset{startBytes} + ByteOffset::of(bytes);
}

Value BlockView::read(const Offsets &offsets) {
  Offsets first = offsets;
  int64_t place = plan.vector == 1
                      ? 0
                      : offsets[plan.vectorDim] & (plan.vector - 1),
          bytes = byteWidth(view.type);
  if (place != 0)
    first[plan.vectorDim] -= place;
  Values &elements = loaded[first];
  if (elements.empty()) {
    Values words =
        toWords(b, memory.load(plan.vector * bytes,
                               {offsetBytes(first), active, contains(first)}));
    for (int64_t i = 0; i < plan.vector; ++i) {
      Value element = unpackElement(b, words, i, type);
      if (type.isInteger(8))
        element = arith::ExtSIOp::create(b, b.getI32Type(), element);
      elements.push_back(element);
    }
  }
  return elements[place];
}

void BlockView::write(const Offsets &offsets, Value packed,
                      const Bool &wanted) const {
  memory.store(packed,
               {offsetBytes(offsets), active, wanted & contains(offsets)});
}

DirectKernel::DirectKernel(GpuKernel &kernel, const KernelPlan &kernelPlan,
                           tile::DirectOp op)
    : kernel(kernel), emitter(kernel.b),
      plan(std::get<DirectPlan>(kernelPlan.details)), op(op),
      block(kernel.schedule.block),
      a(kernel, op.getA().getDefiningOp<tile::ViewOp>(), kernelPlan.a),
      b(kernel, op.getB().getDefiningOp<tile::ViewOp>(), kernelPlan.b),
      c(kernel, op.getC().getDefiningOp<tile::ViewOp>(), kernelPlan.c),
      start(kernelPlan.c.axes.size()) {}

/// The points of the block along the reduction's axes, or along the others.
std::vector<Offsets> DirectKernel::points(bool reducing) const {
  std::vector<Offsets> all = {Offsets(block.size())};
  for (size_t axis = 0; axis < block.size(); ++axis) {
    if ((a.view.axes[axis].role == AxisRole::GemmK) != reducing)
      continue;
    for (Offsets point : std::exchange(all, {}))
      for (point[axis] = 0; point[axis] < block[axis]; ++point[axis])
        all.push_back(point);
  }
  return all;
}

Values DirectKernel::multiplyBlock(ValueRange initial) {
  BlockView left(a, plan.accesses[0], start, /*active=*/true,
                 /*written=*/false);
  BlockView right(b, plan.accesses[1], start, /*active=*/true,
                  /*written=*/false);
  struct Term {
    Offsets left, right;
    size_t sum;
  };
  // Going by the operand with more elements lets each of those die at once.
  std::multimap<Offsets, Term> terms;
  bool byLeft = plan.accesses[0].count * plan.accesses[0].vector >=
                plan.accesses[1].count * plan.accesses[1].vector;
  std::vector<Offsets> results = points(/*reducing=*/false);
  for (const Offsets &step : points(/*reducing=*/true))
    for (auto [sum, result] : llvm::enumerate(results)) {
      Offsets point = step;
      std::ranges::transform(step, result, point.begin(), std::plus());
      Term term{left.offsetsOf(point), right.offsetsOf(point), sum};
      if (!op.getMasked() || !right.contains(term.right).is(false))
        terms.emplace(byLeft ? term.left : term.right, term);
    }

  // All the loads start before the first product waits for one.
  for (const auto &[key, term] : terms) {
    left.read(term.left);
    right.read(term.right);
  }
  Values sums = initial;
  for (const auto &[key, term] : terms) {
    Value x = left.read(term.left), y = right.read(term.right),
          &sum = sums[term.sum];
    if (x.getType().isInteger()) {
      sum = arith::AddIOp::create(emitter, sum,
                                  arith::MulIOp::create(emitter, x, y));
      continue;
    }
    Value next = LLVM::FMAOp::create(emitter, x, y, sum);
    Bool counts = op.getMasked() ? right.contains(term.right) : true;
    sum = counts.is(true) ? next
                          : arith::SelectOp::create(
                                emitter, counts.value(emitter), next, sum);
  }
  return sums;
}

/// For each result, an element of each of the epilogue's views.
SmallVector<Values> DirectKernel::readFused(ArrayRef<Offsets> results) {
  SmallVector<Values> elements(results.size());
  for (Value value : op.getEpilogueViews()) {
    auto viewOp = value.getDefiningOp<tile::ViewOp>();
    tile::Symbols symbols;
    View view = *tile::readView(viewOp, symbols);
    BlockAccess access = planAccess(view, axisVectors(view), block);
    BlockView fused(ViewAccess(kernel, viewOp, view), access, start, active,
                    /*written=*/false);
    for (auto [point, own] : llvm::zip(results, elements)) {
      own.push_back(fused.read(fused.offsetsOf(point)));
      if (view.type == ElementType::I8)
        own.back() =
            arith::TruncIOp::create(emitter, emitter.getI8Type(), own.back());
    }
  }
  return elements;
}

void DirectKernel::store(ValueRange sums) {
  const BlockAccess &access = plan.accesses[2];
  BlockView result(c, access, start, active, /*written=*/true);
  std::vector<Offsets> results = points(/*reducing=*/false);
  std::map<Offsets, Value> sumAt;
  ThreadEpilogue epilogue(kernel, op, op.getC().getType().getElementType());
  SmallVector<Values> fused = readFused(results);
  for (auto [point, sum, elements] : llvm::zip(results, sums, fused))
    sumAt[result.offsetsOf(point)] = epilogue.apply(sum, elements);
  for (const Offsets &point : results) {
    Offsets offsets = result.offsetsOf(point);
    if (access.vector > 1 && offsets[access.vectorDim] % access.vector != 0)
      continue;
    Values run = {sumAt.at(offsets)};
    for (Offsets next = offsets; std::ssize(run) < access.vector;) {
      ++next[access.vectorDim];
      run.push_back(sumAt.at(next));
    }
    // Past its axis's end, a point can still lie within the tensor.
    Bool wanted;
    for (size_t axis = 0; axis < block.size(); ++axis)
      if (point[axis] > 0 && overhangs(a.view.axes[axis], block[axis]))
        wanted = wanted & within(start[axis] + point[axis], a.extent(axis));
    result.write(offsets, epilogue.pack(run), wanted);
  }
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

void DirectKernel::emit() {
  int64_t parts = kernel.schedule.splits, sharers = kernel.schedule.sharers,
          columns = plan.threads / sharers;
  Int column(emitter, gpu::ThreadIdOp::create(emitter, gpu::Dimension::x)),
      sharer;
  if (sharers > 1)
    std::tie(sharer, column) =
        plan.sharersAdjoin ? std::pair(column % sharers, column / sharers)
                           : std::pair(column / columns, column % columns);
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
  active = equal(number, 0) & equal(sharer, 0);

  std::vector<size_t> reduced = a.view.axesOf(AxisRole::GemmK);
  SmallVector<Divisor> divisors;
  Int steps = 1;
  for (size_t axis : reduced) {
    divisors.emplace_back(kernel, blocksAlong(axis));
    steps = steps * blocksAlong(axis);
  }
  Type sumType = isInteger(a.view.type) ? Type(emitter.getI32Type())
                                        : emitter.getF32Type();
  Values zeros(plan.sums, arith::ConstantOp::create(
                              emitter, emitter.getZeroAttr(sumType)));
  if (steps.is(1) && parts * sharers == 1)
    return store(multiplyBlock(zeros));
  Values sums =
      forLoop(emitter, part * sharers + sharer, steps, parts * sharers, zeros,
              [&](Int step, ValueRange carried) {
                for (size_t i = reduced.size(); i-- > 0;) {
                  Int digit = step;
                  if (i > 0)
                    std::tie(step, digit) = divisors[i].divide(step);
                  start[reduced[i]] = digit * block[reduced[i]];
                }
                return multiplyBlock(carried);
              });
  for (size_t axis : reduced)
    start[axis] = 0;
  store(addShares(sums, sharer, column));
}

void nnmlir::lowerDirect(GpuKernel &kernel, const KernelPlan &plan,
                         tile::DirectOp op) {
  kernel.emitBody(op, {}, [&](ValueRange) {
    DirectKernel(kernel, plan, op).emit();
    return Values();
  });
}

//===- ThreadBlock.cpp - The products and stores of one block -------------===//

#include "ThreadBlock.h"
#include "Epilogue.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace nnmlir;

ThreadBlock::ThreadBlock(GpuKernel &kernel, const KernelPlan &kernelPlan,
                         tile::DirectOp op)
    : kernel(kernel), plan(std::get<DirectPlan>(kernelPlan.details)), op(op),
      views{ViewAccess(kernel, op.getA(), kernelPlan.a),
            ViewAccess(kernel, op.getB(), kernelPlan.b),
            ViewAccess(kernel, op.getC(), kernelPlan.c)},
      resultPoints(points(/*reducing=*/false)), terms(plan.depth()) {
  for (Value value : op.getEpilogueViews())
    fused.emplace_back(value, [&](const View &view) {
      return planAccess(view, kernel.schedule, /*written=*/false);
    });
  findTerms();
}

/// The points of the block along the reduction's axes, or along the others.
std::vector<Offsets> ThreadBlock::points(bool reducing) const {
  const Schedule &schedule = kernel.schedule;
  std::vector<Offsets> all = {Offsets(schedule.block.size())};
  for (size_t axis = 0; axis < schedule.block.size(); ++axis) {
    if ((views[0].view.axes[axis].role == AxisRole::GemmK) != reducing)
      continue;
    int64_t size = pointsAlong(views[0].view, schedule, axis);
    for (Offsets point : std::exchange(all, {}))
      for (point[axis] = 0; point[axis] < size; ++point[axis])
        all.push_back(point);
  }
  return all;
}

void ThreadBlock::findTerms() {
  struct Found {
    std::array<Offsets, 2> offsets;
    Offsets mask;
    size_t sum;
    int64_t lag;
  };
  // Going by the operand with more elements lets each of those die at once.
  size_t leading = plan.accesses[0].elements < plan.accesses[1].elements;
  if (plan.slide)
    leading = plan.slide->windowed;
  std::multimap<Offsets, Found> found;
  BlockView right =
      viewAt(1, ViewAccess::Coordinates(views[2].view.axes.size()));
  for (const Offsets &step : points(/*reducing=*/true))
    for (auto [sum, result] : llvm::enumerate(resultPoints)) {
      Offsets point = step;
      std::ranges::transform(step, result, point.begin(), std::plus());
      Found term{
          {offsetsOf(views[0].view, point), offsetsOf(views[1].view, point)},
          {},
          sum,
          0};
      if (plan.slide) {
        term.lag = plan.slide->lagOf(term.offsets[leading]);
        point[plan.slide->axis] = -term.lag;
        term.offsets[leading] = offsetsOf(views[leading].view, point);
      }
      term.mask = offsetsOf(views[1].view, point);
      if (!op.getMasked() || !right.excludes(term.mask))
        found.emplace(term.offsets[leading], term);
    }

  std::array<std::map<Offsets, size_t>, 2> positions;
  for (const Found &term : llvm::make_second_range(found)) {
    Term &added = terms[term.lag].emplace_back(Term{{}, term.sum, term.mask});
    for (size_t i : {0, 1}) {
      auto [entry, isNew] =
          positions[i].try_emplace(term.offsets[i], elements[i].size());
      if (isNew)
        elements[i].push_back(term.offsets[i]);
      added.factors[i] = entry->second;
    }
  }
}

Values ThreadBlock::zeros() const {
  Emitter &b = kernel.b;
  Type type =
      isInteger(views[0].view.type) ? Type(b.getI32Type()) : b.getF32Type();
  return Values(resultPoints.size(),
                arith::ConstantOp::create(b, b.getZeroAttr(type)));
}

Values ThreadBlock::unpack(size_t operand, BlockView &view) const {
  return llvm::map_to_vector(elements[operand], [&](const Offsets &offsets) {
    return view.read(offsets);
  });
}

Values ThreadBlock::multiply(int64_t lag, const Factors &factors,
                             const BlockView &right, ValueRange initial) const {
  Emitter &b = kernel.b;
  bool masked = tile::DirectOp(op).getMasked();
  Values sums = initial;
  for (const Term &term : terms[lag]) {
    Value x = factors[0][term.factors[0]], y = factors[1][term.factors[1]],
          &sum = sums[term.sum];
    if (x.getType().isInteger()) {
      sum = arith::AddIOp::create(b, sum, arith::MulIOp::create(b, x, y));
      continue;
    }
    Value next = LLVM::FMAOp::create(b, x, y, sum);
    Bool counts = masked ? right.contains(term.mask) : true;
    sum = counts.is(true)
              ? next
              : arith::SelectOp::create(b, counts.value(b), next, sum);
  }
  return sums;
}

Values ThreadBlock::multiplyAt(const ViewAccess::Coordinates &start,
                               ValueRange sums) const {
  std::array operands = {viewAt(0, start), viewAt(1, start)};
  // All the loads start before the first product waits for one.
  for (const Term &term : terms[0])
    for (size_t i : {0, 1})
      operands[i].request(elements[i][term.factors[i]]);
  return multiply(0, {unpack(0, operands[0]), unpack(1, operands[1])},
                  operands[1], sums);
}

ThreadBlock::Results ThreadBlock::prepare(const ViewAccess::Coordinates &start,
                                          const Bool &active) const {
  Results results{start, active, {}};
  for (const FusedView &operand : fused) {
    BlockView &view =
        results.fused.emplace_back(operand.at(kernel, start, active));
    for (const Offsets &point : resultPoints)
      view.request(offsetsOf(operand.view, point));
  }
  return results;
}

void ThreadBlock::store(Results &results, ValueRange sums) const {
  const View &view = views[2].view;
  BlockView target = viewAt(2, results.start, results.active);
  tile::DirectOp direct = op;
  ThreadEpilogue epilogue(kernel, direct,
                          direct.getC().getType().getElementType());
  std::map<Offsets, Values> runs;
  for (auto [point, sum] : llvm::zip(resultPoints, sums)) {
    Values others;
    for (auto [operand, source] : llvm::zip(fused, results.fused))
      others.push_back(source.readForEpilogue(offsetsOf(operand.view, point)));
    BlockView::Slot slot = target.locate(offsetsOf(view, point));
    runs.try_emplace(slot.first, slot.width).first->second[slot.place] =
        epilogue.apply(sum, others);
  }
  for (const Offsets &point : resultPoints) {
    Offsets offsets = offsetsOf(view, point);
    if (target.locate(offsets).place != 0 || target.excludes(offsets))
      continue;
    // Past its axis's end, a point can still lie within the tensor.
    Bool wanted;
    for (auto [axis, offset] : llvm::enumerate(point))
      if (offset > 0 &&
          overhangs(view.axes[axis], pointsAlong(view, kernel.schedule, axis)))
        wanted = wanted & within(results.start[axis] + offset, extent(axis));
    target.write(offsets, epilogue.pack(runs.at(offsets)), wanted);
  }
}

//===- Slide.cpp - A block that walks along an axis -----------------------===//
//
// See SlidePlan in DirectPlan.h for the idea.
//
//===----------------------------------------------------------------------===//

#include "ThreadBlock.h"

using namespace mlir;
using namespace nnmlir;

namespace {

class Slide {
public:
  Slide(const ThreadBlock &block, const ViewAccess::Coordinates &start,
        const Bool &active);
  Values emit(ValueRange sums);

private:
  /// What one step hands to the next.
  struct State {
    /// Only along a reduction.
    Values sums;
    /// By age: along a reduction, rows of the operand with no window, and
    /// otherwise rows of unfinished sums.
    SmallVector<Values> rows;
    /// The words that the coming steps have loaded.
    SmallVector<Values> loads;

    Values flatten() const;
    void assign(ValueRange values);
  };

  ViewAccess::Coordinates at(const Int &row) const;
  Values fetch(const Int &step) const;
  void advance(const Int &step, State &state, Values &loads);
  void addToSums(const Int &step, State &state, const BlockView &right);
  void addToRows(const Int &step, State &state, const BlockView &right);

  const ThreadBlock &block;
  Emitter &b;
  const SlidePlan &plan;
  ViewAccess::Coordinates start;
  Bool active;
  /// The rows of this block.
  Int count;
  /// The operands that each step loads.
  SmallVector<size_t, 2> moving;
  ThreadBlock::Factors factors;
};

} // namespace

Values Slide::State::flatten() const {
  Values values = sums;
  for (const Values &part : llvm::concat<const Values>(rows, loads))
    values.append(part);
  return values;
}

void Slide::State::assign(ValueRange values) {
  for (Values &part :
       llvm::concat<Values>(MutableArrayRef<Values>(sums), rows, loads)) {
    part = values.take_front(part.size());
    values = values.drop_front(part.size());
  }
}

Slide::Slide(const ThreadBlock &block, const ViewAccess::Coordinates &start,
             const Bool &active)
    : block(block), b(block.kernel.b), plan(*block.plan.slide), start(start),
      active(active), count(block.kernel.schedule.block[plan.axis]),
      moving{plan.windowed} {
  Int extent = block.extent(plan.axis);
  if (!extent.constant() || !(extent % count).is(0))
    count = min(count, extent - start[plan.axis]);
  if (plan.reduces)
    moving.push_back(plan.other());
}

ViewAccess::Coordinates Slide::at(const Int &row) const {
  ViewAccess::Coordinates moved = start;
  moved[plan.axis] = moved[plan.axis] + row;
  return moved;
}

Values Slide::fetch(const Int &step) const {
  Values words;
  for (size_t i : moving) {
    Int steps = i == plan.windowed ? count + (plan.depth - 1) : count;
    words.append(
        block.viewAt(i, at(step), less(step, steps)).fetch(block.elements[i]));
  }
  return words;
}

/// A lag whose row is not in the block is skipped, and not multiplied by zeros.
/// That saves the time, and keeps a NaN from taps that never meet it.
void Slide::addToSums(const Int &step, State &state, const BlockView &right) {
  state.rows.insert(state.rows.begin(), factors[plan.other()]);
  for (int64_t lag = plan.depth; lag-- > 0;) {
    factors[plan.other()] = state.rows[lag];
    state.sums = ifThen(b, within(step - lag, count), state.sums, [&] {
      return block.multiply(lag, factors, right, state.sums);
    });
  }
  state.rows.pop_back();
}

/// The oldest row goes first. Each row's first products then move it to the
/// registers that the one before has just left, at no cost.
void Slide::addToRows(const Int &step, State &state, const BlockView &right) {
  auto add = [&](int64_t lag) {
    return block.multiply(lag, factors, right,
                          lag > 0 ? state.rows[lag - 1] : block.zeros());
  };
  int64_t last = plan.depth - 1;
  Bool finishes = within(step - last, count);
  ThreadBlock::Results results =
      block.prepare(at(step - last), active & finishes);
  ifThen(b, finishes, [&] {
    results.active = active;
    block.store(results, add(last));
  });
  for (int64_t lag = last; lag-- > 0;)
    state.rows[lag] = ifThen(b, within(step - lag, count), state.rows[lag],
                             [&] { return add(lag); });
}

void Slide::advance(const Int &step, State &state, Values &loads) {
  ValueRange words = loads;
  for (size_t i : moving) {
    BlockView view = block.viewAt(i, at(step));
    view.adopt(block.elements[i], words);
    factors[i] = block.unpack(i, view);
  }
  loads = fetch(step + std::ssize(state.loads));
  BlockView right = block.viewAt(1, at(step));
  plan.reduces ? addToSums(step, state, right) : addToRows(step, state, right);
}

/// The loop is unrolled by the steps in flight, since a register cannot be
/// renamed while it waits for a load.
Values Slide::emit(ValueRange sums) {
  State state{sums, {}, {}};
  for (int64_t step = 0; step < block.kernel.schedule.stages - 1; ++step)
    state.loads.push_back(fetch(step));
  Values row = block.zeros();
  if (plan.reduces) {
    row.assign(block.elements[plan.other()].size(), row.front());
  } else {
    BlockView kept = block.viewAt(plan.other(), start);
    kept.fetch(block.elements[plan.other()]);
    factors[plan.other()] = block.unpack(plan.other(), kept);
  }
  state.rows.assign(plan.depth - 1, row);
  state.assign(forLoop(b, 0, count + (plan.depth - 1), std::ssize(state.loads),
                       state.flatten(), [&](Int first, ValueRange carried) {
                         state.assign(carried);
                         for (auto [i, loads] : llvm::enumerate(state.loads))
                           advance(first + static_cast<int64_t>(i), state,
                                   loads);
                         return state.flatten();
                       }));
  return state.sums;
}

Values nnmlir::slideBlock(const ThreadBlock &block,
                          const ViewAccess::Coordinates &start,
                          const Bool &active, ValueRange sums) {
  return Slide(block, start, active).emit(sums);
}

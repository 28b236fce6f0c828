//===- DiagonalTaps.cpp - A weight gradient by diagonals ------------------===//

#include "DiagonalKernel.h"
#include "nn-mlir/Dialect/Utils/FloatExpr.h"

using namespace mlir;
using namespace nnmlir;

/// A lane's sums of one product, and its words of B.
static constexpr int64_t kSums = 4, kWords = 2;
static constexpr int64_t kSetPixels = 16;

namespace {
class DiagonalTaps {
public:
  explicit DiagonalTaps(const DiagonalKernel &diagonals)
      : diagonals(diagonals), kernel(diagonals.kernel), b(diagonals.b),
        plan(diagonals.plan), products(plan.sides[kRows].taps * plan.pairs()) {}
  void emit();

private:
  Int bytesToSum(const Int &sharer, const Int &tap) const {
    return (sharer * (plan.sides[kChannels].size * plan.taps()) + tap) * 4;
  }
  Values readTaps(const Int &rowBytes, int64_t set, int64_t pair) const;
  void multiply(const DiagonalKernel::Step &step, Values &state) const;
  void writeDiagonals(ValueRange sums) const;
  Value multiplyScalars(const ViewAccess::Coordinates &tap) const;

  const DiagonalKernel &diagonals;
  GpuKernel &kernel;
  Emitter &b;
  const DiagonalPlan &plan;
  int64_t products;
};
} // namespace

/// A's registers go from one tap to the next, and then to the later pixels. An
/// odd tap is a pair to itself.
Values DiagonalTaps::readTaps(const Int &rowBytes, int64_t set,
                              int64_t pair) const {
  const TileSide &columns = plan.sides[kColumns];
  Int pixel = kernel.lane / 16 * 8 + kernel.lane % 8 + set * kSetPixels,
      rank = min(kernel.lane / 8 % 2 + 2 * pair, columns.taps - 1);
  return loadMatrices(
      b,
      kernel.sharedPointer(diagonals.windowBytes(pixel, rank * columns.gap()) +
                           rowBytes),
      4, /*transposed=*/true);
}

/// The state has the sums, and then each turn's gradient.
void DiagonalTaps::multiply(const DiagonalKernel::Step &step,
                            Values &state) const {
  auto gradientOf = [&](int64_t lag, int64_t set) {
    return MutableArrayRef(state).slice(
        products * kSums + (step.turnOf(lag) * plan.sets + set) * kWords,
        kWords);
  };
  for (int64_t set = 0; set < plan.sets; ++set) {
    Int own = diagonals.pixelBytes(kernel.lane % kSetPixels + set * kSetPixels);
    llvm::copy(loadMatrices(b,
                            kernel.sharedPointer(
                                step.stageBytes + own +
                                (plan.stageBytes - plan.pixelRow.bytes())),
                            kWords, /*transposed=*/true),
               gradientOf(0, set).begin());
  }
  for (int64_t row = 0; row < plan.sides[kRows].stride; ++row)
    for (int64_t set = 0; set < plan.sets; ++set)
      for (int64_t pair = 0; pair < plan.pairs(); ++pair) {
        Values taps =
            readTaps(step.stageBytes + row * plan.imageRow.bytes(), set, pair);
        diagonals.forEachRank(row, [&](int64_t rank, int64_t lag) {
          auto *own = state.begin() + (rank * plan.pairs() + pair) * kSums;
          llvm::copy(diagonals.multiplier.multiplyWords(
                         taps, gradientOf(lag, set), ArrayRef(own, kSums)),
                     own);
        });
      }
}

/// A lane has one row in each half of a product, and two of its columns.
void DiagonalTaps::writeDiagonals(ValueRange sums) const {
  int64_t across = plan.sides[kColumns].taps;
  Int row = kernel.lane / 4,
      first =
          bytesToSum(diagonals.sharer, (diagonals.channel + row) * plan.taps());
  ifThen(b, equal(row / 2, kernel.lane % 4), [&] {
    for (int64_t tap = 0; tap < plan.taps(); ++tap) {
      int64_t slot = tap / across * plan.pairs() * kSums + tap % across * 2;
      kernel.storeShared(
          choose(equal(row % 2, 0), {b, sums[slot]}, {b, sums[slot + 1]})
              .value(b),
          first + tap * 4);
    }
  });
}

/// Leaves out the pixels that have no gradient. A NaN stays one, so the steps
/// after it are skipped.
Value DiagonalTaps::multiplyScalars(const ViewAccess::Coordinates &tap) const {
  auto read = [&](size_t view, const ViewAccess::Coordinates &point,
                  const Bool &active) {
    Offsets none(diagonals.views[view].view.dims.size());
    return Float(b, diagonals.viewAt(view, point, active).read(none));
  };
  auto addStep = [&](const Int &step, Floats before) {
    PerSide<Int> start = diagonals.startOf(step);
    Int pixels = select(isNaN(before[0]), 0,
                        plan.sides[kImages].size * plan.sides[kColumns].size);
    return fold(b, 0, pixels, 1, before, [&](const Int &number, Floats sum) {
      PerSide<Int> pixel = diagonals.pixelOf(start, number);
      ViewAccess::Coordinates point = tap;
      for (size_t side : {kImages, kRows, kColumns})
        point[plan.sides[side].axis] = pixel[side];
      Bool exists = diagonals.exists(pixel);
      return Floats{fma(read(plan.image, point, exists),
                        read(plan.pixels, point, exists), sum[0])};
    });
  };
  return fold(b, diagonals.begin, diagonals.end, 1, Float(), addStep)[0].value(
      b);
}

void DiagonalTaps::emit() {
  Values state = diagonals.multiplier.zeroSums(products);
  state.append((plan.lag() + 1) * plan.sets * kWords, Int(0).as(b, 32));
  writeDiagonals(diagonals.forEachStep(
      state, [] {},
      [&](const DiagonalKernel::Step &step, Values &now) {
        multiply(step, now);
      }));
  kernel.barrier();
  diagonals.storeTaps([&](const Int &tap,
                          const ViewAccess::Coordinates &point) {
    auto sumOf = [&](int64_t sharer) {
      return Float(b,
                   kernel.loadShared(b.getF32Type(), bytesToSum(sharer, tap)));
    };
    Float sum = sumOf(0);
    for (int64_t sharer = 1; sharer < plan.sharers; ++sharer)
      sum = sum + sumOf(sharer);
    return ifThen(b, isNaN(sum), sum.value(b),
                  [&] { return Values{multiplyScalars(point)}; })[0];
  });
}

void nnmlir::emitDiagonalTaps(const DiagonalKernel &diagonals) {
  DiagonalTaps(diagonals).emit();
}

//===- DiagonalResults.cpp - Forward or data gradient by diagonals --------===//

#include "DiagonalKernel.h"
#include "nn-mlir/Dialect/Utils/FloatExpr.h"

using namespace mlir;
using namespace nnmlir;

/// Of a set: a lane has both channels of a pixel in each half.
static constexpr int64_t kSums = 4;

namespace {
class DiagonalResults {
public:
  explicit DiagonalResults(const DiagonalKernel &diagonals)
      : diagonals(diagonals), kernel(diagonals.kernel), b(diagonals.b),
        plan(diagonals.plan) {}
  void emit();

private:
  Int bytesToTap(const Int &channel, const Int &tap) const {
    return (channel * plan.taps() + tap) * 2 + plan.filterOffset;
  }
  /// The lane's, in a half of the warp's.
  Int pixelOf(int64_t half) const { return kernel.lane + 32 * half; }
  /// Among the warp's.
  static int64_t channelOf(int64_t sum) { return sum / kSums * 2 + sum % 2; }
  PerSide<Int> placeOf(const PerSide<Int> &start, int64_t sum) const;
  Int bufferOf(const Int &step) const {
    return (step & 1) * plan.pixelRow.bytes() + plan.resultOffset;
  }
  Values requestFilter() const;
  void spreadFilter(ValueRange taps);
  void readFused();
  SmallVector<Values> readRuns(const Int &rowBytes,
                               ArrayRef<int64_t> runs) const;
  MutableArrayRef<Value> sumsOf(Values &state, int64_t turn) const {
    return MutableArrayRef(state).slice(turn * plan.sets * kSums,
                                        plan.sets * kSums);
  }
  void multiply(const DiagonalKernel::Step &step, Values &state) const;
  std::array<Value, 2> finish(ValueRange sums) const;
  void repeatByScalars(const Int &step) const;

  const DiagonalKernel &diagonals;
  GpuKernel &kernel;
  Emitter &b;
  const DiagonalPlan &plan;
  /// The lane's words of B: by set, by the filter's row, and by run.
  Values matrices;
  /// For each of the lane's channels, the elements of the epilogue's views.
  SmallVector<Values> fused;
};
} // namespace

PerSide<Int> DiagonalResults::placeOf(const PerSide<Int> &start,
                                      int64_t sum) const {
  PerSide<Int> pixel =
      diagonals.pixelOf(start, diagonals.numberOf(pixelOf(sum / 2 % 2)));
  pixel[kChannels] = pixel[kChannels] + diagonals.channel + channelOf(sum);
  return pixel;
}

/// The thread's share of it.
Values DiagonalResults::requestFilter() const {
  int64_t across = plan.sides[kColumns].taps,
          count = plan.sides[kChannels].size * plan.taps();
  Offsets none(diagonals.views[plan.filter].view.dims.size());
  Values taps;
  for (int64_t first = 0; first < count; first += plan.threads) {
    Int tap = diagonals.thread + first;
    ViewAccess::Coordinates point = diagonals.tapAt(
        tap / plan.taps(), tap % plan.taps() / across, tap % across);
    taps.append(
        diagonals.viewAt(plan.filter, point, less(tap, count)).fetch(none));
  }
  return taps;
}

void DiagonalResults::spreadFilter(ValueRange taps) {
  int64_t count = plan.sides[kChannels].size * plan.taps();
  for (int64_t i = 0; i < std::ssize(taps); ++i) {
    Int tap = diagonals.thread + i * plan.threads;
    ifThen(b, less(tap, count), [&] {
      kernel.storeShared(Int(b, taps[i]).as(b, 16), bytesToTap(0, tap));
    });
  }
  kernel.barrier();
  // A lane's word of B joins a column of a run to one pixel and channel.
  const TileSide &columns = plan.sides[kColumns];
  Int channel = kernel.lane / 4 % 2,
      apart = (kernel.lane % 4 - kernel.lane / 8) * columns.stride;
  for (int64_t set = 0; set < plan.sets; ++set)
    for (int64_t row = 0; row < plan.sides[kRows].taps; ++row)
      for (int64_t run : plan.runs) {
        Int rank = min(max(apart + run, 0) / columns.gap(), columns.taps - 1),
            place = select(equal(rank * columns.gap(), apart + run),
                           Int(1) << channel * 16, 0);
        Value bits = kernel.loadShared(
            b.getI16Type(),
            bytesToTap(diagonals.channel + channel, rank) +
                (2 * set * plan.taps() + row * columns.taps) * 2);
        matrices.push_back((Int(b, toWords(b, bits)[0]) * place).as(b, 32));
      }
}

void DiagonalResults::readFused() {
  for (int64_t channel = 0; channel < plan.warpChannels(); ++channel) {
    Values &elements = fused.emplace_back();
    for (BlockView &view :
         diagonals.fusedAt(diagonals.pointOf({diagonals.firstChannel +
                                              diagonals.channel + channel}),
                           true))
      elements.push_back(view.readForEpilogue(
          Offsets(diagonals.fusedViews[elements.size()].view.dims.size())));
  }
}

/// Gives each set's A.
SmallVector<Values> DiagonalResults::readRuns(const Int &rowBytes,
                                              ArrayRef<int64_t> runs) const {
  // A load's words go to different sets. ptxas would move them again for each
  // product, unless they come from an instruction that it cannot remove.
  Int zero = kernel.wave >> 16;
  SmallVector<Values> windows(plan.sets);
  for (int64_t run : runs)
    for (int64_t half : {0, 1}) {
      Value words = kernel.loadShared(
          rawType(b, 4 * plan.sets),
          diagonals.windowBytes(pixelOf(half), run) + rowBytes);
      for (auto [window, word] : llvm::zip(windows, toWords(b, words)))
        window.push_back((Int(b, word) ^ zero).as(b, 32));
    }
  return windows;
}

void DiagonalResults::multiply(const DiagonalKernel::Step &step,
                               Values &state) const {
  llvm::copy(diagonals.multiplier.zeroSums(plan.sets),
             sumsOf(state, step.turn).begin());
  int64_t runs = std::ssize(plan.runs);
  for (int64_t row = 0; row < plan.sides[kRows].stride; ++row)
    for (int64_t first = 0; first < runs; first += 2) {
      int64_t count = std::min<int64_t>(runs - first, 2);
      SmallVector<Values> windows =
          readRuns(step.stageBytes + row * plan.imageRow.bytes(),
                   ArrayRef(plan.runs).slice(first, count));
      for (int64_t set = 0; set < plan.sets; ++set)
        diagonals.forEachRank(row, [&](int64_t rank, int64_t lag) {
          auto *own = &sumsOf(state, step.turnOf(lag))[set * kSums];
          ArrayRef band = ArrayRef(matrices).slice(
              (set * plan.sides[kRows].taps + rank) * runs + first, count);
          llvm::copy(diagonals.multiplier.multiplyWords(windows[set], band,
                                                        ArrayRef(own, kSums)),
                     own);
        });
    }
}

/// Gives the results of the lane's two pixels.
std::array<Value, 2> DiagonalResults::finish(ValueRange sums) const {
  std::array<Values, 2> halves;
  for (int64_t sum = 0; sum < std::ssize(sums); ++sum)
    halves[sum / 2 % 2].push_back(
        diagonals.epilogue.apply(sums[sum], fused[channelOf(sum)]));
  return {diagonals.epilogue.pack(halves[0]),
          diagonals.epilogue.pack(halves[1])};
}

/// Overwrites the lane's results of a step.
void DiagonalResults::repeatByScalars(const Int &step) const {
  const auto &[channels, images, rows, columns] = plan.sides;
  PerSide<Int> start = diagonals.startOf(step);
  auto add = [&](const Int &tap, Floats sums) {
    Offsets none(diagonals.views[plan.image].view.dims.size());
    for (int64_t sum = 0; sum < std::ssize(sums); ++sum) {
      ViewAccess::Coordinates point = diagonals.pointOf(placeOf(start, sum));
      point[rows.tapAxis] = rows.tapOf(tap / columns.taps);
      point[columns.tapAxis] = columns.tapOf(tap % columns.taps);
      sums[sum] = fma({b, diagonals.viewAt(plan.image, point, true).read(none)},
                      {b, diagonals.readElement(bytesToTap(
                              diagonals.channel + channelOf(sum), tap))},
                      sums[sum]);
    }
    return sums;
  };
  std::array<Value, 2> results = finish(
      toValues(b, fold(b, 0, plan.taps(), 1, Floats(kSums * plan.sets), add)));
  for (int64_t half : {0, 1}) {
    PerSide<Int> place = placeOf(start, 2 * half);
    diagonals.viewAt(2, diagonals.pointOf(place), diagonals.exists(place))
        .write(Offsets(diagonals.views[2].view.dims.size()), results[half],
               less(diagonals.numberOf(pixelOf(half)),
                    images.size * columns.size));
  }
}

void DiagonalResults::emit() {
  // After each turn's sums, the state has the first and the last step at which
  // the lane saw a NaN.
  Values state = diagonals.multiplier.zeroSums((plan.lag() + 1) * plan.sets);
  size_t first = state.size(), last = first + 1;
  state.append({diagonals.end.value(b), (diagonals.begin - 1).value(b)});
  auto take = [&](const DiagonalKernel::Step &step, Values &now) {
    Int done = step.number - plan.lag();
    diagonals.storeRow(done - 1, bufferOf(done - 1));
    multiply(step, now);
    ArrayRef<Value> sums = sumsOf(now, step.turnOf(plan.lag()));
    std::array<Value, 2> results = finish(sums);
    for (int64_t half : {0, 1})
      kernel.storeShared(results[half],
                         diagonals.pixelBytes(pixelOf(half)) + bufferOf(done));
    Bool isWild = false;
    for (size_t i = 0; i < sums.size(); i += 2)
      isWild = isWild | areUnordered({b, sums[i]}, {b, sums[i + 1]});
    now[first] =
        select(isWild, min({b, now[first]}, done), {b, now[first]}).value(b);
    now[last] = select(isWild, done, {b, now[last]}).value(b);
  };
  // These must not queue behind the ring's first loads.
  Values taps = requestFilter();
  readFused();
  state = diagonals.forEachStep(state, [&] { spreadFilter(taps); }, take);
  diagonals.storeRow(diagonals.end - 1, bufferOf(diagonals.end - 1));
  kernel.barrier();
  forEach(b, max({b, state[first]}, diagonals.begin), Int(b, state[last]) + 1,
          1, [&](const Int &step) { repeatByScalars(step); });
}

void nnmlir::emitDiagonalResults(const DiagonalKernel &diagonals) {
  DiagonalResults(diagonals).emit();
}

//===- WindowProducts.cpp - From a window to wgmma's registers ------------===//

#include "ImageWindow.h"

#include <map>

using namespace mlir;
using namespace nnmlir;

namespace {
/// The elements from some address on. Each word is read once.
class Elements {
public:
  /// `parity` is that of the first element's place, if it is known.
  Elements(GpuKernel &kernel, const ByteOffset &address,
           std::optional<int64_t> parity)
      : kernel(kernel), address(address), parity(parity) {
    if (!parity && address.constant % 4 != 0)
      this->address = {address.variable + 2, address.constant - 2};
  }

  /// Puts an element of each in one word.
  static Value pair(Elements &low, int64_t lowAt, Elements &high,
                    int64_t highAt) {
    if (&low == &high && highAt == lowAt + 1 && !low.parity)
      return low.shifted(lowAt, /*needsBoth=*/true);
    auto [first, firstHalf] = low.find(lowAt);
    auto [second, secondHalf] = high.find(highAt);
    return first == second
               ? pairHalves(low.kernel.b, first, firstHalf, secondHalf)
               : pairHalves(low.kernel.b, {first, second}, firstHalf,
                            2 + secondHalf);
  }

private:
  Value word(int64_t number) {
    Value &own = words[number];
    if (!own)
      own = kernel.loadShared(
          kernel.b.getI32Type(),
          (parity ? address.variable : address.variable & -4) +
              (address.constant + 4 * number - 2 * parity.value_or(0)));
    return own;
  }
  /// The word that starts with an element, where the parity is not known.
  Value shifted(int64_t at, bool needsBoth) {
    Int selector =
        (narrow(address.variable) & 2) * 0x1111 + (0x3210 + at % 2 * 0x2222);
    return permuteBytes(kernel.b, word(at / 2),
                        word(at / 2 + (needsBoth || at % 2 != 0 ? 1 : 0)),
                        selector);
  }
  /// A word that has an element, and which half that is.
  std::pair<Value, size_t> find(int64_t at) {
    if (!parity)
      return {shifted(at, /*needsBoth=*/false), 0};
    return {word((at + *parity) / 2), (at + *parity) % 2};
  }

  GpuKernel &kernel;
  ByteOffset address;
  std::optional<int64_t> parity;
  std::map<int64_t, Value> words;
};

/// A thread's part in the products of one step.
class WindowProducts {
public:
  WindowProducts(const ImageWindow &window, const WarpgroupMma &mma,
                 const WindowStep &step, std::optional<int64_t> parity);
  /// Those of so many times 16 columns.
  Values multiply(int64_t products, ValueRange sums) const;

private:
  /// The pixels behind a fragment's four words, which go by half of the
  /// columns and by row. Each has one address, or two.
  using Pairs = std::array<std::vector<Elements>, 4>;
  Pairs pairsAt(int64_t box, int64_t column) const;
  /// From the step's first pixel to the thread's at a column.
  ByteOffset distanceTo(int64_t column) const;
  Values pick(Pairs &pairs, int64_t tap) const;
  Value maskOf(int64_t tap, int64_t pair) const;

  GpuKernel &kernel;
  Emitter &b;
  const WindowPlan &plan;
  const WarpgroupMma &mma;
  std::optional<int64_t> parity;
  Int gradient;
  /// The step's first pixel within its line, and where its first tap is in the
  /// first of the thread's rows.
  Int firstColumn, start;
  SmallVector<Int> notes;
};
} // namespace

WindowProducts::WindowProducts(const ImageWindow &window,
                               const WarpgroupMma &mma, const WindowStep &step,
                               std::optional<int64_t> parity)
    : kernel(window.kernel), b(kernel.b), plan(window.plan), mma(mma),
      parity(parity), gradient(step.gradient) {
  Int origin = window.originOf(step.number),
      early = plan.follows ? origin - window.firstPixelOf(step.number) : 0;
  if (plan.follows || plan.stepPixels % plan.linePixels != 0)
    firstColumn = origin % plan.linePixels - early;
  Int box = mma.row() / (WindowPlan::kChannels * kernel.schedule.taps),
      top = kernel.wave % 4 * (plan.pairsRows() ? kWarpRows / 2 : kWarpRows);
  start = kernel.lane / 4 * plan.rowBytes +
          (box % plan.loadedBoxes * plan.boxBytes + plan.offsetOfRow(top) +
           (step.image + (window.slackOf(mma.row(), step.number) -
                          early * plan.pixelStride) *
                             2));
  for (int64_t offset = 0; offset < plan.noteBytes; offset += 16)
    notes.emplace_back(
        b, kernel.loadShared(b.getI32Type(),
                             window.notesOf(step.stage, box) + offset));
}

ByteOffset WindowProducts::distanceTo(int64_t column) const {
  Int own = kernel.lane % 4 * 2, pixel = own + column;
  ByteOffset distance{own * (2 * plan.pixelStride),
                      column * 2 * plan.pixelStride};
  // What lies past the step is masked, but must be in shared memory.
  if (int64_t last = (plan.stepPixels - 1) & -plan.together;
      column + 6 > last && (plan.jump != 0 || plan.pixelStride > 1)) {
    pixel = min(pixel, last);
    distance = {pixel * (2 * plan.pixelStride)};
  }
  if (plan.jump == 0)
    return distance;
  Int inLines = firstColumn + pixel;
  if (plan.follows && column < plan.gradient.skew)
    inLines = max(inLines, 0);
  return distance + ByteOffset{inLines / plan.linePixels * (2 * plan.jump)};
}

WindowProducts::Pairs WindowProducts::pairsAt(int64_t box,
                                              int64_t column) const {
  // From a thread's first row to its second, which can be of the next class.
  int64_t lowerBytes = plan.offsetOfRow(
      plan.pairsRows() ? WindowPlan::kChannels / 2 : kWarpRows / 2);
  Pairs pairs;
  for (int64_t number = 0; number < 4; ++number) {
    int64_t lower = number % 2;
    ByteOffset row{start,
                   lower * lowerBytes + box % plan.loadedBoxes * plan.boxBytes};
    std::optional<int64_t> own = parity;
    if (own)
      own = (*own + lower * lowerBytes / 2) % 2;
    for (int64_t pixel = 0; pixel < 2; pixel += plan.together)
      pairs[number].emplace_back(
          kernel, row + distanceTo(column + number / 2 * 8 + pixel), own);
  }
  return pairs;
}

Values WindowProducts::pick(Pairs &pairs, int64_t tap) const {
  int64_t at = tap * plan.tapStride;
  return llvm::map_to_vector(pairs, [&](std::vector<Elements> &pair) {
    return Elements::pair(pair.front(), at, pair.back(),
                          at + (plan.together - 1) * plan.pixelStride);
  });
}

/// A digit of prmt's selector from 8 up spreads the sign of a byte.
Value WindowProducts::maskOf(int64_t tap, int64_t pair) const {
  Value bits = (notes[tap / 2] << pair).value(b);
  return permuteBytes(b, bits, bits, 0x9988 + tap % 2 * 0x2222);
}

Values WindowProducts::multiply(int64_t products, ValueRange initial) const {
  // A box has a block of sums for each tap.
  int64_t taps = kernel.schedule.taps, blocks = plan.ownBoxes * taps,
          count = products * blocks;
  std::vector<Pairs> pairs(products * plan.ownBoxes);
  auto wordsOf = [&](int64_t i) {
    if (i % taps == 0 && pairs[i / taps][0].empty())
      pairs[i / taps] =
          pairsAt(i % blocks / taps, i / blocks * WindowPlan::kProductColumns);
    return pick(pairs[i / taps], i % taps);
  };
  Values sums = initial;
  for (int64_t i = 0; i < count; ++i) {
    int64_t tap = i % taps, pair = i / blocks * 2;
    if (i > 0)
      mma.awaitFragments();
    Values words = wordsOf(i);
    for (int64_t number = 0; number < 4; ++number)
      words[number] =
          (Int(b, words[number]) & Int(b, maskOf(tap, pair + number / 2)))
              .value(b);
    // The next product's reads start before this one does.
    if (i + 1 < count)
      wordsOf(i + 1);
    mma.multiply(i / blocks * WindowPlan::kProductColumns, gradient,
                 {{words, 0, sums[i % blocks]}});
  }
  // ptxas would reuse the fragments' registers as the loop repeats.
  NVVM::WgmmaWaitGroupSyncOp::create(b, 0);
  return sums;
}

Values nnmlir::multiplyWindow(const ImageWindow &window,
                              const WarpgroupMma &mma, const WindowStep &step,
                              ValueRange initial) {
  const WindowPlan &plan = window.plan;
  Bool isShort = plan.lastProducts() < plan.products()
                     ? equal((step.number + 1) % plan.stepsPerImage(), 0)
                     : false;
  Values sums = initial;
  for (std::optional<int64_t> parity : plan.parities) {
    Bool fits =
        plan.parities.size() == 1
            ? true
            : equal(window.slackOf(mma.row(), step.number) & 1, *parity);
    for (bool last : {false, true})
      sums = ifThen(
          window.kernel.b, fits & (last ? isShort : !isShort), sums, [&] {
            return WindowProducts(window, mma, step, parity)
                .multiply(last ? plan.lastProducts() : plan.products(), sums);
          });
  }
  return sums;
}

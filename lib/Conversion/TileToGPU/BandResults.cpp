//===- BandResults.cpp - A forward pass or data gradient by bands ---------===//

#include "BandKernel.h"
#include "nn-mlir/Dialect/Utils/Types.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace nnmlir;

namespace {
class BandResults {
public:
  explicit BandResults(BandKernel &bands);
  void emit();

private:
  void fillTable() const;
  Int tableOf(const Int &channel) const {
    return channel * (rows.taps * plan.tableWords() * 4) + plan.tableOffset;
  }
  /// Where the lane's sums with so many rows of the instruction before them
  /// start, in a box.
  PerSide<Int> startOfSums(int64_t strip, const PlanarBox &box) const;
  Values multiply(const Int &channel, ValueRange sums) const;
  Values multiplyScalars(const Int &channel, ValueRange sums) const;
  void filterChannel(const BandKernel::Tile &tile, const Int &channel) const;

  BandKernel &bands;
  GpuKernel &kernel;
  Emitter &b;
  const BandPlan &plan;
  const Instruction &instruction;
  const TileSide &rows, &columns;
  /// The first of the lane's columns in a product.
  Int ownColumn;
};
} // namespace

BandResults::BandResults(BandKernel &bands)
    : bands(bands), kernel(bands.kernel), b(bands.b), plan(bands.plan),
      instruction(bands.instruction), rows(plan.sides[kRows]),
      columns(plan.sides[kColumns]),
      ownColumn(kernel.ofThread(instruction.a.columnOfLane)) {}

void BandResults::fillTable() const {
  constexpr int64_t kMostAtOnce = 8;
  int64_t words = plan.sides[kChannels].size * rows.taps * plan.tableWords(),
          atOnce = std::min(ceilDiv(words, plan.threads), kMostAtOnce);
  Offsets none(bands.views[plan.filter].view.dims.size());
  forEach(b, bands.thread, words, atOnce * plan.threads, [&](const Int &first) {
    Values halves;
    for (int64_t i = 0; i < 2 * atOnce; ++i) {
      Int word = first + i / 2 * plan.threads, line = word / plan.tableWords();
      auto [rank, isTap] =
          tapAtDistance(columns, word % plan.tableWords() + (i % 2 - 1));
      halves.append(
          bands
              .viewAt(plan.filter,
                      bands.tapAt(line / rows.taps, line % rows.taps, rank),
                      less(word, words) & isTap)
              .fetch(none));
    }
    for (int64_t i = 0; i < atOnce; ++i)
      ifThen(b, less(first, words - i * plan.threads), [&] {
        kernel.storeShared(pairHalves(b, halves, 4 * i, 4 * i + 2),
                           first * 4 +
                               (i * plan.threads * 4 + plan.tableOffset));
      });
  });
}

PerSide<Int> BandResults::startOfSums(int64_t strip,
                                      const PlanarBox &box) const {
  const Fragment &sums = instruction.c;
  PerSide<Int> start =
      plan.startOfStrip(kernel.ofThread(sums.rowOfLane) + strip, box);
  start[kColumns] = start[kColumns] +
                    kernel.ofThread(sums.columnOfLane) * box.scale[kColumns];
  return start;
}

Values BandResults::multiply(const Int &channel, ValueRange initial) const {
  const PlanarBox &box = plan.imageBox;
  SmallVector<Int> strips;
  for (int64_t strip : instruction.a.rowOfSlot.distinctImages())
    strips.push_back(
        box.bytesTo(plan.startOfStrip(
            kernel.ofThread(instruction.a.rowOfLane) + strip, box)) +
        ownColumn * kPlanarBytes + bands.planeOf(box, channel));
  // The table's word for the lane's first two columns.
  Int ownWord = ownColumn -
                kernel.ofThread(instruction.b.rowOfLane) * columns.stride +
                (1 - plan.lead());

  // Each line of the image is read once, and each band. Those of one kind die
  // at once, and the fewer registers are kept.
  struct Term {
    int64_t row, rank, line;
  };
  std::vector<Term> terms;
  for (int64_t rank = 0; rank < rows.taps; ++rank)
    for (int64_t row = 0; row < plan.rows; ++row)
      terms.push_back({row, rank, row * rows.stride + rank * rows.gap()});
  if (rows.taps <= plan.rows * std::ssize(strips))
    std::ranges::stable_sort(terms, {}, &Term::line);

  size_t perRow = initial.size() / plan.rows;
  std::vector<int64_t> columnOf = instruction.a.columnOfSlot.distinctImages();
  Values sums = initial;
  for (int64_t step = 0; step < plan.lineSteps; ++step) {
    int64_t first = step * instruction.k;
    std::map<int64_t, Values> lines, matrices;
    for (auto [row, rank, line] : terms) {
      if (!lines.contains(line))
        for (const Int &strip : strips)
          for (int64_t i = 0; i < plan.chunk; i += plan.run)
            lines[line].append(bands.readRun(
                strip +
                box.bytesTo<int64_t>({0, 0, line, first + columnOf[i]})));
      if (!matrices.contains(rank))
        for (int64_t i = 0; i < plan.chunk; i += 2) {
          Int word = ownWord + (first + columnOf[i]),
              last = plan.tableWords() - 1;
          matrices[rank].push_back(kernel.loadShared(
              b.getI32Type(), select(within(word, last), word, last) * 4 +
                                  tableOf(channel) +
                                  rank * plan.tableWords() * 4));
        }
      Values words = lines[line],
             own(ArrayRef(sums).slice(row * perRow, perRow));
      words.append(matrices[rank]);
      bands.multiplier.multiply(words, 1, 1, own);
      llvm::copy(own, sums.begin() + row * perRow);
    }
  }
  return sums;
}

Values BandResults::multiplyScalars(const Int &channel,
                                    ValueRange initial) const {
  const PlanarBox &box = plan.imageBox;
  const Fragment &fragment = instruction.c;
  int64_t slots = fragment.rowOfSlot.size();
  auto add = [&](const Int &tap, ValueRange sums) {
    Int rank = tap / columns.taps,
        diagonal = tap % columns.taps * columns.gap(),
        window =
            bands.planeOf(box, channel) +
            box.bytesTo<Int>({0, 0, rank * rows.gap(), diagonal + plan.lead()});
    Value weight = bands.readElement(tableOf(channel) +
                                     (rank * plan.tableWords() + diagonal) * 4 +
                                     kPlanarBytes);
    Values added;
    for (int64_t i = 0; i < std::ssize(sums); ++i) {
      Value pixel = bands.readElement(
          window +
          box.bytesTo(startOfSums(fragment.rowOfSlot(i % slots), box)) +
          box.bytesTo<int64_t>(
              {0, 0, i / slots * rows.stride,
               fragment.columnOfSlot(i % slots) * columns.stride}));
      added.push_back(LLVM::FMAOp::create(b, pixel, weight, sums[i]));
    }
    return added;
  };
  return forLoop(b, 0, rows.taps * columns.taps, 1, initial, add);
}

void BandResults::filterChannel(const BandKernel::Tile &tile,
                                const Int &channel) const {
  const PlanarBox &box = plan.pixelBox;
  const Fragment &fragment = instruction.c;
  std::map<int64_t, BandKernel::Fused> fused;
  for (int64_t strip : fragment.rowOfSlot.distinctImages()) {
    PerSide<Int> place = startOfSums(strip, box);
    place[kChannels] = channel;
    for (size_t side : kTileSides)
      place[side] = tile.start[side] + place[side];
    fused.emplace(strip,
                  bands.fusedAt(bands.pointOf(place), true, bands.fetched));
  }

  Values sums = bands.multiplier.scalars(bands.addProducts(
      tile, bands.multiplier.zeroSums(plan.rows),
      [&](ValueRange zeros) { return multiply(channel, zeros); },
      [&](ValueRange zeros) { return multiplyScalars(channel, zeros); }));

  // A lane's neighbouring columns are in neighbouring slots.
  int64_t slots = fragment.rowOfSlot.size(),
          run = std::ssize(fragment.columnOfSlot.distinctImages());
  auto bytesTo = [&](int64_t first) {
    return box.bytesTo(startOfSums(fragment.rowOfSlot(first % slots), box)) +
           bands.planeOf(box, channel) + first / slots * box.pitchBytes[kRows];
  };
  // Strips can repeat, so no result may be written before this.
  SmallVector<Values> residuals;
  for (int64_t first = 0; bands.fetched && first < std::ssize(sums);
       first += run)
    residuals.push_back(toWords(
        b, kernel.loadShared(rawType(b, run * kPlanarBytes), bytesTo(first))));
  if (bands.fetched && kernel.chip.vendor == Vendor::Nvidia)
    syncWarp(b);
  auto knownAt = [&](int64_t sum) {
    Values known(bands.fusedViews.size());
    if (bands.fetched)
      known[*bands.fetched] =
          unpackElement(b, residuals[sum / run], sum % run,
                        toMlirType(b.getContext(),
                                   bands.fusedViews[*bands.fetched].view.type));
    return known;
  };
  for (int64_t first = 0; first < std::ssize(sums); first += run) {
    Offsets offsets(bands.views[2].view.axes.size());
    offsets[rows.axis] = first / slots;
    Values results;
    for (int64_t &column = offsets[columns.axis]; column < run; ++column)
      results.push_back(bands.finishSum(
          sums[first + column], fused.at(fragment.rowOfSlot(first % slots)),
          offsets, knownAt(first + column)));
    kernel.storeShared(bands.epilogue.pack(results), bytesTo(first));
  }
}

void BandResults::emit() {
  bands.forEachTile(
      {}, [&] { fillTable(); },
      [&](const BandKernel::Tile &tile, ValueRange) {
        forEach(b, kernel.wave, plan.sides[kChannels].size, bands.waves,
                [&](const Int &channel) { filterChannel(tile, channel); });
        return Values();
      },
      [&](const BandKernel::Tile &tile) { bands.pixelCopy.drain(tile.start); });
}

void nnmlir::emitBandResults(BandKernel &bands) { BandResults(bands).emit(); }

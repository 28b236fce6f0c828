//===- WaveLayout.cpp - Where a wave's operands lie -----------------------===//

#include "Swizzle.h"
#include "WaveParts.h"

#include <algorithm>

using namespace nnmlir;

/// What a lane takes of a transposing read.
static constexpr int64_t kTransposedReadBytes = 8;
/// Of the layouts that are the same for every chip.
static constexpr int64_t kBankBytes = 128;

/// The offsets that have none of the bits of `taken`, up to the power of two
/// that reaches `size`.
static std::vector<int64_t> remainingOffsets(int64_t size,
                                             const BitMap &taken) {
  BitMap rest = BitMap::scale(size);
  for (int64_t &image : rest.images)
    image &= ~taken.mask();
  return rest.distinctImages();
}

/// Neighbouring threads lie along the side of the loads. Where that is the
/// rows, `early` threads across come after the first `line` of them.
static void layOutCopy(CopyPlan &plan, int64_t early,
                       int64_t line = kLineLanes) {
  int64_t down = plan.threadsDown, across = plan.threadsAcross;
  if (plan.alongK) {
    plan.columnOfThread.append(across, plan.run).append(down, 0);
    plan.rowOfThread.append(across, 0).append(down, 1);
  } else {
    line = std::min(down, line);
    plan.rowOfThread.append(line, plan.vector)
        .append(early, 0)
        .append(down / line, line * plan.vector)
        .append(across / early, 0);
    plan.columnOfThread.append(line, 0)
        .append(early, plan.run)
        .append(down / line, 0)
        .append(across / early, early * plan.run);
  }
}

/// Places a wave's rows so that each lane's sums come in runs of `vector`, and
/// neighbouring lanes hold neighbouring runs.
static BitMap placeForStores(const BitMap &ofLane, int64_t waveRows,
                             int64_t rows, int64_t vector) {
  BitMap place = BitMap::scale(rows);
  int64_t laneRuns = countWithin(ofLane.mask()), nextOwn = 1, nextLane = vector;
  for (int bit = 0; bit < log2Exact(waveRows); ++bit) {
    if (ofLane.mask() >> bit & 1) {
      place.images[bit] = nextLane;
      nextLane *= 2;
    } else {
      place.images[bit] = nextOwn < vector ? nextOwn : nextOwn * laneRuns;
      nextOwn *= 2;
    }
  }
  return place;
}

/// The offsets in shared memory of each lane's or thread's row and column.
static BitMap offsetsOf(const SidePlan &side, const BitMap &rows,
                        const BitMap &columns) {
  BitMap offsets = rows.then(side.offsetOfRow);
  for (size_t bit = 0; bit < offsets.images.size(); ++bit)
    offsets.images[bit] ^= side.offsetOfColumn(columns.images[bit]);
  return offsets;
}

/// The usual swizzle spreads eight neighbouring rows over the banks. Lanes that
/// write rows further apart would still collide, so those row bits get the
/// chunk bits that the other writing lanes leave unused.
static void spreadWrites(SidePlan &side, int64_t rowBytes) {
  BitMap rowOfLane = side.copy.rowOfThread.then(side.placeOfRow.inverse());
  rowOfLane.images.resize(3);
  int64_t unused =
      (rowBytes - kChunkBytes) & ~rowOfLane.then(side.offsetOfRow).mask();
  for (int64_t row : rowOfLane.images) {
    if (row < 8)
      continue;
    int64_t chunkBit = unused & -unused;
    side.offsetOfRow.images[log2Exact(row)] ^= chunkBit;
    unused ^= chunkBit;
  }
}

/// Where each lane reads, given the offsets of the rows and columns.
static BitMap locateReads(const SidePlan &side, const Fragment &fragment,
                          int64_t chunkColumns) {
  BitMap rows = fragment.rowOfLane, columns = fragment.columnOfLane.ranks();
  for (int64_t &row : rows.images)
    row *= side.rowStep();
  for (int64_t &column : columns.images)
    column *= chunkColumns;
  // Sixteen lanes name four rows each, of 16 rows by 4 columns. Each then gets
  // the columns of its own row.
  if (side.readsTranspose()) {
    std::ranges::copy(std::array{4, 8, 0, 0}, rows.images.begin());
    std::ranges::copy(std::array{0, 0, 1, 2}, columns.images.begin());
  }
  return offsetsOf(side, rows, columns);
}

/// Lays the tile out along its rows, in the order that planWaveCopy counts on.
/// The columns that one phase of a read takes come first, so that they lie
/// within one wave's load, where they can be swizzled.
static void layOutTransposed(SidePlan &side, int64_t rows, int64_t columns,
                             int64_t bytes) {
  int64_t line = std::min(side.panelRows, kLineLanes * side.copy.vector);
  side.offsetOfRow =
      BitMap::scale(line, bytes).append(rows / line, line * columns * bytes);
  side.offsetOfColumn = BitMap::scale(columns, line * bytes);
  std::swap(side.offsetOfColumn.images[2], side.offsetOfColumn.images[3]);
}

/// The lanes of a wave's load write consecutive bytes, so the swizzle decides
/// which element each of them loads. `side` is not yet swizzled.
static void layOutWaveCopy(SidePlan &side, const BitMap &swizzle, int64_t bytes,
                           int64_t threads) {
  BitMap position = BitMap::scale(threads, kChunkBytes)
                        .then(swizzle)
                        .then(BitMap::scale(bytes)
                                  .append(side.offsetOfColumn)
                                  .append(side.offsetOfRow)
                                  .inverse());
  int64_t columns = side.offsetOfColumn.size();
  for (int64_t image : position.images) {
    side.copy.rowOfThread.images.push_back(
        side.placeOfRow(image / bytes / columns));
    side.copy.columnOfThread.images.push_back(image / bytes % columns);
  }
}

/// Each tap's phases of reads. Adding its first row to the lanes' is no XOR.
static std::vector<std::vector<int64_t>>
listShiftedReads(const SidePlan &side, const std::vector<int64_t> &taps,
                 const BitMap &reads, const BitMap &firstPhase,
                 int64_t rowBytes) {
  std::vector<std::vector<int64_t>> phases;
  for (int64_t lane = 0; lane < reads.size(); ++lane) {
    std::vector<int64_t> lanes(firstPhase.size());
    for (int64_t i = 0; i < firstPhase.size(); ++i)
      lanes[i] = lane ^ firstPhase(i);
    if (lane != std::ranges::min(lanes))
      continue;
    for (int64_t tap : taps)
      for (int64_t &offset : phases.emplace_back(lanes))
        offset = reads(offset) + side.firstRow(tap) * rowBytes;
  }
  return phases;
}

/// A swizzle that suits the reads of every tap may repeat with four rows. So
/// the lanes that write together take four, and a quarter of the banks in each.
static void layOutMarginCopy(SidePlan &side, const SharedBanks &banks,
                             int64_t bytes) {
  constexpr int64_t kRows = 4;
  CopyPlan &copy = side.copy;
  layOutCopy(
      copy,
      std::min(copy.threadsAcross, banks.bytes / kRows / (copy.run * bytes)),
      kRows);
  if (!copy.alongK && copy.vector == 2 && copy.together == 2 &&
      side.rowStep() == 1)
    copy.reversalOfThread.append(2, 0).append(2, 1);
}

/// Gives a side of a woven loop the swizzle that suits its reads and writes.
static void layOutForBanks(SidePlan &side, const WavePlan &plan,
                           const Fragment &fragment, int64_t bytes) {
  const SharedBanks &banks = *plan.banks;
  CopyPlan &copy = side.copy;
  int64_t lanes = fragment.rowOfLane.size();
  auto consecutive = [&](int64_t accessBytes) {
    return BitMap::scale(
        std::min(lanes, banks.bytes / std::max<int64_t>(accessBytes, 4)));
  };
  BitMap reads = locateReads(side, fragment, plan.chunkBytes / bytes);
  BitMap readers = side.readsTranspose() ? consecutive(kTransposedReadBytes)
                                         : BitMap{banks.wideReadLanes};
  Phases phases{{readers.then(reads)}};
  int64_t rowBytes = side.offsetOfColumn.size() * bytes,
          size = side.offsetOfRow.size() * rowBytes,
          blockBytes = copy.byWave ? lanes * kChunkBytes : size;
  // The swizzle repeats with each instruction's rows, so that a tap needs one
  // address for them all.
  if (side.hasMargin()) {
    phases.listed = listShiftedReads(side, plan.taps, reads, readers, rowBytes);
    blockBytes = std::min(blockBytes, countWithin(fragment.rowOfLane.mask()) *
                                          side.rowStep() * rowBytes);
  }
  if (!copy.byWave) {
    if (side.marginRows() > 0)
      layOutMarginCopy(side, banks, bytes);
    else
      layOutCopy(copy, copy.threadsPerChunk(bytes));
    phases.linear.push_back(
        consecutive(copy.run * bytes)
            .then(offsetsOf(
                side, copy.writtenRowOfThread().then(side.placeOfRow.inverse()),
                copy.columnOfThread)));
  }
  BitMap swizzle = chooseSwizzle(phases, banks.bytes, blockBytes, size);
  if (copy.byWave)
    layOutWaveCopy(side, swizzle, bytes, plan.threads);
  side.offsetOfRow = side.offsetOfRow.then(swizzle);
  side.offsetOfColumn = side.offsetOfColumn.then(swizzle);
}

/// Puts each lane's rows of a column side by side, a read at a time. The tile
/// takes the same order, unless it `keepsPlaces` that suit the stores.
static void layOutByColumns(SidePlan &side, const Fragment &fragment,
                            bool keepsPlaces, int64_t waveRows,
                            int64_t chunkColumns) {
  CopyPlan &copy = side.copy;
  int64_t rows = side.panelRows, columns = side.offsetOfColumn.size();
  BitMap order =
      placeForStores(fragment.rowOfLane, waveRows, rows, side.rowsPerRead);
  if (!keepsPlaces)
    side.placeOfRow = order;
  side.offsetOfRow = order.then(BitMap::scale(rows, 4));
  side.offsetOfColumn = BitMap::scale(columns, rows * 4);
  layOutCopy(copy, 1);
  auto phase = [&](int64_t words, const BitMap &offsets) {
    return BitMap::scale(kBankBytes / 4 / words).then(offsets);
  };
  BitMap swizzle = chooseSwizzle(
      {{phase(side.rowsPerRead, locateReads(side, fragment, chunkColumns)),
        phase(copy.alongK ? 1 : copy.vector,
              offsetsOf(side, copy.rowOfThread.then(side.placeOfRow.inverse()),
                        copy.columnOfThread))}},
      kBankBytes, side.bytes, side.bytes);
  side.offsetOfRow = side.offsetOfRow.then(swizzle);
  side.offsetOfColumn = side.offsetOfColumn.then(swizzle);
}

void nnmlir::layOutWaves(WavePlan &plan, const WaveViews &views,
                         const Schedule &schedule,
                         const Instruction &instruction) {
  int64_t bytes = views.elementBytes, columns = schedule.tapK(),
          rowBytes = columns * bytes;
  for (int64_t tap = 0; tap < schedule.halo; ++tap)
    if (std::ranges::all_of(std::array{&plan.a, &plan.b}, [&](SidePlan *side) {
          return !side->halo ||
                 side->halo->places[tap].copy != HaloOperand::kMissing;
        }))
      plan.taps.push_back(tap);
  for (AxisRole role : {AxisRole::GemmM, AxisRole::GemmN}) {
    bool isM = role == AxisRole::GemmM;
    SidePlan &side = isM ? plan.a : plan.b;
    int64_t rows = (isM ? schedule.tileM : schedule.tileN) / side.phases;
    int64_t waves = isM ? schedule.wavesM : schedule.wavesN,
            waveRows = side.panelRows / waves;
    const Fragment &fragment = isM ? instruction.a : instruction.b;
    // A margin is at most as long as the tile.
    int64_t held = side.hasMargin() ? 2 * side.loadedRows : rows;
    side.placeOfRow =
        role == views.storeSide && !side.readsTranspose() && !side.hasMargin()
            ? placeForStores(sumsOfLane(instruction, role), waveRows, rows,
                             plan.storeVector)
            : BitMap::scale(held);
    side.offsetOfRow = BitMap::scale(held, rowBytes);
    side.offsetOfColumn = BitMap::scale(columns, bytes);
    if (side.readsTranspose())
      layOutTransposed(side, rows, columns, bytes);
    if (plan.banks) {
      layOutForBanks(side, plan, fragment, bytes);
    } else if (side.copy.byColumns) {
      layOutByColumns(side, fragment,
                      role == views.storeSide &&
                          sumsOfLane(instruction, role) == fragment.rowOfLane,
                      waveRows, plan.chunkBytes / bytes);
    } else {
      layOutCopy(side.copy, 1);
      side.offsetOfRow = swizzledRows(rows, rowBytes);
      if (!side.copy.alongK)
        spreadWrites(side, rowBytes);
    }
    side.readOfLane = locateReads(side, fragment, plan.chunkBytes / bytes);
    side.repeatRows = remainingOffsets(
        rows, BitMap::scale(isM ? instruction.m : instruction.n)
                  .append(waves, waveRows));
    side.repeatRows.resize(side.repeats);
    side.copy.rows = remainingOffsets(held, side.copy.rowOfThread);
    side.copy.rows.resize(side.copy.rowCount);
    side.copy.columns = remainingOffsets(columns, side.copy.columnOfThread);
  }
}

//===- WavePlan.cpp - Which thread moves and holds what -------------------===//

#include "nn-mlir/Schedule/WavePlan.h"
#include "Swizzle.h"

#include <algorithm>

using namespace nnmlir;

static constexpr int64_t kWidestAccessBytes = 16;
/// The lanes whose widest accesses fill a cache line.
static constexpr int64_t kLineLanes = 8;
/// Every chip lets a thread address 255 vector registers or more. The rest are
/// for what the estimate misses.
static constexpr int64_t kRegisterBudget = 224;
/// A woven loop leaves LLVM little to move, so its estimate misses less.
static constexpr int64_t kWovenRegisterBudget = 248;
/// What a lane takes of a transposing read.
static constexpr int64_t kTransposedReadBytes = 8;

/// Whether memory is better walked along `first` than along `second`.
static bool prefers(const View &view, AxisRole first, AxisRole second) {
  return std::pair(-vectorWidth(view, first), innerStride(view, first)) <
         std::pair(-vectorWidth(view, second), innerStride(view, second));
}

AxisRole nnmlir::storeSide(const View &c) {
  return prefers(c, AxisRole::GemmM, AxisRole::GemmN) ? AxisRole::GemmM
                                                      : AxisRole::GemmN;
}

/// About how often a dimension's index is in bounds. For some values of its
/// shortest axis, this takes the others to fill their range evenly.
static double shareInBounds(const View &view, const ViewDim &dim) {
  constexpr int64_t kMostSamples = 16;
  int64_t taps = INT64_MAX, dilation = 0;
  for (size_t axis = 0; axis < view.axes.size(); ++axis)
    if (dim.coefficients[axis] != 0 && view.axes[axis].extent.typical < taps) {
      taps = view.axes[axis].extent.typical;
      dilation = std::abs(dim.coefficients[axis]);
    }
  IndexRange range = view.range(dim);
  int64_t length = range.highest - range.lowest + 1 - (taps - 1) * dilation;
  double inside = 0, all = 0;
  for (int64_t tap = 0; tap < taps; tap += ceilDiv(taps, kMostSamples)) {
    auto clamped = [&](int64_t index) {
      return std::clamp<int64_t>(range.lowest + tap * dilation + index, 0,
                                 dim.extent.typical);
    };
    inside += static_cast<double>(clamped(length) - clamped(0));
    all += static_cast<double>(length);
  }
  return inside / all;
}

static WaveViews::Operand summariseOperand(const View &view, AxisRole side) {
  bool alongK = prefers(view, AxisRole::GemmK, side);
  WaveViews::Operand operand{
      alongK, vectorWidth(view, alongK ? AxisRole::GemmK : side)};
  for (const ViewDim &dim : view.dims)
    if (view.isBounded(dim) && view.involves(dim, side) &&
        view.involves(dim, AxisRole::GemmK)) {
      ++operand.sharedBounds;
      operand.loadedShare *= shareInBounds(view, dim);
    }
  return operand;
}

/// Of the view whose reduction lacks the taps.
static Result<WaveViews::Operand>
summariseHalo(const View &whole, AxisRole side, int64_t taps, AxisRole stored) {
  Result<HaloOperand> halo = planHalo(whole, side, taps);
  NN_TRY(halo);
  WaveViews::Operand operand = summariseOperand(halo->view, side);
  // Shared memory must hold the pixels in order, for a tap to shift them.
  if (halo->isImage && (!operand.alongK || side == stored))
    return refused("without copy=tma, a halo needs channels last");
  if (halo->isImage && halo->copies > 1)
    return refused("without copy=tma, a halo needs stride 1");
  size_t tap = whole.axesOf(AxisRole::GemmK).back();
  if (const ViewDim *dim = whole.soleDim(tap);
      !halo->isImage && (!dim || !whole.isAxis(*dim)))
    return refused("a halo needs a filter with a dimension for its taps");
  operand.halo = std::move(*halo);
  return operand;
}

Result<WaveViews> nnmlir::summarise(const View &a, const View &b, const View &c,
                                    int64_t halo) {
  AxisRole stored = storeSide(c);
  auto operand = [&](const View &view,
                     AxisRole side) -> Result<WaveViews::Operand> {
    if (halo > 1)
      return summariseHalo(view, side, halo, stored);
    return summariseOperand(view, side);
  };
  Result<WaveViews::Operand> ofA = operand(a, AxisRole::GemmM),
                             ofB = operand(b, AxisRole::GemmN);
  NN_TRY(ofA);
  NN_TRY(ofB);
  return WaveViews{std::move(*ofA), std::move(*ofB),        byteWidth(a.type),
                   stored,          vectorWidth(c, stored), halo};
}

/// How many numbers have no other bits than those of `mask`.
static int64_t countWithin(int64_t mask) {
  return int64_t{1} << std::popcount(static_cast<uint64_t>(mask));
}

/// The offsets that have none of the bits of `taken`, up to the power of two
/// that reaches `size`.
static std::vector<int64_t> remainingOffsets(int64_t size,
                                             const BitMap &taken) {
  BitMap rest = BitMap::scale(size);
  for (int64_t &image : rest.images)
    image &= ~taken.mask();
  return rest.distinctImages();
}

static CopyPlan planCopy(const WaveViews::Operand &operand, int64_t bytes,
                         int64_t rows, int64_t columns, int64_t threads,
                         int64_t waveSize) {
  int64_t widest = kWidestAccessBytes / bytes;
  int64_t perThread = rows * columns / threads;
  CopyPlan plan;
  plan.alongK = operand.alongK;
  if (plan.alongK) {
    // Each row costs registers for its address, so a thread takes few rows.
    plan.vector = std::min(operand.vector, perThread);
    plan.run = std::clamp(perThread / 4, plan.vector, widest);
    plan.threadsAcross = columns / plan.run;
    plan.threadsDown = threads / plan.threadsAcross;
  } else {
    // The thread transposes its block, and should have whole words to write.
    plan.vector = std::clamp<int64_t>(perThread * bytes / 4, 1, operand.vector);
    plan.run = std::min(perThread / plan.vector, widest);
    // Locating a column is paid for in every step, so a thread takes few. But a
    // wave that lies along the rows shares its columns, and locates them once.
    plan.threadsDown = std::min(
        rows / plan.vector, std::max(waveSize, threads * plan.run / columns));
    plan.threadsAcross = threads / plan.threadsDown;
  }
  auto remaining = [](int64_t size, int64_t takers, int64_t step) {
    return countWithin((size - 1) & ~(std::max<int64_t>(takers - 1, 0) * step));
  };
  plan.rowCount =
      remaining(rows, plan.threadsDown, plan.alongK ? 1 : plan.vector);
  plan.columnCount = remaining(columns, plan.threadsAcross, plan.run);
  return plan;
}

/// Puts together the loads that fill a word, or if each has whole words, a
/// write.
static void groupLoads(CopyPlan &plan, int64_t bytes) {
  int64_t columns = plan.alongK ? plan.vector : 1;
  bool packs = columns * bytes < 4;
  // Each row's words wait for their write while the next loads arrive. With an
  // element a load, that would be many registers.
  if (packs && plan.alongK && plan.rowCount > 2)
    plan.run = std::min(plan.run, 8 / bytes);
  plan.together = (packs ? std::min(plan.run, 4 / bytes) : plan.run) / columns;
}

/// Each load of a wave covers whole cache lines, where the tile has them.
static CopyPlan planWaveCopy(bool alongK, int64_t bytes, int64_t rows,
                             int64_t columns, int64_t threads) {
  int64_t vector = kWidestAccessBytes / bytes;
  int64_t across =
      alongK ? columns / vector
             : std::min(columns, threads / std::min(rows / vector, kLineLanes));
  return {.vector = vector,
          .alongK = alongK,
          .run = vector,
          .byWave = true,
          .threadsDown = threads / across,
          .threadsAcross = across,
          .rowCount = rows / (threads / across),
          .columnCount = columns / across};
}

/// Plans the copy of one panel, and repeats it for the others.
static Status planSideCopy(SidePlan &side, const WaveViews::Operand &operand,
                           int64_t bytes, int64_t rows, int64_t columns,
                           int64_t threads, bool byWave, const Chip &chip) {
  if (byWave && (operand.vector * bytes != kWidestAccessBytes ||
                 (!operand.alongK && bytes != 2)))
    return refused("on ", chip.name,
                   ", copy=async needs 16 aligned bytes of each operand, along "
                   "gemmK unless elements have 16 bits");
  if (side.panelRows * columns < threads * (byWave ? operand.vector : 1))
    return refused(
        "expected ", byWave ? "16 bytes" : "an element", " per thread in ",
        side.panelRows, " rows of the tile",
        side.panelRows < rows
            ? concat(", the largest power of two that divides ", rows)
            : "");
  side.copy = byWave ? planWaveCopy(operand.alongK, bytes, side.panelRows,
                                    columns, threads)
                     : planCopy(operand, bytes, side.panelRows, columns,
                                threads, chip.waveSize);
  side.copy.rowCount *= rows / side.panelRows;
  return {};
}

/// Adds the filter's other taps to a side that has one tile of `rows`, or the
/// image's margin. Every thread copies as many rows of that, needed or not.
static Status addHalo(SidePlan &side, const HaloOperand &halo, int64_t rows,
                      int64_t taps) {
  side.halo = halo;
  if (!halo.isImage) {
    side.copy.tiles = taps;
    side.bytes *= taps;
    return {};
  }
  if (halo.margin > rows)
    return refused("expected the halo's margin (", halo.margin,
                   " rows) to be at most the tile's ", rows);
  int64_t more = ceilDiv(halo.margin, side.copy.threadsDown);
  side.copy.rowCount += more;
  side.bytes += more * side.copy.threadsDown * (side.bytes / rows);
  return {};
}

/// Neighbouring threads lie along the side of the loads. Where that is the
/// rows, `early` threads across come after the first cache line of them.
static void layOutCopy(CopyPlan &plan, int64_t early) {
  int64_t down = plan.threadsDown, across = plan.threadsAcross;
  if (plan.alongK) {
    plan.columnOfThread.append(across, plan.run).append(down, 0);
    plan.rowOfThread.append(across, 0).append(down, 1);
  } else {
    int64_t line = std::min(down, kLineLanes);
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
  int64_t unused = (rowBytes - kWidestAccessBytes) &
                   ~rowOfLane.then(side.offsetOfRow).mask();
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
  BitMap position = BitMap::scale(threads, kWidestAccessBytes)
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
listShiftedReads(const HaloOperand &halo, const BitMap &reads,
                 const BitMap &firstPhase, int64_t rowBytes) {
  std::vector<std::vector<int64_t>> phases;
  for (int64_t lane = 0; lane < reads.size(); ++lane) {
    std::vector<int64_t> lanes(firstPhase.size());
    for (int64_t i = 0; i < firstPhase.size(); ++i)
      lanes[i] = lane ^ firstPhase(i);
    if (lane != std::ranges::min(lanes))
      continue;
    for (HaloOperand::Place place : halo.places)
      for (int64_t &offset : phases.emplace_back(lanes))
        offset = reads(offset) + place.row * rowBytes;
  }
  return phases;
}

/// Gives a side of a woven loop the swizzle that suits its reads and writes.
static void layOutForBanks(SidePlan &side, const WavePlan &plan,
                           const WaveViews::Operand &operand,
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
          blockBytes = copy.byWave ? lanes * kWidestAccessBytes : size;
  // The swizzle repeats with each instruction's rows, so that a tap needs one
  // address for them all.
  if (side.hasMargin()) {
    phases.listed = listShiftedReads(*side.halo, reads, readers, rowBytes);
    blockBytes =
        std::min(blockBytes, countWithin(fragment.rowOfLane.mask()) * rowBytes);
  }
  if (!copy.byWave) {
    // No swizzle of whole chunks can spread narrow writes to one column. But a
    // wave that lies wholly along the rows stays so if its column has bounds,
    // to locate it once.
    layOutCopy(copy, copy.threadsDown < lanes || operand.sharedBounds == 0
                         ? std::min(copy.threadsAcross,
                                    kWidestAccessBytes / (copy.run * bytes))
                         : 1);
    phases.linear.push_back(
        consecutive(copy.run * bytes)
            .then(offsetsOf(side,
                            copy.rowOfThread.then(side.placeOfRow.inverse()),
                            copy.columnOfThread)));
  }
  BitMap swizzle = chooseSwizzle(phases, banks.bytes, blockBytes, size);
  if (copy.byWave)
    layOutWaveCopy(side, swizzle, bytes, plan.threads);
  side.offsetOfRow = side.offsetOfRow.then(swizzle);
  side.offsetOfColumn = side.offsetOfColumn.then(swizzle);
}

/// Registers that a copy keeps across a step: its data and its addresses.
static int64_t copyRegisters(const WaveViews::Operand &operand, int64_t bytes,
                             const CopyPlan &plan, const Schedule &schedule,
                             bool woven) {
  int64_t words = ceilDiv(plan.vector * bytes, 4);
  int64_t data =
      schedule.copy == CopyMethod::Registers ? plan.loadCount() * words : 0;
  // A transposed block is built beside the one that was loaded.
  if (!plan.alongK && plan.vector > 1)
    data *= 2;
  int64_t perLine = 1 + operand.sharedBounds;
  int64_t rows = plan.rowCount, columns = plan.columnCount;
  (plan.alongK ? columns : rows) /= plan.vector;
  // Each of these loads has its address made just before it is issued, and its
  // checks usually in one mask.
  if (woven && plan.alongK && columns == 1 && schedule.indexBits == 32)
    return data + rows * std::min<int64_t>(perLine, 2) + 1;
  int64_t addresses = rows * perLine + columns + plan.loadCount();
  return data + addresses * schedule.indexBits / 32 +
         std::min<int64_t>(plan.writeCount(), 8);
}

/// The row or column of the sums that a lane starts at.
static const BitMap &sumsOfLane(const Instruction &instruction, AxisRole side) {
  return side == AxisRole::GemmM ? instruction.c.rowOfLane
                                 : instruction.c.columnOfLane;
}

Result<WavePlan> nnmlir::planWaves(const WaveViews &views,
                                   const Schedule &schedule, const Chip &chip,
                                   const Instruction &instruction) {
  bool woven = isWoven(chip, instruction);
  for (int64_t size : {schedule.tapK(), schedule.wavesM, schedule.wavesN})
    if (!isPowerOfTwo(size))
      return refused("expected the tile's k and the waves to be powers of two");
  if (!woven && !(isPowerOfTwo(schedule.tileM) && isPowerOfTwo(schedule.tileN)))
    return refused("expected the tile's sides (", schedule.tileM, "x",
                   schedule.tileN,
                   ") to be powers of two; others need "
                   "copy=tma, or AMD's matrix cores");
  if (schedule.teams != 1 || schedule.store != StoreMethod::Direct)
    return refused("teams and staged stores need copy=tma");
  if (schedule.copy == CopyMethod::Registers && schedule.stages != 2)
    return refused("expected 2 stages with copy=registers");
  bool byWave =
      schedule.copy == CopyMethod::Async && chip.vendor == Vendor::Amd;
  if (byWave && !chip.loadsToShared)
    return refused(chip.name, " has no asynchronous copy");
  if (byWave && (!woven || schedule.indexBits != 32))
    return refused("on ", chip.name,
                   ", copy=async needs a matrix instruction and index=32");

  WavePlan plan;
  plan.threads = schedule.wavesM * schedule.wavesN * chip.waveSize;
  // With more, a thread would not get the registers of the budget.
  int64_t mostThreads = woven && !chip.separateAccumulators ? 512 : 256;
  if (plan.threads > mostThreads)
    return refused("expected at most ", mostThreads, " threads, but got ",
                   plan.threads);
  int64_t bytes = views.elementBytes, columns = schedule.tapK(),
          rowBytes = columns * bytes;
  int64_t laneGroups = countWithin(instruction.a.columnOfLane.mask());
  plan.chunkBytes =
      std::max(kWidestAccessBytes, instruction.k / laneGroups * bytes);
  plan.sliceBytes = plan.chunkBytes * laneGroups;
  if (rowBytes < plan.sliceBytes || rowBytes > 128)
    return refused("expected the tile's k (", schedule.tileK, ") to be from ",
                   plan.sliceBytes / bytes, " to ", 128 / bytes,
                   schedule.halo > 1 ? " for each tap" : "");
  plan.slices = schedule.halo * rowBytes / plan.sliceBytes;

  int64_t sliceRegisters = 0;
  plan.registers = 16 * schedule.indexBits / 32;
  for (AxisRole role : {AxisRole::GemmM, AxisRole::GemmN}) {
    bool isM = role == AxisRole::GemmM;
    const WaveViews::Operand &operand = isM ? views.a : views.b;
    SidePlan &side = isM ? plan.a : plan.b;
    int64_t rows = isM ? schedule.tileM : schedule.tileN;
    int64_t waves = isM ? schedule.wavesM : schedule.wavesN;
    side.panelRows = rows & -rows;
    side.repeats = rows / waves / (isM ? instruction.m : instruction.n);
    side.bytes = rows * rowBytes;
    side.loadedShare = operand.loadedShare;
    NN_TRY(planSideCopy(side, operand, bytes, rows, columns, plan.threads,
                        byWave, chip));
    if (woven && !byWave)
      groupLoads(side.copy, bytes);
    if (operand.halo)
      NN_TRY(addHalo(side, *operand.halo, rows, schedule.halo));
    if (schedule.copy == CopyMethod::Async && !byWave &&
        (!side.copy.alongK || side.copy.vector * bytes < 4))
      return refused("copy=async needs operands that are contiguous along "
                     "gemmK in aligned words");

    if (role == views.storeSide)
      plan.storeVector =
          std::min(views.storeVector,
                   side.panelRows / waves /
                       countWithin(sumsOfLane(instruction, role).mask()));
    // A transposing read needs an instruction's rows to be neighbours.
    if (role == views.storeSide && side.readsTranspose())
      plan.storeVector =
          std::min(plan.storeVector,
                   isM ? countWithin(instruction.c.rowOfSlot.mask()) : 1);

    int64_t laneRows =
        countWithin((isM ? instruction.a : instruction.b).rowOfSlot.mask());
    sliceRegisters += side.repeats * laneRows * plan.chunkBytes / 4;
    plan.registers +=
        copyRegisters(operand, bytes, side.copy, schedule, woven) +
        plan.slices / side.copy.tiles;
  }

  plan.multiplies =
      plan.a.repeats * plan.b.repeats * schedule.tileK / instruction.k;
  plan.sharedReads = plan.slices * sliceRegisters / 4;
  plan.sumRegisters = schedule.tileM * schedule.tileN / plan.threads;
  plan.registers += sliceRegisters + plan.sumRegisters;
  if (instruction.form == Instruction::Form::Fma && bytes < 4)
    plan.registers += plan.a.repeats + plan.b.repeats;
  bool sumsApart = chip.separateAccumulators && instruction.usesMatrixCores();
  int64_t budget = sumsApart ? kRegisterBudget + plan.sumRegisters / 2
                   : woven && schedule.indexBits == 32 ? kWovenRegisterBudget
                                                       : kRegisterBudget;
  if (plan.registers > budget)
    return refused("a thread would need about ", plan.registers,
                   " registers, and spill");
  // Of a woven loop's two stages, one is in registers.
  plan.sharedBytes =
      (woven && !byWave ? 1 : schedule.stages) * (plan.a.bytes + plan.b.bytes);
  if (woven) {
    plan.readAhead = true;
    plan.banks = &chip.banks;
    return plan;
  }
  // With one slice, the loop would have to copy it from register to register.
  plan.readAhead = plan.slices > 1 && schedule.copy == CopyMethod::Registers &&
                   instruction.usesMatrixCores() &&
                   plan.registers + sliceRegisters <= budget;
  if (plan.readAhead)
    plan.registers += sliceRegisters;
  return plan;
}

void nnmlir::layOutWaves(WavePlan &plan, const WaveViews &views,
                         const Schedule &schedule,
                         const Instruction &instruction) {
  int64_t bytes = views.elementBytes, columns = schedule.tapK(),
          rowBytes = columns * bytes;
  for (AxisRole role : {AxisRole::GemmM, AxisRole::GemmN}) {
    bool isM = role == AxisRole::GemmM;
    SidePlan &side = isM ? plan.a : plan.b;
    int64_t rows = isM ? schedule.tileM : schedule.tileN;
    int64_t waves = isM ? schedule.wavesM : schedule.wavesN,
            waveRows = side.panelRows / waves;
    const Fragment &fragment = isM ? instruction.a : instruction.b;
    // A margin is at most as long as the tile.
    int64_t held = side.hasMargin() ? 2 * rows : rows;
    side.placeOfRow = role == views.storeSide && !side.readsTranspose()
                          ? placeForStores(sumsOfLane(instruction, role),
                                           waveRows, rows, plan.storeVector)
                          : BitMap::scale(held);
    side.offsetOfRow = BitMap::scale(held, rowBytes);
    side.offsetOfColumn = BitMap::scale(columns, bytes);
    if (side.readsTranspose())
      layOutTransposed(side, rows, columns, bytes);
    if (plan.banks) {
      layOutForBanks(side, plan, isM ? views.a : views.b, fragment, bytes);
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

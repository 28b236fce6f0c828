//===- WavePlan.cpp - How much each thread moves and holds ----------------===//

#include "WaveParts.h"
#include "nn-mlir/Schedule/Phases.h"

#include <algorithm>

using namespace nnmlir;

/// Every chip lets a thread address 255 vector registers or more. The rest are
/// for what the estimate misses.
static constexpr int64_t kRegisterBudget = 224;
/// A woven loop leaves LLVM little to move, so its estimate misses less.
static constexpr int64_t kWovenRegisterBudget = 248;
/// A margin takes every thread one more turn, so a turn should be few rows.
/// With fewer threads along them than this, loads would use part of each line.
static constexpr int64_t kMarginThreadsDown = 32;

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

Result<WaveViews> nnmlir::summarise(const View &a, const View &b, const View &c,
                                    const Schedule &schedule) {
  AxisRole stored = storeSide(c);
  auto operand = [&](const View &view,
                     AxisRole side) -> Result<WaveViews::Operand> {
    if (bool fans = schedule.taps > 1 && side == fanSide(schedule);
        fans || schedule.strip > 1) {
      Result<Strips> strips =
          fans ? planStrips(view, side, schedule)
               : planLoneStrips(view, side, sharedLine(a, b), schedule.strip);
      NN_TRY(strips);
      WaveViews::Operand result = summariseOperand(strips->view, side);
      result.strips = std::move(*strips);
      return result;
    }
    if (schedule.halo == 1)
      return summariseOperand(view, side);
    Result<HaloOperand> halo = planWaveHalo(view, side, schedule);
    NN_TRY(halo);
    WaveViews::Operand result = summariseOperand(halo->view, side);
    if (schedule.phases > 1 && hasPhases(view, side, schedule.phases))
      result.phases = schedule.phases;
    result.halo = std::move(*halo);
    return result;
  };
  Result<WaveViews::Operand> ofA = operand(a, AxisRole::GemmM),
                             ofB = operand(b, AxisRole::GemmN);
  NN_TRY(ofA);
  NN_TRY(ofB);
  if (ofA->phases * ofB->phases != schedule.phases)
    return refused("expected one operand to have the schedule's phases");
  return WaveViews{std::move(*ofA), std::move(*ofB), byteWidth(a.type), stored,
                   vectorWidth(c, stored)};
}

/// Takes a plan that has its orientations, and the widest vector allowed.
static CopyPlan planCopy(CopyPlan plan, int64_t bytes, int64_t rows,
                         int64_t columns, int64_t threads, int64_t waveSize,
                         bool hasMargin) {
  int64_t widest = kChunkBytes / bytes;
  int64_t perThread = rows * columns / threads;
  if (plan.alongK) {
    // Each row costs registers for its address, so a thread takes few rows.
    plan.vector = std::min(plan.vector, perThread);
    plan.run = std::clamp(perThread / 4, plan.vector, widest);
    plan.threadsAcross = columns / plan.run;
    plan.threadsDown = threads / plan.threadsAcross;
  } else {
    // The thread transposes its block, and should have whole words to write.
    plan.vector = std::clamp<int64_t>(perThread * bytes / 4, 1, plan.vector);
    // No swizzle that suits every tap spreads the writes of longer loads.
    if (hasMargin)
      plan.vector = std::min<int64_t>(plan.vector, bytes == 2 ? 2 : 1);
    plan.run = plan.byColumns ? 1 : std::min(perThread / plan.vector, widest);
    if (hasMargin)
      plan.run =
          std::min(plan.run,
                   std::max(kMarginThreadsDown * columns / threads, 4 / bytes));
    // Locating a column is paid for in every step, so a thread takes few. But a
    // wave that lies along the rows shares its columns, and locates them once.
    plan.threadsDown =
        std::min(rows / plan.vector, std::max(hasMargin ? 1 : waveSize,
                                              threads * plan.run / columns));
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
  int64_t vector = kChunkBytes / bytes;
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
                           int64_t bytes, const Schedule &schedule,
                           int64_t threads, bool byWave, const Chip &chip) {
  if (side.strips)
    return planStripCopy(side, bytes, schedule, threads);
  int64_t rows = side.loadedRows, panel = rows & -rows,
          columns = schedule.tapK();
  if (byWave && (operand.vector * bytes != kChunkBytes ||
                 (!operand.alongK && bytes != 2)))
    return refused("on ", chip.name,
                   ", copy=async needs 16 aligned bytes of each operand, along "
                   "gemmK unless elements have 16 bits");
  if (panel * columns < threads * (byWave ? operand.vector : 1))
    return refused(
        "expected ", byWave ? "16 bytes" : "an element", " per thread in ",
        panel, " rows of the tile",
        panel < rows ? concat(", the largest power of two that divides ", rows)
                     : "");
  side.copy = byWave
                  ? planWaveCopy(operand.alongK, bytes, panel, columns, threads)
                  : planCopy(side.copy, bytes, panel, columns, threads,
                             chip.waveSize, side.marginRows() > 0);
  side.copy.rowCount *= rows / panel;
  return {};
}

/// Registers that a copy keeps across a step: its data and its addresses.
static int64_t copyRegisters(const SidePlan &side, int64_t bytes,
                             const Schedule &schedule, bool woven) {
  const CopyPlan &plan = side.copy;
  if (side.picksPixels()) {
    int64_t words = 0;
    for (const Strips::Load &load : plan.stripLoads)
      words += ceilDiv(load.length * plan.rowsPerLoad() * bytes, 4);
    return plan.rowCount / plan.rowsPerLoad() * (words + 2) +
           plan.stripTaps * plan.run * bytes / 4 +
           (plan.loadCount() + 4) * schedule.indexBits / 32;
  }
  int64_t words = ceilDiv(plan.vector * bytes, 4);
  int64_t data =
      schedule.copy == CopyMethod::Registers ? plan.loadCount() * words : 0;
  // A transposed block is built beside the one that was loaded.
  if (!plan.alongK && plan.vector > 1 && !plan.byColumns)
    data *= 2;
  int64_t perLine = 1 + side.sharedBounds;
  int64_t rows = plan.rowCount, columns = plan.columnCount;
  (plan.alongK ? columns : rows) /= plan.vector;
  // Each of these loads has its address made just before it is issued, and its
  // checks usually in one mask.
  if (woven && plan.alongK && columns == 1 && schedule.indexBits == 32)
    return data + rows * std::min<int64_t>(perLine, 2) + (side.strips ? 4 : 1);
  int64_t addresses = rows * perLine + columns + plan.loadCount();
  return data + addresses * schedule.indexBits / 32 +
         std::min<int64_t>(plan.writeCount(), plan.byColumns ? 2 : 8);
}

/// Whether shared memory should hold an operand by columns. cp.async cannot
/// transpose. And a multiply-add whose factors both came from reads along gemmK
/// finds them in one bank of the registers, which costs it a clock.
static bool liesByColumns(const WaveViews::Operand &operand, int64_t bytes,
                          const Schedule &schedule, const Chip &chip,
                          const Instruction &instruction) {
  if (bytes != 4 || isWoven(chip, instruction))
    return false;
  return schedule.copy == CopyMethod::Async ? !operand.alongK
                                            : !instruction.usesMatrixCores();
}

/// A matrix instruction takes neighbouring registers, so a longer read than its
/// own rows would have to be moved.
static int64_t countRowsPerRead(const Instruction &instruction,
                                const Fragment &fragment, int64_t repeats) {
  return instruction.usesMatrixCores() ? countWithin(fragment.rowOfSlot.mask())
                                       : std::min(kChunkBytes / 4, repeats);
}

/// On a side by columns that is also stored, the stores and the reads each
/// order the rows. A load's rows must be neighbours in both orders.
static void reconcileOrders(SidePlan &side, const Fragment &fragment,
                            const BitMap &sumsOfLane, int64_t &storeVector) {
  int64_t lanes = sumsOfLane.mask();
  if (lanes != fragment.rowOfLane.mask())
    storeVector = std::min(storeVector, lanes & -lanes);
  else if (storeVector < side.rowsPerRead && !side.copy.alongK)
    side.copy.vector = std::min(side.copy.vector, storeVector);
  else if (side.rowsPerRead < kChunkBytes / 4)
    storeVector = std::min(storeVector, side.rowsPerRead);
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
  if (schedule.taps > 1 && (byWave || schedule.halo > 1))
    return refused("expected 'taps' with no 'halo' or copy=async");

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
  plan.chunkBytes = std::max(kChunkBytes, instruction.k / laneGroups * bytes);
  plan.sliceBytes = plan.chunkBytes * laneGroups;
  if (rowBytes < plan.sliceBytes || rowBytes > 128)
    return refused("expected the tile's k (", schedule.tileK, ") to be from ",
                   plan.sliceBytes / bytes, " to ", 128 / bytes,
                   schedule.halo > 1 ? " for each tap" : "");
  for (auto [side, operand] :
       {std::pair(&plan.a, &views.a), std::pair(&plan.b, &views.b)})
    side->copy = {.vector = operand->vector,
                  .alongK = operand->alongK,
                  .byColumns = liesByColumns(*operand, bytes, schedule, chip,
                                             instruction)};
  if (plan.a.copy.byColumns && plan.b.copy.byColumns) {
    plan.sliceBytes = instruction.k * bytes;
    plan.chunkBytes = plan.sliceBytes / laneGroups;
  }
  for (const WaveViews::Operand *operand : {&views.a, &views.b})
    if (operand->halo && !operand->halo->isImage)
      plan.tapCount = operand->halo->copies;
  plan.slices = plan.tapCount * rowBytes / plan.sliceBytes;

  int64_t sliceRegisters = 0;
  plan.registers = 16 * schedule.indexBits / 32;
  for (AxisRole role : {AxisRole::GemmM, AxisRole::GemmN}) {
    bool isM = role == AxisRole::GemmM;
    const WaveViews::Operand &operand = isM ? views.a : views.b;
    SidePlan &side = isM ? plan.a : plan.b;
    side.phases = operand.phases;
    side.halo = operand.halo;
    side.strips = operand.strips;
    int64_t rows = (isM ? schedule.tileM : schedule.tileN) / side.phases;
    int64_t waves = isM ? schedule.wavesM : schedule.wavesN,
            each = isM ? instruction.m : instruction.n;
    if (rows % (waves * each) != 0)
      return refused("expected each wave's share of the pixels' side to be a "
                     "multiple of ",
                     each * side.phases, " with its phases");
    side.panelRows = rows & -rows;
    side.repeats = rows / waves / each;
    side.loadedRows =
        side.strips ? rows / side.strips->taps : rows * side.rowStep();
    side.bytes = rows * side.rowStep() * rowBytes;
    side.sharedBounds = operand.sharedBounds;
    side.loadedShare = operand.loadedShare;
    const Fragment &fragment = isM ? instruction.a : instruction.b;
    // Shared memory must hold the pixels in order, for a tap to shift them.
    if (int64_t lanes = sumsOfLane(instruction, role).mask();
        role == views.storeSide)
      plan.storeVector = std::min(
          views.storeVector, side.hasMargin()
                                 ? (lanes & -lanes) * side.phases
                                 : side.panelRows / waves / countWithin(lanes));
    if (side.copy.byColumns)
      side.rowsPerRead = countRowsPerRead(instruction, fragment, side.repeats);
    if (side.copy.byColumns && role == views.storeSide)
      reconcileOrders(side, fragment, sumsOfLane(instruction, role),
                      plan.storeVector);
    NN_TRY(planSideCopy(side, operand, bytes, schedule, plan.threads, byWave,
                        chip));
    if (woven && !byWave && !side.strips)
      groupLoads(side.copy, bytes);
    if (side.halo)
      NN_TRY(addHalo(side));
    if (schedule.copy == CopyMethod::Async && !byWave && !side.copy.byColumns &&
        (!side.copy.alongK || side.copy.vector * bytes < 4))
      return refused("copy=async needs 32-bit operands, or ones that are "
                     "contiguous along gemmK in aligned words");

    // A transposing read needs an instruction's rows to be neighbours.
    if (role == views.storeSide && side.readsTranspose())
      plan.storeVector =
          std::min(plan.storeVector,
                   isM ? countWithin(instruction.c.rowOfSlot.mask()) : 1);

    int64_t words = side.repeats * countWithin(fragment.rowOfSlot.mask()) *
                    plan.chunkBytes / 4;
    sliceRegisters += words;
    plan.sharedReads +=
        plan.slices * words / (side.copy.byColumns ? side.rowsPerRead : 4);
    // Each swizzled address of a read takes one.
    plan.registers += copyRegisters(side, bytes, schedule, woven) +
                      (side.copy.byColumns ? 1 : plan.slices / side.copy.tiles);
  }

  plan.multiplies =
      plan.a.repeats * plan.b.repeats * plan.tapCount * columns / instruction.k;
  plan.sharedWords = plan.slices * sliceRegisters;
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
                   (instruction.usesMatrixCores() || plan.a.copy.byColumns) &&
                   plan.registers + sliceRegisters <= budget;
  if (plan.readAhead)
    plan.registers += sliceRegisters;
  return plan;
}

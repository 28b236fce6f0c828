//===- RingPlan.cpp - Kernels with specialised warps ----------------------===//

#include "RingParts.h"
#include "nn-mlir/Schedule/Phases.h"

#include <algorithm>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

/// The launch shares 64 Ki registers evenly; setmaxnreg moves them. Threads
/// that gather use what the sums leave to keep more loads in flight.
static void shareRegisters(const Schedule &schedule, RingPlan &plan) {
  bool waits = plan.producers == 2;
  int64_t producer = waits ? 88 : plan.consumers == 2 ? 40 : 32;
  for (RingOperand *operand : {&plan.a, &plan.b})
    if (std::optional<GatherPlan> &threads = operand->gather;
        threads && threads->wordsPerRow <= 32 && plan.sums <= 96 &&
        threads->groups > 4 && schedule.indexBits == 32) {
      threads->groupsInFlight = 2;
      producer = 104;
    }
  if (plan.consumers == 1 && !(waits && plan.sums > 96))
    return;
  if (schedule.store == StoreMethod::Rows)
    producer = 56;
  // So do those that straighten a window, or copy planes.
  // A long run takes 32 more.
  if (schedule.holdsAInRegisters() &&
      plan.sums + (schedule.run == 8 ? 32 : 0) <= 128 && !plan.isCramped &&
      !waits) {
    plan.producerRegisters = plan.consumers == 2 ? 72 : 56;
    plan.consumerRegisters = plan.consumers == 2 ? 216 : 152;
    return;
  }
  plan.producerRegisters = producer;
  plan.consumerRegisters = plan.consumers == 3            ? 160
                           : waits && plan.consumers == 2 ? 256 - producer
                                                          : 232;
}

/// Three warpgroups have few registers, and take turns anyway.
static Status paceFragments(const Schedule &schedule, RingPlan &plan) {
  // What ptxas was seen to need besides: always, with a third warpgroup or a
  // second team, and with phases.
  constexpr int64_t kAddresses = 24, kCrowded = 12, kPhases = 16;
  PickPlan &picks = *plan.picks;
  picks.depth = plan.isCramped                             ? 0
                : plan.consumers == 3 || schedule.run == 8 ? 1
                                                           : 2;
  if (schedule.run == 1)
    return {};
  int64_t room = plan.usableRegisters() - plan.sums -
                 (picks.depth + 1) * 2 * schedule.run -
                 kAddresses * schedule.indexBits / 32 -
                 (plan.consumers == 3 || schedule.teams > 1 ? kCrowded : 0) -
                 (schedule.phases > 1 ? kPhases : 0);
  if (picks.reads.words > room)
    return refused("a thread would hold its sums and ", picks.reads.words,
                   " words of its run, and spill");
  picks.readsAhead = 2 * picks.reads.words <= room;
  return {};
}

static Status placeOperands(const View &a, const Schedule &schedule,
                            const Chip &chip, RingPlan &plan) {
  for (RingOperand *operand : {&plan.a, &plan.b}) {
    operand->strideBytes =
        ceilDiv(operand->bytes, kSwizzlePeriodBytes) * kSwizzlePeriodBytes;
    if (operand->resident)
      plan.residentBytes =
          saturatingMul(ceilDiv(a.flatExtent(GemmK), schedule.stageK()),
                        operand->strideBytes);
    else if (operand->ownBuffers == 0)
      operand->offsetBytes = std::exchange(
          plan.stageBytes, plan.stageBytes + operand->strideBytes);
  }
  if (plan.residentBytes > chip.sharedBytes)
    return refused("the resident operand does not fit in shared memory");
  for (RingOperand *operand : {&plan.a, &plan.b})
    if (operand->resident)
      operand->offsetBytes = schedule.stages * plan.stageBytes;
    else if (operand->ownBuffers == 0)
      operand->strideBytes = plan.stageBytes;
  plan.storeOffset = schedule.stages * plan.stageBytes + plan.residentBytes;
  if (plan.a.ownBuffers > 0) {
    plan.a.offsetBytes = plan.storeOffset;
    plan.storeOffset += plan.a.ownBuffers * plan.a.strideBytes +
                        (plan.window ? plan.window->marginBytes : 0);
  }
  return {};
}

double RingPlan::tapShare(const Schedule &schedule) const {
  if (window)
    return static_cast<double>(window->productsPerImage() *
                               WindowPlan::kProductColumns) /
           static_cast<double>(window->stepsPerImage() * WindowPlan::kColumns);
  if (picks)
    return static_cast<double>(b.copies * schedule.stagesPerStep()) /
           static_cast<double>(schedule.halo);
  double count = 0;
  for (int64_t tap = 0; tap < schedule.halo; ++tap)
    count += hasProducts(tap) ? 1 : 0;
  return count / static_cast<double>(schedule.halo);
}

static Status planPhaseSides(const View &a, const View &b,
                             const Schedule &schedule, RingPlan &plan) {
  bool inA = !schedule.picks && hasPhases(a, GemmM, schedule.phases);
  if (!schedule.picks && inA == hasPhases(b, GemmN, schedule.phases))
    return refused("expected one operand to have the schedule's phases");
  (inA ? plan.a : plan.b).phases = schedule.phases;
  int64_t rows = 64 * plan.a.phases, columns = 8 * plan.b.phases;
  if (isInteger(a.type))
    columns *= 2;
  if (schedule.tileM / schedule.wavesM % rows != 0 ||
      schedule.tileN / schedule.wavesN % columns != 0)
    return refused("expected each wave's share of the tile to be a multiple "
                   "of ",
                   rows, "x", columns, " with its phases");
  return {};
}

Result<RingPlan> nnmlir::planRing(const View &a, const View &b, const View &c,
                                  const Schedule &schedule, const Chip &chip,
                                  const Instruction &instruction) {
  int64_t rowBytes = schedule.tapK() * byteWidth(a.type);
  if (schedule.shiftsTaps() && schedule.tileK % instruction.k != 0)
    return refused("expected the tile's k (", schedule.tileK,
                   ") to be a multiple of ", instruction.k);
  if (!schedule.shiftsTaps() && rowBytes != 32 && rowBytes != 64 &&
      rowBytes != 128)
    return refused("expected the tile's k (", schedule.tileK,
                   ") to take 32, 64 or 128 bytes",
                   schedule.halo > 1 ? " for each tap" : "");
  if (schedule.widens() && rowBytes == 128)
    return refused(
        "with pack=2, expected 32 or 64 of the tile's k for each tap");
  RingPlan plan;
  if (schedule.phases > 1)
    NN_TRY(planPhaseSides(a, b, schedule, plan));
  plan.producers =
      schedule.gather || schedule.store == StoreMethod::Rows ? 2 : 1;
  int64_t columns = wgmmaColumns(schedule);
  plan.consumers = schedule.wavesM * schedule.wavesN * schedule.teams;
  plan.isCramped = schedule.picks && plan.consumers == 3 && columns == 256 &&
                   schedule.indexBits == 32 && !schedule.fetch;
  plan.instructionColumns = columns / plan.b.phases;
  if (schedule.picks && plan.instructionColumns == 256 &&
      plan.consumers + plan.producers == 4)
    plan.instructionColumns /= 2;
  if (plan.instructionColumns > (plan.producers == 2 ? 200 : 256) ||
      (isInteger(a.type) && columns % 16 != 0) ||
      (!schedule.window && !schedule.shiftsTaps() &&
       std::max(schedule.tileM / plan.a.phases,
                schedule.tileN / plan.b.phases) > 2 * kMaxBoxRows))
    return refused("wgmma has no shape for a tile of ", schedule.tileM, "x",
                   schedule.tileN);

  plan.threads = (plan.consumers + plan.producers) * kWarpgroupThreads;
  if (plan.consumers > 4 - plan.producers)
    return refused("expected at most ", 4 - plan.producers,
                   " warpgroups to multiply, but got ", plan.consumers);
  if (schedule.queue && (schedule.gather || schedule.indexBits != 32))
    return refused("a queue needs gather=0 and index=32");
  // The producers take alternate steps. One that skips a lap of a stage relies
  // on the stages being released in order.
  if (plan.producers == 2 && schedule.stages % 2 != 0 && schedule.teams > 1)
    return refused("expected an even number of stages with gather=1 and two "
                   "teams");
  bool tight = plan.producers == 2 && plan.consumers == 2;
  int64_t mostSums =
      schedule.indexBits == 32 ? (tight ? 128 : 192) : (tight ? 64 : 128);
  if (schedule.picks || schedule.widens())
    mostSums = std::min<int64_t>(mostSums, 160);
  plan.sums = schedule.tileM / schedule.wavesM * columns / kWarpgroupThreads;
  if (plan.sums > (plan.isCramped ? 128 : plan.consumers == 3 ? 96 : mostSums))
    return refused("a thread would hold ", plan.sums, " sums, and spill");

  if (schedule.window) {
    NN_TRY(planWindowLoads(a, b, schedule, plan));
  } else if (schedule.picks) {
    NN_TRY(planPickedLoads(a, b, schedule, plan));
  } else {
    NN_TRY(planLoads(a, GemmM, schedule, plan.a));
    NN_TRY(planLoads(b, GemmN, schedule, plan.b));
  }
  if (schedule.widens() && plan.a.boxes.inner != GemmK)
    return refused("pack=2 needs an image whose rows lie along the reduction");
  if (schedule.gather && plan.a.isLoadedByTma() && plan.b.isLoadedByTma())
    return refused("gather=1 has nothing to do: TMA can load both operands");
  if (schedule.async && plan.a.asyncVector + plan.b.asyncVector == 0)
    return refused("async=1 needs an operand that TMA cannot load, with "
                   "aligned runs of 4 bytes or more");
  if (schedule.ahead) {
    Result<LookAhead> ahead = planLookAhead(a, b, !plan.a.isLoadedByTma(),
                                            !plan.b.isLoadedByTma(), schedule);
    NN_TRY(ahead);
    plan.ahead = *ahead;
  }
  shareRegisters(schedule, plan);
  if (plan.picks)
    NN_TRY(paceFragments(schedule, plan));
  NN_TRY(placeOperands(a, schedule, chip, plan));
  plan.notesOffset = plan.storeOffset;
  if (plan.window)
    plan.storeOffset +=
        schedule.stages * plan.window->notedBoxes * plan.window->noteBytes;
  if (schedule.store != StoreMethod::Direct)
    NN_TRY(planStore(c, schedule, chip, plan));
  else if (std::optional<View> joined =
               schedule.run > 1 ? joinPhases(c, schedule) : std::nullopt)
    plan.picks->joinedPixels = std::clamp<int64_t>(
        vectorWidth(*joined, GemmM) / vectorWidth(c, GemmN), 1, schedule.run);
  plan.barrierOffset = plan.storeOffset + plan.consumers * 4 *
                                              plan.storeBuffers *
                                              plan.storeBufferBytes;
  if (schedule.store == StoreMethod::Rows)
    plan.barrierOffset += plan.picks->marksOffset +
                          PickPlan::kStoringWarps * plan.picks->marksBytes;
  // A full and an empty barrier per stage, a turn per team, and a fetch per
  // warpgroup or, for a window, a landing per stage.
  plan.pickBarrierOffset =
      plan.barrierOffset + 8 * (2 * schedule.stages + schedule.teams +
                                schedule.fetch * plan.consumers +
                                (plan.window ? schedule.stages : 0));
  // The same for each buffer of picks, and for the result's rows.
  plan.queueOffset =
      plan.pickBarrierOffset + (schedule.picks ? 16 * (schedule.picks + 1) : 0);
  plan.sharedBytes =
      plan.queueOffset + schedule.queue * kQueueSlots * kQueueSlotBytes;
  // compute-sanitizer checks a product's B as one run of memory, though shifted
  // taps overlap. Spare bytes after the last stage keep it from a false report.
  if (plan.b.shift)
    plan.sharedBytes =
        std::max(plan.sharedBytes,
                 std::min<int64_t>(plan.storeOffset + columns * instruction.k *
                                                          byteWidth(b.type),
                                   chip.sharedBytes));
  return plan;
}

//===- RingPlan.cpp - Kernels with specialised warps ----------------------===//

#include "nn-mlir/Schedule/RingPlan.h"
#include "nn-mlir/Schedule/Phases.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kMaxBoxRows = 256, kMaxIm2colRows = 1024;
/// Each plane of a tile has a store of its own.
static constexpr int64_t kMaxPlanes = 8;
/// A swizzle repeats after so many rows, and at most so many bytes. Boxes must
/// start with a period.
static constexpr int64_t kSwizzleRows = 8, kSwizzlePeriodBytes = 1024;

/// The box that loads an operand, whose rows run the way memory does.
static TensorMapPlan operandBox(const View &view, AxisRole side,
                                const Schedule &schedule) {
  int64_t rows = side == GemmM ? schedule.tileM : schedule.tileN;
  if (innerStride(view, GemmK) != 1 && innerStride(view, side) == 1)
    return {side, GemmK, 128 / byteWidth(view.type), schedule.tapK()};
  return {GemmK, side, schedule.tapK(), rows > kMaxBoxRows ? rows / 2 : rows};
}

static Result<TensorMapPlan> planOperand(const View &view, AxisRole side,
                                         const Schedule &schedule) {
  const char *name = side == GemmM ? "A" : "B";
  TensorMapPlan box = operandBox(view, side, schedule);
  if (box.inner != GemmK) {
    if (byteWidth(view.type) != 2)
      return refused("wgmma cannot transpose ", name,
                     ", whose elements are not 16 bits wide");
    int64_t waveRows = side == GemmM ? schedule.tileM / schedule.wavesM
                                     : schedule.tileN / schedule.wavesN;
    if (waveRows % box.width != 0)
      return refused("expected a warpgroup's rows of the transposed ", name,
                     " to be a multiple of ", box.width);
  }
  Result<TensorMapPlan> plan =
      planTensorMap(view, box.inner, box.outer, box.width, box.rows);
  if (!plan)
    return refused("TMA cannot load ", name, ": ", plan.error().message);
  return plan;
}

/// Each phase of a halo's image arrives as one box, with its margin.
static Result<TensorMapPlan> planImage(const View &view, AxisRole side,
                                       const Schedule &schedule, int64_t rows) {
  Result<TensorMapPlan> plan =
      planTensorMap(view, GemmK, side, schedule.tapK(), rows, /*overlap=*/true);
  if (!plan)
    return refused("TMA cannot load the image: ", plan.error().message);
  return plan;
}

static Status planThreads(const View &view, AxisRole side, Schedule schedule,
                          RingOperand &operand) {
  if (operand.halo && !operand.halo->isImage)
    return refused("a halo needs a filter that TMA can load");
  if (operand.multicast && operand.copies > 1)
    return refused("threads cannot share the phases of a halo");
  int64_t &rows = side == GemmM ? schedule.tileM : schedule.tileN, tile = rows,
          waves = side == GemmM ? schedule.wavesM : schedule.wavesN,
          parts = operand.multicast ? 2 : 1;
  rows = ceilDiv(operand.rows, parts * kSwizzleRows) * kSwizzleRows;
  operand.rows = rows * parts;
  if (operand.multicast)
    schedule.wavesM = schedule.wavesN = 1;
  Result<GatherPlan> plan = planGather(view, side, schedule);
  if (!plan)
    return refused("threads cannot gather ", side == GemmM ? "A" : "B", ": ",
                   plan.error().message);
  if (tile % (plan->inner == GemmK ? plan->sharedRows : plan->width * waves) !=
      0)
    return refused("the tile would end within what threads gather at once");
  operand.boxes = {plan->inner, plan->outer, plan->width,
                   plan->inner == GemmK ? plan->rows : schedule.tileK};
  operand.gather = std::move(*plan);
  return {};
}

/// The elements that one cp.async can take, or 0 if that is under 4 bytes.
static int64_t asyncVectorOf(const View &view, AxisRole side) {
  AxisRole inner = operandBox(view, side, {}).inner;
  int64_t vector = vectorWidth(view, inner);
  return innerStride(view, inner) == 1 && vector * byteWidth(view.type) >= 4
             ? vector
             : 0;
}

/// False if the operand must pass through registers.
static bool planAsync(const View &view, AxisRole side, const Schedule &schedule,
                      RingOperand &operand) {
  TensorMapPlan box = operandBox(view, side, schedule);
  int64_t vector = asyncVectorOf(view, side),
          waves = side == GemmM ? schedule.wavesM : schedule.wavesN,
          parts = operand.multicast ? 2 : 1;
  if (vector == 0 || operand.halo)
    return false;
  if (box.inner == GemmK) {
    box.rows = ceilDiv(operand.rows, parts * kSwizzleRows) * kSwizzleRows;
    operand.rows = box.rows * parts;
  } else {
    if (byteWidth(view.type) != 2 || operand.rows % vector != 0 ||
        (waves > 1 && operand.rows / waves % box.width != 0))
      return false;
    operand.rows = ceilDiv(operand.rows, parts * box.width) * parts * box.width;
  }
  operand.boxes = std::move(box);
  operand.asyncVector = vector;
  return true;
}

static Status planWindowLoads(const View &view, const Schedule &schedule,
                              RingOperand &operand) {
  Result<WindowPlan> window = planWindow(view, schedule);
  NN_TRY(window);
  // What the sums leave must hold two products' fragments, and their words.
  if (schedule.taps * schedule.tileN / schedule.wavesN / 2 +
          4 * std::ssize(window->words) >
      (schedule.wavesM * schedule.wavesN * schedule.teams == 3 ? 116 : 204))
    return refused("a thread would hold its sums and ",
                   4 * window->words.size(), " words of the window, and spill");
  operand.bytes = schedule.wavesM * window->boxBytes();
  operand.window = std::move(*window);
  return {};
}

static Status planLoads(const View &whole, AxisRole side, Schedule schedule,
                        RingOperand &operand) {
  if (schedule.window && side == GemmM)
    return planWindowLoads(whole, schedule, operand);
  (side == GemmM ? schedule.tileM : schedule.tileN) /= operand.phases;
  Factor factor = side == GemmM ? Factor::A : Factor::B;
  operand.resident = schedule.resident == factor;
  operand.multicast = schedule.multicast == factor;
  operand.rows = side == GemmM ? schedule.tileM : schedule.tileN;
  if (schedule.halo > 1) {
    Result<HaloOperand> halo = schedule.phases > 1
                                   ? planPhases(whole, side, schedule)
                                   : planHalo(whole, side, schedule.halo);
    NN_TRY(halo);
    operand.rows += halo->margin;
    operand.copies = halo->copies;
    if (operand.copies > 1)
      operand.rows = ceilDiv(operand.rows, kSwizzleRows) * kSwizzleRows;
    operand.halo = std::move(*halo);
    if (operand.rows > kMaxIm2colRows)
      return refused("expected at most ", kMaxIm2colRows,
                     " rows with the halo, but got ", operand.rows);
  }
  const View &view = operand.halo ? operand.halo->view : whole;
  Result<TensorMapPlan> map =
      operand.halo && operand.halo->isImage
          ? planImage(view, side, schedule, operand.rows)
          : planOperand(view, side, schedule);
  bool fans = schedule.taps > 1 && side == fanSide(schedule);
  if (side == GemmN && schedule.tileN % kSwizzleRows != 0)
    map = refused("TMA cannot load B: its rows are not a multiple of 8");
  if (fans)
    map = refused("TMA cannot load an image for several taps");
  if (map)
    operand.boxes = std::move(*map);
  else if (!schedule.gather)
    return map.error();
  else if (fans || !(schedule.async || schedule.window) ||
           !planAsync(view, side, schedule, operand))
    NN_TRY(planThreads(view, side, schedule, operand));
  if (schedule.window && operand.gather)
    return refused("window=1 needs a B with aligned runs of 4 bytes or more");
  operand.bytes =
      operand.copies * operand.rows * schedule.tapK() * byteWidth(view.type);
  return {};
}

/// Pads the run of a role's axes from `first` to a multiple of `size`. Any of
/// them can take the padding, if those outside it still start aligned rows.
static void padRun(Gemm &gemm, AxisRole role, size_t first, int64_t size) {
  std::vector<std::tuple<bool, double, int64_t, size_t>> choices;
  std::vector<size_t> axes = gemm.a.axesOf(role);
  int64_t inside = 1;
  for (size_t i = axes.size(); i-- > 0 && axes[i] >= first;) {
    Axis axis = gemm.axes()[axes[i]];
    axis.granule = std::lcm(axis.granule, size / std::gcd(size, inside));
    inside *= axis.extent.factor;
    choices.emplace_back(inside * byteWidth(gemm.a.type) % 16 != 0,
                         static_cast<double>(axis.paddedExtent()) /
                             static_cast<double>(axis.extent.typical),
                         axis.granule, axes[i]);
    if (!axis.extent.isStatic())
      break;
  }
  auto [misaligned, growth, granule, axis] = std::ranges::min(choices);
  for (View *view : gemm.views())
    view->axes[axis].granule = granule;
}

void nnmlir::padForTensorMaps(Gemm &gemm, const Schedule &schedule) {
  auto pad = [&](const View &simple, AxisRole role, int64_t size) {
    std::vector<size_t> runs = simple.axesOf(role);
    if (runs.size() > 1 && simple.axes[runs.back()].knownMultiple() % size != 0)
      padRun(gemm, role, simple.axes[runs[runs.size() - 2]].origin + 1, size);
  };
  // Padding for one operand can keep the other's axes from merging.
  for (AxisRole side : {GemmM, GemmN, GemmM}) {
    View simple = simplify(side == GemmM ? gemm.a : gemm.b);
    TensorMapPlan box = operandBox(simple, side, schedule);
    pad(simple, box.inner, box.width);
  }
}

/// The launch shares 64 Ki registers evenly; setmaxnreg moves them. Threads
/// that gather use what the sums leave to keep more loads in flight.
static void shareRegisters(const Schedule &schedule, int64_t sums,
                           RingPlan &plan) {
  bool waits = plan.producers == 2;
  int64_t producer = waits ? 88 : plan.consumers == 2 ? 40 : 32;
  for (RingOperand *operand : {&plan.a, &plan.b})
    if (std::optional<GatherPlan> &threads = operand->gather;
        threads && threads->wordsPerRow <= 32 && sums <= 96 &&
        threads->groups > 4 && schedule.indexBits == 32) {
      threads->groupsInFlight = 2;
      producer = 104;
    }
  if (plan.consumers == 1 && !(waits && sums > 96))
    return;
  plan.producerRegisters = producer;
  plan.consumerRegisters = plan.consumers == 3            ? 160
                           : waits && plan.consumers == 2 ? 256 - producer
                                                          : 232;
}

static Status placeOperands(const View &a, const Schedule &schedule,
                            const Chip &chip, RingPlan &plan) {
  for (RingOperand *operand : {&plan.a, &plan.b}) {
    operand->strideBytes =
        ceilDiv(operand->bytes, kSwizzlePeriodBytes) * kSwizzlePeriodBytes;
    if (operand->resident)
      plan.residentBytes = saturatingMul(
          ceilDiv(a.flatExtent(GemmK), schedule.tileK), operand->strideBytes);
    else
      operand->offsetBytes = std::exchange(
          plan.stageBytes, plan.stageBytes + operand->strideBytes);
  }
  if (plan.residentBytes > chip.sharedBytes)
    return refused("the resident operand does not fit in shared memory");
  for (RingOperand *operand : {&plan.a, &plan.b})
    if (operand->resident)
      operand->offsetBytes = schedule.stages * plan.stageBytes;
    else
      operand->strideBytes = plan.stageBytes;
  plan.storeOffset = schedule.stages * plan.stageBytes + plan.residentBytes;
  return {};
}

int64_t nnmlir::wrappingRun(const View &c, AxisRole lineSide) {
  std::vector<size_t> axes = c.axesOf(lineSide);
  if (axes.size() < 2 || !c.axes[axes.back()].extent.isStatic())
    return 0;
  int64_t run = c.axes[axes.back()].paddedExtent();
  return run % kWarpRows != 0 && run > kWarpRows ? run : 0;
}

Result<int64_t> nnmlir::planeOf(const View &c) {
  std::vector<size_t> rows = c.axesOf(GemmM), columns = c.axesOf(GemmN);
  const ViewDim *channels = rows.size() == 1 ? c.soleDim(rows[0]) : nullptr,
                *pixels = columns.empty() ? nullptr : c.soleDim(columns.back());
  bool fits = channels && pixels && byteWidth(c.type) == 2 &&
              c.alignmentBytes % 16 == 0 && pixels->stride == 1 &&
              pixels->extent.isStatic() && channels->extent.isStatic() &&
              channels->stride == pixels->extent &&
              channels->extent.factor % 8 * pixels->extent.factor % 8 == 0 &&
              std::ranges::none_of(c.axes, &Axis::isPadded);
  for (const ViewDim &dim : c.dims)
    fits &= c.isAxis(dim) &&
            (&dim == channels || &dim == pixels || dim.stride.factor % 8 == 0);
  if (!fits)
    return refused("store=planes needs 16-bit planes along gemmN that lie end "
                   "to end, in images that are aligned to 16 bytes");
  return pixels->extent.factor;
}

static Status planPlanes(const View &c, const Schedule &schedule,
                         RingPlan &plan) {
  Result<int64_t> plane = planeOf(c);
  NN_TRY(plane);
  if (schedule.tileN % *plane != 0 || schedule.tileN / *plane > kMaxPlanes ||
      schedule.wavesN != 1)
    return refused("expected each warpgroup's columns to be the tile's, and at "
                   "most ",
                   kMaxPlanes, " whole planes of ", *plane);
  plan.storeWidth = *plane;
  plan.storeBuffers = schedule.tileM / schedule.wavesM / 64;
  plan.storeBufferBytes = kWarpRows * schedule.tileN * 2;
  return {};
}

static Status planStore(const View &c, const Schedule &schedule,
                        const Chip &chip, RingPlan &plan) {
  if (schedule.fill && schedule.store != StoreMethod::Staged)
    return refused("TMA cannot store C: it has a fill");
  bool transposed = innerStride(c, GemmN) > innerStride(c, GemmM);
  if (schedule.phases > 1 && (plan.b.phases == 1 || transposed ||
                              schedule.store == StoreMethod::Planes))
    return refused("a staged store of phases needs lines along gemmN");
  if (schedule.store == StoreMethod::Planes)
    return planPlanes(c, schedule, plan);
  int64_t columns = schedule.tileN / schedule.wavesN;
  plan.storeSide = transposed ? GemmM : GemmN;
  plan.storeWidth = std::gcd<int64_t>(columns, 64);
  if (transposed && plan.storeWidth != 64)
    return refused("a staged store along gemmM needs multiples of 64 columns");
  if (byteWidth(c.type) != 2 || plan.storeWidth < 16)
    return refused(
        "a staged store needs 16-bit results in multiples of 16 columns");
  plan.storeBufferBytes = kWarpRows * plan.storeWidth * 2;
  plan.storeBuffers = 1;
  if (schedule.store == StoreMethod::Staged)
    return {};

  AxisRole lineSide = otherSide(plan.storeSide);
  View boxed = c;
  if (wrappingRun(c, lineSide) > 0 && !schedule.fetch)
    boxed.axes[c.axesOf(lineSide).back()].granule = kWarpRows;
  Result<TensorMapPlan> map = planTensorMap(boxed, plan.storeSide, lineSide,
                                            plan.storeWidth, kWarpRows);
  if (!map)
    return refused("TMA cannot store C: ", map.error().message);
  // Only then do the dimensions' ends drop all that lies past the axes' ends.
  if (map->im2col || !std::ranges::all_of(c.dims, [&](const ViewDim &dim) {
        return c.isAxis(dim);
      }))
    return refused("TMA cannot store C: its rows are not evenly spaced");
  plan.c = *map;
  // Each tile starts with the first buffer, so their count divides the pieces.
  int64_t pieces =
      schedule.tileM / schedule.wavesM / 64 * columns / plan.storeWidth;
  int64_t room = (chip.sharedBytes - plan.storeOffset - kSwizzlePeriodBytes) /
                 (plan.consumers * 4 * plan.storeBufferBytes);
  for (int64_t count = 1; count <= std::min(pieces, room); ++count)
    if (pieces % count == 0)
      plan.storeBuffers = count;
  if (schedule.fetch)
    plan.storeBuffers = pieces;
  return {};
}

Result<size_t> nnmlir::fetchedOperand(std::span<const View> fused,
                                      const View &c) {
  auto isAlike = [](const ViewDim &lhs, const ViewDim &rhs) {
    return lhs.extent.typical == rhs.extent.typical &&
           lhs.extent.isStatic() == rhs.extent.isStatic() &&
           lhs.stride.typical == rhs.stride.typical &&
           lhs.stride.factor == rhs.stride.factor &&
           lhs.coefficients == rhs.coefficients && lhs.offset == rhs.offset;
  };
  for (size_t i = 0; i < fused.size(); ++i)
    if (byteWidth(fused[i].type) == byteWidth(c.type) &&
        fused[i].alignmentBytes % 16 == 0 &&
        std::ranges::equal(fused[i].dims, c.dims, isAlike))
      return i;
  return refused(
      "fetch=1 needs an epilogue with an aligned tensor that is laid "
      "out as the result is");
}

double RingPlan::tapShare(const Schedule &schedule) const {
  double count = 0;
  for (int64_t tap = 0; tap < schedule.halo; ++tap)
    count += hasProducts(tap) ? 1 : 0;
  return count / static_cast<double>(schedule.halo);
}

static Status planPhaseSides(const View &a, const View &b,
                             const Schedule &schedule, RingPlan &plan) {
  bool inA = hasPhases(a, GemmM, schedule.phases);
  if (inA == hasPhases(b, GemmN, schedule.phases))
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
  if (rowBytes != 32 && rowBytes != 64 && rowBytes != 128)
    return refused("expected the tile's k (", schedule.tileK,
                   ") to take 32, 64 or 128 bytes",
                   schedule.halo > 1 ? " for each tap" : "");
  RingPlan plan;
  if (schedule.phases > 1)
    NN_TRY(planPhaseSides(a, b, schedule, plan));
  plan.producers = schedule.gather && !schedule.window ? 2 : 1;
  int64_t columns = wgmmaColumns(schedule);
  // ptxas wants one instruction to fit the registers that a thread starts with.
  if (columns / plan.b.phases > (plan.producers == 2 ? 200 : 256) ||
      (isInteger(a.type) && columns % 16 != 0) ||
      std::max(schedule.window ? 0 : schedule.tileM / plan.a.phases,
               schedule.tileN / plan.b.phases) > 2 * kMaxBoxRows)
    return refused("wgmma has no shape for a tile of ", schedule.tileM, "x",
                   schedule.tileN);

  plan.consumers = schedule.wavesM * schedule.wavesN * schedule.teams;
  plan.threads = (plan.consumers + plan.producers) * kWarpgroupThreads;
  if (plan.consumers > 4 - plan.producers)
    return refused("expected at most ", 4 - plan.producers,
                   " warpgroups to multiply, but got ", plan.consumers);
  if (schedule.queue && (schedule.gather || schedule.indexBits != 32))
    return refused("a queue needs gather=0 and index=32");
  if (schedule.ahead && (schedule.gather || schedule.splits > 1))
    return refused("ahead=1 needs gather=0, and no split");
  // The producers take alternate steps. One that skips a lap of a stage relies
  // on the stages being released in order.
  if (plan.producers == 2 && schedule.stages % 2 != 0 && schedule.teams > 1)
    return refused("expected an even number of stages with gather=1 and two "
                   "teams");
  bool tight = plan.producers == 2 && plan.consumers == 2;
  int64_t mostSums =
      schedule.indexBits == 32 ? (tight ? 128 : 192) : (tight ? 64 : 128);
  int64_t sums = schedule.tileM / schedule.wavesM * columns / kWarpgroupThreads;
  if (sums > (plan.consumers == 3 ? 96 : mostSums))
    return refused("a thread would hold ", sums, " sums, and spill");

  NN_TRY(planLoads(a, GemmM, schedule, plan.a));
  NN_TRY(planLoads(b, GemmN, schedule, plan.b));
  if (schedule.gather && plan.a.isLoadedByTma() && plan.b.isLoadedByTma())
    return refused("gather=1 has nothing to do: TMA can load both operands");
  if (schedule.async && plan.a.asyncVector + plan.b.asyncVector == 0)
    return refused("async=1 needs an operand that TMA cannot load, with "
                   "aligned runs of 4 bytes or more");
  shareRegisters(schedule, sums, plan);
  NN_TRY(placeOperands(a, schedule, chip, plan));
  if (schedule.store != StoreMethod::Direct)
    NN_TRY(planStore(c, schedule, chip, plan));
  plan.barrierOffset = plan.storeOffset + plan.consumers * 4 *
                                              plan.storeBuffers *
                                              plan.storeBufferBytes;
  // A full and an empty barrier per stage, a turn per team, and a fetch per
  // warpgroup.
  plan.queueOffset =
      plan.barrierOffset + 8 * (2 * schedule.stages + schedule.teams +
                                schedule.fetch * plan.consumers);
  plan.sharedBytes =
      plan.queueOffset + schedule.queue * kQueueSlots * kQueueSlotBytes;
  return plan;
}

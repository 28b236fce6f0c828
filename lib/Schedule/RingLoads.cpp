//===- RingLoads.cpp - How a ring's operands arrive -----------------------===//

#include "RingParts.h"
#include "nn-mlir/Schedule/Phases.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kMaxIm2colRows = 1024;

/// The box that loads an operand, whose rows run the way memory does.
static TensorMapPlan operandBox(const View &view, AxisRole side,
                                const Schedule &schedule) {
  int64_t rows = side == GemmM ? schedule.tileM : schedule.tileN;
  if (innerStride(view, GemmK) == 1 || innerStride(view, side) != 1)
    return {GemmK, side, schedule.tapK(), rows > kMaxBoxRows ? rows / 2 : rows};
  // Narrow boxes can spare the runs of a side their padding.
  std::vector<size_t> axes = view.axesOf(side);
  const Size &run = view.axes[axes.back()].extent;
  bool mayBeNarrow = axes.size() > 1 && !schedule.gather && run.isStatic() &&
                     run.factor % kNarrowBox == 0 && byteWidth(view.type) == 2;
  return {side, GemmK,
          mayBeNarrow ? boxWidthFor(run.factor) : 128 / byteWidth(view.type),
          schedule.tapK()};
}

static Result<TensorMapPlan> planOperand(const View &view, AxisRole side,
                                         const Schedule &schedule) {
  const char *name = side == GemmM ? "A" : "B";
  TensorMapPlan box = operandBox(view, side, schedule);
  if (box.inner != GemmK) {
    if (byteWidth(view.type) != 2)
      return refused("wgmma cannot transpose ", name,
                     ", whose elements are not 16 bits wide");
    int64_t waveRows = schedule.waveRows(side == GemmM);
    if (waveRows % box.width != 0)
      box.width = kNarrowBox;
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
  int64_t vector = vectorWidth(view, inner), stride = innerStride(view, inner);
  // With a stride, a whole word is still a run.
  bool isNear = stride == 1 || (stride > 1 && stride < innerStride(view, side));
  return isNear && vector * byteWidth(view.type) >= 4 ? vector : 0;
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

Status nnmlir::planWindowLoads(const View &a, const View &b,
                               const Schedule &schedule, RingPlan &plan) {
  Result<WindowPlan> window = planWindow(a, b, schedule);
  NN_TRY(window);
  // What the sums leave must hold two products' fragments, and their words.
  if (window->ownBoxes * schedule.taps * schedule.tileN / schedule.wavesN / 2 +
          window->words >
      (plan.consumers == 3 ? 116 : 204))
    return refused("a thread would hold its sums and ", window->words,
                   " words of the window, and spill");
  plan.a = {.boxes = window->imageMap,
            .multicast = schedule.multicast == Factor::A,
            .bytes = window->loadedBoxes * window->boxBytes,
            .isWhole = window->hasWholeImage};
  // A load starts once its first step's stage is empty. The image that had its
  // buffer must be done by then.
  if (window->hasWholeImage)
    plan.a.ownBuffers =
        ceilDiv(schedule.stages - 1, window->stepsPerImage()) + 1;
  plan.b = {.boxes = window->gradientMap,
            .rows = schedule.tileN,
            .multicast = schedule.multicast == Factor::B,
            .bytes = schedule.tileN * window->gradientMap.width * 2,
            .isWhole = window->hasWholeGradient};
  plan.window = std::move(*window);
  return {};
}

Status nnmlir::planPickedLoads(const View &a, const View &b,
                               const Schedule &schedule, RingPlan &plan) {
  int64_t bytes = byteWidth(a.type),
          channels = schedule.tileN / schedule.phases;
  if (bytes == 1)
    return refused("picks need elements of 16 or 32 bits");
  if (schedule.waveRows(/*ofA=*/true) % (32 * schedule.run) != 0)
    return refused("expected each warpgroup to have a multiple of ",
                   32 * schedule.run, " rows with run=", schedule.run);
  Result<PlaneRows> image =
      planRows(a, GemmK, schedule.tileM, schedule.halo, schedule.run);
  if (image && image->skewBytes(schedule.tapK() / PickPlan::kCopyingWarps) != 0)
    image = refused("its planes need a step of 64 or 128 bytes for each tap");
  if (image && a.axes[image->channels].paddedExtent() % schedule.tapK() != 0)
    image = refused("expected channels that are padded to whole steps");
  if (!image)
    return refused("threads cannot pick A: ", image.error().message);
  RunReads reads = planRunReads(a, *image);
  PickPlan picks{std::move(*image), std::move(reads)};
  // Those of one set of taps are held until the next set has begun.
  if (int64_t least =
          std::min(2 * picks.reads.sharers, schedule.stagesPerStep());
      schedule.stages < least)
    return refused("expected at least ", least, " stages, as ",
                   picks.reads.sharers, " taps share their reads");
  Result<View> filter = planPickedFilter(b, schedule, picks);
  NN_TRY(filter);
  Schedule ofPhase = schedule;
  ofPhase.tileN = channels;
  Result<TensorMapPlan> boxes = planOperand(*filter, GemmN, ofPhase);
  NN_TRY(boxes);
  plan.a = {.bytes = picks.image.rowBytes(schedule.tapK()),
            .isPicked = true,
            .ownBuffers = schedule.picks};
  plan.b = {.boxes = std::move(*boxes),
            .halo = HaloOperand{.view = std::move(*filter), .places = {{0, 0}}},
            .phases = schedule.phases,
            .rows = channels,
            .copies = std::ssize(picks.copies),
            .resident = schedule.resident == Factor::B,
            .multicast = schedule.multicast == Factor::B,
            .bytes =
                std::ssize(picks.copies) * channels * schedule.tapK() * bytes};
  plan.picks = std::move(picks);
  return {};
}

static Status planShiftedLoads(const View &view, AxisRole side,
                               const Schedule &schedule, RingOperand &operand) {
  Result<ShiftedOperand> shifted = planShifts(view, side, schedule);
  NN_TRY(shifted);
  operand.boxes = std::move(shifted->boxes);
  operand.shift = shifted->shift;
  operand.bytes = operand.shift ? operand.shift->bytesTo(operand.rows)
                                : operand.rows * schedule.tileK * 2;
  return {};
}

Status nnmlir::planLoads(const View &whole, AxisRole side, Schedule schedule,
                         RingOperand &operand) {
  (side == GemmM ? schedule.tileM : schedule.tileN) /= operand.phases;
  Factor factor = side == GemmM ? Factor::A : Factor::B;
  operand.resident = schedule.resident == factor;
  operand.multicast = schedule.multicast == factor;
  operand.rows = side == GemmM ? schedule.tileM : schedule.tileN;
  if (schedule.shiftsTaps())
    return planShiftedLoads(whole, side, schedule, operand);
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
  else if (fans || !schedule.async || !planAsync(view, side, schedule, operand))
    NN_TRY(planThreads(view, side, schedule, operand));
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

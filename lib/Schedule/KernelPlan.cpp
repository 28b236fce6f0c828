//===- KernelPlan.cpp - What a schedule makes of a GEMM -------------------===//

#include "nn-mlir/Schedule/KernelPlan.h"
#include "nn-mlir/Schedule/Fill.h"
#include "nn-mlir/Schedule/MergedGroups.h"
#include "nn-mlir/Schedule/PackedGroups.h"
#include "nn-mlir/Schedule/Phases.h"
#include "nn-mlir/Schedule/PinnedPixels.h"
#include "nn-mlir/Schedule/Tail.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

/// Leaves 64-bit index arithmetic room for a tile's overhang.
static constexpr int64_t kMaxWideBytes = int64_t{1} << 52;
static constexpr int64_t kMaxWorkspaceBytes = int64_t{1} << 30;

/// The longer of the reduction and the padded result, which bounds the tiles.
static int64_t longestCount(const Gemm &gemm) {
  int64_t results = saturatingMul(
      gemm.a.flatExtent(Batch),
      saturatingMul(gemm.a.flatExtent(GemmM), gemm.a.flatExtent(GemmN)));
  return std::max(results, gemm.a.flatExtent(GemmK));
}

bool nnmlir::needsWideIndices(const Gemm &gemm) {
  for (const View *view : gemm.views())
    if (view->reachBytes() > kMaxNarrowBytes)
      return true;
  return longestCount(gemm) > kMaxNarrowExtent;
}

Status nnmlir::checkSupported(const Gemm &gemm, const Chip &chip) {
  OperandKind kind = operandKind(gemm.a.type);
  if (!chip.multiplies(kind)) {
    // A user who asks for fp8 gets the target's own family of it.
    auto isFp8 = [](OperandKind other) {
      return other == OperandKind::FP8 || other == OperandKind::FP8Fnuz;
    };
    std::string others;
    for (OperandKind other :
         {OperandKind::I8, OperandKind::FP8, OperandKind::FP8Fnuz}) {
      if (other != kind && !(isFp8(kind) && isFp8(other)))
        continue;
      others += concat("; ", toString(other), " runs on");
      for (const Chip &able : allChips())
        if (able.multiplies(other))
          others += concat(others.ends_with(" on") ? " " : ", ", able.name);
    }
    return refused(chip.name, " cannot multiply ", toString(kind), others);
  }
  for (const View *view : gemm.views())
    if (view->reachBytes() > kMaxWideBytes)
      return refused(
          "expected each tensor, with its padding, to span at most 2^52 bytes");
  if (longestCount(gemm) > kMaxWideBytes)
    return refused(
        "expected at most 2^52 results, and as many products in each");
  return {};
}

static Status checkHalo(const Schedule &schedule) {
  if (schedule.tileK % schedule.halo != 0)
    return refused("expected the tile's k (", schedule.tileK,
                   ") to be a multiple of halo (", schedule.halo, ")");
  return {};
}

Gemm nnmlir::applySchedule(const Gemm &gemm, const Schedule &schedule) {
  if (schedule.isDirect())
    return gemm;
  if (schedule.merge)
    return applySchedule(mergeGroups(gemm, schedule.groups)->gemm,
                         afterMerging(schedule));
  Gemm result = schedule.groups > 1 ? packGroups(gemm, schedule.groups) : gemm;
  if (schedule.pin)
    result = *pinPixels(std::move(result), schedule.pin);
  if (schedule.fill)
    result = foldEmptyBatches(std::move(result));
  if (schedule.swap)
    result = swapOperands(std::move(result));
  for (size_t axis = 0; axis < result.axes().size(); ++axis)
    if (findClip(result, axis))
      for (View *view : result.views())
        view->axes[axis].clipped = true;
  if (schedule.picks) {
    arrangeForPicks(result, schedule);
    return result;
  }
  if (schedule.window)
    arrangeForWindow(result, schedule);
  else if (schedule.taps > 1)
    arrangeForFan(result, schedule);
  else if (schedule.gather)
    padForGather(result, schedule);
  else if (schedule.copy == CopyMethod::Tma)
    padForTensorMaps(result, schedule);
  if (schedule.shiftsTaps())
    arrangeForShifts(result, schedule);
  else if (schedule.phases > 1)
    arrangeForPhases(result, schedule);
  else if (schedule.halo > 1)
    arrangeForHalo(result, schedule);
  return result;
}

int64_t nnmlir::tileCount(const Gemm &gemm, const Schedule &schedule) {
  if (schedule.slab) {
    Result<SlabPlan> slabs = planSlabs(gemm.a, gemm.b, gemm.c, schedule);
    return slabs ? slabs->countWorkgroups<int64_t>(
                       schedule,
                       [&](size_t axis) {
                         return gemm.axes()[axis].extent.typical;
                       })
                 : 1;
  }
  if (schedule.isDirect()) {
    // With `mma`, a workgroup has one block of channels, and loops over the
    // rest.
    bool loops = schedule.hasMatrixBlock();
    int64_t blocks = schedule.splits;
    for (size_t i = 0; i < std::min(schedule.block.size(), gemm.axes().size());
         ++i)
      if (const Axis &axis = gemm.axes()[i];
          loops ? axis.role == Batch : axis.role != GemmK)
        blocks = saturatingMul(blocks,
                               ceilDiv(axis.extent.typical, schedule.block[i]));
    return loops ? saturatingMul(blocks, schedule.parts)
                 : ceilDiv(blocks, schedule.threads / schedule.sharers);
  }
  int64_t perBatch = saturatingMul(tilesAlong(gemm, schedule, GemmM),
                                   tilesAlong(gemm, schedule, GemmN));
  return saturatingMul(
      perBatch, saturatingMul(gemm.a.flatExtent(Batch), schedule.splits));
}

int64_t nnmlir::maxWorkgroups(const Chip &chip, int64_t threads) {
  // AMD counts a grid in threads, with 32 bits.
  return chip.vendor == Vendor::Amd ? int64_t{UINT32_MAX} / threads
                                    : int64_t{INT32_MAX};
}

const DepthwisePlan *KernelPlan::depthwise() const {
  if (const auto *bands = std::get_if<BandPlan>(&details))
    return bands;
  if (const auto *stacks = std::get_if<StackPlan>(&details))
    return stacks;
  return std::get_if<DiagonalPlan>(&details);
}

int64_t KernelPlan::threads() const {
  return std::visit([](const auto &plan) { return plan.threads; }, details);
}

int64_t KernelPlan::sharedBytes() const {
  return std::visit([](const auto &plan) { return plan.sharedBytes; }, details);
}

/// The view without the axes of the role that it does not have.
static View simplifyWithout(View view, AxisRole absent) {
  for (Axis &axis : view.axes)
    if (axis.role == absent)
      axis = {};
  return simplify(std::move(view));
}

/// Direct kernels, windows, shifted taps and the filter of picks go by the axes
/// as they are.
static View operandView(View view, AxisRole absent, const Schedule &schedule) {
  if (!schedule.isDirect() && !schedule.window && !schedule.shiftsTaps() &&
      !(schedule.picks && absent == GemmM))
    return simplifyWithout(std::move(view), absent);
  for (size_t i = 0; i < view.axes.size(); ++i) {
    if (!schedule.isDirect() && view.axes[i].role == absent)
      view.axes[i] = {};
    view.axes[i].origin = i;
  }
  return view;
}

ViewPlanner::ViewPlanner(const View &a, const View &b, const View &c,
                         const Schedule &schedule)
    : direct(schedule.isDirect()),
      plan{nullptr, operandView(a, GemmN, schedule),
           operandView(b, GemmM, schedule)},
      operandReachBytes(std::max(a.reachBytes(), b.reachBytes())) {
  setResult(c);
}

void ViewPlanner::setResult(const View &c) {
  resultReachBytes = c.reachBytes();
  plan.c = direct ? c : simplifyWithout(c, GemmK);
  waveViews.reset();
}

Result<WavePlan> ViewPlanner::outlineWaves(const Schedule &schedule,
                                           const Chip &chip) {
  if (schedule.gather || schedule.window)
    return refused(schedule.gather ? "gather" : "a window", " needs copy=tma");
  if (schedule.resident != Factor::None || schedule.multicast != Factor::None ||
      schedule.queue || schedule.fetch || schedule.ahead)
    return refused("resident, multicast, queue, fetch and ahead need copy=tma");
  if ((schedule.halo > 1 || schedule.taps > 1) &&
      !isWoven(chip, *plan.instruction))
    return refused(schedule.halo > 1 ? "a halo needs" : "taps need",
                   " copy=tma, or AMD's matrix cores");
  if (schedule.strip > 1 && !isWoven(chip, *plan.instruction))
    return refused("'strip' needs AMD's matrix cores");
  if (!waveViews) {
    Result<WaveViews> views = summarise(plan.a, plan.b, plan.c, schedule);
    NN_TRY(views);
    waveViews = std::move(*views);
  }
  return planWaves(*waveViews, schedule, chip, *plan.instruction);
}

Result<const KernelPlan *> ViewPlanner::outline(const Schedule &schedule,
                                                const Chip &chip) {
  if (schedule.indexBits == 32 &&
      std::max(operandReachBytes, resultReachBytes) > kMaxNarrowBytes)
    return refused("the problem is too large for index=32");
  auto take = [&](auto details) -> Status {
    NN_TRY(details);
    plan.details = std::move(*details);
    return {};
  };
  auto fitsSharedMemory = [&]() -> Result<const KernelPlan *> {
    if (plan.sharedBytes() > chip.sharedBytes)
      return refused("the kernel would need ", plan.sharedBytes(),
                     " bytes of shared memory, but ", chip.name, " has ",
                     chip.sharedBytes);
    return &plan;
  };
  const View &a = plan.a, &b = plan.b, &c = plan.c;
  plan.instruction = nullptr;
  if (direct && !schedule.hasMatrixBlock()) {
    NN_TRY(take(planDirect(a, b, c, schedule)));
    return fitsSharedMemory();
  }
  const Instruction *instruction = chip.findInstruction(schedule.instruction);
  if (!instruction)
    return refused(chip.name, " has no instruction '", schedule.instruction,
                   "'");
  OperandKind takes = instruction->operands == OperandKind::TF32
                          ? OperandKind::F32
                          : instruction->operands;
  if (takes != operandKind(b.type) ||
      (schedule.widens() ? !widensTo(a.type, b.type)
                         : takes != operandKind(a.type)))
    return refused(instruction->name, " does not multiply ", toString(a.type),
                   " by ", toString(b.type));
  plan.instruction = instruction;
  if (direct) {
    NN_TRY(schedule.diagonals
               ? take(planDiagonals(a, b, c, schedule, chip, *instruction))
           : schedule.stack
               ? take(planStacks(a, b, c, schedule, chip, *instruction))
               : take(planBands(a, b, c, schedule, chip, *instruction)));
    return fitsSharedMemory();
  }
  if (schedule.tileM % (schedule.wavesM * instruction->m) != 0 ||
      (schedule.tileN % (schedule.wavesN * instruction->n) != 0 &&
       schedule.store != StoreMethod::Planes))
    return refused(
        "expected each wave's share of the tile to be a multiple of ",
        instruction->m, "x", instruction->n);
  bool ring = schedule.copy == CopyMethod::Tma;
  if (ring != (instruction->form == Instruction::Form::Wgmma))
    return refused("copy=tma and wgmma need each other");

  NN_TRY(checkHalo(schedule));
  NN_TRY(ring ? take(planRing(a, b, c, schedule, chip, *instruction))
              : take(outlineWaves(schedule, chip)));
  return fitsSharedMemory();
}

Result<KernelPlan> ViewPlanner::complete(const Schedule &schedule,
                                         const Chip &chip) {
  NN_TRY(outline(schedule, chip));
  KernelPlan result = plan;
  if (auto *waves = std::get_if<WavePlan>(&result.details))
    layOutWaves(*waves, *waveViews, schedule, *result.instruction);
  return result;
}

GemmPlanner::Variant::Variant(const Gemm &original, const Schedule &schedule)
    : gemm(applySchedule(prepareOperands(original, schedule), schedule)),
      wide(needsWideIndices(gemm)),
      lacksHalo(
          schedule.picks ? schedule.phases > 1 &&
                               countPickedPhases(original) != schedule.phases
          : schedule.phases > 1
              ? countPhases(original) !=
                    PhaseCounts{schedule.phases, schedule.halo}
              : schedule.halo > 1 && haloAxes(original, schedule.halo).empty()),
      lacksFan(schedule.taps > 1 && !schedule.window &&
               (fanTaps(prepareOperands(original, schedule)) != schedule.taps ||
                (schedule.copy == CopyMethod::Tma &&
                 byteWidth(original.b.type) != 2))),
      whole(gemm.a, gemm.b, gemm.c, schedule) {}

GemmPlanner::Variant &GemmPlanner::variantOf(const Schedule &schedule) {
  int64_t step = schedule.copy == CopyMethod::Tma || schedule.halo > 1
                     ? schedule.tileK
                     : 0;
  return variants
      .try_emplace({schedule.isDirect(), schedule.swap, schedule.gather,
                    schedule.pack, schedule.halo, schedule.groups,
                    schedule.fill, schedule.taps, schedule.phases,
                    schedule.window, schedule.picks > 0,
                    schedule.window == 3 ? schedule.tileN
                    : schedule.taps > 1  ? fanWidth(schedule)
                                         : 0,
                    step, schedule.window > 1 ? schedule.tileM : 0,
                    schedule.store == StoreMethod::Filters, schedule.strip,
                    schedule.pin},
                   gemm, schedule)
      .first->second;
}

Result<ViewPlanner *> GemmPlanner::viewsOf(const Schedule &schedule) {
  const Instruction *instruction = chip.findInstruction(schedule.instruction);
  if (instruction && instruction->operands == OperandKind::TF32 && !gemm.tf32)
    return refused(instruction->name, " needs a problem that allows TF32");
  if (schedule.pack) {
    std::optional<Result<size_t>> &operand = packed[schedule.widens()];
    NN_TRY(operand ? *operand : operand.emplace(packedOperand(gemm, schedule)));
  }
  if (schedule.fetch && schedule.splits > 1)
    return refused("fetch=1 needs the whole reduction in every tile");
  if (schedule.fetch)
    NN_TRY(fetchedOperand(gemm.fused, gemm.c));
  if (schedule.diagonals && !gemm.fused.empty()) {
    Result<DepthwiseShape> shape = findDepthwiseShape(gemm.a, gemm.b, gemm.c);
    NN_TRY(shape);
    for (const View &view : gemm.fused)
      NN_TRY(checkFusedWithDiagonals(view, *shape));
  }
  if (schedule.groups > 1 && schedule.copy == CopyMethod::Tma)
    return refused("copy=tma cannot pack groups without merge=1");
  if (schedule.groups > 1 && schedule.ordersAxes())
    return refused("expected 'groups' with no 'gather', 'pack' or 'taps', or "
                   "with merge=1");
  if (schedule.groups > 1)
    NN_TRY(checkPackable(gemm, schedule.groups));
  if (schedule.fill && schedule.splits > 1)
    return refused("fill=1 needs the whole reduction in every tile");
  if (schedule.fill)
    NN_TRY(fillable ? *fillable : fillable.emplace(checkFillable(gemm)));
  if (schedule.pin > pinnable) {
    NN_TRY(pinPixels(gemm, schedule.pin));
    pinnable = schedule.pin;
  }
  NN_TRY(checkHalo(schedule));
  Variant &variant = variantOf(schedule);
  if (variant.lacksFan)
    return refused(
        "taps=", schedule.taps, " needs a ",
        schedule.copy == CopyMethod::Tma ? "16-bit " : "",
        "weight gradient "
        "with so many taps that overlap along a line of static size, ",
        kFewestChannels, " channels or more, and more pixels than taps");
  if (variant.lacksHalo && schedule.picks)
    return refused(
        "with picks, phases=", schedule.phases,
        " needs a data gradient whose strides have so many residues");
  if (variant.lacksHalo && schedule.phases > 1)
    return refused("phases=", schedule.phases,
                   " needs a data gradient with that stride and no dilation "
                   "along a line of static size, where each residue has up to ",
                   schedule.halo / schedule.phases, " taps");
  if (variant.lacksHalo)
    return refused("halo=", schedule.halo, " needs ", schedule.halo,
                   " taps that overlap, along whole axes of static size");
  if (schedule.indexBits == 32 &&
      (variant.wide || tileCount(variant.gemm, schedule) > kMaxNarrowExtent))
    return refused("the problem is too large for index=32");
  NN_TRY(checkTileOrder(variant.gemm, schedule));
  if (schedule.splits == 1)
    return &variant.whole;
  if (schedule.splits != variant.splits) {
    View sums = partialSumsView(variant.gemm, schedule.splits);
    if (!std::ranges::all_of(sums.dims, [](const ViewDim &dim) {
          return dim.extent.isStatic();
        }))
      return refused("a split reduction needs a result of static size");
    if (sums.reachBytes() > kMaxWorkspaceBytes)
      return refused(
          "a split reduction would need more than 1 GiB of workspace");
    if (!variant.split)
      variant.split = variant.whole;
    variant.split->setResult(sums);
    variant.splits = schedule.splits;
  }
  return &*variant.split;
}

Result<const KernelPlan *> GemmPlanner::outline(const Schedule &schedule) {
  Result<ViewPlanner *> views = viewsOf(schedule);
  NN_TRY(views);
  return (*views)->outline(schedule, chip);
}

Result<KernelPlan> GemmPlanner::complete(const Schedule &schedule) {
  Result<ViewPlanner *> views = viewsOf(schedule);
  NN_TRY(views);
  return (*views)->complete(schedule, chip);
}

Result<KernelPlan> nnmlir::planKernel(const View &a, const View &b,
                                      const View &c, const Schedule &schedule,
                                      const Chip &chip) {
  return ViewPlanner(a, b, c, schedule).complete(schedule, chip);
}

Result<KernelPlan> nnmlir::planKernel(const Gemm &gemm,
                                      const Schedule &schedule,
                                      const Chip &chip) {
  if (schedule.merge) {
    Result<MergedGroups> merged = mergeGroups(gemm, schedule.groups);
    NN_TRY(merged);
    if (schedule.pack && !merged->packsFilter())
      return refused("with merge=1, pack=1 can copy only the filter");
    return planKernel(merged->gemm, afterMerging(schedule), chip);
  }
  if (schedule.tail == 0)
    return GemmPlanner(gemm, chip).complete(schedule);
  Result<std::array<GemmPiece, 2>> pieces = cutTail(gemm, schedule);
  NN_TRY(pieces);
  const auto &[head, tail] = *pieces;
  NN_TRY(planKernel(tail.gemm, tail.schedule, chip));
  return planKernel(head.gemm, head.schedule, chip);
}

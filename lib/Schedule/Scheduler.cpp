//===- Scheduler.cpp - Choosing a schedule with no search -----------------===//

#include "nn-mlir/Schedule/Scheduler.h"
#include "Ranker.h"
#include "nn-mlir/Schedule/Tail.h"

#include <algorithm>
#include <cmath>

using namespace nnmlir;
using enum AxisRole;

static constexpr size_t kMaxCandidates = 24;
/// Longer loop bodies take LLVM too long, and gain nothing.
static constexpr int64_t kMaxMultipliesPerStep = 512;
/// Where operands lie by columns, scalar instructions have the registers for
/// more, and matrix ones were seen to lose by longer steps.
static constexpr int64_t kMaxColumnFmas = 1024, kMaxColumnProducts = 64;
static constexpr int64_t kMaxLoadsPerStep = 40;
static constexpr int64_t kMaxBlockAccesses = 200;

/// Scalar units multiply a depthwise layer by fewer taps about as fast.
static constexpr int64_t kFewestTaps = 7;

static constexpr int64_t kFewestDirectPixels = 1 << 15;

/// Fewer were not seen to gain by taking their steps in turn.
static constexpr int64_t kFewestDealtParts = 4;

/// A tail takes two more kernels, and is offered only for a clear gain.
static constexpr double kTailGain = 0.97;
static constexpr size_t kMaxTailTrials = 4;
int64_t nnmlir::shorterSide(const Gemm &gemm) {
  return std::min(gemm.a.flatExtent(GemmM), gemm.a.flatExtent(GemmN));
}

Schedule Ranker::start(const Instruction &instruction, TileShape shape,
                       int64_t rowBytes, bool swap) const {
  return {.instruction = std::string(instruction.name),
          .tileM = shape.m,
          .tileN = shape.n,
          .tileK = rowBytes / byteWidth(gemm.a.type),
          .wavesM = shape.wavesM,
          .wavesN = shape.wavesN,
          .teams = shape.teams,
          .swap = swap,
          .fill = fills};
}

bool nnmlir::overhangs(const Gemm &gemm, const Schedule &schedule,
                       TileShape least, int64_t leastK) {
  auto exceeds = [&](int64_t tile, int64_t smallest, AxisRole role) {
    return tile > smallest && tile >= 2 * gemm.a.flatExtent(role);
  };
  return exceeds(schedule.tileM, least.m, schedule.swap ? GemmN : GemmM) ||
         exceeds(schedule.tileN, least.n, schedule.swap ? GemmM : GemmN) ||
         exceeds(schedule.tileK, leastK, GemmK);
}

/// 1, and the splits that give each compute unit about so many tiles.
std::set<int64_t>
Ranker::splitCounts(const Schedule &schedule,
                    std::initializer_list<int64_t> tilesPerUnit) {
  std::set<int64_t> counts = {1};
  if (limits.singleKernel)
    return counts;
  const Gemm &applied = planner.applied(schedule);
  int64_t tiles = tileCount(applied, schedule);
  int64_t steps = ceilDiv(applied.a.flatExtent(GemmK), schedule.tileK);
  for (int64_t wanted : tilesPerUnit) {
    int64_t count =
        std::min({wanted * computeUnits / tiles, steps / 4, kMaxSplits});
    // Leave no part empty.
    if (count > 1)
      counts.insert(evenShare(steps, count));
  }
  return counts;
}

static bool isTooLong(const KernelPlan &plan) {
  if (const auto *direct = std::get_if<DirectPlan>(&plan.details))
    return direct->accesses[0].count + direct->accesses[1].count +
               direct->accesses[2].count >
           kMaxBlockAccesses;
  const auto *waves = std::get_if<WavePlan>(&plan.details);
  if (!waves)
    return false;
  const CopyPlan &a = waves->a.copy, &b = waves->b.copy;
  int64_t most = kMaxMultipliesPerStep;
  if (a.byColumns && b.byColumns)
    most = plan.instruction->usesMatrixCores() ? kMaxColumnProducts
                                               : kMaxColumnFmas;
  return waves->multiplies > most ||
         a.loadCount() + b.loadCount() > kMaxLoadsPerStep;
}

/// Where the reduction runs along planes, a step reads a short piece of each.
/// Parts that take their steps in turn then read neighbouring pieces at once,
/// which main memory serves sooner. AMD's dies would each load the lines that
/// those share, and 32-bit layers with several taps were seen to lose.
static bool gainsByDealing(const Gemm &gemm, const Schedule &schedule,
                           const Chip &chip) {
  if (schedule.splits < kFewestDealtParts || chip.vendor == Vendor::Amd ||
      !schedule.mayDeal() ||
      (byteWidth(gemm.a.type) > 2 && gemm.b.movingAxesOf(GemmN).size() > 1))
    return false;
  std::vector<size_t> summed = gemm.a.movingAxesOf(GemmK);
  auto hasPlanes = [&](const View &view, AxisRole side) {
    int64_t step = view.typicalStride(summed.back());
    return std::ranges::any_of(view.movingAxesOf(side), [&](size_t axis) {
      return view.typicalStride(axis) > schedule.tileK * step &&
             view.typicalStride(axis) < view.typicalStride(summed.front());
    });
  };
  return !summed.empty() && hasPlanes(gemm.a, GemmM) &&
         hasPlanes(gemm.b, GemmN);
}

/// The estimate, if the schedule is legal and worth compiling.
std::optional<double> Ranker::add(Schedule schedule) {
  if (isDone())
    return std::nullopt;
  if (schedule.splits > 1)
    schedule.fill = 0;
  schedule.indexBits = indexBitsFor(schedule);
  Result<const KernelPlan *> plan = planner.outline(schedule);
  if (!plan || isTooLong(**plan))
    return std::nullopt;
  double estimate = estimateMicroseconds(planner.applied(schedule), schedule,
                                         **plan, chip, computeUnits);
  found.emplace_back(estimate, std::move(schedule));
  return found.back().first;
}

/// Each compute unit gets as many workgroups as it can hold at once.
void Ranker::addDepthwiseParts(Schedule schedule) {
  schedule.indexBits = indexBitsFor(schedule);
  Result<const KernelPlan *> plan = planner.outline(schedule);
  if (!plan)
    return;
  const DepthwisePlan &depthwise = *(*plan)->depthwise();
  int64_t parts = std::clamp<int64_t>(depthwise.resident * computeUnits /
                                          tileCount(gemm, schedule),
                                      1, std::min(depthwise.turns, kMaxSplits));
  if (!depthwise.reduces())
    schedule.parts = parts;
  else if (!limits.singleKernel)
    schedule.splits = parts;
  add(schedule);
}

void Ranker::addDepthwiseSchedules(const Instruction &instruction) {
  Result<DepthwiseShape> shape = findDepthwiseShape(gemm.a, gemm.b, gemm.c);
  if (!shape || shape->taps() < kFewestTaps)
    return;
  Schedule schedule{.instruction = std::string(instruction.name)};
  for (const Axis &axis : gemm.axes())
    schedule.block.push_back(axis.extent.typical);
  addBandSchedules(instruction, *shape, schedule);
  addDiagonalSchedules(instruction, *shape, schedule);
  addStackSchedules(instruction, *shape, schedule);
}

/// With the best count of splits, if that beats an estimate.
void Ranker::addTail(Schedule schedule, double toBeat) {
  schedule.tail = shortestTail(gemm, schedule, computeUnits);
  schedule.splits = 2;
  Result<std::array<GemmPiece, 2>> pieces = cutTail(gemm, schedule);
  if (!pieces)
    return;
  auto &[head, tail] = *pieces;
  std::optional<double> first =
      Ranker(head.gemm, chip, limits, false).add(head.schedule);
  Ranker rest(tail.gemm, chip, limits, false);
  for (Schedule last : {head.schedule, mirrored(head.schedule)})
    for (int64_t splits : rest.splitCounts(last, {1, 2})) {
      last.splits = splits;
      if (splits > 1)
        rest.add(last);
    }
  if (!first || rest.found.empty())
    return;
  const auto &[second, best] = *std::ranges::min_element(
      rest.found, {}, &decltype(found)::value_type::first);
  schedule.splits = best.splits;
  schedule.mirror =
      best.tileM != schedule.tileM || best.wavesM != schedule.wavesM;
  if (*first + second < toBeat)
    found.emplace_back(*first + second, std::move(schedule));
}

/// For the schedules that would be best if their last round were full.
void Ranker::addTails() {
  if (limits.singleKernel || !limits.tails || isDone())
    return;
  double toBeat = INFINITY;
  std::vector<std::pair<double, size_t>> bounds;
  for (size_t i = 0; i < found.size(); ++i) {
    const auto &[estimate, schedule] = found[i];
    toBeat = std::min(toBeat, kTailGain * estimate);
    if (schedule.splits > 1 || schedule.groups > 1 || schedule.isDirect() ||
        schedule.resident != Factor::None ||
        schedule.multicast != Factor::None || schedule.queue ||
        schedule.ahead || schedule.fetch || schedule.fill ||
        schedule.phases > 1 || schedule.pin)
      continue;
    double rounds =
        static_cast<double>(tileCount(planner.applied(schedule), schedule)) /
        computeUnits;
    if (rounds > 1)
      bounds.emplace_back(estimate * rounds / std::ceil(rounds), i);
  }
  std::ranges::sort(bounds);
  bounds.resize(std::min(bounds.size(), kMaxTailTrials));
  for (auto [bound, position] : bounds)
    if (bound < toBeat)
      addTail(found[position].second, toBeat);
}

std::vector<Schedule> Ranker::takeBest() {
  // Of equal estimates, the one found first wins.
  std::vector<std::pair<double, size_t>> order;
  order.reserve(found.size());
  for (const auto &entry : found)
    order.emplace_back(entry.first, order.size());
  std::ranges::sort(order);
  std::vector<Schedule> best;
  for (auto [estimate, position] : order)
    if (best.size() < kMaxCandidates &&
        !std::ranges::count(best, found[position].second))
      best.push_back(std::move(found[position].second));
  for (Schedule &schedule : best)
    schedule.deal = gainsByDealing(gemm, schedule, chip);
  return best;
}

bool Ranker::addPlainSchedules() {
  auto hasMatrixCores = [&](OperandKind kind) {
    return limits.matrixCores &&
           std::ranges::any_of(chip.instructions, [&](const Instruction &row) {
             return row.operands == kind && row.usesMatrixCores();
           });
  };
  OperandKind kind = gemm.tf32 && hasMatrixCores(OperandKind::TF32)
                         ? OperandKind::TF32
                         : operandKind(gemm.a.type);
  // Scalar instructions serve only where the matrix cores cannot.
  bool matrixCores = hasMatrixCores(kind), tiled = false;
  for (const Instruction &instruction : chip.instructions) {
    if (matrixCores && kind == OperandKind::FP8 &&
        instruction.form == Instruction::Form::Wgmma &&
        instruction.operands == OperandKind::F16)
      addWidenedSchedules(instruction);
    if (instruction.operands != kind ||
        instruction.usesMatrixCores() != matrixCores)
      continue;
    tiled = true;
    if (instruction.form == Instruction::Form::Wgmma)
      addRingSchedules(instruction);
    else
      for (int64_t groups : packSizes(instruction))
        addWaveSchedules(instruction, groups);
    if (matrixCores && instruction.form != Instruction::Form::Wgmma &&
        !isDone())
      addDepthwiseSchedules(instruction);
  }
  // Only products with a very short side have no use for tiles. Where those
  // multiply much faster than a thread does, it takes a large batch of them,
  // or on NVIDIA, where that was timed, a large image.
  int64_t side = shorterSide(gemm);
  bool slowTiles =
      matrixCores ? kind == OperandKind::TF32 : kind == OperandKind::F32;
  bool isLarge = chip.vendor == Vendor::Nvidia && byteWidth(gemm.a.type) == 2 &&
                 std::max(gemm.a.flatExtent(GemmM), gemm.a.flatExtent(GemmK)) >=
                     kFewestDirectPixels;
  if (!tiled || (side <= 4 && (slowTiles || isLarge ||
                               gemm.a.flatExtent(Batch) >= 2 * side * side)))
    addDirectSchedules();
  addTails();
  return matrixCores;
}

Status Ranker::search() {
  NN_TRY(checkSupported(gemm, chip));
  if (addPlainSchedules())
    addMergedSchedules();
  if (found.empty())
    return refused("no schedule fits the problem on ", chip.name);
  return {};
}

Result<std::vector<Schedule>>
nnmlir::rankSchedules(const Gemm &gemm, const Chip &chip,
                      const ScheduleLimits &limits) {
  Ranker ranker(gemm, chip, limits, /*firstOnly=*/false);
  NN_TRY(ranker.search());
  return ranker.takeBest();
}

Status nnmlir::checkSchedulable(const Gemm &gemm, const Chip &chip,
                                const ScheduleLimits &limits) {
  return Ranker(gemm, chip, limits, /*firstOnly=*/true).search();
}

Result<Schedule> nnmlir::chooseSchedule(const Gemm &gemm, const Chip &chip,
                                        std::string_view text,
                                        bool singleKernel) {
  if (text.empty()) {
    Result<std::vector<Schedule>> ranked =
        rankSchedules(gemm, chip, {singleKernel});
    NN_TRY(ranked);
    return ranked->front();
  }
  NN_TRY(checkSupported(gemm, chip));
  Result<Schedule> schedule = parseSchedule(text);
  NN_TRY(schedule);
  if (singleKernel && schedule->pack)
    return refused("the schedule packs the filter, which takes two kernels");
  if (singleKernel && schedule->merge)
    return refused("the schedule merges groups, which takes two kernels");
  if (singleKernel && schedule->queue)
    return refused("the schedule has a queue, which takes two kernels");
  if (singleKernel && schedule->splits > 1)
    return refused(
        "the schedule splits the reduction, which takes two kernels");
  if (Result<KernelPlan> plan = planKernel(gemm, *schedule, chip); !plan)
    return refused("the schedule does not fit: ", plan.error().message);
  return schedule;
}

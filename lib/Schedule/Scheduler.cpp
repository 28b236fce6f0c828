//===- Scheduler.cpp - Choosing a schedule with no search -----------------===//

#include "nn-mlir/Schedule/Scheduler.h"
#include "nn-mlir/Schedule/PackedGroups.h"
#include "nn-mlir/Schedule/Tail.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

using namespace nnmlir;
using enum AxisRole;

static constexpr size_t kMaxCandidates = 24;
/// Longer loop bodies take LLVM too long, and gain nothing.
static constexpr int64_t kMaxMultipliesPerStep = 512;
static constexpr int64_t kMaxLoadsPerStep = 40;
static constexpr int64_t kLargestBlock = 14, kLongestWindow = 8;
/// Larger workgroups of a direct kernel leave registers unused, and their waves
/// all wait for memory at once.
static constexpr int64_t kDirectThreads = 128;
static constexpr int64_t kMaxBlockAccesses = 200;

/// The workgroups of one part of a split reduction stream the same operands,
/// and find them in the cache only while they keep in step. With deeper rings
/// they were seen to drift apart, and to lose up to a quarter of their speed.
static constexpr int64_t kSplitBytesInFlight = 128 * 1024;

/// A short reduction gains nothing from a deeper ring. It would draw a queue's
/// tiles too early, and take the cache that a residual's loads pass through.
static constexpr int64_t kShallowBytes = 128 * 1024;
/// With fewer tiles for each workgroup, a queue has little to even out.
static constexpr int64_t kFewestQueuedRounds = 6;

/// A tail takes two more kernels, and is offered only for a clear gain.
static constexpr double kTailGain = 0.97;
static constexpr size_t kMaxTailTrials = 4;
/// On AMD, the products that a halo's padding adds are a certain cost, and the
/// loads that it saves only an estimated gain.
static constexpr double kMostHaloProducts = 1.1;

namespace {

struct TileShape {
  int64_t m, n, wavesM, wavesN, teams = 1;
};

class Ranker {
public:
  /// With `firstOnly`, the search ends at its first legal schedule.
  Ranker(const Gemm &gemm, const Chip &chip, const ScheduleLimits &limits,
         bool firstOnly)
      : gemm(gemm), chip(chip), limits(limits), firstOnly(firstOnly),
        computeUnits(limits.computeUnits > 0 ? limits.computeUnits
                                             : chip.computeUnits),
        planner(gemm, chip) {}

  Status search();
  std::vector<Schedule> takeBest();

private:
  void addRingSchedules(const Instruction &instruction);
  void addRingShapes(const Instruction &instruction, bool gather, bool pack);
  void addHaloVariants(Schedule schedule, int64_t taps);
  void addRingVariants(Schedule schedule);
  bool addRingStores(const Schedule &schedule);
  void addWaveSchedules(const Instruction &instruction, int64_t groups);
  void addWaveVariants(Schedule schedule);
  std::set<int64_t> packSizes(const Instruction &instruction) const;
  void addDirectSchedules();
  void addTails();
  void addTail(Schedule schedule, double toBeat);
  bool isDone() const { return firstOnly && !found.empty(); }
  int64_t indexBitsFor(const Schedule &schedule) {
    return limits.wideIndices || planner.isWide(schedule) ? 64 : 32;
  }
  Schedule start(const Instruction &instruction, TileShape shape,
                 int64_t rowBytes, bool swap) const;
  std::set<int64_t> splitCounts(const Schedule &schedule,
                                std::initializer_list<int64_t> tilesPerUnit);
  std::optional<double> add(Schedule schedule);
  double addBlock(const std::vector<int64_t> &block);
  void growBlock(std::vector<int64_t> block);

  const Gemm &gemm;
  const Chip &chip;
  ScheduleLimits limits;
  bool firstOnly;
  int computeUnits;
  GemmPlanner planner;
  std::vector<std::pair<double, Schedule>> found;
  std::map<std::vector<int64_t>, double> blockEstimates;
};

} // namespace

static int64_t shorterSide(const Gemm &gemm) {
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
          .swap = swap};
}

/// Whether half the tile would cover the problem, and is on offer.
static bool overhangs(const Gemm &gemm, const Schedule &schedule,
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
      counts.insert(ceilDiv(steps, ceilDiv(steps, count)));
  }
  return counts;
}

static bool isTooLong(const KernelPlan &plan) {
  if (const auto *direct = std::get_if<DirectPlan>(&plan.details))
    return direct->accesses[0].count + direct->accesses[1].count +
               direct->accesses[2].count >
           kMaxBlockAccesses;
  const auto *waves = std::get_if<WavePlan>(&plan.details);
  return waves && (waves->multiplies > kMaxMultipliesPerStep ||
                   waves->a.copy.loadCount() + waves->b.copy.loadCount() >
                       kMaxLoadsPerStep);
}

/// The estimate, if the schedule is legal and worth compiling.
std::optional<double> Ranker::add(Schedule schedule) {
  if (isDone())
    return std::nullopt;
  schedule.indexBits = indexBitsFor(schedule);
  Result<const KernelPlan *> plan = planner.outline(schedule);
  if (!plan || isTooLong(**plan))
    return std::nullopt;
  double estimate = estimateMicroseconds(planner.applied(schedule), schedule,
                                         **plan, chip, computeUnits);
  found.emplace_back(estimate, std::move(schedule));
  return found.back().first;
}

/// With each count of splits, and the best store that is legal. Which that is
/// is open where the result allows only narrow vectors. False if none can be.
bool Ranker::addRingStores(const Schedule &schedule) {
  Schedule least = schedule;
  least.indexBits = indexBitsFor(schedule);
  Result<const KernelPlan *> plan = planner.outline(least);
  if (!plan)
    return false;
  const auto &ring = std::get<RingPlan>((*plan)->details);
  int64_t stageBytes = ring.stageBytes, residentBytes = ring.residentBytes,
          room = chip.sharedBytes - residentBytes - 1024;
  bool shallow = (*plan)->a.flatExtent(GemmK) <=
                 schedule.tileK * (countResiduals(gemm) > 0 ? 8
                                   : schedule.queue         ? 4
                                                            : 0);
  bool narrow = vectorWidth((*plan)->c, storeSide((*plan)->c)) < 8;
  for (int64_t splits : splitCounts(schedule, {1, 2})) {
    Schedule split = schedule;
    split.splits = splits;
    for (StoreMethod store :
         {StoreMethod::Tma, StoreMethod::Staged, StoreMethod::Direct}) {
      int64_t storeBytes = store == StoreMethod::Direct   ? 0
                           : store == StoreMethod::Staged ? 16384
                                                          : 32768;
      split.store = store;
      split.stages = std::min<int64_t>((room - storeBytes) / stageBytes, 8);
      if (splits > 1)
        split.stages =
            std::min(split.stages,
                     std::max<int64_t>(kSplitBytesInFlight / stageBytes, 4));
      if (shallow)
        split.stages = std::min(
            split.stages,
            std::max<int64_t>((kShallowBytes - residentBytes) / stageBytes, 4));
      // What shared memory leaves is the cache that gathering threads need.
      if (schedule.gather)
        split.stages = std::min<int64_t>(split.stages / 2 * 2, 4);
      if (split.stages >= 2 && add(split) && !narrow)
        break;
    }
  }
  return true;
}

/// With each way to load an operand less often. Only the smaller can stay, and
/// only where a workgroup has several tiles.
void Ranker::addRingVariants(Schedule schedule) {
  const Gemm &applied = planner.applied(schedule);
  Factor smaller = fastSide(applied, schedule) == GemmM ? Factor::A : Factor::B;
  int64_t rounds = ceilDiv(tileCount(applied, schedule), computeUnits);
  for (Factor resident : {Factor::None, smaller}) {
    if (resident != Factor::None && rounds == 1)
      continue;
    schedule.resident = resident;
    if (!addRingStores(schedule) || limits.singleKernel)
      continue;
    for (Factor multicast : {Factor::A, Factor::B}) {
      Schedule paired = schedule;
      paired.multicast = multicast;
      addRingStores(paired);
    }
    Schedule queued = schedule;
    queued.queue = 1;
    if (rounds >= kFewestQueuedRounds)
      addRingStores(queued);
  }
}

/// Whether padding for TMA adds a quarter or more to a side.
static bool wastesMuch(const Gemm &gemm, const Gemm &padded) {
  return std::ranges::any_of(
      std::array{GemmM, GemmN, GemmK}, [&](AxisRole role) {
        return padded.a.flatExtent(role) / 5 >= gemm.a.flatExtent(role) / 4;
      });
}

/// Threads gather, and the filter is packed, only where TMA needs the help.
void Ranker::addRingSchedules(const Instruction &instruction) {
  size_t before = found.size();
  addRingShapes(instruction, /*gather=*/false, /*pack=*/false);
  Schedule plain{.tileK = 32 / byteWidth(gemm.a.type), .copy = CopyMethod::Tma};
  if (found.size() > before && !wastesMuch(gemm, planner.applied(plain)))
    return;
  addRingShapes(instruction, /*gather=*/true, /*pack=*/false);
  if (!limits.singleKernel && packedOperand(gemm))
    for (bool gather : {false, true})
      addRingShapes(instruction, gather, /*pack=*/true);
}

/// With the longest step that leaves room for enough stages.
void Ranker::addHaloVariants(Schedule schedule, int64_t taps) {
  constexpr int64_t kStoreBytes = 24576;
  int64_t rows = schedule.swap ? taps * schedule.tileM + schedule.tileN
                               : schedule.tileM + taps * schedule.tileN;
  int64_t bytes = byteWidth(gemm.a.type), stages = schedule.gather ? 4 : 3;
  while (schedule.tileK * bytes > 32 && stages * rows * schedule.tileK * bytes >
                                            chip.sharedBytes - kStoreBytes)
    schedule.tileK /= 2;
  schedule.halo = taps;
  schedule.tileK *= taps;
  addRingVariants(schedule);
}

void Ranker::addRingShapes(const Instruction &instruction, bool gather,
                           bool pack) {
  static constexpr std::array<TileShape, 21> kShapes = {{
      {128, 128, 1, 1, 2}, {256, 64, 1, 1, 2},  {128, 64, 1, 1, 2},
      {64, 256, 1, 1, 2},  {64, 192, 1, 1, 2},  {64, 128, 1, 1, 2},
      {64, 64, 1, 1, 2},   {128, 192, 1, 1, 2}, {128, 160, 1, 1, 2},
      {128, 96, 1, 1, 2},  {256, 32, 1, 1, 2},  {64, 32, 1, 1, 2},
      {256, 16, 1, 1, 2},  {128, 256, 2, 1},    {256, 128, 2, 1},
      {256, 192, 2, 1},    {128, 192, 2, 1},    {128, 128, 2, 1},
      {64, 384, 1, 2},     {128, 160, 2, 1},    {128, 256, 1, 2},
  }};
  // Pad the innermost axis of the reduction as little as a short step allows.
  Gemm prepared = prepareOperands(gemm, {.gather = gather});
  int64_t inner =
      prepared.axes()[prepared.a.axesOf(GemmK).back()].extent.typical;
  // A short one may be folded into the others.
  int64_t innerBytes =
      (gather && inner < 12 ? gemm.a.flatExtent(GemmK) : inner) *
      byteWidth(gemm.a.type);
  int64_t taps = sharedTaps(gemm);
  for (bool swap : {false, true})
    for (TileShape shape : kShapes)
      for (int64_t rowBytes : {128, 64, 32}) {
        if (rowBytes < 128 && ceilDiv(innerBytes, rowBytes) % 2 == 0)
          continue;
        Schedule schedule = start(instruction, shape, rowBytes, swap);
        schedule.copy = CopyMethod::Tma;
        schedule.gather = gather;
        schedule.pack = pack;
        if (overhangs(gemm, schedule, {64, 64, 1, 1}, schedule.tileK))
          continue;
        addRingVariants(schedule);
        if (taps > 1)
          addHaloVariants(schedule, taps);
      }
}

/// 1, and the most groups that fit one or two of the instruction's sides. A
/// depthwise filter would be nearly all zeros, and has the direct kernel.
std::set<int64_t> Ranker::packSizes(const Instruction &instruction) const {
  std::set<int64_t> sizes = {1};
  int64_t side = shorterSide(gemm);
  if (!instruction.usesMatrixCores() || side == 1 || side >= instruction.m ||
      gemm.a.flatExtent(Batch) == 1)
    return sizes;
  for (int64_t rows : {instruction.m, 2 * instruction.m}) {
    int64_t count = rows / side;
    while (count > 1 && !checkPackable(gemm, count))
      --count;
    sizes.insert(count);
  }
  return sizes;
}

static double countProducts(const Gemm &gemm) {
  double count = 1;
  for (AxisRole role : {GemmM, GemmN, GemmK})
    count *= static_cast<double>(gemm.a.flatExtent(role));
  return count;
}

/// With each count of splits, and asynchronous copies where they are legal.
void Ranker::addWaveVariants(Schedule schedule) {
  for (int64_t splits : splitCounts(schedule, {1, 2, 4})) {
    schedule.splits = splits;
    if (chip.vendor == Vendor::Nvidia || chip.loadsToShared) {
      Schedule async = schedule;
      async.copy = CopyMethod::Async;
      async.stages = schedule.tileK * byteWidth(gemm.a.type) >= 128 ? 3 : 4;
      if (add(std::move(async)))
        continue;
    }
    add(schedule);
  }
}

void Ranker::addWaveSchedules(const Instruction &instruction, int64_t groups) {
  static constexpr std::array<TileShape, 24> kShapes = {{
      {128, 128, 2, 2}, {128, 128, 2, 4}, {256, 64, 4, 1},  {256, 64, 4, 2},
      {64, 256, 1, 4},  {128, 64, 2, 2},  {64, 128, 2, 2},  {128, 64, 4, 2},
      {64, 64, 2, 2},   {128, 32, 4, 1},  {32, 128, 1, 4},  {64, 32, 2, 2},
      {32, 64, 2, 2},   {32, 32, 2, 2},   {128, 16, 4, 1},  {16, 128, 1, 4},
      {64, 16, 4, 1},   {16, 16, 1, 2},   {16, 16, 1, 1},   {256, 256, 2, 4},
      {256, 128, 2, 2}, {128, 256, 2, 2}, {256, 128, 4, 2}, {128, 256, 2, 4},
  }};
  // A lane of a matrix core holds more sums along m than along n, and so can
  // store wider vectors; a lone element is best stored from n.
  std::optional<Gemm> own;
  const Gemm &packed =
      groups > 1 ? own.emplace(packGroups(gemm, groups)) : gemm;
  View c = simplify(packed.c);
  AxisRole side = storeSide(c);
  bool alongM = instruction.c.columnOfSlot.mask() == 0 &&
                instruction.usesMatrixCores() && vectorWidth(c, side) > 1;
  bool swap = side != (alongM ? GemmM : GemmN);

  int64_t leastK = instruction.usesMatrixCores() ? 64 : 32;
  int64_t taps =
      isWoven(chip, instruction) && groups == 1 ? sharedTaps(gemm) : 1;
  for (TileShape shape : kShapes)
    for (int64_t rowBytes : {128, 64, 32}) {
      if (isDone())
        return;
      if (shape.m * shape.n > int64_t{128} * 128 && !isWoven(chip, instruction))
        continue;
      Schedule schedule = start(instruction, shape, rowBytes, swap);
      schedule.groups = groups;
      if (overhangs(packed, schedule, {16, 16, 1, 1},
                    leastK / byteWidth(gemm.a.type)))
        continue;
      addWaveVariants(schedule);
      schedule.halo = taps;
      schedule.tileK *= taps;
      if (taps > 1 && countProducts(planner.applied(schedule)) <=
                          kMostHaloProducts * countProducts(gemm))
        addWaveVariants(schedule);
    }
}

/// The best estimate for a direct kernel's block, split or not.
double Ranker::addBlock(const std::vector<int64_t> &block) {
  auto [entry, isNew] = blockEstimates.emplace(block, INFINITY);
  double &best = entry->second;
  if (!isNew)
    return best;
  int64_t steps = 1, threads = 1;
  for (size_t axis = 0; axis < block.size(); ++axis) {
    int64_t &count = gemm.axes()[axis].role == GemmK ? steps : threads;
    count = saturatingMul(
        count, ceilDiv(gemm.axes()[axis].extent.typical, block[axis]));
  }
  std::set<int64_t> counts = {1};
  for (int64_t perUnit : {256, 512, 1024})
    counts.insert(std::clamp<int64_t>(
        std::min(perUnit * computeUnits / threads, steps / 2), 1,
        limits.singleKernel ? 1 : kMaxSplits));
  for (int64_t splits : counts)
    best = std::min(
        best, add({.splits = splits, .block = block, .threads = kDirectThreads})
                  .value_or(INFINITY));
  return best;
}

/// Grows a block an axis at a time, for as long as the estimate falls.
void Ranker::growBlock(std::vector<int64_t> block) {
  for (double best = addBlock(block), before = INFINITY;
       best < before && !isDone();) {
    before = best;
    const std::vector<int64_t> grown = block;
    for (size_t axis = 0; axis < block.size(); ++axis) {
      int64_t extent = gemm.axes()[axis].extent.typical;
      std::vector<int64_t> next = grown;
      // To about twice the size, and to the next divisor.
      for (bool divided = false;
           ++next[axis] <= std::min(extent, kLargestBlock) &&
           (next[axis] <= 2 * grown[axis] || !divided);) {
        divided |= extent % next[axis] == 0;
        if (!isPowerOfTwo(next[axis]) && extent % next[axis] != 0)
          continue;
        if (double estimate = addBlock(next); estimate < best) {
          best = estimate;
          block = next;
        }
      }
    }
  }
}

/// A window pays only once both its taps and its pixels are in the block, which
/// single steps would not find. So the search also starts from blocks that have
/// the short axes whole: the last one, the last two and so on.
void Ranker::addDirectSchedules() {
  std::vector<int64_t> block(gemm.axes().size(), 1);
  growBlock(block);
  for (size_t axis = block.size(); axis-- > 0 && !isDone();) {
    const Size &extent = gemm.axes()[axis].extent;
    if (extent.isStatic() && extent.factor > 1 &&
        extent.factor <= kLongestWindow) {
      block[axis] = extent.factor;
      growBlock(block);
    }
  }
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
  for (int64_t splits : rest.splitCounts(head.schedule, {1, 2})) {
    tail.schedule.splits = splits;
    if (splits > 1)
      rest.add(tail.schedule);
  }
  if (!first || rest.found.empty())
    return;
  const auto &[second, best] = *std::ranges::min_element(
      rest.found, {}, &decltype(found)::value_type::first);
  schedule.splits = best.splits;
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
        schedule.multicast != Factor::None || schedule.queue)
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
  return best;
}

Status Ranker::search() {
  NN_TRY(checkSupported(gemm, chip));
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
    if (instruction.operands != kind ||
        instruction.usesMatrixCores() != matrixCores)
      continue;
    tiled = true;
    if (instruction.form == Instruction::Form::Wgmma)
      addRingSchedules(instruction);
    else
      for (int64_t groups : packSizes(instruction))
        addWaveSchedules(instruction, groups);
  }
  // Only a large batch of products with a very short side has no use for tiles.
  int64_t side = shorterSide(gemm);
  if (!tiled || (side <= 4 && gemm.a.flatExtent(Batch) >= 2 * side * side))
    addDirectSchedules();
  if (found.empty())
    return refused("no schedule fits the problem on ", chip.name);
  addTails();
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
  if (singleKernel && schedule->queue)
    return refused("the schedule has a queue, which takes two kernels");
  if (singleKernel && schedule->splits > 1)
    return refused(
        "the schedule splits the reduction, which takes two kernels");
  if (Result<KernelPlan> plan = planKernel(gemm, *schedule, chip); !plan)
    return refused("the schedule does not fit: ", plan.error().message);
  return schedule;
}

//===- DiagonalPlan.cpp - Depthwise layers in channels last ---------------===//

#include "nn-mlir/Schedule/DiagonalPlan.h"

#include <algorithm>
#include <set>

using namespace nnmlir;

/// With no more, the steps of a tensor under 2 GiB have 31 bits.
static constexpr int64_t kMostLag = 14;
static constexpr int64_t kMostThreads = 1024, kMostResidentThreads = 1536;
static constexpr int64_t kMostPasses = 8;
/// What a thread needs beside its sums, factors and copies.
static constexpr int64_t kSpareRegisters = 24, kMostRegisters = 240;

Status nnmlir::checkFusedWithDiagonals(const View &fused,
                                       const DepthwiseShape &shape) {
  for (size_t side : {kImages, kRows, kColumns})
    if (!shape.reduces() && fused.movesWith(shape.sides[side].axis))
      return refused("diagonals need an epilogue whose tensors differ only by "
                     "the channel");
  return {};
}

static bool hasChunks(const View &view, const TileSide &channels) {
  return vectorAlong(
             view, *view.soleDim(channels.axis),
             std::gcd(channels.size, view.axes[channels.axis].extent.factor)) ==
         kChunkChannels;
}

static std::vector<int64_t> findRuns(const TileSide &columns) {
  std::set<int64_t> runs;
  for (int64_t rank = 0; rank < columns.taps; ++rank)
    for (int64_t pixel = 0; pixel < kStripPixels; ++pixel) {
      int64_t column = pixel * columns.stride + rank * columns.gap();
      runs.insert(column -
                  column / columns.stride % kStripPixels * columns.stride);
    }
  return {runs.begin(), runs.end()};
}

static void layOut(const Schedule &schedule, DiagonalPlan &plan) {
  const auto &[channels, images, rows, columns] = plan.sides;
  int64_t chunks = channels.size / kChunkChannels,
          slots = plan.sharers * plan.warpPixels();
  // All that the last pixel reads is copied, since a zero's factor must be
  // finite too.
  int64_t reach = plan.reduces() ? columns.span() - 1 : plan.runs.back(),
          copied = (columns.size - 1) * columns.stride + reach + 1,
          beyond = reach / columns.stride;
  // A set may go on in the next image, and must keep to its banks.
  int64_t imagePlaces = columns.size + ceilDiv(beyond, 8) * 8;
  plan.imageRow = {.columns = copied,
                   .pixels = images.size * copied,
                   .stride = columns.stride,
                   .imagePlaces = imagePlaces,
                   .phasePlaces =
                       (images.size - 1) * imagePlaces + columns.size + beyond,
                   .chunks = chunks};
  plan.pixelRow = {.columns = columns.size,
                   .pixels = slots,
                   .imagePlaces = columns.size,
                   .phasePlaces = slots,
                   .chunks = chunks};
  plan.stageBytes = rows.stride * plan.imageRow.bytes() +
                    (plan.reduces() ? plan.pixelRow.bytes() : 0);
  plan.resultOffset = schedule.stages * plan.stageBytes;
  plan.filterOffset = plan.resultOffset + 2 * plan.pixelRow.bytes();
  // In the end, a weight gradient's sums take the place of the ring.
  int64_t taps = channels.size * plan.taps();
  plan.sharedBytes = plan.reduces()
                         ? std::max(plan.resultOffset, plan.sharers * taps * 4)
                         : plan.filterOffset + taps * 2;
}

static int64_t countRegisters(const Schedule &schedule,
                              const DiagonalPlan &plan) {
  int64_t rows = (plan.lag() + 1) * plan.sets, taps = plan.sides[kRows].taps,
          runs = std::ssize(plan.runs),
          copies = plan.passes(plan.imageRow) + plan.passes(plan.pixelRow);
  return (plan.reduces() ? plan.pairs() * (4 * taps + 4 + plan.sets) + 2 * rows
                         : runs * (plan.sets * (taps + 2) + 2) + 4 * rows) +
         (kSpareRegisters + 4 * copies) * schedule.indexBits / 32;
}

Result<DiagonalPlan> nnmlir::planDiagonals(const View &a, const View &b,
                                           const View &c,
                                           const Schedule &schedule,
                                           const Chip &chip,
                                           const Instruction &instruction) {
  if (instruction.form != Instruction::Form::MmaSync)
    return refused("diagonals need NVIDIA's mma.sync");
  Result<DepthwiseShape> shape = findDepthwiseTile(a, b, c, schedule);
  NN_TRY(shape);
  DiagonalPlan plan{{*shape}};
  const auto &[channels, images, rows, columns] = plan.sides;
  std::array views = {&a, &b, &c};
  if (!hasChunks(*views[plan.image], channels) ||
      !hasChunks(*views[plan.pixels], channels))
    return refused("diagonals need channels last, in aligned runs of ",
                   kChunkChannels, ", and a block with whole runs");
  if (rows.size != 1)
    return refused("expected the block of diagonals to take one row");
  plan.sets = schedule.diagonals;
  if (!plan.reduces()) {
    if (plan.sets == 3 ||
        (!columns.isWhole && columns.size % kStripPixels != 0))
      return refused(
          "but for a weight gradient, expected 'diagonals' to be 1, 2 or 4, "
          "and the block to take whole lines or a multiple of ",
          kStripPixels, " columns");
    plan.sides[kColumns].size =
        ceilDiv(columns.size, kStripPixels) * kStripPixels;
    plan.runs = findRuns(columns);
  }
  if (plan.lag() > kMostLag)
    return refused("diagonals need a window that spans at most ", kMostLag + 1,
                   " strides down the image");
  plan.turns = saturatingMul(
      plan.countTiles(a, {kImages, kColumns}),
      plan.stepsPerTile(a.axes[rows.axis].extent.typical,
                        views[plan.image]->soleDim(rows.axis)->extent.typical));
  if (schedule.indexBits == 32 && plan.turns > INT32_MAX - 2 * kMaxSplits)
    return refused("the problem is too large for index=32");

  plan.sharers = ceilDiv(images.size * columns.size, plan.warpPixels());
  plan.threads =
      channels.size / plan.warpChannels() * plan.sharers * chip.waveSize;
  if (plan.threads > kMostThreads)
    return refused("the block would need ", plan.threads,
                   " threads, but a workgroup has at most ", kMostThreads);
  layOut(schedule, plan);
  if (plan.passes(plan.imageRow) > kMostPasses)
    return refused("expected a thread to copy at most ", kMostPasses,
                   " vectors of a row");
  plan.registers = countRegisters(schedule, plan);
  int64_t warps = plan.threads / chip.waveSize,
          room = wavesThatFit(chip, plan.registers);
  if (plan.registers > kMostRegisters || warps > room)
    return refused("a thread would need about ", plan.registers,
                   " registers, and spill");
  plan.resident = plan.countResident(
      chip, std::min(room * chip.waveSize, kMostResidentThreads));
  return plan;
}

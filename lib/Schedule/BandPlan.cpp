//===- BandPlan.cpp - Depthwise layers on the matrix cores ----------------===//

#include "nn-mlir/Schedule/BandPlan.h"

#include <algorithm>
#include <set>

using namespace nnmlir;

/// Each is an instruction in straight code.
static constexpr int64_t kMostProducts = 768, kMostPasses = 64;
/// What a thread needs beside its loads, sums and factors.
static constexpr int64_t kSpareRegisters = 28, kSpareTapRegisters = 40;
static constexpr int64_t kMostRegisters = 232, kMostResidentThreads = 768;
/// LLVM's code for AMD keeps more reads in flight than that count allows for.
/// On gfx1100 it was seen to spill from 184, or 220 in a weight gradient.
static constexpr int64_t kMostAmdRegisters = 180, kMostAmdTapRegisters = 216;

//===----------------------------------------------------------------------===//
// The strips
//===----------------------------------------------------------------------===//

/// A strip for each row of the instruction.
static Status cutForResults(const Instruction &instruction, BandPlan &plan) {
  auto &[channels, images, rows, columns] = plan.sides;
  int64_t across = ceilDiv(columns.size, instruction.n);
  if (images.size * across > instruction.m)
    return refused("expected the block's images to have at most ",
                   instruction.m, " strips of ", instruction.n,
                   " columns, but got ", images.size * across);
  plan.rows = ceilDiv(rows.size, instruction.m / (images.size * across));
  plan.strips = {1, images.size, ceilDiv(rows.size, plan.rows), across};
  plan.stripSize = {1, 1, plan.rows, instruction.n};
  plan.lineSteps = ceilDiv(plan.lead() + (instruction.n - 1) * columns.stride +
                               columns.span(),
                           instruction.k);
  std::vector<int64_t> own = instruction.a.columnOfSlot.distinctImages();
  plan.chunk = std::ssize(own);
  plan.run = plan.chunk >= kQuad && own[kQuad - 1] == kQuad - 1 ? kQuad : 2;

  std::set<int64_t> lines;
  for (int64_t row = 0; row < plan.rows; ++row)
    for (int64_t rank = 0; rank < rows.taps; ++rank)
      lines.insert(row * rows.stride + rank * rows.gap());
  int64_t perLane = std::ssize(instruction.a.rowOfSlot.distinctImages()),
          sums = plan.rows * instruction.c.rowOfSlot.size();
  plan.products = plan.lineSteps * plan.rows * rows.taps;
  plan.imageAccesses =
      plan.lineSteps * std::ssize(lines) * perLane * plan.chunk / plan.run;
  plan.pixelAccesses =
      sums / std::ssize(instruction.c.columnOfSlot.distinctImages());
  // The assemblers start the reads of a window's next step early.
  plan.registers = sums + (std::min(rows.taps, plan.rows * perLane) +
                           (4 * plan.lineSteps - 1) * perLane) *
                              plan.chunk / 2;
  return {};
}

/// The quads of a line of the gradient that a lane reads.
static std::set<int64_t> gradientQuads(const BandPlan &plan) {
  std::set<int64_t> quads;
  for (int64_t step = 0; step < plan.lineSteps; ++step)
    for (int64_t rank = 0; rank < plan.sides[kColumns].taps; ++rank)
      for (int64_t column = 0; column < plan.chunk; ++column)
        quads.insert((step * plan.strips[kColumns] * plan.chunk +
                      plan.partnerOf(rank) + column) /
                     kQuad);
  return quads;
}

/// The lanes along the instruction's k take neighbouring chunks of a line, or
/// different images if that leaves no more products.
static Status cutForTaps(const Instruction &instruction, int64_t waves,
                         BandPlan &plan) {
  auto &[channels, images, rows, columns] = plan.sides;
  if (rows.span() > instruction.m || columns.stride > 1)
    return refused("expected the window of a weight gradient's bands to span "
                   "at most ",
                   instruction.m, " rows, with stride 1 along them");
  plan.rows = evenShare(
      rows.size,
      std::min<int64_t>(instruction.n,
                        (instruction.m - rows.span()) / rows.stride + 1));
  int64_t lanes = instruction.a.columnOfLane.ranks().mask() + 1,
          blocks = ceilDiv(rows.size, plan.rows), fewest = INT64_MAX;
  plan.chunk = std::max(instruction.k / lanes, kQuad);
  for (int64_t across = 1; across <= lanes; across *= 2) {
    int64_t own = ceilDiv(images.size, lanes / across),
            steps = ceilDiv(plan.imageBox.count[kColumns], across * plan.chunk);
    if (own * steps >= fewest)
      continue;
    fewest = own * steps;
    plan.lineSteps = steps;
    plan.strips = {1, lanes / across, 1, across};
    plan.stripSize = {1, own, blocks * plan.rows, plan.chunk};
  }

  // The products go along the image's box, and find zeros beside the gradient.
  plan.imageBox.origin[kColumns] = 0;
  PlanarBox &box = plan.pixelBox;
  int64_t before = -plan.partnerOf(columns.taps - 1),
          end = plan.lineSteps * plan.strips[kColumns] * plan.chunk +
                plan.partnerOf(0);
  box.origin[kColumns] = -before & -kQuad;
  box.room[kColumns] =
      std::max({box.count[kColumns], columns.size + before, end});

  int64_t perLane = std::ssize(instruction.a.rowOfSlot.distinctImages());
  plan.products = blocks * fewest * columns.taps;
  plan.imageAccesses = blocks * fewest * perLane * plan.chunk / kQuad;
  plan.pixelAccesses =
      blocks * plan.stripSize[kImages] * std::ssize(gradientQuads(plan));
  plan.registers = ceilDiv(channels.size, waves) * columns.taps *
                       instruction.c.rowOfSlot.size() +
                   ((perLane + 2) * plan.chunk + columns.span()) / 2;
  return {};
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

/// `accessBytes` is what a lane accesses at a time, and `beyond` how far past
/// the last strip's start any does.
static BoxUse useOf(const BandPlan &plan, const PlanarBox &box,
                    const Fragment &fragment, int64_t accessBytes,
                    PerSide<int64_t> beyond) {
  BoxUse use{{}, accessBytes, beyond};
  for (size_t side : {kImages, kRows, kColumns})
    use.reach[side] +=
        (plan.strips[side] - 1) * plan.stripSize[side] * box.scale[side];
  BitMap rankOfLane = fragment.columnOfLane.ranks();
  for (int64_t first : fragment.rowOfSlot.distinctImages())
    for (int64_t lane = 0; lane < fragment.rowOfLane.size(); ++lane) {
      int64_t row = first + fragment.rowOfLane(lane);
      PerSide<int64_t> &place = use.lanes.emplace_back(
          plan.startOfStrip(plan.reduces() ? rankOfLane(lane) : row, box));
      if (plan.reduces())
        place[kRows] += row;
      else
        place[kColumns] += fragment.columnOfLane(lane);
    }
  return use;
}

static void placeBoxes(const Instruction &instruction, const Chip &chip,
                       bool isTight, BandPlan &plan) {
  auto &[channels, images, rows, columns] = plan.sides;
  int64_t runBytes = plan.run * kPlanarBytes;
  const PerSide<int64_t> &size = plan.stripSize;
  for (size_t side : {kImages, kRows, kColumns})
    plan.pixelBox.room[side] =
        std::max(plan.pixelBox.room[side], plan.strips[side] * size[side]);
  BoxUse image, pixels;
  if (plan.reduces()) {
    int64_t lastRow = size[kRows] - plan.rows,
            line = plan.lineSteps * plan.strips[kColumns] * plan.chunk +
                   std::abs(plan.lead()) + columns.span() + 2 * kQuad;
    image = useOf(plan, plan.imageBox, instruction.a, runBytes,
                  {0, size[kImages] - 1,
                   lastRow * rows.stride + instruction.m - 1, line});
    pixels = useOf(plan, plan.pixelBox, instruction.b, runBytes,
                   {0, size[kImages] - 1, lastRow + instruction.n - 1, line});
  } else {
    image = useOf(plan, plan.imageBox, instruction.a, runBytes,
                  {0, 0, (plan.rows - 1) * rows.stride + rows.span() - 1,
                   plan.lineSteps * instruction.k});
    pixels = useOf(plan, plan.pixelBox, instruction.c, 2 * kPlanarBytes, {});
  }
  placeBox(plan.imageBox, image, chip, plan.flagOffset + 16, isTight);
  placeBox(plan.pixelBox, pixels, chip, plan.imageBox.endBytes, isTight);
  plan.tableOffset = plan.pixelBox.endBytes;
  // In the end, a weight gradient's diagonals take the place of the boxes.
  int64_t filterRows = channels.size * rows.taps;
  plan.sharedBytes =
      plan.reduces() ? std::max(plan.pixelBox.endBytes,
                                filterRows * columns.taps * plan.rows * 4)
                     : plan.tableOffset + filterRows * plan.tableWords() * 4;
}

Result<BandPlan> nnmlir::planBands(const View &a, const View &b, const View &c,
                                   const Schedule &schedule, const Chip &chip,
                                   const Instruction &instruction) {
  if (!instruction.usesMatrixCores() ||
      instruction.form == Instruction::Form::Wgmma)
    return refused("bands need a matrix instruction that one wave issues");
  Result<DepthwiseShape> shape = findDepthwiseTile(a, b, c, schedule);
  NN_TRY(shape);
  BandPlan plan{{*shape}};
  if (const TileSide &line = plan.sides[kColumns];
      !line.isWhole && line.size % kQuad != 0)
    return refused("expected the block of bands to take whole lines, or a "
                   "multiple of ",
                   kQuad, " columns");
  if (schedule.fetch && plan.reduces())
    return refused("a weight gradient's bands cannot fetch");
  plan.turns = plan.countTiles(a, {kImages, kRows, kColumns});
  plan.threads = schedule.threads;
  std::array views = {&a, &b, &c};
  plan.imageBox = planBox(*views[plan.image], plan.sides, true, plan.threads);
  plan.pixelBox = planBox(*views[plan.pixels], plan.sides, false, plan.threads);
  if (std::max(plan.imageBox.passes(), plan.pixelBox.passes()) > kMostPasses)
    return refused("expected a thread to copy at most ", kMostPasses,
                   " vectors of a tile");
  int64_t waves = plan.threads / chip.waveSize;
  NN_TRY(plan.reduces() ? cutForTaps(instruction, waves, plan)
                        : cutForResults(instruction, plan));
  if (plan.products *
          (plan.reduces() ? ceilDiv(plan.sides[kChannels].size, waves) : 1) >
      kMostProducts)
    return refused("expected bands of at most ", kMostProducts, " products");

  for (const PlanarBox *box : {&plan.imageBox, &plan.pixelBox}) {
    if (plan.reduces() || schedule.fetch || box == &plan.imageBox)
      plan.registers += box->words() + box->passes() / 2;
    // Each half of a flat word has an address in shared memory.
    if (box->flatLine > 0)
      plan.registers += 2 * (box->passesAlong(kColumns) + 1);
  }
  plan.registers += (plan.reduces() ? kSpareTapRegisters : kSpareRegisters) *
                    schedule.indexBits / 32;
  int64_t mostRegisters = kMostRegisters;
  if (chip.vendor == Vendor::Amd)
    mostRegisters = plan.reduces() ? kMostAmdTapRegisters : kMostAmdRegisters;
  if (plan.registers >
      std::min(chip.registersPerUnit / plan.threads, mostRegisters))
    return refused("a thread would need about ", plan.registers,
                   " registers, and spill");
  // Wider padding serves if it leaves room for as many workgroups.
  BandPlan loose = plan;
  for (BandPlan *each : {&plan, &loose}) {
    placeBoxes(instruction, chip, /*isTight=*/each == &plan, *each);
    each->resident = each->countResident(chip, kMostResidentThreads);
  }
  return loose.resident == plan.resident &&
                 loose.sharedBytes <= chip.sharedBytes
             ? loose
             : plan;
}

//===- DiagonalCost.cpp - The time of a kernel with diagonals -------------===//

#include "CostModel.h"

using namespace nnmlir;

/// A warp's instructions: in any step, for a pass of a copy, for a set of
/// results or of their gradient, and for a product.
static constexpr double kStepInstructions = 48, kPassInstructions = 7.9,
                        kSetInstructions = 60, kTapSetInstructions = 8,
                        kProductInstructions = 1.1;
/// What a turn of shared memory takes, and a product as a share of its rate.
static constexpr double kTurnClocks = 1.1, kProductShare = 1.5;
/// A step's least time, and what each of a warp's instructions adds to that.
static constexpr double kStepClocks = 280, kAloneClocks = 0.56;
static constexpr double kSharpness = 3;
/// Once: for a round of workgroups, forward or for a weight gradient, and for a
/// warp's tap.
static constexpr double kStartClocks = 1200, kSumClocks = 1400, kTapClocks = 1;
/// What main memory loses for each line that a pixel's channels share with
/// other workgroups, and for each sector, in bytes.
static constexpr double kPartLineBytes = 9.8, kLoadedSectorBytes = 24,
                        kStoredSectorBytes = 13;
/// What each step adds to those.
static constexpr double kLineDriftBytes = 0.1, kSectorDriftBytes = 0.8;
/// Two workgroups drift less, and those with unequal shares more.
static constexpr double kPairDrift = 0.19, kUnevenDrift = 0.92;
/// What it loses where each workgroup has a fixed share of the steps.
static constexpr double kUnevenCost = 0.0096;
/// The share of the image's rows and columns that are read again from there.
static constexpr double kRowShare = 0.27, kColumnShare = 1.5;

static double stepsOf(const Schedule &schedule, const DiagonalPlan &plan) {
  return real(ceilDiv(plan.turns, schedule.parts * schedule.splits));
}

KernelClocks nnmlir::diagonalClocks(const Gemm &gemm, const Schedule &schedule,
                                    const KernelPlan &kernel,
                                    const DiagonalPlan &plan, const Chip &chip,
                                    double units) {
  const auto &[channels, images, rows, columns] = plan.sides;
  const Instruction &instruction = *kernel.instruction;
  // The busiest quarter of a compute unit sets the pace. A product of half the
  // length takes two thirds of the time.
  double warps = real(ceilDiv(plan.threads / chip.waveSize * plan.resident, 4) *
                      4) /
                 real(plan.resident),
         sets = real(plan.sets),
         across =
             real(plan.pairs()) - (plan.runs.size() % 2 == 1 ? 1.0 / 3 : 0),
         products = sets * real(rows.taps) * across,
         passes = real(rows.stride * plan.passes(plan.imageRow) +
                       plan.passes(plan.pixelRow));

  // What a step asks of a compute unit.
  double instructions =
             kStepInstructions + kPassInstructions * passes +
             (plan.reduces() ? kTapSetInstructions : kSetInstructions) * sets +
             kProductInstructions * products,
         turns =
             warps * (plan.reduces()
                          ? sets * (4 * across * real(rows.stride) + 2)
                          : 8 * real(std::ssize(plan.runs) * rows.stride + 1)) +
             real((rows.stride * plan.imageRow.pixels + plan.pixelRow.pixels) *
                  plan.chunks() * kChunkBytes) /
                 kSharedBytesPerClock,
         busy = contend({kTurnClocks * turns,
                         warps * instructions * issueClocks(chip),
                         kProductShare * warps * products * instruction.m *
                             instruction.n * instruction.k / instruction.rate},
                        kSharpness);

  double workgroups = std::ceil(real(tileCount(gemm, schedule)) / units),
         rounds = std::ceil(workgroups / real(plan.resident)),
         step = contend({workgroups * busy,
                         rounds * (kStepClocks + kAloneClocks * instructions)},
                        kSharpness);
  return {(stepsOf(schedule, plan) + real(plan.lag())) * step,
          rounds * (plan.reduces() ? kSumClocks : kStartClocks) +
              workgroups * warps * kTapClocks * real(plan.taps())};
}

double nnmlir::diagonalWasteBytes(const Gemm &gemm, const Schedule &schedule,
                                  const DiagonalPlan &plan, double bytes) {
  const auto &[channels, images, rows, columns] = plan.sides;
  const View &image = *gemm.views()[plan.image],
             &pixels = *gemm.views()[plan.pixels];
  double again = kRowShare * real(plan.lag()) / stepsOf(schedule, plan);
  if (!columns.isWhole)
    again += kColumnShare * real(columns.span() - columns.stride) /
             real(columns.size * columns.stride);
  bytes = kUnevenCost * bytes + again * touchedElements(image) * 2;
  if (channels.isWhole)
    return bytes;
  // A pixel's workgroups drift apart. A sector that they both store to is then
  // written twice.
  double size = real(channels.size),
         tiles = real(gemm.axes()[channels.axis].extent.typical) / size,
         drift = (tiles <= 2 ? kPairDrift : 1) *
                 (1 + kUnevenDrift * (std::ceil(tiles) - tiles)) *
                 stepsOf(schedule, plan);
  for (const View *view : {&image, &pixels}) {
    double aligned = real(
               2 * std::gcd(channels.size, view->typicalStride(columns.axis))),
           sectorBytes = view == gemm.views()[2]
                             ? kStoredSectorBytes + kSectorDriftBytes * drift
                             : kLoadedSectorBytes;
    bytes += touchedElements(*view) / size *
             ((kPartLineBytes + kLineDriftBytes * drift) *
                  std::max(1 - aligned / kLineBytes, 0.0) +
              sectorBytes * std::max(1 - aligned / kSectorBytes, 0.0));
  }
  return bytes;
}

//===- DiagonalCost.cpp - The time of a kernel with diagonals -------------===//

#include "CostModel.h"

using namespace nnmlir;

/// A warp's instructions: in any step, for a pass of a copy, for a set of
/// results or of their gradient, and for a product.
static constexpr double kStepInstructions = 39, kPassInstructions = 5.8,
                        kSetInstructions = 39, kTapSetInstructions = 9.2,
                        kProductInstructions = 1.7;
/// What a turn of shared memory takes, and a product as a share of its rate.
static constexpr double kTurnClocks = 0.85, kProductShare = 1.1;
/// A step's least time, and what each of a warp's instructions adds to that.
static constexpr double kStepClocks = 180, kAloneClocks = 1.2;
static constexpr double kSharpness = 2;
/// Once: for a round of workgroups, forward or for a weight gradient, and for a
/// warp's tap.
static constexpr double kStartClocks = 1500, kSumClocks = 1300,
                        kTapClocks = 1.7;
/// What main memory loses for each line that a pixel's channels share with
/// other workgroups, and for each sector, in bytes.
static constexpr double kPartLineBytes = 12, kLoadedSectorBytes = 20,
                        kStoredSectorBytes = 35;
/// How that grows where those workgroups drift apart.
static constexpr double kDriftCost = 0.17;
/// What it loses where each workgroup has a fixed share of the steps.
static constexpr double kUnevenCost = 0.027;
/// The share of the image's rows and columns that are read again from there.
static constexpr double kRowShare = 0.35, kColumnShare = 0.94;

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
  // The last workgroup of a pixel may have fewer channels, and then runs ahead.
  double all = real(gemm.axes()[channels.axis].extent.typical),
         size = real(channels.size),
         drift = 1 + kDriftCost * (std::ceil(all / size) - all / size) *
                         std::sqrt(stepsOf(schedule, plan));
  for (const View *view : {&image, &pixels}) {
    double aligned = real(
               2 * std::gcd(channels.size, view->typicalStride(columns.axis))),
           sectorBytes = view == gemm.views()[2] ? kStoredSectorBytes
                                                 : kLoadedSectorBytes;
    bytes += drift * touchedElements(*view) / size *
             (kPartLineBytes * std::max(1 - aligned / kLineBytes, 0.0) +
              sectorBytes * std::max(1 - aligned / kSectorBytes, 0.0));
  }
  return bytes;
}

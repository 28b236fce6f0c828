//===- WovenCost.cpp - The vector instructions of a woven loop ------------===//
//
// The constants follow the emulator's counts, and not any timing.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

using namespace nnmlir;

/// For a word whose parts come from several loads.
static constexpr double kPackInstructions = 1.5;
/// To shift a tap's mask, and to put the address out of range.
static constexpr double kCheckInstructions = 2;
/// To divide a position by an extent, and to weigh the quotient.
static constexpr double kDivisionInstructions = 2.8;
/// To find a line's last strip, and to step back there.
static constexpr double kOverlapInstructions = 4;

/// What it takes to address a step's loads, and to check their bounds.
static double countAddressing(const SidePlan &side, const View &view,
                              int64_t step, int64_t waveSize) {
  const CopyPlan &copy = side.copy;
  bool isChecked = side.sharedBounds > 0;
  double loads = real(copy.loadCount()),
         rows = real(copy.rowCount / copy.rowsPerLoad()),
         columns = loads / rows / real(copy.tiles),
         check = isChecked ? kCheckInstructions : 0,
         quotients = real(std::ssize(view.axesOf(AxisRole::GemmK)) - 1),
         locate = kDivisionInstructions * quotients * (isChecked ? 2 : 1);
  // Most of a strip's loads are checked against the ends of its line.
  if (side.strips)
    return loads * (side.strips->taps > 1 ? kCheckInstructions : 1 + check) +
           locate + (side.strips->overlap > 0 ? kOverlapInstructions : 0);
  // The scalar unit locates the step, and a row's check serves all its loads.
  if (hasEvenSteps(view, step))
    return (columns > 1 ? loads : 0) + rows * check;
  // It also locates the columns that a whole wave shares.
  bool sharesColumns = !copy.alongK && copy.threadsDown >= waveSize &&
                       copy.threadsPerChunk(byteWidth(view.type)) == 1;
  return loads * (1 + check) + (sharesColumns ? 0 : columns * (locate + 1));
}

static double countPacking(const SidePlan &side, int64_t bytes) {
  const CopyPlan &copy = side.copy;
  bool packs =
      side.picksPixels() || (copy.alongK ? copy.vector : 1) * bytes < 4;
  double words = real(copy.run * bytes) / 4,
         cleared =
             side.strips ? real(ceilDiv(side.strips->overlap * bytes, 4)) : 0;
  return real(copy.writeCount()) *
         ((packs && !copy.byWave ? kPackInstructions * words : 0) + cleared);
}

double nnmlir::countVectorInstructions(const Schedule &schedule,
                                       const KernelPlan &kernel,
                                       const WavePlan &plan, const Chip &chip) {
  double count = 0;
  for (auto [side, view] :
       {std::pair(&plan.a, &kernel.a), std::pair(&plan.b, &kernel.b)})
    count += countAddressing(*side, side->loadedView(*view), schedule.tapK(),
                             chip.waveSize) +
             countPacking(*side, byteWidth(view->type));
  return count;
}

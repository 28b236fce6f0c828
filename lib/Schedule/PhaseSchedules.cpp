//===- PhaseSchedules.cpp - Candidates of a ring with phases --------------===//

#include "Ranker.h"
#include "nn-mlir/Schedule/Phases.h"

using namespace nnmlir;
using enum AxisRole;

/// With so few channels, loading the image is all the work.
static constexpr int64_t kFewChannels = 16;

/// Those whose pixels are along gemmM, for the least boxes that hold the
/// channels in a few tiles.
static std::vector<TileShape> channelsLastShapes(int64_t channels) {
  std::set<int64_t> widths;
  for (int64_t most : {64, 128, 192})
    widths.insert(coveringTile(channels, ceilDiv(channels, most), kNarrowBox));
  std::vector<TileShape> shapes;
  for (int64_t columns : widths)
    shapes.insert(shapes.end(), {{512, columns, 1, 1, 2},
                                 {256, columns, 1, 1, 2},
                                 {128, columns, 1, 1, 2},
                                 {256, columns, 2, 1}});
  return shapes;
}

void Ranker::addPhaseShapes(const Instruction &instruction, bool gather,
                            bool pack) {
  std::optional<PhaseCounts> counts = countPhases(gemm);
  if (!counts || counts->halo > kMaxHalo)
    return;
  int64_t channels = gemm.a.flatExtent(GemmN);
  bool hasLines =
      gemm.c.typicalStride(gemm.c.axesOf(GemmM).back()) == counts->phases;
  auto addSteps = [&](TileShape shape, bool swap, int64_t leastRowBytes = 64) {
    for (int64_t rowBytes = 128; rowBytes >= leastRowBytes; rowBytes /= 2) {
      Schedule schedule =
          start(instruction, shape, counts->halo * rowBytes, swap);
      schedule.copy = CopyMethod::Tma;
      schedule.gather = gather;
      schedule.pack = pack;
      schedule.halo = counts->halo;
      schedule.phases = counts->phases;
      schedule.fill = 0;
      if (schedule.tileK <= kMaxTile)
        addRingLoads(schedule);
    }
  };
  if (hasLines)
    for (TileShape shape :
         {TileShape{128, 256, 2, 1}, TileShape{64, 256, 1, 1, 2},
          TileShape{128, 128, 1, 1, 2}, TileShape{256, 128, 2, 1},
          TileShape{64, 128, 1, 1, 2}})
      addSteps(shape, /*swap=*/true);
  if (hasLines ? channels < 64 : channels <= kFewChannels)
    for (int64_t rows : {256, 512})
      addSteps({rows, ceilDiv(channels, 8) * 8, 1, 1, 2}, /*swap=*/false);
  // These were timed only where TMA takes both operands as they are. They
  // cannot fetch a residual, and the larger ones spill as they load it.
  if (!hasLines && counts->phases == 2 && channels >= kFewChannels && !gather &&
      !pack && countResiduals(gemm) == 0)
    for (TileShape shape : channelsLastShapes(channels))
      addSteps(shape, /*swap=*/false, /*leastRowBytes=*/32);
}

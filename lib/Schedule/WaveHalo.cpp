//===- WaveHalo.cpp - Taps that share a wave's loads ----------------------===//

#include "WaveParts.h"
#include "nn-mlir/Schedule/Phases.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;

/// Lays the phases of a stride between the pixels, as they lie in memory.
static Status interleavePhases(HaloOperand &image, AxisRole side) {
  View &view = image.view;
  std::vector<size_t> phases = view.axesOf(otherSide(side));
  if (phases.empty())
    return {};
  size_t pixel = view.axesOf(side).back();
  const ViewDim *line = view.soleDim(pixel);
  if (phases.size() > 1 || view.soleDim(phases[0]) != line ||
      !isPowerOfTwo(image.copies))
    return refused("without copy=tma, a halo needs stride 1, or along a line "
                   "a power of two");
  view.axes[pixel].extent = view.axes[pixel].extent * image.copies;
  view.dims[line - view.dims.data()].coefficients[pixel] /= image.copies;
  view.eraseAxis(phases[0]);
  return {};
}

Result<HaloOperand> nnmlir::planWaveHalo(const View &whole, AxisRole side,
                                         const Schedule &schedule) {
  Result<HaloOperand> halo = schedule.phases > 1
                                 ? planPhases(whole, side, schedule)
                                 : planHalo(whole, side, schedule.halo);
  NN_TRY(halo);
  const View &view = halo->view;
  if (halo->isImage)
    NN_TRY(interleavePhases(*halo, side));
  else if (std::ranges::any_of(view.dims, [&](const ViewDim &dim) {
             return view.involves(dim, otherSide(side)) && view.isBounded(dim);
           }))
    return refused("a halo needs a filter that has all its taps");
  return halo;
}

Status nnmlir::addHalo(SidePlan &side) {
  CopyPlan &copy = side.copy;
  if (!side.hasMargin()) {
    copy.tiles = side.halo->copies;
    side.bytes *= copy.tiles;
    return {};
  }
  if (side.readsTranspose())
    return refused("with copy=async, a halo needs channels last");
  if (side.marginRows() > side.loadedRows)
    return refused("expected the halo's margin (", side.marginRows(),
                   " rows) to be at most the tile's ", side.loadedRows);
  int64_t loadRows = copy.rowsPerLoad(),
          more = loadRows *
                 ceilDiv(side.marginRows(), copy.threadsDown * loadRows);
  copy.rowCount += more;
  side.bytes += more * copy.threadsDown * (side.bytes / side.loadedRows);
  return {};
}

Status nnmlir::planStripCopy(SidePlan &side, int64_t bytes,
                             const Schedule &schedule, int64_t threads) {
  // Where channels are last, a load takes up to four, and a strip the rest.
  bool alongK = side.strips->spacing == 1 || side.copy.alongK;
  int64_t columns = schedule.tileK, panel = side.loadedRows & -side.loadedRows,
          perThread = panel * columns / threads,
          widest = alongK ? 1 : side.copy.vector, length = schedule.strip;
  if (length == 1) {
    length = std::min(std::gcd(side.strips->pixels, kChunkBytes / bytes),
                      std::max(perThread / std::min<int64_t>(widest, 4),
                               std::min(perThread, 4 / bytes)));
    if (length * bytes < 4)
      return refused("without copy=tma, taps need a word of pixels for each "
                     "thread, and lines of whole words or a 'strip'");
  }
  if (length * bytes < 4 || length * bytes > kChunkBytes)
    return refused("expected a strip to have 4 to ", kChunkBytes,
                   " bytes, but got ", length * bytes);
  if (length > perThread)
    return refused("expected a strip per thread in ", panel,
                   " rows of the tile");
  int64_t down = threads * length / columns;
  side.copy = {.vector = alongK ? length : std::min(widest, perThread / length),
               .alongK = alongK,
               .run = length,
               .threadsDown = down,
               .threadsAcross = threads / down,
               .rowCount = side.loadedRows / down,
               .columnCount = length,
               .stripLoads = side.strips->loadsOf(length),
               .stripTaps = side.strips->taps};
  return {};
}

//===- SectorStore.cpp - tile.store in whole sectors ----------------------===//

#include "SectorStore.h"

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kSectorBytes = SectorPlan::kSectorBytes,
                         kAtOnce = SectorPlan::kRows, kLanes = 32;

SectorStore::SectorStore(GpuKernel &kernel, const KernelPlan &kernelPlan,
                         tile::StoreOp op, const WarpgroupMma &mma)
    : kernel(kernel), b(kernel.b),
      plan(*std::get<RingPlan>(kernelPlan.details).sectors),
      access(kernel, op.getView(), kernelPlan.c),
      results(kernel, op, mma, plan.vector),
      bytes(byteWidth(kernelPlan.c.type)),
      columns(kernel.schedule.tileN / kernel.schedule.wavesN),
      table((kernel.wave - 4) * plan.bufferBytes +
            std::get<RingPlan>(kernelPlan.details).storeOffset),
      rows(table + plan.tableBytes), first(locate(0)), last(locate(columns)) {
  Int offset = access.origin().offset.total() +
               first.plane * plan.planeStrideBytes + first.inPlaneBytes;
  planePlace = (offset & (kSectorBytes - 1)) - first.inPlaneBytes;
  writeTable();
}

/// A column of padding counts as the next one that exists.
SectorStore::Column SectorStore::locate(const Int &inWarp) const {
  ViewAccess::Coordinates digits = access.batch();
  access.decode(GemmN, results.firstColumn + inWarp, digits);
  Column column;
  int64_t strideBytes = bytes;
  for (size_t axis : plan.planeAxes) {
    const Axis &own = access.view.axes[axis];
    column.inPlaneBytes = column.inPlaneBytes + digits[axis] * strideBytes;
    strideBytes *= own.extent.factor;
    if (own.isPadded() || (!plan.planes && axis == plan.planeAxes.back())) {
      column.exists = column.exists & less(digits[axis], own.extent.factor);
      column.inPlaneBytes = min(column.inPlaneBytes, strideBytes);
    }
  }
  if (!plan.planes)
    return column;
  Bool inside = less(digits[*plan.planes], access.extent(*plan.planes));
  return {min(digits[*plan.planes], access.extent(*plan.planes)),
          select(inside, column.inPlaneBytes, 0), column.exists & inside};
}

SectorStore::Run SectorStore::runOf(const Int &number) const {
  Int start = planePlace + number * plan.planePitchBytes;
  return {max(start, placeOf(first)),
          min(start + plan.planeBytes, placeOf(last)),
          (first.plane + number) * plan.planeStrideBytes - start};
}

void SectorStore::writeTable() const {
  int64_t count = columns / plan.vector;
  for (int64_t i = 0; i < count; i += kLanes) {
    Int own = kernel.lane + i;
    Column column = locate(own * plan.vector);
    Int place = select(column.exists, placeOf(column), plan.sparePlace);
    ifThen(b, i + kLanes <= count ? true : less(own, count),
           [&] { kernel.storeShared(place.as(b, 16), table + own * 2); });
  }
}

/// A thread has two neighbours of every eight columns. It reads their places a
/// few turns early.
void SectorStore::stage(const ThreadSums &sums, int64_t row) {
  constexpr int64_t kColumnsAhead = 48;
  int64_t entryBytes = 4 / plan.vector;
  Int own = rows + kernel.lane / 4 * plan.rowPitchBytes;
  SmallVector<Int> entries;
  for (int64_t column = 0; column < columns; column += 8) {
    while (std::ssize(entries) * 8 <
           std::min(column + kColumnsAhead, columns)) {
      Value entry = kernel.loadShared(rawType(b, entryBytes),
                                      table + kernel.lane % 4 * entryBytes +
                                          std::ssize(entries) * 4 * entryBytes);
      entries.push_back(fromInteger(b, toWords(b, entry)[0]));
    }
    Int places = entries[column / 8];
    kernel.storeShared(results.pack(sums, row, column),
                       own + (plan.vector == 1 ? places & 0xFFFF : places));
    if (plan.vector == 1)
      kernel.storeShared(results.pack(sums, row, column + 1),
                         own + (places >> 16));
  }
}

/// Whatever its skew, a row's sector has the place where the first row's
/// starts. That says which run it can belong to.
void SectorStore::storeWhole(int64_t row, const Int &chunk) const {
  Int place = chunk * kChunkBytes, sector = place & -kSectorBytes;
  Run run = runOf(
      plan.planes ? max(sector - planePlace, 0) / plan.planePitchBytes : 0);
  Int source = rows + min(place, plan.sectors() * kSectorBytes - kChunkBytes),
      before = sector - run.begin, after = run.end - sector;
  // At first, the sums leave few registers.
  int64_t inFlight = row == 0 ? kAtOnce / 2 : kAtOnce;
  GlobalMemory memory(access, /*written=*/true);
  for (int64_t first = 0; first < kAtOnce; first += inFlight) {
    if (first > 0)
      syncWarp(b);
    Values values;
    for (int64_t i = first; i < first + inFlight; ++i)
      values.push_back(kernel.loadShared(
          rawType(b, kChunkBytes),
          source + (i * plan.rowPitchBytes - plan.skewBytes(row + i))));
    for (int64_t i = first; i < first + inFlight; ++i) {
      int64_t skew = plan.skewBytes(row + i);
      ViewAccess::Part line = access.locate(GemmM, results.firstRow, row + i,
                                            kernel.schedule.tileM);
      memory.storeIf(line.valid & atMost(skew, before) &
                         atMost(kSectorBytes - skew, after),
                     values[i - first],
                     line.offset + ByteOffset{run.offsetBytes + place, -skew});
    }
  }
}

/// A lane has a piece of the run's first 32 bytes or of its last, and stores it
/// for the rows in which its sector is not whole. So one store has all that a
/// row writes of such a sector.
void SectorStore::storeEnds(int64_t row, const Run &run) const {
  int64_t pieces = kSectorBytes / plan.pieceBytes,
          abreast = kLanes / 2 / pieces;
  Int own = kernel.lane / (2 * pieces),
      place = select(equal(kernel.lane / pieces % 2, 0), run.begin,
                     run.end - kSectorBytes) +
              kernel.lane % pieces * plan.pieceBytes,
      before = place - run.begin, after = run.end - place;
  Values values;
  for (int64_t i = 0; i < kAtOnce; i += abreast)
    values.push_back(kernel.loadShared(rawType(b, plan.pieceBytes),
                                       rows + own * plan.rowPitchBytes + place +
                                           i * plan.rowPitchBytes));
  GlobalMemory memory(access, /*written=*/true);
  Bool inRun = atMost(0, before) & less(0, after);
  for (int64_t i = 0; i < kAtOnce; i += abreast) {
    Int inSector = (place + plan.skewBytes(own) + plan.skewBytes(row + i)) &
                   (kSectorBytes - 1);
    ViewAccess::Part line = access.locate(GemmM, results.firstRow + own,
                                          row + i, kernel.schedule.tileM);
    memory.storeIf(
        line.valid & inRun &
            (less(before, inSector) | less(inSector, kSectorBytes - after)),
        values[i / abreast], line.offset + ByteOffset{run.offsetBytes + place});
  }
}

void SectorStore::store(const ThreadSums &sums) {
  Int runs =
      plan.planes ? last.plane - first.plane + min(last.inPlaneBytes, 1) : 1;
  syncWarp(b);
  for (int64_t row : llvm::make_first_range(sums.values)) {
    stage(sums, row);
    syncWarp(b);
    for (int64_t i = 0; i * kChunkBytes < plan.sparePlace; i += kLanes)
      storeWhole(row, kernel.lane + i);
    forEach(b, 0, runs, 1, [&](Int number) { storeEnds(row, runOf(number)); });
    syncWarp(b);
  }
}

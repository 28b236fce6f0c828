//===- WavePlan.h - Which thread moves and holds what -----------*- C++ -*-===//
//
// The plan of a kernel whose threads copy the operands, and whose waves read
// them back into registers to multiply.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_WAVEPLAN_H
#define NN_MLIR_SCHEDULE_WAVEPLAN_H

#include "nn-mlir/Schedule/Halo.h"
#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/TapFan.h"
#include "nn-mlir/Target/Chip.h"

namespace nnmlir {

/// How the threads share the copy of one operand tile. A thread moves every
/// pairing of `rows` and `columns`, shifted by its own row and column.
struct CopyPlan {
  /// The elements of one load, which run along gemmK or along the rows.
  int64_t vector = 1;
  bool alongK = true;
  /// Consecutive columns that one write to shared memory takes.
  int64_t run = 1;
  /// Loads of one row that follow each other, because one instruction takes
  /// them all: it packs them into a word, or writes them.
  int64_t together = 1;
  /// A wave's loads go straight to shared memory, where its lanes fill
  /// consecutive bytes. So an address there is the whole wave's.
  bool byWave = false;
  /// Shared memory holds each column's rows together. So a write takes a whole
  /// load along the rows, or one element of a load along gemmK.
  bool byColumns = false;
  /// The threads form a grid over the tile.
  int64_t threadsDown = 1, threadsAcross = 1;
  /// The lengths of `rows` and `columns`.
  int64_t rowCount = 1, columnCount = 1;
  /// Tiles in a step: a filter has one for each tap of a halo.
  int64_t tiles = 1;
  BitMap rowOfThread, columnOfThread;
  /// 1 for the threads that write the two rows of a load in reverse order.
  BitMap reversalOfThread;
  std::vector<int64_t> rows, columns;
  /// With strips, a thread's columns are one strip. These stand for its load,
  /// and it is written for so many taps.
  std::vector<Strips::Load> stripLoads;
  int64_t stripTaps = 1;

  /// The row that each thread's first write goes to.
  BitMap writtenRowOfThread() const {
    BitMap rows = rowOfThread;
    for (size_t bit = 0; bit < reversalOfThread.images.size(); ++bit)
      rows.images[bit] ^= reversalOfThread.images[bit];
    return rows;
  }
  /// The threads whose writes fill a chunk. In a woven loop they share a wave,
  /// since no swizzle of whole chunks can spread narrow writes to one column.
  int64_t threadsPerChunk(int64_t bytes) const {
    return std::min(threadsAcross, kChunkBytes / (run * bytes));
  }
  int64_t rowsPerLoad() const { return alongK ? 1 : vector; }
  int64_t loadCount() const {
    return stripLoads.empty()
               ? tiles * rowCount * columnCount / vector
               : rowCount / rowsPerLoad() * std::ssize(stripLoads);
  }
  int64_t writeCount() const {
    return stripTaps * tiles * rowCount * columnCount /
           (!byColumns ? run
            : alongK   ? 1
                       : vector);
  }
};

/// One side of the tile: the rows of A, or those of B.
struct SidePlan {
  CopyPlan copy;
  /// The side is an odd number of panels of so many rows, a power of two.
  /// Threads and waves divide each panel alike, so a panel's number is only
  /// ever a constant, in the top bits of a row.
  int64_t panelRows = 0;
  /// Shared memory holds the rows in the order in which the instructions take
  /// them. This gives such a row's place in the tile, and is chosen so that a
  /// lane's sums are neighbours in the result.
  BitMap placeOfRow;
  /// The XOR of these is an element's byte offset in shared memory.
  BitMap offsetOfRow, offsetOfColumn;
  /// The same for where each lane of a wave reads.
  BitMap readOfLane;
  /// In a copy by columns, how many of a lane's rows one read takes.
  int64_t rowsPerRead = 0;
  /// Instructions side by side in one wave, and the first row of each.
  int64_t repeats = 1;
  std::vector<int64_t> repeatRows;
  /// The rows of the result that share each row of the instructions.
  int64_t phases = 1;
  /// What a copy moves of the tile, without any margin.
  int64_t loadedRows = 0;
  /// Of all the copy's tiles, with any margin.
  int64_t bytes = 0;
  /// As in WaveViews::Operand.
  int64_t sharedBounds = 0;
  double loadedShare = 1;
  std::optional<HaloOperand> halo;
  std::optional<Strips> strips;

  /// What a step loads from: with a halo or strips, a view that lacks the taps.
  const View &loadedView(const View &whole) const {
    return halo ? halo->view : strips ? strips->view : whole;
  }
  /// Whether a thread's strip is put together from parts of its loads.
  bool picksPixels() const { return strips && !strips->isPlain(); }
  /// Whether the taps read one tile, each from another row.
  bool hasMargin() const { return halo && halo->isImage; }
  /// The rows of shared memory between those that an instruction takes: a
  /// halo's stride.
  int64_t rowStep() const { return hasMargin() ? halo->copies : 1; }
  int64_t marginRows() const {
    return hasMargin() ? halo->margin * rowStep() : 0;
  }
  /// Where a tap's reads start in a tile with a margin.
  int64_t firstRow(int64_t tap) const {
    return halo->firstRow(tap) * rowStep() + halo->places[tap].copy;
  }
  /// Whether shared memory runs along the rows, and the reads transpose it.
  bool readsTranspose() const { return copy.byWave && !copy.alongK; }
};

struct WavePlan {
  SidePlan a, b;
  int64_t threads = 0;
  /// The order of k is free as long as A and B agree. So a lane reads
  /// `chunkBytes` of a row at once, and feeds several instructions from them.
  int64_t chunkBytes = 0;
  /// What the lanes together read of a row; a step has `slices` of these.
  int64_t sliceBytes = 0;
  int64_t slices = 0;
  /// The taps that have products, each in `slices` / `tapCount` slices.
  int64_t tapCount = 1;
  std::vector<int64_t> taps;
  /// The elements of one store.
  int64_t storeVector = 1;
  /// Read each slice while the one before it multiplies.
  bool readAhead = false;
  /// For a woven loop, the banks that its layouts must suit; otherwise null.
  const SharedBanks *banks = nullptr;
  int64_t sharedBytes = 0;
  /// An estimate of a thread's vector registers, and how many hold sums.
  int64_t registers = 0, sumRegisters = 0;
  /// Per wave and step, with the words that those reads give a lane.
  int64_t multiplies = 0, sharedReads = 0, sharedWords = 0;

  int64_t tapOf(int64_t slice) const { return taps[slice * tapCount / slices]; }
  /// What the loop walks of a reduction that has so many products.
  template <typename T>
  T walkedLength(const T &reduction) const {
    return a.strips ? a.strips->lengthen(reduction) : reduction;
  }
};

/// Whether the loop is woven: its instructions are put in order when they are
/// emitted, as TileToGPU/WovenLoop.cpp describes.
inline bool isWoven(const Chip &chip, const Instruction &instruction) {
  return chip.vendor == Vendor::Amd && instruction.usesMatrixCores();
}

/// The side of a simplified result along which stores should run.
AxisRole storeSide(const View &c);

/// All that a plan needs to know of the views, for any schedule with the same
/// `halo`, `phases`, `strip` and boxes for its `taps`.
struct WaveViews {
  struct Operand {
    bool alongK = true;
    /// The widest load along that side.
    int64_t vector = 1;
    /// Bounded dimensions whose index depends on both the row and the column.
    int64_t sharedBounds = 0;
    /// The share of the elements that lies within those.
    double loadedShare = 1;
    int64_t phases = 1;
    std::optional<HaloOperand> halo;
    std::optional<Strips> strips;
  };
  Operand a, b;
  int64_t elementBytes = 0;
  AxisRole storeSide = AxisRole::GemmN;
  int64_t storeVector = 1;
};

/// Takes simplified views.
Result<WaveViews> summarise(const View &a, const View &b, const View &c,
                            const Schedule &schedule);

/// Decides every number, and leaves the maps and lists empty: judging a
/// schedule needs none of them.
Result<WavePlan> planWaves(const WaveViews &views, const Schedule &schedule,
                           const Chip &chip, const Instruction &instruction);

/// Fills in the maps and lists.
void layOutWaves(WavePlan &plan, const WaveViews &views,
                 const Schedule &schedule, const Instruction &instruction);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_WAVEPLAN_H

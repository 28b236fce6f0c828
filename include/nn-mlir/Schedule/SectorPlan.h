//===- SectorPlan.h - Stores in whole sectors -------------------*- C++ -*-===//
//
// Memory takes two or three times as long for part of a 32-byte sector as for a
// whole one. With store=sectors, a warp lays out each row of its sums in shared
// memory as it lies in the result: without a halo's padding, and as far into a
// chunk of 16 bytes. Then only the two ends of a run are parts of sectors.
//
// A *plane* is as many of gemmN's axes as lie end to end, and a *run* is what
// a row has of one. A *place* counts bytes along the first row, from the start
// of its first sector. Another row starts further into a sector, by its skew.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_SECTORPLAN_H
#define NN_MLIR_SCHEDULE_SECTORPLAN_H

#include "nn-mlir/Schedule/View.h"
#include "nn-mlir/Support/Result.h"

namespace nnmlir {

struct SectorPlan {
  static constexpr int64_t kSectorBytes = 32;
  /// Those that a warp lays out at a time.
  static constexpr int64_t kRows = 8;

  /// The axes of a plane, innermost first, and the one that counts the planes.
  std::vector<size_t> planeAxes;
  std::optional<size_t> planes;
  /// In the result.
  int64_t planeBytes = 0, planeStrideBytes = 0, rowStrideBytes = 0;
  /// From the places of one plane to those of the next.
  int64_t planePitchBytes = 0;
  /// The mean count of a row's runs.
  double runs = 1;
  /// The sums that a lane writes together, and what a run's ends and skews are
  /// multiples of.
  int64_t vector = 1, pieceBytes = 0;

  /// A warp's buffer has a table, with the place of each vector in 16 bits, and
  /// then the rows. Sums that the result lacks go to the spare place.
  int64_t tableBytes = 0, rowPitchBytes = 0, sparePlace = 0, bufferBytes = 0;

  int64_t sectors() const { return ceilDiv(sparePlace, kSectorBytes); }
  template <typename T>
  T skewBytes(const T &row) const {
    return row * (rowStrideBytes % kSectorBytes) % kSectorBytes;
  }
};

/// Takes the simplified view of C, of which a warp has so many columns.
Result<SectorPlan> planSectors(const View &c, int64_t columns);

/// Whether some of a view's rows start within a sector, if they lie so many
/// elements apart.
inline bool startWithinSectors(const View &view, int64_t stride) {
  return stride % (SectorPlan::kSectorBytes / byteWidth(view.type)) != 0;
}

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_SECTORPLAN_H

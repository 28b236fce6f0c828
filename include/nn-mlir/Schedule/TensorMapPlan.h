//===- TensorMapPlan.h - Views as TMA descriptors ---------------*- C++ -*-===//

#ifndef NN_MLIR_SCHEDULE_TENSORMAPPLAN_H
#define NN_MLIR_SCHEDULE_TENSORMAPPLAN_H

#include "nn-mlir/Schedule/View.h"
#include "nn-mlir/Support/Result.h"

#include <optional>

namespace nnmlir {

struct TensorMapDim {
  /// Over the axes of the simplified view.
  ViewDim index;
  /// Im2col mode, spatial dimensions: the axis that walks the pixels, if any,
  /// and the least value of the rest of the index.
  std::optional<size_t> pixelAxis;
  int64_t lowerCorner = 0;
};

/// How NVIDIA's tensor memory accelerator moves boxes of a matrix. In shared
/// memory, a box is `rows` swizzled rows of `width` elements.
struct TensorMapPlan {
  /// The side along which a row runs, and the side that counts the rows.
  AxisRole inner = AxisRole::GemmK, outer = AxisRole::GemmM;
  int64_t width = 0, rows = 0;
  /// Im2col mode has the dimensions (channel, spatial..., image), and its rows
  /// wrap from one into the next. Tiled mode has the rows in dimension 1.
  bool im2col = false;
  /// The contiguous dimension first.
  std::vector<TensorMapDim> dims;
  /// Empty, or a box's extent along each, where its rows run through several.
  std::vector<int64_t> box;
  bool isSwizzled = true;
};

/// Coordinates are signed 32-bit integers, and boxes overshoot a little.
inline constexpr int64_t kMaxCoordinate = (int64_t{1} << 31) - 4096;
inline constexpr int64_t kMaxStrideBytes = int64_t{1} << 40;
inline constexpr int64_t kMaxBoxRows = 256;

/// The elements in a row of a box that wgmma transposes.
inline constexpr int64_t kWideBox = 64, kNarrowBox = 32;
/// For runs of a length that is padded to whole boxes. TMA takes longer over
/// narrow ones, so they must save a tenth.
inline int64_t boxWidthFor(int64_t run) {
  int64_t narrow = ceilDiv(run, kNarrowBox) * kNarrowBox,
          wide = ceilDiv(run, kWideBox) * kWideBox;
  return 10 * (wide - narrow) > narrow ? kNarrowBox : kWideBox;
}

/// Im2col corners lie in [-limit, limit), and offsets in [0, 2 * limit).
int64_t im2colCornerLimit(size_t spatialDims);

/// Plans boxes that start at multiples of their size in a simplified view; or,
/// if they `overlap`, at any row. Elements past the end of gemmK read as 0;
/// past the end of another side they may be anything.
Result<TensorMapPlan> planTensorMap(const View &view, AxisRole inner,
                                    AxisRole outer, int64_t width, int64_t rows,
                                    bool overlap = false);

struct BoxExtent {
  const ViewDim *dim;
  int64_t count;
};
/// Plans boxes that take so much of some dimensions of any view, and 1 of the
/// others. The first is a row, which starts at a multiple of its length.
Result<TensorMapPlan> planBoxMap(const View &view, AxisRole inner,
                                 AxisRole outer,
                                 const std::vector<BoxExtent> &box);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_TENSORMAPPLAN_H

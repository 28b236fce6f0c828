//===- View.h - A tensor seen through the axes of a GEMM --------*- C++ -*-===//
//
// A view gives each dimension of a tensor an index that is linear in the axes.
// Where an index falls outside its dimension, a read gives 0 and a write is
// dropped. The axes of one role flatten, the last fastest, into one side of a
// matrix.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_VIEW_H
#define NN_MLIR_SCHEDULE_VIEW_H

#include "nn-mlir/Support/ElementType.h"
#include "nn-mlir/Support/Integers.h"
#include "nn-mlir/Target/Chip.h"

#include <cstdint>
#include <string>
#include <vector>

namespace nnmlir {

/// An extent or stride: a constant times a product of run-time extents.
struct Size {
  Size(int64_t value = 1) : factor(value), typical(value) {}
  /// The run-time extent numbered `symbol`, which is below 64.
  static Size dynamic(int symbol, int64_t typical);

  bool isStatic() const { return symbols == 0; }
  /// The two may have no run-time extent in common.
  Size operator*(const Size &other) const;
  /// Equal at every launch.
  bool operator==(const Size &other) const {
    return factor == other.factor && symbols == other.symbols;
  }

  int64_t factor;
  /// One bit per run-time extent.
  uint64_t symbols = 0;
  /// The value to plan for; exact when static.
  int64_t typical;
};

enum class AxisRole : uint8_t { Batch, GemmM, GemmN, GemmK };

/// Of gemmM and gemmN.
inline AxisRole otherSide(AxisRole side) {
  return side == AxisRole::GemmM ? AxisRole::GemmN : AxisRole::GemmM;
}

struct Axis {
  std::string name;
  AxisRole role = AxisRole::Batch;
  Size extent;
  /// Flattening rounds the extent up to a multiple of this.
  int64_t granule = 1;
  /// Each batch visits a range of its own within the extent.
  bool clipped = false;
  /// After `simplify`, the position of the (innermost) axis that this one was.
  size_t origin = 0;
  /// A batch that `pin` has made of a side's pixels.
  bool pinned = false;

  /// The typical extent with its padding.
  int64_t paddedExtent() const {
    return ceilDiv(extent.typical, granule) * granule;
  }
  /// Whether flattening may add to it.
  bool isPadded() const {
    return clipped ? granule != 1 : extent.factor % granule != 0;
  }
  /// What the padded extent is a multiple of at every launch.
  int64_t knownMultiple() const;
};

struct ViewDim {
  Size extent;
  /// In elements.
  Size stride;
  /// The index is `offset` plus the sum of each axis times its coefficient.
  std::vector<int64_t> coefficients;
  int64_t offset = 0;
};

struct IndexRange {
  int64_t lowest = 0, highest = 0;
};

struct View {
  ElementType type = ElementType::F32;
  /// Of the element whose indices are all 0.
  int64_t alignmentBytes = 1;
  std::vector<Axis> axes;
  std::vector<ViewDim> dims;

  /// The positions in `axes` of one role's axes, outermost first.
  std::vector<size_t> axesOf(AxisRole role) const;
  /// Those of them whose extent is not 1.
  std::vector<size_t> movingAxesOf(AxisRole role) const;
  /// The typical length of one role's flattened axes, with their padding.
  int64_t flatExtent(AxisRole role) const;
  /// What that length is a multiple of at every launch.
  int64_t flatMultiple(AxisRole role) const;

  /// The typical range of a dimension's index.
  IndexRange range(const ViewDim &dim) const;
  /// Whether the index can fall outside the dimension at some launch.
  bool isBounded(const ViewDim &dim) const;
  /// Whether the dimension is exactly one axis: same index, same extent.
  bool isAxis(const ViewDim &dim) const;
  /// Whether an axis of `role` moves the dimension's index.
  bool involves(const ViewDim &dim, AxisRole role) const;
  /// Whether a pinned one does.
  bool isPinned(const ViewDim &dim) const;
  /// Whether an axis of `role` moves any dimension's.
  bool variesAlong(AxisRole role) const;
  /// Whether one axis does.
  bool movesWith(size_t axis) const;
  /// The dimension whose index an axis moves, or null for none or several.
  const ViewDim *soleDim(size_t axis) const;
  /// That dimension if its index is the axis, whatever their extents.
  const ViewDim *axisDim(size_t axis) const;

  /// The typical distance in elements between neighbours along an axis.
  int64_t typicalStride(size_t axis) const;
  /// The typical count of the tensor's elements.
  int64_t elementCount() const;
  /// A typical bound in bytes on the sum of any of an address's terms, also
  /// where the indices are out of bounds.
  int64_t reachBytes() const;
  bool isStatic() const;

  /// Fixes an axis at 0.
  void eraseAxis(size_t axis);
  /// Adds an axis at a place, which steps by 1 along `moved` if that is one of
  /// the dimensions, and along no other.
  void insertAxis(size_t place, Axis axis, const ViewDim *moved = nullptr);
  /// Undoes a merge: the last `count` values of an axis become a new one after
  /// it. Fails, with no change, unless `count` divides an axis that is a whole
  /// dimension.
  bool splitAxis(size_t axis, int64_t count);
};

/// The same matrix on as few axes as possible. Axes of extent 1 go; a dimension
/// that is never out of bounds becomes one dimension per axis, unless it ties
/// two sides of the matrix together; and axes that are contiguous merge.
View simplify(View view);

/// How many elements, at most 16 bytes, one aligned access can take along a
/// role of a simplified view, from any multiple of that count.
int64_t vectorWidth(const View &view, AxisRole role);

/// Whether neighbours along gemmK are evenly spaced, and equally valid,
/// throughout each step of so many.
bool hasEvenSteps(const View &view, int64_t step);

/// The typical distance in elements between neighbours along a role of a
/// simplified view, or INT64_MAX if it has one element.
int64_t innerStride(const View &view, AxisRole role);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_VIEW_H

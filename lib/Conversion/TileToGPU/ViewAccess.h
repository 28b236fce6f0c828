//===- ViewAccess.h - From matrix positions to addresses --------*- C++ -*-===//
//
// An address is a sum of a part for the batch, a part for the row and a part
// for the column, and so is each index that needs a bounds check. Callers
// compute a part where it varies least, and join the parts at the access.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_VIEWACCESS_H
#define NN_MLIR_CONVERSION_TILETOGPU_VIEWACCESS_H

#include "GpuKernel.h"

namespace nnmlir {

/// Divides by a value that stays the same for many divisions. LLVM turns a
/// constant divisor into a multiplication; this does so for one that is known
/// only at run time.
class Divisor {
public:
  Divisor(GpuKernel &kernel, const Int &divisor);
  /// Quotient and remainder.
  std::pair<Int, Int> divide(const Int &dividend) const;
  const Int &value() const { return divisor; }

private:
  Vendor vendor;
  Int divisor;
  /// floor((2^32 - 1) / divisor), as an i32; null to divide plainly.
  mlir::Value reciprocal;
};

/// An offset in bytes. Its constant is kept apart so that it can become an
/// instruction's immediate, rather than a register.
struct ByteOffset {
  Int variable;
  int64_t constant = 0;

  static ByteOffset of(const Int &bytes) {
    return bytes.constant() ? ByteOffset{0, *bytes.constant()}
                            : ByteOffset{bytes};
  }
  ByteOffset operator+(const ByteOffset &other) const {
    return {variable + other.variable, constant + other.constant};
  }
  Int total() const { return variable + constant; }
};

/// What the result of a tile.view says.
View viewOf(mlir::Value value);

class ViewAccess {
public:
  /// `view` is viewOf(value), simplified or not.
  ViewAccess(GpuKernel &kernel, mlir::Value value, const View &view);

  /// A value per axis of the view.
  using Coordinates = llvm::SmallVector<Int>;
  /// The batch's coordinates, and 0 for the other axes.
  const Coordinates &batch() const { return batchCoordinates; }
  /// Sets the coordinates of a role's axes from a flat position.
  void decode(AxisRole role, Int position, Coordinates &coordinates) const;
  /// The sum of those coordinates, each times its axis's weight.
  Int weigh(AxisRole role, Int position, const Coordinates &weights) const;
  /// The flat length of a role, with its padding.
  Int length(AxisRole role) const;
  Int extent(size_t axis) const { return extents[axis]; }
  Int size(const Size &size) const { return kernel.size(size, symbols); }
  static Int indexOf(const ViewDim &dim, const Coordinates &coordinates);

  /// What a position along one role adds to an access.
  struct Part {
    /// Never negative where valid, as buffer instructions demand.
    ByteOffset offset;
    Bool valid;
    /// Per dimension, for the checks that need both sides.
    llvm::SmallVector<Int> indices;
  };
  /// Locates `start + shift`. That lies in a tile of `tileExtent` that starts
  /// below the length, or with an extent of 0, anywhere. `run` divides the
  /// innermost axis, and `start % run + shift % run` is below it, so the shifts
  /// within a run can share their divisions.
  Part locate(AxisRole role, const Int &start, int64_t shift,
              int64_t tileExtent, int64_t run = 1) const;
  /// The same offset in fewer instructions, where no check needs the digits.
  Int offsetOf(AxisRole role, const Int &position) const;
  /// The checks that need both a row and a column.
  Bool meet(const Part &row, const Part &column) const;
  /// The batch's part, with all constants. Its offset may be negative.
  const Part &origin() const { return fixed; }

  /// The bytes between neighbours along gemmK, if the view hasEvenSteps.
  std::optional<Int> evenStepBytes(int64_t tileK) const;

  GpuKernel &kernel;
  const View &view;
  tile::ViewOp op;

private:
  int sidesOf(const ViewDim &dim) const;

  tile::Symbols symbols;
  Coordinates batchCoordinates;
  /// Per axis.
  llvm::SmallVector<Int> extents, starts, counts, strideBytes;
  llvm::SmallVector<Divisor> divisors;
  /// Per dimension.
  llvm::SmallVector<Int> dimExtents;
  Part fixed;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_VIEWACCESS_H

//===- ViewAccess.cpp - From matrix positions to addresses ----------------===//

#include "ViewAccess.h"
#include "Utils/Hardware.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

Divisor::Divisor(GpuKernel &kernel, const Int &value)
    : vendor(kernel.chip.vendor), divisor(max(value, 1)) {
  Emitter &b = kernel.b;
  if (!divisor.constant() && kernel.schedule.indexBits == 32)
    reciprocal =
        arith::DivUIOp::create(b, Int(-1).as(b, 32), divisor.as(b, 32));
}

std::pair<Int, Int> Divisor::divide(const Int &dividend) const {
  if (!reciprocal) {
    Int quotient = dividend / divisor;
    return {quotient, divisor.is(1) ? 0 : dividend - quotient * divisor};
  }
  // The reciprocal is short by at most 1, so the estimate is short by less than
  // dividend / 2^32 before it is rounded down: one correction is enough.
  Emitter &b = *divisor.emitter();
  Int estimate =
      fromInteger(b, multiplyHigh(b, vendor, dividend.as(b, 32), reciprocal));
  Int rest = dividend - estimate * divisor;
  Bool exact = within(rest, divisor);
  return {select(exact, estimate, estimate + 1),
          select(exact, rest, rest - divisor)};
}

View nnmlir::viewOf(Value value) {
  tile::Symbols symbols;
  return *tile::readView(value.getDefiningOp<tile::ViewOp>(), symbols);
}

ViewAccess::ViewAccess(GpuKernel &kernel, Value value, const View &view)
    : kernel(kernel), view(view), op(value.getDefiningOp<tile::ViewOp>()) {
  View original = *tile::readView(op, symbols);
  auto countBefore = [&](const Axis &axis, auto predicate) {
    return llvm::count_if(ArrayRef(original.axes).take_front(axis.origin),
                          predicate);
  };
  int64_t bytes = byteWidth(view.type);
  for (auto [i, axis] : llvm::enumerate(view.axes)) {
    Int extent = kernel.size(axis.extent, symbols), start, count = extent,
        coordinate;
    if (axis.clipped) {
      int64_t range = 2 * countBefore(axis, [](const Axis &other) {
                        return other.clipped;
                      });
      start = kernel.index(op.getRanges()[range]);
      count = kernel.index(op.getRanges()[range + 1]);
    }
    if (axis.role == Batch)
      coordinate = kernel.index(op.getBatch()[countBefore(
          axis, [](const Axis &other) { return other.role == Batch; })]);
    Int stride;
    for (const ViewDim &dim : view.dims)
      if (dim.coefficients[i] != 0)
        stride = stride + kernel.size(dim.stride, symbols) *
                              (dim.coefficients[i] * bytes);

    extents.push_back(extent);
    starts.push_back(start);
    counts.push_back(count);
    strideBytes.push_back(stride);
    divisors.emplace_back(kernel, ceilDiv(count, axis.granule) * axis.granule);
    batchCoordinates.push_back(coordinate);
    // An axis that runs backwards is addressed from its far end.
    if (axis.role != Batch && view.typicalStride(i) < 0)
      coordinate = extent - 1;
    fixed.offset.variable = fixed.offset.variable + coordinate * stride;
  }

  for (const ViewDim &dim : view.dims) {
    dimExtents.push_back(kernel.size(dim.extent, symbols));
    fixed.indices.push_back(indexOf(dim, batchCoordinates));
    if (dim.offset != 0)
      fixed.offset.variable =
          fixed.offset.variable +
          kernel.size(dim.stride, symbols) * (dim.offset * bytes);
    if (view.isBounded(dim) && sidesOf(dim) == 0)
      fixed.valid =
          fixed.valid & within(fixed.indices.back(), dimExtents.back());
  }
}

int ViewAccess::sidesOf(const ViewDim &dim) const {
  return view.involves(dim, GemmM) + view.involves(dim, GemmN) +
         view.involves(dim, GemmK);
}

Int ViewAccess::indexOf(const ViewDim &dim, const Coordinates &coordinates) {
  Int index;
  for (auto [coefficient, coordinate] :
       llvm::zip(dim.coefficients, coordinates))
    index = index + coordinate * coefficient;
  return index + dim.offset;
}

Int ViewAccess::length(AxisRole role) const {
  Int product = 1;
  for (size_t i : view.axesOf(role))
    product = product *
              (ceilDiv(counts[i], view.axes[i].granule) * view.axes[i].granule);
  return product;
}

void ViewAccess::decode(AxisRole role, Int position,
                        Coordinates &coordinates) const {
  std::vector<size_t> axes = view.axesOf(role);
  for (size_t i : llvm::reverse(axes)) {
    Int digit = position;
    if (i != axes.front())
      std::tie(position, digit) = divisors[i].divide(position);
    coordinates[i] = digit + starts[i];
  }
}

/// A digit is its own quotient less a multiple of the next axis's. Collecting
/// the terms by quotient needs no remainders, and drops each axis that only
/// continues the one inside it.
Int ViewAccess::weigh(AxisRole role, Int position,
                      const Coordinates &weights) const {
  std::vector<size_t> axes = view.axesOf(role);
  Int sum, continued;
  for (size_t i : llvm::reverse(axes)) {
    sum = sum + starts[i] * weights[i] + position * (weights[i] - continued);
    if (i == axes.front())
      break;
    continued = weights[i] * divisors[i].value();
    position = divisors[i].divide(position).first;
  }
  return sum;
}

ViewAccess::Part ViewAccess::locate(AxisRole role, const Int &start,
                                    int64_t shift, int64_t tileExtent,
                                    int64_t run) const {
  std::vector<size_t> axes = view.axesOf(role);
  int64_t rest = axes.size() > 1 ? shift % run : 0;
  Int position = start + (shift - rest);
  Coordinates coordinates(view.axes.size());
  decode(role, position, coordinates);
  Part part;
  if (tileExtent == 0 || view.flatMultiple(role) % tileExtent != 0)
    part.valid = within(position, length(role));
  for (size_t i : axes) {
    if (view.typicalStride(i) < 0)
      part.offset =
          part.offset +
          ByteOffset{(coordinates[i] - (extents[i] - 1)) * strideBytes[i]};
    else if (axes.size() == 1)
      part.offset = ByteOffset{(start + starts[i]) * strideBytes[i]} +
                    ByteOffset::of(strideBytes[i] * shift);
    else
      part.offset = part.offset + ByteOffset{coordinates[i] * strideBytes[i]};
    if (i == axes.back() && rest != 0) {
      part.offset = part.offset + ByteOffset::of(strideBytes[i] * rest);
      coordinates[i] = coordinates[i] + rest;
    }
    if (view.axes[i].granule != 1)
      part.valid = part.valid & within(coordinates[i] - starts[i], counts[i]);
  }

  part.indices.resize(view.dims.size());
  for (auto [i, dim] : llvm::enumerate(view.dims)) {
    if (!view.isBounded(dim) || !view.involves(dim, role))
      continue;
    // The batch's share goes with the side that changes less often.
    bool first =
        role == GemmM || (!view.involves(dim, GemmM) &&
                          (role == GemmN || !view.involves(dim, GemmN)));
    part.indices[i] = indexOf({.coefficients = dim.coefficients}, coordinates) +
                      (first ? fixed.indices[i] : 0);
    if (sidesOf(dim) == 1)
      part.valid = part.valid & within(part.indices[i], dimExtents[i]);
  }
  return part;
}

Int ViewAccess::offsetOf(AxisRole role, const Int &position) const {
  Int offset = weigh(role, position, strideBytes);
  for (size_t i : view.axesOf(role))
    if (view.typicalStride(i) < 0)
      offset = offset - (extents[i] - 1) * strideBytes[i];
  return offset;
}

Bool ViewAccess::meet(const Part &row, const Part &column) const {
  Bool valid;
  for (auto [i, dim] : llvm::enumerate(view.dims))
    if (view.isBounded(dim) && sidesOf(dim) > 1)
      valid = valid & within(row.indices[i] + column.indices[i], dimExtents[i]);
  return valid;
}

std::optional<Int> ViewAccess::evenStepBytes(int64_t tileK) const {
  if (!hasEvenSteps(view, tileK))
    return std::nullopt;
  return strideBytes[view.axesOf(GemmK).back()];
}

//===- PackedGroups.h - Several small products as one -----------*- C++ -*-===//
//
// A group of four channels fills a quarter of a matrix instruction's side. So
// neighbouring groups are laid along both of the product's short sides, and the
// matrix that spans those two becomes block-diagonal. That is only another
// view: off the diagonal, one of its indices is out of bounds, so a filter
// reads as 0 and a weight gradient is not written.
//
// Those zeros multiply the other groups' data, so a pack shares its NaNs and
// infinities, except in a weight gradient.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_PACKEDGROUPS_H
#define NN_MLIR_SCHEDULE_PACKEDGROUPS_H

#include "nn-mlir/Schedule/Gemm.h"

namespace nnmlir {

/// The extent of the first batch axis, or 1 if there is no static one.
int64_t countGroups(const Gemm &gemm);

/// Refuses a count that does not divide the groups, and a GEMM whose views
/// cannot express the diagonal.
Status checkPackable(const Gemm &gemm, int64_t count);

/// The same product with `count` groups in each batch. It must be packable.
Gemm packGroups(Gemm gemm, int64_t count);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_PACKEDGROUPS_H

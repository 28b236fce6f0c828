//===- Elementary.h - Elementary functions of an f32 ------------*- C++ -*-===//
//
// These need no library, and no branch, and so are the same on every chip. Each
// is within a few units in the last place, gives what C does for infinities and
// NaN, and may flush a subnormal result to 0.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_UTILS_ELEMENTARY_H
#define NN_MLIR_CONVERSION_UTILS_ELEMENTARY_H

#include "nn-mlir/Dialect/Utils/FloatExpr.h"

namespace nnmlir::elementary {

/// One of LLVM's intrinsics on floats. Upstream would turn the op of the same
/// name into a call of a vendor's library.
Float intrinsic(llvm::StringRef name, llvm::ArrayRef<Float> operands);

Float exp(const Float &x);
Float expm1(const Float &x);
Float log(const Float &x);
Float log2(const Float &x);
Float log1p(const Float &x);
Float tanh(const Float &x);
Float erf(const Float &x);
/// Each factor adds half a unit to the error.
Float power(const Float &x, int exponent);

/// These round as IEEE 754 does, but where the dividend is under 2^-100 or the
/// quotient subnormal, and then are off by two units at most. They take a
/// divisor that is at least 1, infinite or NaN; and one from 1 to 2^24.
Float divideByLarge(const Float &x, const Float &divisor);
Float divideByConstant(const Float &x, float divisor);

} // namespace nnmlir::elementary

#endif // NN_MLIR_CONVERSION_UTILS_ELEMENTARY_H

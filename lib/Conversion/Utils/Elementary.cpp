//===- Elementary.cpp - Elementary functions of an f32 --------------------===//

#include "Elementary.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace nnmlir;
using std::numbers::ln2, std::numbers::log2e;

/// The coefficients start with the constant one.
static Float polynomial(const Float &x, ArrayRef<double> coefficients) {
  Float sum = coefficients.back();
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, coefficient);
  return sum;
}

Float elementary::intrinsic(StringRef name, ArrayRef<Float> operands) {
  Emitter &b = *operands.front().emitter();
  return {b, LLVM::CallIntrinsicOp::create(b, b.getF32Type(),
                                           b.getStringAttr("llvm." + name),
                                           toValues(b, operands))
                 .getResult(0)};
}

/// e^x = 2^t e^r, where t is x / ln 2 rounded to f32, and r what that lost.
Float elementary::exp(const Float &x) {
  constexpr double kLn2Rest = ln2 - static_cast<float>(ln2);
  Float t = x * log2e;
  Float r = fma(t, -kLn2Rest, fma(t, -ln2, x));
  // Where 2^t is 0 or infinite, r may be anything.
  return fastExp2(t) * maxNum(minNum(1.0 + r, 2.0), 0.5);
}

Float elementary::expm1(const Float &x) {
  Float series =
      x * polynomial(x, {1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720,
                         1.0 / 5040, 1.0 / 40320, 1.0 / 362880});
  return choose(abs(x) < 0.7, series, exp(x) - 1.0);
}

/// With x = m 2^e and m in [2/3, 4/3), gives e perOctave + ln(m) perNeper.
/// ln(m) = 2 atanh(s), where s = (m - 1) / (m + 1) is at most 1/5.
static Float logarithm(const Float &x, double perOctave, double perNeper) {
  constexpr int64_t kTwoThirds = 0x3F2AAAAB, kExponentMask = 0xFF800000;
  Bool subnormal = x < 0x1p-126;
  Float normal = choose(subnormal, x * 0x1p24, x);
  Int octaves = (bitsOf(normal) - kTwoThirds) & kExponentMask;
  Float m = fromBits(bitsOf(normal) - octaves);
  Float e = fma(toFloat(octaves), 0x1p-23, choose(subnormal, -24.0, 0.0));
  Float s = (m - 1.0) * fastReciprocal(m + 1.0);
  Float ofM =
      s * polynomial(s * s, {2 * perNeper, 2 * perNeper / 3, 2 * perNeper / 5,
                             2 * perNeper / 7, 2 * perNeper / 9});
  return choose((0.0 < x) & (x < INFINITY), fma(e, perOctave, ofM),
                fastLog2(normal));
}

Float elementary::log(const Float &x) { return logarithm(x, ln2, 1); }
Float elementary::log2(const Float &x) { return logarithm(x, 1, log2e); }

/// What rounding 1 + x loses is put back, times the slope of ln there.
Float elementary::log1p(const Float &x) {
  Float sum = 1.0 + x, lost = x - (sum - 1.0);
  return log(sum) +
         choose((0.0 < sum) & (sum < 0x1p24), lost * fastReciprocal(sum), 0.0);
}

/// tanh x = u / (u + 2), where u = e^2x - 1. From 9 on, that rounds to 1.
Float elementary::tanh(const Float &x) {
  Float u = expm1(2.0 * abs(x));
  return intrinsic("copysign",
                   {choose(9.0 < abs(x), 1.0, u * fastReciprocal(u + 2.0)), x});
}

/// Minimax fits of erf(x) / x in x^2 up to 1, and of log2 erfc(x) from 1 to 4,
/// where erf rounds to 1. Each is within 4e-8 of erf.
Float elementary::erf(const Float &x) {
  Float small =
      x * polynomial(x * x, {1.12837913, -0.376123557, 0.112804116,
                             -0.0267177069, 0.00492478896, -0.000566015301});
  Float tail = fastExp2(polynomial(
      minNum(abs(x), 4.0), {-0.00385443472, -1.61212302, -0.944227869,
                            -0.127872146, 0.0213203419, -0.00165971118}));
  return choose(1.0 < abs(x), intrinsic("copysign", {1.0 - tail, x}), small);
}

Float elementary::power(const Float &x, int exponent) {
  if (exponent < 0)
    return power(1.0 / x, -exponent);
  Float product = exponent == 0 ? Float(1) : x;
  for (int factors = 1; factors < exponent; ++factors)
    product = product * x;
  return product;
}

/// Corrects a first quotient by its exact remainder, as Markstein does. That is
/// NaN only where the quotient is right already, and any number then leaves it.
static Float divideWith(const Float &x, const Float &divisor,
                        const Float &reciprocal) {
  Float quotient = x * reciprocal,
        excess = minNum(fma(divisor, quotient, -x), 0x1p127);
  return fma(-excess, reciprocal, quotient);
}

Float elementary::divideByLarge(const Float &x, const Float &divisor) {
  // The reciprocal of a quarter is never subnormal.
  Float quarter = divisor * 0.25, rough = fastReciprocal(quarter),
        error = minNum(fma(-quarter, rough, 1.0), 1.0);
  return divideWith(x * 0.25, quarter, fma(rough, error, rough));
}

Float elementary::divideByConstant(const Float &x, float divisor) {
  return divideWith(x, divisor, 1.0F / divisor);
}

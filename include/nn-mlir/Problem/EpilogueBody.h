//===- EpilogueBody.h - An elementwise function -----------------*- C++ -*-===//
//
// What an epilogue computes for one element, as plain values: a list of MLIR's
// `arith` and `math` ops. The parsers, the cache key, the reference and the
// kernels all work from this form.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_PROBLEM_EPILOGUEBODY_H
#define NN_MLIR_PROBLEM_EPILOGUEBODY_H

#include "nn-mlir/Support/ElementType.h"
#include "nn-mlir/Support/Result.h"

#include <span>
#include <vector>

namespace nnmlir {

enum class ScalarType : uint8_t { I1, I8, I16, I32, I64, F16, BF16, F32 };

/// MLIR's spelling.
std::string_view toString(ScalarType type);
std::optional<ScalarType> parseScalarType(std::string_view name);
int bitWidth(ScalarType type);
inline bool isInteger(ScalarType type) { return type <= ScalarType::I64; }
/// Empty for an 8-bit float, and for i1.
std::optional<ScalarType> toScalarType(ElementType type);
std::optional<ElementType> toElementType(ScalarType type);

struct ScalarOp {
  static constexpr std::string_view kConstant = "arith.constant";

  /// "arith.addf", "math.erf".
  std::string name;
  /// Of its one result.
  ScalarType type = ScalarType::F32;
  /// Numbers of earlier values.
  std::vector<int32_t> operands;
  /// A comparison's predicate, as MLIR numbers them; an integer constant,
  /// sign-extended; or the bits of a float constant as a double.
  int64_t immediate = 0;

  double floatConstant() const;
  bool operator==(const ScalarOp &) const = default;
};

/// The values are numbered from 0: the arguments, then the ops' results.
struct EpilogueBody {
  static constexpr size_t kMaxTensors = 8, kMaxOps = 128;

  /// The sum, then an element of each of the epilogue's tensors.
  std::vector<ScalarType> arguments;
  std::vector<ScalarOp> ops;
  /// The number of the value that is stored.
  int32_t result = 0;

  /// True where there is no epilogue.
  bool empty() const { return arguments.empty(); }
  ScalarType typeOf(int32_t value) const;
  /// Null for an argument.
  const ScalarOp *definitionOf(int32_t value) const;

  /// These add an op, and return the number of its result.
  int32_t add(std::string name, ScalarType type, std::vector<int32_t> operands,
              int64_t immediate = 0);
  int32_t addConstant(ScalarType type, double value);

  bool operator==(const EpilogueBody &) const = default;
};

/// The names of the ops that a body may hold.
std::vector<std::string_view> scalarOpNames();

/// The exponent of a math.powf or math.fpowi, if it is a constant whole number
/// so small that multiplying is accurate.
std::optional<int> smallExponent(const EpilogueBody &body, const ScalarOp &op);

/// The divisions, and the functions that are not exact.
int64_t countSlowOps(const EpilogueBody &body);

/// The first op that takes a vendor's math library to compute, or null.
const ScalarOp *findLibraryOp(const EpilogueBody &body);

/// Checks a body that takes a `sum` and elements of `tensors`. It must give a
/// `result`, or an f32 to round to a result that is a float.
Status validate(const EpilogueBody &body, ElementType sum,
                std::span<const ElementType> tensors, ElementType result);

} // namespace nnmlir

#endif // NN_MLIR_PROBLEM_EPILOGUEBODY_H

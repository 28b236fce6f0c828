//===- EpilogueBody.cpp - An elementwise function -------------------------===//

#include "nn-mlir/Problem/EpilogueBody.h"

#include "nn-mlir/Problem/Text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

using namespace nnmlir;

/// In the order of ScalarType.
static constexpr std::array<std::pair<std::string_view, int>, 8> kTypes = {
    {{"i1", 1},
     {"i8", 8},
     {"i16", 16},
     {"i32", 32},
     {"i64", 64},
     {"f16", 16},
     {"bf16", 16},
     {"f32", 32}}};

namespace {
/// Ops of one signature, which has a letter for the result and then for each
/// operand: `f` for a float, `i` for an integer and `b` for an i1; `=` for the
/// type before it; `*` for any; `<` or `>` for one of the same kind as the one
/// before, but narrower or wider.
struct Family {
  std::string_view signature, names;
  bool needsLibrary = false;
};
} // namespace

static constexpr Family kFamilies[] = {
    {"*", "arith.constant"},
    {"f=", "arith.negf math.absf math.ceil math.floor math.round "
           "math.roundeven math.trunc math.sqrt math.rsqrt math.exp math.exp2 "
           "math.expm1 math.log math.log2 math.log10 math.log1p math.tanh "
           "math.erf"},
    {"f=",
     "math.erfc math.cbrt math.sin math.cos math.tan math.asin math.acos "
     "math.atan math.sinh math.cosh",
     true},
    {"f==", "arith.addf arith.subf arith.mulf arith.divf arith.maximumf "
            "arith.minimumf arith.maxnumf arith.minnumf math.copysign"},
    {"f==", "arith.remf math.atan2 math.powf", true},
    {"f=i", "math.fpowi", true},
    {"f===", "math.fma math.clampf"},
    {"bf", "math.isnan math.isinf math.isfinite"},
    {"bf=", "arith.cmpf"},
    {"i=", "math.absi"},
    {"i==", "arith.addi arith.subi arith.muli arith.divsi arith.divui "
            "arith.remsi arith.remui arith.andi arith.ori arith.xori "
            "arith.shli arith.shrsi arith.shrui arith.maxsi arith.minsi "
            "arith.maxui arith.minui"},
    {"bi=", "arith.cmpi"},
    {"*b*=", "arith.select"},
    {"f<", "arith.extf"},
    {"f>", "arith.truncf"},
    {"i<", "arith.extsi arith.extui"},
    {"i>", "arith.trunci"},
    {"fi", "arith.sitofp arith.uitofp"},
    {"if", "arith.fptosi arith.fptoui"},
};

static const Family *familyOf(std::string_view name) {
  for (const Family &family : kFamilies)
    if (std::ranges::count(split(family.names, ' '), name) != 0)
      return &family;
  return nullptr;
}

std::vector<std::string_view> nnmlir::scalarOpNames() {
  std::vector<std::string_view> names;
  for (const Family &family : kFamilies)
    std::ranges::copy(split(family.names, ' '), std::back_inserter(names));
  return names;
}

std::string_view nnmlir::toString(ScalarType type) {
  return kTypes[static_cast<size_t>(type)].first;
}

int nnmlir::bitWidth(ScalarType type) {
  return kTypes[static_cast<size_t>(type)].second;
}

std::optional<ScalarType> nnmlir::parseScalarType(std::string_view name) {
  for (size_t i = 0; i < kTypes.size(); ++i)
    if (kTypes[i].first == name)
      return static_cast<ScalarType>(i);
  return std::nullopt;
}

std::optional<ScalarType> nnmlir::toScalarType(ElementType type) {
  return parseScalarType(toString(type));
}

std::optional<ElementType> nnmlir::toElementType(ScalarType type) {
  return parseElementType(toString(type));
}

double ScalarOp::floatConstant() const {
  return std::bit_cast<double>(immediate);
}

const ScalarOp *EpilogueBody::definitionOf(int32_t value) const {
  return value < std::ssize(arguments) ? nullptr
                                       : &ops[value - arguments.size()];
}

ScalarType EpilogueBody::typeOf(int32_t value) const {
  const ScalarOp *op = definitionOf(value);
  return op ? op->type : arguments[value];
}

int32_t EpilogueBody::add(std::string name, ScalarType type,
                          std::vector<int32_t> operands, int64_t immediate) {
  ops.push_back({std::move(name), type, std::move(operands), immediate});
  return static_cast<int32_t>(arguments.size() + ops.size() - 1);
}

int32_t EpilogueBody::addConstant(ScalarType type, double value) {
  return add(std::string(ScalarOp::kConstant), type, {},
             isInteger(type) ? static_cast<int64_t>(value)
                             : std::bit_cast<int64_t>(value));
}

std::optional<int> nnmlir::smallExponent(const EpilogueBody &body,
                                         const ScalarOp &op) {
  constexpr double kLargest = 8;
  if (op.name != "math.powf" && op.name != "math.fpowi")
    return std::nullopt;
  const ScalarOp *given = body.definitionOf(op.operands[1]);
  if (!given || given->name != ScalarOp::kConstant)
    return std::nullopt;
  double exponent = isInteger(given->type)
                        ? static_cast<double>(given->immediate)
                        : given->floatConstant();
  if (exponent != std::trunc(exponent) || std::fabs(exponent) > kLargest)
    return std::nullopt;
  return static_cast<int>(exponent);
}

int64_t nnmlir::countSlowOps(const EpilogueBody &body) {
  static constexpr std::string_view kSlow =
      "arith.divf math.sqrt math.rsqrt math.exp math.expm1 math.log math.log2 "
      "math.log10 math.log1p math.tanh math.erf";
  return std::ranges::count_if(body.ops, [&](const ScalarOp &op) {
    return std::ranges::count(split(kSlow, ' '), op.name) != 0 ||
           (familyOf(op.name)->needsLibrary && !smallExponent(body, op));
  });
}

const ScalarOp *nnmlir::findLibraryOp(const EpilogueBody &body) {
  for (const ScalarOp &op : body.ops)
    if (familyOf(op.name)->needsLibrary && !smallExponent(body, op))
      return &op;
  return nullptr;
}

static bool fits(char letter, ScalarType type, ScalarType before) {
  bool sameKind = isInteger(type) == isInteger(before);
  switch (letter) {
  case 'f':
    return !isInteger(type);
  case 'i':
    return isInteger(type);
  case 'b':
    return type == ScalarType::I1;
  case '=':
    return type == before;
  case '<':
    return sameKind && bitWidth(type) < bitWidth(before);
  case '>':
    return sameKind && bitWidth(type) > bitWidth(before);
  default:
    return true;
  }
}

/// `number` is that of the op's result.
static Status checkOp(const EpilogueBody &body, const ScalarOp &op,
                      int64_t number) {
  const Family *family = familyOf(op.name);
  if (!family)
    return refused("an epilogue cannot hold ", quote(op.name));
  std::string_view signature = family->signature;
  bool sound = op.operands.size() + 1 == signature.size() &&
               fits(signature[0], op.type, op.type);
  ScalarType before = op.type;
  for (size_t i = 0; sound && i < op.operands.size(); ++i) {
    if (op.operands[i] < 0 || op.operands[i] >= number)
      return refused("expected the epilogue's ", op.name,
                     " to take earlier values");
    ScalarType type = body.typeOf(op.operands[i]);
    sound = fits(signature[i + 1], type, std::exchange(before, type));
  }
  if (!sound || (op.name == "arith.select" && before != op.type))
    return refused("the epilogue's ", op.name, " cannot give ",
                   toString(op.type), " from its operands");
  int64_t predicates = op.name == "arith.cmpf"   ? 16
                       : op.name == "arith.cmpi" ? 10
                                                 : 1;
  if (op.name != ScalarOp::kConstant &&
      (op.immediate < 0 || op.immediate >= predicates))
    return refused("the epilogue's ", op.name, " has no predicate ",
                   op.immediate);
  return {};
}

Status nnmlir::validate(const EpilogueBody &body, ElementType sum,
                        std::span<const ElementType> tensors,
                        ElementType result) {
  if (tensors.size() > EpilogueBody::kMaxTensors ||
      body.ops.size() > EpilogueBody::kMaxOps)
    return refused("expected an epilogue of at most ",
                   EpilogueBody::kMaxTensors, " tensors and ",
                   EpilogueBody::kMaxOps, " ops");
  std::vector<std::string_view> wanted = {toString(sum)}, taken;
  std::vector<ElementType> stored(tensors.begin(), tensors.end());
  stored.push_back(result);
  for (ElementType type : stored)
    if (!toScalarType(type) || type == ElementType::I16 ||
        type == ElementType::I64)
      return refused("expected the tensors and the result of an epilogue to "
                     "be f32, f16, bf16, i32 or i8, but got ",
                     toString(type));
  for (ElementType type : tensors)
    wanted.push_back(toString(type));
  for (ScalarType type : body.arguments)
    taken.push_back(toString(type));
  if (taken != wanted)
    return refused("expected the epilogue to take the sum and an element of "
                   "each of its tensors (",
                   join(wanted, ", "), "), but it takes (", join(taken, ", "),
                   ")");

  int64_t values = std::ssize(body.arguments);
  for (const ScalarOp &op : body.ops)
    NN_TRY(checkOp(body, op, values++));
  if (body.result < 0 || body.result >= values)
    return refused("expected the epilogue to yield one of its values");
  ScalarType yielded = body.typeOf(body.result);
  bool rounds = result == ElementType::F16 || result == ElementType::BF16;
  if (yielded != toScalarType(result) &&
      !(rounds && yielded == ScalarType::F32))
    return refused("expected the epilogue to yield ", rounds ? "f32 or " : "",
                   toString(result), ", but got ", toString(yielded));
  return {};
}

//===- Epilogue.cpp - From a thread's sums to its results -----------------===//

#include "Epilogue.h"
#include "Utils/Elementary.h"
#include "nn-mlir/Dialect/Utils/Epilogues.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <numbers>

using namespace mlir;
using namespace nnmlir;
using elementary::intrinsic;

static constexpr std::array kSides = {AxisRole::GemmM, AxisRole::GemmN};

Value nnmlir::unpackElement(Emitter &b, ValueRange words, int64_t index,
                            Type type) {
  // A bf16 is the upper half of an f32. As a conversion, ptxas would move an
  // upper half down before it moves it up.
  if (type.isBF16()) {
    Int word(b, words[index / 2]);
    return arith::BitcastOp::create(
        b, b.getF32Type(),
        (index % 2 == 0 ? word << 16 : word & -0x10000).as(b, 32));
  }
  int64_t bytes = bytesOf(type);
  Value element = fromWords(
      b, join(b, Piece{words, index * bytes, /*isTop=*/true}, bytes), type);
  if (type.isInteger() || type.isF32())
    return element;
  return arith::ExtFOp::create(b, b.getF32Type(), element);
}

Result<size_t> nnmlir::findFetched(ValueRange views, Value result) {
  return fetchedOperand(llvm::map_to_vector<2>(views, viewOf), viewOf(result));
}

namespace {
/// An op from floats to a float that LLVM is not to take as it is.
struct Expansion {
  StringLiteral name;
  Float (*expand)(ArrayRef<Float>);
};
} // namespace

#define NN_EXPAND(name, value)                                                 \
  {name, [](ArrayRef<Float> x) -> Float { return value; }}

static constexpr Expansion kExpansions[] = {
    NN_EXPAND("arith.extf", x[0]),
    NN_EXPAND("arith.truncf", x[0]),
    NN_EXPAND("arith.maxnumf", maxNum(x[0], x[1])),
    NN_EXPAND("arith.minnumf", minNum(x[0], x[1])),
    NN_EXPAND("arith.maximumf", intrinsic("maximum", x)),
    NN_EXPAND("arith.minimumf", intrinsic("minimum", x)),
    NN_EXPAND("math.clampf",
              intrinsic("maximum", {intrinsic("minimum", {x[0], x[2]}), x[1]})),
    NN_EXPAND("math.absf", abs(x[0])),
    NN_EXPAND("math.copysign", intrinsic("copysign", x)),
    NN_EXPAND("math.fma", fma(x[0], x[1], x[2])),
    NN_EXPAND("math.ceil", intrinsic("ceil", x)),
    NN_EXPAND("math.floor", intrinsic("floor", x)),
    NN_EXPAND("math.round", intrinsic("round", x)),
    NN_EXPAND("math.roundeven", roundEven(x[0])),
    NN_EXPAND("math.trunc", intrinsic("trunc", x)),
    NN_EXPAND("math.sqrt", intrinsic("sqrt", x)),
    NN_EXPAND("math.rsqrt", 1.0 / intrinsic("sqrt", x)),
    NN_EXPAND("math.exp", elementary::exp(x[0])),
    NN_EXPAND("math.exp2", fastExp2(x[0])),
    NN_EXPAND("math.expm1", elementary::expm1(x[0])),
    NN_EXPAND("math.log", elementary::log(x[0])),
    NN_EXPAND("math.log2", elementary::log2(x[0])),
    NN_EXPAND("math.log10", elementary::log(x[0]) * std::numbers::log10e),
    NN_EXPAND("math.log1p", elementary::log1p(x[0])),
    NN_EXPAND("math.tanh", elementary::tanh(x[0])),
    NN_EXPAND("math.erf", elementary::erf(x[0])),
};

#undef NN_EXPAND

/// The v of a body that gives maximumf(v, 0).
static std::optional<int32_t> operandOfLastRelu(const EpilogueBody &body) {
  const ScalarOp *last =
      body.empty() ? nullptr : body.definitionOf(body.result);
  if (!last || last->name != "arith.maximumf")
    return std::nullopt;
  for (size_t side : {0, 1})
    if (const ScalarOp *bound = body.definitionOf(last->operands[side]);
        bound && bound->name == ScalarOp::kConstant && bound->immediate == 0)
      return last->operands[1 - side];
  return std::nullopt;
}

/// What a float value of a body is no less than, unless it is NaN.
static double lowerBound(const EpilogueBody &body, int32_t value) {
  std::vector<double> bounds(body.arguments.size(), -INFINITY);
  for (const ScalarOp &op : body.ops) {
    double bound = -INFINITY;
    if (op.name == ScalarOp::kConstant && !isInteger(op.type))
      bound = op.floatConstant();
    else if (op.name == "math.exp" || op.name == "math.exp2" ||
             op.name == "math.absf")
      bound = 0;
    else if (op.name == "arith.addf" &&
             std::min(bounds[op.operands[0]], bounds[op.operands[1]]) >= 0)
      bound = std::max(bounds[op.operands[0]], bounds[op.operands[1]]);
    bounds.push_back(bound);
  }
  return bounds[value];
}

/// NVIDIA's division branches to a routine for extreme operands, so ptxas
/// finishes each before it starts the next. Activations need no such routine.
static std::optional<Float> divideStraight(const EpilogueBody &body,
                                           const ScalarOp &op,
                                           ArrayRef<Float> operands) {
  double least = lowerBound(body, op.operands[1]);
  if (!(least >= 1))
    return std::nullopt;
  if (body.definitionOf(op.operands[1])->name == ScalarOp::kConstant &&
      least <= 0x1p24)
    return elementary::divideByConstant(operands[0], static_cast<float>(least));
  return elementary::divideByLarge(operands[0], operands[1]);
}

ThreadEpilogue::ThreadEpilogue(GpuKernel &kernel, Operation *op,
                               Type resultType)
    : b(kernel.b), vendor(kernel.chip.vendor), resultType(resultType),
      body(*readEpilogue(op)) {
  if (std::optional<int32_t> operand = operandOfLastRelu(body);
      operand && vendor == Vendor::Nvidia && bytesOf(resultType) == 2) {
    body.result = *operand;
    roundsWithRelu = true;
  }
}

Value ThreadEpilogue::compute(const ScalarOp &op, ValueRange operands) const {
  if (const Expansion *row = llvm::find_if(
          kExpansions,
          [&](const Expansion &other) { return other.name == op.name; });
      row != std::end(kExpansions))
    return row->expand(toFloats(b, operands)).value(b);
  if (std::optional<int> exponent = smallExponent(body, op))
    return elementary::power({b, operands[0]}, *exponent).value(b);
  if (op.name == "arith.divf" && vendor == Vendor::Nvidia)
    if (std::optional<Float> quotient =
            divideStraight(body, op, toFloats(b, operands)))
      return quotient->value(b);
  if (op.name == "math.fpowi")
    return createScalarOp(
        b, {"math.powf"},
        {operands[0], arith::SIToFPOp::create(b, b.getF32Type(), operands[1])});
  if (op.name == "math.absi")
    return LLVM::AbsOp::create(b, operands[0].getType(), operands[0],
                               /*is_int_min_poison=*/false);
  if (op.name.starts_with("math.is")) {
    Float size = abs(Float(b, operands[0]));
    return (op.name == "math.isnan"   ? !(-1.0 < size)
            : op.name == "math.isinf" ? size == INFINITY
                                      : size < INFINITY)
        .value(b);
  }
  // An element out of bounds reads as 0. Were it a divisor, LLVM could conclude
  // that it is in bounds.
  if (isInteger(op.type) &&
      (op.name.starts_with("arith.div") || op.name.starts_with("arith.rem"))) {
    auto constant = [&](int64_t value) {
      return createScalarOp(
          b, {std::string(ScalarOp::kConstant), op.type, {}, value}, {});
    };
    Value isZero = arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                                         operands[1], constant(0));
    return createScalarOp(
        b, op,
        {operands[0],
         arith::SelectOp::create(b, isZero, constant(1), operands[1])});
  }
  ScalarOp widened = op;
  if (!isInteger(op.type))
    widened.type = ScalarType::F32;
  return createScalarOp(b, widened, operands);
}

Value ThreadEpilogue::apply(Value sum, ValueRange elements) const {
  Values values = {sum};
  llvm::append_range(values, elements);
  Value result = values[std::min<size_t>(body.result, elements.size())];
  for (const ScalarOp &op : body.ops) {
    Value value =
        compute(op, llvm::map_to_vector(op.operands, [&](int32_t number) {
                  return values[number];
                }));
    if (std::ssize(values) == body.result)
      result = value;
    if (!isInteger(op.type) && op.type != ScalarType::F32) {
      value = arith::TruncFOp::create(b, toMlirType(b.getContext(), op.type),
                                      value);
      value = arith::ExtFOp::create(b, b.getF32Type(), value);
    }
    values.push_back(value);
  }
  return result;
}

/// PTX's cvt.relu keeps a NaN, as maximumf does.
Value ThreadEpilogue::packWithRelu(ValueRange results) const {
  Type pair = VectorType::get({2}, resultType);
  auto round = [&]<typename Op>(Value low, Value high) -> Value {
    return Op::create(b, pair, high, low, /*random_bits=*/Value(),
                      NVVM::FPRoundingMode::RN, NVVM::SaturationMode::NONE,
                      /*relu=*/true);
  };
  Values words;
  for (size_t i = 0; i < results.size(); i += 2) {
    Value low = results[i], high = results[std::min(i + 1, results.size() - 1)];
    llvm::append_range(
        words,
        toWords(
            b,
            resultType.isF16()
                ? round.operator()<NVVM::ConvertF32x2ToF16x2Op>(low, high)
                : round.operator()<NVVM::ConvertF32x2ToBF16x2Op>(low, high)));
  }
  return fromWords(b, words, rawType(b, 2 * std::ssize(results)));
}

Value ThreadEpilogue::pack(ValueRange results) const {
  if (roundsWithRelu)
    return packWithRelu(results);
  if (!resultType.isInteger(8))
    return roundAndPack(b, results, resultType);
  Values words = llvm::map_to_vector(
      results, [&](Value result) { return toWords(b, result)[0]; });
  SmallVector<Piece> pieces;
  for (int64_t i = 0; i < std::ssize(words); ++i)
    pieces.push_back({words, 4 * i, /*isTop=*/true});
  return fromWords(b, join(b, pieces, 1), rawType(b, std::ssize(pieces)));
}

FusedOperand::FusedOperand(GpuKernel &kernel, Value value, const Start &row,
                           const Start &column, AxisRole side, int64_t vector)
    : type(cast<tile::ViewType>(value.getType()).getElementType()),
      view(simplify(viewOf(value))), access(kernel, value, view),
      memory(access, /*written=*/false), starts{row, column}, side(side),
      width(std::min(vector, vectorWidth(view, side))) {}

std::pair<FusedOperand::Position, int64_t>
FusedOperand::startOfLoad(Position position) const {
  for (auto [role, coordinate] : llvm::zip(kSides, position))
    if (!varies(role))
      coordinate = 0;
  int64_t &along = position[side == AxisRole::GemmN], place = along % width;
  along -= place;
  return {position, place};
}

int64_t FusedOperand::registersFor(int64_t count) const {
  return ceilDiv(count, width) * ceilDiv(width * bytesOf(type), 4);
}

int64_t FusedOperand::request(int64_t row, int64_t column) {
  Position start = startOfLoad({row, column}).first;
  Values &loaded = words[start];
  if (!loaded.empty())
    return 0;
  for (auto [i, role] : llvm::enumerate(kSides))
    if (auto [part, isNew] = parts[i].try_emplace(start[i]);
        isNew && varies(role))
      part->second = access.locate(role, starts[i].position, start[i],
                                   starts[i].tileExtent);
  const ViewAccess::Part &down = parts[0][start[0]],
                         &across = parts[1][start[1]];
  loaded = toWords(
      access.kernel.b,
      memory.load(width * bytesOf(type),
                  {down.offset + across.offset,
                   down.valid & across.valid & access.meet(down, across)}));
  return std::ssize(loaded);
}

std::pair<ValueRange, int64_t> FusedOperand::loaded(int64_t row,
                                                    int64_t column) {
  request(row, column);
  auto [start, place] = startOfLoad({row, column});
  return {words[start], place};
}

Value FusedOperand::element(int64_t row, int64_t column) {
  auto [source, place] = loaded(row, column);
  return unpackElement(access.kernel.b, source, place, type);
}

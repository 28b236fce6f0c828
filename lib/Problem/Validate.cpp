//===- Validate.cpp - Which convolutions are possible ---------------------===//
//
// The checks run in an order in which each may rely on those before it: single
// numbers first, so that their products can be formed without overflow.
//
//===----------------------------------------------------------------------===//

#include "nn-mlir/Problem/ConvProblem.h"

#include <algorithm>
#include <bit>

using namespace nnmlir;

/// Stops at INT64_MAX. Both factors are non-negative.
static int64_t saturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

static int64_t saturatingAdd(int64_t a, int64_t b) {
  return a > INT64_MAX - b ? INT64_MAX : a + b;
}

static Status checkRange(std::string_view what, int64_t value, int64_t least) {
  if (value < least)
    return refused("expected ", what, " (", value, ") to be at least ", least);
  if (value > kMaxExtent)
    return refused("expected ", what, " (", value, ") to be at most 2^",
                   std::countr_zero(uint64_t{kMaxExtent}));
  return {};
}

static Status checkChannels(const ConvProblem &problem) {
  NN_TRY(checkRange("groups", problem.groups, 1));
  for (auto [what, channels] :
       {std::pair{"input channels", problem.inChannels},
        std::pair{"output channels", problem.outChannels}}) {
    NN_TRY(checkRange(what, channels, 1));
    if (channels % problem.groups != 0)
      return refused("expected ", what, " (", channels,
                     ") to be a multiple of groups (", problem.groups, ")");
  }
  return {};
}

static Status checkAxis(const SpatialAxis &axis, const std::string &name) {
  NN_TRY(checkRange("input " + name, axis.input, 1));
  NN_TRY(checkRange("filter " + name, axis.filter, 1));
  NN_TRY(checkRange(name + " stride", axis.stride, 1));
  NN_TRY(checkRange(name + " dilation", axis.dilation, 1));
  NN_TRY(checkRange(name + " padding", axis.padStart, 0));
  NN_TRY(checkRange(name + " end padding", axis.padEnd, -kMaxExtent));
  if (axis.output() < 1)
    return refused("expected the filter ", name, " (", axis.filter,
                   ", with dilation ", axis.dilation,
                   ") to fit in the padded input ", name, " (",
                   axis.input + axis.padStart + axis.padEnd, ")");
  return checkRange("output " + name, axis.output(), 1);
}

static Status checkProducts(const ConvProblem &problem) {
  int64_t inputPixels = problem.batch, outputPixels = problem.batch;
  int64_t sumLength =
      std::max(problem.inChannels, problem.outChannels) / problem.groups;
  for (const SpatialAxis &axis : problem.spatial) {
    inputPixels = saturatingMultiply(inputPixels, axis.input);
    outputPixels = saturatingMultiply(outputPixels, axis.output());
    sumLength = saturatingMultiply(sumLength, axis.filter);
  }
  for (auto [what, count] :
       {std::pair{"batch times input image", inputPixels},
        std::pair{"batch times output image", outputPixels},
        std::pair{"filter area times channels in a group", sumLength}})
    if (count > kMaxExtent)
      return refused("expected ", what, " to be at most 2^",
                     std::countr_zero(uint64_t{kMaxExtent}));
  return {};
}

static Status checkLayout(const ConvProblem &problem, TensorRole role) {
  const ConvTensor &tensor = problem.tensor(role);
  std::string plain = problem.plainLayout(role);
  if (std::ranges::is_permutation(tensor.layout, plain) ||
      std::ranges::is_permutation(tensor.layout, plain + 'g'))
    return {};
  return refused("expected the layout of ", tensor.name, " ('", tensor.layout,
                 "') to be an order of the letters '", plain,
                 "', with or without 'g'");
}

/// Requires each axis to step over all the faster ones. That also refuses the
/// rare views whose axes interleave without colliding.
static Status checkNoOverlap(const ConvProblem &problem, TensorRole role) {
  const ConvTensor &tensor = problem.tensor(role);
  std::vector<int64_t> shape = problem.shape(role);
  std::vector<std::pair<int64_t, size_t>> axes;
  for (size_t i = 0; i < tensor.strides.size(); ++i)
    if (shape[i] > 1)
      axes.emplace_back(tensor.strides[i], i);
  std::ranges::sort(axes);
  int64_t span = 1;
  for (auto [stride, i] : axes) {
    if (stride < span)
      return refused("the strides of the result ", tensor.name,
                     " overlap: expected the stride of axis '",
                     tensor.layout[i], "' (", stride, ") to be at least ",
                     span);
    span += (shape[i] - 1) * stride;
  }
  return {};
}

static Status checkPlacement(const ConvProblem &problem, TensorRole role) {
  const ConvTensor &tensor = problem.tensor(role);
  int64_t width = byteWidth(tensor.type);
  if (tensor.alignmentBytes < width ||
      !std::has_single_bit(static_cast<uint64_t>(tensor.alignmentBytes)))
    return refused("expected the alignment of ", tensor.name, " (",
                   tensor.alignmentBytes,
                   " bytes) to be a power of two, and at least ", width);
  if (tensor.offset < 0)
    return refused("expected the offset of ", tensor.name, " (", tensor.offset,
                   ") to be at least 0");

  std::vector<int64_t> shape = problem.shape(role);
  int64_t count = 1;
  for (int64_t extent : shape)
    count = saturatingMultiply(count, extent);
  int64_t span = count;
  if (!tensor.strides.empty()) {
    if (tensor.strides.size() != shape.size())
      return refused("expected ", shape.size(), " strides for ", tensor.name,
                     ", one per axis of '", tensor.layout, "', but got ",
                     tensor.strides.size());
    if (problem.staticShape(role) != shape)
      return refused("expected ", tensor.name,
                     " to be dense, because it has dynamic extents");
    span = 1;
    for (size_t i = 0; i < shape.size(); ++i) {
      if (tensor.strides[i] < 0)
        return refused("expected the strides of ", tensor.name,
                       " to be at least 0, but axis '", tensor.layout[i],
                       "' has ", tensor.strides[i]);
      // An axis of extent 1 counts as one step, so that no stride is unbounded.
      int64_t steps = std::max<int64_t>(shape[i] - 1, 1);
      span = saturatingAdd(span, saturatingMultiply(steps, tensor.strides[i]));
    }
  }
  if (std::max(count, saturatingAdd(span, tensor.offset)) >
      kMaxTensorBytes / width)
    return refused("expected ", tensor.name, " to span at most 2^",
                   std::countr_zero(uint64_t{kMaxTensorBytes}), " bytes");
  if (role == problem.resultRole())
    return checkNoOverlap(problem, role);
  return {};
}

static bool isOcpFloat8(ElementType type) {
  return type == ElementType::F8E4M3FN || type == ElementType::F8E5M2;
}

static bool isFnuzFloat8(ElementType type) {
  return type == ElementType::F8E4M3FNUZ || type == ElementType::F8E5M2FNUZ;
}

static bool canMultiply(ElementType a, ElementType b, ElementType result) {
  if ((isOcpFloat8(a) && isOcpFloat8(b)) ||
      (isFnuzFloat8(a) && isFnuzFloat8(b)))
    return result == ElementType::F32;
  if (a != b || a == ElementType::I32)
    return false;
  if (a == ElementType::I8)
    return result == ElementType::I32;
  return result == a || result == ElementType::F32;
}

static Status checkTypes(const ConvProblem &problem) {
  auto [first, second] = problem.operandRoles();
  ElementType a = problem.tensor(first).type, b = problem.tensor(second).type;
  ElementType result = problem.tensor(problem.resultRole()).type;
  if (problem.direction != Direction::Forward)
    for (ElementType type : {a, b})
      if (byteWidth(type) == 1)
        return refused(toString(type), " is for the forward direction only, ",
                       "but this is ", toString(problem.direction));
  if (!canMultiply(a, b, result))
    return refused("unsupported types ", toString(a), " x ", toString(b),
                   " -> ", toString(result),
                   "; expected f32 -> f32, f16 -> f16 or f32, bf16 -> bf16 or "
                   "f32, i8 -> i32, or 8-bit floats of one family -> f32");
  if (problem.tf32 && a != ElementType::F32)
    return refused("expected f32 operands for tf32, but they are ",
                   toString(a));
  return {};
}

Status nnmlir::validate(const ConvProblem &problem) {
  size_t rank = problem.spatial.size();
  if (rank != 2 && rank != 3)
    return refused("expected 2 or 3 spatial axes, but got ", rank);
  NN_TRY(checkRange("batch", problem.batch, 1));
  NN_TRY(checkChannels(problem));
  for (size_t i = 0; i < rank; ++i)
    NN_TRY(
        checkAxis(problem.spatial[i], std::string(problem.spatialAxisName(i))));
  NN_TRY(checkProducts(problem));
  NN_TRY(checkTypes(problem));
  for (TensorRole role : kTensorRoles) {
    NN_TRY(checkLayout(problem, role));
    NN_TRY(checkPlacement(problem, role));
  }
  return {};
}

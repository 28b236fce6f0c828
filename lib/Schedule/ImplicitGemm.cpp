//===- ImplicitGemm.cpp - Convolutions as GEMMs ---------------------------===//
//
// Each direction assigns roles to the convolution's axes, and indexes the three
// tensors by them. No direction or layout needs anything else.
//
//===----------------------------------------------------------------------===//

#include "nn-mlir/Schedule/Gemm.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

namespace {

/// A linear expression over the axes.
struct Linear {
  std::map<size_t, int64_t> terms;
  int64_t constant = 0;

  Linear operator+(const Linear &other) const {
    Linear sum = *this;
    for (auto [axis, coefficient] : other.terms)
      sum.terms[axis] += coefficient;
    return sum + other.constant;
  }
  Linear operator+(int64_t value) const { return {terms, constant + value}; }
  Linear operator*(int64_t factor) const {
    Linear product{terms, saturatingMul(constant, factor)};
    for (auto &term : product.terms)
      term.second = saturatingMul(term.second, factor);
    return product;
  }
};

class GemmBuilder {
public:
  explicit GemmBuilder(const ConvProblem &problem) : problem(problem) {}
  Result<ImplicitGemm> build();

private:
  Linear addAxis(std::string name, AxisRole role, Size extent,
                 std::optional<DynamicExtent> source = {});
  Linear addAxisOver(TensorRole tensor, char letter, AxisRole role);
  void addWindow(size_t spatial, AxisRole pixelRole, AxisRole tapRole);
  Status addTransposedWindow(size_t spatial);
  Size extentOf(TensorRole tensor, size_t dim) const;
  /// `tensor` has some of the axes of the tensor in `role`, and `shape`.
  View makeView(TensorRole role, const ConvTensor &tensor,
                const std::vector<int64_t> &shape);
  View makeView(TensorRole role) {
    return makeView(role, problem.tensor(role), problem.staticShape(role));
  }
  Linear &index(TensorRole tensor, char letter) {
    return indices[{tensor, letter}];
  }
  char letter(TensorRole tensor, size_t spatial) const {
    return problem.spatialLetters(tensor)[spatial];
  }

  const ConvProblem &problem;
  std::vector<Axis> axes;
  std::vector<std::optional<DynamicExtent>> sources;
  std::map<std::pair<TensorRole, char>, Linear> indices;
};

} // namespace

/// Symbols below this stand for the dimensions of the three tensors.
static constexpr int kFirstDerivedSymbol = 24;

Size GemmBuilder::extentOf(TensorRole tensor, size_t dim) const {
  int64_t extent = problem.shape(tensor)[dim];
  if (problem.staticShape(tensor)[dim] != kDynamic)
    return extent;
  return Size::dynamic(static_cast<int>(tensor) * 8 + static_cast<int>(dim),
                       extent);
}

Linear GemmBuilder::addAxis(std::string name, AxisRole role, Size extent,
                            std::optional<DynamicExtent> source) {
  axes.push_back({std::move(name), role, extent});
  sources.push_back(extent.isStatic() ? std::nullopt : source);
  return {{{axes.size() - 1, 1}}};
}

Linear GemmBuilder::addAxisOver(TensorRole tensor, char letter, AxisRole role) {
  size_t dim = problem.tensor(tensor).layout.find(letter);
  return addAxis({letter}, role, extentOf(tensor, dim),
                 DynamicExtent{tensor, dim});
}

/// Output position p and tap r meet at p * stride + r * dilation - padStart.
void GemmBuilder::addWindow(size_t spatial, AxisRole pixelRole,
                            AxisRole tapRole) {
  using enum TensorRole;
  const SpatialAxis &axis = problem.spatial[spatial];
  Linear p = addAxisOver(Output, letter(Output, spatial), pixelRole);
  Linear r = addAxisOver(Filter, letter(Filter, spatial), tapRole);
  index(Output, letter(Output, spatial)) = p;
  index(Filter, letter(Filter, spatial)) = r;
  index(Input, letter(Input, spatial)) =
      p * axis.stride + r * axis.dilation + -axis.padStart;
}

static int64_t floorDiv(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0);
}

/// The data gradient must visit each input position once. With
/// g = gcd(stride, dilation), write the tap as r = (stride / g) * i + u. Then
///
///   h = p * stride + r * dilation - pad
///     = (p + i * dilation / g) * stride + u * dilation - pad,
///
/// so for a fixed phase u, the positions h = j * stride + u * dilation - pad
/// form a convolution of stride 1 over j that reads p = j - i * dilation / g.
/// The phases reach every g-th position. A second batch axis e in [0, g) adds
/// the positions between, whose taps it moves out of the filter. Clipping (see
/// findClip) leaves each phase its own taps, which may be none.
Status GemmBuilder::addTransposedWindow(size_t spatial) {
  using enum TensorRole;
  const SpatialAxis &axis = problem.spatial[spatial];
  // A stride means nothing to one output position, nor a dilation to one tap.
  int64_t stride = !axis.dynamic && axis.output() == 1 ? 1 : axis.stride;
  int64_t dilation = axis.filter == 1 ? 1 : axis.dilation;
  // Each residue of the stride gets workgroups, even one that no position has.
  constexpr int64_t kMaxIdleStride = 256;
  if (stride > std::max(axis.input, kMaxIdleStride))
    return refused("expected the stride (", stride,
                   ") of a data gradient to be at most ", kMaxIdleStride,
                   ", or the input's ", problem.spatialAxisName(spatial), " (",
                   axis.input, ")");
  int64_t gaps = std::gcd(stride, dilation), phases = stride / gaps;
  if (saturatingMul(phases, dilation) > kMaxExtent)
    return refused("expected the least common multiple of stride (", stride,
                   ") and dilation (", dilation, ") to be at most ", kMaxExtent,
                   " in a data gradient");

  // Any `phases` consecutive values serve for u. These make phase 0 start at
  // the image's edge, so that every phase has the same range of j.
  int64_t firstU = dilation == gaps ? axis.padStart / gaps % phases : 0;
  int64_t firstI = firstU > 0 ? -1 : 0;
  int64_t lastI = floorDiv(axis.filter - 1 - firstU, phases);
  int64_t shift = axis.padStart - firstU * dilation;
  int64_t firstJ =
      -floorDiv((phases - 1) * dilation + gaps - 1 - shift, stride);
  int64_t addend = shift - 1 + (1 - firstJ) * stride;

  std::string h{letter(Input, spatial)}, r{letter(Filter, spatial)};
  size_t dim = problem.input.layout.find(h);
  Size positions = extentOf(Input, dim);
  if (stride != 1) {
    int64_t count = (axis.input + addend) / stride;
    positions =
        axis.dynamic
            ? Size::dynamic(kFirstDerivedSymbol + static_cast<int>(spatial),
                            count)
            : Size(count);
  }
  Linear u =
      (phases > 1 ? addAxis(h + "_phase", Batch, phases) : Linear()) + firstU;
  Linear e = gaps > 1 ? addAxis(h + "_gap", Batch, gaps) : Linear();
  Linear j =
      addAxis(h, GemmM, positions, DynamicExtent{Input, dim, addend, stride}) +
      firstJ;
  Linear i = addAxis(r, GemmK, lastI - firstI + 1) + firstI;
  index(Input, h[0]) = j * stride + u * dilation + e + -axis.padStart;
  index(Filter, r[0]) = i * phases + u + e * (axis.filter + phases);
  index(Output, letter(Output, spatial)) = j + i * -(dilation / gaps);
  return {};
}

View GemmBuilder::makeView(TensorRole role, const ConvTensor &tensor,
                           const std::vector<int64_t> &shape) {
  View view{tensor.type, tensor.firstElementAlignmentBytes(), axes};
  view.dims.resize(tensor.layout.size());
  Size denseStride;
  for (size_t i = view.dims.size(); i-- > 0;) {
    ViewDim &dim = view.dims[i];
    dim.extent =
        shape[i] != kDynamic
            ? Size(shape[i])
            : extentOf(role,
                       problem.tensor(role).layout.find(tensor.layout[i]));
    dim.stride = tensor.strides.empty() ? denseStride : tensor.strides[i];
    denseStride = denseStride * dim.extent;

    char name = tensor.layout[i];
    Linear linear = index(role, name);
    if (name == ConvProblem::groupedLetter(role) &&
        tensor.layout.find('g') == std::string::npos)
      linear =
          linear + index(role, 'g') * (dim.extent.typical / problem.groups);
    dim.offset = linear.constant;
    dim.coefficients.resize(axes.size());
    for (auto [axis, coefficient] : linear.terms)
      dim.coefficients[axis] = coefficient;
  }
  return view;
}

/// Whether a view's neighbours in memory lie along an axis of `role`.
static bool isContiguousAlong(const View &view, AxisRole role) {
  int64_t least = INT64_MAX, leastOfRole = INT64_MAX;
  for (size_t i = 0; i < view.axes.size(); ++i) {
    int64_t stride = std::abs(view.typicalStride(i));
    if (stride == 0 || view.axes[i].extent == 1 || view.axes[i].role == Batch)
      continue;
    least = std::min(least, stride);
    if (view.axes[i].role == role)
      leastOfRole = std::min(leastOfRole, stride);
  }
  return leastOfRole == least;
}

/// Orders each role's axes as they lie in the tensor that cares most: one that
/// is contiguous along the role, and then the larger.
static std::vector<size_t> orderAxes(const Gemm &gemm) {
  std::vector<size_t> order = gemm.a.axesOf(Batch);
  auto appendRole = [&](AxisRole role, const View &first, const View &second) {
    auto claim = [&](const View &view) {
      return std::pair(isContiguousAlong(view, role), view.elementCount());
    };
    const View &view = claim(second) > claim(first) ? second : first;
    auto distance = [&](size_t axis) {
      return view.axes[axis].extent == 1 ? INT64_MAX
                                         : std::abs(view.typicalStride(axis));
    };
    std::vector<size_t> axes = view.axesOf(role);
    std::ranges::stable_sort(axes, std::greater(), distance);
    order.insert(order.end(), axes.begin(), axes.end());
  };
  appendRole(GemmM, gemm.a, gemm.c);
  appendRole(GemmN, gemm.b, gemm.c);
  appendRole(GemmK, gemm.a, gemm.b);
  return order;
}

Result<ImplicitGemm> GemmBuilder::build() {
  using enum TensorRole;
  struct Roles {
    AxisRole pixels, outChannels, inChannels;
    std::array<TensorRole, 3> tensors;
  };
  // In the order of Direction.
  static constexpr std::array<Roles, 3> kRoles = {{
      {GemmM, GemmN, GemmK, {Input, Filter, Output}},
      {GemmM, GemmK, GemmN, {Output, Filter, Input}},
      {GemmK, GemmM, GemmN, {Output, Input, Filter}},
  }};
  const Roles &roles = kRoles[static_cast<size_t>(problem.direction)];
  bool backwardData = problem.direction == Direction::BackwardData;

  Linear g = addAxis("g", Batch, problem.groups);
  Linear n = addAxisOver(backwardData ? Input : Output, 'n', roles.pixels);
  for (size_t i = 0; i < problem.spatial.size(); ++i) {
    if (backwardData)
      NN_TRY(addTransposedWindow(i));
    else
      addWindow(i, roles.pixels, roles.inChannels);
  }
  Linear k =
      addAxis("k", roles.outChannels, problem.outChannels / problem.groups);
  Linear c =
      addAxis("c", roles.inChannels, problem.inChannels / problem.groups);
  for (TensorRole tensor : kTensorRoles) {
    index(tensor, 'g') = g;
    index(tensor, 'n') = n;
    index(tensor, 'k') = k;
    index(tensor, 'c') = c;
  }

  ImplicitGemm result{{makeView(roles.tensors[0]), makeView(roles.tensors[1]),
                       makeView(roles.tensors[2]), problem.tf32},
                      roles.tensors,
                      sources};
  for (const ConvTensor &tensor : problem.epilogue.tensors)
    result.gemm.fused.push_back(
        makeView(roles.tensors[2], tensor,
                 problem.withResult(tensor).staticShape(roles.tensors[2])));
  result.gemm.slowOps = countSlowOps(problem.epilogue.body);
  std::vector<size_t> order = orderAxes(result.gemm);
  permute(result.dynamicExtents, order);
  result.gemm = permuteAxes(std::move(result.gemm), order);
  return result;
}

Result<ImplicitGemm> nnmlir::toImplicitGemm(const ConvProblem &problem) {
  return GemmBuilder(problem).build();
}

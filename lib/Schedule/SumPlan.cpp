//===- SumPlan.cpp - The parts of a split reduction -----------------------===//

#include "nn-mlir/Schedule/SumPlan.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kFewestThreads = 256, kMostThreads = 1024;

SumOrder nnmlir::orderSums(const View &c) {
  std::vector<size_t> order;
  for (size_t axis = 0; axis < c.axes.size(); ++axis)
    if (c.axes[axis].role != GemmK)
      order.push_back(axis);
  std::ranges::stable_sort(order, std::greater(), [&](size_t axis) {
    return std::abs(c.typicalStride(axis));
  });
  SumOrder sums{order, order};
  auto moves = [&](size_t axis) { return c.axes[axis].extent != 1; };
  auto fastest = std::find_if(order.rbegin(), order.rend(), moves);
  if (fastest == order.rend() || c.axes[*fastest].role == Batch)
    return sums;
  std::vector<size_t> side = c.axesOf(c.axes[*fastest].role);
  auto inner = std::find(fastest, order.rend(),
                         *std::find_if(side.rbegin(), side.rend(), moves));
  Transposition matrix{1, c.axes[*inner].extent.typical};
  for (auto axis = fastest; axis != inner; ++axis)
    matrix.rows = saturatingMul(matrix.rows, c.axes[*axis].extent.typical);
  std::rotate(fastest, inner, inner + 1);
  sums.ofParts = order;
  if (matrix.rows > Transposition::kMostRows)
    sums.ofResult = order;
  else if (matrix.rows > 1)
    sums.transposition = matrix;
  return sums;
}

View nnmlir::partialSumsView(const Gemm &gemm, int64_t splits) {
  View view{gemm.sumType(), 16, gemm.axes()};
  view.axes.push_back({"part", Batch, splits});
  std::vector<size_t> order = orderSums(gemm.c).ofParts;
  order.insert(order.begin(), view.axes.size() - 1);
  view.dims.resize(order.size());
  Size stride;
  for (size_t i = order.size(); i-- > 0;) {
    ViewDim &dim = view.dims[i];
    dim = {view.axes[order[i]].extent, stride,
           std::vector<int64_t>(view.axes.size())};
    dim.coefficients[order[i]] = 1;
    stride = stride * dim.extent;
  }
  return view;
}

View nnmlir::flatView(const View &view, const std::vector<size_t> &order) {
  View flat{view.type, view.alignmentBytes, {}, view.dims};
  for (size_t axis : order)
    flat.axes.push_back({view.axes[axis].name, GemmN, view.axes[axis].extent});
  for (ViewDim &dim : flat.dims) {
    std::vector<int64_t> coefficients = std::exchange(dim.coefficients, {});
    for (size_t axis : order)
      dim.coefficients.push_back(coefficients[axis]);
  }
  return flat;
}

SumPlan nnmlir::planSum(const View &flatResult, Transposition transposition,
                        int64_t splits, const Chip &chip) {
  constexpr int64_t kVector = 4, kLineVectors = 8;
  SumPlan plan{transposition};
  auto [rows, columns] = transposition;
  plan.stored = std::min(vectorWidth(simplify(flatResult), GemmN), kVector);
  plan.loaded = rows > 1 ? std::gcd(columns, kVector) : plan.stored;
  int64_t length = flatResult.flatExtent(GemmN),
          fewest = rows *
                   std::clamp<int64_t>(columns / plan.loaded, 1, kLineVectors);
  // A small result alone gives too few loads in flight.
  int64_t wanted = int64_t{chip.computeUnits} * 512;
  while (plan.sharers < 32 && plan.sharers * 4 <= splits &&
         length / plan.loaded * plan.sharers < wanted &&
         fewest * plan.sharers * 2 <= kMostThreads)
    plan.sharers *= 2;
  plan.threads =
      std::max(kFewestThreads, ceilDiv(fewest * plan.sharers, 64) * 64);
  plan.abreast = plan.threads / (rows * plan.sharers);
  // An odd count would cut sectors in two.
  if (plan.abreast > 2)
    plan.abreast -= plan.abreast % 2;
  plan.stored = std::gcd(plan.stored, plan.results());
  plan.workgroups = ceilDiv(length, plan.results());
  return plan;
}

SumPlan nnmlir::planSum(const View &c, int64_t splits, const Chip &chip) {
  SumOrder order = orderSums(c);
  return planSum(flatView(c, order.ofResult), order.transposition, splits,
                 chip);
}

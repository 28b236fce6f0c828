//===- PackedGroups.cpp - Several small products as one -------------------===//

#include "nn-mlir/Schedule/PackedGroups.h"

#include <algorithm>
#include <cstdlib>

using namespace nnmlir;
using enum AxisRole;

/// The role that each of A, B and C lacks.
static constexpr std::array kAbsent = {GemmN, GemmM, GemmK};

/// The one of A, B and C that lacks the longest side.
static size_t diagonalOperand(const Gemm &gemm) {
  return std::ranges::max_element(
             kAbsent, {},
             [&](AxisRole role) { return gemm.a.flatExtent(role); }) -
         kAbsent.begin();
}

/// The dimension that is to go out of bounds off the diagonal. Any whole axis
/// would serve; the one that spans most leaves the widest vectors.
static std::optional<size_t> findDiagonalDim(const View &view, size_t group) {
  std::optional<size_t> found;
  int64_t widest = -1;
  for (size_t i = 0; i < view.dims.size(); ++i) {
    const ViewDim &dim = view.dims[i];
    int64_t span = saturatingMul(dim.extent.typical, dim.stride.typical);
    if (view.isAxis(dim) && dim.extent.isStatic() &&
        dim.coefficients[group] == 0 && span > widest) {
      found = i;
      widest = span;
    }
  }
  return found;
}

int64_t nnmlir::countGroups(const Gemm &gemm) {
  std::vector<size_t> batch = gemm.a.axesOf(Batch);
  Size groups = batch.empty() ? Size() : gemm.axes()[batch.front()].extent;
  return groups.isStatic() ? groups.factor : 1;
}

Status nnmlir::checkPackable(const Gemm &gemm, int64_t count) {
  if (countGroups(gemm) % count != 0)
    return refused("expected the schedule's 'groups' (", count,
                   ") to divide the problem's (", countGroups(gemm), ")");
  if (!findDiagonalDim(*gemm.views()[diagonalOperand(gemm)],
                       gemm.a.axesOf(Batch).front()))
    return refused("the groups of this problem cannot be packed");
  return {};
}

/// Where an axis that steps from group to group falls among a role's axes, if
/// they are to stay in the order of the view's memory.
static size_t placeAmong(const View &view, AxisRole role, size_t group) {
  std::vector<size_t> axes = view.axesOf(role);
  auto inner = std::ranges::find_if(axes, [&](size_t axis) {
    return view.axes[axis].extent != 1 &&
           std::abs(view.typicalStride(axis)) <
               std::abs(view.typicalStride(group));
  });
  return inner == axes.end() ? axes.back() + 1 : *inner;
}

Gemm nnmlir::packGroups(Gemm gemm, int64_t count) {
  std::vector<View *> views = gemm.views();
  size_t group = gemm.a.axesOf(Batch).front(), diagonal = diagonalOperand(gemm);
  size_t tie = *findDiagonalDim(*views[diagonal], group);

  // Each of the other two operands gets an axis over the groups of a pack, on
  // the short side that it has. The diagonal one follows the first of them.
  std::array others = {(diagonal + 1) % 3, (diagonal + 2) % 3};
  for (bool first : {true, false}) {
    size_t owner = others[first ? 0 : 1];
    AxisRole role = kAbsent[others[first ? 1 : 0]];
    size_t place = placeAmong(*views[owner], role, group);
    group += place <= group;
    for (size_t i = 0; i < views.size(); ++i) {
      // What an epilogue reads follows C.
      size_t operand = std::min<size_t>(i, 2);
      bool follows = operand == owner || (first && operand == diagonal);
      View &view = *views[i];
      view.insertAxis(place, {first ? "g_first" : "g_second", role, count});
      for (ViewDim &dim : view.dims)
        dim.coefficients[place] = follows ? dim.coefficients[group] : 0;
    }
    ViewDim &dim = views[diagonal]->dims[tie];
    dim.coefficients[place] = first ? -dim.extent.factor : dim.extent.factor;
  }

  for (View *view : views) {
    view->axes[group].extent = view->axes[group].extent.factor / count;
    for (ViewDim &dim : view->dims)
      dim.coefficients[group] = saturatingMul(dim.coefficients[group], count);
  }
  return gemm;
}

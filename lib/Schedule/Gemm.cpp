//===- Gemm.cpp - A matrix product over views -----------------------------===//

#include "nn-mlir/Schedule/Gemm.h"

using namespace nnmlir;

template <typename AnyGemm>
static auto listViews(AnyGemm &gemm) {
  std::vector views = {&gemm.a, &gemm.b, &gemm.c};
  for (auto &view : gemm.fused)
    views.push_back(&view);
  return views;
}

std::vector<View *> Gemm::views() { return listViews(*this); }
std::vector<const View *> Gemm::views() const { return listViews(*this); }

int64_t nnmlir::countResiduals(const Gemm &gemm) {
  return std::ranges::count_if(gemm.fused, [&](const View &view) {
    return view.elementCount() >= gemm.c.elementCount();
  });
}

Gemm nnmlir::swapOperands(Gemm gemm) {
  std::swap(gemm.a, gemm.b);
  for (View *view : gemm.views())
    for (Axis &axis : view->axes) {
      if (axis.role == AxisRole::GemmM)
        axis.role = AxisRole::GemmN;
      else if (axis.role == AxisRole::GemmN)
        axis.role = AxisRole::GemmM;
    }
  return gemm;
}

Gemm nnmlir::permuteAxes(Gemm gemm, const std::vector<size_t> &order) {
  for (View *view : gemm.views()) {
    permute(view->axes, order);
    for (ViewDim &dim : view->dims)
      permute(dim.coefficients, order);
  }
  return gemm;
}

const ViewDim *nnmlir::findClip(const Gemm &gemm, size_t axis) {
  const std::vector<Axis> &axes = gemm.axes();
  if (axes[axis].role != AxisRole::GemmK || !axes[axis].extent.isStatic())
    return nullptr;
  // The dimension that varies with the batch wins: it holds the filter taps
  // that a residue of the stride lacks, and they must not meet non-finite data.
  const ViewDim *best = nullptr;
  for (const View *view : {&gemm.a, &gemm.b})
    for (const ViewDim &dim : view->dims) {
      bool alone = dim.coefficients[axis] > 0 && dim.extent.isStatic();
      for (size_t i = 0; i < axes.size(); ++i)
        alone &= i == axis || dim.coefficients[i] == 0 ||
                 axes[i].role == AxisRole::Batch || axes[i].extent == 1;
      // A short last pack of groups reads as 0, so that all have one size.
      bool countsGroups = axes.front().role == AxisRole::Batch &&
                          dim.coefficients.front() ==
                              dim.coefficients[axis] * axes[axis].extent.factor;
      if (alone && !countsGroups && view->isBounded(dim) &&
          (!best || view->involves(dim, AxisRole::Batch)))
        best = &dim;
    }
  return best;
}

bool nnmlir::clipsByBatch(const Gemm &gemm) {
  for (size_t axis : gemm.a.axesOf(AxisRole::GemmK))
    if (const ViewDim *dim = findClip(gemm, axis);
        dim && gemm.a.involves(*dim, AxisRole::Batch))
      return true;
  return false;
}

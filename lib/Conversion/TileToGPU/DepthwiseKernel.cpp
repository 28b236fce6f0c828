//===- DepthwiseKernel.cpp - Any depthwise kernel with mma ----------------===//

#include "DepthwiseKernel.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

DepthwiseKernel::DepthwiseKernel(GpuKernel &kernel, const KernelPlan &plan,
                                 tile::DirectOp op)
    : kernel(kernel), b(kernel.b), shape(*plan.depthwise()),
      elementType(op.getA().getType().getElementType()),
      epilogue(kernel, op, op.getC().getType().getElementType()),
      views{ViewAccess(kernel, op.getA(), plan.a),
            ViewAccess(kernel, op.getB(), plan.b),
            ViewAccess(kernel, op.getC(), plan.c)},
      thread(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x)),
      accesses{scatteredAccess(plan.a), scatteredAccess(plan.b),
               scatteredAccess(plan.c)} {
  if (kernel.chip.vendor == Vendor::Nvidia)
    kernel.target()->setAttr(
        NVVM::NVVMDialect::getMinctasmAttrName(),
        b.getI32IntegerAttr(static_cast<int32_t>(shape.resident)));
  // Neighbouring workgroups have neighbouring channels, and so share lines of
  // the cache.
  std::tie(part, firstChannel) = Divisor(kernel, tilesAlong(kChannels))
                                     .divide(kernel.index(op.getWorkgroup()));
  firstChannel = firstChannel * shape.sides[kChannels].size;
  for (Value value : op.getEpilogueViews())
    fusedViews.emplace_back(value, scatteredAccess);
}

Value DepthwiseKernel::readElement(const Int &offsetBytes) const {
  return unpackElement(
      b, toWords(b, kernel.loadShared(b.getI16Type(), offsetBytes)), 0,
      elementType);
}

ViewAccess::Coordinates
DepthwiseKernel::pointOf(const PerSide<Int> &place) const {
  ViewAccess::Coordinates point(views[2].view.axes.size());
  for (size_t side : kTileSides)
    point[shape.sides[side].axis] = place[side];
  if (kernel.schedule.splits > 1)
    point.back() = part;
  return point;
}

ViewAccess::Coordinates DepthwiseKernel::tapAt(const Int &channel,
                                               const Int &row,
                                               const Int &column) const {
  ViewAccess::Coordinates point = pointOf({firstChannel + channel});
  point[shape.sides[kRows].tapAxis] = shape.sides[kRows].tapOf(row);
  point[shape.sides[kColumns].tapAxis] = shape.sides[kColumns].tapOf(column);
  return point;
}

DepthwiseKernel::Fused
DepthwiseKernel::fusedAt(const ViewAccess::Coordinates &point,
                         const Bool &active,
                         std::optional<size_t> unwanted) const {
  Fused fused;
  for (auto [i, operand] : llvm::enumerate(fusedViews)) {
    fused.emplace_back(operand.at(kernel, point, active));
    if (i != unwanted)
      fused.back().request(Offsets(operand.view.dims.size()));
  }
  return fused;
}

Value DepthwiseKernel::finishSum(Value sum, Fused &fused,
                                 const Offsets &offsets, Values known) const {
  known.resize(fused.size());
  for (auto [operand, view, element] : llvm::zip(fusedViews, fused, known))
    if (!element)
      element = view.readForEpilogue(offsetsOf(operand.view, offsets));
  return epilogue.apply(sum, known);
}

void DepthwiseKernel::storeTaps(
    function_ref<Value(const Int &, const ViewAccess::Coordinates &)> sumOf)
    const {
  int64_t across = shape.sides[kColumns].taps;
  Int channels =
      min(extentOf(kChannels) - firstChannel, shape.sides[kChannels].size);
  forEach(b, thread, channels * shape.taps(), shape.threads,
          [&](const Int &tap) {
            ViewAccess::Coordinates point =
                tapAt(tap / shape.taps(),
                      tap / across % shape.sides[kRows].taps, tap % across);
            Fused fused = fusedAt(point, true);
            Value result =
                finishSum(sumOf(tap, point), fused, Offsets(point.size()));
            viewAt(2, point, true)
                .write(Offsets(views[2].view.dims.size()),
                       epilogue.pack(result), true);
          });
}

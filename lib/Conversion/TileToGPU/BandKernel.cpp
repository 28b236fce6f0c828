//===- BandKernel.cpp - What the kernels of bands share -------------------===//

#include "BandKernel.h"
#include "Lowerings.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace nnmlir;

BandKernel::BandKernel(GpuKernel &kernel, const KernelPlan &kernelPlan,
                       tile::DirectOp op)
    : DepthwiseKernel(kernel, kernelPlan, op),
      plan(std::get<BandPlan>(kernelPlan.details)),
      instruction(*kernelPlan.instruction),
      multiplier(b, instruction, kernelPlan.a.type, kernelPlan.b.type,
                 plan.chunk * kPlanarBytes),
      imageCopy(views[plan.image], plan.sides, plan.imageBox, /*isImage=*/true,
                /*written=*/false),
      pixelCopy(views[plan.pixels], plan.sides, plan.pixelBox,
                /*isImage=*/false, /*written=*/!plan.reduces()),
      waves(plan.threads / kernel.chip.waveSize) {
  if (plan.reduces())
    pixelLoads.emplace(pixelCopy);
  if (!kernel.schedule.fetch)
    return;
  fetched = *findFetched(op.getEpilogueViews(), op.getC());
  const FusedView &residual = fusedViews[*fetched];
  pixelLoads.emplace(ViewAccess(kernel, residual.value, residual.view),
                     plan.sides, plan.pixelBox, /*isImage=*/false,
                     /*written=*/false);
}

/// Adding 1 to an exponent of all ones carries into the sign.
Bool BandKernel::areFinite(ValueRange words) const {
  constexpr int64_t kBoth = 0x10001, kSign = 0x8000;
  int64_t one = elementType.isF16() ? 0x400 : 0x80;
  Int carries;
  for (Value word : words)
    carries = carries | ((Int(b, word) & (kSign - one) * kBoth) + one * kBoth);
  return equal(carries & static_cast<int32_t>(kSign * kBoth), 0);
}

Values
BandKernel::forEachTile(ValueRange state, function_ref<void()> prepare,
                        function_ref<Values(const Tile &, ValueRange)> multiply,
                        function_ref<void(const Tile &)> finish) {
  Divisor across(kernel, tilesAlong(kColumns)), down(kernel, tilesAlong(kRows));
  Int tiles = tilesAlong(kImages) * tilesAlong(kRows) * tilesAlong(kColumns);
  int64_t parts = kernel.schedule.parts * kernel.schedule.splits;
  auto startOf = [&](const Int &number) {
    PerSide<Int> start;
    std::tie(start[kRows], start[kColumns]) = across.divide(number);
    std::tie(start[kImages], start[kRows]) = down.divide(start[kRows]);
    for (size_t side : kTileSides)
      start[side] =
          plan.sides[side].isWhole ? 0 : start[side] * plan.sides[side].size;
    start[kChannels] = firstChannel;
    return start;
  };
  auto load = [&](const Int &number) {
    PerSide<Int> start = startOf(number);
    Values words = imageCopy.load(start, less(number, tiles));
    if (pixelLoads)
      words.append(pixelLoads->load(start, less(number, tiles)));
    return words;
  };

  Values initial = load(part);
  size_t loaded = initial.size(), imageWords = plan.imageBox.words();
  llvm::append_range(initial, state);
  Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(rawType(b, 16)));
  forEach(b, thread * 16, plan.clearedBytes(), plan.threads * 16,
          [&](const Int &offset) { kernel.storeShared(zeros, offset); });
  prepare();
  kernel.barrier();

  auto take = [&](const Int &number, ValueRange carried) {
    Value name = (number + 1).as(b, 32);
    ValueRange image = carried.take_front(imageWords);
    imageCopy.fill(image);
    ifThen(b, !areFinite(image),
           [&] { kernel.storeShared(name, plan.flagOffset); });
    if (pixelLoads)
      pixelLoads->fill(carried.slice(imageWords, loaded - imageWords));
    Values next = load(number + parts);
    kernel.barrier();
    Int flag(b, uniform(b, kernel.chip,
                        kernel.loadShared(b.getI32Type(), plan.flagOffset)));
    Tile tile{startOf(number), !equal(flag, {b, name})};
    next.append(multiply(tile, carried.drop_front(loaded)));
    kernel.barrier();
    finish(tile);
    if (fetched)
      kernel.barrier();
    return next;
  };
  Values last = forLoop(b, part, tiles, parts, initial, take);
  return Values(ArrayRef(last).drop_front(loaded));
}

Values BandKernel::addProducts(const Tile &tile, ValueRange sums,
                               function_ref<Values(ValueRange)> matrix,
                               function_ref<Values(ValueRange)> scalar) const {
  Values added = ifThen(b, tile.isFinite, sums, [&] { return matrix(sums); });
  return ifThen(b, !tile.isFinite, added, [&] {
    return multiplier.fromScalars(scalar(multiplier.scalars(added)));
  });
}

Values BandKernel::readRun(const Int &offsetBytes) const {
  return toWords(
      b, kernel.loadShared(rawType(b, plan.run * kPlanarBytes), offsetBytes));
}

void nnmlir::lowerBands(GpuKernel &kernel, const KernelPlan &plan,
                        tile::DirectOp op) {
  kernel.emitBody(op, {}, [&](ValueRange) {
    BandKernel bands(kernel, plan, op);
    bands.plan.reduces() ? emitBandTaps(bands) : emitBandResults(bands);
    return Values();
  });
}

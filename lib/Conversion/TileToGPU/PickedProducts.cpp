//===- PickedProducts.cpp - From picked rows to wgmma ---------------------===//

#include "PickedProducts.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

PickedProducts::PickedProducts(GpuKernel &kernel, tile::CopyOp copy,
                               const KernelPlan &kernelPlan,
                               const WarpgroupMma &mma)
    : kernel(kernel), b(kernel.b), ring(std::get<RingPlan>(kernelPlan.details)),
      plan(ring.picks->image), mma(mma) {
  TileRows image(kernel, copy.getView(), kernelPlan.a, plan,
                 kernel.index(copy.getRow()));
  Int own = mma.row() + kernel.wave % 4 * kWarpRows + kernel.lane / 4;
  for (int64_t row = 0; row < kernel.schedule.waveRows(/*ofA=*/true);
       row += 4 * kWarpRows)
    for (int64_t lower : {0, 8}) {
      TileRows::Pixel &pixel =
          pixels.emplace_back(image.locate(own + (row + lower)));
      pixel.offsetBytes = pixel.offsetBytes + kernel.lane % 4 * plan.laneBytes;
    }
}

/// In the order of a fragment's words.
Values PickedProducts::read(const Product &product, const Int &buffer) const {
  Values elements;
  for (int64_t word : {0, 4})
    for (const TileRows::Pixel &pixel :
         ArrayRef(pixels).slice(2 * product.block, 2))
      for (int64_t half = 0; half < plan.perLane; ++half) {
        int64_t row =
            plan.rowBytes(product.channel + word * plan.perLane + half);
        Value element = kernel.loadShared(
            rawType(b, 4 / plan.perLane),
            pixel.offsetBytes + buffer + (row + plan.taps[product.tap].bytes));
        elements.push_back(toWords(b, element)[0]);
      }
  return elements;
}

Values PickedProducts::pack(const Product &product, ValueRange elements) const {
  Values words;
  for (size_t i = 0; i < 4; ++i) {
    Value word = plan.perLane == 1 ? elements[i]
                                   : permuteBytes(b, elements[2 * i],
                                                  elements[2 * i + 1], 0x5410);
    Bool isInside = pixels[2 * product.block + i % 2].has(plan, product.tap);
    words.push_back(
        isInside.is(true) ? word : select(isInside, Int(b, word), 0).as(b, 32));
  }
  return words;
}

Values PickedProducts::multiply(const Int &buffer,
                                function_ref<Int(int64_t)> awaitFilter,
                                function_ref<void()> releaseFilter,
                                ValueRange initial) const {
  const Schedule &schedule = kernel.schedule;
  const std::vector<PickPlan::Copy> &copies = ring.picks->copies;
  int64_t stages = schedule.stagesPerStep();
  // Taps with few phases alternate with the others, whose products hide their
  // picks.
  SmallVector<Product> products;
  for (int64_t stage = 0; stage < stages; ++stage)
    for (int64_t channel = 0; channel < schedule.tapK();
         channel += 8 * plan.perLane)
      for (int64_t tap = 0; tap < schedule.halo / stages; ++tap)
        for (size_t block = 0; block < pixels.size() / 2; ++block)
          if (std::ranges::count(copies, tap, &PickPlan::Copy::tap) > 0)
            products.push_back({block, stage + tap, channel});
  // The products that are still in flight as the next fragment is made. Three
  // warpgroups have few registers, and take turns anyway.
  int64_t count = std::ssize(products), perStage = count / stages,
          depth = std::min<int64_t>(ring.isCramped        ? 0
                                    : ring.consumers == 3 ? 1
                                                          : 2,
                                    perStage - 1);
  Values sums = initial, elements;
  Int filter;
  for (int64_t i = 0; i < count; ++i) {
    const Product &product = products[i];
    if (depth > 0)
      elements = read(product, buffer);
    if (i % perStage == 0)
      filter = awaitFilter(i / perStage);
    if (i > depth)
      NVVM::WgmmaWaitGroupSyncOp::create(b, depth);
    if (i >= perStage && i % perStage == depth)
      releaseFilter();
    // ptxas would otherwise make a second fragment early, with no room for it.
    if (depth == 0)
      elements = read(product, buffer);
    SmallVector<WarpgroupMma::Target> targets;
    for (int64_t copy = 0; copy < std::ssize(copies); ++copy)
      if (copies[copy].tap == product.tap - i / perStage)
        targets.push_back(
            {copy, sums[product.block * schedule.phases + copies[copy].phase]});
    mma.multiply(pack(product, elements), product.channel, filter, targets);
  }
  return sums;
}

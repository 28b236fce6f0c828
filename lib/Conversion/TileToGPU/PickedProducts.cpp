//===- PickedProducts.cpp - From picked rows to wgmma ---------------------===//

#include "PickedProducts.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <map>

using namespace mlir;
using namespace nnmlir;

static int32_t bitOf(int64_t tap) { return static_cast<int32_t>(1U << tap); }

PickedProducts::PickedProducts(GpuKernel &kernel, tile::CopyOp copy,
                               const KernelPlan &kernelPlan,
                               const WarpgroupMma &mma)
    : kernel(kernel), b(kernel.b), ring(std::get<RingPlan>(kernelPlan.details)),
      plan(*ring.picks), mma(mma) {
  PickedImage image(kernel, copy, kernelPlan);
  Int own = mma.row() + kernel.wave % 4 * kWarpRows + kernel.lane / 4;
  for (int64_t row = 0; row < kernel.schedule.waveRows(/*ofA=*/true);
       row += 4 * kWarpRows)
    for (int64_t lower : {0, 8})
      pixels.push_back(locate(image, own + (row + lower)));
}

PickedProducts::Pixel PickedProducts::locate(const PickedImage &image,
                                             const Int &rowInTile) const {
  ViewAccess::Coordinates coordinates = image.inPlane(rowInTile);
  Pixel pixel{image.offsetOf(rowInTile) + kernel.lane % 4 * plan.laneBytes, -1};
  for (auto [i, dim] : llvm::enumerate(image.view.dims)) {
    if (plan.planeStrideBytes[i] == 0 || !image.view.isBounded(dim))
      continue;
    std::map<int64_t, int32_t> tapsAt;
    for (int64_t tap = 0; tap < std::ssize(plan.taps); ++tap)
      tapsAt[plan.taps[tap].distances[i]] |= bitOf(tap);
    Int index = ViewAccess::indexOf(dim, coordinates);
    for (auto [distance, taps] : tapsAt)
      pixel.taps = pixel.taps &
                   narrow(select(within(index + distance, dim.extent.factor),
                                 -1, ~taps));
  }
  return pixel;
}

/// In the order of a fragment's words.
Values PickedProducts::read(const Product &product, const Int &buffer) const {
  Values elements;
  for (int64_t word : {0, 4})
    for (const Pixel &pixel : ArrayRef(pixels).slice(2 * product.block, 2))
      for (int64_t half = 0; half < plan.perWord; ++half) {
        int64_t row =
            plan.rowBytes(product.channel + word * plan.perWord + half);
        Value element = kernel.loadShared(
            rawType(b, 4 / plan.perWord),
            pixel.offsetBytes + buffer + (row + plan.taps[product.tap].bytes));
        elements.push_back(toWords(b, element)[0]);
      }
  return elements;
}

Values PickedProducts::pack(const Product &product, ValueRange elements) const {
  Values words;
  for (size_t i = 0; i < 4; ++i) {
    Value word = plan.perWord == 1 ? elements[i]
                                   : permuteBytes(b, elements[2 * i],
                                                  elements[2 * i + 1], 0x5410);
    const Pixel &pixel = pixels[2 * product.block + i % 2];
    if (plan.taps[product.tap].meetsPadding)
      word = select(equal(pixel.taps & bitOf(product.tap), 0), 0, Int(b, word))
                 .as(b, 32);
    words.push_back(word);
  }
  return words;
}

Values PickedProducts::multiply(const Int &buffer,
                                function_ref<Int(int64_t)> awaitFilter,
                                function_ref<void()> releaseFilter,
                                ValueRange initial) const {
  const Schedule &schedule = kernel.schedule;
  SmallVector<Product> products;
  for (int64_t tap = 0; tap < schedule.halo; ++tap)
    for (int64_t channel = 0; channel < schedule.tapK();
         channel += 8 * plan.perWord)
      for (size_t block = 0; block < initial.size(); ++block)
        products.push_back({block, tap, channel});
  // The products that are still in flight as the next fragment is made. Three
  // warpgroups have few registers, and take turns anyway.
  int64_t count = std::ssize(products), perTap = count / schedule.halo,
          depth = std::min<int64_t>(ring.isCramped        ? 0
                                    : ring.consumers == 3 ? 1
                                                          : 2,
                                    perTap - 1);
  Values sums = initial, elements;
  Int filter;
  for (int64_t i = 0; i < count; ++i) {
    const Product &product = products[i];
    if (depth > 0)
      elements = read(product, buffer);
    if (i % perTap == 0)
      filter = awaitFilter(product.tap);
    if (i > depth)
      NVVM::WgmmaWaitGroupSyncOp::create(b, depth);
    if (product.tap > 0 && i % perTap == depth)
      releaseFilter();
    // ptxas would otherwise make a second fragment early, with no room for it.
    if (depth == 0)
      elements = read(product, buffer);
    Values fragment = pack(product, elements);
    sums[product.block] =
        mma.multiply(fragment, product.channel, filter, sums[product.block]);
  }
  return sums;
}

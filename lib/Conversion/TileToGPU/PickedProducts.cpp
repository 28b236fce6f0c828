//===- PickedProducts.cpp - From picked rows to wgmma ---------------------===//

#include "PickedProducts.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <deque>

using namespace mlir;
using namespace nnmlir;

PickedProducts::PickedProducts(GpuKernel &kernel, tile::CopyOp copy,
                               const KernelPlan &kernelPlan,
                               const WarpgroupMma &mma)
    : kernel(kernel), b(kernel.b), ring(std::get<RingPlan>(kernelPlan.details)),
      plan(ring.picks->image), reads(ring.picks->reads), mma(mma),
      blocks(kernel.schedule.waveRows(/*ofA=*/true) / (4 * kWarpRows)),
      abreast(ceilDiv(plan.run, 2)) {
  TileRows image(kernel, copy.getView(), kernelPlan.a, plan,
                 kernel.index(copy.getRow()));
  // Were this the store's own value, it would keep registers through the loop.
  Int own = mma.row() + kernel.wave % 4 * std::max(8 * plan.run, kWarpRows) +
            kernel.lane / 4 * plan.run;
  for (int64_t row = 0; row < 2 * blocks; row += plan.run) {
    TileRows::Pixel &run =
        runs.emplace_back(image.locate(own + mma.ownRow(row)));
    run.offsetBytes = run.offsetBytes + kernel.lane % 4 * plan.laneBytes;
  }
}

/// The products that share words follow each other. Taps with few phases
/// alternate with the others, whose products hide their picks.
SmallVector<PickedProducts::Product> PickedProducts::listProducts() const {
  const Schedule &schedule = kernel.schedule;
  int64_t together =
      std::max(schedule.halo / schedule.stagesPerStep(), reads.sharers);
  SmallVector<Product> products;
  auto addSet = [&](int64_t firstTap, int64_t channel, int64_t block) {
    size_t before = products.size();
    for (int64_t tap = firstTap; tap < firstTap + reads.sharers; ++tap)
      if (schedule.phases == 1 ||
          std::ranges::count(ring.picks->copies, tap, &PickPlan::Copy::tap) > 0)
        products.push_back({block, tap, channel, products.size() == before});
  };
  for (int64_t first = 0; first < schedule.halo; first += together)
    for (int64_t channel = 0; channel < schedule.tapK();
         channel += 8 * plan.perLane)
      for (int64_t tap = first; tap < first + together; tap += reads.sharers)
        for (int64_t block = 0; block < blocks; block += abreast)
          addSet(tap, channel, block);
  return products;
}

/// In the order of a fragment's words.
PickedProducts::Words PickedProducts::read(const Product &product,
                                           const Int &buffer) const {
  Words words;
  for (int64_t word : {0, 4})
    for (int64_t run = 2 * product.block / plan.run;
         run <= (2 * product.block + 1) / plan.run; ++run)
      for (int64_t half = 0; half < plan.perLane; ++half) {
        int64_t channel = word * plan.perLane + half,
                row = plan.rowBytes(product.channel + channel);
        for (auto [offset, bytes] : reads.sets[product.tap / reads.sharers])
          words[{run, channel}].push_back(
              toWords(b, kernel.loadShared(rawType(b, bytes),
                                           runs[run].offsetBytes + buffer +
                                               (row + offset))));
      }
  return words;
}

Values PickedProducts::pack(int64_t block, int64_t number,
                            const Words &words) const {
  const std::vector<RunReads::Read> &set = reads.sets[number / reads.sharers];
  Values fragment;
  for (int64_t i = 0; i < 4; ++i) {
    int64_t row = 2 * block + i % 2, run = row / plan.run;
    const PlaneRows::Tap &tap = plan.tapOf(row % plan.run, number);
    auto read = std::prev(std::ranges::upper_bound(
        set, tap.bytes, {}, &RunReads::Read::offsetBytes));
    int64_t at = tap.bytes - read->offsetBytes;
    auto wordOf = [&](int64_t half) {
      return words.at(
          {run, i / 2 * 4 * plan.perLane + half})[read - set.begin()][at / 4];
    };
    Value word = plan.perLane == 1
                     ? wordOf(0)
                     : permuteBytes(b, wordOf(0), wordOf(1),
                                    at % 4 == 0 ? 0x5410 : 0x7632);
    Bool isInside = runs[run].has(tap);
    fragment.push_back(
        isInside.is(true) ? word : select(isInside, Int(b, word), 0).as(b, 32));
  }
  return fragment;
}

Values PickedProducts::multiply(const Int &buffer,
                                function_ref<Int(int64_t)> awaitFilter,
                                function_ref<void()> releaseFilter,
                                ValueRange initial) const {
  const Schedule &schedule = kernel.schedule;
  const std::vector<PickPlan::Copy> &copies = ring.picks->copies;
  SmallVector<Product> products = listProducts();
  int64_t count = std::ssize(products), stages = schedule.stagesPerStep(),
          inFlight = std::min(ring.picks->depth,
                              count / ceilDiv(stages, reads.sharers) - 1),
          lead = ring.picks->readsAhead ? 1 : 0;
  auto stageOf = [&](int64_t i) { return stages > 1 ? products[i].tap : 0; };
  SmallVector<int64_t> lastUses(stages);
  for (int64_t i = 0; i < count; ++i)
    lastUses[stageOf(i)] = i;

  Values sums = initial;
  SmallVector<Int> filters;
  std::deque<Words> words;
  for (int64_t i = 0, readUpTo = 0, released = 0; i < count; ++i) {
    const Product &product = products[i];
    auto readAhead = [&] {
      for (; readUpTo < std::min(i + lead + 1, count); ++readUpTo)
        if (products[readUpTo].reads)
          words.push_back(read(products[readUpTo], buffer));
    };
    if (i > 0 && product.reads)
      words.pop_front();
    // ptxas would otherwise make a second fragment early, with no room for it.
    if (inFlight > 0)
      readAhead();
    if (stageOf(i) == std::ssize(filters))
      filters.push_back(awaitFilter(stageOf(i)));
    if (i > inFlight)
      NVVM::WgmmaWaitGroupSyncOp::create(b, inFlight);
    for (; lastUses[released] < i - inFlight; ++released)
      releaseFilter();
    readAhead();
    SmallVector<WarpgroupMma::Target> targets;
    for (int64_t block = product.block; block < product.block + abreast;
         ++block) {
      Values fragment = pack(block, product.tap, words.front());
      for (int64_t copy = 0; copy < std::ssize(copies); ++copy)
        if (copies[copy].tap == product.tap - stageOf(i))
          targets.push_back(
              {fragment, copy,
               sums[block * schedule.phases + copies[copy].phase]});
    }
    mma.multiply(product.channel, filters[stageOf(i)], targets);
  }
  return sums;
}

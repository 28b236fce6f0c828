//===- PickTest.cpp - Where rows of planes have each element --------------===//

#include "Naive.h"
#include "nn-mlir/Schedule/KernelPlan.h"

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kTile = 64, kCount = 32;

static void expectRowsApart(const PlaneRows &rows) {
  int64_t end = 0;
  for (int64_t channel = 0; channel < kCount; ++channel) {
    int64_t start = rows.rowBytes(channel) - rows.skewBytes(channel);
    EXPECT_GE(start, end);
    EXPECT_EQ(start % kChunkBytes, 0);
    end = start + rows.chunks * kChunkBytes;
  }
  EXPECT_LE(end, rows.rowBytes(kCount));
}

/// Pixels past the last are dropped, but must stay within the row.
static void expectRowsHoldTheTile(const View &view, AxisRole role,
                                  const PlaneRows &rows, int64_t first) {
  Matrix matrix{view, GemmM, role};
  int64_t bytes = byteWidth(view.type), taps = std::ssize(rows.taps),
          firstPlane = first / rows.planePixels;
  auto placeOf = [&](int64_t pixel) {
    int64_t place = (pixel / rows.planePixels - firstPlane) * rows.pitchBytes;
    for (size_t i = 0; i < view.dims.size(); ++i)
      place += indexAt(view.dims[i],
                       matrix.pointAt(0, pixel % rows.planePixels, 0)) *
               rows.planeStrideBytes[i];
    return place;
  };
  int64_t start = (placeOf(first) + rows.firstBytes) & -rows.alignedBytes,
          last = std::min(first + kTile, view.flatExtent(GemmM)) - 1;
  for (int64_t pixel = first; pixel < first + kTile; ++pixel)
    for (int64_t tap = 0; tap < taps; ++tap) {
      int64_t place = placeOf(pixel) + rows.taps[tap].bytes;
      ASSERT_GE(place, start);
      for (int64_t channel : {0, 1, 7, 15}) {
        int64_t skew = rows.skewBytes(channel),
                chunk = (place + skew - start) / kChunkBytes,
                expected = matrix.at(0, pixel, channel * taps + tap);
        ASSERT_LT(chunk, rows.chunks);
        if (pixel > last)
          continue;
        ASSERT_TRUE(expected != kOutside || rows.taps[tap].bit != 0);
        if (expected == kOutside)
          continue;
        ASSERT_LE(place, placeOf(last) + rows.lastBytes);
        // As it is copied: from its chunk's plane, and that chunk's start in
        // it.
        int64_t from = start + chunk * kChunkBytes;
        Point plane = matrix.pointAt(
            0, (firstPlane + from / rows.pitchBytes) * rows.planePixels,
            channel * taps);
        int64_t source = from % rows.pitchBytes - skew;
        for (size_t i = 0; i < view.dims.size(); ++i)
          if (rows.planeStrideBytes[i] == 0)
            source += indexAt(view.dims[i], plane) *
                      view.dims[i].stride.factor * bytes;
        ASSERT_EQ(source % kChunkBytes, 0);
        ASSERT_EQ(source + (place + skew - from), expected * bytes);
      }
    }
}

/// A phase and a tap have a product exactly where the filter has an element.
static void expectCopiesOfTheFilter(const View &b, const Schedule &schedule,
                                    const RingPlan &ring) {
  Matrix whole{b, GemmN, GemmK}, loaded{ring.b.halo->view, GemmN, GemmM};
  for (int64_t phase = 0; phase < schedule.phases; ++phase)
    for (int64_t tap = 0; tap < schedule.halo; ++tap) {
      int64_t expected = whole.at(0, 3 * schedule.phases + phase, tap);
      EXPECT_EQ(loaded.at(0, 3, phase * schedule.halo + tap), expected);
      if (schedule.phases > 1)
        EXPECT_EQ(std::ranges::count_if(ring.picks->copies,
                                        [&](PickPlan::Copy copy) {
                                          return copy.phase == phase &&
                                                 copy.tap == tap;
                                        }),
                  expected != kOutside);
    }
}

TEST(Picks, RowsHoldEveryElementOfATileWhereThreadsLookForIt) {
  const Chip &chip = *valueOf(parseTarget("sm_90")).chip;
  ProblemDrawer drawer(11);
  int plain = 0, phased = 0;
  for (int draw = 0; draw < 300 && !HasFailure(); ++draw) {
    bool isTf32 = drawer.between(0, 3) == 0;
    std::string text = concat(
        isTf32 ? "conv --tf32 1" : "convfp16", " -F ", drawer.between(1, 2),
        " -n ", drawer.between(1, 4), " -c 32 -k 32 -H ", drawer.between(4, 9),
        " -y ", drawer.between(1, 3), " -p ", drawer.between(0, 3), " -u ",
        drawer.between(1, 2), " -W ", drawer.between(7, 30), " -x ",
        drawer.between(1, 4), " -q ", drawer.between(0, 4), " -v ",
        drawer.between(1, 2), " -j ", drawer.between(1, 2));
    SCOPED_TRACE(text);
    Gemm gemm = gemmOf(text);
    int64_t phases = countPickedPhases(gemm),
            taps = gemm.a.flatExtent(GemmK) / kCount;
    Schedule schedule = valueOf(
        parseSchedule(concat("mma=wgmma_", isTf32 ? "tf32" : "f16",
                             ",copy=tma,picks=2,pack=1,store=rows,halo=", taps,
                             ",phases=", phases, ",tile=", kTile, "x",
                             kCount * phases, "x", taps * (isTf32 ? 16 : 32))));
    Result<KernelPlan> kernel = planKernel(gemm, schedule, chip);
    if (!kernel)
      continue;
    ++(phases > 1 ? phased : plain);
    const auto &ring = std::get<RingPlan>(kernel->details);
    expectRowsApart(ring.picks->image);
    expectRowsApart(*ring.picks->result);
    expectCopiesOfTheFilter(kernel->b, schedule, ring);
    for (int64_t first = 0; first < kernel->a.flatExtent(GemmM);
         first += kTile) {
      expectRowsHoldTheTile(kernel->a, GemmK, ring.picks->image, first);
      expectRowsHoldTheTile(kernel->c, GemmN, *ring.picks->result, first);
    }
  }
  EXPECT_GT(std::min(plain, phased), 60);
}

/// Each element that a run needs lies in one of its reads, which is aligned in
/// every channel's row. A tap is masked exactly where it meets the padding.
static void expectReadsOfRun(const View &view, const PickPlan &plan,
                             int64_t first) {
  const PlaneRows &rows = plan.image;
  Matrix matrix{view, GemmM, GemmK};
  Point point = matrix.pointAt(0, first, 0);
  int64_t place = 0, bytes = byteWidth(view.type);
  for (size_t i = 0; i < view.dims.size(); ++i)
    place += indexAt(view.dims[i], point) * rows.planeStrideBytes[i];
  int32_t outside = 0;
  for (const PlaneRows::Edge &edge : rows.edges)
    if (int64_t index = indexAt(view.dims[edge.dim], point) + edge.distance;
        index < 0 || index >= view.dims[edge.dim].extent.factor)
      outside |= edge.bits;
  for (int64_t pixel = 0; pixel < rows.run; ++pixel)
    for (int64_t number = 0; number < rows.tapCount(); ++number) {
      const PlaneRows::Tap &tap = rows.tapOf(pixel, number);
      int64_t element = matrix.at(0, first + pixel, number);
      ASSERT_EQ((tap.bit & outside) != 0, element == kOutside);
      ASSERT_TRUE(element == kOutside ||
                  (element * bytes - place - tap.bytes) % kChunkBytes == 0);
      int count = 0;
      for (auto [offset, length] :
           plan.reads.sets[number / plan.reads.sharers]) {
        count += offset <= tap.bytes && tap.bytes + bytes <= offset + length;
        for (int64_t channel = 0; channel < kCount; ++channel)
          ASSERT_EQ((rows.rowBytes(channel) + place + offset) % length, 0);
      }
      ASSERT_EQ(count, 1);
    }
}

TEST(Picks, TheReadsOfARunAreAlignedAndHaveAllItsElements) {
  const Chip &chip = *valueOf(parseTarget("sm_90")).chip;
  ProblemDrawer drawer(12);
  int shared = 0, apart = 0;
  for (int draw = 0; draw < 1500 && !HasFailure(); ++draw) {
    bool isTf32 = drawer.between(0, 3) == 0;
    int64_t run = int64_t{1} << drawer.between(1, 3);
    std::string text =
        concat(isTf32 ? "conv --tf32 1" : "convfp16", " -F ",
               drawer.between(1, 2), " -n 2 -c 32 -k 32 -H ",
               drawer.between(4, 6), " -y ", drawer.between(1, 3), " -p ",
               drawer.between(0, 2), " -W ", 2 * drawer.between(4, 20), " -x ",
               drawer.between(1, 4), " -q ", drawer.between(0, 3), " -v ",
               drawer.between(1, 2), " -j ", drawer.between(1, 2));
    SCOPED_TRACE(concat(text, ", run=", run));
    Gemm gemm = gemmOf(text);
    int64_t taps = gemm.a.flatExtent(GemmK) / kCount;
    Result<KernelPlan> kernel = planKernel(
        gemm,
        valueOf(parseSchedule(concat(
            "mma=wgmma_", isTf32 ? "tf32" : "f16",
            ",copy=tma,picks=1,pack=1,stages=8,run=", run, ",halo=", taps,
            ",tile=256x32x", taps * (isTf32 ? 16 : 32)))),
        chip);
    if (!kernel)
      continue;
    const PickPlan &plan = *std::get<RingPlan>(kernel->details).picks;
    ++(plan.reads.sharers > 1 ? shared : apart);
    expectRowsApart(plan.image);
    for (int64_t first = 0; first < kernel->a.flatExtent(GemmM); first += run)
      expectReadsOfRun(kernel->a, plan, first);
  }
  EXPECT_GT(std::min(shared, apart), 50);
}

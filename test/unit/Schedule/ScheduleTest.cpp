//===- ScheduleTest.cpp - Schedules: their text, plans and ranking --------===//

#include "Naive.h"
#include "nn-mlir/Schedule/Scheduler.h"

#include <cmath>
#include <set>

using namespace nnmlir;
using enum AxisRole;
using testing::HasSubstr;

static const Chip &chipOf(std::string_view name) {
  return *valueOf(parseTarget(name)).chip;
}

TEST(ScheduleText, RoundTrips) {
  ProblemDrawer drawer(1);
  for (int draw = 0; draw < 500; ++draw) {
    Schedule schedule{.instruction = "any_name",
                      .tileM = drawer.between(1, 1024),
                      .tileN = drawer.between(1, 1024),
                      .tileK = drawer.between(1, 1024),
                      .wavesM = drawer.between(1, 16),
                      .wavesN = drawer.between(1, 16),
                      .stages = drawer.between(2, 16),
                      .copy = static_cast<CopyMethod>(drawer.between(0, 2)),
                      .store = static_cast<StoreMethod>(drawer.between(0, 3)),
                      .teams = drawer.between(1, 2),
                      .swap = drawer.between(0, 1),
                      .splits =
                          drawer.between(0, 1) ? 1 : drawer.between(2, 4096),
                      .indexBits = 32 * drawer.between(1, 2)};
    ASSERT_EQ(valueOf(parseSchedule(toString(schedule))), schedule)
        << toString(schedule);
  }
}

TEST(ScheduleText, TakesFieldsInAnyOrderAndOmitsDefaults) {
  EXPECT_EQ(toString(valueOf(parseSchedule("swap=0,tile=8x16x32,mma=m"))),
            "mma=m,tile=8x16x32,waves=1x1,stages=2");
  EXPECT_EQ(toString(valueOf(parseSchedule("splits=3,block=1x8x3,index=32"))),
            "block=1x8x3,splits=3");
}

TEST(ScheduleText, RefusesWithTheCause) {
  for (auto [text, cause] : {
           std::pair("", "expected 'field=value' in the schedule, but got ''"),
           {"mma=m,tile=8x8x8,", "expected 'field=value'"},
           {"tile=8x8x8", "to give 'mma' and 'tile'"},
           {"mma=m", "to give 'mma' and 'tile'"},
           {"mma=m,size=8", "unknown schedule field 'size'"},
           {"swap=0,swap=1", "the schedule field 'swap' is given twice"},
           {"block=1x0x4", "'block' (1x0x4) to be numbers joined by 'x'"},
           {"block=1x1x4,swap=1", "no other fields than 'threads', 'sharers', "
                                  "'splits', 'index', 'slab' and "
                                  "'slide', which may have 'stages'"},
           {"tile=8x8", "'tile' (8x8) to be 3 numbers joined by 'x', each"},
           {"tile=8x8x", "'tile' (8x8x)"},
           {"tile=8x0x8", "'tile' (8x0x8)"},
           {"tile=8x-8x8", "'tile' (8x-8x8)"},
           {"tile=8x8x18446744073709551624", "'tile'"},
           {"waves=0x1", "'waves' (0x1)"},
           {"stages=1", "'stages' (1) to be a number from 2 to"},
           {"stages=2.5", "'stages' (2.5)"},
           {"swap=2", "'swap' (2)"},
           {"splits=0", "'splits' (0)"},
           {"block=1x1,sharers=3", "'sharers' (3) to divide its threads (256)"},
           {"mma=m,tile=8x8x8,taps=3,copy=tma,pack=1",
            "with no 'halo' or 'pack'"},
           {"mma=m,tile=8x8x8,mirror=1", "'mirror' only in a schedule with"},
           {"mma=m,tile=8x8x8,store=x",
            "to be direct, staged, tma, planes, rows, sectors or filters"},
           {"mma=m,tile=8x8x8,sharers=2", "'sharers' only in a schedule with"},
           {"block=1x1,threads=96", "'threads' (96) to be 64, 128 or 256"},
           {"mma=m,tile=8x8x8,threads=64", "'threads' only in a schedule with"},
           {"teams=0", "'teams' (0)"},
           {"mma=m,tile=8x8x8,index=48", "'index' (48) to be 32 or 64"},
           {"copy=dma", "'copy' (dma) to be registers, async or tma"},
           {"store=", "'store' () to be direct, staged, tma, planes, rows, "
                      "sectors or filters"},
       })
    EXPECT_THAT(errorOf(parseSchedule(text)), HasSubstr(cause)) << text;
}

TEST(Plan, RefusesWithTheCause) {
  const std::string last = " -I NHWC -f NHWC -O NHWC",
                    f16 = "convfp16 -F 1 -n 2 -H 9 -W 9 -c 64 -k 64" + last,
                    nchw = "convfp16 -F 1 -n 2 -H 9 -W 9 -c 64 -k 64",
                    mfma = "mma=mfma_16x16x16_f16,",
                    mma = "mma=mma_16x8x16_f16,",
                    ring = "mma=wgmma_f16,copy=tma,";
  struct Case {
    std::string problem, target, schedule, cause;
  };
  // clang-format off
  for (const Case &test : std::vector<Case>{
      {f16, "gfx942", mma + "tile=32x32x32", "gfx942 has no instruction 'mma_16x8x16_f16'"},
      {f16, "gfx942", "mma=mfma_16x16x4_f32,tile=32x32x32", "does not multiply f16 by f16"},
      {"conv -F 1", "gfx942", "mma=mfma_16x16x8_xf32,tile=32x32x32", "needs a problem that allows TF32"},
      {f16, "gfx942", mfma + "tile=32x32x32,waves=4x1", "to be a multiple of 16x16"},
      {f16, "gfx942", mfma + "tile=32x32x48", "the tile's k and the waves to be powers of two"},
      {f16, "gfx942", mfma + "tile=48x32x32,waves=3x1", "the tile's k and the waves to be powers of two"},
      {f16, "gfx942", "mma=dot2_f16,tile=48x32x32", "sides (48x32) to be powers of two; others need copy=tma, or AMD's matrix cores"},
      {f16, "sm_80", mma + "tile=32x96x32", "sides (32x96) to be powers of two"},
      {f16, "gfx942", "mma=mfma_16x16x16_f16,tile=48x32x32,waves=2x1", "to be a multiple of 16x16"},
      {"conv -F 1", "gfx942", "mma=mfma_16x16x4_f32,tile=48x128x16,waves=1x8", "an element per thread in 16 rows of the tile, the largest power of two that divides 48"},
      {f16, "gfx950", "mma=mfma_16x16x32_f16,tile=96x64x32,waves=2x2,copy=async", "16 bytes per thread in 32 rows"},
      {f16, "gfx942", mfma + "tile=32x32x32,copy=tma", "copy=tma and wgmma need each other"},
      {f16, "gfx942", mfma + "tile=32x32x32,teams=2", "need copy=tma"},
      {f16, "gfx942", mfma + "tile=32x32x32,store=staged", "need copy=tma"},
      {f16, "gfx942", mfma + "tile=32x32x32,stages=3", "expected 2 stages"},
      {f16, "gfx942", mfma + "tile=32x32x32,copy=async", "gfx942 has no asynchronous copy"},
      {f16, "gfx950", "mma=mfma_16x16x32_f16,tile=32x32x32,copy=async,index=64", "needs a matrix instruction and index=32"},
      {nchw, "gfx950", "mma=mfma_16x16x32_f16,tile=32x32x32,copy=async", "needs 16 aligned bytes of each operand"},
      {f16, "gfx942", mfma + "tile=256x256x32,waves=8x4", "threads, but got 2048"},
      {f16, "gfx942", mfma + "tile=32x32x16", "the tile's k (16) to be from 32 to 64"},
      {f16, "gfx942", mfma + "tile=32x32x128", "the tile's k (128)"},
      {f16, "gfx942", mfma + "tile=256x256x32", "registers, and spill"},
      {"conv -F 1", "gfx906", "mma=fma_f32,tile=8x8x4", "an element per thread"},
      {nchw, "sm_80", mma + "tile=32x32x32,copy=async", "contiguous along gemmK"},
      {f16, "sm_80", mma + "tile=64x64x64,waves=2x2,copy=async,stages=16", "262144 bytes of shared memory, but sm_80 has 101376"},
      {"convfp16 -F 1 -n 1000000", "gfx942", mfma + "tile=32x32x32", "too large for index=32"},
      {"convfp16 -F 1", "gfx942", mfma + "tile=32x32x32,splits=4096", "more than 1 GiB of workspace"},
      {f16, "sm_90", "mma=wgmma_f16,tile=64x64x64", "copy=tma and wgmma need each other"},
      {f16, "sm_90", ring + "tile=64x64x8", "to take 32, 64 or 128 bytes"},
      {f16, "sm_90", ring + "tile=64x264x64", "no shape for a tile of 64x264"},
      {f16, "sm_90", ring + "tile=128x64x64,waves=2x1,teams=2", "at most 3 warpgroups"},
      {f16, "sm_90", ring + "tile=256x256x64", "512 sums, and spill"},
      {f16, "sm_90", ring + "tile=64x8x64,store=staged", "multiples of 16 columns"},
      {f16, "sm_90", ring + "tile=64x32x64,store=staged,swap=1", "along gemmM needs multiples of 64 columns"},
      {"convfp16 -F 1 -c 64 -k 60" + last, "sm_90", ring + "tile=64x64x64,store=tma", "TMA cannot store C: its rows are not aligned"},
      {f16, "gfx942", mfma + "tile=32x32x32,resident=b", "queue, fetch and ahead need copy=tma"},
      {"convfp16 -F 2 -c 64 -k 64 -H 9 -W 9 -u 2 -v 2" + last, "sm_90", ring + "tile=64x64x64,store=tma", "its rows are not evenly spaced"},
      {nchw, "sm_90", ring + "tile=64x64x64", "TMA cannot load A"},
      {"convfp16 -F 4 -c 64 -k 64" + last, "sm_90", ring + "tile=64x48x64", "the transposed B to be a multiple of 32"},
      {"conv -F 4 -c 64 -k 64 --tf32 1" + last, "sm_90", "mma=wgmma_tf32,copy=tma,tile=64x64x32", "wgmma cannot transpose A"},
      {f16, "gfx942", "block=1x1x1", "to have 8 numbers, one per axis"},
      {f16, "gfx942", "block=1x1x1x1x1x1x2x1", "to divide the reduction's axis 's'"},
      {f16, "gfx942", "block=1x2x7x7x8x1x1x8", "a block of at most 1024 products"},
      {f16, "gfx942", "block=1x2x7x7x8x1x1x1", "registers, and spill"},
      {"convfp8 -F 1", "gfx950", "block=1x1x1x1x1x1x1x1", "8-bit floats need the matrix instructions"},
      {"convfp8 -F 1", "gfx906", "", "gfx906 cannot multiply fp8"},
      {"convfp8 -F 1", "gfx906", "", "fp8 (FNUZ) runs on gfx942"},
  })
    // clang-format on
    EXPECT_THAT(
        errorOf(chooseSchedule(gemmOf(test.problem), chipOf(test.target),
                               test.schedule, /*singleKernel=*/false)),
        HasSubstr(test.cause))
        << test.schedule;
}

TEST(Plan, SplitsOnlyAStaticResultAndWhereAllowed) {
  const char *split = "mma=mfma_16x16x4_f32,tile=32x32x16,splits=2";
  ConvProblem problem = problemOf("conv -F 1 -n 2");
  auto causeFor = [&](bool singleKernel) {
    return errorOf(chooseSchedule(valueOf(toImplicitGemm(problem)).gemm,
                                  chipOf("gfx942"), split, singleKernel));
  };
  EXPECT_EQ(causeFor(false), "");
  EXPECT_THAT(causeFor(true), HasSubstr("takes two kernels"));
  problem.dynamicBatch = true;
  EXPECT_THAT(causeFor(false), HasSubstr("a result of static size"));
  problem.direction = Direction::BackwardWeight;
  EXPECT_EQ(causeFor(false), "");
}

TEST(Plan, WidensIndicesAtTwoGibibytes) {
  auto isWide = [](int64_t batch) {
    return needsWideIndices(
        gemmOf(concat("conv -F 1 -c 1 -k 1 -H 1 -W 1 -y 1 -x 1 -n ", batch)));
  };
  EXPECT_FALSE(isWide((1 << 29) - 1));
  EXPECT_TRUE(isWide(1 << 29));
}

TEST(Plan, RefusesPaddingBeyondWideIndices) {
  ConvProblem problem =
      problemOf("conv -F 1 -n 1 -c 1 -k 1 -H 1 -W 1048576 -y 1 -x 1");
  problem.spatial[0].stride = problem.spatial[0].padStart = kMaxExtent;
  EXPECT_THAT(errorOf(checkSupported(valueOf(toImplicitGemm(problem)).gemm,
                                     chipOf("gfx942"))),
              HasSubstr("at most 2^52 bytes"));
}

/// Expects the threads to move each element of a tile once, in whole vectors,
/// and to a place of its own in shared memory.
static void expectExactCopy(const View &view, AxisRole role,
                            const SidePlan &side, int64_t rows, int64_t columns,
                            int64_t threads) {
  const CopyPlan &copy = side.copy;
  int64_t bytes = byteWidth(view.type);
  ASSERT_EQ(vectorWidth(view, copy.alongK ? GemmK : role) % copy.vector, 0);
  ASSERT_EQ(copy.loadCount() * copy.vector * threads, rows * columns);
  ASSERT_EQ(side.bytes, rows * columns * bytes);
  auto expectRuns = [](const std::vector<int64_t> &offsets,
                       const BitMap &ofThread, int64_t length) {
    ASSERT_EQ(ofThread.mask() % length, 0);
    ASSERT_EQ(std::ssize(offsets) % length, 0);
    for (int64_t i = 0; i < std::ssize(offsets); ++i)
      ASSERT_EQ(offsets[i],
                offsets[i - i % length] / length * length + i % length);
  };
  expectRuns(copy.rows, copy.rowOfThread, copy.alongK ? 1 : copy.vector);
  expectRuns(copy.columns, copy.columnOfThread, copy.alongK ? copy.vector : 1);
  if (!side.readsTranspose())
    expectRuns(copy.columns, copy.columnOfThread, copy.run);

  BitMap offsetOfPlace = side.placeOfRow.inverse().then(side.offsetOfRow);
  ASSERT_EQ((side.readsTranspose() || copy.byColumns ? side.offsetOfColumn
                                                     : offsetOfPlace)
                    .mask() %
                16,
            0);
  if (copy.byColumns) {
    // A load along the rows is one write, and a read has no other lane's rows.
    int64_t written = copy.alongK ? 1 : copy.vector;
    for (int64_t row = 0; row < rows; ++row)
      ASSERT_EQ(offsetOfPlace(row),
                offsetOfPlace(row & -written) / (4 * written) * (4 * written) +
                    row % written * 4);
    ASSERT_EQ(side.readOfLane.mask() % (4 * side.rowsPerRead), 0);
  }
  // A load straight into shared memory has no address for each lane.
  for (int64_t lane = 0; copy.byWave && lane < 64; ++lane)
    ASSERT_EQ(offsetOfPlace(copy.rowOfThread(lane)) ^
                  side.offsetOfColumn(copy.columnOfThread(lane)),
              16 * lane);
  std::vector<int> moves(rows * columns), writes(rows * columns);
  for (int64_t thread = 0; thread < threads; ++thread)
    for (int64_t row : copy.rows) {
      row += copy.rowOfThread(thread);
      int64_t offset = offsetOfPlace(row), shift = copy.columnOfThread(thread);
      for (int64_t column : copy.columns) {
        ++moves.at(row * columns + column + shift);
        ++writes.at((offset ^ side.offsetOfColumn(column + shift)) / bytes);
      }
    }
  ASSERT_EQ(std::ranges::count(moves, 1), rows * columns);
  ASSERT_EQ(std::ranges::count(writes, 1), rows * columns);
}

/// Any type that the chip multiplies, and extents from 1 to the limits.
static ConvProblem drawProblem(ProblemDrawer &drawer, const Chip &chip) {
  using enum ElementType;
  constexpr std::array kTypes = {F32, F16, F16, BF16, I8, F8E4M3FN, F8E5M2FNUZ};
  while (true) {
    bool dense = drawer.between(0, 2);
    ConvProblem problem = dense ? drawer.plain() : drawer.scattered();
    ElementType type = kTypes[drawer.between(0, kTypes.size() - 1)];
    bool channelsLast = dense && drawer.between(0, 1);
    for (TensorRole role : kTensorRoles) {
      ConvTensor &tensor = problem.tensor(role);
      tensor.type = type;
      if (channelsLast)
        std::ranges::rotate(tensor.layout.begin() + 1,
                            tensor.layout.begin() + 2, tensor.layout.end());
    }
    if (byteWidth(type) == 1)
      problem.output.type = type == I8 ? I32 : F32;
    problem.tf32 = type == F32 && drawer.between(0, 1);
    if (dense) {
      int64_t mostBits = drawer.between(0, 3) ? 7 : 24;
      for (int64_t *extent :
           {&problem.batch, &problem.inChannels, &problem.outChannels,
            &problem.spatial[0].input, &problem.spatial[1].input})
        *extent <<= drawer.between(0, 1) * drawer.between(0, mostBits);
      problem.dynamicBatch = drawer.between(0, 3) == 0;
      problem.spatial[0].dynamic = drawer.between(0, 3) == 0;
    }
    if (validate(problem) && chip.multiplies(operandKind(type)))
      return problem;
  }
}

/// Runs expectExactCopy on both operands. False if the schedule is not legal.
static bool expectExactCopies(const ConvProblem &problem,
                              const Schedule &schedule, const Chip &chip) {
  Result<KernelPlan> plan =
      planKernel(valueOf(toImplicitGemm(problem)).gemm, schedule, chip);
  if (!plan)
    return false;
  SCOPED_TRACE(
      concat(chip.name, " ", toString(schedule), " ", describe(problem)));
  const auto &waves = std::get<WavePlan>(plan->details);
  expectExactCopy(plan->a, GemmM, waves.a, schedule.tileM, schedule.tileK,
                  waves.threads);
  expectExactCopy(plan->b, GemmN, waves.b, schedule.tileN, schedule.tileK,
                  waves.threads);
  return true;
}

TEST(Plan, CopiesMoveEachElementOnce) {
  ProblemDrawer drawer(2);
  auto chips = allChips();
  int legal = 0;
  for (int draw = 0; draw < 20000 && !HasFailure(); ++draw) {
    const Chip &chip = chips[draw % chips.size()];
    ConvProblem problem = drawProblem(drawer, chip);
    auto power = [&](int least, int most) {
      return int64_t{1} << drawer.between(least, most);
    };
    Schedule schedule{
        .instruction = std::string(
            chip.instructions[drawer.between(0, chip.instructions.size() - 1)]
                .name),
        .tileM = power(3, 8),
        .tileN = power(3, 8),
        .tileK = power(4, 7) / byteWidth(problem.filter.type),
        .wavesM = power(0, 2),
        .wavesN = power(0, 2),
        .swap = drawer.between(0, 1),
        .indexBits = 64};
    if (expectExactCopies(problem, schedule, chip))
      ++legal;
  }
  EXPECT_GT(legal, 300);
}

TEST(Plan, AsynchronousCopiesOfWordsMoveEachElementOnce) {
  ProblemDrawer drawer(8);
  auto power = [&](int least, int most) {
    return int64_t{1} << drawer.between(least, most);
  };
  const Chip &chip = chipOf("sm_80");
  int legal = 0;
  for (int draw = 0; draw < 6000 && !HasFailure(); ++draw) {
    ConvProblem problem = drawProblem(drawer, chip);
    if (problem.filter.type != ElementType::F32)
      continue;
    Schedule schedule{.instruction =
                          problem.tf32 ? "mma_16x8x8_tf32" : "fma_f32",
                      .tileM = power(4, 7),
                      .tileN = power(4, 7),
                      .tileK = power(3, 5),
                      .wavesM = power(0, 1),
                      .wavesN = power(0, 2),
                      .copy = CopyMethod::Async,
                      .swap = drawer.between(0, 1),
                      .indexBits = 64};
    if (expectExactCopies(problem, schedule, chip))
      ++legal;
  }
  EXPECT_GT(legal, 200);
}

TEST(Plan, CopiesOfSeveralPanelsMoveEachElementOnce) {
  ProblemDrawer drawer(5);
  auto power = [&](int least, int most) {
    return int64_t{1} << drawer.between(least, most);
  };
  const Chip &chip = chipOf("gfx942");
  int legal = 0;
  for (int draw = 0; draw < 3000 && !HasFailure(); ++draw) {
    ConvProblem problem = drawProblem(drawer, chip);
    Schedule schedule{.instruction = std::string(
                          std::ranges::find(chip.instructions,
                                            operandKind(problem.filter.type),
                                            &Instruction::operands)
                              ->name),
                      .tileM = power(4, 6) * (2 * drawer.between(1, 3) + 1),
                      .tileN = power(4, 6) * drawer.between(1, 3),
                      .tileK = power(6, 7) / byteWidth(problem.filter.type),
                      .wavesM = power(0, 2),
                      .wavesN = power(0, 2),
                      .swap = drawer.between(0, 1),
                      .indexBits = 64};
    if (expectExactCopies(problem, schedule, chip))
      ++legal;
  }
  EXPECT_GT(legal, 50);
}

TEST(Plan, LoadsIntoSharedMemoryMoveEachElementOnce) {
  ProblemDrawer drawer(4);
  auto power = [&](int least, int most) {
    return int64_t{1} << drawer.between(least, most);
  };
  int transposed = 0, plain = 0;
  for (int draw = 0; draw < 300 && !HasFailure(); ++draw) {
    Gemm gemm = gemmOf(concat("convfp16 -n 2 -H 9 -W 9 -c 64 -k 64 -I NHWC -f "
                              "NHWC -O NHWC -F ",
                              power(0, 2)));
    Schedule schedule{.instruction = "mfma_16x16x32_f16",
                      .tileM = power(4, 7) * drawer.between(1, 3),
                      .tileN = power(4, 7) * drawer.between(1, 3),
                      .tileK = power(5, 6),
                      .wavesM = power(0, 2),
                      .wavesN = power(0, 2),
                      .copy = CopyMethod::Async,
                      .swap = drawer.between(0, 1)};
    Result<KernelPlan> plan = planKernel(gemm, schedule, chipOf("gfx950"));
    if (!plan)
      continue;
    SCOPED_TRACE(toString(schedule));
    const auto &waves = std::get<WavePlan>(plan->details);
    ++(waves.a.readsTranspose() ? transposed : plain);
    expectExactCopy(plan->a, GemmM, waves.a, schedule.tileM, schedule.tileK,
                    waves.threads);
    expectExactCopy(plan->b, GemmN, waves.b, schedule.tileN, schedule.tileK,
                    waves.threads);
  }
  EXPECT_GT(std::min(transposed, plain), 30);
}

TEST(Plan, KnowsTheShareOfAnOperandThatIsPadding) {
  auto shares = [](std::string_view options) {
    KernelPlan plan = valueOf(planKernel(
        gemmOf(concat("convfp16 -n 2 -c 64 -k 64 -y 3 -x 3 ", options)),
        valueOf(parseSchedule("mma=mfma_16x16x16_f16,tile=32x32x32")),
        chipOf("gfx942")));
    const auto &waves = std::get<WavePlan>(plan.details);
    return std::pair(waves.a.loadedShare, waves.b.loadedShare);
  };
  using testing::DoubleEq, testing::Pair;
  EXPECT_THAT(shares("-F 1 -H 7 -W 7 -p 0 -q 0"), Pair(1, 1));
  // Of a line's 7 x 3 taps, the first and the last lie outside it.
  EXPECT_THAT(shares("-F 1 -H 7 -W 7 -p 1 -q 0"), Pair(DoubleEq(19. / 21), 1));
  EXPECT_THAT(shares("-F 2 -H 7 -W 7 -p 1 -q 1"),
              Pair(DoubleEq(19. / 21 * 19 / 21), 1));
  EXPECT_THAT(shares("-F 4 -H 7 -W 7 -p 2 -q 0 -l 2"),
              Pair(1, DoubleEq(17. / 21)));
}

TEST(Plan, GathersPatchesInTheirOrderHoweverFewTheyAre) {
  for (int side : {224, 448}) {
    Gemm gemm = gemmOf(concat("convfp16 -n 64 -c 3 -k 768 -F 1 -y 16 -x 16 ",
                              "-u 16 -v 16 -H ", side, " -W ", side));
    EXPECT_TRUE(std::ranges::is_sorted(gatherAxisOrder(gemm))) << side;
  }
}

TEST(Scheduler, RanksSomeLegalSchedulesForEveryProblem) {
  ProblemDrawer drawer(3);
  auto chips = allChips();
  for (int draw = 0; draw < 440 && !HasFailure(); ++draw) {
    const Chip &chip = chips[draw % chips.size()];
    ConvProblem problem = drawProblem(drawer, chip);
    bool singleKernel = drawer.between(0, 1);
    SCOPED_TRACE(concat(chip.name, " ", describe(problem)));
    Gemm gemm = valueOf(toImplicitGemm(problem)).gemm;
    Result<std::vector<Schedule>> ranked =
        rankSchedules(gemm, chip, {singleKernel});
    ASSERT_EQ(errorOf(checkSchedulable(gemm, chip, {singleKernel})),
              errorOf(ranked));
    ASSERT_EQ(errorOf(ranked), "");
    ASSERT_FALSE(ranked->empty());
    std::set<std::string> texts;
    for (const Schedule &schedule : *ranked) {
      std::string text = toString(schedule);
      ASSERT_TRUE(texts.insert(text).second) << "twice: " << text;
      ASSERT_EQ(errorOf(chooseSchedule(gemm, chip, text, singleKernel)), "")
          << text;
      KernelPlan plan = valueOf(planKernel(gemm, schedule, chip));
      ASSERT_LE(plan.threads(), 1024) << text;
      double microseconds =
          estimateMicroseconds(applySchedule(gemm, schedule), schedule, plan,
                               chip, chip.computeUnits);
      ASSERT_TRUE(std::isfinite(microseconds) && microseconds > 0) << text;
    }
    ASSERT_EQ(valueOf(chooseSchedule(gemm, chip, "", singleKernel)),
              ranked->front());
  }
}

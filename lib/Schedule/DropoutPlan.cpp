//===- DropoutPlan.cpp - How dropout's work is divided --------------------===//

#include "nn-mlir/Schedule/DropoutPlan.h"
#include "nn-mlir/Schedule/ScheduleText.h"
#include "nn-mlir/Support/Integers.h"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

using namespace nnmlir;

static constexpr int64_t kLongestVector = 8, kMostSegments = 64,
                         kMostRows = int64_t{1} << 30, kMostUnroll = 20;
/// One run of Philox gives this many words.
static constexpr int64_t kPhiloxWords = 4;

MergedLayout nnmlir::mergeAxes(const TensorOperand &tensor, int64_t vector) {
  MergedLayout layout;
  std::vector<int64_t> strides = tensor.strides();
  for (size_t i = 0; i < strides.size(); ++i) {
    int64_t extent = tensor.shape[i];
    if (extent == 1)
      continue;
    if (!layout.strides.empty() &&
        layout.strides.back() == extent * strides[i]) {
      layout.extents.back() *= extent;
      layout.strides.back() = strides[i];
    } else {
      layout.extents.push_back(extent);
      layout.strides.push_back(strides[i]);
    }
  }
  if (layout.extents.empty())
    layout.extents = layout.strides = {1};
  if (layout.strides.back() != 1)
    return layout;

  layout.width = std::min(
      vector, std::min(tensor.firstElementAlignmentBytes(), kChunkBytes) /
                  byteWidth(tensor.type));
  // A lone axis may end in part of a vector, which is done element by element.
  for (size_t i = 0; i + 1 < layout.strides.size(); ++i)
    layout.width = std::gcd(std::gcd(layout.width, layout.strides[i]),
                            layout.extents.back());
  return layout;
}

static ScheduleField threadsField(int64_t &threads) {
  return {"threads", &threads, 64, 256, /*powerOfTwo=*/true};
}

static int64_t shortestVector(const DropoutProblem &problem) {
  return problem.draws() && !drawsXorwow(problem) ? kPhiloxWords : 1;
}

static std::vector<ScheduleField> fieldsOf(const DropoutProblem &problem,
                                           DropoutSchedule &schedule) {
  std::vector<ScheduleField> fields = {
      threadsField(schedule.threads),
      {"vector", &schedule.vector, shortestVector(problem), kLongestVector,
       true},
      {"unroll", &schedule.unroll, 1, kMostUnroll}};
  if (drawsXorwow(problem)) {
    fields.push_back({"segments", &schedule.segments, 1, kMostSegments});
    fields.push_back({"rows", &schedule.rows, 1, kMostRows});
  }
  fields.push_back({"index", &schedule.indexBits, 32, 64, true});
  return fields;
}

static int64_t rowsOf(const DropoutProblem &problem) {
  return ceilDiv(problem.tensors()[0].elementCount(), kXorwowStreams);
}

/// The most segments that pay for their jumps, and that memory can use.
static int64_t chooseSegments(const DropoutProblem &problem, const Chip &chip,
                              int64_t unroll) {
  // The loads in flight must cover this latency. Shorter elements count as f32
  // too: on an H100, their extra jumps cost more than they gain.
  constexpr double kLatencyNanoseconds = 1000;
  double saturating = chip.memoryGBPerSecond * kLatencyNanoseconds /
                      static_cast<double>(kXorwowStreams * unroll *
                                          byteWidth(ElementType::F32));
  // A jump of every stream takes about twice that latency. With s segments the
  // time is then 2 s + rows / (s unroll).
  double paying = problem.dynamic
                      ? saturating
                      : std::sqrt(static_cast<double>(rowsOf(problem)) /
                                  static_cast<double>(2 * unroll));
  auto segments =
      static_cast<uint64_t>(std::min(std::ceil(saturating), paying));
  return std::min(static_cast<int64_t>(std::bit_ceil(segments)), kMostSegments);
}

/// Everything but the segments and the index width, which follow from the rest.
static DropoutSchedule defaultShape(const DropoutProblem &problem,
                                    const Chip &chip) {
  std::vector<TensorOperand> tensors = problem.tensors();
  DropoutSchedule schedule = {.threads = 128};
  // Without wide accesses, short vectors keep a wave's addresses together.
  schedule.vector = std::max({mergeAxes(tensors[0], kLongestVector).width,
                              mergeAxes(tensors[1], kLongestVector).width,
                              shortestVector(problem)});
  if (!drawsXorwow(problem)) {
    // A small tensor is better spread over more threads.
    constexpr int64_t kWorkgroupsPerUnit = 32;
    bool large =
        tensors[0].elementCount() >= schedule.vector * schedule.threads *
                                         chip.computeUnits * kWorkgroupsPerUnit;
    // Reading a mask leaves no arithmetic for a second load to hide behind, and
    // 16-bit elements are fastest with one vector a thread.
    bool reads = !problem.draws() && byteWidth(tensors[0].type) == 2;
    schedule.unroll = large && !reads ? 2 : 1;
    return schedule;
  }
  // Five steps bring the state's words back to their registers.
  constexpr int64_t kTurn = 5, kManyRows = 512;
  int64_t rows = rowsOf(problem);
  schedule.unroll = problem.dynamic ? 2 * kTurn : std::min(rows, 2 * kTurn);
  // Threads are scarce, the more so with few segments, and a vector of eight
  // streams leaves too few.
  schedule.vector = std::min<int64_t>(
      schedule.vector, rows < kManyRows && !problem.dynamic ? 2 : 4);
  return schedule;
}

static void cutRows(const DropoutProblem &problem, const Chip &chip,
                    DropoutSchedule &schedule) {
  // A launch may be far larger than the typical one, and must not be all jumps.
  constexpr int64_t kFewestDynamicRows = 160;
  int64_t rows = rowsOf(problem);
  if (schedule.segments == 0)
    schedule.segments = chooseSegments(problem, chip, schedule.unroll);
  if (schedule.rows == 0)
    schedule.rows = std::clamp(ceilDiv(rows, schedule.segments),
                               problem.dynamic ? kFewestDynamicRows : 1,
                               kMostRows - kMostUnroll);
  schedule.rows = ceilDiv(schedule.rows, schedule.unroll) * schedule.unroll;
  if (!problem.dynamic)
    schedule.segments =
        std::min(schedule.segments, ceilDiv(rows, schedule.rows));
}

/// Whether every element's number and offset fits an i32, with those past the
/// end that threads work out before they find that they are.
static bool fitsNarrowIndex(const DropoutProblem &problem,
                            const DropoutSchedule &schedule) {
  int64_t overhang =
      drawsXorwow(problem)
          ? (schedule.segments * schedule.rows + 2 * schedule.unroll) *
                kXorwowStreams
          : schedule.threads * schedule.vector * schedule.unroll;
  return !problem.dynamic &&
         std::ranges::all_of(
             problem.tensors(), [&](const TensorOperand &tensor) {
               return std::max(tensor.elementCount() + overhang,
                               tensor.spanElements()) <= INT32_MAX;
             });
}

Result<DropoutSchedule> nnmlir::planDropout(const DropoutProblem &problem,
                                            const Chip &chip,
                                            std::string_view text) {
  DropoutSchedule schedule = defaultShape(problem, chip);
  schedule.segments = schedule.rows = schedule.indexBits = 0;
  if (!text.empty())
    NN_TRY(readFields(text, fieldsOf(problem, schedule)));
  if (drawsXorwow(problem))
    cutRows(problem, chip, schedule);
  bool fits = fitsNarrowIndex(problem, schedule);
  if (schedule.indexBits == 32 && !fits)
    return refused("expected the schedule's 'index' (32) to be 64 for tensors "
                   "that are so large, or whose extents are given at launch");
  if (schedule.indexBits == 0)
    schedule.indexBits = fits ? 32 : 64;
  return schedule;
}

Result<std::string> nnmlir::checkSchedule(const DropoutProblem &problem,
                                          const Chip &chip,
                                          std::string_view text) {
  Result<DropoutSchedule> schedule = planDropout(problem, chip, text);
  NN_TRY(schedule);
  return printFields(fieldsOf(problem, *schedule));
}

std::vector<std::string> nnmlir::listCandidates(const DropoutProblem &problem,
                                                const Chip &chip) {
  std::vector<std::string> candidates;
  auto add = [&](const auto &...parts) {
    Result<std::string> text = checkSchedule(problem, chip, concat(parts...));
    if (text && std::ranges::find(candidates, *text) == candidates.end())
      candidates.push_back(*text);
  };
  add("");
  int64_t vector = defaultShape(problem, chip).vector;
  if (!drawsXorwow(problem)) {
    for (int64_t threads : {64, 128, 256})
      for (int64_t unroll : {1, 2, 4})
        add("threads=", threads, ",unroll=", unroll);
    add("vector=", 2 * vector, ",unroll=1");
    add("vector=", vector / 2, ",unroll=4");
    return candidates;
  }
  for (int64_t unroll : {10, 5}) {
    int64_t segments = chooseSegments(problem, chip, unroll);
    for (int64_t length : {vector, vector == 1 ? 2 : vector / 2})
      for (int64_t count : {segments, segments / 2, 2 * segments})
        add("vector=", length, ",unroll=", std::min(unroll, rowsOf(problem)),
            ",segments=", count);
  }
  return candidates;
}

Result<int64_t> nnmlir::planXorwowSeed(std::string_view text) {
  int64_t threads = 128;
  if (!text.empty())
    NN_TRY(readFields(text, std::array{threadsField(threads)}));
  return threads;
}

Result<std::string> nnmlir::checkSchedule(const XorwowSeedProblem &,
                                          const Chip &, std::string_view text) {
  Result<int64_t> threads = planXorwowSeed(text);
  NN_TRY(threads);
  return printFields(std::array{threadsField(*threads)});
}

std::vector<std::string>
nnmlir::listCandidates(const XorwowSeedProblem &problem, const Chip &chip) {
  return {*checkSchedule(problem, chip, "")};
}

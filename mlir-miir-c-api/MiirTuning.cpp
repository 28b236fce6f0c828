//===- MiirTuning.cpp - perf_config values as schedules -------------------===//
//
// A host compiles and times every value that the library accepts, out of as
// many as 13,440. So a value is accepted only if it describes the tile of one
// of the cost model's best few schedules. Hosts also ship values that won under
// rocMLIR, whose steps are shorter and whose waves are larger than ours, so a
// value that differs only in that way is near enough.
//
//===----------------------------------------------------------------------===//

#include "MiirTuning.h"

#include "nn-mlir/Problem/Text.h"
#include "nn-mlir/Target/BitMap.h"

#include <algorithm>
#include <utility>

using namespace nnmlir;

namespace {
/// A tile in the host's terms, whose m counts channels and whose n pixels.
struct HostTile {
  int64_t m, n, k, waveM, waveN, threads;
};

enum class Match : uint8_t { None, Near, Exact };
} // namespace

static HostTile describe(const Schedule &schedule, size_t rank,
                         const MiirOptions &options, int64_t waveSize) {
  // A direct kernel has no tile, and takes one by its rank.
  if (schedule.isDirect())
    return {32 << rank % 3,     32 << rank / 3 % 3, 32, 32, 32,
            256 >> rank / 9 % 3};
  HostTile tile = {schedule.tileM,
                   schedule.tileN,
                   schedule.tileK,
                   schedule.tileM / schedule.wavesM,
                   schedule.tileN / schedule.wavesN,
                   schedule.wavesM * schedule.wavesN * waveSize};
  // Our gemmM counts the pixels, but for the weight gradient's.
  if ((options.request.problem.direction == Direction::BackwardWeight) ==
      (schedule.swap != 0)) {
    std::swap(tile.m, tile.n);
    std::swap(tile.waveM, tile.waveN);
  }
  return tile;
}

static bool isPowerIn(int64_t value, int64_t least, int64_t most) {
  return isPowerOfTwo(value) && value >= least && value <= most;
}

/// A host's values are powers of two within a range, so the next lower one of
/// those stands for any other size.
static bool names(int64_t field, int64_t size, int64_t least, int64_t most) {
  size = std::clamp(size, least, most);
  return field == size ||
         std::cmp_equal(field, std::bit_floor(static_cast<uint64_t>(size)));
}

/// Workgroup size; m, n and k per block; m and n per thread, which choose
/// nothing. The host's k is too short for us, and counts 8 bytes here. Another
/// k is near.
static Match matchScalarForm(std::span<const int64_t> fields,
                             const HostTile &tile, int64_t elementBytes) {
  if (fields.size() != 6 ||
      fields[0] != std::clamp<int64_t>(tile.threads, 64, 256) ||
      fields[1] != std::clamp<int64_t>(tile.m, 32, 128) ||
      fields[2] != std::clamp<int64_t>(tile.n, 32, 128) ||
      !isPowerIn(fields[3], 4, 16) || !isPowerIn(fields[4], 2, 4) ||
      !isPowerIn(fields[5], 2, 4))
    return Match::None;
  return fields[3] == std::clamp<int64_t>(tile.k * elementBytes / 8, 4, 16)
             ? Match::Exact
             : Match::Near;
}

/// m, n and k packs per block; m and n per wave; the k of a pack; and two
/// flags, which choose nothing. Half as many waves are near.
static Match matchMatrixForm(std::span<const int64_t> fields,
                             const HostTile &tile, bool int8) {
  if (fields.size() != 8 || !names(fields[0], tile.m, 16, 256) ||
      !names(fields[1], tile.n, 4, 256) || !isPowerIn(fields[2], 1, 32) ||
      !isPowerIn(fields[5], 4, 8) ||
      !names(fields[2] * fields[5], tile.k, 1, int8 ? 256 : 64) ||
      (fields[6] != 0 && fields[6] != 1) || (fields[7] != 0 && fields[7] != 1))
    return Match::None;
  auto hasWave = [&](int64_t m, int64_t n) {
    return m <= tile.m && names(fields[3], m, 4, 128) && n <= tile.n &&
           names(fields[4], n, 16, 128);
  };
  if (hasWave(tile.waveM, tile.waveN))
    return Match::Exact;
  return hasWave(2 * tile.waveM, tile.waveN) ||
                 hasWave(tile.waveM, 2 * tile.waveN)
             ? Match::Near
             : Match::None;
}

const Schedule *nnmlir::selectSchedule(const MiirOptions &options,
                                       const Chip &chip,
                                       std::span<const Schedule> candidates) {
  Result<std::vector<int64_t>> fields =
      parseIntegers(options.perfConfig, "--perf_config");
  if (!fields)
    return nullptr;
  const ConvProblem &problem = options.request.problem;
  ElementType type = problem.tensor(problem.operandRoles()[0]).type;
  const Schedule *near = nullptr;
  for (size_t rank = 0; rank < candidates.size(); ++rank) {
    HostTile tile = describe(candidates[rank], rank, options, chip.waveSize);
    Match match = options.matrixCores
                      ? matchMatrixForm(*fields, tile, isInteger(type))
                      : matchScalarForm(*fields, tile, byteWidth(type));
    if (match == Match::Exact)
      return &candidates[rank];
    if (match == Match::Near && !near)
      near = &candidates[rank];
  }
  return near;
}

//===- PlaneRows.cpp - A tile's stretch of each channel -------------------===//

#include "nn-mlir/Schedule/PlaneRows.h"
#include "Swizzle.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <numeric>
#include <span>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kSectorBytes = 32, kBankBytes = 128;
/// Of a channel's row. Longer ones would not fit shared memory.
static constexpr int64_t kMostRowBytes = 8192;

/// Leaves out of the planes as many of the pixels' axes as keep them aligned,
/// and gives the others.
static Result<std::vector<size_t>> findPlanes(const View &view,
                                              PlaneRows &plan) {
  int64_t bytes = byteWidth(view.type);
  std::vector<bool> isOutside(view.dims.size());
  auto leaveOut = [&](size_t axis) {
    const ViewDim *dim = view.axisDim(axis);
    if (!dim || dim->stride.factor * bytes % kChunkBytes != 0)
      return false;
    isOutside[dim - view.dims.data()] = true;
    plan.alignedBytes = std::gcd(plan.alignedBytes, dim->stride.factor * bytes);
    return true;
  };
  if (view.alignmentBytes % kChunkBytes != 0 ||
      !std::ranges::all_of(view.axesOf(Batch), leaveOut))
    return refused("expected a tensor and groups that are aligned to ",
                   kChunkBytes, " bytes");
  std::vector<size_t> pixels = view.axesOf(GemmM);
  while (pixels.size() > 1 && leaveOut(pixels.front()))
    pixels.erase(pixels.begin());

  const ViewDim *channels = view.axisDim(plan.channels);
  bool isFixed = channels && view.isAxis(*channels) &&
                 channels->stride.isStatic() && !pixels.empty();
  plan.planeBytes = bytes;
  for (size_t i = 0; i < view.dims.size() && isFixed; ++i) {
    const ViewDim &dim = view.dims[i];
    bool isInside = !isOutside[i] && &dim != channels;
    isFixed = !isInside || (dim.extent.isStatic() && dim.stride.isStatic() &&
                            dim.stride.factor > 0);
    plan.planeStrideBytes.push_back(isInside ? dim.stride.factor * bytes : 0);
    plan.planeBytes += (dim.extent.factor - 1) * plan.planeStrideBytes.back();
  }
  for (size_t axis : pixels) {
    isFixed &=
        view.axes[axis].extent.isStatic() && view.typicalStride(axis) > 0;
    plan.planePixels *= view.axes[axis].extent.factor;
  }
  if (!isFixed)
    return refused("expected planes of a static size, in images that are "
                   "aligned to ",
                   kChunkBytes, " bytes");
  plan.channelStrideBytes = channels->stride.factor * bytes;
  return pixels;
}

/// Each tap becomes so many, a step apart along an axis.
static void repeatTaps(const View &view, size_t axis, int64_t count,
                       PlaneRows &plan) {
  std::vector<PlaneRows::Tap> taps = std::exchange(plan.taps, {});
  for (int64_t i = 0; i < count; ++i)
    for (PlaneRows::Tap &tap : taps) {
      plan.taps.push_back(tap);
      tap.bytes += view.typicalStride(axis) * byteWidth(view.type);
      for (size_t dim = 0; dim < view.dims.size(); ++dim)
        tap.distances[dim] += view.dims[dim].coefficients[axis];
    }
}

static Status findRuns(const View &view, std::span<const size_t> pixels,
                       PlaneRows &plan) {
  int64_t bytes = byteWidth(view.type),
          line = view.axes[pixels.back()].extent.factor;
  if (line % plan.run != 0)
    return refused("expected the pixels of a line (", line,
                   ") to be a multiple of 'run' (", plan.run, ")");
  plan.pixelBytes = view.typicalStride(pixels.back()) * bytes;
  plan.runAlignedBytes = std::gcd(kChunkBytes, plan.channelStrideBytes);
  for (size_t axis : pixels)
    plan.runAlignedBytes =
        std::gcd(plan.runAlignedBytes, axis == pixels.back()
                                           ? plan.run * plan.pixelBytes
                                           : view.typicalStride(axis) * bytes);
  for (size_t i = 0; i < view.dims.size(); ++i)
    plan.runSkewBytes += view.dims[i].offset * plan.planeStrideBytes[i];
  plan.runSkewBytes &= plan.runAlignedBytes - 1;
  repeatTaps(view, pixels.back(), plan.run, plan);
  return {};
}

/// `line` is the axis of the runs.
static Status findEdges(const View &view, std::span<const size_t> tapAxes,
                        size_t line, PlaneRows &plan) {
  using Distance = std::pair<size_t, int64_t>;
  std::vector<std::vector<Distance>> met(plan.taps.size());
  for (size_t i = 0; i < view.dims.size(); ++i) {
    if (plan.planeStrideBytes[i] == 0)
      continue;
    ViewDim ofRuns = view.dims[i];
    for (size_t axis : tapAxes)
      ofRuns.coefficients[axis] = 0;
    auto [lowest, highest] = view.range(ofRuns);
    int64_t within = (plan.run - 1) * ofRuns.coefficients[line];
    (within < 0 ? lowest : highest) -= within;
    for (size_t tap = 0; tap < met.size(); ++tap)
      if (int64_t distance = plan.taps[tap].distances[i];
          lowest + distance < 0 || highest + distance >= ofRuns.extent.factor)
        met[tap].emplace_back(i, distance);
  }
  std::map<std::vector<Distance>, size_t> kinds;
  std::map<Distance, int32_t> bitsAt;
  for (size_t tap = 0; tap < met.size(); ++tap) {
    if (met[tap].empty())
      continue;
    size_t kind = kinds.try_emplace(met[tap], kinds.size()).first->second;
    if (kind == 32)
      return refused("expected a run whose taps meet the padding in at most 32 "
                     "ways");
    plan.taps[tap].bit = static_cast<int32_t>(1U << kind);
    for (const Distance &distance : met[tap])
      bitsAt[distance] |= plan.taps[tap].bit;
  }
  for (auto [distance, bits] : bitsAt)
    plan.edges.push_back({distance.first, distance.second, bits});
  return {};
}

/// A pixel's place moves on by the innermost stride, and jumps at the end of
/// each axis. It jumps back where the result's lines are longer than the
/// image's.
static Status measureRows(const View &view, std::span<const size_t> pixels,
                          int64_t tile, PlaneRows &plan) {
  int64_t bytes = byteWidth(view.type), mostSkew = plan.mostSkewBytes();
  plan.pitchBytes = ceilDiv(plan.planeBytes + mostSkew, plan.alignedBytes) *
                    plan.alignedBytes;
  auto [first, last] =
      std::ranges::minmax(plan.taps, {}, &PlaneRows::Tap::bytes);
  plan.firstBytes = first.bytes;
  plan.lastBytes = last.bytes;

  int64_t stride = view.typicalStride(pixels.back()) * bytes, period = 1,
          span = saturatingMul(tile - 1, stride);
  for (size_t i = pixels.size(); i-- > 0;) {
    int64_t extent = view.axes[pixels[i]].extent.factor,
            covered = stride * extent;
    period *= extent;
    stride =
        i > 0 ? view.typicalStride(pixels[i - 1]) * bytes : plan.pitchBytes;
    int64_t jump = stride - covered,
            most = (period - std::gcd(period, tile) + tile - 1) / period;
    span += saturatingMul(jump, jump > 0 ? most : (tile - 1) / period);
    plan.firstBytes += std::min<int64_t>(jump, 0);
    plan.lastBytes -= std::min<int64_t>(jump, 0);
  }
  int64_t margin = plan.lastBytes - plan.firstBytes;
  if (span + margin > kMostRowBytes)
    return refused("expected a tile whose pixels and taps lie within ",
                   kMostRowBytes, " bytes of a channel");
  plan.chunks =
      (span + margin + plan.alignedBytes - bytes + mostSkew) / kChunkBytes + 1;
  plan.copiedChunks =
      std::min(static_cast<double>(plan.chunks),
               (static_cast<double>(tile * plan.pitchBytes) /
                    static_cast<double>(plan.planePixels) +
                static_cast<double>(margin + plan.alignedBytes)) /
                   kChunkBytes);
  return {};
}

int64_t PlaneRows::turnsToRead(int64_t bytes) const {
  int64_t unit = std::max<int64_t>(bytes, 4), together = kBankBytes / unit;
  std::array<int64_t, kBankBytes / 4> counts{};
  // Lanes that read the same word are served together.
  for (int64_t lane = 0; lane < together; ++lane)
    if (int64_t place = lane / 4 * run * pixelBytes; place % unit < bytes)
      ++counts[(place + lane % 4 * laneBytes) / unit % together];
  return 32 / together * std::ranges::max(counts);
}

static void placeRows(const View &view, std::span<const size_t> pixels,
                      PlaneRows &plan) {
  int64_t bytes = byteWidth(view.type);
  // The least distance from `least` that keeps so many channels' skew.
  auto distance = [&](int64_t least, int64_t channels) {
    int64_t skew = plan.skewBytes(channels);
    return ceilDiv(least - skew, plan.alignedBytes) * plan.alignedBytes + skew;
  };
  plan.halfBytes =
      distance(plan.chunks * kChunkBytes + plan.mostSkewBytes(), 1);
  // With one tap, copying is too much of the work to lose the sectors.
  int64_t least = distance(plan.perLane * plan.halfBytes, plan.perLane),
          step = plan.taps.size() > 1 ? kChunkBytes : plan.alignedBytes,
          pixelBytes = plan.pixelBytes,
          readBytes = 8 * pixelBytes + (plan.taps.size() > 1 ? 4 - bytes : 0);
  // A warp reads eight pixels of four rows at once.
  auto gapOf = [&](int64_t laneBytes) {
    return std::min(bankGapBytes(laneBytes, 4, kBankBytes), readBytes);
  };
  auto meritOf = [&](int64_t laneBytes) {
    plan.laneBytes = laneBytes;
    return plan.run == 1 ? gapOf(laneBytes)
                         : -plan.turnsToRead(plan.runAlignedBytes);
  };
  int64_t best = least;
  for (int64_t more = step; more < kBankBytes; more += step)
    if (meritOf(least + more) > meritOf(best))
      best = least + more;
  plan.laneBytes = best;
  plan.groupBytes = distance(4 * plan.laneBytes, 4 * plan.perLane);

  // Lanes meet where their rows overlap, and where a line ends among them.
  int64_t line = view.axes[pixels.back()].extent.factor;
  bool jumps = pixels.size() > 1 && line % 8 != 0 &&
               view.typicalStride(pixels[pixels.size() - 2]) * bytes !=
                   line * pixelBytes;
  plan.turns =
      gapOf(plan.laneBytes) < 8 * pixelBytes
          ? static_cast<double>(std::clamp<int64_t>(pixelBytes / 4, 2, 8))
      : jumps ? 1 + std::min(7 / static_cast<double>(line), 1.0)
              : 1;
}

Result<PlaneRows> nnmlir::planRows(const View &view, AxisRole role,
                                   int64_t tile, int64_t taps, int64_t run) {
  std::vector<size_t> axes = view.axesOf(role);
  bool isPlain = !axes.empty() && view.axes[axes[0]].extent.isStatic();
  int64_t found = 1;
  for (size_t i = 0; i < view.axes.size() && isPlain; ++i) {
    const Axis &axis = view.axes[i];
    bool isTap = axis.role == role && i != axes[0];
    isPlain = !axis.clipped && (i == axes[0] || !axis.isPadded()) &&
              (!isTap || axis.extent.isStatic());
    found = saturatingMul(found, isTap ? axis.extent.factor : 1);
  }
  bool isOperand = role == GemmK;
  if (!isPlain || found != taps)
    return refused("expected a static count of channels, and ", taps,
                   isOperand ? " taps" : " phases", " that every pixel has");
  PlaneRows plan{.channels = axes[0],
                 .alignedBytes = isOperand ? kSectorBytes : kChunkBytes,
                 .run = run,
                 .taps = {{0, std::vector<int64_t>(view.dims.size())}},
                 .perLane = isOperand ? 4 / byteWidth(view.type) : 2};
  Result<std::vector<size_t>> pixels = findPlanes(view, plan);
  NN_TRY(pixels);
  for (size_t i = axes.size(); --i > 0;)
    repeatTaps(view, axes[i], view.axes[axes[i]].extent.factor, plan);
  NN_TRY(measureRows(view, *pixels, tile, plan));
  NN_TRY(findRuns(view, *pixels, plan));
  NN_TRY(findEdges(view, std::span(axes).subspan(1), pixels->back(), plan));
  placeRows(view, *pixels, plan);
  return plan;
}

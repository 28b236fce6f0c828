//===- WindowPlan.cpp - An image that stays as it lies --------------------===//

#include "nn-mlir/Schedule/WindowPlan.h"
#include "RingParts.h"

#include <algorithm>
#include <set>
#include <span>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kChunk = SkewedPlanes::kChunk,
                         kChannels = WindowPlan::kChannels,
                         kColumns = WindowPlan::kColumns;

/// Puts the even channels of B before the odd ones, each in whole tiles.
static void partFilters(Gemm &gemm, int64_t tile) {
  size_t filter = gemm.b.axesOf(GemmN).back();
  Axis whole = gemm.axes()[filter];
  if (!whole.extent.isStatic() || whole.extent.factor % 2 != 0)
    return;
  for (View *view : gemm.views()) {
    view->axes[filter].extent = whole.extent.factor / 2;
    view->axes[filter].granule = tile;
    view->insertAxis(filter, {whole.name + "_class", GemmN, 2});
    for (ViewDim &dim : view->dims) {
      dim.coefficients[filter] = dim.coefficients[filter + 1];
      dim.coefficients[filter + 1] *= 2;
    }
  }
}

void nnmlir::arrangeForWindow(Gemm &gemm, const Schedule &schedule) {
  if (schedule.window == 3)
    partFilters(gemm, schedule.tileN);
  std::vector<size_t> own = gemm.a.axesOf(GemmM);
  size_t channel = own.back(),
         outside =
             own[own.size() - (schedule.taps > 1 && own.size() > 1 ? 2 : 1)];
  Axis whole = gemm.axes()[channel];
  int64_t boxRows = kChannels;
  for (size_t axis : std::span(own).first(own.size() - 1))
    boxRows = saturatingMul(boxRows, gemm.axes()[axis].extent.typical);
  if (schedule.store == StoreMethod::Filters ||
      (schedule.window > 1 && schedule.tileM == boxRows))
    outside = own.front();
  // Only the end of its dimension drops the sums of a last box's spare rows.
  const ViewDim *stored = gemm.c.soleDim(channel);
  if (!stored || !gemm.c.isAxis(*stored) || !whole.extent.isStatic())
    return;
  int64_t classes = SkewedPlanes::classesFor(gemm.a.typicalStride(channel));
  if (classes == 2)
    classes = 1;
  for (View *view : gemm.views()) {
    view->axes[channel].extent = kChannels / classes;
    view->insertAxis(channel, {whole.name + "_class", GemmM, classes});
    view->insertAxis(outside, {whole.name + "_box", GemmM,
                               ceilDiv(whole.extent.factor, kChannels)});
    for (ViewDim &dim : view->dims) {
      int64_t step = dim.coefficients[channel + 2];
      dim.coefficients[outside] = step * kChannels;
      dim.coefficients[channel + 1] = step;
      dim.coefficients[channel + 2] = step * classes;
    }
  }
}

namespace {
/// One view's axes of the reduction, and those of a warpgroup's rows.
struct WindowAxes {
  std::optional<size_t> image, row, tap;
  size_t pixel = 0;
  std::vector<size_t> channels;
};
} // namespace

/// A plane is as many of the reduction's axes as lie end to end in B.
static Result<std::array<WindowAxes, 2>> findAxes(const View &a, const View &b,
                                                  const Schedule &schedule) {
  std::vector<size_t> summed = b.movingAxesOf(GemmK),
                      filters = b.movingAxesOf(GemmN), own = a.axesOf(GemmM);
  size_t inPlane = 0;
  for (int64_t run = 1; inPlane < std::min<size_t>(summed.size(), 2);
       ++inPlane) {
    size_t axis = summed[summed.size() - 1 - inPlane];
    if (!b.axes[axis].extent.isStatic() || b.typicalStride(axis) != run)
      break;
    run = saturatingMul(run, b.axes[axis].extent.factor);
  }
  auto isPlain = [](const Axis &axis) {
    return (axis.granule == 1 || axis.role == GemmN) && !axis.clipped;
  };
  if (inPlane == 0 || summed.size() > inPlane + 1 || filters.empty() ||
      filters.size() > (schedule.window == 3 ? 2 : 1) ||
      a.movingAxesOf(GemmK).size() != summed.size() ||
      own.size() < (schedule.taps > 1 ? 4 : 3) || byteWidth(a.type) != 2 ||
      !std::ranges::all_of(a.axes, isPlain) ||
      !std::ranges::all_of(b.axes, isPlain))
    return refused("a window needs a 16-bit weight gradient in two dimensions, "
                   "whose planes are contiguous and of a static size");
  std::array<WindowAxes, 2> found;
  for (size_t i : {0, 1}) {
    summed = (i == 0 ? a : b).movingAxesOf(GemmK);
    found[i].pixel = summed.back();
    if (inPlane == 2)
      found[i].row = summed[summed.size() - 2];
    if (summed.size() > inPlane)
      found[i].image = summed.front();
  }
  found[0].channels = {own[own.size() - 2], own.back()};
  found[1].channels = filters;
  if (schedule.taps == 1)
    return found;
  found[0].tap = own[own.size() - 3];
  if (a.axes[*found[0].tap].extent != schedule.taps ||
      a.typicalStride(*found[0].tap) < 1)
    return refused("expected the filter to have ", schedule.taps,
                   " taps along a line");
  return found;
}

/// Whether the boxes are as arrangeForWindow makes them, and B's planes have
/// the pixels alone.
static bool hasForm(const View &a, const View &b,
                    const std::array<WindowAxes, 2> &axes,
                    const WindowPlan &plan) {
  const ViewDim &channels = a.dims[plan.image.channels];
  size_t kind = axes[0].channels[0], index = axes[0].channels[1];
  int64_t classes = plan.pairsRows() ? 1 : plan.image.classes;
  bool fits =
      a.axes[kind].extent == classes &&
      a.axes[index].extent == kChannels / classes &&
      channels.coefficients[kind] == 1 &&
      channels.coefficients[index] == classes &&
      (!axes[0].tap || channels.coefficients[*axes[0].tap] == 0) &&
      b.dims[plan.gradient.channels].coefficients[axes[1].channels[0]] == 1 &&
      plan.gradient.planeElements == plan.planePixels;
  for (size_t i = 0; i < b.dims.size(); ++i)
    fits &= !plan.gradient.isInPlane(i) || !b.isBounded(b.dims[i]);
  return fits;
}

/// What the place of each step's first pixel and tap is a multiple of, but for
/// that of the very first, which comes second.
static std::pair<int64_t, int64_t>
alignmentOf(const View &view, const WindowAxes &axes, const WindowPlan &plan) {
  int64_t multiple = kChunk, first = 0;
  if (plan.stepsPerImage() > 1 && plan.lineStep == 0)
    multiple = std::gcd(
        multiple, std::gcd(plan.stepPixels * plan.pixelStride, plan.jump));
  for (size_t i = 0; i < view.dims.size(); ++i) {
    const ViewDim &dim = view.dims[i];
    if (!plan.image.isInPlane(i))
      continue;
    first += dim.offset % kChunk * (dim.stride.factor % kChunk);
    for (size_t axis = 0; axis < view.axes.size(); ++axis)
      if (view.axes[axis].role != GemmK && view.axes[axis].extent != 1 &&
          axis != axes.tap)
        multiple = std::gcd(multiple, dim.coefficients[axis] % kChunk *
                                          (dim.stride.factor % kChunk));
  }
  return {multiple, first & (multiple - 1)};
}

/// Sets how threads read a window whose jump is known.
static void planReads(int64_t taps, int64_t multiple, int64_t first,
                      WindowPlan &plan) {
  plan.together =
      plan.jump == 0 || (plan.linePixels % 2 == 0 && plan.jump % 2 == 0) ? 2
                                                                         : 1;
  if (plan.jump % 2 != 0 || plan.together * plan.pixelStride % 2 != 0)
    plan.parities = {std::nullopt};
  else if (multiple % 2 == 0)
    plan.parities = {first % 2};
  else
    plan.parities = {0, 1};
  // Odd planes give a thread a row of each parity.
  std::array<std::set<int64_t>, 2> words;
  for (int64_t odd : {0, 1})
    for (int64_t pixel = 0; pixel < plan.together; ++pixel)
      for (int64_t tap = 0; tap < taps; ++tap)
        words[odd].insert(
            (odd + pixel * plan.pixelStride + tap * plan.tapStride) / 2);
  for (std::optional<int64_t> parity : plan.parities) {
    std::set<int64_t> both = words[0];
    both.insert(words[1].begin(), words[1].end());
    size_t count = parity ? words[*parity].size() +
                                words[(*parity + plan.image.skew) % 2].size()
                          : 2 * both.size();
    plan.words =
        std::max(plan.words, static_cast<int64_t>(count) * 4 / plan.together);
  }
}

/// With steps of so many pixels. `lines` are the lines of each, if the window
/// is to have no others.
static std::optional<WindowPlan> withSteps(const View &view,
                                           const WindowAxes &axes, int64_t taps,
                                           int64_t pixels, int64_t lines,
                                           WindowPlan plan) {
  plan.stepPixels = std::min(pixels, plan.planePixels);
  if (plan.stepsPerImage() > 1 && pixels % kChunk != 0)
    return std::nullopt;
  SkewedPlanes::Box box{.channels = kChannels, .byClass = true};
  int64_t span = (plan.linePixels - 1) * plan.pixelStride;
  if (lines > 0) {
    const ViewDim &dim = *view.soleDim(*axes.row);
    plan.lineDim = &dim - view.dims.data();
    plan.lineStep = dim.coefficients[*axes.row];
    box.lines = lines;
    box.lineCount = dim.extent.factor / plan.lineStep;
    box.lineStride = view.typicalStride(*axes.row);
    if (dim.extent.factor % plan.lineStep != 0 || box.lineStride % kChunk != 0)
      return std::nullopt;
  } else {
    // The ends of lines that a step can pass.
    int64_t latest = plan.stepsPerImage() == 1
                         ? 0
                         : plan.linePixels - std::gcd(plan.linePixels, pixels);
    span = saturatingMul(plan.stepPixels - 1, plan.pixelStride) +
           saturatingMul((latest + plan.stepPixels - 1) / plan.linePixels,
                         plan.jump);
    if (plan.jump < 0)
      return std::nullopt;
  }
  auto [multiple, first] = alignmentOf(view, axes, plan);
  int64_t chunks =
      ceilDiv(first + kChunk - multiple + plan.image.greatestSkew() + span +
                  saturatingMul(taps - 1, plan.tapStride) + 1,
              kChunk);
  if (chunks * kChunk > kMaxBoxRows)
    return std::nullopt;
  // Eight rows then start in different banks.
  box.width = std::min((chunks | 1) * kChunk, kMaxBoxRows);
  if (lines > 0)
    plan.jump = kChannels * box.width - plan.linePixels * plan.pixelStride;
  planReads(taps, multiple, first, plan);
  plan.imageMap = plan.image.mapOf(view, box);
  plan.rowBytes = 2 * box.width;
  plan.classBytes =
      kChannels / plan.image.classes * plan.rowBytes + 2 * plan.image.skew;
  plan.boxBytes = box.lines * kChannels * plan.rowBytes;
  return plan;
}

/// Whether planes lie end to end, and are not each aligned. A bulk copy checks
/// no bounds, so all but the last `spare` channels must exist. So must the
/// images, which the launch checks if their count is dynamic.
static bool isDense(const View &view, const SkewedPlanes &planes,
                    int64_t spare = 0) {
  const ViewDim &channels = view.dims[planes.channels];
  if (planes.imageAxis && (!view.axisDim(*planes.imageAxis) ||
                           (view.axes[*planes.imageAxis].extent.isStatic() &&
                            view.isBounded(view.dims[*planes.images]))))
    return false;
  return planes.skew != 0 && channels.stride == planes.planeElements &&
         view.range(channels).highest - spare < channels.extent.factor;
}

/// The rows of a class are then an odd count of chunks apart, and so start in
/// different banks.
static Result<WindowPlan> withWholePlanes(const View &view,
                                          const WindowAxes &axes, int64_t taps,
                                          WindowPlan plan) {
  // What lies before the first box is at least so long.
  constexpr int64_t kMostMargin = WindowPlan::kGroupBytes / 2,
                    kMostPlane = 1024;
  int64_t plane = plan.image.planeElements, before = 0, after = 0;
  for (size_t i = 0; i < view.dims.size(); ++i) {
    const ViewDim &dim = view.dims[i];
    if (!plan.image.isInPlane(i))
      continue;
    IndexRange range = view.range(dim);
    before -= std::min<int64_t>(range.lowest, 0) * dim.stride.factor;
    after += std::max<int64_t>(range.highest + 1 - dim.extent.factor, 0) *
             dim.stride.factor;
  }
  if (!isDense(view, plan.image, kChannels - 1) || plane > kMostPlane ||
      std::max(before, after) > kMostMargin || plan.jump < 0)
    return refused(
        "window=2 and 3 need planes that lie end to end, of at most ",
        kMostPlane, " elements and no multiple of ", kChunk,
        ", with little padding and lines no shorter than the "
        "result's");
  plan.hasWholeImage = true;
  plan.stepPixels = std::min(kColumns, plan.planePixels);
  auto [multiple, first] = alignmentOf(view, axes, plan);
  planReads(taps, multiple, first, plan);
  plan.classBytes = 2 * plane;
  plan.rowBytes = plan.image.classes * plan.classBytes;
  plan.boxBytes = kChannels * plan.classBytes;
  // An image's last step may also run on for a step's pixels.
  plan.marginBytes =
      2 * kChunk *
      ceilDiv(after + kColumns * plan.pixelStride +
                  (kColumns / plan.linePixels + 1) * plan.jump + kChunk,
              kChunk);
  return plan;
}

/// A step has all its columns, or an even share of a line, or whole lines. Of
/// those, the one that loads and multiplies the least.
static Result<WindowPlan> chooseSteps(const View &view, const WindowAxes &axes,
                                      int64_t taps, const WindowPlan &plan) {
  std::optional<WindowPlan> best;
  auto offer = [&](int64_t pixels, int64_t lines) {
    // In columns of a box.
    auto cost = [](const WindowPlan &own) {
      return own.stepsPerImage() *
                 (own.boxBytes / (2 * kChannels) + kColumns / 2) +
             own.productsPerImage() * kColumns;
    };
    if (std::optional<WindowPlan> next =
            withSteps(view, axes, taps, pixels, lines, plan);
        next && (!best || cost(*next) < cost(*best)))
      best = std::move(next);
  };
  for (int64_t pixels = kColumns; pixels >= kColumns / 2; pixels -= kChunk)
    if (pixels == kColumns || plan.linePixels % pixels == 0)
      offer(pixels, 0);
  const ViewDim *rows = axes.row ? view.soleDim(*axes.row) : nullptr;
  if (rows && rows->coefficients[*axes.row] > 1 &&
      rows->coefficients[axes.pixel] == 0 &&
      (!axes.tap || rows->coefficients[*axes.tap] == 0))
    for (int64_t lines = std::min(kColumns, plan.planePixels) / plan.linePixels;
         lines > 0; --lines)
      offer(lines * plan.linePixels, lines);
  if (!best)
    return refused("expected a window of at most ", kMaxBoxRows,
                   " elements, on lines no shorter than the result's");
  return *best;
}

/// Boxes differ in their channels, and in the taps that they do not count.
static Status countBoxes(const View &view, const WindowAxes &axes,
                         const Schedule &schedule, WindowPlan &plan) {
  bool movesChannels = false, movesPixels = false;
  std::vector<size_t> own = view.movingAxesOf(GemmM);
  // Some outer axes may stay the same throughout each tile.
  for (int64_t rows = 1; !own.empty() && rows % schedule.tileM != 0;
       own.pop_back()) {
    size_t axis = own.back();
    rows = saturatingMul(rows, view.axes[axis].extent.factor);
    for (size_t i = 0; i < view.dims.size(); ++i)
      if (view.dims[i].coefficients[axis] != 0 && axis != axes.tap &&
          std::ranges::count(axes.channels, axis) == 0)
        (plan.image.isInPlane(i) ? movesPixels : movesChannels) = true;
  }
  int64_t boxes = schedule.tileM / (kChannels * schedule.taps);
  plan.ownBoxes = boxes / schedule.wavesM;
  plan.loadedBoxes = plan.hasWholeImage && !movesChannels ? 1 : boxes;
  plan.notedBoxes = movesPixels ? boxes : 1;
  if (plan.ownBoxes > 1 && movesPixels)
    return refused("expected a warpgroup to have ", kChannels * schedule.taps,
                   " rows, as the filter has other taps than those it counts");
  return {};
}

static Status planGradient(const View &view, const WindowAxes &axes,
                           const Schedule &schedule, WindowPlan &plan) {
  const SkewedPlanes &planes = plan.gradient;
  plan.follows = schedule.window == 3;
  const Axis &filters = view.axes[axes.channels.back()];
  if (plan.follows &&
      (axes.channels.size() != 2 || view.axes[axes.channels[0]].extent != 2 ||
       view.dims[planes.channels].coefficients[axes.channels[1]] != 2 ||
       filters.paddedExtent() % schedule.tileN != 0 || planes.classes != 2 ||
       !isDense(view, planes) || plan.stepsPerImage() == 1))
    return refused("window=3 needs an even count of filters, and a gradient "
                   "whose planes lie end to end and have 8a + 4 pixels, over ",
                   kColumns);
  if (!plan.follows && filters.granule != 1)
    return refused("expected filters that are not padded");
  plan.hasWholeGradient = plan.stepsPerImage() == 1 && isDense(view, planes) &&
                          planes.channelMultiple % WindowPlan::kGroupRows == 0;
  int64_t early =
      plan.hasWholeGradient || plan.follows ? 0 : planes.greatestSkew();
  plan.gradientMap =
      planes.mapOf(view, {.width = kColumns + ceilDiv(early, kChunk) * kChunk,
                          .channels = schedule.tileN,
                          .ofOneClass = plan.follows});
  plan.gradientMap.isSwizzled = plan.follows || !plan.straightens();
  return {};
}

Result<WindowPlan> nnmlir::planWindow(const View &a, const View &b,
                                      const Schedule &schedule) {
  if (schedule.tileM % (schedule.wavesM * kChannels * schedule.taps) != 0 ||
      schedule.tileK != kColumns || schedule.tileN > kMaxBoxRows)
    return refused("expected a warpgroup of a window to have a multiple of ",
                   kChannels * schedule.taps, " rows, and a tile of at most ",
                   kMaxBoxRows, " columns and a k of ", kColumns);
  Result<std::array<WindowAxes, 2>> axes = findAxes(a, b, schedule);
  NN_TRY(axes);
  WindowPlan plan;
  for (size_t i : {0, 1}) {
    Result<SkewedPlanes> planes =
        planSkew(i == 0 ? a : b, (*axes)[i].channels, (*axes)[i].image);
    if (!planes)
      return refused("TMA cannot load the ", i == 0 ? "image" : "gradient",
                     " of a window: ", planes.error().message);
    (i == 0 ? plan.image : plan.gradient) = *planes;
  }
  if (plan.image.classes == 1 && plan.image.channelMultiple % 2 == 0)
    plan.image.classes = 2;
  const WindowAxes &own = (*axes)[0];
  plan.planePixels = plan.linePixels = a.axes[own.pixel].extent.factor;
  plan.pixelStride = a.typicalStride(own.pixel);
  plan.tapStride = own.tap ? a.typicalStride(*own.tap) : 0;
  if (own.row) {
    plan.planePixels *= a.axes[*own.row].extent.factor;
    plan.jump = a.typicalStride(*own.row) -
                saturatingMul(plan.linePixels, plan.pixelStride);
  }
  if (plan.pixelStride < 1 || !hasForm(a, b, *axes, plan))
    return refused(
        "a window needs a weight gradient whose channels are planes");

  Result<WindowPlan> best = schedule.window > 1
                                ? withWholePlanes(a, own, schedule.taps, plan)
                                : chooseSteps(a, own, schedule.taps, plan);
  NN_TRY(best);
  NN_TRY(countBoxes(a, own, schedule, *best));
  NN_TRY(planGradient(b, (*axes)[1], schedule, *best));
  best->imageMap.isSwizzled = false;
  best->noteBytes = ceilDiv(schedule.taps, 2) * 4 * 4;
  return best;
}

//===- DepthwiseShape.cpp - The sides of a depthwise layer ----------------===//

#include "nn-mlir/Schedule/DepthwiseShape.h"

#include <algorithm>
#include <numeric>
#include <optional>

using namespace nnmlir;

/// Of a window along one axis.
static constexpr int64_t kMostSpan = 64, kMostStride = 4;

/// Whether an axis moves one dimension, and is its index but for axes that have
/// a single value.
static bool isPlainIn(const View &view, size_t axis) {
  const ViewDim *dim = view.soleDim(axis);
  for (size_t other = 0; dim && other < view.axes.size(); ++other)
    if (other != axis && dim->coefficients[other] != 0 &&
        view.axes[other].extent != 1)
      return false;
  return dim && dim->coefficients[axis] == 1 && dim->offset == 0;
}

/// The window of a dimension that a pixel's axis and a tap's move, and no more.
static std::optional<TileSide> windowOf(const ViewDim &dim, const View &pixels,
                                        const View &filter) {
  std::vector<size_t> own, taps;
  for (size_t axis = 0; axis < dim.coefficients.size(); ++axis) {
    if (dim.coefficients[axis] == 0)
      continue;
    if (pixels.movesWith(axis) == filter.movesWith(axis))
      return std::nullopt;
    (pixels.movesWith(axis) ? own : taps).push_back(axis);
  }
  if (own.size() != 1 || taps.size() != 1 ||
      !pixels.axes[taps[0]].extent.isStatic())
    return std::nullopt;
  TileSide side{.axis = own[0],
                .tapAxis = taps[0],
                .taps = pixels.axes[taps[0]].extent.factor,
                .stride = dim.coefficients[own[0]],
                .dilation = dim.coefficients[taps[0]]};
  if (side.taps == 1)
    side.dilation = 1;
  side.lowest =
      dim.offset +
      std::min<int64_t>(saturatingMul(side.taps - 1, side.dilation), 0);
  return side;
}

static bool findSides(const std::array<const View *, 3> &views,
                      DepthwiseShape &shape) {
  const View &image = *views[shape.image], &pixels = *views[shape.pixels],
             &filter = *views[shape.filter];
  std::vector<TileSide> windows;
  for (const ViewDim &dim : image.dims)
    if (std::optional<TileSide> side = windowOf(dim, pixels, filter);
        side && image.soleDim(side->axis) && image.soleDim(side->tapAxis))
      windows.push_back(*side);
    else if (dim.offset != 0)
      return false;
  if (windows.size() != 2)
    return false;
  std::ranges::stable_sort(windows, {}, [&](const TileSide &side) {
    return std::pair(image.axes[side.axis].extent != 1,
                     -image.soleDim(side.axis)->stride.typical);
  });
  shape.sides[kRows] = windows[0];
  shape.sides[kColumns] = windows[1];

  // The other axes go in the same order: channels, then images.
  std::array<std::vector<size_t>, 2> found;
  for (size_t axis = 0; axis < image.axes.size(); ++axis) {
    if (std::ranges::count(windows, axis, &TileSide::axis) +
        std::ranges::count(windows, axis, &TileSide::tapAxis))
      continue;
    if (isPlainIn(image, axis) && isPlainIn(pixels, axis))
      found[filter.movesWith(axis) ? kChannels : kImages].push_back(axis);
    else if (image.axes[axis].extent != 1)
      return false;
  }
  for (size_t side : {kChannels, kImages}) {
    if (found[side].size() != 1)
      return false;
    shape.sides[side].axis = found[side][0];
  }
  // Only the filter's own axes may be summed over, or only the others.
  auto isSummed = [&](size_t axis) {
    return image.axes[axis].role == AxisRole::GemmK;
  };
  for (size_t side : kTileSides)
    if (const TileSide &own = shape.sides[side];
        !isPlainIn(pixels, own.axis) ||
        isSummed(own.axis) != (shape.reduces() && side != kChannels) ||
        (side >= kRows && isSummed(own.tapAxis) == shape.reduces()))
      return false;
  return std::ranges::all_of(
      pixels.dims, [](const ViewDim &dim) { return dim.offset == 0; });
}

Result<DepthwiseShape> nnmlir::findDepthwiseShape(const View &a, const View &b,
                                                  const View &c) {
  std::array views = {&a, &b, &c};
  for (DepthwiseShape shape :
       {DepthwiseShape{0, 2, 1}, DepthwiseShape{1, 0, 2}}) {
    if (!findSides(views, shape))
      continue;
    if (byteWidth(a.type) != 2)
      return refused("'mma' with a 'block' needs 16-bit operands");
    for (const TileSide &side : shape.sides)
      if (saturatingMul(side.taps - 1, side.gap()) >= kMostSpan ||
          side.stride < 1 || side.stride > kMostStride ||
          std::abs(side.lowest) > kMostSpan)
        return refused(
            "'mma' with a 'block' needs a window and padding of at most ",
            kMostSpan, " pixels, and a stride of at most ", kMostStride);
    return shape;
  }
  return refused("'mma' with a 'block' needs a depthwise convolution with two "
                 "spatial axes and "
                 "a filter for each channel, and for a data gradient stride 1");
}

Result<DepthwiseShape> nnmlir::findDepthwiseTile(const View &a, const View &b,
                                                 const View &c,
                                                 const Schedule &schedule) {
  Result<DepthwiseShape> shape = findDepthwiseShape(a, b, c);
  NN_TRY(shape);
  std::vector<int64_t> block = schedule.block;
  if (block.size() != a.axes.size())
    return refused("expected the block to have ", a.axes.size(),
                   " numbers, one per axis");
  for (TileSide &side : shape->sides) {
    const Size &extent = a.axes[side.axis].extent;
    side.isWhole = extent.isStatic() && extent.factor <= block[side.axis];
    side.size = side.isWhole ? extent.factor : block[side.axis];
    block[side.axis] = 0;
  }
  for (size_t axis = 0; axis < block.size(); ++axis)
    if (block[axis] != 0 && a.axes[axis].extent != block[axis])
      return refused("expected the block to take '", a.axes[axis].name,
                     "' whole");
  if ((shape->reduces() ? schedule.parts : schedule.splits) > 1)
    return refused("expected 'mma' with a 'block' to have 'splits' for a "
                   "weight gradient, and otherwise 'parts'");
  if (!shape->reduces() && byteWidth(c.type) != 2)
    return refused("'mma' with a 'block' needs a 16-bit result");
  return shape;
}

int64_t DepthwiseShape::countTiles(const View &view,
                                   std::initializer_list<size_t> along) const {
  int64_t count = 1;
  for (size_t side : along)
    count =
        saturatingMul(count, ceilDiv(view.axes[sides[side].axis].extent.typical,
                                     sides[side].size));
  return count;
}

int64_t DepthwisePlan::countResident(const Chip &chip,
                                     int64_t mostThreads) const {
  // NVIDIA's driver keeps some shared memory for each workgroup.
  int64_t reservedBytes = chip.vendor == Vendor::Nvidia ? 1024 : 0;
  return std::max<int64_t>(
      std::min({chip.registersPerUnit / (threads * ceilDiv(registers, 8) * 8),
                chip.sharedBytesPerUnit / (sharedBytes + reservedBytes),
                mostThreads / threads}),
      1);
}

/// Each quarter of it has its own registers, for whole waves.
int64_t nnmlir::wavesThatFit(const Chip &chip, int64_t registers) {
  return chip.registersPerUnit / (4 * chip.waveSize) /
         (ceilDiv(registers, 8) * 8) * 4;
}

int64_t nnmlir::vectorAlong(const View &view, const ViewDim &along,
                            int64_t multiple) {
  if (along.stride != 1)
    return 1;
  int64_t width = std::gcd(std::gcd(multiple, along.extent.factor),
                           std::max<int64_t>(std::gcd(view.alignmentBytes, 16) /
                                                 byteWidth(view.type),
                                             1));
  for (const ViewDim &dim : view.dims)
    if (&dim != &along && dim.extent != 1)
      width = std::gcd(width, dim.stride.factor);
  return width;
}

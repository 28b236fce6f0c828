//===- GatherPlan.cpp - Boxes that threads load ---------------------------===//

#include "nn-mlir/Schedule/GatherPlan.h"
#include "nn-mlir/Schedule/Halo.h"
#include "nn-mlir/Target/BitMap.h"

#include <cstdlib>
#include <numeric>
#include <utility>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kLanes = 32, kLineBytes = 128;
/// Each load of a folded side is an instruction or more.
static constexpr int64_t kMostFolded = 1152;
static constexpr int64_t kMostWords = 128, kMostFanWords = 64;

//===----------------------------------------------------------------------===//
// The plan
//===----------------------------------------------------------------------===//

/// Merges a window's dimension with the channels that lie densely inside it, so
/// that a load may run from one pixel into the next.
static View mergeChannels(View view) {
  auto channels = std::ranges::find_if(view.dims, [&](const ViewDim &dim) {
    return dim.stride == 1 && dim.extent.isStatic() && view.isAxis(dim);
  });
  if (channels == view.dims.end())
    return view;
  for (ViewDim &dim : view.dims) {
    if (&dim == &*channels || dim.stride != channels->extent ||
        view.isAxis(dim))
      continue;
    int64_t count = channels->extent.factor;
    dim = {dim.extent * count, 1, dim.coefficients, dim.offset * count};
    for (size_t axis = 0; axis < view.axes.size(); ++axis)
      dim.coefficients[axis] =
          dim.coefficients[axis] * count + channels->coefficients[axis];
    view.dims.erase(channels);
    break;
  }
  return view;
}

/// The axes that vary along a row.
static std::vector<size_t> axesInRow(const GatherPlan &plan) {
  std::vector<size_t> axes = plan.view.axesOf(plan.inner);
  if (!plan.folded && !axes.empty())
    axes = {axes.back()};
  return axes;
}

/// The role that the operand lacks, whose axes count its copies.
static AxisRole copiesRole(const GatherPlan &plan) {
  return plan.inner == GemmM || plan.outer == GemmM ? GemmN : GemmM;
}

/// The dimension along which a lane finds neighbours in memory, if any.
static const ViewDim *contiguousDim(const GatherPlan &plan) {
  const View &view = plan.view;
  for (const std::vector<size_t> &axes :
       {axesInRow(plan), view.axesOf(copiesRole(plan))})
    if (const ViewDim *dim = axes.empty() ? nullptr : view.soleDim(axes.back());
        dim && dim->stride == 1 && dim->coefficients[axes.back()] == 1)
      return dim;
  return nullptr;
}

/// What the address of every row's start, and the ends of the contiguous
/// dimension, are multiples of, apart from that dimension's offset.
static int64_t widestLoad(const GatherPlan &plan) {
  const View &view = plan.view;
  const ViewDim *contiguous = contiguousDim(plan);
  if (!contiguous)
    return 1;
  int64_t width =
      std::gcd(view.alignmentBytes, kChunkBytes) / byteWidth(view.type);
  if (view.isBounded(*contiguous))
    width = std::gcd(width, contiguous->extent.factor);
  for (const ViewDim &dim : view.dims)
    if (&dim != contiguous)
      width = std::gcd(width, dim.stride.factor);
  std::vector<size_t> inRow = axesInRow(plan);
  for (size_t axis = 0; axis < view.axes.size(); ++axis) {
    int64_t coefficient = contiguous->coefficients[axis];
    if (coefficient == 0 || view.axes[axis].role == copiesRole(plan))
      continue;
    if (!std::ranges::count(inRow, axis))
      width = std::gcd(width, coefficient);
    else if (!plan.folded)
      width = std::gcd(width, view.axes[axis].extent.factor);
  }
  return width;
}

/// How many cache lines further on so many steps along a role end, on average.
/// A jump to the next value of an outer axis counts for one at most.
static double linesCrossed(const View &view, AxisRole role, int64_t steps) {
  std::vector<size_t> axes = view.axesOf(role);
  double lines = 0, moves = static_cast<double>(steps);
  int64_t covered = 0;
  for (size_t i = axes.size(); i-- > 0;) {
    int64_t stride = view.typicalStride(axes[i]),
            extent = view.axes[axes[i]].paddedExtent(),
            jump = std::min(std::abs(stride - covered),
                            kLineBytes / byteWidth(view.type));
    double carries = moves / static_cast<double>(extent);
    lines += (moves - carries) *
             static_cast<double>(jump * byteWidth(view.type)) / kLineBytes;
    moves = carries;
    covered += saturatingMul(extent - 1, stride);
  }
  return lines;
}

static Result<GatherPlan> planOriented(const View &view, AxisRole side,
                                       bool transposed,
                                       const Schedule &schedule,
                                       const TapFan *fan = nullptr) {
  int64_t bytes = byteWidth(view.type);
  int64_t tile = side == GemmM ? schedule.tileM : schedule.tileN,
          waves = side == GemmM ? schedule.wavesM : schedule.wavesN;
  GatherPlan plan{transposed ? side : GemmK, transposed ? GemmK : side,
                  fan          ? fanWidth(schedule)
                  : transposed ? kLineBytes / bytes
                               : schedule.tapK(),
                  view};
  plan.rows = tile * schedule.tapK() / plan.width;
  plan.copies = view.flatExtent(copiesRole(plan));
  if (transposed &&
      (bytes != 2 || schedule.halo > 1 || tile / waves % plan.width != 0 ||
       (!fan && schedule.tileK % kLanes != 0)))
    return refused("its boxes do not have a row for each lane");

  std::vector<size_t> axes = view.axesOf(plan.inner);
  plan.folded = axes.size() > 1 &&
                view.axes[axes.back()].knownMultiple() % plan.width != 0;
  int64_t length = view.flatExtent(plan.inner);
  for (size_t axis : axesInRow(plan))
    if (const Axis &row = view.axes[axis]; row.clipped ||
                                           !row.extent.isStatic() ||
                                           (plan.folded && row.granule != 1))
      return refused("its columns are not at constant distances");
  if (plan.folded)
    plan.view = mergeChannels(view);
  plan.vector = widestLoad(plan);
  if (plan.folded && length > kMostFolded * std::min<int64_t>(plan.vector, 3))
    return refused("its ", length,
                   " columns would each need code of their own");
  // The cache serves wider loads half a warp at a time, and so no faster.
  if (!plan.folded && plan.vector == 1 && !axes.empty())
    plan.sharedRows = std::min({vectorWidth(view, plan.outer), 4 / bytes,
                                plan.width * bytes / kChunkBytes});
  plan.boxRows = schedule.tileK;
  if (fan) {
    int64_t span = kLanes * plan.sharedRows;
    plan.fan = *fan;
    plan.boxRows = ceilDiv(schedule.tileK + fan->margin, span) * span;
    plan.rows = tile / schedule.taps / plan.width * plan.boxRows;
  } else if (transposed && schedule.tileK % (kLanes * plan.sharedRows) != 0) {
    plan.sharedRows = 1;
  }
  plan.groups = ceilDiv(plan.rows, kLanes * plan.sharedRows) * plan.sharedRows;

  int64_t used = plan.folded || axes.empty()
                     ? length
                     : view.axes[axes.back()].extent.factor,
          perLoad = plan.vector * plan.sharedRows;
  plan.loadsPerRow = static_cast<double>(used * plan.copies) /
                     static_cast<double>(ceilDiv(used, plan.width) * perLoad);
  plan.wordsPerRow =
      ceilDiv(std::min(used, plan.width) * plan.copies, perLoad) *
      ceilDiv(perLoad * bytes, 4);
  if (plan.wordsPerRow > (fan ? kMostFanWords : kMostWords))
    return refused("a row of all its phases would take ", plan.wordsPerRow,
                   " registers, and spill");
  plan.linesPerLoad =
      1 + linesCrossed(view, plan.outer, (kLanes - 1) * plan.sharedRows);
  return plan;
}

Result<GatherPlan> nnmlir::planGather(const View &view, AxisRole side,
                                      const Schedule &schedule) {
  if (schedule.taps > 1 && side == fanSide(schedule)) {
    Result<TapFan> fan = planFan(view, side, schedule);
    NN_TRY(fan);
    return planOriented(fan->view, side, true, schedule, &*fan);
  }
  Result<GatherPlan> plain = planOriented(view, side, false, schedule),
                     transposed = planOriented(view, side, true, schedule);
  auto lines = [](const GatherPlan &plan) {
    return static_cast<double>(plan.groups) * plan.loadsPerRow *
           plan.linesPerLoad;
  };
  return transposed && (!plain || lines(*transposed) < lines(*plain))
             ? transposed
             : plain;
}

/// Adds to each dimension's distance that of a flat position along some axes.
static void addDistances(const View &view, const std::vector<size_t> &axes,
                         int64_t position, std::vector<int64_t> &distances) {
  for (size_t i = axes.size(); i-- > 0;
       position /= view.axes[axes[i]].extent.factor)
    for (size_t dim = 0; dim < view.dims.size(); ++dim)
      distances[dim] += position % view.axes[axes[i]].extent.factor *
                        view.dims[dim].coefficients[axes[i]];
}

std::vector<GatherPlan::Load> GatherPlan::loadsOf(int64_t box) const {
  std::vector<size_t> axes = axesInRow(*this),
                      copyAxes = view.axesOf(copiesRole(*this));
  int64_t first = folded ? box * width : 0, length = 1,
          perChunk = kChunkBytes / byteWidth(view.type);
  for (size_t axis : axes)
    length *= view.axes[axis].extent.factor;
  std::vector<Load> elements;
  for (int64_t column = 0; column < std::min(length - first, width); ++column)
    for (int64_t copy = 0; copy < copies && column / perChunk % sharedRows == 0;
         ++copy) {
      elements.push_back(
          {{{copy, column}}, std::vector<int64_t>(view.dims.size())});
      addDistances(view, axes, first + column, elements.back().distances);
      addDistances(view, copyAxes, copy, elements.back().distances);
    }
  if (vector == 1)
    return elements;

  // Bring together the elements that differ only along the contiguous one.
  auto along = static_cast<size_t>(contiguousDim(*this) - view.dims.data());
  std::ranges::stable_sort(elements, {}, [&](const Load &element) {
    std::vector<int64_t> line = element.distances;
    line[along] = 0;
    return std::pair(line, element.distances[along]);
  });
  std::vector<Load> loads;
  for (auto next = elements.begin(); next != elements.end();) {
    Load load = *next;
    std::vector<int64_t> expected = load.distances;
    int64_t index = view.dims[along].offset + expected[along], count = 1;
    for (int64_t run = 2; run <= std::min(vector, elements.end() - next);
         ++run) {
      ++expected[along];
      if (next[run - 1].distances != expected)
        break;
      if (isPowerOfTwo(run) && index % run == 0)
        count = run;
    }
    for (++next; std::ssize(load.slots) < count; ++next)
      load.slots.push_back(next->slots[0]);
    loads.push_back(std::move(load));
  }
  return loads;
}

//===----------------------------------------------------------------------===//
// What the GEMM needs first
//===----------------------------------------------------------------------===//

static bool isWindow(const View &view, const ViewDim &dim) {
  return view.involves(dim, GemmK) &&
         (view.involves(dim, GemmM) || view.involves(dim, GemmN) ||
          view.isPinned(dim));
}

/// Whether a role's axes step from patch to patch of an image, and the
/// reduction's fill each. Such a role has no taps, however few its patches are.
/// One dimension cannot tell: a weight gradient's dilation can look the same.
static bool countsPatches(const View &view, AxisRole role) {
  bool found = false;
  for (const ViewDim &dim : view.dims)
    for (size_t tap : view.movingAxesOf(GemmK))
      for (size_t pixel : view.axesOf(role)) {
        if (dim.coefficients[tap] == 0 || dim.coefficients[pixel] == 0)
          continue;
        if (role == GemmK || dim.offset != 0 || dim.coefficients[tap] != 1 ||
            view.axes[tap].extent != dim.coefficients[pixel])
          return false;
        found = true;
      }
  return found;
}

/// The channels that go with the filter's taps, if there are taps. A window
/// ties two sides together; its shorter one has the taps, and that side's
/// longest other axis is the channels.
static std::optional<size_t> findChannels(const Gemm &gemm) {
  const std::vector<Axis> &axes = gemm.axes();
  std::vector<bool> inWindow(axes.size());
  for (const View *view : {&gemm.a, &gemm.b})
    for (const ViewDim &dim : view->dims)
      if (isWindow(*view, dim))
        for (size_t axis = 0; axis < axes.size(); ++axis)
          inWindow[axis] = inWindow[axis] || dim.coefficients[axis] != 0;

  std::optional<size_t> result;
  int64_t fewestTaps = INT64_MAX;
  for (AxisRole role : {GemmK, GemmN, GemmM}) {
    if (countsPatches(gemm.a, role) || countsPatches(gemm.b, role))
      continue;
    int64_t taps = 0;
    std::optional<size_t> longest;
    for (size_t axis : gemm.a.axesOf(role))
      if (inWindow[axis])
        taps = saturatingMul(std::max<int64_t>(taps, 1),
                             axes[axis].extent.typical);
      else if (!longest ||
               axes[axis].extent.typical > axes[*longest].extent.typical)
        longest = axis;
    if (taps > 0 && taps < fewestTaps) {
      fewestTaps = taps;
      result = longest;
    }
  }
  return result;
}

/// The same, if they are enough to be innermost.
static std::optional<size_t> channelsAmongTaps(const Gemm &gemm) {
  std::optional<size_t> axis = findChannels(gemm);
  if (axis && (!gemm.axes()[*axis].extent.isStatic() ||
               gemm.axes()[*axis].extent.factor < kFewestChannels))
    return std::nullopt;
  return axis;
}

/// wgmma cannot transpose 32-bit operands, so lanes do. Where they run along
/// the rows of both, any axis of the reduction can be the columns of a box.
/// This gives the one that the longest boxes divide, if that is not the
/// innermost.
static std::optional<size_t> evenestReduction(const Gemm &gemm) {
  if (byteWidth(gemm.a.type) != 4)
    return std::nullopt;
  View a = simplify(gemm.a), b = simplify(gemm.b);
  if (innerStride(a, GemmK) <= innerStride(a, GemmM) ||
      innerStride(b, GemmK) <= innerStride(b, GemmN) ||
      std::max(a.axesOf(GemmK).size(), b.axesOf(GemmK).size()) < 2)
    return std::nullopt;
  auto columns = [&](size_t axis) {
    const Axis &own = gemm.axes()[axis];
    return own.extent.isStatic() && !own.clipped
               ? std::gcd(own.extent.factor, kLineBytes / 4)
               : 0;
  };
  std::vector<size_t> axes = gemm.a.axesOf(GemmK);
  size_t best = std::ranges::max(axes, {}, columns);
  if (columns(best) < 8 || columns(best) == columns(axes.back()))
    return std::nullopt;
  return best;
}

std::vector<size_t> nnmlir::gatherAxisOrder(const Gemm &gemm) {
  std::vector<size_t> order(gemm.axes().size());
  std::iota(order.begin(), order.end(), 0);
  auto makeInnermost = [&](size_t first) {
    for (size_t moved = first;
         size_t axis : gemm.a.axesOf(gemm.axes()[first].role))
      if (axis > moved)
        std::swap(order[std::exchange(moved, axis)], order[axis]);
  };
  std::optional<size_t> channels = channelsAmongTaps(gemm);
  if (channels)
    makeInnermost(*channels);
  if (channels && gemm.axes()[*channels].role == GemmK)
    return order;
  if (std::optional<size_t> axis = evenestReduction(gemm))
    makeInnermost(*axis);
  return order;
}

void nnmlir::padForGather(Gemm &gemm, const Schedule &schedule) {
  std::optional<size_t> channels = channelsAmongTaps(gemm);
  if (!channels)
    return;
  const Axis &axis = gemm.axes()[*channels];
  int64_t width = axis.role == GemmK ? schedule.tapK()
                                     : kLineBytes / byteWidth(gemm.a.type);
  if (axis.extent.factor % width != 0 &&
      gemm.a.flatExtent(axis.role) > axis.extent.factor)
    for (View *view : gemm.views())
      view->axes[*channels].granule = width;
}

Result<size_t> nnmlir::packedOperand(const Gemm &gemm,
                                     const Schedule &schedule) {
  auto isFilter = [](const View &view) {
    return view.elementCount() <= int64_t{1} << 27 &&
           std::ranges::all_of(view.dims, [&](const ViewDim &dim) {
             return dim.extent.isStatic() && !isWindow(view, dim);
           });
  };
  if (schedule.widens()) {
    if (!widensTo(gemm.a.type, ElementType::F16) || !isFilter(gemm.b))
      return refused("pack=2 needs fp8, and a filter of at most 2^27 elements");
    return size_t{1};
  }
  std::optional<size_t> channels = findChannels(gemm);
  if (channels && gemm.axes()[*channels].role == GemmK)
    for (size_t operand : {0, 1})
      if (isFilter(*gemm.views()[operand]))
        return operand;
  return refused(
      "pack=1 needs an operand that is a filter, of at most 2^27 elements");
}

View nnmlir::packedView(const Gemm &gemm, const Schedule &schedule) {
  View packed = *gemm.views()[*packedOperand(gemm, schedule)], view = packed;
  if (schedule.widens())
    packed.type = ElementType::F16;
  for (size_t tap : haloAxes(gemm, schedule.halo))
    view.axes[tap].role = Batch;
  // By each dimension's innermost axis; those of the reduction come first.
  auto depthOf = [&](size_t dim) {
    size_t depth = 0;
    for (size_t axis = 0; axis < view.axes.size(); ++axis)
      if (view.dims[dim].coefficients[axis] != 0)
        depth = std::max(
            depth,
            axis + 1 + (view.axes[axis].role == GemmK ? view.axes.size() : 0));
    return depth;
  };
  std::vector<size_t> order(view.dims.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), depthOf);

  packed.alignmentBytes = kChunkBytes;
  int64_t stride = 1, granule = kChunkBytes / byteWidth(packed.type);
  for (size_t dim : order) {
    // A row ends with the channels or, where they are few, with the taps.
    int64_t extent = view.dims[dim].extent.factor;
    bool endsRow = !view.involves(view.dims[dim], GemmK) ||
                   view.dims[order[0]].extent.factor >= kFewestChannels;
    if (stride > 1 && endsRow)
      stride = ceilDiv(stride, granule) * granule;
    packed.dims[dim].stride = stride;
    stride *= extent;
  }
  return packed;
}

Gemm nnmlir::prepareOperands(Gemm gemm, const Schedule &schedule) {
  if (schedule.ordersAxes())
    gemm = permuteAxes(gemm, gatherAxisOrder(gemm));
  if (Result<size_t> operand =
          schedule.pack ? packedOperand(gemm, schedule) : Error())
    *gemm.views()[*operand] = packedView(gemm, schedule);
  return gemm;
}

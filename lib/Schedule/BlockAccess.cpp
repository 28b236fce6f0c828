//===- BlockAccess.cpp - How a block reads or writes a view ---------------===//

#include "nn-mlir/Schedule/BlockAccess.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

using namespace nnmlir;

bool nnmlir::overhangs(const Axis &axis, int64_t block) {
  return axis.extent.factor % block != 0;
}

std::optional<BlockStarts> nnmlir::findStarts(const View &view,
                                              const ViewDim &dim,
                                              const Schedule &schedule) {
  if (!dim.extent.isStatic())
    return std::nullopt;
  BlockStarts starts;
  for (size_t axis = 0; axis < view.axes.size(); ++axis) {
    const Size &extent = view.axes[axis].extent;
    int64_t size = schedule.unrolled(axis),
            step = dim.coefficients[axis] * size;
    if (step == 0)
      continue;
    if (!extent.isStatic() || schedule.slidesAlong(axis))
      return std::nullopt;
    if (int64_t last = ceilDiv(extent.factor, size) - 1; last > 0) {
      (step < 0 ? starts.lowest : starts.highest) += last * step;
      starts.step = std::gcd(starts.step, step);
    }
  }
  starts.step = std::max<int64_t>(starts.step, 1);
  return starts;
}

int64_t nnmlir::pointsAlong(const View &view, const Schedule &schedule,
                            size_t axis) {
  const Size &extent = view.axes[axis].extent;
  int64_t size = schedule.unrolled(axis);
  return extent.isStatic() ? std::min(size, extent.factor) : size;
}

void nnmlir::findIndices(const View &view, const ViewDim &dim,
                         const Schedule &schedule,
                         std::vector<int64_t> &indices) {
  indices = {0};
  for (size_t axis = 0; axis < schedule.block.size(); ++axis) {
    if (dim.coefficients[axis] == 0)
      continue;
    int64_t points = pointsAlong(view, schedule, axis);
    for (size_t i = 0, count = indices.size(); i < count; ++i)
      for (int64_t step = 1; step < points; ++step)
        indices.push_back(indices[i] + step * dim.coefficients[axis]);
  }
  if (!std::ranges::is_sorted(indices))
    std::ranges::sort(indices);
  indices.erase(std::ranges::unique(indices).begin(), indices.end());
}

std::pair<int64_t, int64_t> BlockVectors::around(int64_t position) const {
  int64_t first = std::max(position & -vector, lowest),
          last = std::min(position | (vector - 1), highest), width = vector;
  while (width > 1 && (first & -(width / 2)) == (last & -(width / 2)))
    width /= 2;
  return {first & -width, width};
}

/// The widest vector through `dims` that is aligned in every block, and lies
/// wholly in or out of bounds. One index of the last has `run` elements.
static int64_t widestVector(const View &view, const Schedule &schedule,
                            const std::vector<size_t> &dims, int64_t run,
                            const BlockStarts &starts, bool written) {
  const ViewDim &outer = view.dims[dims.back()];
  int64_t indices = std::gcd(outer.extent.factor,
                             starts.lowest == starts.highest ? 0 : starts.step);
  // Nor may a store have points on both sides of an axis's end.
  for (size_t axis = 0; written && axis < schedule.block.size(); ++axis)
    if (outer.coefficients[axis] != 0 &&
        overhangs(view.axes[axis], pointsAlong(view, schedule, axis)))
      indices = outer.coefficients[axis] < 0
                    ? 1
                    : std::gcd(std::gcd(indices, outer.offset),
                               outer.coefficients[axis] *
                                   view.axes[axis].extent.factor);
  int64_t vector = std::gcd(
      run * indices, std::max<int64_t>(1, std::gcd(view.alignmentBytes, 16) /
                                              byteWidth(view.type)));
  for (size_t i = 0; i < view.dims.size(); ++i)
    if (view.dims[i].extent != 1 && !std::ranges::count(dims, i))
      vector = std::gcd(vector, view.dims[i].stride.factor);
  return vector;
}

namespace {
struct Tally {
  int64_t count = 0, words = 0, elements = 0;
};
} // namespace

/// The accesses that cover `run` elements at each of some indices.
static Tally cover(const BlockVectors &vectors,
                   const std::vector<int64_t> &indices, int64_t run,
                   int64_t bytes) {
  Tally tally;
  int64_t position = vectors.lowest;
  for (int64_t index : indices)
    for (position = std::max(position, index * run);
         position < (index + 1) * run;) {
      auto [first, width] = vectors.around(position);
      ++tally.count;
      tally.words += ceilDiv(width * bytes, 4);
      tally.elements += width;
      position = first + width;
    }
  return tally;
}

/// Tries vectors through the innermost dimension, and through the next for as
/// long as blocks take those whole. `counts` are the indices of each dimension.
static void findVectors(const View &view, const Schedule &schedule,
                        bool written, const std::vector<int64_t> &counts,
                        std::vector<int64_t> &indices, BlockAccess &access) {
  BlockVectors vectors;
  for (int64_t run = 1, others = access.elements;;) {
    auto dim = std::ranges::find_if(view.dims, [&](const ViewDim &next) {
      return next.stride == run && next.extent != 1;
    });
    std::optional<BlockStarts> starts = dim == view.dims.end()
                                            ? std::nullopt
                                            : findStarts(view, *dim, schedule);
    if (!starts)
      return;
    findIndices(view, *dim, schedule, indices);
    for (int64_t &index : indices)
      index += dim->offset;
    std::erase_if(indices, [&](int64_t index) {
      return index + starts->highest < 0 ||
             index + starts->lowest >= dim->extent.factor;
    });
    if (indices.empty())
      return;
    vectors.dims.push_back(dim - view.dims.begin());
    vectors.lowest = indices.front() * run;
    vectors.highest = (indices.back() + 1) * run - 1;
    others /= counts[vectors.dims.back()];
    // A load may bring as many elements again as are needed.
    int64_t needed = std::ssize(indices) * run;
    for (vectors.vector =
             widestVector(view, schedule, vectors.dims, run, *starts, written);
         vectors.vector > 1; vectors.vector /= 2) {
      Tally tally = cover(vectors, indices, run, byteWidth(view.type));
      if (tally.elements > (written ? needed : 2 * needed))
        continue;
      if (others * tally.count < access.count) {
        access.vectors = vectors;
        access.count = others * tally.count;
        access.words = others * tally.words;
        access.elements = others * needed;
      }
      break;
    }
    if (starts->lowest != starts->highest ||
        std::ssize(indices) != dim->extent.factor)
      return;
    run *= dim->extent.factor;
  }
}

BlockAccess nnmlir::planAccess(const View &view, const Schedule &schedule,
                               bool written) {
  BlockAccess access;
  std::vector<int64_t> indices, counts;
  indices.reserve(64);
  counts.reserve(view.dims.size());
  for (const ViewDim &dim : view.dims) {
    findIndices(view, dim, schedule, indices);
    bool checked = view.isBounded(dim);
    int64_t count = std::ssize(indices);
    for (size_t axis = 0; axis < schedule.block.size(); ++axis) {
      if (dim.coefficients[axis] == 0)
        continue;
      checked |= overhangs(view.axes[axis], pointsAlong(view, schedule, axis));
      // A slide's last step can load rows that none of its taps reads.
      if (schedule.slidesAlong(axis)) {
        checked |= count > 1;
        count = std::min(count, std::abs(dim.coefficients[axis]));
      }
    }
    access.checked.push_back(checked);
    counts.push_back(count);
    access.elements *= count;
  }
  access.count = access.words = access.elements;
  findVectors(view, schedule, written, counts, indices, access);
  return access;
}

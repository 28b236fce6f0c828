//===- PlanarBox.h - A tile of planes in shared memory ----------*- C++ -*-===//
//
// Whatever a tensor's layout, shared memory holds a tile of it as a plane per
// channel and image. Threads copy it in units, which are vectors in the tensor:
// a few pixels of a line, or two pixels of a few channels, which they
// transpose. Odd lines have no such vectors. But where a tile has whole planes
// that lie end to end, those of two channels are a *flat* run of words.
//
// Where one tile takes a whole axis, the padding is not copied. It is a gap of
// zeros between neighbouring lines or planes, which is written once.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_PLANARBOX_H
#define NN_MLIR_SCHEDULE_PLANARBOX_H

#include "nn-mlir/Schedule/DepthwiseShape.h"

#include <span>

namespace nnmlir {

/// Lanes read elements in aligned quads.
inline constexpr int64_t kQuad = 4;

struct PlanarBox {
  /// Of the view.
  PerSide<size_t> dims{};
  /// The box has `count` indices, from `first` plus the tile's start times
  /// `scale`. With `checked`, some can lie outside the tensor.
  PerSide<int64_t> scale{}, first{}, count{};
  PerSide<bool> checked{};
  /// A unit's extents, and how many units the threads copy side by side. Their
  /// numbers count the sides in `order`, the fastest first.
  PerSide<int64_t> unit{}, threads{};
  PerSide<size_t> order{};
  /// What they copy. That is `count`; but a flat box has one row, whose columns
  /// are the words of two planes.
  PerSide<int64_t> copied{};
  /// Above 0, the box is flat, and its planes have lines of so many elements.
  int64_t flatLine = 0;
  /// Where the products' accesses count from, within the box. That can be in a
  /// gap.
  PerSide<int64_t> origin{};
  /// The least extents in shared memory, gaps included.
  PerSide<int64_t> room{};

  PerSide<int64_t> pitchBytes{};
  /// Where the first element is, and where the box's part of shared memory
  /// ends.
  int64_t offsetBytes = 0, endBytes = 0;
  /// The turns that shared memory takes for a wave's access, in the copy and in
  /// the products.
  double copyTurns = 0, productTurns = 0;

  int64_t passesAlong(size_t side) const {
    return ceilDiv(copied[side], unit[side] * threads[side]);
  }
  /// A thread's units, and the registers that they fill.
  int64_t passes() const;
  int64_t words() const {
    return passes() * ceilDiv(unit[kChannels] * unit[kColumns], 2);
  }
  /// Where a thread's first unit starts.
  template <typename T>
  PerSide<T> unitOf(T thread) const {
    PerSide<T> start{};
    for (size_t side : order) {
      start[side] = thread % threads[side] * unit[side];
      thread = thread / threads[side];
    }
    return start;
  }
  /// An element of a flat box's word.
  template <typename T>
  PerSide<T> elementOf(const PerSide<T> &word, int64_t half) const {
    T element = word[kColumns] * 2 + half, pixel = element % copied[kColumns];
    return {word[kChannels] + element / copied[kColumns], word[kImages],
            pixel / flatLine, pixel % flatLine};
  }
  /// The first channels of all units lie together, then the second and so on,
  /// so that neighbouring units can start in different banks.
  template <typename T>
  T bytesTo(const PerSide<T> &place) const {
    T bytes = (place[kChannels] % unit[kChannels] *
                   (count[kChannels] / unit[kChannels]) +
               place[kChannels] / unit[kChannels]) *
              pitchBytes[kChannels];
    for (size_t side : {kImages, kRows, kColumns})
      bytes = bytes + place[side] * pitchBytes[side];
    return bytes;
  }
  int64_t originBytes() const { return offsetBytes + bytesTo(origin); }
};

/// Sets what the copy needs. With `isImage`, the box has what the tile's
/// windows read; otherwise it has the tile's pixels.
PlanarBox planBox(const View &view, const PerSide<TileSide> &sides,
                  bool isImage, int64_t threads);

/// How the products use a box. Places count from its origin.
struct BoxUse {
  /// Where the lanes of a wave access it, in one instruction or several.
  std::vector<PerSide<int64_t>> lanes;
  int64_t accessBytes = 0;
  /// No access passes this place in the last channel's plane.
  PerSide<int64_t> reach{};
};

/// Lays the box out from an offset, with the pitches that have the fewest bank
/// conflicts. If `isTight`, padding adds at most a quarter to a side.
void placeBox(PlanarBox &box, const BoxUse &use, const Chip &chip,
              int64_t startBytes, bool isTight);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_PLANARBOX_H

//===- Gather.cpp - Boxes that threads load -------------------------------===//

#include "Gather.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kLanes = 32, kWarps = 4;

namespace {

/// A lane's loads, in flight.
struct Rows {
  std::vector<GatherPlan::Load> loads;
  SmallVector<Values> words;
  /// The coordinates of its first element.
  ViewAccess::Coordinates start;
};

class Gather {
public:
  Gather(GpuKernel &kernel, tile::CopyOp copy, const RingOperand &operand)
      : kernel(kernel), operand(operand), plan(*operand.gather),
        view(plan.view), access(kernel, copy.getView(), view),
        memory(kernel, access.op, /*written=*/false, {}),
        bytes(byteWidth(view.type)) {}

  /// `row` and `inner` are the flat positions of the lane's first element.
  Rows load(const Int &row, const Int &inner, const Bool &wanted,
            int64_t box) const;
  /// `destination` is the warp's first row, and `turn` its first chunk.
  void store(const Rows &rows, const Int &destination, const Int &turn) const;
  /// Writes to the box of each of a fan's taps, from the first at `boxes`.
  /// `firstRow` is the warp's first, from the start of the step.
  void spread(const Rows &rows, const Int &boxes, const Int &firstRow,
              const Int &turn) const;

private:
  /// From one of a warp's chunks to the next.
  int64_t columnStep() const { return plan.sharedRows * kChunkBytes / bytes; }
  BitMap flips() const;
  BitMap rowOfLane() const;
  Values chunkOf(const Rows &rows, int64_t row, GatherPlan::Slot first) const;
  Bool isInAxis(const ViewAccess::Coordinates &start, int64_t column) const;

  GpuKernel &kernel;
  const RingOperand &operand;
  const GatherPlan &plan;
  const View &view;
  ViewAccess access;
  GlobalMemory memory;
  int64_t bytes;
};

} // namespace

/// Like `join`, by permutes, since ptxas cannot see that a load has cleared the
/// rest of its word. `flipBytes` is XORed into each piece's offset.
static Values pack(Emitter &b, ArrayRef<Piece> pieces, int64_t bytes,
                   const Int &flipBytes) {
  if (bytes == 4)
    return join(b, pieces, bytes);
  int64_t low = bytes == 2 ? 0x11 : 0x1, high = low << 4 * bytes;
  auto pair = [&](size_t i) {
    const Piece &first = pieces[i], &second = pieces[i + 1];
    return permuteBytes(b, first.words[first.offsetBytes / 4],
                        second.words[second.offsetBytes / 4],
                        flipBytes * (low + high) ^
                            ((bytes == 2 ? 0x5410 : 0x40) +
                             first.offsetBytes % 4 * low +
                             second.offsetBytes % 4 * high));
  };
  Values words;
  for (size_t i = 0; i < pieces.size(); i += 4 / bytes) {
    Value word = pair(i);
    words.push_back(bytes == 2 ? word
                               : permuteBytes(b, word, pair(i + 2), 0x5410));
  }
  return words;
}

/// Whether a column lies before the end of the axis that the row runs along.
/// Columns that must agree share one check.
Bool Gather::isInAxis(const ViewAccess::Coordinates &start,
                      int64_t column) const {
  std::vector<size_t> axes = view.axesOf(plan.inner);
  if (plan.folded || axes.empty())
    return true;
  int64_t extent = view.axes[axes.back()].extent.factor;
  // The other warps that share the row are so many columns further on.
  int64_t perChunk = kChunkBytes / bytes,
          further = (plan.sharedRows - 1) * perChunk;
  if (extent % plan.width == 0 || column + further < extent % plan.width)
    return true;
  int64_t together = std::gcd(extent, further > 0 ? perChunk : plan.width);
  return less(start[axes.back()] + column / together * together, extent);
}

Rows Gather::load(const Int &row, const Int &inner, const Bool &wanted,
                  int64_t box) const {
  ViewAccess::Coordinates start = access.batch();
  access.decode(plan.outer, row, start);
  Bool valid = wanted & access.locate(plan.outer, row, 0, 0).valid;
  if (!plan.folded) {
    access.decode(plan.inner, inner, start);
    // Only a side of the result has boxes wholly past its end.
    if (plan.inner != AxisRole::GemmK)
      valid = valid & within(inner, access.length(plan.inner));
  }

  SmallVector<Int> indices, strides;
  ByteOffset origin;
  for (const ViewDim &dim : view.dims) {
    indices.push_back(ViewAccess::indexOf(dim, start));
    strides.push_back(access.size(dim.stride) * bytes);
    origin = origin + ByteOffset{indices.back() * strides.back()};
  }

  Rows rows{plan.loadsOf(box), {}, start};
  for (const GatherPlan::Load &load : rows.loads) {
    GlobalMemory::Place place{origin, valid,
                              isInAxis(start, load.slots[0].column)};
    for (auto [i, dim] : llvm::enumerate(view.dims)) {
      place.offset =
          place.offset + ByteOffset::of(strides[i] * load.distances[i]);
      if (view.isBounded(dim))
        place.steady = place.steady & within(indices[i] + load.distances[i],
                                             access.size(dim.extent));
    }
    rows.words.push_back(toWords(
        kernel.b,
        memory.load(std::ssize(load.slots) * plan.sharedRows * bytes, place)));
  }
  return rows;
}

/// Lanes that take several rows start at different ones, so that eight of them
/// write to different banks.
BitMap Gather::flips() const {
  return BitMap::scale(8 / plan.sharedRows, 0)
      .append(plan.sharedRows, 1)
      .append(4, 0);
}

BitMap Gather::rowOfLane() const {
  BitMap rows = BitMap::scale(kLanes, plan.sharedRows), flip = flips();
  for (auto [image, flipped] : llvm::zip(rows.images, flip.images))
    image ^= flipped;
  return rows;
}

/// 16 bytes of the lane's row `rowOfLane ^ row`, from a slot.
Values Gather::chunkOf(const Rows &rows, int64_t row,
                       GatherPlan::Slot first) const {
  Emitter &b = kernel.b;
  Values zero = {Int(0).as(b, 32)};
  SmallVector<Piece> pieces(kChunkBytes / bytes, {zero, 0, true});
  for (auto [load, words] : llvm::zip(rows.loads, rows.words))
    for (auto [i, slot] : llvm::enumerate(load.slots))
      if (int64_t place = slot.column - first.column;
          slot.copy == first.copy && place >= 0 && place < std::ssize(pieces))
        pieces[place] = {words, (row + static_cast<int64_t>(i)) * bytes, true};
  return pack(b, pieces, bytes, apply(flips(), kernel.lane) * bytes);
}

void Gather::store(const Rows &rows, const Int &destination,
                   const Int &turn) const {
  Emitter &b = kernel.b;
  int64_t rowBytes = plan.width * bytes;
  BitMap offsetOfRow = swizzledRows(kLanes * plan.sharedRows, rowBytes);
  Int own = destination + (apply(rowOfLane().then(offsetOfRow), kernel.lane) ^
                           turn * kChunkBytes);
  for (int64_t row = 0; row < plan.sharedRows; ++row)
    for (int64_t copy = 0; copy < plan.copies; ++copy)
      for (int64_t column = 0; column < plan.width; column += columnStep())
        kernel.storeShared(fromWords(b, chunkOf(rows, row, {copy, column}),
                                     rawType(b, kChunkBytes)),
                           (own ^ (offsetOfRow(row) ^ column * bytes)) +
                               copy * operand.rows * rowBytes);
}

void Gather::spread(const Rows &rows, const Int &boxes, const Int &firstRow,
                    const Int &turn) const {
  Emitter &b = kernel.b;
  const TapFan &fan = *plan.fan;
  int64_t rowBytes = plan.width * bytes, tileK = kernel.schedule.tileK;
  size_t axis = view.axesOf(AxisRole::GemmK).back();
  BitMap offsetOfRow = swizzledRows(tileK, rowBytes);
  auto write = [&](int64_t row, int64_t column, int64_t box) {
    const TapFan::Tap &tap = fan.taps[box];
    Int own = apply(rowOfLane(), kernel.lane) ^ row,
        target = firstRow + own - tap.shift;
    Values words = chunkOf(rows, row, {tap.phase, column});
    if (tap.shift != 0 || view.axes[axis].extent != fan.pixels) {
      Bool inLine = within(rows.start[axis] + own % plan.sharedRows - tap.shift,
                           fan.pixels);
      for (Value &word : words)
        word =
            arith::SelectOp::create(b, inLine.value(b), word, Int(0).as(b, 32));
    }
    Int offset =
        boxes + (apply(offsetOfRow, target & (tileK - 1)) ^ turn * kChunkBytes);
    ifThen(b, fan.margin == 0 ? true : within(target, tileK), [&] {
      kernel.storeShared(fromWords(b, words, rawType(b, kChunkBytes)),
                         (offset ^ column * bytes) + box * tileK * rowBytes);
    });
  };
  // Each column's registers are free once all its taps are written.
  for (int64_t column = 0; column < plan.width; column += columnStep())
    for (int64_t row = 0; row < plan.sharedRows; ++row)
      for (int64_t box = 0; box < std::ssize(fan.taps); ++box)
        write(row, column, box);
}

void nnmlir::gatherStep(GpuKernel &kernel, tile::CopyOp copy,
                        const RingOperand &operand, const Int &firstRow,
                        const Int &k, const Int &buffer, int64_t firstWarp) {
  Emitter &b = kernel.b;
  const GatherPlan &plan = *operand.gather;
  Gather gather(kernel, copy, operand);
  int64_t bytes = byteWidth(plan.view.type), tileK = kernel.schedule.tileK,
          shared = plan.sharedRows, span = plan.groupsInFlight * kWarps;
  int64_t taps = plan.fan ? std::ssize(plan.fan->taps) : 1,
          lead = plan.fan ? plan.fan->lead : 0;
  Int tile = firstRow / taps, ownRow = kernel.lane * shared;
  auto firstRowOf = [&](const Int &group) {
    return group / shared * (shared * kLanes);
  };
  auto startOf = [&](const Int &row) {
    return plan.inner == AxisRole::GemmK
               ? std::pair(tile + row, k)
               : std::pair(k + row % plan.boxRows - lead,
                           tile + row / plan.boxRows * plan.width);
  };
  auto copyGroups = [&](const Int &first, int64_t box) {
    Int turn = first % shared;
    SmallVector<std::tuple<Int, Bool, Rows>, 2> groups;
    for (int64_t offset = 0; offset < span; offset += kWarps) {
      Int row = firstRowOf(first + offset);
      Bool wanted = plan.rows % (kLanes * (offset == 0 ? shared : span)) == 0
                        ? true
                        : within(row + ownRow, plan.rows);
      if (plan.fan)
        wanted = wanted &
                 less(row % plan.boxRows + ownRow, tileK + plan.fan->margin);
      auto [outer, inner] = startOf(row);
      int64_t boxesOn =
          plan.inner == AxisRole::GemmK ? 0 : offset * kLanes / tileK;
      groups.emplace_back(row, wanted,
                          gather.load(outer + ownRow,
                                      inner + turn * (kChunkBytes / bytes),
                                      wanted, box + boxesOn));
    }
    // Without this, ptxas saves registers by waiting for a few loads at a time.
    syncWarp(b);
    for (const auto &[row, wanted, rows] : groups)
      ifThen(b, wanted, [&] {
        int64_t rowBytes = plan.width * bytes;
        if (plan.fan)
          gather.spread(rows,
                        buffer + row / plan.boxRows * (taps * tileK * rowBytes),
                        row % plan.boxRows - lead, turn);
        else
          gather.store(rows, buffer + row * rowBytes, turn);
      });
  };
  Int warp = (kernel.wave + (kWarps - firstWarp)) % kWarps;
  forEach(b, warp, plan.groups, span, [&](Int first) {
    if (!plan.folded)
      return copyGroups(first, 0);
    Int inner = startOf(firstRowOf(first)).second;
    for (int64_t column = 0; column < plan.view.flatExtent(plan.inner);
         column += plan.width)
      ifThen(b, equal(inner, column),
             [&] { copyGroups(first, column / plan.width); });
  });
}

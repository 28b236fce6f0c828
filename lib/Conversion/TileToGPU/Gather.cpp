//===- Gather.cpp - Boxes that threads load -------------------------------===//

#include "Gather.h"

#include <numeric>

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kLanes = 32, kWarps = 4, kChunkBytes = 16;

namespace {

/// A lane's loads, in flight.
struct Rows {
  std::vector<GatherPlan::Load> loads;
  Values values;
};

class Gather {
public:
  Gather(GpuKernel &kernel, tile::CopyOp copy, const GatherPlan &plan)
      : kernel(kernel), plan(plan), view(plan.view),
        access(kernel, copy.getView().getDefiningOp<tile::ViewOp>(), view),
        memory(kernel, access.op, /*written=*/false, {}),
        bytes(byteWidth(view.type)) {}

  /// `outer` and `inner` are the flat positions of the first of 32 rows.
  Rows load(const Int &outer, const Int &inner, const Bool &wanted,
            int64_t box) const;
  void store(const Rows &rows, const Int &destination) const;

private:
  Bool isInAxis(const ViewAccess::Coordinates &start, int64_t column) const;

  GpuKernel &kernel;
  const GatherPlan &plan;
  const View &view;
  ViewAccess access;
  GlobalMemory memory;
  int64_t bytes;
};

} // namespace

/// Like `join`, but two halves take one instruction, since ptxas cannot see
/// that a load has cleared the rest of its word.
static Values pack(Emitter &b, ArrayRef<Piece> pieces, int64_t bytes) {
  if (bytes != 2)
    return join(b, pieces, bytes);
  Values words;
  for (; !pieces.empty(); pieces = pieces.drop_front(2)) {
    auto wordOf = [&](size_t i) {
      return pieces[i].words[pieces[i].offsetBytes / 4];
    };
    int64_t selector = 0x5410 + pieces[0].offsetBytes % 4 * 0x11 +
                       pieces[1].offsetBytes % 4 * 0x1100;
    words.push_back(
        wordOf(0) == wordOf(1) && selector == 0x7610
            ? wordOf(0)
            : LLVM::CallIntrinsicOp::create(
                  b, b.getI32Type(), b.getStringAttr("llvm.nvvm.prmt"),
                  ValueRange{wordOf(0), wordOf(1), Int(selector).as(b, 32)})
                  .getResult(0));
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
  // The other lanes that share the row are so many columns further on.
  int64_t perChunk = kChunkBytes / bytes,
          further = (plan.sharedRows - 1) * perChunk;
  if (extent % plan.width == 0 || column + further < extent % plan.width)
    return true;
  int64_t together = std::gcd(extent, further > 0 ? perChunk : plan.width);
  return less(start[axes.back()] + column / together * together, extent);
}

Rows Gather::load(const Int &outer, const Int &inner, const Bool &wanted,
                  int64_t box) const {
  Int turn = kernel.lane % plan.sharedRows,
      row = outer + kernel.lane / plan.sharedRows * plan.sharedRows;
  ViewAccess::Coordinates start = access.batch();
  access.decode(plan.outer, row, start);
  Bool valid = wanted & access.locate(plan.outer, row, 0, 0).valid;
  if (!plan.folded) {
    access.decode(plan.inner, inner + turn * (kChunkBytes / bytes), start);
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

  Rows rows{plan.loadsOf(box)};
  for (const GatherPlan::Load &load : rows.loads) {
    GlobalMemory::Place place{origin, valid, isInAxis(start, load.column)};
    for (auto [i, dim] : llvm::enumerate(view.dims)) {
      place.offset =
          place.offset + ByteOffset::of(strides[i] * load.distances[i]);
      if (view.isBounded(dim))
        place.steady = place.steady & within(indices[i] + load.distances[i],
                                             access.size(dim.extent));
    }
    rows.values.push_back(
        memory.load(load.count * plan.sharedRows * bytes, place));
  }
  return rows;
}

void Gather::store(const Rows &rows, const Int &destination) const {
  Emitter &b = kernel.b;
  SmallVector<Values> words = llvm::map_to_vector(
      rows.values, [&](Value value) { return toWords(b, value); });
  Values zero = {Int(0).as(b, 32)};
  int64_t perChunk = kChunkBytes / bytes, shared = plan.sharedRows;
  BitMap offsetOfRow = swizzledRows(kLanes, plan.width * bytes);
  Int own =
      destination +
      apply(
          BitMap::scale(shared, kChunkBytes)
              .append(BitMap::scale(kLanes / shared, shared).then(offsetOfRow)),
          kernel.lane);
  for (int64_t row = 0; row < shared; ++row) {
    SmallVector<Piece> pieces(plan.width, {zero, 0, true});
    for (auto [load, value] : llvm::zip(rows.loads, words))
      for (int64_t i = 0; i < load.count; ++i) {
        int64_t end = (i + row + 1) * bytes;
        pieces[load.column + i] = {value, end - bytes,
                                   end == load.count * shared * bytes ||
                                       end % 4 == 0};
      }
    for (int64_t column = 0; column < plan.width; column += shared * perChunk)
      kernel.storeShared(
          fromWords(b, pack(b, ArrayRef(pieces).slice(column, perChunk), bytes),
                    rawType(b, kChunkBytes)),
          own ^ (offsetOfRow(row) ^ column * bytes));
  }
}

void nnmlir::gatherStep(GpuKernel &kernel, tile::CopyOp copy,
                        const GatherPlan &plan, const Int &k, const Int &buffer,
                        int64_t firstWarp) {
  constexpr int64_t kRound = kWarps * kLanes;
  Emitter &b = kernel.b;
  Gather gather(kernel, copy, plan);
  int64_t rowBytes = plan.width * byteWidth(plan.view.type),
          tileK = kernel.schedule.tileK, span = plan.groupsInFlight * kRound;
  Int tile = kernel.index(copy.getRow());
  auto startOf = [&](const Int &row) {
    return plan.inner == AxisRole::GemmK
               ? std::pair(tile + row, k)
               : std::pair(k + row % tileK, tile + row / tileK * plan.width);
  };
  auto copyGroups = [&](const Int &first, int64_t box) {
    SmallVector<std::pair<Bool, Rows>, 2> groups;
    for (int64_t offset = 0; offset < span; offset += kRound) {
      Bool wanted = offset == 0 || plan.rows % span == 0
                        ? true
                        : within(first + offset, plan.rows);
      auto [outer, inner] = startOf(first + offset);
      groups.emplace_back(wanted, gather.load(outer, inner, wanted, box));
    }
    // Without this, ptxas saves registers by waiting for a few loads at a time.
    syncWarp(b);
    for (int64_t offset = 0; const auto &[wanted, rows] : groups) {
      ifThen(b, wanted,
             [&] { gather.store(rows, buffer + (first + offset) * rowBytes); });
      offset += kRound;
    }
  };
  Int warp = (kernel.wave + (kWarps - firstWarp)) % kWarps;
  forEach(b, warp * kLanes, plan.rows, span, [&](Int first) {
    if (!plan.folded)
      return copyGroups(first, 0);
    Int inner = startOf(first).second;
    for (int64_t column = 0; column < plan.view.flatExtent(plan.inner);
         column += plan.width)
      ifThen(b, equal(inner, column),
             [&] { copyGroups(first, column / plan.width); });
  });
}

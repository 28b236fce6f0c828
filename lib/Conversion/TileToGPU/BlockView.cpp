//===- BlockView.cpp - A view within one thread's block -------------------===//

#include "BlockView.h"
#include "Epilogue.h"
#include "Utils/Words.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;
using namespace nnmlir;

Offsets nnmlir::offsetsOf(const View &view, const Offsets &point) {
  Offsets offsets;
  for (const ViewDim &dim : view.dims)
    offsets.push_back(std::inner_product(point.begin(), point.end(),
                                         dim.coefficients.begin(), int64_t{0}));
  return offsets;
}

BlockView::BlockView(const ViewAccess &access, const BlockAccess &plan,
                     const ViewAccess::Coordinates &start, const Bool &active,
                     bool written, const Slab *slab)
    : b(access.kernel.b), view(access.view), plan(plan),
      type(tile::ViewOp(access.op).getType().getElementType()), active(active),
      memory(access.kernel, access.op, written, {}), slab(slab) {
  for (const ViewDim &dim : view.dims) {
    indices.push_back(ViewAccess::indexOf(dim, start));
    extents.push_back(access.size(dim.extent));
    starts.push_back(plan.isOnGrid
                         ? findStarts(view, dim, access.kernel.schedule)
                         : std::nullopt);
    strideBytes.push_back(access.size(dim.stride) * byteWidth(view.type));
    startBytes = startBytes + indices.back() * strideBytes.back();
  }
}

/// The range of a dimension's known starts from which an offset is in bounds.
std::pair<int64_t, int64_t> BlockView::startsInside(size_t dim,
                                                    int64_t offset) const {
  const BlockStarts &known = *starts[dim];
  auto firstReaching = [&](int64_t index) {
    int64_t distance = std::clamp<int64_t>(index - view.dims[dim].offset -
                                               offset - known.lowest,
                                           0, known.highest - known.lowest + 1);
    return known.lowest + ceilDiv(distance, known.step) * known.step;
  };
  return {firstReaching(0), firstReaching(view.dims[dim].extent.factor)};
}

/// The middle of a window is inside for every block. The checks that remain are
/// put in terms of where blocks can start, which makes most of them the same.
Bool BlockView::isInside(size_t dim, int64_t offset) const {
  const std::optional<BlockStarts> &known = starts[dim];
  if (!known)
    return within(indices[dim] + offset, extents[dim]);
  auto [begin, end] = startsInside(dim, offset);
  if (begin == end)
    return false;
  if (begin == known->lowest && end > known->highest)
    return true;
  return within(indices[dim] - (view.dims[dim].offset + begin), end - begin);
}

bool BlockView::excludes(const Offsets &offsets) const {
  for (auto [i, offset] : llvm::enumerate(offsets))
    if (plan.checked[i] && starts[i])
      if (auto [begin, end] = startsInside(i, offset); begin == end)
        return true;
  return false;
}

Bool BlockView::contains(const Offsets &offsets) const {
  Bool valid;
  for (auto [i, offset] : llvm::enumerate(offsets))
    if (plan.checked[i])
      valid = valid & isInside(i, offset);
  return valid;
}

ByteOffset BlockView::offsetBytes(const Offsets &offsets) const {
  Int bytes;
  for (auto [offset, stride] : llvm::zip(offsets, strideBytes))
    bytes = bytes + stride * offset;
  return ByteOffset{startBytes} + ByteOffset::of(bytes);
}

BlockView::Slot BlockView::locate(const Offsets &offsets) const {
  const std::vector<size_t> &dims = plan.vectors.dims;
  if (dims.empty() || excludes(offsets))
    return {offsets, 1, 0};
  int64_t position = 0;
  for (size_t i : dims)
    position += (view.dims[i].offset + offsets[i]) * view.dims[i].stride.factor;
  auto [first, width] = plan.vectors.around(position);
  Slot slot{offsets, width, position - first};
  for (size_t i : llvm::reverse(dims)) {
    int64_t stride = view.dims[i].stride.factor,
            index = llvm::divideFloorSigned(first, stride);
    slot.first[i] = index - view.dims[i].offset;
    first -= index * stride;
  }
  return slot;
}

BlockView::Slot BlockView::request(const Offsets &offsets) {
  Slot slot = locate(offsets);
  Values &words = vectors[slot.first];
  if (!words.empty())
    return slot;
  if (excludes(offsets)) {
    words = {Int(0).as(b, 32)};
    return slot;
  }
  int64_t bytes = slot.width * byteWidth(view.type);
  GlobalMemory::Place place{offsetBytes(slot.first), active,
                            contains(slot.first)};
  words =
      toWords(b, slab ? slab->load(bytes, place) : memory.load(bytes, place));
  return slot;
}

Value BlockView::readForEpilogue(const Offsets &offsets) {
  Slot slot = request(offsets);
  return unpackElement(b, vectors.at(slot.first), slot.place, type);
}

Value BlockView::read(const Offsets &offsets) {
  Value element = readForEpilogue(offsets);
  if (type.isInteger(8))
    return arith::ExtSIOp::create(b, b.getI32Type(), element);
  return element;
}

Values BlockView::fetch(ArrayRef<Offsets> elements) {
  for (const Offsets &offsets : elements)
    if (!excludes(offsets))
      request(offsets);
  Values all;
  for (const Values &words : llvm::make_second_range(vectors))
    all.append(words);
  return all;
}

void BlockView::adopt(ArrayRef<Offsets> elements, ValueRange &words) {
  for (const Offsets &offsets : elements)
    if (Slot slot = locate(offsets); !excludes(offsets))
      vectors[slot.first].resize(ceilDiv(slot.width * byteWidth(view.type), 4));
  for (Values &own : llvm::make_second_range(vectors)) {
    own = words.take_front(own.size());
    words = words.drop_front(own.size());
  }
}

void BlockView::write(const Offsets &first, Value packed,
                      const Bool &wanted) const {
  GlobalMemory::Place place{offsetBytes(first), active,
                            wanted & contains(first)};
  slab ? slab->store(packed, place) : memory.store(packed, place);
}

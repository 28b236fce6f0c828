//===- BoxCopy.cpp - Between a tensor and its planes ----------------------===//

#include "BoxCopy.h"

using namespace mlir;
using namespace nnmlir;

BoxCopy::BoxCopy(const ViewAccess &access, const PerSide<TileSide> &sides,
                 const PlanarBox &box, bool isImage, bool written)
    : kernel(access.kernel), b(kernel.b), box(box),
      memory(kernel, access.op, written, {}) {
  Int thread(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  own = box.unitOf(thread);
  // A unit's first channel is a multiple of their count.
  PerSide<Int> place = own;
  place[kChannels] = 0;
  if (isFlat())
    place[kColumns] = 0;
  ownBytes = box.bytesTo(place) +
             own[kChannels] / box.unit[kChannels] * box.pitchBytes[kChannels];

  int64_t copiers = llvm::product_of(box.threads);
  units = {
      {{}, copiers == kernel.schedule.threads ? true : less(thread, copiers)}};
  for (size_t side : llvm::reverse(box.order)) {
    const ViewDim &dim = access.view.dims[box.dims[side]];
    limits[side] = access.size(dim.extent);
    if (!isImage || side < kRows)
      limits[side] = min(limits[side], access.extent(sides[side].axis));
    strideBytes[side] = access.size(dim.stride) * kPlanarBytes;
    if (isFlat() && side == kColumns)
      strideBytes[side] = vectorBytes();
    int64_t step = box.threads[side] * box.unit[side];
    for (Unit unit : std::exchange(units, {}))
      for (int64_t &shift = unit.shift[side]; shift < box.copied[side];
           shift += step) {
        if (shift + step > box.copied[side])
          unit.isInBox =
              unit.isInBox & less(own[side], box.copied[side] - shift);
        units.push_back(unit);
      }
  }
}

SmallVector<GlobalMemory::Place>
BoxCopy::placesOf(const Unit &unit, const PerSide<Int> &start) const {
  SmallVector<GlobalMemory::Place> places(transposes() ? 2 : 1);
  for (auto [pixel, place] : llvm::enumerate(places)) {
    Int moved;
    for (size_t side : kTileSides) {
      Int index = start[side] * box.scale[side] + own[side];
      int64_t shift = box.first[side] + unit.shift[side] +
                      (side == kColumns ? static_cast<int64_t>(pixel) : 0);
      place.offset.variable = place.offset.variable + index * strideBytes[side];
      moved = moved + strideBytes[side] * shift;
      if (box.checked[side] && (!isFlat() || side < kRows))
        place.varying = place.varying & within(index + shift, limits[side]);
    }
    place.offset = place.offset + ByteOffset::of(moved);
    place.steady = unit.isInBox;
  }
  return places;
}

int64_t BoxCopy::shiftBytes(const Unit &unit, int64_t channel) const {
  PerSide<int64_t> shift = unit.shift;
  shift[kChannels] += channel;
  return box.offsetBytes + box.bytesTo(shift);
}

Int BoxCopy::flatBytes(const Unit &unit, int64_t half) const {
  PerSide<Int> element =
      box.elementOf<Int>({0, 0, 0, own[kColumns] + unit.shift[kColumns]}, half);
  PerSide<int64_t> planes = unit.shift;
  planes[kColumns] = 0;
  return ownBytes + box.bytesTo(element) +
         (box.offsetBytes + box.bytesTo(planes));
}

Values BoxCopy::load(const PerSide<Int> &start, const Bool &wanted) const {
  Values words;
  for (const Unit &unit : units)
    for (GlobalMemory::Place place : placesOf(unit, start)) {
      place.varying = wanted & place.varying;
      words.append(toWords(b, memory.load(vectorBytes(), place)));
    }
  return words;
}

void BoxCopy::fill(ValueRange words) const {
  int64_t channels = box.unit[kChannels];
  size_t count = words.size() / units.size();
  for (auto [number, unit] : llvm::enumerate(units))
    ifThen(b, unit.isInBox, [&] {
      ValueRange loaded = words.slice(number * count, count);
      if (isFlat()) {
        for (int64_t half : {0, 1})
          kernel.storeShared((Int(b, loaded[0]) >> 16 * half).as(b, 16),
                             flatBytes(unit, half));
        return;
      }
      if (!transposes())
        return kernel.storeShared(
            fromWords(b, loaded, rawType(b, vectorBytes())),
            ownBytes + shiftBytes(unit, 0));
      for (int64_t channel = 0; channel < channels; ++channel)
        kernel.storeShared(pairHalves(b, loaded, channel, channels + channel),
                           ownBytes + shiftBytes(unit, channel));
    });
}

void BoxCopy::drain(const PerSide<Int> &start) const {
  Type type = rawType(b, vectorBytes());
  // Reading several units first lets their latencies overlap.
  constexpr size_t kBatchWords = 16;
  size_t batch = kBatchWords * units.size() / box.words();
  for (size_t first = 0; first < units.size(); first += batch) {
    ArrayRef<Unit> some = ArrayRef(units).slice(first).take_front(batch);
    SmallVector<Values> read(some.size());
    for (auto [unit, values] : llvm::zip(some, read))
      for (int64_t channel = 0; channel < box.unit[kChannels]; ++channel)
        values.push_back(
            isFlat() ? toWords(b, kernel.loadShared(
                                      b.getI16Type(),
                                      select(unit.isInBox,
                                             flatBytes(unit, channel), 0)))[0]
                     : kernel.loadShared(transposes() ? b.getI32Type() : type,
                                         select(unit.isInBox, ownBytes, 0) +
                                             shiftBytes(unit, channel)));
    for (auto [unit, values] : llvm::zip(some, read))
      for (auto [pixel, place] : llvm::enumerate(placesOf(unit, start))) {
        Values words;
        for (size_t word = 0; word + 1 < values.size(); word += 2)
          words.push_back(
              pairHalves(b, values, 2 * word + pixel, 2 * word + 2 + pixel));
        memory.store(words.empty() ? values[0] : fromWords(b, words, type),
                     place);
      }
  }
}

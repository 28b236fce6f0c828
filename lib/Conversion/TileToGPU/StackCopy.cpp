//===- StackCopy.cpp - Between a tensor and its stack ---------------------===//

#include "StackCopy.h"
#include "RaggedRun.h"

using namespace mlir;
using namespace nnmlir;

StackCopy::StackCopy(const ViewAccess &access, const StackPlan &plan,
                     const Stack &stack, const PerSide<Int> &start)
    : access(access), kernel(access.kernel), b(kernel.b), plan(plan),
      stack(stack), start(start) {
  Int thread(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  team =
      stack.lanes == kernel.chip.waveSize ? kernel.wave : thread / stack.lanes;
  lane = kernel.lane % stack.lanes;
  Int begin =
      start[kChannels] * stack.planeBytes() +
      (start[kRows] * stack.scale + stack.firstLine) * stack.lineBytes();
  skew = stack.alignmentBytes == kChunkBytes ? 0 : begin & (kChunkBytes - 1);
  firstChunk = begin - skew;
}

StackCopy::Chunk StackCopy::locate(int64_t turn,
                                   const ByteOffset &offset) const {
  const TileSide &images = plan.sides[kImages];
  const ViewDim &dim = *access.view.soleDim(images.axis);
  int64_t teams = plan.threads / stack.lanes, more = turn * teams;
  Int image = start[kImages] + team + more,
      count = min(access.size(dim.extent), access.extent(images.axis));
  return {
      more + teams <= images.size ? true : less(team, images.size - more),
      offset + ByteOffset{team * stack.pitchBytes,
                          more * stack.pitchBytes + stack.offsetBytes},
      {offset + ByteOffset{image * (access.size(dim.stride) * kPlanarBytes) +
                           firstChunk},
       less(image, count)}};
}

SmallVector<StackCopy::Chunk> StackCopy::chunks(const Int &from,
                                                const Int &to) const {
  int64_t lanes = stack.lanes;
  Int own = lane * kChunkBytes;
  SmallVector<Chunk> all;
  for (int64_t turn = 0; turn < stack.turns; ++turn)
    for (int64_t first = 0; first < stack.chunks; first += lanes) {
      Chunk &chunk = all.emplace_back(locate(turn, {own, first * kChunkBytes}));
      if (first + lanes > stack.chunks)
        chunk.isOwn = chunk.isOwn & less(lane, stack.chunks - first);
      chunk.place.varying =
          within(own + first * kChunkBytes - from, max(to - from, 0));
    }
  return all;
}

SmallVector<StackCopy::Chunk>
StackCopy::loadedChunks(const Bool &wanted) const {
  return chunks(max(0 - firstChunk, 0),
                select(wanted,
                       min(stack.channels * stack.planeBytes() - firstChunk,
                           skew + stack.runBytes),
                       0));
}

void StackCopy::loadAsync(const Bool &wanted, const Int &buffer) const {
  GlobalMemory memory(kernel, access.op, /*written=*/false, {});
  ifThen(b, wanted, [&] {
    for (const Chunk &chunk : loadedChunks(true))
      memory.copyChunkIf(chunk.isOwn,
                         kernel.sharedPointer(buffer + chunk.shared.variable),
                         chunk.shared.constant, chunk.place, kChunkBytes,
                         /*sharesSectors=*/true);
  });
}

Values StackCopy::load(const Bool &wanted) const {
  GlobalMemory memory(kernel, access.op, /*written=*/false, {});
  Values words;
  for (Chunk &chunk : loadedChunks(wanted)) {
    chunk.place.steady = chunk.place.steady & chunk.isOwn;
    words.append(toWords(b, memory.load(kChunkBytes, chunk.place)));
  }
  return words;
}

void StackCopy::fill(ValueRange &words) const {
  for (const Chunk &chunk : chunks(0, 0)) {
    ifThen(b, chunk.isOwn, [&] {
      for (int64_t first = 0; first < kChunkBytes; first += pieceBytes())
        kernel.storeShared(fromWords(b,
                                     words.slice(first / 4, pieceBytes() / 4),
                                     rawType(b, pieceBytes())),
                           chunk.shared.total() + first);
    });
    words = words.drop_front(kChunkBytes / 4);
  }
}

void StackCopy::drain() const {
  GlobalMemory memory(kernel, access.op, /*written=*/true, {});
  const TileSide &channels = plan.sides[kChannels];
  Int left = plan.sides[kRows].isWhole
                 ? (access.extent(channels.axis) - start[kChannels]) *
                       stack.planeBytes()
                 : (stack.lines - start[kRows]) * stack.lineBytes(),
      end = skew + min(left, stack.runBytes);
  RaggedRun run(skew, end);
  auto copy = [&](ArrayRef<Chunk> some, int64_t bytes) {
    int64_t piece = std::min(bytes, pieceBytes());
    SmallVector<Values> read(some.size());
    for (auto [chunk, words] : llvm::zip(some, read))
      for (int64_t first = 0; first < bytes; first += piece)
        words.append(toWords(
            b, kernel.loadShared(rawType(b, piece),
                                 select(chunk.isOwn, chunk.shared.total(),
                                        stack.offsetBytes) +
                                     first)));
    for (auto [chunk, words] : llvm::zip(some, read)) {
      Value value = fromWords(b, words, rawType(b, bytes));
      Bool wanted = chunk.isOwn & chunk.place.steady & chunk.place.varying;
      if (kernel.chip.vendor == Vendor::Nvidia)
        memory.storeIf(wanted, value, chunk.place.offset);
      else
        memory.store(value, {chunk.place.offset, wanted});
    }
  };
  // Reading several chunks first lets their latencies overlap.
  constexpr size_t kBatch = 4;
  SmallVector<Chunk> all = chunks(run.chunksBegin, run.chunksEnd);
  for (size_t first = 0; first < all.size(); first += kBatch)
    copy(ArrayRef(all).slice(first).take_front(kBatch), kChunkBytes);
  if (stack.alignmentBytes == kChunkBytes)
    return;

  // A lane takes an element of the run's ends.
  Int own = run.inEnds(lane * kPlanarBytes);
  all.clear();
  for (int64_t turn = 0; turn < stack.turns; ++turn)
    all.emplace_back(locate(turn, {min(own, end - kPlanarBytes)}))
        .place.varying = less(own, end);
  copy(all, kPlanarBytes);
}

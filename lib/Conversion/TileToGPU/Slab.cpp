//===- Slab.cpp - A run of a tensor in shared memory ----------------------===//

#include "Slab.h"
#include "RaggedRun.h"

using namespace mlir;
using namespace nnmlir;

static constexpr size_t kGroups = SlabPlan::kGroups;
/// The pieces that a thread has in its registers at once.
static constexpr size_t kBatch = 8;

Slab::Slab(const ViewAccess &access, const SlabPlan &plan, size_t view,
           const ViewAccess::Coordinates &start)
    : kernel(access.kernel), b(kernel.b),
      memory(kernel, access.op, /*written=*/view == 2, {}),
      elementBytes(byteWidth(access.view.type)),
      mostBytes(kernel.schedule.slab * plan.groupBytes[view]),
      begin(start[kGroups] * plan.groupBytes[view]) {
  Bool exists;
  if (const ViewDim *dim =
          plan.images ? access.view.soleDim(*plan.images) : nullptr) {
    begin =
        begin + start[*plan.images] * (access.size(dim->stride) * elementBytes);
    if (access.view.isBounded(*dim))
      exists = within(start[*plan.images], access.size(dim->extent));
  }
  Int groups = access.extent(kGroups);
  end = begin + ((groups % kernel.schedule.slab).is(0)
                     ? mostBytes
                     : min((groups - start[kGroups]) * plan.groupBytes[view],
                           mostBytes));
  end = select(exists, end, begin);
  shift = plan.offsetBytes[view] - (begin & -kChunkBytes);
}

SmallVector<Slab::Piece> Slab::pieces() const {
  Int thread(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  RaggedRun run(begin, end);
  Int own = run.inEnds(thread * elementBytes);
  SmallVector<Piece> all = {{{{own}, true, less(own, end)}, elementBytes}};
  own = run.chunksBegin + thread * kChunkBytes;
  for (int64_t more = 0; more + kChunkBytes <= mostBytes;
       more += kernel.schedule.threads * kChunkBytes)
    all.push_back(
        {{{own, more}, true, less(more, run.chunksEnd - own)}, kChunkBytes});
  return all;
}

void Slab::fill() const {
  SmallVector<Piece> all = pieces();
  if (kernel.chip.vendor == Vendor::Nvidia) {
    for (const Piece &piece : llvm::drop_begin(all))
      memory.copyChunkIf(piece.place.varying,
                         kernel.sharedPointer(inShared(piece.place).variable),
                         piece.place.offset.constant, {piece.place.offset},
                         kChunkBytes);
    all.truncate(1);
  }
  for (size_t first = 0; first < all.size(); first += kBatch) {
    ArrayRef<Piece> some = ArrayRef(all).slice(first).take_front(kBatch);
    Values loaded = llvm::map_to_vector(some, [&](const Piece &piece) {
      return fromWords(b, toWords(b, memory.load(piece.bytes, piece.place)),
                       rawType(b, piece.bytes));
    });
    for (auto [piece, value] : llvm::zip(some, loaded))
      store(value, piece.place);
  }
}

void Slab::awaitFills(GpuKernel &kernel) {
  Emitter &b = kernel.b;
  if (kernel.chip.vendor == Vendor::Nvidia) {
    awaitAsyncCopies(b);
  } else {
    Int thread(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x));
    ifThen(b, within(thread, kChunkBytes / 4),
           [&] { kernel.storeShared(Int(0).as(b, 32), thread * 4); });
  }
  kernel.barrier();
}

void Slab::drain() const {
  SmallVector<Piece> all = pieces();
  for (size_t first = 0; first < all.size(); first += kBatch) {
    ArrayRef<Piece> some = ArrayRef(all).slice(first).take_front(kBatch);
    Values read = llvm::map_to_vector(some, [&](const Piece &piece) {
      return fromWords(b, toWords(b, load(piece.bytes, piece.place)),
                       rawType(b, piece.bytes));
    });
    for (auto [piece, value] : llvm::zip(some, read))
      memory.store(value, piece.place);
  }
}

Value Slab::load(int64_t bytes, const GlobalMemory::Place &place) const {
  Bool valid = place.steady & place.varying;
  ByteOffset offset = inShared(place);
  Type type = rawType(b, bytes);
  if (kernel.chip.vendor == Vendor::Nvidia && !valid.is(true))
    return loadIf(b, valid.value(b), type,
                  kernel.sharedPointer(offset.variable), offset.constant);
  Value value = kernel.loadShared(type, select(valid, offset.total(), 0));
  return bytes < 4 ? toWords(b, value)[0] : value;
}

void Slab::store(Value value, const GlobalMemory::Place &place) const {
  ifThen(b, place.steady & place.varying,
         [&] { kernel.storeShared(value, inShared(place).total()); });
}

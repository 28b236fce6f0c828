//===- ImageWindow.cpp - An image that stays as it lies -------------------===//

#include "ImageWindow.h"
#include "GlobalMemory.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kChunk = WindowPlan::kChunk, kChunkBytes = 16;

ImageWindow::ImageWindow(GpuKernel &kernel, tile::CopyOp copy, const View &view,
                         const WindowPlan &plan)
    : kernel(kernel), b(kernel.b), view(view), plan(plan),
      access(kernel, copy.getView().getDefiningOp<tile::ViewOp>(), view),
      tileRow(kernel.index(copy.getRow())),
      boxRows(WindowPlan::kChannels * std::ssize(plan.picks)) {}

ViewAccess::Coordinates ImageWindow::boxAt(const Int &row) const {
  ViewAccess::Coordinates box = access.batch();
  // A box past the end feeds only sums that are dropped, and repeats the last.
  access.decode(
      GemmM, min(tileRow + row, (access.length(GemmM) - 1) / boxRows * boxRows),
      box);
  return box;
}

Int ImageWindow::startOf(ViewAccess::Coordinates box,
                         const Int &channel) const {
  box[plan.channel] = box[plan.channel] + channel;
  Int start = plan.words.front();
  for (auto [i, dim] : llvm::enumerate(view.dims))
    if (i != plan.line)
      start = start + ViewAccess::indexOf(dim, box) * dim.stride.factor;
  return start;
}

/// The column needs a division only where a step can pass several ends.
ByteOffset ImageWindow::placeOf(const Int &k, const Int &own,
                                int64_t shift) const {
  int64_t tileK = kernel.schedule.tileK;
  ByteOffset place;
  Int passed;
  for (auto [divisor, weight] : plan.terms) {
    Int rest = k % divisor + own;
    place = place + ByteOffset{k / divisor * (2 * weight)};
    if (divisor == 1)
      place = place + ByteOffset{own * (2 * weight), shift * 2 * weight};
    else if (divisor < tileK)
      passed = passed + (rest + shift) / divisor * (2 * weight);
    else if (divisor % tileK != 0)
      passed = passed + select(less(rest, divisor - shift), 0, 2 * weight);
  }
  return place + ByteOffset{passed};
}

/// What a copy brings from outside the image is never picked, so it only has to
/// stay within the tensor. Sixteen lanes lie along a row, and a thread's rows
/// are eight channels apart, which keeps their skew.
void ImageWindow::copy(const Int &k, const Int &buffer) const {
  constexpr int64_t kAcross = 16, kDown = kWarpgroupThreads / kAcross;
  GlobalMemory memory(kernel, access.op, /*written=*/false, {});
  Int thread = kernel.wave % 4 * 32 + kernel.lane, channel = thread / kAcross,
      span = 1;
  for (const ViewDim &dim : view.dims)
    span = span + (access.size(dim.extent) - 1) * dim.stride.factor;
  bool endsWithChunk = span.constant() && *span.constant() % kChunk == 0;
  ViewAccess::Coordinates strides;
  for (size_t axis = 0; axis < view.axes.size(); ++axis)
    strides.push_back(view.typicalStride(axis));
  int64_t rowBytes = plan.pitch * kChunkBytes;
  Int first = placeOf(k, 0, 0).total() / 2 & -kChunk,
      end = placeOf(k, 0, kernel.schedule.tileK - 2).total() / 2 + plan.reach,
      ownRow = buffer + (channel % 2 * 8 + channel / 2) * rowBytes;

  for (int64_t pass = 0; pass < plan.chunks; pass += kAcross) {
    Int chunk = thread % kAcross + pass, place = first + chunk * kChunk;
    ifThen(b, less(place, end), [&] {
      Int along =
          access.weigh(GemmK, place / plan.slot * plan.segmentPixels, strides) +
          place % plan.slot;
      for (int64_t box = 0; box < kernel.schedule.wavesM; ++box) {
        Int start = (startOf(boxAt(box * boxRows), channel) & -kChunk) + along;
        for (int64_t down = 0; down < WindowPlan::kChannels; down += kDown) {
          Int element = start + strides[plan.channel] * down;
          memory.copyAsync(kernel.sharedPointer(
                               ownRow + chunk * kChunkBytes +
                               (box * plan.boxBytes() +
                                (down / 16 * 16 + down % 16 / 2) * rowBytes)),
                           kChunkBytes, {{element * 2}, within(element, span)},
                           endsWithChunk ? kChunkBytes
                                         : min(span - element, kChunk) * 2);
        }
      }
    });
  }
}

SmallVector<Bool> ImageWindow::checkWords(ViewAccess::Coordinates box,
                                          const Int &position) const {
  access.decode(GemmK, position, box);
  Bool valid = view.flatMultiple(GemmK) % kernel.schedule.tileK == 0
                   ? true
                   : less(position, access.length(GemmK));
  for (auto [i, dim] : llvm::enumerate(view.dims))
    if (i != plan.line && view.isBounded(dim) && view.involves(dim, GemmK))
      valid = valid &
              within(ViewAccess::indexOf(dim, box), access.size(dim.extent));
  const ViewDim &line = view.dims[plan.line];
  int64_t stride = line.coefficients[plan.pixel],
          last = (view.axes[plan.pixel].extent.factor - 2) * stride;
  return llvm::map_to_vector(plan.words, [&](int64_t word) {
    return word >= 0 && last + word < line.extent.factor
               ? valid
               : valid & within(box[plan.pixel] * stride + word,
                                line.extent.factor);
  });
}

/// Each lane checks one of the step's pairs for the whole warp.
ImageWindow::Step ImageWindow::begin(const Int &row, const Int &k,
                                     const Int &buffer) const {
  ViewAccess::Coordinates box = boxAt(row);
  Int firstChannel = kernel.wave % 4 * kWarpRows;
  Step step{k};
  for (int64_t odd : {0, 1}) {
    Int skew =
        startOf(box, firstChannel + kernel.lane / 4 * 2 + odd) & (kChunk - 1);
    step.rows[odd] = row / boxRows * plan.boxBytes() +
                     (firstChannel + kernel.lane / 4 + 8 * odd) *
                         (plan.pitch * kChunkBytes) +
                     skew * 2 +
                     (buffer - (placeOf(k, 0, 0).total() & -kChunkBytes));
  }
  for (const Bool &inside : checkWords(box, k + kernel.lane * 2)) {
    Int votes(b, NVVM::VoteSyncOp::create(b, b.getI32Type(), Int(-1).as(b, 32),
                                          inside.value(b),
                                          NVVM::VoteSyncKind::ballot));
    step.inside.push_back(inside.is(true) ? Int(-1)
                                          : votes >> narrow(kernel.lane % 4));
  }
  return step;
}

/// One instruction. LLVM would make a mask of the bit, which takes two.
static Value testBit(Emitter &b, const Int &bits, int64_t number) {
  if (bits.is(-1))
    return Bool(true).value(b);
  return LLVM::InlineAsmOp::create(
             b, b.getI1Type(), bits.as(b, 32),
             concat("{.reg .b32 bit; and.b32 bit, $1, ", int64_t{1} << number,
                    "; setp.ne.b32 $0, bit, 0;}"),
             "=b,r", /*has_side_effects=*/false, /*is_align_stack=*/false,
             LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
             /*operand_attrs=*/nullptr)
      .getRes();
}

Values ImageWindow::fragments(const Step &step, int64_t column) const {
  Values words(4 * plan.picks.size());
  for (int64_t half : {0, 1}) {
    int64_t first = column + 8 * half;
    ByteOffset place = placeOf(step.k, kernel.lane % 4 * 2, first);
    Values inside = llvm::map_to_vector(step.inside, [&](const Int &bits) {
      return testBit(b, bits, first / 2);
    });
    for (int64_t odd : {0, 1}) {
      Values loaded;
      for (auto [word, isInside] : llvm::zip(plan.words, inside))
        loaded.push_back(arith::SelectOp::create(
            b, isInside,
            kernel.loadShared(
                b.getI32Type(),
                step.rows[odd] + place.variable +
                    (place.constant + (word - plan.words.front()) * 2)),
            Int(0).as(b, 32)));
      for (auto [tap, picks] : llvm::enumerate(plan.picks)) {
        auto [low, high] = picks;
        words[tap * 4 + 2 * half + odd] =
            permuteBytes(b, loaded[low / 2], loaded[high / 2],
                         0x5410 + low % 2 * 0x22 + high % 2 * 0x2200);
      }
    }
  }
  return words;
}

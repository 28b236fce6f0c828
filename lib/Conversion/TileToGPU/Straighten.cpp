//===- Straighten.cpp - From skewed rows to swizzled ones -----------------===//
//
// wgmma takes rows in groups of eight, which may lie any multiple of 128 bytes
// apart. So each group stays where it landed, and needs only one warp: a lane
// reads two chunks, and once all have, writes them.
//
//===----------------------------------------------------------------------===//

#include "Straighten.h"

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kChunk = SkewedPlanes::kChunk, kRowBytes = 128,
                         kGroupRows = WindowPlan::kGroupRows;

/// The four words from an address that is a multiple of `alignedBytes`, plus
/// `oddBytes`.
static Values readChunk(GpuKernel &kernel, const Int &address,
                        int64_t alignedBytes, const Int &oddBytes) {
  Emitter &b = kernel.b;
  Values words;
  for (int64_t at = 0; at < kChunkBytes + (oddBytes.is(0) ? 0 : 2);
       at += alignedBytes)
    words.append(
        toWords(b, kernel.loadShared(rawType(b, alignedBytes), address + at)));
  if (oddBytes.is(0))
    return words;
  for (size_t i = 0; i + 1 < words.size(); ++i)
    words[i] = permuteBytes(b, words[i], words[i + 1],
                            narrow(oddBytes) * 0x1111 + 0x3210);
  words.pop_back();
  return words;
}

/// Of a row with so many pixels.
static void clearEnd(Emitter &b, const Int &chunk, int64_t pixels,
                     Values &words) {
  int64_t whole = pixels / kChunk, left = pixels % kChunk;
  for (Value &word : words) {
    Int kept(b, word);
    if (left == 1)
      kept = select(less(chunk, whole), kept, kept & 0xFFFF);
    word = select(less(chunk, whole + (left > 0 ? 1 : 0)), kept, 0).value(b);
    left -= 2;
  }
}

/// For a step from whose start the plane has so many pixels.
static void moveRows(GpuKernel &kernel, const RingPlan &ring, const Int &buffer,
                     int64_t pixels) {
  Emitter &b = kernel.b;
  const WindowPlan &plan = *ring.window;
  int64_t groupBytes = kGroupRows * plan.gradientMap.width * 2,
          groups = kernel.schedule.tileN / kGroupRows,
          alignedBytes =
              std::max<int64_t>(2 * std::gcd(kChunk, plan.gradient.skew), 4);
  bool isOdd = plan.gradient.skew % 2 != 0;
  // A lane's chunks of a group, and all that it has the registers for.
  int64_t perGroup = pixels > WindowPlan::kColumns / 2 ? 2 : 1,
          most = ring.producerRegisters > 40 || !isOdd ? 4 : 2,
          atOnce = std::gcd(groups, most / perGroup);
  // The lanes that shared memory serves together then meet in no bank, and
  // where they take whole rows, all are odd or all are even.
  auto rowOf = [&](int64_t i) {
    return perGroup == 1 ? kernel.lane % kGroupRows
           : isOdd       ? kernel.lane / kChunk * 2 + i % 2
                         : kernel.lane / kChunk + i % 2 * 4;
  };
  Int chunk = perGroup == 1 ? kernel.lane / kGroupRows : kernel.lane % kChunk;
  auto read = [&](const Int &group, int64_t i) {
    Int row = rowOf(i),
        source = plan.hasWholeGradient
                     ? plan.landingOf(group) + row * (2 * plan.planePixels)
                     : group * groupBytes + (row * (groupBytes / kGroupRows) +
                                             row % plan.gradient.classes *
                                                 (2 * plan.gradient.skew)),
        oddBytes = !isOdd          ? 0
                   : perGroup == 1 ? row % 2 * 2
                                   : i % 2 * 2;
    return readChunk(kernel, buffer + source + (chunk * kChunkBytes - oddBytes),
                     alignedBytes, oddBytes);
  };
  auto move = [&](const Int &first) {
    SmallVector<Values> words;
    for (int64_t i = 0; i < atOnce * perGroup; ++i)
      words.push_back(read(first + i / perGroup, i));
    syncWarp(b);
    for (int64_t i = 0; i < atOnce * perGroup; ++i) {
      if (pixels < WindowPlan::kColumns)
        clearEnd(b, chunk, pixels, words[i]);
      // The swizzle follows the address.
      Int line = (first + i / perGroup) * (groupBytes / kRowBytes) + rowOf(i);
      kernel.storeShared(fromWords(b, words[i], rawType(b, kChunkBytes)),
                         buffer + line * kRowBytes +
                             (chunk ^ line % kGroupRows) * kChunkBytes);
    }
  };
  forEach(b, (kernel.wave - 1) * atOnce, groups, kStraighteningWarps * atOnce,
          move);
}

/// An odd channel's row starts with the last pixels of the plane before, and an
/// even one's ends with the first of the next. They could be NaN.
static void clearNeighbours(const ImageWindow &window, const Int &step,
                            const Int &buffer) {
  GpuKernel &kernel = window.kernel;
  const WindowPlan &plan = window.plan;
  Int place = select(equal(window.filterClass(), 0), plan.planePixels, 0),
      bytes = place % WindowPlan::kColumns * 2;
  auto clear = [&](const Int &first) {
    Int row = min(first + kernel.lane, kernel.schedule.tileN - 1);
    kernel.storeShared(Int(0).as(kernel.b, 64),
                       buffer + row * kRowBytes +
                           (bytes ^ row % kGroupRows * kChunkBytes));
  };
  ifThen(kernel.b,
         equal(step % plan.stepsPerImage(), place / WindowPlan::kColumns), [&] {
           forEach(kernel.b, (kernel.wave - 1) * 32, kernel.schedule.tileN,
                   kStraighteningWarps * 32, clear);
         });
}

void nnmlir::straighten(const ImageWindow &window, const RingPlan &ring,
                        const Int &step, const Int &buffer) {
  GpuKernel &kernel = window.kernel;
  const WindowPlan &plan = window.plan;
  if (plan.follows)
    return clearNeighbours(window, step, buffer);
  // A short step before the last can also reach past the plane's end.
  int64_t whole = plan.stepsPerImage();
  Int number = step % whole;
  for (; whole > 0; --whole) {
    int64_t pixels = plan.planePixels - (whole - 1) * plan.stepPixels;
    if (pixels >= WindowPlan::kColumns)
      break;
    ifThen(kernel.b, equal(number, whole - 1),
           [&] { moveRows(kernel, ring, buffer, pixels); });
  }
  if (whole > 0)
    ifThen(kernel.b, less(number, whole),
           [&] { moveRows(kernel, ring, buffer, WindowPlan::kColumns); });
}

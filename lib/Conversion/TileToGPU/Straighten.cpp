//===- Straighten.cpp - From skewed rows to swizzled ones -----------------===//
//
// wgmma takes rows in groups of eight, which may lie any multiple of 128 bytes
// apart. So each group stays where it landed, and needs only one warp: a lane
// reads two chunks of one row, and once all have, writes them.
//
//===----------------------------------------------------------------------===//

#include "Straighten.h"

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kChunk = SkewedPlanes::kChunk, kChunkBytes = 16,
                         kRowBytes = 128, kGroupRows = 8;

/// The four words from an address that is a multiple of `alignedBytes`.
static Values readChunk(GpuKernel &kernel, const Int &address,
                        int64_t alignedBytes) {
  Emitter &b = kernel.b;
  Values words;
  if (alignedBytes >= 4) {
    for (int64_t at = 0; at < kChunkBytes; at += alignedBytes)
      words.append(toWords(
          b, kernel.loadShared(rawType(b, alignedBytes), address + at)));
    return words;
  }
  for (int64_t at = 0; at <= kChunkBytes; at += 4)
    words.push_back(kernel.loadShared(b.getI32Type(), (address & -4) + at));
  for (size_t i = 0; i + 1 < words.size(); ++i)
    words[i] = permuteBytes(b, words[i], words[i + 1],
                            (narrow(address) & 2) * 0x1111 + 0x3210);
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
  int64_t pitchBytes = plan.gradientMap.width * 2,
          groupBytes = kGroupRows * pitchBytes,
          groups = kernel.schedule.tileN / kGroupRows,
          alignedBytes = 2 * std::gcd(kChunk, plan.gradient.skew);
  // A lane's chunks of a group, and all that it has the registers for.
  int64_t perGroup = pixels > WindowPlan::kColumns / 2 ? 2 : 1,
          most = ring.producerRegisters > 40 || alignedBytes >= 4 ? 4 : 2,
          atOnce = std::gcd(groups, most / perGroup);
  // For square planes, the lanes that shared memory serves together then meet
  // in no bank.
  Int row = kernel.lane % kGroupRows, column = kernel.lane / kGroupRows;
  auto chunkOf = [&](int64_t i) {
    return alignedBytes == 8 ? column + i % perGroup * 4
                             : column * perGroup + i % perGroup;
  };
  Int source =
      row * pitchBytes + row % plan.gradient.classes * (plan.gradient.skew * 2);
  auto move = [&](const Int &first) {
    SmallVector<Values> read;
    for (int64_t i = 0; i < atOnce * perGroup; ++i)
      read.push_back(readChunk(kernel,
                               buffer + first * groupBytes + source +
                                   chunkOf(i) * kChunkBytes +
                                   i / perGroup * groupBytes,
                               alignedBytes));
    syncWarp(b);
    for (int64_t i = 0; i < atOnce * perGroup; ++i) {
      if (pixels < WindowPlan::kColumns)
        clearEnd(b, chunkOf(i), pixels, read[i]);
      // The swizzle follows the address.
      Int line = (first + i / perGroup) * (groupBytes / kRowBytes) + row;
      kernel.storeShared(fromWords(b, read[i], rawType(b, kChunkBytes)),
                         buffer + line * kRowBytes +
                             (chunkOf(i) ^ line % kGroupRows) * kChunkBytes);
    }
  };
  forEach(b, (kernel.wave - 1) * atOnce, groups, kStraighteningWarps * atOnce,
          move);
}

void nnmlir::straighten(GpuKernel &kernel, const RingPlan &ring,
                        const Int &step, const Int &buffer) {
  const WindowPlan &plan = *ring.window;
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

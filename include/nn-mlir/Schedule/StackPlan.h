//===- StackPlan.h - Depthwise layers on stacks of planes -------*- C++ -*-===//
//
// Bands lay each plane out anew in shared memory, which is most of their work
// where planes are small or lines are odd. A *stack* stays as it lies in NCHW:
// the same run of memory from each of several images, copied in whole chunks.
// A run is the planes of a few channels, or some lines of one.
//
// A wave has one channel and one strip of columns, and walks down the lines.
// Its lanes read single elements, so no alignment matters, and read each once.
//
// - Forward and for the data gradient, the rows of A are one line of different
//   images, and B is the band of a row of the filter. The band's zeros would
//   spread a NaN or an infinity, so a lane that ends with a NaN takes its sums
//   again by scalar instructions.
// - For the weight gradient, the images are the instruction's k. A row of the
//   filter has a sum for each column of the window and each of the strip, and
//   those on one diagonal add up to a tap. The others are dropped.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_STACKPLAN_H
#define NN_MLIR_SCHEDULE_STACKPLAN_H

#include "nn-mlir/Schedule/DepthwiseShape.h"

namespace nnmlir {

/// Of one tensor, for a tile.
struct Stack {
  /// The tensor's extents.
  int64_t channels = 0, lines = 0, columns = 0;
  /// A tile's run starts at the line `firstLine` plus its first row times
  /// `scale`. It may reach into the planes before and after.
  int64_t firstLine = 0, scale = 0, runBytes = 0;
  /// What the starts and the ends of runs are multiples of, up to a chunk, and
  /// the most chunks that one touches.
  int64_t alignmentBytes = 0, chunks = 0;
  /// A team of so many lanes copies a run, and takes so many images in turn.
  int64_t lanes = 0, turns = 0;
  /// Where it lies in a buffer. A run starts as far into a chunk as it does in
  /// the tensor.
  int64_t offsetBytes = 0, pitchBytes = 0;

  int64_t copies() const { return turns * ceilDiv(chunks, lanes); }
  int64_t lineBytes() const { return columns * kPlanarBytes; }
  int64_t planeBytes() const { return lines * lineBytes(); }
};

struct StackPlan : DepthwisePlan {
  Stack imageStack, pixelStack;
  /// The images of one product: a *sheaf*.
  int64_t depth = 0;
  /// The strips of a line of the result, and their columns. The last may have
  /// fewer.
  int64_t strips = 0, width = 0;
  /// The columns of the image that a strip reads, and the instructions that
  /// take them.
  int64_t window = 0, steps = 0;
  /// Whether each workgroup has exactly one tile, and so needs no loop.
  bool hasOneTile = false;
  /// Tiles are loaded into so many buffers in turn. Results have one more.
  int64_t buffers = 0, bufferBytes = 0;
  /// For a sheaf: a wave's products, and a lane's accesses to
  /// shared memory.
  int64_t products = 0, accesses = 0;

  int64_t waves() const { return sides[kChannels].size * strips; }
  /// A window lies within its line, so that no lane reads padding.
  template <typename T>
  T windowStart(const T &strip) const {
    using std::max;
    using std::min;
    const TileSide &line = sides[kColumns];
    return min(max(strip * (width * line.stride) + line.lowest, T(0)),
               T(imageStack.columns - window));
  }
  /// The line of the image that a row of the tile has at a tap, from that of
  /// the first row's first tap.
  template <typename T>
  T lineOf(const T &row, const T &rank) const {
    return row * sides[kRows].stride + rank * sides[kRows].gap();
  }
};

Result<StackPlan> planStacks(const View &a, const View &b, const View &c,
                             const Schedule &schedule, const Chip &chip,
                             const Instruction &instruction);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_STACKPLAN_H

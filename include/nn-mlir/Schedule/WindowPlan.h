//===- WindowPlan.h - An image that stays as it lies ------------*- C++ -*-===//
//
// wgmma reads shared memory only in aligned rows, but A may also come from
// registers. So with `window`, TMA copies the image of a weight gradient as it
// lies in its planes, and each thread that multiplies picks its own pixels from
// that. A plane's skew, a stride, the taps along a line and their padding then
// cost the copy nothing. A row of shared memory is a window on one channel.
//
// The warp that starts the copies also notes which pixels each tap finds in the
// image. TMA copies the result's gradient too. Where its rows have a skew,
// three more warps straighten them in place.
//
// A step stays within an image. The last one may have fewer products.
//
// TMA takes twice as long for such short rows as for one long run. So with
// window=2 it copies *whole* planes, a box's channels at a time, to a ring of
// their own that holds an image for all its steps. It does the same for each
// eight channels of a gradient whose planes are under a step.
//
// With window=3 as well, a tile has the gradient's channels of one class alone.
// They all have the same skew, so the image can *follow* it: a step starts so
// many pixels early. The three warps then only clear what a row has of its
// neighbour's plane. Even squares have two classes, and only those are taken.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_WINDOWPLAN_H
#define NN_MLIR_SCHEDULE_WINDOWPLAN_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/SkewedPlanes.h"

namespace nnmlir {

/// Distances are in elements, which have 16 bits.
struct WindowPlan {
  /// The channels of a box, which a warpgroup has with all its taps; and the
  /// columns of a step and of a product.
  static constexpr int64_t kChannels = 64, kColumns = 64, kProductColumns = 16;
  /// The rows that wgmma takes as a group, and what they fill when straight.
  static constexpr int64_t kGroupRows = 8, kGroupBytes = 1024;

  SkewedPlanes image, gradient;
  /// Whole planes need only the shape of the gradient's.
  TensorMapPlan imageMap, gradientMap;
  bool hasWholeImage = false, hasWholeGradient = false, follows = false;

  /// The boxes of a warpgroup, and those of a tile that differ in what they
  /// load and in their notes. The last two are 1 or all.
  int64_t ownBoxes = 1, loadedBoxes = 1, notedBoxes = 1;
  /// In a box: its size, and from a row to the next of its class, and to the
  /// same of the next class.
  int64_t boxBytes = 0, rowBytes = 0, classBytes = 0;
  /// How far past a box of whole planes threads read what they then mask.
  int64_t marginBytes = 0;

  /// Those of the gradient: in an image, a line and a step.
  int64_t planePixels = 1, linePixels = 1, stepPixels = 1;
  /// In a window: from pixel to pixel, what the end of a line adds to that, and
  /// from tap to tap.
  int64_t pixelStride = 1, jump = 0, tapStride = 0;
  /// Where a window has only the lines that it needs, their dimension and every
  /// how many those are. Each line is then a box of its own.
  size_t lineDim = 0;
  int64_t lineStep = 0;
  /// The pixels that a thread finds from one address: 1 or 2.
  int64_t together = 1;
  /// Whether those addresses are odd, skew aside: what a step can find for all
  /// of them. It is unknown where they differ.
  std::vector<std::optional<int64_t>> parities;
  /// The words that a thread reads for 16 columns.
  int64_t words = 0;

  /// A box's notes have a word for each two taps and each lane of a quad.
  int64_t noteBytes = 0;

  /// With two classes, a thread's two rows are neighbouring channels, and it
  /// stores their sums together. With more, the GEMM has the class as an axis.
  bool pairsRows() const { return image.classes == 2; }
  /// Whether those three warps have work.
  bool straightens() const { return gradient.classes > 1; }
  int64_t stepsPerImage() const { return ceilDiv(planePixels, stepPixels); }
  /// The steps that share one load of the image, and so stay in one tile.
  int64_t stepsPerLoad() const { return hasWholeImage ? stepsPerImage() : 1; }
  /// For each tap: in a step, in an image's last, and in all of an image.
  int64_t products() const { return ceilDiv(stepPixels, kProductColumns); }
  int64_t lastProducts() const {
    return ceilDiv((planePixels - 1) % stepPixels + 1, kProductColumns);
  }
  int64_t productsPerImage() const {
    return (stepsPerImage() - 1) * products() + lastProducts();
  }

  /// In a box, whose rows go by class.
  template <typename T>
  T offsetOfRow(const T &row) const {
    int64_t ofClass = kChannels / image.classes;
    return row % ofClass * rowBytes + row / ofClass * classBytes;
  }
  /// Where a group of the gradient's whole planes lands. That is as far into a
  /// sector as it mostly is in the tensor.
  template <typename T>
  T landingOf(const T &group) const {
    return group * kGroupBytes + group * (planePixels % 2) % 2 * 16;
  }

  /// The first step of the load that has a position of the reduction, the steps
  /// of the loads that start before one, and where a step starts.
  template <typename T>
  T stepAt(const T &position) const {
    return position / planePixels * stepsPerImage() +
           position % planePixels / (stepPixels * stepsPerLoad()) *
               stepsPerLoad();
  }
  template <typename T>
  T stepsBefore(const T &position) const {
    int64_t pixels = stepPixels * stepsPerLoad();
    return position / planePixels * stepsPerImage() +
           (position % planePixels + (pixels - 1)) / pixels * stepsPerLoad();
  }
  template <typename T>
  T startOf(const T &step) const {
    return step / stepsPerImage() * planePixels +
           step % stepsPerImage() * stepPixels;
  }
};

/// Cuts the channels of A into boxes, and those into classes; with window=3,
/// also those of B. Takes a GEMM that has been swapped. A box lies within a
/// line of the filter, but around all its taps where a tile stores whole
/// filters, or can then load its whole planes once.
void arrangeForWindow(Gemm &gemm, const Schedule &schedule);

/// Takes views of such a GEMM as they are, not simplified.
Result<WindowPlan> planWindow(const View &a, const View &b,
                              const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_WINDOWPLAN_H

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
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SCHEDULE_WINDOWPLAN_H
#define NN_MLIR_SCHEDULE_WINDOWPLAN_H

#include "nn-mlir/Schedule/Gemm.h"
#include "nn-mlir/Schedule/Schedule.h"
#include "nn-mlir/Schedule/SkewedPlanes.h"

namespace nnmlir {

/// Distances are in elements, which have 16 bits.
struct WindowPlan {
  /// The channels of a box, of which each warpgroup has one with all its taps;
  /// and the columns of a step and of a product.
  static constexpr int64_t kChannels = 64, kColumns = 64, kProductColumns = 16;

  SkewedPlanes image, gradient;
  TensorMapPlan imageMap, gradientMap;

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
  bool straightens() const { return gradient.classes > 1; }
  int64_t boxBytes() const { return imageMap.rows * imageMap.width * 2; }
  int64_t stepsPerImage() const { return ceilDiv(planePixels, stepPixels); }
  /// For each tap: in a step, in an image's last, and in all of an image.
  int64_t products() const { return ceilDiv(stepPixels, kProductColumns); }
  int64_t lastProducts() const {
    return ceilDiv((planePixels - 1) % stepPixels + 1, kProductColumns);
  }
  int64_t productsPerImage() const {
    return (stepsPerImage() - 1) * products() + lastProducts();
  }

  /// The step that has a position of the reduction, the steps that start before
  /// one, and where a step starts.
  template <typename T>
  T stepAt(const T &position) const {
    return position / planePixels * stepsPerImage() +
           position % planePixels / stepPixels;
  }
  template <typename T>
  T stepsBefore(const T &position) const {
    return position / planePixels * stepsPerImage() +
           (position % planePixels + (stepPixels - 1)) / stepPixels;
  }
  template <typename T>
  T startOf(const T &step) const {
    return step / stepsPerImage() * planePixels +
           step % stepsPerImage() * stepPixels;
  }
};

/// Cuts the channels of A into boxes, and those into classes. Takes a GEMM that
/// has been swapped.
void arrangeForWindow(Gemm &gemm, const Schedule &schedule);

/// Takes views of such a GEMM as they are, not simplified.
Result<WindowPlan> planWindow(const View &a, const View &b,
                              const Schedule &schedule);

} // namespace nnmlir

#endif // NN_MLIR_SCHEDULE_WINDOWPLAN_H

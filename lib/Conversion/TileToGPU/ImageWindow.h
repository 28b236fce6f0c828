//===- ImageWindow.h - An image that stays as it lies -----------*- C++ -*-===//
//
// WindowPlan.h has the layout.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_IMAGEWINDOW_H
#define NN_MLIR_CONVERSION_TILETOGPU_IMAGEWINDOW_H

#include "TmaDescriptor.h"
#include "WarpgroupMma.h"

namespace nnmlir {

/// Steps count from the start of the whole reduction.
class ImageWindow {
public:
  ImageWindow(GpuKernel &kernel, tile::PipelineOp pipeline,
              const KernelPlan &plan);

  /// Start the loads of a step to offsets in shared memory. Whole planes have
  /// no map.
  void loadImage(const Int &step, const std::optional<TmaDescriptor> &map,
                 const Int &buffer, mlir::Value barrier) const;
  void loadGradient(const Int &step, const std::optional<TmaDescriptor> &map,
                    const Int &buffer, mlir::Value barrier) const;
  /// What they bring.
  Int imageBytes() const;
  int64_t gradientBytes() const;

  /// Takes a whole warp.
  void writeNotes(const Int &step, const Int &stage) const;

  /// Where the first word of a thread's notes is. They have a byte for each tap
  /// and each pixel of a pair. From the top, its bits say for each of the
  /// thread's pairs whether that reads the image.
  Int notesOf(const Int &stage, const Int &box) const;
  /// The elements of a window before a step's origin and first tap, skew aside,
  /// in the box that starts at `row` of the tile. In whole planes, padding can
  /// make them negative.
  Int slackOf(const Int &row, const Int &step) const;

  /// The class of the tile's filters, where the image follows them, and else 0.
  Int filterClass() const;
  /// The pixel of its plane that a step's first column has. It is negative
  /// where that column is before the plane.
  Int firstPixelOf(const Int &step) const {
    return step % plan.stepsPerImage() * plan.stepPixels -
           filterClass() * plan.gradient.skew;
  }
  /// The same, but not below 0.
  Int originOf(const Int &step) const {
    return plan.follows ? max(firstPixelOf(step), 0) : firstPixelOf(step);
  }

  GpuKernel &kernel;
  const WindowPlan &plan;

private:
  /// Of a box's first row and tap, at a position of the reduction.
  ViewAccess::Coordinates pointAt(const Int &row, const Int &position) const;
  /// The place of such a point in its plane, or in its line, and that line.
  std::pair<Int, Int> placeOf(const ViewAccess::Coordinates &point) const;
  /// What a box of whole planes has, which is less at the tensor's end.
  Int wholeBytes(int64_t box) const;

  Emitter &b;
  tile::PipelineOp pipeline;
  ViewAccess image, gradient;
  int64_t boxRows, notesOffset;
};

/// Has the launch check that a view of whole planes has all its images.
void requireImages(GpuKernel &kernel, tile::ViewOp op, const View &view,
                   const SkewedPlanes &planes);

/// A step of a window, and where its operands are in shared memory.
struct WindowStep {
  Int number, stage, image, gradient;
};

/// Adds a step's products to a warpgroup's sums, and waits for them.
Values multiplyWindow(const ImageWindow &window, const WarpgroupMma &mma,
                      const WindowStep &step, mlir::ValueRange sums);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_IMAGEWINDOW_H

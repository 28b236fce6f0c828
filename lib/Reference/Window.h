//===- Window.h - Spatial axes, seen from the reference ---------*- C++ -*-===//

#ifndef NN_MLIR_LIB_REFERENCE_WINDOW_H
#define NN_MLIR_LIB_REFERENCE_WINDOW_H

#include "nn-mlir/Problem/ConvProblem.h"

namespace nnmlir {

/// A spatial axis with its letters, and its formula in both directions.
struct Window : SpatialAxis {
  static constexpr int64_t kOutside = -1;

  char inputLetter, tapLetter, outputLetter;
  int64_t outputs;

  /// The input position that a tap of an output position reads.
  int64_t inputAt(int64_t position, int64_t tap) const {
    int64_t at = position * stride + tap * dilation - padStart;
    return at >= 0 && at < input ? at : kOutside;
  }

  /// The output position that reads an input position through a tap.
  int64_t outputAt(int64_t position, int64_t tap) const {
    int64_t scaled = position + padStart - tap * dilation;
    bool reads =
        scaled >= 0 && scaled % stride == 0 && scaled / stride < outputs;
    return reads ? scaled / stride : kOutside;
  }
};

/// Depth, height and width; a 2-D problem has a depth of 1.
inline std::array<Window, 3> windowsOf(const ConvProblem &problem) {
  std::array<Window, 3> windows;
  for (size_t i = 0, missing = 3 - problem.spatial.size(); i < 3; ++i) {
    SpatialAxis axis =
        i < missing ? SpatialAxis() : problem.spatial[i - missing];
    windows[i] = {axis, "dhw"[i], "trs"[i], "zpq"[i], axis.output()};
  }
  return windows;
}

} // namespace nnmlir

#endif // NN_MLIR_LIB_REFERENCE_WINDOW_H

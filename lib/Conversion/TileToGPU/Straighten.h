//===- Straighten.h - From skewed rows to swizzled ones ---------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_STRAIGHTEN_H
#define NN_MLIR_CONVERSION_TILETOGPU_STRAIGHTEN_H

#include "ImageWindow.h"

namespace nnmlir {

/// Those of the first warpgroup but for its first.
inline constexpr int64_t kStraighteningWarps = 3;

/// One such warp's share of turning a step of a window's gradient, as TMA
/// left it, into what wgmma reads. Pixels past the end of the plane become 0.
void straighten(const ImageWindow &window, const RingPlan &ring,
                const Int &step, const Int &buffer);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_STRAIGHTEN_H

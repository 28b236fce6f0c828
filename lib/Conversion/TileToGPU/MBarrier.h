//===- MBarrier.h - NVIDIA's barriers in shared memory ----------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_MBARRIER_H
#define NN_MLIR_CONVERSION_TILETOGPU_MBARRIER_H

#include "nn-mlir/Dialect/Utils/Expr.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace nnmlir {
/// Lets TMA and wgmma see what this thread has written to shared memory.
inline void publishShared(Emitter &b) {
  mlir::NVVM::FenceProxyOp::create(
      b, mlir::NVVM::ProxyKind::async_shared,
      mlir::NVVM::SharedSpaceAttr::get(b.getContext(),
                                       mlir::NVVM::SharedSpace::shared_cta));
}
} // namespace nnmlir

namespace nnmlir::mbarrier {

inline void initialise(Emitter &b, mlir::Value barrier, int64_t arrivals) {
  mlir::NVVM::MBarrierInitOp::create(b, barrier, Int(arrivals).as(b, 32),
                                     /*predicate=*/nullptr);
}

inline void arrive(Emitter &b, mlir::Value barrier) {
  mlir::NVVM::MBarrierArriveOp::create(b, mlir::Type(), barrier,
                                       /*count=*/mlir::Value());
}

/// Arrives, and makes the phase wait for so many bytes from TMA.
inline void expect(Emitter &b, mlir::Value barrier, const Int &bytes) {
  mlir::NVVM::MBarrierArriveExpectTxOp::create(
      b, mlir::Type(), barrier, bytes.as(b, 32), mlir::NVVM::MemScopeKind::CTA,
      /*relaxed=*/false, /*predicate=*/nullptr);
}

/// Waits for the end of a phase with that parity. On a new barrier, the phase
/// before the first counts as complete.
inline void wait(Emitter &b, mlir::Value barrier, const Int &parity) {
  // How long a thread may sleep before it looks again.
  constexpr int64_t kSuspendTicks = 10'000'000;
  mlir::NVVM::MBarrierTryWaitParityOp::create(b, barrier, parity.as(b, 32),
                                              Int(kSuspendTicks).as(b, 32));
}

} // namespace nnmlir::mbarrier

#endif // NN_MLIR_CONVERSION_TILETOGPU_MBARRIER_H

//===- Overlap.cpp - Kernels that start early -----------------------------===//
//
// This is NVIDIA's programmatic dependent launch. A kernel lets the next start
// only by exiting, unless it just clears a queue. docs/architecture.md has the
// reason.
//
//===----------------------------------------------------------------------===//

#include "Overlap.h"
#include "nn-mlir/Dialect/Tile/IR/Tile.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

void nnmlir::overlapLaunches(gpu::GPUFuncOp kernel) {
  auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  if (!kernel
           .walk([](NVVM::GriddepcontrolOp) { return WalkResult::interrupt(); })
           .wasInterrupted())
    NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);

  // With these, loads become ld.global.nc, which may be moved above the wait.
  for (unsigned i = 0; i < kernel.getNumArguments(); ++i)
    for (StringRef name : {LLVM::LLVMDialect::getNoAliasAttrName(),
                           LLVM::LLVMDialect::getReadonlyAttrName()})
      kernel.removeArgAttr(i, name);

  auto module = kernel->getParentOfType<gpu::GPUModuleOp>();
  module->getParentOp()->walk([&](gpu::LaunchFuncOp launch) {
    if (launch.getKernelModuleName() == module.getName() &&
        launch.getKernelName() == kernel.getName())
      launch->setAttr(tile::kOverlapsOnLaunch, b.getUnitAttr());
  });
}

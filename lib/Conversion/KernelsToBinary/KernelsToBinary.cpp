//===- KernelsToBinary.cpp - Kernels to gpu.binary ------------------------===//

#include "Backend.h"
#include "nn-mlir/Conversion/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVM/ROCDL/Target.h"
#include "mlir/Target/LLVM/ROCDL/Utils.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/ROCDL/ROCDLToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Module.h"

namespace nnmlir {
#define GEN_PASS_DEF_CONVERTKERNELSTOBINARYPASS
#include "nn-mlir/Conversion/Passes.h.inc"
} // namespace nnmlir

using namespace mlir;
using namespace nnmlir;

void nnmlir::registerKernelTranslations(DialectRegistry &registry) {
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerROCDLDialectTranslation(registry);
  // The verifier wants target attributes to have their upstream interface.
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
  ROCDL::registerROCDLTargetInterfaceExternalModels(registry);
}

static LogicalResult serialise(gpu::GPUModuleOp module, BackendOutput output) {
  Attribute target = module.getTargets() && module.getTargets()->size() == 1
                         ? module.getTargetsAttr()[0]
                         : nullptr;
  auto amd = dyn_cast_or_null<ROCDL::ROCDLTargetAttr>(target);
  auto nvidia = dyn_cast_or_null<NVVM::NVVMTargetAttr>(target);
  if (!amd && !nvidia)
    return module.emitOpError("expected one #rocdl.target or #nvvm.target; run "
                              "convert-kernels-to-llvm first");

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context, module.getName());
  if (!translated)
    return failure();
  if (unsigned version = 0; amd && llvm::to_integer(amd.getAbi(), version))
    translated->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version",
                              version);
  auto describe = [](auto attribute) {
    return BackendTarget{attribute.getTriple(), attribute.getChip(),
                         attribute.getFeatures()};
  };
  Result<std::string> code =
      runBackend(*translated, amd ? describe(amd) : describe(nvidia), output);
  if (!code)
    return module.emitError(code.error().message);

  bool linked = amd && output == BackendOutput::Binary;
  auto format = linked ? gpu::CompilationTarget::Binary
                : output == BackendOutput::Llvm
                    ? gpu::CompilationTarget::Offload
                    : gpu::CompilationTarget::Assembly;
  gpu::KernelTableAttr kernels =
      linked ? ROCDL::getKernelMetadata(module,
                                        ArrayRef(code->data(), code->size()))
             : nullptr;
  OpBuilder builder(module);
  Attribute object =
      gpu::ObjectAttr::get(target, format, builder.getStringAttr(*code),
                           /*properties=*/nullptr, kernels);
  gpu::BinaryOp::create(builder, module.getLoc(), module.getName(),
                        /*offloadingHandler=*/nullptr, ArrayRef(object));
  module.erase();
  return success();
}

namespace {
struct KernelsToBinaryPass
    : nnmlir::impl::ConvertKernelsToBinaryPassBase<KernelsToBinaryPass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registerKernelTranslations(registry);
  }

  void runOnOperation() override {
    auto output = llvm::StringSwitch<std::optional<BackendOutput>>(format)
                      .Case("llvm", BackendOutput::Llvm)
                      .Case("asm", BackendOutput::Assembly)
                      .Case("binary", BackendOutput::Binary)
                      .Default(std::nullopt);
    if (!output) {
      getOperation().emitError(
          "expected the format llvm, asm or binary, but got '")
          << format.getValue() << "'";
      return signalPassFailure();
    }
    getOperation().walk([&](gpu::GPUModuleOp module) {
      if (!module.getBody()->empty() && failed(serialise(module, *output)))
        signalPassFailure();
    });
  }
};
} // namespace

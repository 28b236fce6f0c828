//===- KernelsToLLVM.cpp - Kernels to the LLVM dialect --------------------===//

#include "nn-mlir/Conversion/Passes.h"
#include "nn-mlir/Dialect/Tile/IR/Tile.h"

#include "mlir/Conversion/AMDGPUToROCDL/AMDGPUToROCDL.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/GPUToROCDL/GPUToROCDLPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/AMDGPU/Utils/Chipset.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"

namespace nnmlir {
#define GEN_PASS_DEF_CONVERTKERNELSTOLLVMPASS
#include "nn-mlir/Conversion/Passes.h.inc"
} // namespace nnmlir

using namespace mlir;
using namespace nnmlir;

static ConversionConfig withoutRollback() {
  ConversionConfig config;
  config.allowPatternRollback = false;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return config;
}

static LogicalResult lowerLoops(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  // Unrolling a reduction whole can take ptxas a minute, and gains nothing.
  auto unroll = LLVM::LoopUnrollAttr::get(context, BoolAttr::get(context, true),
                                          {}, {}, {}, {}, {}, {});
  auto annotation = LLVM::LoopAnnotationAttr::get(
      context, {}, {}, {}, unroll, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {});
  module.walk(
      [&](scf::ForOp loop) { loop->setAttr("loop_annotation", annotation); });

  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  ConversionTarget target(*context);
  target.addIllegalDialect<scf::SCFDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(module, target, std::move(patterns),
                                withoutRollback());
}

static LogicalResult lowerOps(gpu::GPUModuleOp module, const Target &chosen,
                              unsigned indexBits) {
  MLIRContext *context = module.getContext();
  LowerToLLVMOptions options(context);
  options.overrideIndexBitwidth(indexBits);
  LLVMTypeConverter converter(context, options);
  LLVMConversionTarget target(*context);
  RewritePatternSet patterns(context);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  if (chosen.chip->vendor == Vendor::Amd) {
    amdgpu::Chipset chipset = *amdgpu::Chipset::parse(chosen.processor);
    populateAMDGPUToROCDLConversionPatterns(converter, patterns, chipset);
    populateGpuToROCDLConversionPatterns(converter, patterns,
                                         gpu::amd::Runtime::HIP, chipset);
    configureGpuToROCDLConversionLegality(target);
  } else {
    populateGpuToNVVMConversionPatterns(converter, patterns);
    populateNVVMToLLVMConversionPatterns(patterns);
    configureGpuToNVVMConversionLegality(target);
    // Ops that LLVM has no intrinsic for become one line of inline PTX.
    target.addDynamicallyLegalDialect<NVVM::NVVMDialect>([](Operation *op) {
      auto builder = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
      return !builder || builder.hasIntrinsic();
    });
  }
  target.addLegalOp<LLVM::FMAOp>();
  return applyFullConversion(module, target, std::move(patterns),
                             withoutRollback());
}

/// How many workgroups ptxas must leave registers for. Without a number it
/// ignores setmaxnreg, and spills to fit more. With all the registers, it
/// starts every read of a small tile of FMAs at once and runs out, so those get
/// 168.
static int32_t residentWorkgroups(const Chip &chip, const Schedule &schedule) {
  constexpr int64_t kSmallTileSums = 32, kSmallTileRegisters = 168;
  const Instruction *instruction = chip.findInstruction(schedule.instruction);
  int64_t threads = schedule.wavesM * schedule.wavesN * chip.waveSize;
  if (!instruction || instruction->usesMatrixCores() ||
      schedule.tileM * schedule.tileN > kSmallTileSums * threads)
    return 1;
  return static_cast<int32_t>(std::max<int64_t>(
      chip.registersPerUnit / (threads * kSmallTileRegisters), 1));
}

static void describeKernel(LLVM::LLVMFuncOp kernel, const Chip &chip,
                           const Schedule &schedule) {
  Builder builder(kernel.getContext());
  if (chip.vendor == Vendor::Nvidia) {
    kernel->setAttr(
        NVVM::NVVMDialect::getMinctasmAttrName(),
        builder.getI32IntegerAttr(residentWorkgroups(chip, schedule)));
    // TMA reads a descriptor in place, not from a copy.
    for (unsigned i = 0; i < kernel.getNumArguments(); ++i)
      if (kernel.getArgAttr(i, LLVM::LLVMDialect::getByValAttrName()))
        kernel.setArgAttr(i, NVVM::NVVMDialect::getGridConstantAttrName(),
                          builder.getUnitAttr());
  } else if (!chip.separateAccumulators) {
    // Sums in the ordinary registers need no copies in the loop.
    kernel.setPassthroughAttr(builder.getArrayAttr(
        {builder.getStrArrayAttr({"amdgpu-agpr-alloc", "0"})}));
  }
}

namespace {
struct KernelsToLLVMPass
    : nnmlir::impl::ConvertKernelsToLLVMPassBase<KernelsToLLVMPass> {
  using Base::Base;

  LogicalResult lower(gpu::GPUModuleOp module) {
    if (codeObjectVersion < 4 || codeObjectVersion > 6)
      return module.emitError(
                 "expected the code object version 4, 5 or 6, but got ")
             << codeObjectVersion.getValue();
    tile::ScheduleAttr schedule;
    llvm::StringMap<ArrayAttr> argumentAttributes;
    for (auto kernel : module.getOps<gpu::GPUFuncOp>()) {
      auto own = dyn_cast_or_null<tile::ScheduleAttr>(
          kernel->getAttr(tile::ScheduleAttr::kOnKernel));
      if (!own || (schedule && own != schedule))
        return kernel.emitOpError("expected a 'tile.schedule', the same for "
                                  "each kernel of the module");
      schedule = own;
      argumentAttributes[kernel.getName()] = kernel.getArgAttrsAttr();
    }
    if (!schedule)
      return success();

    Target target = schedule.getTarget();
    if (failed(lowerLoops(module)) ||
        failed(lowerOps(module, target, schedule.getSchedule().indexBits)))
      return failure();
    bool amd = target.chip->vendor == Vendor::Amd;
    for (auto kernel : module.getOps<LLVM::LLVMFuncOp>()) {
      if (kernel.isExternal())
        continue;
      kernel->removeAttr(tile::ScheduleAttr::kOnKernel);
      if (ArrayAttr attributes = argumentAttributes.lookup(kernel.getName()))
        kernel.setArgAttrsAttr(attributes);
      describeKernel(kernel, *target.chip, schedule.getSchedule());
    }

    Builder builder(module.getContext());
    Attribute attribute =
        amd ? Attribute(builder.getAttr<ROCDL::ROCDLTargetAttr>(
                  2, "amdgcn-amd-amdhsa", target.processor, target.features,
                  concat(codeObjectVersion * 100)))
            : builder.getAttr<NVVM::NVVMTargetAttr>(
                  2, "nvptx64-nvidia-cuda", target.processor, target.features);
    module.setTargetsAttr(builder.getArrayAttr(attribute));
    return success();
  }

  void runOnOperation() override {
    getOperation().walk([&](gpu::GPUModuleOp module) {
      if (failed(lower(module)))
        signalPassFailure();
    });
  }
};
} // namespace

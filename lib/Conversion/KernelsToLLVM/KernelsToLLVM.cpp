//===- KernelsToLLVM.cpp - Kernels to the LLVM dialect --------------------===//

#include "FloatMath.h"
#include "Overlap.h"
#include "nn-mlir/Conversion/Passes.h"
#include "nn-mlir/Dialect/Tile/IR/Tile.h"
#include "nn-mlir/Dialect/Utils/Expr.h"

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
#include "mlir/Dialect/Math/IR/Math.h"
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
  target.addLegalOp<LLVM::FAbsOp, LLVM::FMAOp, LLVM::RoundEvenOp>();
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

/// `schedule` is null for a kernel that was not tiled.
static void describeKernel(LLVM::LLVMFuncOp kernel, const Chip &chip,
                           tile::ScheduleAttr schedule) {
  Builder builder(kernel.getContext());
  if (chip.vendor == Vendor::Nvidia) {
    if (StringRef name = NVVM::NVVMDialect::getMinctasmAttrName();
        !kernel->hasAttr(name))
      kernel->setAttr(
          name,
          builder.getI32IntegerAttr(
              schedule ? residentWorkgroups(chip, schedule.getSchedule()) : 1));
    // TMA reads a descriptor in place, not from a copy.
    for (unsigned i = 0; i < kernel.getNumArguments(); ++i)
      if (kernel.getArgAttr(i, LLVM::LLVMDialect::getByValAttrName()))
        kernel.setArgAttr(i, NVVM::NVVMDialect::getGridConstantAttrName(),
                          builder.getUnitAttr());
    return;
  }
  // Unless told otherwise, the code object allows no more threads than this.
  constexpr int32_t kDefaultThreads = 256;
  auto block =
      kernel->getAttrOfType<DenseI32ArrayAttr>("rocdl.reqd_work_group_size");
  if (block && block[0] > kDefaultThreads)
    kernel->setAttr("rocdl.max_flat_work_group_size",
                    builder.getI32IntegerAttr(block[0]));
  if (!chip.separateAccumulators) {
    // Sums in the ordinary registers need no copies in the loop.
    kernel.setPassthroughAttr(builder.getArrayAttr(
        {builder.getStrArrayAttr({"amdgpu-agpr-alloc", "0"})}));
  }
}

/// Makes the launches pass indices at the width that the kernels now take.
static void castLaunchIndices(gpu::GPUModuleOp module, unsigned indexBits) {
  module->getParentOp()->walk([&](gpu::LaunchFuncOp launch) {
    if (launch.getKernelModuleName() != module.getName())
      return;
    Emitter b(launch.getLoc(), launch);
    for (OpOperand &operand : launch.getKernelOperandsMutable())
      if (operand.get().getType().isIndex())
        operand.set(Int(b, operand.get()).as(b, indexBits));
  });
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
    std::optional<Target> shared;
    llvm::StringMap<ArrayAttr> argumentAttributes;
    for (auto kernel : module.getOps<gpu::GPUFuncOp>()) {
      auto own = kernel->getAttrOfType<tile::ScheduleAttr>(
          tile::ScheduleAttr::kOnKernel);
      auto named = kernel->getAttrOfType<StringAttr>(tile::kTargetOnKernel);
      if (!own && !named)
        return kernel.emitOpError(
            "expected a 'tile.schedule' or a 'tile.target'");
      if (own && schedule &&
          own.getSchedule().indexBits != schedule.getSchedule().indexBits)
        return kernel.emitOpError(
            "expected the same 'index' in each schedule of the module");
      Result<Target> target =
          own ? own.getTarget() : parseTarget(named.getValue());
      if (!target)
        return kernel.emitOpError(target.error().message);
      if (shared && shared->name != target->name)
        return kernel.emitOpError("is for ")
               << target->name << ", but the module is for " << shared->name;
      shared = *target;
      schedule = own ? own : schedule;
      if ((kernel->removeAttr(tile::kOverlapsOnLaunch) || own) &&
          target->chip->overlapsLaunches)
        overlapLaunches(kernel);
      argumentAttributes[kernel.getName()] = kernel.getArgAttrsAttr();
    }
    if (!shared)
      return success();

    const Target &target = *shared;
    lowerFloatMath(module, *target.chip);
    unsigned indexBits = schedule ? schedule.getSchedule().indexBits : 32;
    if (failed(lowerLoops(module)) ||
        failed(lowerOps(module, target, indexBits)))
      return failure();
    castLaunchIndices(module, indexBits);
    bool amd = target.chip->vendor == Vendor::Amd;
    for (auto kernel : module.getOps<LLVM::LLVMFuncOp>()) {
      if (kernel.isExternal())
        continue;
      kernel->removeAttr(tile::kTargetOnKernel);
      if (ArrayAttr attributes = argumentAttributes.lookup(kernel.getName()))
        kernel.setArgAttrsAttr(attributes);
      describeKernel(kernel, *target.chip,
                     dyn_cast_or_null<tile::ScheduleAttr>(
                         kernel->removeAttr(tile::ScheduleAttr::kOnKernel)));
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

nn_add_mlir_library(NNConversions
  KernelsToBinary/KernelsToBinary.cpp
  KernelsToLLVM/FloatMath.cpp
  KernelsToLLVM/KernelsToLLVM.cpp
  KernelsToLLVM/Overlap.cpp
  KernelsToMiir/KernelsToMiir.cpp
  NNToGPU/CopyKernels.cpp
  NNToGPU/Ctc.cpp
  NNToGPU/CtcFrames.cpp
  NNToGPU/CtcGradient.cpp
  NNToGPU/CtcRecursion.cpp
  NNToGPU/Dropout.cpp
  NNToGPU/DropoutElements.cpp
  NNToGPU/GpuArray.cpp
  NNToGPU/Grnn.cpp
  NNToGPU/GrnnPrepare.cpp
  NNToGPU/GrnnSteps.cpp
  NNToGPU/Host.cpp
  NNToGPU/KernelBuilder.cpp
  NNToGPU/NNToGPU.cpp
  NNToGPU/Philox.cpp
  NNToGPU/PrepareOperands.cpp
  NNToGPU/Scaled.cpp
  NNToGPU/Xorwow.cpp
  NNToTile/NNToTile.cpp
  TileToGPU/AsyncGather.cpp
  TileToGPU/BandKernel.cpp
  TileToGPU/BandResults.cpp
  TileToGPU/BandTaps.cpp
  TileToGPU/BlockView.cpp
  TileToGPU/BoxCopy.cpp
  TileToGPU/CacheAhead.cpp
  TileToGPU/DepthwiseKernel.cpp
  TileToGPU/DiagonalKernel.cpp
  TileToGPU/DiagonalResults.cpp
  TileToGPU/DiagonalTaps.cpp
  TileToGPU/Direct.cpp
  TileToGPU/DirectStore.cpp
  TileToGPU/Epilogue.cpp
  TileToGPU/FilledStore.cpp
  TileToGPU/FilterStore.cpp
  TileToGPU/Gather.cpp
  TileToGPU/GlobalMemory.cpp
  TileToGPU/GpuKernel.cpp
  TileToGPU/ImageWindow.cpp
  TileToGPU/OperandLoads.cpp
  TileToGPU/PickedProducts.cpp
  TileToGPU/PlaneStore.cpp
  TileToGPU/ResultWriter.cpp
  TileToGPU/RingConsumers.cpp
  TileToGPU/RingPipeline.cpp
  TileToGPU/RingProducers.cpp
  TileToGPU/RowStore.cpp
  TileToGPU/SectorStore.cpp
  TileToGPU/Slab.cpp
  TileToGPU/Slide.cpp
  TileToGPU/StackCopy.cpp
  TileToGPU/StackKernel.cpp
  TileToGPU/StackResults.cpp
  TileToGPU/StackTaps.cpp
  TileToGPU/StagedOperands.cpp
  TileToGPU/StagedStore.cpp
  TileToGPU/Straighten.cpp
  TileToGPU/SumParts.cpp
  TileToGPU/TapMask.cpp
  TileToGPU/ThreadBlock.cpp
  TileToGPU/ThreadCopy.cpp
  TileToGPU/TileQueue.cpp
  TileToGPU/TileRows.cpp
  TileToGPU/TileToGPU.cpp
  TileToGPU/TmaDescriptor.cpp
  TileToGPU/ViewAccess.cpp
  TileToGPU/WarpResults.cpp
  TileToGPU/WarpTile.cpp
  TileToGPU/WarpgroupMma.cpp
  TileToGPU/WaveMma.cpp
  TileToGPU/WavePipeline.cpp
  TileToGPU/WidenedProducts.cpp
  TileToGPU/WindowProducts.cpp
  TileToGPU/WovenLoop.cpp
  Utils/Elementary.cpp
  Utils/Hardware.cpp
  Utils/Multiplier.cpp
  Utils/Words.cpp
  USES NNBackend NNDialect NNTileDialect
  MLIR
  MLIRAMDGPUDialect MLIRAMDGPUToROCDL MLIRArithToLLVM
  MLIRBuiltinToLLVMIRTranslation MLIRControlFlowToLLVM
  MLIRGPUToLLVMIRTranslation MLIRGPUToNVVMTransforms MLIRGPUToROCDLTransforms
  MLIRLLVMToLLVMIRTranslation MLIRNVVMTarget MLIRNVVMToLLVM
  MLIRNVVMToLLVMIRTranslation MLIRROCDLTarget MLIRROCDLToLLVMIRTranslation
  MLIRSCFToControlFlow MLIRTransforms MLIRUBToLLVM MLIRVectorToLLVM)
target_include_directories(NNConversions PRIVATE .)

nn_add_library(NNBackend
  KernelsToBinary/Backend.cpp
  KernelsToBinary/DeviceLibs.cpp
  KernelsToBinary/ShiftAddFix.cpp
  USES NNSupport)
set_source_files_properties(KernelsToBinary/DeviceLibs.cpp PROPERTIES
  COMPILE_DEFINITIONS NN_OCML_BITCODE="${NN_OCML_BITCODE}"
  OBJECT_DEPENDS ${NN_OCML_BITCODE})
nn_link_llvm(NNBackend AllTargetsInfos BitReader CodeGen Linker Passes
  AMDGPUAsmParser AMDGPUCodeGen AMDGPUDesc NVPTXCodeGen NVPTXDesc)
target_include_directories(NNBackend SYSTEM PRIVATE ${LLD_INCLUDE_DIRS})
target_link_libraries(NNBackend PRIVATE lldELF lldCommon)

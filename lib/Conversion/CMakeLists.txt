nn_add_mlir_library(NNConversions
  KernelsToBinary/KernelsToBinary.cpp
  KernelsToLLVM/KernelsToLLVM.cpp
  KernelsToMiir/KernelsToMiir.cpp
  NNToTile/NNToTile.cpp
  TileToGPU/Direct.cpp
  TileToGPU/DirectStore.cpp
  TileToGPU/GlobalMemory.cpp
  TileToGPU/Kernel.cpp
  TileToGPU/RingPipeline.cpp
  TileToGPU/StagedStore.cpp
  TileToGPU/SumParts.cpp
  TileToGPU/TensorMap.cpp
  TileToGPU/ThreadCopy.cpp
  TileToGPU/TileToGPU.cpp
  TileToGPU/ViewAccess.cpp
  TileToGPU/WarpgroupMma.cpp
  TileToGPU/WaveMma.cpp
  TileToGPU/WavePipeline.cpp
  TileToGPU/Words.cpp
  USES NNBackend NNDialect NNTileDialect
  MLIR
  MLIRAMDGPUDialect MLIRAMDGPUToROCDL MLIRArithToLLVM
  MLIRBuiltinToLLVMIRTranslation MLIRControlFlowToLLVM
  MLIRGPUToLLVMIRTranslation MLIRGPUToNVVMTransforms MLIRGPUToROCDLTransforms
  MLIRLLVMToLLVMIRTranslation MLIRNVVMTarget MLIRNVVMToLLVM
  MLIRNVVMToLLVMIRTranslation MLIRROCDLTarget MLIRROCDLToLLVMIRTranslation
  MLIRSCFToControlFlow MLIRTransforms MLIRUBToLLVM MLIRVectorToLLVM)

nn_add_library(NNBackend
  KernelsToBinary/Backend.cpp KernelsToBinary/ShiftAddFix.cpp
  USES NNSupport)
nn_link_llvm(NNBackend CodeGen Passes
  AMDGPUAsmParser AMDGPUCodeGen AMDGPUDesc AMDGPUInfo NVPTXCodeGen NVPTXDesc NVPTXInfo)
target_include_directories(NNBackend SYSTEM PRIVATE ${LLD_INCLUDE_DIRS})
target_link_libraries(NNBackend PRIVATE lldELF lldCommon)

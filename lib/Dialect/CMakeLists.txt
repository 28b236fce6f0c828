nn_add_library(NNDialectUtils Utils/Expr.cpp Utils/Types.cpp USES NNTarget)
nn_link_mlir(NNDialectUtils MLIRArithDialect MLIRControlFlowDialect MLIRSCFDialect)
target_precompile_headers(NNDialectUtils PRIVATE Precompiled.h)

nn_add_mlir_library(NNDialect NN/IR/NN.cpp USES NNDialectUtils NNProblem)

nn_add_mlir_library(NNTileDialect
  Tile/IR/TileDialect.cpp
  Tile/IR/TileOps.cpp
  Tile/IR/Views.cpp
  Tile/Transforms/Pipeline.cpp
  Tile/Transforms/Schedule.cpp
  Tile/Transforms/TileGemms.cpp
  USES NNDialectUtils NNSchedule
  MLIR MLIRFuncDialect MLIRGPUDialect MLIRLLVMDialect MLIRMemRefDialect MLIRPass)

nn_add_mlir_library(NNCompiler Compiler.cpp Packager.cpp Pipeline.cpp
  USES NNConversions NNRuntime
  MLIR MLIRParser)

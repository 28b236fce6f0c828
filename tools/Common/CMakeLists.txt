nn_add_library(NNToolsCommon CommandLine.cpp Files.cpp USES NNCompiler NNProblem)
target_include_directories(NNToolsCommon PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
nn_link_llvm(NNToolsCommon Support)

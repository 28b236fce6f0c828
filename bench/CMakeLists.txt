if(NN_BUILD_TESTS)
  nn_add_program(nn-emulator-bench EmulatorBench.cpp USES NNEmulatorKit)
  nn_add_program(nn-compiler-bench CompilerBench.cpp USES NNToolsCommon NNReference)
endif()
nn_add_program(nn-miir-bench MiirBench.cpp USES miir-v6)

# It is meant to be copied to a machine that has only a GPU driver.
nn_add_program(nn-invoke-bench InvokeBench.cpp USES NNCApiRuntime)
target_include_directories(nn-invoke-bench PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)

nn_add_program(nn-code-profile CodeProfile.cpp ${PROJECT_SOURCE_DIR}/tools/nn-run/Counters.cpp
  USES NNEmulator NNProblem)
target_include_directories(nn-code-profile PRIVATE ${PROJECT_SOURCE_DIR}/tools/nn-run)
nn_link_llvm(nn-code-profile Support)

# fit_cost.py links it with a copy of the cost model.
nn_add_library(NNCostProbe CostProbe.cpp USES NNSchedule)

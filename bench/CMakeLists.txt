if(NN_BUILD_TESTS)
  nn_add_program(nn-emulator-bench EmulatorBench.cpp USES NNEmulatorKit)
  nn_add_program(nn-compiler-bench CompilerBench.cpp USES NNToolsCommon NNReference)
endif()

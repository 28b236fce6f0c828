if(NN_BUILD_TESTS)
  nn_add_program(nn-emulator-bench EmulatorBench.cpp USES NNEmulatorKit)
endif()

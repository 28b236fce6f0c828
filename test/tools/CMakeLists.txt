add_library(EmulatedHip MODULE Inputs/EmulatedHip.cpp)
nn_configure_target(EmulatedHip)
target_link_libraries(EmulatedHip PRIVATE NNEmulator)
set_target_properties(EmulatedHip PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

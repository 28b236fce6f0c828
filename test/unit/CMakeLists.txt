find_package(GTest REQUIRED)

# nn_add_unit_test(NAME sources... [USES libraries...])
function(nn_add_unit_test name)
  nn_add_program(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE GTest::gtest_main GTest::gmock)
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/unit)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT NN_CACHE_DIR=)
endfunction()

add_subdirectory(Problem)
add_subdirectory(Target)
add_subdirectory(Schedule)
add_subdirectory(Reference)
add_subdirectory(Runtime)
add_subdirectory(Emulator)
add_subdirectory(Compiler)

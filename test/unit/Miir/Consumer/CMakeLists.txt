# Finds Miir as MIOpen does: the package from ROCm 5.4 on, else the library.
cmake_minimum_required(VERSION 3.22)
project(miir-consumer C)

add_executable(consumer consumer.c)
target_compile_definitions(consumer PRIVATE EXPECTED_VERSION=${ABI})
target_compile_options(consumer PRIVATE -std=c99 -Wall -Wextra -pedantic -Werror)
if(ABI EQUAL 6)
  find_package(rocMLIR 1.0.0 CONFIG REQUIRED)
  target_link_libraries(consumer PRIVATE rocMLIR::rockCompiler)
else()
  find_library(MLIRMIOpen MLIRMIOpen REQUIRED)
  # An old host has ROCm's prefix on its include path already.
  target_include_directories(consumer PRIVATE ${CMAKE_PREFIX_PATH}/include)
  target_link_libraries(consumer PRIVATE ${MLIRMIOpen})
endif()

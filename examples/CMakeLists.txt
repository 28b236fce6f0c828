# A project of its own, built against an installed nn-mlir:
#   cmake -S examples -B /tmp/examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.16)
project(nn-mlir-examples LANGUAGES C)

find_package(nn-mlir 0.1 CONFIG REQUIRED)

add_executable(conv conv.c)
target_link_libraries(conv PRIVATE nn-mlir::nn-mlir)

add_executable(run_package run_package.c)
target_link_libraries(run_package PRIVATE nn-mlir::nn-mlir-runtime)

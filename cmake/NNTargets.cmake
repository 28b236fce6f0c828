# How the project's own libraries and programs are declared.

function(nn_configure_target target)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
    -ffunction-sections -fdata-sections
    # libstdc++ 12's stable_sort calls a function that it has itself deprecated.
    -Wno-deprecated-declarations)
endfunction()

# nn_add_library(NAME sources... [USES libraries...])
# USES lists the libraries that this one may depend on; see docs/architecture.md.
function(nn_add_library name)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  add_library(${name} STATIC ${ARG_UNPARSED_ARGUMENTS})
  nn_configure_target(${name})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
endfunction()

# nn_add_program(NAME sources... [USES libraries...])
function(nn_add_program name)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  nn_configure_target(${name})
  target_link_libraries(${name} PRIVATE ${ARG_USES})
  target_link_options(${name} PRIVATE -Wl,--gc-sections)
endfunction()

# nn_add_mlir_library(NAME sources... [USES libraries...] [MLIR libraries...])
function(nn_add_mlir_library name)
  cmake_parse_arguments(ARG "" "" "USES;MLIR" ${ARGN})
  nn_add_library(${name} ${ARG_UNPARSED_ARGUMENTS} USES ${ARG_USES})
  nn_link_mlir(${name} MLIRIR ${ARG_MLIR})
  add_dependencies(${name} NNIncGen)
  target_precompile_headers(${name} REUSE_FROM NNDialectUtils)
endfunction()

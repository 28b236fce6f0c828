# How the project's own libraries and programs are declared.

function(nn_configure_target target)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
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

# nn_add_shared_library(NAME sources... EXPORTS patterns... [USES libraries...])
# A library that holds its own copy of what it uses of LLVM, MLIR and lld, and
# exports only the C symbols that match EXPORTS, such as `miir*`. So it can share
# a process with any other LLVM.
function(nn_add_shared_library name)
  cmake_parse_arguments(ARG "" "" "EXPORTS;USES" ${ARGN})
  add_library(${name} SHARED ${ARG_UNPARSED_ARGUMENTS})
  nn_configure_target(${name})
  target_link_libraries(${name} PRIVATE ${ARG_USES})

  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}.exports)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${ARG_EXPORTS}; local: *; };\n")
  set_target_properties(${name} PROPERTIES NN_SELF_CONTAINED ON LINK_DEPENDS ${script})
  # The programs' linker serves here too. Unloading is ruled out because LLVM
  # never frees its registries.
  string(REGEX MATCH "-fuse-ld=[^ ]+" linker "${CMAKE_EXE_LINKER_FLAGS}")
  target_link_options(${name} PRIVATE ${linker}
    LINKER:--version-script=${script},--gc-sections,--as-needed,-z,nodelete)
  # A sanitizer's own functions come from the program.
  if(NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" MATCHES -fsanitize=)
    target_link_options(${name} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

# nn_add_mlir_library(NAME sources... [USES libraries...] [MLIR libraries...])
function(nn_add_mlir_library name)
  cmake_parse_arguments(ARG "" "" "USES;MLIR" ${ARGN})
  nn_add_library(${name} ${ARG_UNPARSED_ARGUMENTS} USES ${ARG_USES})
  nn_link_mlir(${name} MLIRIR ${ARG_MLIR})
  add_dependencies(${name} NNIncGen)
  target_precompile_headers(${name} REUSE_FROM NNDialectUtils)
endfunction()

# Finds LLVM, MLIR and lld 22, and defines how the project links to them.

find_package(Threads REQUIRED)
find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "nn-mlir needs MLIR 22, but ${MLIR_DIR} has ${LLVM_PACKAGE_VERSION}")
endif()
find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)

list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

if(NN_STATIC)
  # Packaged MLIR and lld archives ask for the shared LLVM. Point them at its
  # archives, from which the linker takes only what is used.
  llvm_map_components_to_libnames(archives ${LLVM_TARGETS_TO_BUILD} DTLTO LTO Option)
  get_directory_property(imported IMPORTED_TARGETS)
  foreach(library IN LISTS imported)
    get_target_property(needs ${library} INTERFACE_LINK_LIBRARIES)
    if("LLVM" IN_LIST needs)
      list(REMOVE_ITEM needs LLVM)
      set_target_properties(${library} PROPERTIES
        INTERFACE_LINK_LIBRARIES "${needs};${archives}")
    endif()
  endforeach()
  add_link_options(-Wl,--as-needed)
endif()

# Gives `target` LLVM's headers and the named components: from the shared
# library, or from the archives under NN_STATIC.
function(nn_link_llvm target)
  target_include_directories(${target} SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
  if(NN_STATIC)
    llvm_map_components_to_libnames(libraries ${ARGN})
    target_link_libraries(${target} PUBLIC ${libraries})
  else()
    target_link_libraries(${target} PUBLIC LLVM)
  endif()
endfunction()

# The same for MLIR libraries.
function(nn_link_mlir target)
  nn_link_llvm(${target} Support)
  target_include_directories(${target} SYSTEM PUBLIC
    ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
  if(NN_STATIC)
    target_link_libraries(${target} PUBLIC ${ARGN})
  else()
    target_link_libraries(${target} PUBLIC MLIR)
  endif()
endfunction()

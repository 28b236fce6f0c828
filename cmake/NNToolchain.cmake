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

# The program or shared library at the end of a link chooses between the shared
# LLVM and MLIR and their archives, so the project's libraries are compiled once
# for both. NN_STATIC makes the archives every target's choice.
set(NN_LINKS_ARCHIVES
  "$<OR:$<BOOL:${NN_STATIC}>,$<BOOL:$<TARGET_PROPERTY:NN_SELF_CONTAINED>>>")

# Sets `variable` to link items that stand for `shared`, or for the archives
# that follow it.
function(nn_shared_or_archives variable shared)
  list(TRANSFORM ARGN REPLACE ".+" "$<${NN_LINKS_ARCHIVES}:\\0>" OUTPUT_VARIABLE items)
  set(${variable} ${items} "$<$<NOT:${NN_LINKS_ARCHIVES}>:${shared}>" PARENT_SCOPE)
endfunction()

# Packaged MLIR and lld archives ask for the shared LLVM. This gives them the
# same choice; from an archive the linker takes only what is used.
function(nn_redirect_imported_targets)
  llvm_map_components_to_libnames(archives ${LLVM_TARGETS_TO_BUILD} DTLTO LTO Option)
  add_library(NNLlvmArchives INTERFACE IMPORTED)
  target_link_libraries(NNLlvmArchives INTERFACE ${archives})
  nn_shared_or_archives(llvm LLVM NNLlvmArchives)
  get_directory_property(imported IMPORTED_TARGETS)
  foreach(library IN LISTS imported)
    get_target_property(needs ${library} INTERFACE_LINK_LIBRARIES)
    if("LLVM" IN_LIST needs)
      list(REMOVE_ITEM needs LLVM)
      set_property(TARGET ${library} PROPERTY INTERFACE_LINK_LIBRARIES ${needs} ${llvm})
    endif()
  endforeach()
endfunction()
nn_redirect_imported_targets()

if(NN_STATIC)
  add_link_options(-Wl,--as-needed)
endif()

# Gives `target` LLVM's headers and the named components.
function(nn_link_llvm target)
  target_include_directories(${target} SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})
  llvm_map_components_to_libnames(archives ${ARGN})
  nn_shared_or_archives(libraries LLVM ${archives})
  target_link_libraries(${target} PUBLIC ${libraries})
endfunction()

# The same for MLIR libraries.
function(nn_link_mlir target)
  nn_link_llvm(${target} Support)
  target_include_directories(${target} SYSTEM PUBLIC
    ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
  nn_shared_or_archives(libraries MLIR ${ARGN})
  target_link_libraries(${target} PUBLIC ${libraries})
endfunction()

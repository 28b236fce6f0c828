# The Miir libraries, one per kernel ABI, each with its header in
# build/include/miir-vN. See docs/miir.md.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

nn_add_library(NNMiir MiirRequest.cpp MiirTuning.cpp USES NNCompiler)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Miir.h)
file(READ Miir.h miir_header)
foreach(abi 5 6)
  string(REPLACE "#define MIIR_VERSION_FLAT 6" "#define MIIR_VERSION_FLAT ${abi}"
    text "${miir_header}")
  set(folder ${PROJECT_BINARY_DIR}/include/miir-v${abi})
  file(CONFIGURE OUTPUT ${folder}/Miir.h CONTENT "@text@" @ONLY)
  nn_add_shared_library(miir-v${abi} Miir.cpp EXPORTS miir* USES NNMiir)
  target_include_directories(miir-v${abi} PUBLIC ${folder})
endforeach()

# These take the place of another project's files, so they are installed only
# by name: cmake --install build --component miir-v6.
set(v6 COMPONENT miir-v6 EXCLUDE_FROM_ALL)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/rocMLIR)
set(package ${CMAKE_CURRENT_BINARY_DIR}/rocMLIRConfig)
configure_package_config_file(MiirConfig.cmake.in ${package}.cmake
  INSTALL_DESTINATION ${package_dir}
  PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(${package}Version.cmake
  VERSION 1.0.0 COMPATIBILITY SameMajorVersion)
install(TARGETS miir-v6 LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} ${v6})
install(FILES ${PROJECT_BINARY_DIR}/include/miir-v6/Miir.h
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/rocmlir ${v6})
install(FILES ${package}.cmake ${package}Version.cmake DESTINATION ${package_dir} ${v6})

set(v5 COMPONENT miir-v5 EXCLUDE_FROM_ALL)
set(link ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libMLIRMIOpen.so)
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
file(CREATE_LINK libmiir-v5.so ${link} SYMBOLIC)
install(TARGETS miir-v5 LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} ${v5})
install(FILES ${link} DESTINATION ${CMAKE_INSTALL_LIBDIR} ${v5})
install(FILES ${PROJECT_BINARY_DIR}/include/miir-v5/Miir.h
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${v5})

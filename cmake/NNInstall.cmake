# What `cmake --install` and CPack give. The result can be moved as a whole. The
# Miir libraries are installed only by name; see mlir-miir-c-api/Miir.cmake.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(programs nn-gen nn-opt nn-run)
# Unless they are static, they need the shared LLVM that they were built with.
set_target_properties(${programs} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs})

install(TARGETS nn-mlir nn-mlir-runtime EXPORT nn-mlir
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/nn-mlir-c TYPE INCLUDE)
install(DIRECTORY docs examples TYPE DOC)
install(FILES README.md TYPE DOC)

# The libraries depend on no other package, so their targets are the whole file.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/nn-mlir)
set(version_file ${PROJECT_BINARY_DIR}/nn-mlirConfigVersion.cmake)
install(EXPORT nn-mlir NAMESPACE nn-mlir:: FILE nn-mlirConfig.cmake
  DESTINATION ${package_dir})
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)
install(FILES ${version_file} DESTINATION ${package_dir})

function(nn_install_pkg_config library description)
  set(prefix ${CMAKE_INSTALL_PREFIX})
  file(RELATIVE_PATH prefix_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${prefix})
  file(RELATIVE_PATH includes_from_prefix ${prefix} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(RELATIVE_PATH libraries_from_prefix ${prefix} ${CMAKE_INSTALL_FULL_LIBDIR})
  configure_file(cmake/nn-mlir.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
nn_install_pkg_config(nn-mlir "Compiles and runs GPU kernels for neural networks")
nn_install_pkg_config(nn-mlir-runtime "Runs kernels that nn-mlir has compiled")

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME
  nn-mlir-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_SOURCE_GENERATOR "")
include(CPack)

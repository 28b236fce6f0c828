add_subdirectory(Common)
add_subdirectory(nn-opt)
add_subdirectory(nn-gen)
add_subdirectory(nn-run)

add_subdirectory(General)
include(${CMAKE_CURRENT_SOURCE_DIR}/Miir.cmake OPTIONAL)

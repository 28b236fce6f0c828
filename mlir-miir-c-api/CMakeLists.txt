add_subdirectory(General)
include(Miir.cmake)

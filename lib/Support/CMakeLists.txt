nn_add_library(NNSupport ElementType.cpp)

nn_add_library(NNProblem ConvProblem.cpp Validate.cpp USES NNSupport)

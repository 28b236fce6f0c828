nn_add_library(NNProblem
  Contraction.cpp
  ConvProblem.cpp
  ConvRequest.cpp
  MIOpenDriver.cpp
  MiirOptions.cpp
  ProblemsFile.cpp
  Syntax.cpp
  Tensile.cpp
  Text.cpp
  Validate.cpp
  USES NNSupport)

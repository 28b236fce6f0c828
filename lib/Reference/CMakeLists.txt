nn_add_library(NNReference
  Blocks.cpp
  ConvReference.cpp
  Elements.cpp
  Npy.cpp
  Operand.cpp
  Parallel.cpp
  Placement.cpp
  ResultChecker.cpp
  Tolerance.cpp
  USES NNProblem Threads::Threads)

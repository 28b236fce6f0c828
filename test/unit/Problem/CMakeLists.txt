nn_add_unit_test(ProblemTest
  ConvProblemTest.cpp MIOpenDriverTest.cpp MiirOptionsTest.cpp TensileTest.cpp
  USES NNProblem)

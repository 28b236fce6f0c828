nn_add_unit_test(ReferenceTest
  ConvReferenceTest.cpp ElementsTest.cpp NpyTest.cpp ResultCheckerTest.cpp
  USES NNReference)
nn_link_llvm(ReferenceTest Support)

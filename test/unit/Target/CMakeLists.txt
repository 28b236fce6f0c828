nn_add_unit_test(TargetTest BitMapTest.cpp ChipTest.cpp InstructionTest.cpp USES NNTarget)

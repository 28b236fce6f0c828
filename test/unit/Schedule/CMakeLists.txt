nn_add_unit_test(ScheduleTest
  BlockAccessTest.cpp DiagonalTest.cpp DropoutTest.cpp HaloTest.cpp ImplicitGemmTest.cpp
  Naive.cpp PhasesTest.cpp PickTest.cpp ScheduleTest.cpp SlabTest.cpp StripsTest.cpp
  TailTest.cpp TapShiftTest.cpp ViewTest.cpp WindowTest.cpp
  USES NNSchedule)

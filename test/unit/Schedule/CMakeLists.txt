nn_add_unit_test(ScheduleTest
  BlockAccessTest.cpp DropoutTest.cpp HaloTest.cpp ImplicitGemmTest.cpp Naive.cpp
  ScheduleTest.cpp TailTest.cpp ViewTest.cpp
  USES NNSchedule)

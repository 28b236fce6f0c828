nn_add_unit_test(ScheduleTest
  ImplicitGemmTest.cpp Naive.cpp ScheduleTest.cpp ViewTest.cpp
  USES NNSchedule)

nn_add_library(NNSchedule
  CostModel.cpp
  DirectPlan.cpp
  Gemm.cpp
  ImplicitGemm.cpp
  KernelPlan.cpp
  RingPlan.cpp
  Schedule.cpp
  Scheduler.cpp
  TensorMapPlan.cpp
  View.cpp
  WavePlan.cpp
  USES NNProblem NNTarget)

nn_add_program(nn-run
  Case.cpp
  GuardedBuffer.cpp
  Options.cpp
  Plan.cpp
  Report.cpp
  Restart.cpp
  Runner.cpp
  Session.cpp
  nn-run.cpp
  USES NNToolsCommon NNEmulator NNReference NNRuntime NNSchedule NNTarget)

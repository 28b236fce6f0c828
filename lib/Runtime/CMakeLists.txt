nn_add_library(NNRuntime
  CudaDevice.cpp
  Device.cpp
  DriverDevice.cpp
  Gpu.cpp
  HipDevice.cpp
  Invoker.cpp
  LaunchExpr.cpp
  MiirInvoker.cpp
  Package.cpp
  PackageFile.cpp
  Serialization.cpp
  Timing.cpp
  USES NNSupport ${CMAKE_DL_LIBS})

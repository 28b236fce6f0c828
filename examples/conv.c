/*===- conv.c - A convolution through the C API ---------------------------===*\
|*
|* Compiles a 3x3 box filter, runs it on the GPU or else in the emulator, and
|* prints the result. With an argument, it saves the package there.
|*
\*===----------------------------------------------------------------------===*/

#include <nn-mlir-c/Conv.h>

#include <stdio.h>
#include <stdlib.h>

static void check(NnmlirStatus status) {
  if (status != NNMLIR_SUCCESS) {
    fprintf(stderr, "conv: %s\n", nnmlirLastError());
    exit(1);
  }
}

static NnmlirPackage *compileFor(const char *target) {
  const int64_t image[] = {4, 4}, filter[] = {3, 3}, padding[] = {1, 1};
  const NnmlirConvDescriptor conv = {.structSize = sizeof conv,
                                     .direction = NNMLIR_CONV_FORWARD,
                                     .spatialRank = 2,
                                     .batch = 1,
                                     .groups = 1,
                                     .inChannels = 1,
                                     .outChannels = 1,
                                     .inputExtents = image,
                                     .filterExtents = filter,
                                     .padStart = padding,
                                     .input = {.type = NNMLIR_F32},
                                     .filter = {.type = NNMLIR_F32},
                                     .output = {.type = NNMLIR_F32}};
  const NnmlirCompileOptions options = {.structSize = sizeof options,
                                        .target = target};
  NnmlirProblem *problem;
  NnmlirPackage *package;
  check(nnmlirDescribeConv(&conv, &problem));
  check(nnmlirCompile(problem, &options, &package));
  nnmlirDestroyProblem(problem);
  return package;
}

int main(int argc, char **argv) {
  NnmlirDevice *device;
  NnmlirDeviceInfo info = {.structSize = sizeof info};
  if (nnmlirOpenGpu(NULL, &device) != NNMLIR_SUCCESS)
    check(nnmlirOpenEmulator("gfx942", &device));
  check(nnmlirGetDeviceInfo(device, &info));
  printf("%s on %s\n", info.target, info.name);

  NnmlirPackage *package = compileFor(info.target);
  NnmlirInvoker *invoker;
  if (argc > 1)
    check(nnmlirSavePackage(package, argv[1]));
  check(nnmlirCreateInvoker(device, package, &invoker));
  nnmlirDestroyPackage(package);

  float x[16], w[9], y[16];
  for (int i = 0; i < 16; ++i)
    x[i] = (float)i;
  for (int i = 0; i < 9; ++i)
    w[i] = 1;
  const int64_t imageShape[] = {1, 1, 4, 4}, filterShape[] = {1, 1, 3, 3};
  NnmlirMemRef tensors[] = {{NULL, NNMLIR_F32, 4, imageShape, NULL},
                            {NULL, NNMLIR_F32, 4, filterShape, NULL},
                            {NULL, NNMLIR_F32, 4, imageShape, NULL}};
  check(nnmlirAllocate(device, sizeof x, &tensors[0].data));
  check(nnmlirAllocate(device, sizeof w, &tensors[1].data));
  check(nnmlirAllocate(device, sizeof y, &tensors[2].data));
  check(nnmlirCopyToDevice(device, tensors[0].data, x, sizeof x));
  check(nnmlirCopyToDevice(device, tensors[1].data, w, sizeof w));

  NnmlirCall call = {
      .structSize = sizeof call, .tensors = tensors, .tensorCount = 3};
  check(nnmlirGetWorkspaceBytes(invoker, &call, &call.workspaceBytes));
  check(nnmlirAllocate(device, call.workspaceBytes, &call.workspace));
  check(nnmlirInvoke(invoker, &call));
  check(nnmlirCopyToHost(device, y, tensors[2].data, sizeof y));
  for (int i = 0; i < 16; ++i)
    printf("%3g%c", y[i], i % 4 == 3 ? '\n' : ' ');

  for (int i = 0; i < 3; ++i)
    check(nnmlirFree(device, tensors[i].data));
  check(nnmlirFree(device, call.workspace));
  nnmlirDestroyInvoker(invoker);
  nnmlirDestroyDevice(device);
  return 0;
}

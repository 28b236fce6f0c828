/*===- Miir.h - The interface through which MIOpen asks for kernels -*- C -*-===
 *
 * A handle stands for one kernel of one convolution. Different handles may be
 * used from different threads at once. Nothing here prints.
 *
 * This header and the library are a pair: MIIR_VERSION_FLAT says how kernels
 * take their tensors, and nothing checks it at run time.
 *
 *===----------------------------------------------------------------------===*/

#ifndef NN_MLIR_MIIR_H
#define NN_MLIR_MIIR_H

#include <stddef.h>
#include <stdint.h>

/* 5: each tensor is a StridedMemRef5D. 6: each is a bare pointer. */
#define MIIR_VERSION_FLAT 6

#ifdef __cplusplus
extern "C" {
#endif

typedef enum MiirStatus {
  MIIR_SUCCESS = 0,
  MIIR_INVALID_PARAM = 1,
  MIIR_INVALID_MODULE = 2,
  MIIR_BUILD_FAILURE = 3
} MiirStatus;

/* Kernels read only `data`. Sizes and strides count elements. */
typedef struct StridedMemRef5D {
  void *basePtr;
  void *data;
  int32_t offset;
  int32_t sizes[5];
  int32_t strides[5];
} StridedMemRef5D;

/* Every function takes a null handle, and answers MIIR_INVALID_PARAM unless it
 * says otherwise. */
typedef void *MiirHandle;

/* Null if the option string is malformed or unsupported. */
MiirHandle miirCreateHandle(const char *options);

/* The kernels of the whole operation; -1 for a null handle. */
int miirGetKernelCount(MiirHandle handle);

/* Scratch bytes, whatever the perf_config; 0 for a null handle. If above 0,
 * every kernel takes the workspace as its fourth tensor. */
int miirGetWorkspaceSize(MiirHandle handle);

/* MIIR_BUILD_FAILURE if the perf_config or the kernel_id does not fit. */
MiirStatus miirLowerTuningParams(MiirHandle handle);

/* Work-items in all, and per workgroup. MIIR_INVALID_MODULE unless one of the
 * two lowerings has succeeded. */
MiirStatus miirGetExecutionDims(MiirHandle handle, size_t *globalSize,
                                size_t *localSize);

/* Compiles. It needs no call of miirLowerTuningParams. */
MiirStatus miirLowerBin(MiirHandle handle);

/* With a null `buffer`, stores the code object's length in `size`; otherwise
 * copies it to `buffer`, which must have that length. MIIR_BUILD_FAILURE if
 * miirLowerBin failed, and MIIR_INVALID_MODULE if it was not called; the length
 * is then 0. */
MiirStatus miirBufferGet(MiirHandle handle, char *buffer, size_t *size);

MiirStatus miirDestroyHandle(MiirHandle handle);

/* The retired source emitter, which hosts up to ROCm 4.5 link to. The first
 * answers MIIR_BUILD_FAILURE, and the others an empty string. */
MiirStatus miirLowerCpp(MiirHandle handle);
const char *miirGenIgemmSource(MiirHandle handle);
const char *miirGenIgemmHeader(MiirHandle handle);
const char *miirGenIgemmCflags(MiirHandle handle);

#ifdef __cplusplus
}
#endif

#endif /* NN_MLIR_MIIR_H */

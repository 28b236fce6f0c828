//===- Formulas.gpu.cpp - The formulas, on the vector and scalar units ----===//

#include "Formulas.h"

using formulas::u64;

/// Sample i has three operands for each formula, and one result.
[[gnu::always_inline]] static void evaluate(const u64 *__restrict in,
                                            u64 *__restrict out, u64 sample) {
#define X(...) +1
  constexpr u64 kCount = 0 NN_FORMULAS(X);
#undef X
  in += 3 * kCount * sample;
  out += kCount * sample;
#define X(...)                                                                 \
  *out++ = NN_EVALUATE(in, __VA_ARGS__);                                       \
  in += 3;
  NN_FORMULAS(X)
}

extern "C" [[clang::amdgpu_kernel]] void perLane(const u64 *__restrict in,
                                                 u64 *__restrict out) {
  evaluate(in, out,
           __builtin_amdgcn_workgroup_id_x() *
                   __builtin_amdgcn_workgroup_size_x() +
               __builtin_amdgcn_workitem_id_x());
}

extern "C" [[clang::amdgpu_kernel]] void perWave(const u64 *__restrict in,
                                                 u64 *__restrict out) {
  evaluate(in, out, __builtin_amdgcn_workgroup_id_x());
}

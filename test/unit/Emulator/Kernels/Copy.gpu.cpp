//===- Copy.gpu.cpp - Copies words, a run of 64 for each workgroup --------===//

extern "C"
    [[clang::amdgpu_kernel, clang::amdgpu_flat_work_group_size(1, 256)]] void
    copy(const unsigned *from, unsigned *to, unsigned gridX, unsigned gridY) {
  unsigned long z = __builtin_amdgcn_workgroup_id_z();
  unsigned long group =
      (z * gridY + __builtin_amdgcn_workgroup_id_y()) * gridX +
      __builtin_amdgcn_workgroup_id_x();
  unsigned item =
      (__builtin_amdgcn_workitem_id_z() * __builtin_amdgcn_workgroup_size_y() +
       __builtin_amdgcn_workitem_id_y()) *
          __builtin_amdgcn_workgroup_size_x() +
      __builtin_amdgcn_workitem_id_x();
  to[group * 64 + item] = from[group * 64 + item];
}

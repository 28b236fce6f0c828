// RUN: nn-opt %s --convert-kernels-to-llvm=code-object-version=4 | FileCheck %s --implicit-check-not=tile.schedule
// RUN: not nn-opt %s --convert-kernels-to-llvm=code-object-version=3 2>&1 | FileCheck %s --check-prefix=VERSION
// VERSION: error: expected the code object version 4, 5 or 6, but got 3

// CHECK:      gpu.module @amd [#rocdl.target<chip = "gfx90a", features = "-xnack", abi = "400">]
// CHECK-NEXT:   llvm.func @narrow(%arg0: !llvm.ptr<1> {llvm.noalias}, %arg1: i32) {{.*}}rocdl.kernel
// CHECK:          rocdl.workitem.id.x
// CHECK:          llvm.cond_br
// CHECK:          llvm.store
gpu.module @amd {
  gpu.func @narrow(%p: !llvm.ptr<1> {llvm.noalias}, %n: index) kernel
      attributes {tile.schedule = #tile.schedule<"gfx90a:xnack-", "mma=m,tile=8x8x8">} {
    %thread = gpu.thread_id x
    scf.for %i = %thread to %n step %n {
      %value = arith.index_cast %i : index to i16
      llvm.store %value, %p : i16, !llvm.ptr<1>
    }
    gpu.return
  }
}

// CHECK:      gpu.module @nvidia [#nvvm.target<chip = "sm_90a"
// CHECK-NEXT:   llvm.func @wide(%arg0: i64) {{.*}}nvvm.kernel
// CHECK:          nvvm.barrier
gpu.module @nvidia {
  gpu.func @wide(%n: index) kernel
      attributes {tile.schedule = #tile.schedule<"sm_90", "mma=m,tile=8x8x8,index=64">} {
    gpu.barrier
    gpu.return
  }
}

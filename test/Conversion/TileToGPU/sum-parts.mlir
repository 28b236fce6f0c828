// RUN: nn-opt %s --convert-tile-to-gpu | FileCheck %s --implicit-check-not=atomic
// RUN: sed 's/gemmN, 16/gemmN, 8/' %s | not nn-opt --convert-tile-to-gpu 2>&1 | FileCheck %s --check-prefix=REFUSED
// RUN: sed 's/blocks in (%%c1/blocks in (%%c256/' %s | not nn-opt --convert-tile-to-gpu 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: error: 'gpu.func' op expected parts of the view's size as an argument, and a launch of 1 workgroups
// RUN: sed 's/to %%v :/to %%v {transposed = array<i64: 2, 4>} :/' %s | nn-opt --convert-tile-to-gpu | FileCheck %s

// Threads share the parts, meet in shared memory, and round once.
// CHECK:     gpu.func @sum
// CHECK:       llvm.load {{.*}} !llvm.ptr<1> -> vector<4xf32>
// CHECK:       arith.addf
// CHECK:       amdgpu.lds_barrier
// CHECK:       arith.addf
// CHECK:       arith.truncf
// CHECK-NOT:   arith.addf
// CHECK:       rocdl.raw.ptr.buffer.store
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @sum(%parts: memref<8x16xf32>, %y: memref<16xf16>) kernel
        attributes {tile.schedule = #tile.schedule<"gfx942", "mma=mfma_16x16x16_f16,tile=16x16x32,splits=8">} {
      %v = tile.view %y [<"i", gemmN, 16>] affine_map<(i) -> (i)> align 16 : memref<16xf16> -> !tile.view<f16>
      tile.sum_parts %parts to %v : memref<8x16xf32> to !tile.view<f16>
      gpu.return
    }
  }
  func.func @host(%parts: memref<8x16xf32>, %y: memref<16xf16>) {
    %c1 = arith.constant 1 : index
    %c256 = arith.constant 256 : index
    gpu.launch_func @kernels::@sum blocks in (%c1, %c1, %c1) threads in (%c256, %c1, %c1)
        args(%parts : memref<8x16xf32>, %y : memref<16xf16>)
    return
  }
}

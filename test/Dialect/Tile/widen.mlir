// DEFINE: %{widened} = mma=wgmma_f16,tile=64x32x64,pack=2,copy=tma
// RUN: nn-opt %s --tile-schedule="target=sm_90 schedule=%{widened}" --tile-prepare-operands | FileCheck %s
// CHECK: gpu.alloc
// CHECK-SAME: xf16
// CHECK: gpu.launch_func {{.*}}_pack
// CHECK: tile.gemm {{.*}} : memref<100x64xf8E5M2>, memref<32x64xf16

// No other schedule takes those two types.
// RUN: sed 's/32x64xf8E4M3FN/32x64xf16/' %s | not nn-opt --tile-schedule=target=sm_89 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: error: 'tile.gemm' op no schedule fits the problem on sm_89

!image = memref<100x64xf8E5M2>
!filter = memref<32x64xf8E4M3FN>
func.func @f(%a: !image, %b: !filter, %c: memref<100x32xf32>) {
  tile.gemm [<"m", gemmM, 100>, <"n", gemmN, 32>, <"k", gemmK, 64>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : !image, !filter)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<100x32xf32>) {alignments = array<i64: 16, 16, 16>}
  return
}

// RUN: nn-opt %s --tile-pipeline | FileCheck %s --implicit-check-not=tile.alloc --implicit-check-not=scf.for
// RUN: nn-opt %s --tile-pipeline --tile-pipeline | FileCheck %s

!a = memref<16x32xf16, 3>
!b = memref<8x32xf16, 3>
!sums = vector<16x8xf32>

// The buffers keep the order of the product's operands, whichever is copied first.
// CHECK:      %[[SUMS:.*]] = tile.pipeline %arg4 to %arg5 stages 5 init(%arg6 : vector<16x8xf32>) produce {
// CHECK-NEXT: ^bb0(%[[K:.*]]: index, %[[A:.*]]: memref<16x32xf16, 3>, %[[B:.*]]: memref<8x32xf16, 3>):
// CHECK-DAG:    tile.copy %arg0[%arg2, %[[K]]] to %[[A]]
// CHECK-DAG:    tile.copy %arg1[%arg3, %[[K]]] to %[[B]]
// CHECK:      } consume {
// CHECK:        tile.mma
// CHECK:      return %[[SUMS]]
func.func @f(%x: !tile.view<f16>, %w: !tile.view<f16>, %m: index, %n: index, %begin: index,
             %end: index, %zero: !sums) -> !sums
    attributes {tile.schedule = #tile.schedule<"sm_80", "mma=mma_16x8x16_f16,tile=16x8x32,stages=5,copy=async">} {
  %step = arith.constant 32 : index
  %a = tile.alloc : !a
  %b = tile.alloc : !b
  %r = scf.for %k = %begin to %end step %step iter_args(%sums = %zero) -> !sums {
    tile.copy %w[%n, %k] to %b : !tile.view<f16> to !b
    tile.copy %x[%m, %k] to %a : !tile.view<f16> to !a
    %next = tile.mma %a, %b, %sums : !a, !b, !sums
    scf.yield %next : !sums
  }
  return %r : !sums
}

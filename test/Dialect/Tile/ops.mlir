// RUN: nn-opt %s --verify-roundtrip --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: @attributes
// CHECK-SAME: a = #tile.axis<"a \22name\22", gemmM, ? 56, granule 8>
// CHECK-SAME: b = #tile<axes[<"g", batch, 2>, <"r", gemmK, 3, granule 4, clipped>]>
// CHECK-SAME: c = #tile.schedule<"gfx90a:xnack-", "mma=m,tile=8x8x8">
func.func private @attributes() attributes {
  a = #tile.axis<"a \"name\"", gemmM, ? 56, granule 8>,
  b = #tile<axes[<"g", batch, 2, granule 1>, <"r", gemmK, 3, clipped, granule 4>]>,
  c = #tile.schedule<"gfx90a:xnack-", "mma=m,tile=8x8x8">}

// CHECK-LABEL: @gemm
// CHECK-NEXT: tile.gemm [<"m", gemmM, ? 8>, <"n", gemmN, 4>, <"k", gemmK, 2>] extents(%arg3)
// CHECK-SAME: ins(%arg0 by affine_map<(d0, d1, d2) -> (d0 * 2 - d2 + 1)>, %arg1 by affine_map<(d0, d1, d2) -> (d1, d2)> : memref<?xf32>, memref<4x2xf32>)
// CHECK-SAME: outs(%arg2 by affine_map<(d0, d1, d2) -> (d0, d1)> : memref<?x4xf32>)
// CHECK-SAME: {alignments = array<i64: 4, 8, 16>, schedule = #tile.schedule<"sm_80", "mma=m,tile=8x8x8">, tf32}
func.func @gemm(%a: memref<?xf32>, %b: memref<4x2xf32>, %c: memref<?x4xf32>, %rows: index) {
  tile.gemm [<"m", gemmM, ? 8>, <"n", gemmN, 4>, <"k", gemmK, 2>] extents(%rows)
      ins(%a by affine_map<(m, n, k) -> (2 * m - k + 1)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<?xf32>, memref<4x2xf32>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<?x4xf32>)
      {alignments = array<i64: 4, 8, 16>, tf32, schedule = #tile.schedule<"sm_80", "mma=m,tile=8x8x8">}
  return
}

// CHECK-LABEL: @view
// CHECK-NEXT: tile.view %arg0 [<"g", batch, 2>, <"m", gemmM, ? 8>, <"r", gemmK, 3, clipped>]
// CHECK-SAME: affine_map<(d0, d1, d2) -> (d1, d0 + d2)> batch(%arg1) extents(%arg2) ranges(%arg3, %arg4) align 1 : memref<?x3xi8> -> !tile.view<i8>
func.func @view(%x: memref<?x3xi8>, %g: index, %rows: index, %start: index, %count: index) {
  %v = tile.view %x [<"g", batch, 2>, <"m", gemmM, ? 8>, <"r", gemmK, 3, clipped>]
      affine_map<(g, m, r) -> (m, g + r)> batch(%g) extents(%rows) ranges(%start, %count) align 1
      : memref<?x3xi8> -> !tile.view<i8>
  return
}

!buffer = memref<8x16xi8, 3>
!sums = vector<8x8xi32>

// CHECK-LABEL: @tiles
// CHECK-NEXT: tile.alloc : memref<8x16xi8, 3>
// CHECK-NEXT: %[[SUMS:.*]] = tile.pipeline %arg2 to %arg3 stages 3 init(%arg4 : vector<8x8xi32>) produce {
// CHECK-NEXT: ^bb0(%[[K:.*]]: index, %[[A:.*]]: memref<8x16xi8, 3>, %[[B:.*]]: memref<8x16xi8, 3>):
// CHECK-NEXT:   tile.copy %arg0[%arg2, %[[K]]] to %[[A]] : !tile.view<i8> to memref<8x16xi8, 3>
// CHECK-NEXT:   tile.copy %arg0[%arg3, %[[K]]] to %[[B]]
// CHECK-NEXT:   tile.yield
// CHECK-NEXT: } consume {
// CHECK:        %[[NEXT:.*]] = tile.mma %{{.*}} : memref<8x16xi8, 3>, memref<8x16xi8, 3>, vector<8x8xi32>
// CHECK-NEXT:   tile.yield %[[NEXT]] : vector<8x8xi32>
// CHECK:      tile.store %[[SUMS]] to %arg1[%arg2, %arg3] : vector<8x8xi32> to !tile.view<i32>
// CHECK-NEXT: tile.sum_parts %arg5 to %arg1 : memref<2x64xi32> to !tile.view<i32>
func.func @tiles(%in: !tile.view<i8>, %out: !tile.view<i32>, %i: index, %j: index, %zero: !sums,
                 %parts: memref<2x64xi32>) {
  %spare = tile.alloc : !buffer
  %r = tile.pipeline %i to %j stages 3 init(%zero : !sums) produce {
  ^bb0(%k: index, %a: !buffer, %b: !buffer):
    tile.copy %in[%i, %k] to %a : !tile.view<i8> to !buffer
    tile.copy %in[%j, %k] to %b : !tile.view<i8> to !buffer
    tile.yield
  } consume {
  ^bb0(%a: !buffer, %b: !buffer, %sums: !sums):
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    tile.yield %next : !sums
  }
  tile.store %r to %out[%i, %j] : !sums to !tile.view<i32>
  tile.sum_parts %parts to %out : memref<2x64xi32> to !tile.view<i32>
  return
}

// CHECK-LABEL: @direct
// CHECK-NEXT: tile.direct[%arg2] %arg0, %arg0 to %arg1 {masked} : !tile.view<i8>, !tile.view<i8> to !tile.view<i32>
func.func @direct(%in: !tile.view<i8>, %out: !tile.view<i32>, %id: index) {
  tile.direct[%id] %in, %in to %out {masked} : !tile.view<i8>, !tile.view<i8> to !tile.view<i32>
  return
}

// CHECK-LABEL: @host
// CHECK-NEXT: %[[N:.*]] = tile.compute_units
// CHECK-NEXT: %[[P:.*]] = tile.address %arg0 align 16 : memref<8xf16> -> !llvm.ptr<1>
// CHECK-NEXT: tile.address %arg0 align 2 written :
// CHECK-NEXT: tile.tensor_map %[[P]] of f16 extents[%[[N]], %arg1] strides[%arg1] steps [1, 1] box [64, 8] swizzle 128 : !llvm.ptr<1> -> !llvm.ptr
// CHECK-NEXT: tile.tensor_map {{.*}} strides[%arg1, %arg1] corners[%arg1][%[[N]]] steps [1, 2, 1] box [16, 64] swizzle 32
func.func @host(%x: memref<8xf16>, %i: index) {
  %n = tile.compute_units
  %p = tile.address %x align 16 : memref<8xf16> -> !llvm.ptr<1>
  %q = tile.address %x align 2 written : memref<8xf16> -> !llvm.ptr<1>
  %tiled = tile.tensor_map %p of f16 extents[%n, %i] strides[%i] steps [1, 1] box [64, 8]
      swizzle 128 : !llvm.ptr<1> -> !llvm.ptr
  %im2col = tile.tensor_map %p of f16 extents[%i, %i, %i] strides[%i, %i] corners[%i][%n]
      steps [1, 2, 1] box [16, 64] swizzle 32 : !llvm.ptr<1> -> !llvm.ptr
  return
}

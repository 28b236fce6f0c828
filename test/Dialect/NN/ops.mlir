// RUN: nn-opt %s --verify-roundtrip --canonicalize | FileCheck %s
// The canonicalizer would erase an op that did not declare its write.

// CHECK-LABEL: @every_attribute
// CHECK-NEXT: nn.conv2d ins(%arg0 "nhwc", %arg1 "krsc" : memref<?x9x?x4xf32>, memref<6x3x2x2xf32>) outs(%arg2 "nkpq" : memref<?x6x4x?xf32>)
// CHECK-SAME: {alignments = array<i64: 4, 8, 32>, dilations = array<i64: 1, 2>, groups = 2 : i64,
// CHECK-SAME: pad_end = array<i64: 0, 3>, pad_start = array<i64: 1, 0>, strides = array<i64: 2, 1>,
// CHECK-SAME: tf32, typical_input_shape = array<i64: 8, 9, 50, 4>}
func.func @every_attribute(%x: memref<?x9x?x4xf32>, %w: memref<6x3x2x2xf32>, %y: memref<?x6x4x?xf32>) {
  nn.conv2d ins(%x "nhwc", %w "krsc" : memref<?x9x?x4xf32>, memref<6x3x2x2xf32>)
      outs(%y "nkpq" : memref<?x6x4x?xf32>)
      {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>, pad_start = array<i64: 1, 0>,
       pad_end = array<i64: 0, 3>, groups = 2, tf32, alignments = array<i64: 4, 8, 32>,
       typical_input_shape = array<i64: 8, 9, 50, 4>}
  return
}

!x = memref<1x2x3x5x5x5xbf16>
!w = memref<2x4x3x2x2x2xbf16>
!y = memref<1x8x4x4x4xbf16>

// CHECK-LABEL: @gradients_in_three_dimensions
// CHECK-NEXT: nn.conv2d_backward_data ins(%arg2 "nkzpq", %arg1 "gkctrs" : {{.*}}) outs(%arg0 "ngcdhw" :
// CHECK-NEXT: nn.conv2d_backward_weight ins(%arg0 "ngcdhw", %arg2 "nkzpq" : {{.*}}) outs(%arg1 "gkctrs" :
func.func @gradients_in_three_dimensions(%x: !x, %w: !w, %y: !y) {
  nn.conv2d_backward_data ins(%y "nkzpq", %w "gkctrs" : !y, !w) outs(%x "ngcdhw" : !x) {groups = 2}
  nn.conv2d_backward_weight ins(%x "ngcdhw", %y "nkzpq" : !x, !y) outs(%w "gkctrs" : !w) {groups = 2}
  return
}

!broadcast = memref<2x3x4x4xf8E4M3FN, strided<[0, 40, 10, 2], offset: ?>>

// CHECK-LABEL: @strides_and_mixed_floats
// CHECK-NEXT: nn.conv2d ins({{.*}} : memref<2x3x4x4xf8E4M3FN, strided<[0, 40, 10, 2], offset: ?>>, memref<1x3x1x1xf8E5M2>)
// CHECK-SAME: {host.layer = 3 : i64}
func.func @strides_and_mixed_floats(%x: !broadcast, %w: memref<1x3x1x1xf8E5M2>, %y: memref<2x1x4x4xf32>) {
  nn.conv2d ins(%x "nchw", %w "kcrs" : !broadcast, memref<1x3x1x1xf8E5M2>) outs(%y "nkpq" : memref<2x1x4x4xf32>)
      {host.layer = 3}
  return
}

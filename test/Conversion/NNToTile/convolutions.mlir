// RUN: nn-opt %s --convert-nn-to-tile --mlir-print-local-scope --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=nn.conv

!x = memref<2x9x7x6xf32>
!w = memref<10x3x2x3xf32>
!y = memref<2x5x5x10xf32>

// CHECK-LABEL: @directions
func.func @directions(%x: !x, %w: !w, %y: !y) {
  // CHECK-NEXT: tile.gemm [<"g", batch, 2>, <"n", gemmM, 2>, <"p", gemmM, 5>, <"q", gemmM, 5>, <"k", gemmN, 5>, <"r", gemmK, 3>, <"s", gemmK, 2>, <"c", gemmK, 3>]
  // CHECK-SAME: ins(%arg0 by affine_map<({{.*}}) -> (d1, d2 * 2 + d5 - 1, d3 + d6 * 2, d0 * 3 + d7)>,
  // CHECK-SAME: %arg1 by affine_map<({{.*}}) -> (d0 * 5 + d4, d5, d6, d7)>
  // CHECK-SAME: outs(%arg2 by affine_map<({{.*}}) -> (d1, d2, d3, d0 * 5 + d4)>
  // CHECK-SAME: {alignments = array<i64: 4, 8, 16>, tf32}
  nn.conv2d ins(%x "nhwc", %w "krsc" : !x, !w) outs(%y "npqk" : !y)
      {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>, pad_start = array<i64: 1, 0>,
       groups = 2, alignments = array<i64: 4, 8, 16>, tf32}
  // One GEMM, whose batch has the phases of the stride.
  // CHECK-NEXT: tile.gemm [<"g", batch, 2>, <"h_phase", batch, 2>, {{.*}}<"c", gemmN, 3>, <"r", gemmK, 2>, <"s", gemmK, 2>, <"k", gemmK, 5>]
  // CHECK-SAME: ins(%arg2 {{.*}}, %arg1 {{.*}} outs(%arg0 {{.*}} {alignments = array<i64: 16, 8, 4>}
  nn.conv2d_backward_data ins(%y "npqk", %w "krsc" : !y, !w) outs(%x "nhwc" : !x)
      {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>, pad_start = array<i64: 1, 0>,
       groups = 2, alignments = array<i64: 4, 8, 16>}
  // CHECK-NEXT: tile.gemm [<"g", batch, 2>, <"k", gemmM, 5>, <"r", gemmN, 3>, <"s", gemmN, 2>, <"c", gemmN, 3>, <"n", gemmK, 2>, <"p", gemmK, 5>, <"q", gemmK, 5>]
  // CHECK-SAME: ins(%arg2 {{.*}}, %arg0 {{.*}} outs(%arg1 {{.*}} {alignments = array<i64: 16, 4, 8>}
  nn.conv2d_backward_weight ins(%x "nhwc", %y "npqk" : !x, !y) outs(%w "krsc" : !w)
      {strides = array<i64: 2, 1>, dilations = array<i64: 1, 2>, pad_start = array<i64: 1, 0>,
       groups = 2, alignments = array<i64: 4, 8, 16>}
  return
}

// -----

!x = memref<2x4x5x5xf16, strided<[100, 25, 5, 1], offset: ?>>
!w = memref<8x4x3x3xf16, strided<[36, 9, 3, 1], offset: 4>>
!y = memref<2x8x3x3xf16>

// The reduction follows memory, and offsets lower the alignment.
// CHECK-LABEL: @channels_first
// CHECK-NEXT: <"c", gemmK, 4>, <"r", gemmK, 3>, <"s", gemmK, 3>] {{.*}} {alignments = array<i64: 2, 8, 16>}
func.func @channels_first(%x: !x, %w: !w, %y: !y) {
  nn.conv2d ins(%x "nchw", %w "kcrs" : !x, !w) outs(%y "nkpq" : !y)
  return
}

// -----

!x = memref<?x?x5x4xf16>
!w = memref<8x3x3x4xf16>
!y = memref<?x?x3x8xf16>

// CHECK-LABEL: @dynamic
// CHECK-COUNT-2: cf.assert {{.*}}"expected the input and the output to have the same batch size"
// CHECK-COUNT-2: cf.assert {{.*}}"expected the output's height to follow from the input's"
// CHECK: tile.gemm [<"g", batch, 1>, <"n", gemmM, ? 6>, <"p", gemmM, ? 18>, <"q", gemmM, 3>, {{.*}} extents(%{{.*}}, %{{.*}}) ins
func.func @dynamic(%x: !x, %w: !w, %y: !y) {
  nn.conv2d ins(%x "nhwc", %w "krsc" : !x, !w) outs(%y "npqk" : !y)
      {typical_input_shape = array<i64: 6, 20, 5, 4>}
  return
}

// -----

!x = memref<1x1x5x1xf32>
!w = memref<1x1x1x1xf32>
!y = memref<1x1x3x1xf32>

func.func @idle_phases(%x: !x, %w: !w, %y: !y) {
  // expected-error @below {{expected the stride (1000000) of a data gradient to be at most}}
  nn.conv2d_backward_data ins(%y "nkpq", %w "kcrs" : !y, !w) outs(%x "nchw" : !x)
      {strides = array<i64: 1000000, 1>, pad_start = array<i64: 1000000, 0>}
  return
}

// -----

!x = memref<1x1x5000000x1xf32>
!wy = memref<1x1x2x1xf32>

func.func @distant_phases(%x: !x, %w: !wy, %y: !wy) {
  // expected-error @below {{expected the least common multiple of stride (2000000) and dilation (2000001)}}
  nn.conv2d_backward_data ins(%y "nkpq", %w "kcrs" : !wy, !wy) outs(%x "nchw" : !x)
      {strides = array<i64: 2000000, 1>, dilations = array<i64: 2000001, 1>}
  return
}

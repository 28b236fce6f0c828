// RUN: nn-opt %s --split-input-file --verify-diagnostics

!square = memref<4x4xf32>
func.func @f(%a: !square, %b: !square, %c: !square, %t: memref<4xf32>) {
  // expected-error @below {{expected the epilogue's tensors not to depend on gemmK}}
  tile.gemm [<"m", gemmM, 4>, <"n", gemmN, 4>, <"k", gemmK, 4>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : !square, !square)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : !square) {alignments = array<i64: 16, 16, 16, 16>}
      epilogue(%t by affine_map<(m, n, k) -> (k)> : memref<4xf32>) {
  ^bb0(%sum: f32, %e: f32):
    tile.yield %sum : f32
  }
  return
}

// -----

!square = memref<4x4xf32>
func.func @f(%a: !square, %b: !square, %c: !square, %t: memref<4xf32>) {
  // expected-error @below {{expected 4 alignments, one per memref, but got 3}}
  tile.gemm [<"m", gemmM, 4>, <"n", gemmN, 4>, <"k", gemmK, 4>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : !square, !square)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : !square) {alignments = array<i64: 16, 16, 16>}
      epilogue(%t by affine_map<(m, n, k) -> (n)> : memref<4xf32>) {
  ^bb0(%sum: f32, %e: f32):
    tile.yield %sum : f32
  }
  return
}

// -----

!square = memref<4x4xf32>
func.func @f(%a: !square, %b: !square, %c: !square, %t: memref<4xf16>) {
  // expected-error @below {{(f32, f16), but it takes (f32, f32)}}
  tile.gemm [<"m", gemmM, 4>, <"n", gemmN, 4>, <"k", gemmK, 4>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : !square, !square)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : !square) {alignments = array<i64: 16, 16, 16, 16>}
      epilogue(%t by affine_map<(m, n, k) -> (n)> : memref<4xf16>) {
  ^bb0(%sum: f32, %e: f32):
    tile.yield %sum : f32
  }
  return
}

// -----

!square = memref<4x4xf32>
func.func @f(%a: !square, %b: !square, %c: !square, %t: memref<4xf32>) {
  // expected-error @below {{to yield one value}}
  tile.gemm [<"m", gemmM, 4>, <"n", gemmN, 4>, <"k", gemmK, 4>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : !square, !square)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : !square) {alignments = array<i64: 16, 16, 16, 16>}
      epilogue(%t by affine_map<(m, n, k) -> (n)> : memref<4xf32>) {
  ^bb0(%sum: f32, %e: f32):
    tile.yield
  }
  return
}

// -----

func.func @f(%sums: vector<16x16xi32>, %c: !tile.view<i8>, %i: index) {
  // expected-error @below {{expected the epilogue to yield i8, but got i32}}
  tile.store %sums to %c[%i, %i] : vector<16x16xi32> to !tile.view<i8> epilogue {
  ^bb0(%sum: i32):
    tile.yield %sum : i32
  }
  return
}

// -----

func.func @f(%parts: memref<2x16xf32>, %c: !tile.view<f16>, %t: !tile.view<f16>) {
  // expected-error @below {{(f32, f16), but it takes (f32)}}
  tile.sum_parts %parts to %c : memref<2x16xf32> to !tile.view<f16> epilogue(%t : !tile.view<f16>) {
  ^bb0(%sum: f32):
    tile.yield %sum : f32
  }
  return
}

// -----

func.func @f(%sums: vector<16x16xf32>, %c: !tile.view<f32>, %t: !tile.view<f32>, %i: index) {
  // expected-error @below {{expected no 'fill' with an epilogue that reads views}}
  tile.store %sums to %c[%i, %i] {fill = array<i64: 2, 2>} : vector<16x16xf32> to !tile.view<f32> epilogue(%t : !tile.view<f32>) {
  ^bb0(%sum: f32, %e: f32):
    tile.yield %sum : f32
  }
  return
}

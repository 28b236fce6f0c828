// RUN: nn-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected the role batch, gemmM, gemmN or gemmK, but got row}}
func.func private @f() attributes {a = #tile.axis<"m", row, 8>}

// -----

// expected-error @below {{expected the extent and granule of axis 'm' to be from 1 to 2^42}}
func.func private @f() attributes {a = #tile.axis<"m", gemmM, 0>}

// -----

// expected-error @below {{expected the extent and granule of axis 'm' to be from 1 to 2^42}}
func.func private @f() attributes {a = #tile.axis<"m", gemmM, 8, granule 4398046511105>}

// -----

// expected-error @below {{expected 'granule'}}
func.func private @f() attributes {a = #tile.axis<"m", gemmM, 8, padded>}

// -----

// expected-error @below {{expected the clipped axis 'm' to be a static gemmK axis}}
func.func private @f() attributes {a = #tile.axis<"m", gemmM, 8, clipped>}

// -----

// expected-error @below {{expected the clipped axis 'k' to be a static gemmK axis}}
func.func private @f() attributes {a = #tile.axis<"k", gemmK, ? 8, clipped>}

// -----

// expected-error @below {{unknown target 'gfx1'}}
func.func private @f() attributes {a = #tile.schedule<"gfx1", "mma=m,tile=8x8x8">}

// -----

// expected-error @below {{expected the schedule to give 'mma' and 'tile'}}
func.func private @f() attributes {a = #tile.schedule<"gfx942", "mma=m">}

// -----

func.func @f(%x: memref<8xf64>) {
  // expected-error @below {{unsupported element type f64}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k) -> (k)> align 16
      : memref<8xf64> -> !tile.view<f64>
  return
}

// -----

func.func @f(%x: memref<1x1x1x1x1x1x1x1x1x1x1x1x8xf16>) {
  // expected-error @below {{expected at most 24 axes and 12 dimensions}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k) -> (k)> align 16
      : memref<1x1x1x1x1x1x1x1x1x1x1x1x8xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<8xf16>) {
  // expected-error @below {{expected a map from 1 axes to 1 indices}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k) -> (k, k)> align 16
      : memref<8xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<8xf16>) {
  // expected-error @below {{expected a map from 1 axes to 1 indices}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k)[s] -> (k + s)> align 16
      : memref<8xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<8xf16>) {
  // expected-error @below {{expected 1 extents, one per dynamic axis, but got 0}}
  %v = tile.view %x [<"k", gemmK, ? 8>] affine_map<(k) -> (k)> align 16
      : memref<8xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<8xf16>) {
  // expected-error @below {{expected the alignment (12) to be a power of two, and at least an element}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k) -> (k)> align 12
      : memref<8xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<8xf16>) {
  // expected-error @below {{expected the alignment (1) to be a power of two, and at least an element}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k) -> (k)> align 1
      : memref<8xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<8xf16>) {
  // expected-error @below {{expected the map to be linear, with no division or modulo}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k) -> (k floordiv 2 + 1)> align 16
      : memref<8xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<0xf16>) {
  // expected-error @below {{expected a memref that is not empty}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k) -> (k)> align 16
      : memref<0xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<8xf16>, %i: index) {
  // expected-error @below {{expected 0 batch coordinates, but got 1}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k) -> (k)> batch(%i) align 16
      : memref<8xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<8xf16>, %i: index) {
  // expected-error @below {{expected 2 range operands, two per clipped axis, but got 1}}
  %v = tile.view %x [<"k", gemmK, 8, clipped>] affine_map<(k) -> (k)> ranges(%i) align 16
      : memref<8xf16> -> !tile.view<f16>
  return
}

// -----

func.func @f(%x: memref<8xf16>) {
  // expected-error @below {{expected the view to have the memref's element type}}
  %v = tile.view %x [<"k", gemmK, 8>] affine_map<(k) -> (k)> align 16
      : memref<8xf16> -> !tile.view<f32>
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected the map to be linear}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m mod 4, n)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected axes that are neither clipped nor padded}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8, granule 16>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected an axis of each of gemmM, gemmN and gemmK}}
  tile.gemm [<"m", gemmM, 8>, <"n", batch, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected A not to depend on gemmN}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k + n)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected B not to depend on gemmM}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (m, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected C not to depend on gemmK}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m, k)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xbf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{cannot multiply 'f16' by 'bf16' into 'f16'}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xbf16>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xi8>, %b: memref<8x8xi8>, %c: memref<8x8xi8>) {
  // expected-error @below {{cannot multiply 'i8' by 'i8' into 'i8'}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xi8>, memref<8x8xi8>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x8xi8>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected f32 operands with tf32}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>, tf32}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected each element of C to be written once, but the axis 'n' repeats some}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m, 0)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected each element of C to be written once, but the axis 'n' repeats some}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m + n, 0)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16, strided<[0, 1]>>) {
  // expected-error @below {{expected each element of C to be written once, but the axis 'm' repeats some}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x8xf16, strided<[0, 1]>>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{has no attribute 'tf_32'}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>, tf_32}
  return
}

// -----

func.func @f(%a: memref<8x8xf16>, %b: memref<8x8xf16>, %c: memref<8x8xf16>) {
  // expected-error @below {{expected the destination not to be an input}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : memref<8x8xf16>, memref<8x8xf16>)
      outs(%b by affine_map<(m, n, k) -> (m, n)> : memref<8x8xf16>) {alignments = array<i64: 16, 16, 16>}
  return
}

// -----

func.func @f(%v: !tile.view<f16>, %i: index, %b: memref<8x8xf32>) {
  // expected-error @below {{expected the buffer to have the view's element type}}
  tile.copy %v[%i, %i] to %b : !tile.view<f16> to memref<8x8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{must be static 2-D memref}}
  %b = tile.alloc : memref<8xf16>
  return
}

// -----

func.func @f(%a: memref<8x4xf16>, %b: memref<4x8xf16>, %s: vector<8x8xf32>) {
  // expected-error @below {{expected the shapes MxK, NxK and MxN}}
  %r = tile.mma %a, %b, %s : memref<8x4xf16>, memref<4x8xf16>, vector<8x8xf32>
  return
}

// -----

func.func @f(%a: memref<8x8xi8>, %b: memref<8x8xi8>, %s: vector<8x8xf32>) {
  // expected-error @below {{cannot multiply 'i8' by 'i8' into 'f32'}}
  %r = tile.mma %a, %b, %s : memref<8x8xi8>, memref<8x8xi8>, vector<8x8xf32>
  return
}

// -----

func.func @f(%s: vector<8x8xi32>, %v: !tile.view<f16>, %i: index) {
  // expected-error @below {{cannot round 'i32' to 'f16'}}
  tile.store %s to %v[%i, %i] : vector<8x8xi32> to !tile.view<f16>
  return
}

// -----

func.func @f(%v: !tile.view<i8>, %i: index) {
  // expected-error @below {{cannot multiply 'i8' by 'i8' into 'i8'}}
  tile.direct[%i] %v, %v to %v : !tile.view<i8>, !tile.view<i8> to !tile.view<i8>
  return
}

// -----

func.func @f(%p: memref<0x8xf32>, %v: !tile.view<f16>) {
  // expected-error @below {{expected dense parts, at least one}}
  tile.sum_parts %p to %v : memref<0x8xf32> to !tile.view<f16>
  return
}

// -----

func.func @f(%p: memref<2x8xf32, strided<[16, 1]>>, %v: !tile.view<f16>) {
  // expected-error @below {{expected dense parts, at least one}}
  tile.sum_parts %p to %v : memref<2x8xf32, strided<[16, 1]>> to !tile.view<f16>
  return
}

// -----

func.func @f(%p: memref<2x8xf32>, %v: !tile.view<f16>) {
  // expected-error @below {{expected a part's 8 elements to be whole matrices of 3x2}}
  tile.sum_parts %p to %v {transposed = array<i64: 3, 2>} : memref<2x8xf32> to !tile.view<f16>
  return
}

// -----

func.func @f(%p: memref<2x8xf32>, %v: !tile.view<i32>) {
  // expected-error @below {{cannot round 'f32' to 'i32'}}
  tile.sum_parts %p to %v : memref<2x8xf32> to !tile.view<i32>
  return
}

// -----

!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums) {
  // expected-error @below {{attribute 'stages' failed to satisfy constraint}}
  %r = tile.pipeline %i to %i stages 1 init(%zero : !sums) produce {
  ^bb0(%k: index, %a: !buffer, %b: !buffer):
    tile.copy %v[%i, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %k] to %b : !tile.view<f16> to !buffer
    tile.yield
  } consume {
  ^bb0(%a: !buffer, %b: !buffer, %sums: !sums):
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    tile.yield %next : !sums
  }
  return
}

// -----

!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums) {
  // expected-error @below {{expected 'produce' to take a column and two buffers}}
  %r = tile.pipeline %i to %i stages 2 init(%zero : !sums) produce {
  ^bb0(%k: index, %a: !buffer, %b: !buffer):
    tile.copy %v[%i, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %i] to %b : !tile.view<f16> to !buffer
    tile.yield
  } consume {
  ^bb0(%a: !buffer, %b: !buffer, %sums: !sums):
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    tile.yield %next : !sums
  }
  return
}

// -----

!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums) {
  // expected-error @below {{expected 'consume' to yield the tile.mma of its arguments}}
  %r = tile.pipeline %i to %i stages 2 init(%zero : !sums) produce {
  ^bb0(%k: index, %a: !buffer, %b: !buffer):
    tile.copy %v[%i, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %k] to %b : !tile.view<f16> to !buffer
    tile.yield
  } consume {
  ^bb0(%a: !buffer, %b: !buffer, %sums: !sums):
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    tile.yield %sums : !sums
  }
  return
}

// -----

!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums) {
  // expected-error @below {{expected the regions to agree on the buffers}}
  %r = tile.pipeline %i to %i stages 2 init(%zero : !sums) produce {
  ^bb0(%k: index, %a: !buffer, %b: memref<4x8xf16>):
    tile.copy %v[%i, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %k] to %b : !tile.view<f16> to memref<4x8xf16>
    tile.yield
  } consume {
  ^bb0(%a: !buffer, %b: !buffer, %sums: !sums):
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    tile.yield %next : !sums
  }
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %i: index) {
  // expected-error @below {{expected lists that fit a rank of 2}}
  %map = tile.tensor_map %p of f16 extents[%i, %i] strides[%i] steps [1, 1] box [64]
      swizzle 128 : !llvm.ptr<1> -> !llvm.ptr
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %i: index) {
  // expected-error @below {{expected lists that fit a rank of 2}}
  %map = tile.tensor_map %p of f16 extents[%i, %i] strides[%i] corners[%i][%i] steps [1, 1] box [64, 8]
      swizzle 128 : !llvm.ptr<1> -> !llvm.ptr
  return
}

// -----

func.func @f(%p: !llvm.ptr<1>, %i: index) {
  // expected-error @below {{unsupported element type 'f64'}}
  %map = tile.tensor_map %p of f64 extents[%i, %i] strides[%i] steps [1, 1] box [64, 8]
      swizzle 128 : !llvm.ptr<1> -> !llvm.ptr
  return
}

// RUN: nn-opt %s --tile-pipeline --split-input-file --verify-diagnostics

!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums) {
  %step = arith.constant 8 : index
  %a = tile.alloc : !buffer
  %b = tile.alloc : !buffer
  %r = scf.for %k = %i to %i step %step iter_args(%sums = %zero) -> !sums {
    tile.copy %v[%i, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %k] to %b : !tile.view<f16> to !buffer
    // expected-error @below {{expected to be in a kernel with a 'tile.schedule'}}
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    scf.yield %next : !sums
  }
  return
}

// -----

// The steps overlap.
!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums)
    attributes {tile.schedule = #tile.schedule<"gfx942", "mma=m,tile=8x8x8">} {
  %step = arith.constant 4 : index
  %a = tile.alloc : !buffer
  %b = tile.alloc : !buffer
  %r = scf.for %k = %i to %i step %step iter_args(%sums = %zero) -> !sums {
    tile.copy %v[%i, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %k] to %b : !tile.view<f16> to !buffer
    // expected-error @below {{expected to be in a loop that steps through gemmK}}
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    scf.yield %next : !sums
  }
  return
}

// -----

// The row moves with the column.
!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums)
    attributes {tile.schedule = #tile.schedule<"gfx942", "mma=m,tile=8x8x8">} {
  %step = arith.constant 8 : index
  %a = tile.alloc : !buffer
  %b = tile.alloc : !buffer
  %r = scf.for %k = %i to %i step %step iter_args(%sums = %zero) -> !sums {
    tile.copy %v[%k, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %k] to %b : !tile.view<f16> to !buffer
    // expected-error @below {{expected to be in a loop that steps through gemmK}}
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    scf.yield %next : !sums
  }
  return
}

// -----

// The loop has another effect.
!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums)
    attributes {tile.schedule = #tile.schedule<"gfx942", "mma=m,tile=8x8x8">} {
  %step = arith.constant 8 : index
  %a = tile.alloc : !buffer
  %b = tile.alloc : !buffer
  %r = scf.for %k = %i to %i step %step iter_args(%sums = %zero) -> !sums {
    tile.copy %v[%i, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %k] to %b : !tile.view<f16> to !buffer
    gpu.barrier
    // expected-error @below {{expected to be in a loop that steps through gemmK}}
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    scf.yield %next : !sums
  }
  return
}

// -----

// The product is dropped.
!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums)
    attributes {tile.schedule = #tile.schedule<"gfx942", "mma=m,tile=8x8x8">} {
  %step = arith.constant 8 : index
  %a = tile.alloc : !buffer
  %b = tile.alloc : !buffer
  %r = scf.for %k = %i to %i step %step iter_args(%sums = %zero) -> !sums {
    tile.copy %v[%i, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %k] to %b : !tile.view<f16> to !buffer
    // expected-error @below {{expected to be in a loop that steps through gemmK}}
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    scf.yield %sums : !sums
  }
  return
}

// -----

// A buffer outlives the loop.
!buffer = memref<8x8xf16>
!sums = vector<8x8xf32>
func.func @f(%v: !tile.view<f16>, %i: index, %zero: !sums)
    attributes {tile.schedule = #tile.schedule<"gfx942", "mma=m,tile=8x8x8">} {
  %step = arith.constant 8 : index
  %a = tile.alloc : !buffer
  %b = tile.alloc : !buffer
  %r = scf.for %k = %i to %i step %step iter_args(%sums = %zero) -> !sums {
    tile.copy %v[%i, %k] to %a : !tile.view<f16> to !buffer
    tile.copy %v[%i, %k] to %b : !tile.view<f16> to !buffer
    // expected-error @below {{expected to be in a loop that steps through gemmK}}
    %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
    scf.yield %next : !sums
  }
  %last = memref.load %a[%i, %i] : !buffer
  return
}

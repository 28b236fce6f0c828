// RUN: nn-opt %s --tile-gemms --verify-diagnostics

#a = affine_map<(m, n, k) -> (m, k)>
#b = affine_map<(m, n, k) -> (n, k)>
#c = affine_map<(m, n, k) -> (m, n)>
!t = memref<8x8xf32>

func.func @f(%a: !t, %c: !t) {
  // expected-error @below {{to have a schedule; run tile-schedule first}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by #a, %a by #b : !t, !t) outs(%c by #c : !t) {alignments = array<i64: 16, 16, 16>}
  // expected-error @below {{the schedule does not fit: mfma_16x16x16_f16 does not multiply f32 by f32}}
  tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
      ins(%a by #a, %a by #b : !t, !t) outs(%c by #c : !t) {alignments = array<i64: 16, 16, 16>,
      schedule = #tile.schedule<"gfx942", "mma=mfma_16x16x16_f16,tile=16x16x32">}
  return
}

func.func @grouped(%x: !t, %w: memref<8x4xf32>, %y: !t) {
  // expected-error @below {{has groups to merge; run tile-prepare-operands first}}
  tile.gemm [<"g", batch, 2>, <"m", gemmM, 8>, <"n", gemmN, 4>, <"k", gemmK, 4>]
      ins(%x by affine_map<(g, m, n, k) -> (m, g * 4 + k)>,
          %w by affine_map<(g, m, n, k) -> (g * 4 + n, k)> : !t, memref<8x4xf32>)
      outs(%y by affine_map<(g, m, n, k) -> (m, g * 4 + n)> : !t) {alignments = array<i64: 16, 16, 16>,
      schedule = #tile.schedule<"gfx942", "mma=mfma_16x16x4_f32,tile=16x16x16,groups=2,merge=1">}
  return
}

%a = memref.alloc() : !t
%c = memref.alloc() : !t
// expected-error @below {{expected to be in a function}}
tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 8>, <"k", gemmK, 8>]
    ins(%a by #a, %a by #b : !t, !t) outs(%c by #c : !t) {alignments = array<i64: 16, 16, 16>,
    schedule = #tile.schedule<"gfx942", "mma=mfma_16x16x4_f32,tile=16x16x16">}

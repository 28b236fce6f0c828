// DEFINE: %{given} = tile=32x32x32,mma=mfma_16x16x16_f16
// RUN: nn-opt %s --tile-schedule=target=gfx1100 | FileCheck %s --check-prefix=CHOSEN
// CHOSEN: schedule = #tile.schedule<"gfx1100", "mma=wmma_{{.*}}_f16,tile=

// A long reduction with a small result is split, unless that is forbidden.
// RUN: nn-opt %s --tile-schedule | FileCheck %s --check-prefix=SPLIT
// RUN: nn-opt %s --tile-schedule=single-kernel | FileCheck %s --check-prefix=WHOLE
// SPLIT: #tile.schedule<"gfx942", "{{.*}}splits=
// WHOLE: #tile.schedule<"gfx942",
// WHOLE-NOT: splits=

// Both strings are made canonical, and a second run changes nothing.
// RUN: nn-opt %s --tile-schedule="target=gfx90a:xnack-:sramecc+ schedule=%{given}" -o %t
// RUN: FileCheck %s --check-prefix=GIVEN < %t
// RUN: nn-opt %t --tile-schedule=target=gfx90a:sramecc+:xnack- | FileCheck %s --check-prefix=GIVEN
// GIVEN: #tile.schedule<"gfx90a:sramecc+:xnack-", "mma=mfma_16x16x16_f16,tile=32x32x32,waves=1x1,stages=2">

// RUN: not nn-opt %t --tile-schedule=target=gfx942 2> %t.errors
// RUN: not nn-opt %s --tile-schedule=target=gfx1 2>> %t.errors
// RUN: not nn-opt %s --tile-schedule=schedule=fast 2>> %t.errors
// RUN: not nn-opt %s --tile-schedule="target=sm_80 schedule=%{given}" 2>> %t.errors
// RUN: not nn-opt %s --tile-schedule="single-kernel schedule=%{given},splits=2" 2>> %t.errors
// RUN: sed 's/xf16/xf8E5M2/' %s | not nn-opt --tile-schedule=target=gfx906 2>> %t.errors
// RUN: sed 's/(m, k)/(m * 1000000000000, k)/' %s | not nn-opt --tile-schedule 2>> %t.errors
// RUN: sed -e 's/(., k)/(0, 0)/g' -e 's/gemm[MN], 32/&0000000/g' %s | not nn-opt --tile-schedule 2>> %t.errors
// RUN: FileCheck %s --check-prefix=REFUSED --implicit-check-not=error: < %t.errors
// REFUSED: error: 'tile.gemm' op has a schedule for gfx90a:sramecc+:xnack-, not for gfx942
// REFUSED: error: unknown target 'gfx1'
// REFUSED: error: 'tile.gemm' op expected 'field=value' in the schedule, but got 'fast'
// REFUSED: error: 'tile.gemm' op the schedule does not fit: sm_80 has no instruction 'mfma_16x16x16_f16'
// REFUSED: error: 'tile.gemm' op the schedule splits the reduction, which takes two kernels
// REFUSED: error: 'tile.gemm' op gfx906 cannot multiply fp8 (OCP); fp8 (OCP) runs on gfx950, {{.*}}; fp8 (FNUZ) runs on gfx942
// REFUSED: error: 'tile.gemm' op expected each tensor, with its padding, to span at most 2^52 bytes
// REFUSED: error: 'tile.gemm' op expected at most 2^52 results, and as many products in each

!operand = memref<32x1000000xf16>
func.func @f(%a: !operand, %b: !operand, %c: memref<32x32xf32>) {
  tile.gemm [<"m", gemmM, 32>, <"n", gemmN, 32>, <"k", gemmK, 1000000>]
      ins(%a by affine_map<(m, n, k) -> (m, k)>, %b by affine_map<(m, n, k) -> (n, k)> : !operand, !operand)
      outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<32x32xf32>) {alignments = array<i64: 16, 16, 16>}
  return
}

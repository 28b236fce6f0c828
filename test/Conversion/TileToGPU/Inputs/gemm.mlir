// One tile of a matrix product. The tests edit the schedule, or break one line.

#schedule = #tile.schedule<"gfx942", "mma=mfma_16x16x16_f16,tile=64x64x64,waves=2x2">
#rows = affine_map<(i, j) -> (i, j)>
!operand = memref<64x256xf16>
!result = memref<64x64xf16>
!buffer = memref<64x64xf16, #gpu.address_space<workgroup>>
!sums = vector<64x64xf32>

module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @gemm(%x: !operand, %w: !operand, %y: !result) kernel attributes {tile.schedule = #schedule} {
      %c0 = arith.constant 0 : index
      %end = arith.constant 256 : index
      %zero = arith.constant dense<0.0> : !sums
      // BEFORE
      %va = tile.view %x [<"m", gemmM, 64>, <"k", gemmK, 256>] #rows align 16 : !operand -> !tile.view<f16>
      %vb = tile.view %w [<"n", gemmN, 64>, <"k", gemmK, 256>] #rows align 16 : !operand -> !tile.view<f16>
      %vc = tile.view %y [<"m", gemmM, 64>, <"n", gemmN, 64>] #rows align 16 : !result -> !tile.view<f16>
      %r = tile.pipeline %c0 to %end stages 2 init(%zero : !sums) produce {
      ^bb0(%k: index, %a: !buffer, %b: !buffer):
        tile.copy %va[%c0, %k] to %a : !tile.view<f16> to !buffer
        tile.copy %vb[%c0, %k] to %b : !tile.view<f16> to !buffer
        tile.yield
      } consume {
      ^bb0(%a: !buffer, %b: !buffer, %sums: !sums):
        %next = tile.mma %a, %b, %sums : !buffer, !buffer, !sums
        tile.yield %next : !sums
      }
      tile.store %r to %vc[%c0, %c0] : !sums to !tile.view<f16>
      // AFTER
      gpu.return
    }
  }
  func.func @host(%x: !operand, %w: !operand, %y: !result) {
    %c1 = arith.constant 1 : index
    %threads = arith.constant 256 : index
    gpu.launch_func @kernels::@gemm blocks in (%c1, %c1, %c1) threads in (%threads, %c1, %c1) args(%x : !operand, %w : !operand, %y : !result)
    return
  }
}

//===- TileOps.td - The tile dialect's ops -----------------*- tablegen -*-===//

#ifndef NN_MLIR_DIALECT_TILE_IR_TILEOPS_TD
#define NN_MLIR_DIALECT_TILE_IR_TILEOPS_TD

include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nn-mlir/Dialect/Tile/IR/TileBase.td"

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Buffer : ConfinedType<StaticShapeMemRefOf<[AnyType]>, [HasAnyRankOfPred<[2]>],
    "static 2-D memref", "::mlir::MemRefType">;
def Tile_Sums : FixedVectorOfRankAndType<[2], [F32, I32]>;
def Tile_Pointer : Type<CPred<"::llvm::isa<::mlir::LLVM::LLVMPointerType>($_self)">,
    "LLVM pointer">;

def Tile_GemmOp : Tile_Op<"gemm", [AttrSizedOperandSegments]> {
  let summary = "A matrix product over views";
  let description = [{
    `C[batch, gemmM, gemmN] = sum over gemmK of A[batch, gemmM, gemmK] * B[batch, gemmN, gemmK]`

    Each map takes the axes to the indices of one memref, and is linear. No two
    points may map to the same element of C; the verifier finds the plain cases.
    `extents` has a value for each
    dynamic axis, and `alignments` gives what the address of each memref's
    first element is a multiple of. `kernels` may name the `gpu.module` that its
    kernels are to join. A and B have one kind of type, but B may be f16 where A
    is OCP fp8, as `pack=2` leaves them. A one-dimensional convolution with padding:

    ```mlir
    func.func @example(%x: memref<100x16xf16>, %w: memref<32x3x16xf16>, %y: memref<100x32xf16>) {
      tile.gemm [<"q", gemmM, 100>, <"k", gemmN, 32>, <"s", gemmK, 3>, <"c", gemmK, 16>]
          ins(%x by affine_map<(q, k, s, c) -> (q + s - 1, c)>,
              %w by affine_map<(q, k, s, c) -> (k, s, c)> : memref<100x16xf16>, memref<32x3x16xf16>)
          outs(%y by affine_map<(q, k, s, c) -> (q, k)> : memref<100x32xf16>)
          {alignments = array<i64: 16, 16, 16>}
      return
    }
    ```

    An epilogue, as on `nn.conv2d`, turns each sum into what is stored. Its
    tensors have maps and alignments too, and like C do not depend on gemmK.

    ```mlir
    func.func @fused(%a: memref<8x16xf32>, %b: memref<4x16xf32>, %c: memref<8x4xf32>, %bias: memref<4xf32>) {
      tile.gemm [<"m", gemmM, 8>, <"n", gemmN, 4>, <"k", gemmK, 16>]
          ins(%a by affine_map<(m, n, k) -> (m, k)>,
              %b by affine_map<(m, n, k) -> (n, k)> : memref<8x16xf32>, memref<4x16xf32>)
          outs(%c by affine_map<(m, n, k) -> (m, n)> : memref<8x4xf32>)
          {alignments = array<i64: 16, 16, 16, 16>}
          epilogue(%bias by affine_map<(m, n, k) -> (n)> : memref<4xf32>) {
      ^bb0(%sum: f32, %element: f32):
        %result = arith.addf %sum, %element : f32
        tile.yield %result : f32
      }
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<AnyMemRef, "", [MemRead]>:$a,
    Arg<AnyMemRef, "", [MemRead]>:$b,
    Arg<AnyMemRef, "", [MemWrite]>:$c,
    Variadic<Index>:$extents,
    Arg<Variadic<AnyMemRef>, "", [MemRead]>:$epilogue_tensors,
    Tile_AxesAttr:$axes,
    AffineMapAttr:$a_map,
    AffineMapAttr:$b_map,
    AffineMapAttr:$c_map,
    DenseI64ArrayAttr:$alignments,
    UnitAttr:$tf32,
    OptionalAttr<Tile_ScheduleAttr>:$schedule,
    OptionalAttr<FlatSymbolRefAttr>:$kernels,
    OptionalAttr<AffineMapArrayAttr>:$epilogue_maps);
  let regions = (region VariadicRegion<SizedRegion<1>>:$epilogue);
  let assemblyFormat = [{
    $axes (`extents` `(` $extents^ `)`)?
    `ins` `(` $a `by` $a_map `,` $b `by` $b_map `:` type($a) `,` type($b) `)`
    `outs` `(` $c `by` $c_map `:` type($c) `)` attr-dict
    `` custom<Epilogue>($epilogue_tensors, type($epilogue_tensors), $epilogue, $epilogue_maps)
  }];
  // With no epilogue.
  let builders = [OpBuilder<(ins
      "::mlir::Value":$a, "::mlir::Value":$b, "::mlir::Value":$c, "::mlir::ValueRange":$extents,
      "AxesAttr":$axes, "::mlir::AffineMap":$aMap, "::mlir::AffineMap":$bMap,
      "::mlir::AffineMap":$cMap, "::llvm::ArrayRef<int64_t>":$alignments, "bool":$tf32,
      "ScheduleAttr":$schedule, "::mlir::FlatSymbolRefAttr":$kernels), [{
    build($_builder, $_state, a, b, c, extents, ::mlir::ValueRange(), axes, aMap, bMap, cMap,
          alignments, tf32, schedule, kernels, ::mlir::ArrayAttr(), 0);
  }]>];
  let hasVerifier = 1;
}

def Tile_ViewOp : Tile_Op<"view", [Pure, AttrSizedOperandSegments]> {
  let summary = "One batch of a memref, seen as a matrix";
  let description = [{
    `batch` has a coordinate for each batch axis, `extents` a value for each
    dynamic axis, and `ranges` a start and a count for each clipped axis.

    ```mlir
    func.func @example(%x: memref<4x100x16xf16>, %g: index) {
      %a = tile.view %x [<"g", batch, 4>, <"q", gemmM, 100>, <"s", gemmK, 3>, <"c", gemmK, 16>]
          affine_map<(g, q, s, c) -> (g, q + s - 1, c)> batch(%g) align 16
          : memref<4x100x16xf16> -> !tile.view<f16>
      return
    }
    ```
  }];
  let arguments = (ins
    AnyMemRef:$source,
    Variadic<Index>:$batch,
    Variadic<Index>:$extents,
    Variadic<Index>:$ranges,
    Tile_AxesAttr:$axes,
    AffineMapAttr:$map,
    I64Attr:$alignment);
  let results = (outs Tile_ViewType:$result);
  let assemblyFormat = [{
    $source $axes $map (`batch` `(` $batch^ `)`)? (`extents` `(` $extents^ `)`)?
    (`ranges` `(` $ranges^ `)`)? `align` $alignment attr-dict
    `:` type($source) `->` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_AllocOp : Tile_Op<"alloc"> {
  let summary = "A tile in shared memory";
  let description = [{
    Rows by gemmK. How the elements lie there is left to distribution.

    ```mlir
    func.func @example() {
      %tile = tile.alloc : memref<128x64xf16, #gpu.address_space<workgroup>>
      return
    }
    ```
  }];
  let results = (outs Res<Tile_Buffer, "", [MemAlloc<DefaultResource>]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Tile_CopyOp : Tile_Op<"copy"> {
  let summary = "Copies a tile of an operand to shared memory";
  let description = [{
    `buffer[i, j] = view[row + i, column + j]`, or 0 where that is out of
    bounds. Columns run along gemmK. The tile starts at a multiple of its size.
    Where the schedule's `strip` does not divide a line, the line has as many
    more columns of zeros as make it do so, in both operands alike.

    ```mlir
    func.func @example(%a: !tile.view<f16>, %m: index, %k: index, %tile: memref<128x64xf16, 3>) {
      tile.copy %a[%m, %k] to %tile : !tile.view<f16> to memref<128x64xf16, 3>
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<Tile_ViewType, "", [MemRead]>:$view, Index:$row, Index:$column,
    Arg<Tile_Buffer, "", [MemWrite]>:$buffer);
  let assemblyFormat = [{
    $view `[` $row `,` $column `]` `to` $buffer attr-dict
    `:` qualified(type($view)) `to` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_MmaOp : Tile_Op<"mma", [AllTypesMatch<["sums", "result"]>]> {
  let summary = "Multiplies two tiles and adds to the sums";
  let description = [{
    `result[m, n] = sums[m, n] + sum over k of a[m, k] * b[n, k]`

    ```mlir
    func.func @example(%a: memref<128x64xf16, 3>, %b: memref<32x64xf16, 3>, %sums: vector<128x32xf32>) {
      %next = tile.mma %a, %b, %sums : memref<128x64xf16, 3>, memref<32x64xf16, 3>, vector<128x32xf32>
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<Tile_Buffer, "", [MemRead]>:$a, Arg<Tile_Buffer, "", [MemRead]>:$b, Tile_Sums:$sums);
  let results = (outs Tile_Sums:$result);
  let assemblyFormat = "$a `,` $b `,` $sums attr-dict `:` type($a) `,` type($b) `,` type($sums)";
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store"> {
  let summary = "Rounds a tile of sums and writes it";
  let description = [{
    `view[row + m, column + n] = sums[m, n]`, unless that is out of bounds. The
    tile starts at a multiple of its size. An epilogue, as on `tile.gemm`, gets
    the elements of its own views at the same place; they have the result's axes.

    With `fill`, each result is the first element of a box that has those extents
    in the dimensions of the view's memref. The rest of the box is written as
    sums of 0 are, where it is in bounds. An epilogue then has no views.

    ```mlir
    func.func @example(%sums: vector<128x32xf32>, %c: !tile.view<f16>, %m: index, %n: index) {
      tile.store %sums to %c[%m, %n] : vector<128x32xf32> to !tile.view<f16>
      return
    }
    ```
  }];
  let arguments = (ins
    Tile_Sums:$sums, Arg<Tile_ViewType, "", [MemWrite]>:$view, Index:$row, Index:$column,
    Arg<Variadic<Tile_ViewType>, "", [MemRead]>:$epilogue_views,
    OptionalAttr<ConfinedAttr<DenseI64ArrayAttr,
        [DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>>:$fill);
  let regions = (region VariadicRegion<SizedRegion<1>>:$epilogue);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$sums, "::mlir::Value":$view, "::mlir::Value":$row,
                   "::mlir::Value":$column, "::mlir::ValueRange":$epilogueViews,
                   "unsigned":$epilogueCount), [{
      build($_builder, $_state, sums, view, row, column, epilogueViews,
            /*fill=*/nullptr, epilogueCount);
    }]>
  ];
  let assemblyFormat = [{
    $sums `to` $view `[` $row `,` $column `]` attr-dict
    `:` type($sums) `to` qualified(type($view))
    `` custom<Epilogue>($epilogue_views, type($epilogue_views), $epilogue)
  }];
  let hasVerifier = 1;
}

def Tile_PipelineOp : Tile_Op<"pipeline", [RecursiveMemoryEffects, SingleBlock,
    AllTypesMatch<["init", "result"]>]> {
  let summary = "A reduction loop whose copies run ahead of its products";
  let description = [{
    Computes what this loop does:

        for k = begin to end step every * (the buffers' columns):
          produce(k, a, b)
          sums = consume(a, b, sums)

    `every` is 1 unless the parts of a split reduction take its steps in turn.
    The op owns `stages` pairs of buffers, so `produce` may run up to that many
    steps ahead. `produce` holds the two copies and `consume` the product.
    Distribution picks the mechanism: register prefetch, `cp.async` groups, or
    a ring of mbarriers between specialised warps.

    ```mlir
    !buffer = memref<64x32xf16, #gpu.address_space<workgroup>>
    func.func @example(%x: !tile.view<f16>, %w: !tile.view<f16>, %m: index, %n: index,
                       %begin: index, %end: index, %zero: vector<64x64xf32>) {
      %sums = tile.pipeline %begin to %end stages 2 init(%zero : vector<64x64xf32>) produce {
      ^bb0(%k: index, %a: !buffer, %b: !buffer):
        tile.copy %x[%m, %k] to %a : !tile.view<f16> to !buffer
        tile.copy %w[%n, %k] to %b : !tile.view<f16> to !buffer
        tile.yield
      } consume {
      ^bb0(%a: !buffer, %b: !buffer, %partial: vector<64x64xf32>):
        %next = tile.mma %a, %b, %partial : !buffer, !buffer, vector<64x64xf32>
        tile.yield %next : vector<64x64xf32>
      }
      return
    }
    ```
  }];
  let arguments = (ins Index:$begin, Index:$end, Tile_Sums:$init,
    ConfinedAttr<I64Attr, [IntMinValue<2>]>:$stages,
    DefaultValuedAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$every);
  let results = (outs Tile_Sums:$result);
  let regions = (region SizedRegion<1>:$produce, SizedRegion<1>:$consume);
  let assemblyFormat = [{
    $begin `to` $end (`every` $every^)? `stages` $stages
    `init` `(` $init `:` type($init) `)`
    `produce` $produce `consume` $consume attr-dict
  }];
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The copy of A (0) or of B (1).
    CopyOp getCopy(unsigned operand);
  }];
}

def Tile_YieldOp : Tile_Op<"yield", [Pure, Terminator,
    ParentOneOf<["PipelineOp", "GemmOp", "StoreOp", "DirectOp", "SumPartsOp"]>]> {
  let summary = "Ends a region of `tile.pipeline`, or an epilogue";
  let arguments = (ins Optional<AnyType>:$sums);
  let assemblyFormat = "attr-dict ($sums^ `:` type($sums))?";
}

def Tile_DirectOp : Tile_Op<"direct"> {
  let summary = "One workgroup's share of a GEMM, computed with no tiles";
  let description = [{
    For products such as a depthwise convolution, whose tiles would share next
    to nothing. The three views have all the axes, with the batch as gemmM. Each
    thread, or each set of the schedule's `sharers`, computes one block of the
    result, and `workgroup` numbers the blocks in hand. If the schedule also
    names an instruction, a block is a tile that the whole workgroup multiplies
    by band or diagonal matrices, and `workgroup` picks its channels and its
    share of the pixels. Under a split reduction, C has the part as one more
    axis. With `masked`, a term whose B is out of bounds is left out, even if
    its A is not finite. An epilogue is as on `tile.store`.

    ```mlir
    func.func @example(%x: !tile.view<f16>, %w: !tile.view<f16>, %y: !tile.view<f16>, %id: index) {
      tile.direct[%id] %x, %w to %y : !tile.view<f16>, !tile.view<f16> to !tile.view<f16>
      return
    }
    ```
  }];
  let arguments = (ins
    Index:$workgroup,
    Arg<Tile_ViewType, "", [MemRead]>:$a,
    Arg<Tile_ViewType, "", [MemRead]>:$b,
    Arg<Tile_ViewType, "", [MemWrite]>:$c,
    Arg<Variadic<Tile_ViewType>, "", [MemRead]>:$epilogue_views,
    UnitAttr:$masked);
  let regions = (region VariadicRegion<SizedRegion<1>>:$epilogue);
  let assemblyFormat = [{
    `` `[` $workgroup `]` $a `,` $b `to` $c attr-dict
    `:` qualified(type($a)) `,` qualified(type($b)) `to` qualified(type($c))
    `` custom<Epilogue>($epilogue_views, type($epilogue_views), $epilogue)
  }];
  let hasVerifier = 1;
}

def Tile_SumPartsOp : Tile_Op<"sum_parts"> {
  let summary = "Adds up the parts of a split reduction";
  let description = [{
    `view[i] = sum over p of parts[p, i]`, in an order that is the same on every
    run. `i` flattens the dimensions of `parts` after the first, and the view's
    axes, which are all gemmN. The whole grid shares the work. An epilogue is as
    on `tile.store`.

    With `transposed = array<i64: rows, columns>`, each part is a sequence of
    such matrices, and `i` counts the elements of each by columns.

    ```mlir
    func.func @example(%parts: memref<8x64x16xf32>, %dw: !tile.view<f16>) {
      tile.sum_parts %parts to %dw : memref<8x64x16xf32> to !tile.view<f16>
      return
    }
    ```
  }];
  let arguments = (ins
    Arg<StaticShapeMemRefOf<[F32, I32]>, "", [MemRead]>:$parts,
    Arg<Tile_ViewType, "", [MemWrite]>:$view,
    Arg<Variadic<Tile_ViewType>, "", [MemRead]>:$epilogue_views,
    OptionalAttr<ConfinedAttr<DenseI64ArrayAttr,
        [DenseArrayCount<2>, DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>>:$transposed);
  let regions = (region VariadicRegion<SizedRegion<1>>:$epilogue);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$parts, "::mlir::Value":$view,
                   "::mlir::ValueRange":$epilogueViews, "unsigned":$epilogues), [{
      build($_builder, $_state, parts, view, epilogueViews, nullptr, epilogues);
    }]>
  ];
  let assemblyFormat = [{
    $parts `to` $view attr-dict `:` type($parts) `to` qualified(type($view))
    `` custom<Epilogue>($epilogue_views, type($epilogue_views), $epilogue)
  }];
  let hasVerifier = 1;
}

def Tile_ComputeUnitsOp : Tile_Op<"compute_units", [Pure]> {
  let summary = "The number of compute units of the device, in host code";
  let description = [{
    Sizes a persistent grid.

    ```mlir
    func.func @example() {
      %units = tile.compute_units
      return
    }
    ```
  }];
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_StepsOp : Tile_Op<"steps", [NoTerminator, SingleBlock, RecursiveMemoryEffects]> {
  let summary = "Launches a kernel once per step, in host code";
  let description = [{
    Runs its body, which is one launch, for ranges of steps that together cover
    0 to `count` in order. The arguments are a range's first step and its end.

    A range has one step. With `cooperative` it may instead have them all, if
    the device guarantees that the kernel's workgroups are resident together;
    they may then wait for each other between steps.

    ```mlir
    func.func @example(%count: index) {
      tile.steps %count cooperative {
      ^bb0(%first: i32, %end: i32):
      }
      return
    }
    ```
  }];
  let arguments = (ins Index:$count, UnitAttr:$cooperative);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$count (`cooperative` $cooperative^)? $region attr-dict";
  let hasVerifier = 1;
}

def Tile_AddressOp : Tile_Op<"address", [Pure]> {
  let summary = "The address of a memref's first element, in host code";
  let description = [{
    Also records what the kernel assumes of the address, and whether it writes
    there, for the invoker to check.

    ```mlir
    func.func @example(%y: memref<8x64xf16>) {
      %address = tile.address %y align 16 written : memref<8x64xf16> -> !llvm.ptr<1>
      return
    }
    ```
  }];
  let arguments = (ins AnyMemRef:$source, I64Attr:$alignment, UnitAttr:$written);
  let results = (outs Tile_Pointer:$result);
  let assemblyFormat = [{
    $source `align` $alignment (`written` $written^)? attr-dict
    `:` type($source) `->` type($result)
  }];
}

def Tile_TensorMapOp : Tile_Op<"tensor_map", [Pure, AttrSizedOperandSegments]> {
  let summary = "A TMA descriptor, in host code";
  let description = [{
    The kernel takes the descriptor by value. Lists start at the contiguous
    dimension, which has no stride; strides are in bytes. With corners, the
    descriptor is for im2col mode, and `box` gives channels and pixels.

    ```mlir
    func.func @example(%address: !llvm.ptr<1>, %c64: index, %c128: index) {
      %map = tile.tensor_map %address of f16 extents[%c64, %c128] strides[%c128]
          steps [1, 1] box [64, 128] swizzle 128 : !llvm.ptr<1> -> !llvm.ptr
      return
    }
    ```
  }];
  let arguments = (ins
    Tile_Pointer:$address,
    Variadic<Index>:$extents,
    Variadic<Index>:$strides,
    Variadic<Index>:$lower,
    Variadic<Index>:$upper,
    TypeAttr:$element_type,
    DenseI32ArrayAttr:$steps,
    DenseI32ArrayAttr:$box,
    I32Attr:$swizzle);
  let results = (outs Tile_Pointer:$result);
  let assemblyFormat = [{
    $address `of` $element_type `extents` `` `[` $extents `]` `strides` `` `[` $strides `]`
    (`corners` `` `[` $lower^ `]` `` `[` $upper `]`)? `steps` $steps `box` $box
    `swizzle` $swizzle attr-dict `:` type($address) `->` type($result)
  }];
  let hasVerifier = 1;
}

#endif // NN_MLIR_DIALECT_TILE_IR_TILEOPS_TD

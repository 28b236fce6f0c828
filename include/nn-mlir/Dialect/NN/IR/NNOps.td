//===- NNOps.td - The nn dialect ---------------------------*- tablegen -*-===//

#ifndef NN_MLIR_DIALECT_NN_IR_NNOPS_TD
#define NN_MLIR_DIALECT_NN_IR_NNOPS_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "nn-mlir/Dialect/NN/IR/NNInterfaces.td"

def NN_Dialect : Dialect {
  let name = "nn";
  let cppNamespace = "::nnmlir::nn";
  let summary = "Neural-network operators on strided memrefs";
  let description = [{
    Each op says what to compute, and nothing of how. Ops take their
    destination as an operand and write every element of it, so a result never
    depends on what its buffer held. A destination must not overlap an input.

    This is the only level that knows NCHW from NHWC. The layout attributes
    name a memref's dimensions; lower levels see indices and strides alone. An
    op per layout was rejected because the orders multiply, and a fixed order
    with permuted strides because it makes the common types unreadable.
  }];
}

class NN_ConvOp<string mnemonic, string direction, dag tensors, string first,
                string second, string result>
    : Op<NN_Dialect, mnemonic, [ConvOpInterface]> {
  let arguments = !con(tensors, (ins
    StrAttr:$input_layout,
    StrAttr:$filter_layout,
    StrAttr:$output_layout,
    OptionalAttr<DenseI64ArrayAttr>:$strides,
    OptionalAttr<DenseI64ArrayAttr>:$dilations,
    OptionalAttr<DenseI64ArrayAttr>:$pad_start,
    OptionalAttr<DenseI64ArrayAttr>:$pad_end,
    OptionalAttr<I64Attr>:$groups,
    UnitAttr:$tf32,
    OptionalAttr<DenseI64ArrayAttr>:$alignments,
    OptionalAttr<DenseI64ArrayAttr>:$typical_input_shape));
  let assemblyFormat = "`ins` `(` $" # first # " $" # first # "_layout `,` $"
    # second # " $" # second # "_layout `:` type($" # first # ") `,` type($"
    # second # ") `)` `outs` `(` $" # result # " $" # result
    # "_layout `:` type($" # result # ") `)` attr-dict";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    ::nnmlir::Result<::nnmlir::ConvProblem> getProblem();
    static ::nnmlir::Direction getDirection() {
      return ::nnmlir::Direction::}] # direction # [{;
    }
  }];
}

def NN_Conv2DOp : NN_ConvOp<"conv2d", "Forward", (ins
    Arg<AnyMemRef, "x", [MemRead]>:$input,
    Arg<AnyMemRef, "w", [MemRead]>:$filter,
    Arg<AnyMemRef, "y", [MemWrite]>:$output), "input", "filter", "output"> {
  let summary = "Convolution";
  let description = [{
    A cross-correlation with zeros outside the image, for each group g:

        y[n,g,k,p,q] = sum over c, r, s of x[n,g,c,h,w] * w[g,k,c,r,s]
        h = p * strides[0] + r * dilations[0] - pad_start[0]     (w likewise)
        P = (H + pad_start[0] + pad_end[0] - (R - 1) * dilations[0] - 1)
            floordiv strides[0] + 1

    The string after each operand names its dimensions in order, with one
    letter each: `nchw` for the input, `kcrs` for the filter and `nkpq` for the
    output, in any order. The letters `d`, `t` and `z` add a third spatial axis,
    which comes first in the lists. A `g` gives the groups a dimension of their
    own; without one, they are consecutive ranges of the input's `c` and of the
    filter's and output's `k`.

    | Attribute | Default | Meaning |
    | --- | --- | --- |
    | `strides`, `dilations` | 1 | Per spatial axis |
    | `pad_start` | 0 | Per spatial axis |
    | `pad_end` | `pad_start` | Per spatial axis |
    | `groups` | 1 | Must divide both channel counts |
    | `tf32` | absent | f32 operands may be cut to 10 fraction bits |
    | `alignments` | 16 | In bytes, of the base addresses of the input, filter and output |
    | `typical_input_shape` | a batch of 32, and outputs of 32 | The extents for which to schedule when some are `?` |

    Operands are f32, f16 or bf16, with a result of the same type or of f32.
    This op also takes i8 with an i32 result, and 8-bit floats with an f32
    result. Sums are f32 or i32, and are rounded once. Memrefs may have any
    static strides; the batch and image extents of dense ones may be `?`.

    ```mlir
    func.func @example(%x: memref<1x28x28x64xf16>, %w: memref<32x3x3x64xf16>,
                       %y: memref<1x14x14x32xf16>) {
      nn.conv2d ins(%x "nhwc", %w "krsc" : memref<1x28x28x64xf16>, memref<32x3x3x64xf16>)
                outs(%y "npqk" : memref<1x14x14x32xf16>)
                {strides = array<i64: 2, 2>, pad_start = array<i64: 1, 1>}
      return
    }
    ```
  }];
}

def NN_Conv2DBackwardDataOp : NN_ConvOp<"conv2d_backward_data", "BackwardData", (ins
    Arg<AnyMemRef, "dx", [MemWrite]>:$input,
    Arg<AnyMemRef, "w", [MemRead]>:$filter,
    Arg<AnyMemRef, "dy", [MemRead]>:$output), "output", "filter", "input"> {
  let summary = "Gradient of a convolution with respect to its input";
  let description = [{
    With the attributes and the relation between h, p and r of `nn.conv2d`:

        dx[n,g,c,h,w] = sum over k and all (p, r), (q, s) that give (h, w)
                        of dy[n,g,k,p,q] * w[g,k,c,r,s]

    A position that no window touches gets 0. This is also the forward pass of
    a transposed convolution.

    ```mlir
    func.func @example(%dx: memref<2x3x9x9xf32>, %w: memref<8x3x3x3xf32>,
                       %dy: memref<2x8x4x4xf32>) {
      nn.conv2d_backward_data
          ins(%dy "nkpq", %w "kcrs" : memref<2x8x4x4xf32>, memref<8x3x3x3xf32>)
          outs(%dx "nchw" : memref<2x3x9x9xf32>) {strides = array<i64: 2, 2>}
      return
    }
    ```
  }];
}

def NN_Conv2DBackwardWeightOp : NN_ConvOp<"conv2d_backward_weight", "BackwardWeight", (ins
    Arg<AnyMemRef, "x", [MemRead]>:$input,
    Arg<AnyMemRef, "dw", [MemWrite]>:$filter,
    Arg<AnyMemRef, "dy", [MemRead]>:$output), "input", "output", "filter"> {
  let summary = "Gradient of a convolution with respect to its filter";
  let description = [{
    With the attributes and the relation between h, p and r of `nn.conv2d`:

        dw[g,k,c,r,s] = sum over n, p, q of dy[n,g,k,p,q] * x[n,g,c,h,w]

    ```mlir
    func.func @example(%x: memref<?x8x9x9xbf16>, %dw: memref<8x4x3x3xbf16>,
                       %dy: memref<?x8x7x7xbf16>) {
      nn.conv2d_backward_weight
          ins(%x "nchw", %dy "nkpq" : memref<?x8x9x9xbf16>, memref<?x8x7x7xbf16>)
          outs(%dw "kcrs" : memref<8x4x3x3xbf16>) {groups = 2}
      return
    }
    ```
  }];
}

#endif // NN_MLIR_DIALECT_NN_IR_NNOPS_TD

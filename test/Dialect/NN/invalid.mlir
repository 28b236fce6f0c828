// RUN: nn-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected 'strides' to have 2 values, but got 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {strides = array<i64: 1>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected 'dilations' to have 2 values, but got 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {dilations = array<i64: 1>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected 'pad_start' to have 2 values, but got 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {pad_start = array<i64: 1>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected 'pad_end' to have 2 values, but got 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {pad_end = array<i64: 1>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected 'alignments' to have 3 values, but got 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {alignments = array<i64: 1>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected 'typical_input_shape' to have 4 values, but got 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {typical_input_shape = array<i64: 1>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{has no attribute 'dilation'}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {dilation = array<i64: 2, 2>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the destination not to be an input}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%x "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf64>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{unsupported element type f64}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf64>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32, 3>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{to have no memory space}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32, 3>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32, strided<[?, 16, 4, 1]>>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{to be dense, or to have static extents and strides, none negative}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32, strided<[?, 16, 4, 1]>>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32, strided<[32, 16, 4, -1], offset: 3>>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{to be dense, or to have static extents and strides, none negative}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32, strided<[32, 16, 4, -1], offset: 3>>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<?x2x4x4xf32, strided<[32, 16, 4, 1]>>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{to be dense, or to have static extents and strides, none negative}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<?x2x4x4xf32, strided<[32, 16, 4, 1]>>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the filter layout 'kcyx' to be an order of the letters 'kcrs'}}
  nn.conv2d ins(%x "nchw", %w "kcyx" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x1x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the filter layout 'kcrs' to be an order of the letters 'kctrs'}}
  nn.conv2d ins(%x "ncdhw", %w "kcrs" : memref<1x2x1x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<2x4x4xf32>) {
  // expected-error @below {{expected the output to have rank 4, as its layout does, but got 3}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x?x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the input's 'c' to be static}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x?x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x?x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the filter's 'r' to be static}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x?x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x4294967296x4294967296x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected at most 1099511627776 channels}}
  nn.conv2d ins(%x "ngchw", %w "kcrs" : memref<1x4294967296x4294967296x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the output to have the shape 1x2x2x2, but got 1x2x4x4}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {strides = array<i64: 2, 2>}
  return
}

// -----

func.func @f(%x: memref<?x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the output to have the shape ?x2x4x4, but got 1x2x4x4}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<?x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the filter to have the shape 2x1x1x1, but got 2x2x1x1}}
  nn.conv2d_backward_weight ins(%x "nchw", %y "nkpq" : memref<1x2x4x4xf32>, memref<1x2x4x4xf32>)
      outs(%w "kcrs" : memref<2x2x1x1xf32>) {groups = 2}
  return
}

// -----

func.func @f(%x: memref<0x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected batch (0) to be at least 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<0x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<?x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected batch (-5) to be at least 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<?x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {typical_input_shape = array<i64: -5, 2, 4, 4>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected groups (0) to be at least 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {groups = 0}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected input channels (2) to be a multiple of groups (3)}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {groups = 3}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected width stride (0) to be at least 1}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {strides = array<i64: 1, 0>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected height padding (-1) to be at least 0}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {pad_start = array<i64: -1, 0>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected height dilation (9223372036854775807) to be at most 2^40}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {dilations = array<i64: 9223372036854775807, 1>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x5x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the filter height (5, with dilation 1) to fit in the padded input height (4)}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x5x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x2000000x2000000xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected batch times input image to be at most 2^40}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x2000000x2000000xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the alignment of filter (2 bytes) to be a power of two, and at least 4}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {alignments = array<i64: 4, 2, 4>}
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32, strided<[32, 16, 4, 1], offset: -1>>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected the offset of input (-1) to be at least 0}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32, strided<[32, 16, 4, 1], offset: -1>>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32, strided<[32, 9223372036854775807, 4, 1]>>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected input to span at most 2^44 bytes}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf32, strided<[32, 9223372036854775807, 4, 1]>>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf32, strided<[32, 16, 3, 1]>>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{the strides of the result input overlap}}
  nn.conv2d_backward_data ins(%y "nkpq", %w "kcrs" : memref<1x2x4x4xf32>, memref<2x2x1x1xf32>)
      outs(%x "nchw" : memref<1x2x4x4xf32, strided<[32, 16, 3, 1]>>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf16>, %w: memref<2x2x1x1xf32>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{unsupported types f16 x f32 -> f32}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf16>, memref<2x2x1x1xf32>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xi32>, %w: memref<2x2x1x1xi8>, %y: memref<1x2x4x4xi8>) {
  // expected-error @below {{i8 is for the forward direction only}}
  nn.conv2d_backward_data ins(%y "nkpq", %w "kcrs" : memref<1x2x4x4xi8>, memref<2x2x1x1xi8>)
      outs(%x "nchw" : memref<1x2x4x4xi32>)
  return
}

// -----

func.func @f(%x: memref<1x2x4x4xf16>, %w: memref<2x2x1x1xf16>, %y: memref<1x2x4x4xf32>) {
  // expected-error @below {{expected f32 operands for tf32, but they are f16}}
  nn.conv2d ins(%x "nchw", %w "kcrs" : memref<1x2x4x4xf16>, memref<2x2x1x1xf16>)
      outs(%y "nkpq" : memref<1x2x4x4xf32>) {tf32}
  return
}

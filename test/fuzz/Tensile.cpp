//===- Tensile.cpp - Fuzzes Tensile identifiers and their sizes -----------===//

#include "nn-mlir/Problem/Tensile.h"
#include "Fuzz.h"

using namespace nnmlir;

std::vector<std::string> fuzz::seeds() {
  std::string sizes = " --sizes 12,9,2,3,3,2,2,1,2,1,1,0 -n 2 -c 4 -k 6";
  return {
      "ConvolutionForward_NCHW_KCYX_NCHW_spatialDims:2_indices:W.H.K.N.Y.X.C" +
          sizes + " --type f32",
      "ConvolutionBackwardData_NHWC_CKYX_CNHW" + sizes + " --type f16",
      "ConvolutionBackwardWeights_NHWC_CNHW_CYXK" + sizes,
      "ConvolutionForward_NCHW_KCYX_NCHW_filter:3x2_stride:2x3_dilation:1x2_"
      "padStart:1x2_"
      "padEnd:0x1_groups:2" +
          sizes,
      ("ConvolutionForward_NCDHW_KCZYX_NCDHW_spatialDims:3 --sizes "
       "5,6,7,1,2,3,1,1,2,1,2,1,0,1,1,0,0,1 -n 1 -c 2 -k 2")};
}

bool fuzz::check(std::string_view input) {
  Result<ConvRequest> request = parseTensileLine(input);
  if (!accepted(request))
    return false;
  checkProblem(request->problem);
  return true;
}

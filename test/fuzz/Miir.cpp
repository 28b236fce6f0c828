//===- Miir.cpp - Fuzzes Miir option strings ------------------------------===//

#include "Fuzz.h"
#include "nn-mlir/Problem/MiirOptions.h"

using namespace nnmlir;

std::vector<std::string> fuzz::seeds() {
  std::string common =
      " --x2 1 --operation conv2d --kernel_id 0 --num_cu 110 --arch "
      "amdgcn-amd-amdhsa:gfx90a:sramecc+:xnack- --groupsize 2 --fil_layout "
      "GNHWC --fil_type fp16 --in_layout NHWGC --out_layout NGCHW --in_type "
      "fp16 --out_type fp16 --batchsize 5 --in_channels 6 --out_channels 8 "
      "--in_h 14 --in_w 17 --out_h 7 --out_w 11 --fil_h 3 --fil_w 7 "
      "--dilation_h 1 --dilation_w 2 --conv_stride_h 2 --conv_stride_w 1 "
      "--padding_h 1 --padding_w 3 --kernel_name igemm0 ";
  return {common, common + "--operation conv2d_bwd_data --perf_config 1,2",
          common + "--operation conv2d_bwd_weight --kernel_id 1 --new_key 3",
          common + "--in_type i8 --fil_type i8 --out_type i32 --arch gfx1100"};
}

bool fuzz::check(std::string_view input) {
  Result<MiirOptions> options = parseMiirOptions(input);
  if (!accepted(options))
    return false;
  checkProblem(options->request.problem);
  return true;
}

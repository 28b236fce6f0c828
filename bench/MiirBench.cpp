//===- MiirBench.cpp - What a host's questions to Miir cost ---------------===//
//
// Asks each question as MIOpen does, on a fresh handle, and prints the median
// microseconds over a few kinds of convolution.
//
//===----------------------------------------------------------------------===//

#include "nn-mlir/Support/Result.h"

#include <Miir.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

using namespace nnmlir;

namespace {
struct Layer {
  const char *name;
  int groups, inChannels, outChannels, image, filter, stride;
};
} // namespace

static std::string optionsOf(const Layer &layer, const char *operation) {
  int out = (layer.image - 1) / layer.stride + 1;
  std::string text = concat(
      " --x2 1 --operation ", operation, " --kernel_id 0 --num_cu 304",
      " --arch amdgcn-amd-amdhsa:gfx942:sramecc+:xnack- --groupsize ",
      layer.groups, " --fil_layout GNHWC --fil_type fp16 --in_layout NHWGC",
      " --out_layout NHWGC --in_type fp16 --out_type fp16 --batchsize 256",
      " --in_channels ", layer.inChannels, " --out_channels ",
      layer.outChannels, " --kernel_name mlir_gen_igemm_conv2d_v4r4_xdlops0");
  for (char axis : {'h', 'w'})
    text += concat(" --in_", axis, " ", layer.image, " --out_", axis, " ", out,
                   " --fil_", axis, " ", layer.filter, " --dilation_", axis,
                   " 1 --conv_stride_", axis, " ", layer.stride, " --padding_",
                   axis, " ", layer.filter / 2);
  return text;
}

static MiirStatus askLaunchSize(MiirHandle handle) {
  size_t global = 0, local = 0;
  miirLowerTuningParams(handle);
  return miirGetExecutionDims(handle, &global, &local);
}

static double medianMicroseconds(const std::string &options,
                                 MiirStatus (*ask)(MiirHandle), size_t runs) {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times(runs);
  for (double &time : times) {
    Clock::time_point start = Clock::now();
    MiirHandle handle = miirCreateHandle(options.c_str());
    MiirStatus status = ask(handle);
    miirDestroyHandle(handle);
    time =
        std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    if (status != MIIR_SUCCESS) {
      std::fprintf(stderr, "status %d for%s\n", status, options.c_str());
      std::exit(1);
    }
  }
  std::ranges::sort(times);
  return times[runs / 2];
}

int main() {
  std::printf("%-14s %-18s %14s %14s %11s\n", "layer", "operation",
              "applicable us", "launch size us", "binary ms");
  for (Layer layer : {Layer{"7x7 stem", 1, 3, 64, 224, 7, 2},
                      Layer{"1x1", 1, 256, 64, 56, 1, 1},
                      Layer{"3x3 stride 2", 1, 128, 128, 56, 3, 2},
                      Layer{"depthwise", 144, 144, 144, 56, 3, 1}})
    for (const char *operation :
         {"conv2d", "conv2d_bwd_data", "conv2d_bwd_weight"}) {
      std::string options = optionsOf(layer, operation);
      std::printf("%-14s %-18s %14.1f %14.1f %11.1f\n", layer.name, operation,
                  medianMicroseconds(options, miirLowerTuningParams, 2001),
                  medianMicroseconds(options, askLaunchSize, 201),
                  medianMicroseconds(options, miirLowerBin, 3) / 1000);
    }
}

//===- MiirOptions.h - The option strings of Miir hosts ---------*- C++ -*-===//

#ifndef NN_MLIR_PROBLEM_MIIROPTIONS_H
#define NN_MLIR_PROBLEM_MIIROPTIONS_H

#include "nn-mlir/Problem/ConvRequest.h"

namespace nnmlir {

struct MiirOptions {
  /// Its target is `arch` without the triple.
  ConvRequest request;
  /// `x2`: 0 for no matrix instructions, 1 for MFMA, 2 for WMMA.
  int64_t matrixCores = 0;
  int64_t kernelId = 0;
  /// 0 when not given.
  int64_t computeUnits = 0;
  std::string perfConfig;
  /// A library must ignore these, since hosts add keys; a tool should not.
  std::vector<std::string> unknownKeys;
};

/// Takes the text as a host sends it: words between white space, and no quotes.
Result<MiirOptions> parseMiirOptions(std::string_view text);

} // namespace nnmlir

#endif // NN_MLIR_PROBLEM_MIIROPTIONS_H

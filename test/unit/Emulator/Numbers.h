//===- Numbers.h - Element types by name, encoded by LLVM -------*- C++ -*-===//
//
// The emulator has its own conversions, so APFloat is an independent check.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_TEST_UNIT_EMULATOR_NUMBERS_H
#define NN_MLIR_TEST_UNIT_EMULATOR_NUMBERS_H

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSwitch.h"

namespace nnmlir::kit {

/// Takes the ISA's names and Triton's. Null for an integer type.
inline const llvm::fltSemantics *floatFormat(llvm::StringRef type,
                                             bool isFnuz) {
  using llvm::APFloat;
  return llvm::StringSwitch<const llvm::fltSemantics *>(type)
      .Cases({"f32", "xf32", "fp32", "tf32"}, &APFloat::IEEEsingle())
      .Cases({"f16", "fp16"}, &APFloat::IEEEhalf())
      .Case("bf16", &APFloat::BFloat())
      .Cases({"fp8", "fp8e4b8", "fp8e4nv"},
             isFnuz ? &APFloat::Float8E4M3FNUZ() : &APFloat::Float8E4M3FN())
      .Cases({"bf8", "fp8e5b16", "fp8e5"},
             isFnuz ? &APFloat::Float8E5M2FNUZ() : &APFloat::Float8E5M2())
      .Default(nullptr);
}

/// The bits of `value` in `format`, or as an integer if that is null.
inline uint32_t encode(int value, const llvm::fltSemantics *format) {
  if (!format)
    return value;
  llvm::APFloat number{double(value)};
  bool inexact = false;
  number.convert(*format, llvm::APFloat::rmNearestTiesToEven, &inexact);
  return number.bitcastToAPInt().getZExtValue();
}

} // namespace nnmlir::kit

#endif // NN_MLIR_TEST_UNIT_EMULATOR_NUMBERS_H

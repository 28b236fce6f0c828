//===- ShiftAddFix.h - Mends a miscompile of LLVM 22 ------------*- C++ -*-===//

#ifndef NN_MLIR_LIB_CONVERSION_KERNELSTOBINARY_SHIFTADDFIX_H
#define NN_MLIR_LIB_CONVERSION_KERNELSTOBINARY_SHIFTADDFIX_H

namespace llvm {
class Pass;
} // namespace llvm

namespace nnmlir {

/// LLVM 22 selects the scalar s_lshl{1,2,3,4}_add_u32 for (a << n) + b even
/// where a or b differs between lanes. si-fix-sgpr-copies usually moves it to
/// the vector unit, but where several are chained it reads lane 0 for all the
/// lanes instead (llvm/llvm-project#198508). This pass, run just before that
/// one, moves every such instruction that reads a vector register.
llvm::Pass *createShiftAddFix();

} // namespace nnmlir

#endif // NN_MLIR_LIB_CONVERSION_KERNELSTOBINARY_SHIFTADDFIX_H

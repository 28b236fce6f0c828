//===- Hardware.cpp - What every kernel asks of a chip --------------------===//

#include "Hardware.h"
#include "Words.h"
#include "nn-mlir/Dialect/Utils/Types.h"
#include "nn-mlir/Support/Integers.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace nnmlir;

Value nnmlir::multiplyHigh(Emitter &b, Vendor vendor, Value lhs, Value rhs) {
  if (vendor == Vendor::Amd)
    return arith::MulUIExtendedOp::create(b, lhs, rhs).getHigh();
  // LLVM would make that a 64-bit product, which ptxas 13.0 can merge wrongly
  // with a multiplication of its upper half.
  return LLVM::CallIntrinsicOp::create(b, lhs.getType(),
                                       b.getStringAttr("llvm.nvvm.mulhi.ui"),
                                       ValueRange{lhs, rhs})
      .getResult(0);
}

Value nnmlir::advance(Emitter &b, Value pointer, const Int &offsetBytes) {
  if (offsetBytes.is(0))
    return pointer;
  return LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer,
                             ValueRange{offsetBytes.as(b, 64)});
}

LLVM::GlobalOp nnmlir::declareShared(Emitter &b, const Chip &chip,
                                     StringRef kernel, int64_t bytes) {
  bool amd = chip.vendor == Vendor::Amd;
  return LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI8Type(), amd ? bytes : 0),
      /*isConstant=*/false,
      amd ? LLVM::Linkage::Internal : LLVM::Linkage::External,
      (kernel + "_shared").str(), Attribute(), /*alignment=*/1024,
      kSharedSpace);
}

Value nnmlir::sharedAtLaunch(Emitter &host, const Chip &chip, int64_t bytes) {
  return chip.vendor == Vendor::Nvidia && bytes > 0 ? Int(bytes).as(host, 32)
                                                    : nullptr;
}

Value nnmlir::uniform(Emitter &b, const Chip &chip, Value number) {
  if (chip.vendor == Vendor::Amd)
    return ROCDL::ReadfirstlaneOp::create(b, number.getType(), number);
  return NVVM::ShflOp::create(b, number.getType(), Int(-1).as(b, 32), number,
                              Int(0).as(b, 32), Int(31).as(b, 32),
                              NVVM::ShflKind::idx,
                              /*return_value_and_is_valid=*/nullptr);
}

Value nnmlir::opaqueScalar(Emitter &b, Value word) {
  return LLVM::InlineAsmOp::create(
             b, word.getType(), word, /*asm_string=*/"", "=s,0",
             /*has_side_effects=*/false, /*is_align_stack=*/false,
             LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
             /*operand_attrs=*/nullptr)
      .getRes();
}

void nnmlir::pinOrder(Emitter &b) {
  ROCDL::SchedBarrier::create(b, /*mask=*/0);
}

void nnmlir::keepHere(Emitter &b, Value value) {
  LLVM::CallIntrinsicOp::create(b, b.getStringAttr("llvm.fake.use"),
                                ValueRange{value});
}

void nnmlir::sharedBarrier(Emitter &b, const Chip &chip) {
  // On AMD, gpu.barrier would also wait for the global loads in flight.
  if (chip.vendor == Vendor::Amd)
    amdgpu::LDSBarrierOp::create(b);
  else
    gpu::BarrierOp::create(b);
}

void nnmlir::syncWarp(Emitter &b) {
  NVVM::SyncWarpOp::create(b, Int(-1).as(b, 32));
}

void nnmlir::awaitAsyncCopies(Emitter &b) {
  NVVM::CpAsyncCommitGroupOp::create(b);
  NVVM::CpAsyncWaitGroupOp::create(b, 0);
}

void nnmlir::namedBarrier(Emitter &b, const Int &number, int64_t threads) {
  NVVM::BarrierOp::create(b, TypeRange(), number.as(b, 32),
                          Int(threads).as(b, 32), /*reductionOp=*/nullptr,
                          /*reductionPredicate=*/Value());
}

std::pair<Value, Value> nnmlir::copyDestination(Emitter &b, Value shared,
                                                bool multicast) {
  if (!multicast)
    return {shared, Value()};
  return {LLVM::AddrSpaceCastOp::create(b, clusterPointerType(b), shared),
          Int(0b11).as(b, 16)};
}

Type nnmlir::clusterPointerType(Emitter &b) {
  return LLVM::LLVMPointerType::get(
      b.getContext(),
      llvm::to_underlying(NVVM::NVVMMemorySpace::SharedCluster));
}

Value nnmlir::emitPtx(Emitter &b, Type type, ValueRange operands,
                      StringRef text, StringRef constraints) {
  return LLVM::InlineAsmOp::create(
             b, type ? TypeRange(type) : TypeRange(), operands, text,
             constraints,
             /*has_side_effects=*/true, /*is_align_stack=*/false,
             LLVM::TailCallKind::None, /*asm_dialect=*/nullptr,
             /*operand_attrs=*/nullptr)
      .getRes();
}

Value nnmlir::loadIf(Emitter &b, Value condition, Type type, Value pointer,
                     int64_t offsetBytes) {
  bool isShared =
      cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
      kSharedSpace;
  if (isShared)
    pointer = LLVM::PtrToIntOp::create(b, b.getI32Type(), pointer);
  int64_t bytes = bytesOf(type), words = ceilDiv(bytes, 4);
  std::string registers, outputs, ties;
  for (int64_t i = 0; i < words; ++i) {
    registers += concat(i == 0 ? "$" : ", $", i);
    outputs += "=r,";
    ties += concat(",", i);
  }
  std::string text =
      concat("@$", words, isShared ? " ld.shared." : " ld.global.",
             words > 1 ? concat("v", words, ".b32 {", registers, "}")
                       : concat("u", 8 * bytes, " $0"),
             ", [$", words + 1,
             offsetBytes == 0 ? "" : concat("+", offsetBytes), "];");
  Values operands = {condition, pointer};
  operands.append(words, Int(0).as(b, 32));
  Type word = b.getI32Type();
  Value loaded =
      emitPtx(b,
              words > 1 ? LLVM::LLVMStructType::getLiteral(
                              b.getContext(), SmallVector<Type>(words, word))
                        : word,
              operands, text, outputs + (isShared ? "b,r" : "b,l") + ties);
  if (words == 1)
    return loaded;
  Values parts;
  for (int64_t i = 0; i < words; ++i)
    parts.push_back(LLVM::ExtractValueOp::create(b, loaded, i));
  return fromWords(b, parts, type);
}

Values nnmlir::loadMatrices(Emitter &b, Value row, int64_t count,
                            bool transposed) {
  Value matrices = NVVM::LdMatrixOp::create(
      b,
      LLVM::LLVMStructType::getLiteral(
          b.getContext(), SmallVector<Type>(count, b.getI32Type())),
      row, count, transposed ? NVVM::MMALayout::col : NVVM::MMALayout::row,
      NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
      NVVM::LdStMatrixEltType::B16);
  Values words;
  for (int64_t i = 0; i < count; ++i)
    words.push_back(LLVM::ExtractValueOp::create(b, matrices, i));
  return words;
}

Value nnmlir::permuteBytes(Emitter &b, Value low, Value high,
                           const Int &selector) {
  if (low == high && (selector.is(0x7610) || matchPattern(low, m_Zero())))
    return low;
  return LLVM::CallIntrinsicOp::create(
             b, b.getI32Type(), b.getStringAttr("llvm.nvvm.prmt"),
             ValueRange{low, high, selector.as(b, 32)})
      .getResult(0);
}

Value nnmlir::widenPair(Emitter &b, ElementType type, Value pair) {
  Value halves = NVVM::ConvertF8x2ToF16x2Op::create(
      b, VectorType::get(2, b.getF16Type()),
      LLVM::BitcastOp::create(b, VectorType::get(2, b.getI8Type()), pair),
      /*relu=*/false, toMlirType(b.getContext(), type));
  return LLVM::BitcastOp::create(b, b.getI32Type(), halves);
}

//===- Multiplier.cpp - A chip's multiply instruction ---------------------===//

#include "Multiplier.h"
#include "Words.h"
#include "nn-mlir/Dialect/Utils/Types.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace nnmlir;
using Form = Instruction::Form;

Multiplier::Multiplier(Emitter &emitter, const Instruction &instruction,
                       ElementType typeA, ElementType typeB, int64_t chunkBytes)
    : emitter(emitter), instruction(instruction), chunkBytes(chunkBytes),
      sides{{{instruction.a, toMlirType(emitter.getContext(), typeA)},
             {instruction.b, toMlirType(emitter.getContext(), typeB)}}},
      sumType(isInteger(typeA) ? Type(emitter.getI32Type())
                               : emitter.getF32Type()),
      sumCount(instruction.c.rowOfSlot.size()) {
  if (instruction.form == Form::Mfma || instruction.form == Form::Wmma)
    sumType = VectorType::get({std::exchange(sumCount, 1)}, sumType);
}

Values Multiplier::zeroSums(int64_t instructions) const {
  Value zero = arith::ConstantOp::create(emitter, emitter.getZeroAttr(sumType));
  return Values(instructions * sumCount, zero);
}

Values Multiplier::scalars(ValueRange sums) const {
  if (!isa<VectorType>(sumType))
    return sums;
  Values result;
  for (Value value : sums)
    llvm::append_range(
        result, vector::ToElementsOp::create(emitter, value).getResults());
  return result;
}

Values Multiplier::fromScalars(ValueRange numbers) const {
  auto type = dyn_cast<VectorType>(sumType);
  if (!type)
    return numbers;
  Values sums;
  for (; !numbers.empty(); numbers = numbers.drop_front(type.getNumElements()))
    sums.push_back(vector::FromElementsOp::create(
        emitter, type, numbers.take_front(type.getNumElements())));
  return sums;
}

Values Multiplier::operand(const Side &side, ValueRange words,
                           int64_t part) const {
  Emitter &b = emitter;
  int64_t bytes = bytesOf(side.type), slots = side.fragment.rowOfSlot.size();
  if (slots * bytes < 4) {
    // A bf16 is the upper half of an f32.
    Value word = words[part / 2];
    if (part % 2 == 0)
      word = arith::ShLIOp::create(b, word, Int(16).as(b, 32));
    else
      word = arith::AndIOp::create(b, word, Int(0xFFFF0000).as(b, 32));
    return {fromWords(b, word, b.getF32Type())};
  }

  BitMap rowRank = side.fragment.rowOfSlot.ranks(),
         columnRank = side.fragment.columnOfSlot.ranks();
  int64_t partBytes = (columnRank.mask() + 1) * bytes;
  Values chosen;
  for (int64_t slot = 0; slot < slots; slot += 4 / bytes)
    chosen.push_back(words[(rowRank(slot) * chunkBytes + part * partBytes +
                            columnRank(slot) * bytes) /
                           4]);

  if (instruction.form != Form::MmaSync && instruction.form != Form::Dot)
    return {fromWords(b, chosen,
                      slots == 1 ? side.type
                                 : VectorType::get({slots}, side.type))};
  return typedWords(side, chosen);
}

Values Multiplier::typedWords(const Side &side, Values words) const {
  if (side.type.isF16())
    for (Value &word : words)
      word = fromWords(emitter, word, VectorType::get({2}, side.type));
  return words;
}

static NVVM::MMATypes mmaType(Type type) {
  using enum NVVM::MMATypes;
  if (type.isInteger())
    return s8;
  if (bytesOf(type) == 1)
    return isa<Float8E5M2Type>(type) ? e5m2 : e4m3;
  return type.isF16() ? f16 : type.isBF16() ? bf16 : tf32;
}

Values Multiplier::issueMmaSync(ValueRange a, ValueRange b,
                                ValueRange sums) const {
  Type type = LLVM::LLVMStructType::getLiteral(
      emitter.getContext(), SmallVector<Type>(sumCount, sumType));
  std::array types = {mmaType(sides[0].type), mmaType(sides[1].type)};
  Value result;
  if (instruction.operands == OperandKind::FP8) {
    // MLIR 22 has no translation for nvvm.mma.sync on these types.
    StringAttr name = emitter.getStringAttr(
        "llvm.nvvm.mma.m16n8k32.row.col.f32." + stringifyEnum(types[0]) + "." +
        stringifyEnum(types[1]) + ".f32");
    result = LLVM::CallIntrinsicOp::create(
                 emitter, type, name,
                 llvm::to_vector(llvm::concat<Value>(a, b, sums)))
                 .getResult(0);
  } else {
    // Four lanes hold each column of B.
    int64_t k = 4 * std::ssize(b) * 4 / bytesOf(sides[1].type);
    auto overflow = sumType.isInteger()
                        ? std::optional(NVVM::MMAIntOverflow::wrapped)
                        : std::nullopt;
    result = NVVM::MmaOp::create(
        emitter, type, a, b, sums,
        ArrayRef<int64_t>{instruction.m, instruction.n, k},
        /*b1Op=*/std::nullopt, overflow, types,
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  }
  Values results;
  for (int64_t slot = 0; slot < sumCount; ++slot)
    results.push_back(LLVM::ExtractValueOp::create(emitter, result, slot));
  return results;
}

Values Multiplier::multiplyWords(ValueRange a, ValueRange b,
                                 ValueRange sums) const {
  return issueMmaSync(typedWords(sides[0], a), typedWords(sides[1], b), sums);
}

Values Multiplier::issue(ValueRange a, ValueRange b, ValueRange sums) const {
  switch (instruction.form) {
  case Form::Fma:
    return {LLVM::FMAOp::create(emitter, a[0], b[0], sums[0])};
  case Form::Dot: {
    StringAttr name = emitter.getStringAttr(
        sumType.isInteger() ? "llvm.amdgcn.sdot4" : "llvm.amdgcn.fdot2");
    Value clamp = Bool(false).value(emitter);
    return {LLVM::CallIntrinsicOp::create(
                emitter, sumType, name, ValueRange{a[0], b[0], sums[0], clamp})
                .getResult(0)};
  }
  case Form::Mfma: {
    auto mfma = amdgpu::MFMAOp::create(emitter, instruction.m, instruction.n,
                                       instruction.k, /*blocks=*/1, a[0], b[0],
                                       sums[0]);
    mfma.setReducePrecision(instruction.operands == OperandKind::TF32);
    return {mfma};
  }
  case Form::Wmma:
    return {amdgpu::WMMAOp::create(emitter, instruction.m, instruction.n,
                                   instruction.k, a[0], b[0], sums[0])};
  default:
    return issueMmaSync(a, b, sums);
  }
}

void Multiplier::multiply(ValueRange allWords, int64_t repeatsA,
                          int64_t repeatsB, Values &sums) const {
  int64_t partBytes =
      (instruction.a.columnOfSlot.ranks().mask() + 1) * bytesOf(sides[0].type);
  for (int64_t part = 0; part < chunkBytes / partBytes; ++part) {
    std::array<SmallVector<Values>, 2> registers;
    ValueRange words = allWords;
    for (auto [side, repeats, list] :
         llvm::zip(sides, std::array{repeatsA, repeatsB}, registers))
      for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        list.push_back(operand(side, words, part));
        words = words.drop_front((side.fragment.rowOfSlot.ranks().mask() + 1) *
                                 chunkBytes / 4);
      }
    // Going back and forth, each multiply-add shares a factor with the one
    // before, and need not read it from the registers again.
    bool turns = instruction.form == Form::Fma;
    for (auto [m, a] : llvm::enumerate(registers[0]))
      for (int64_t step = 0; step < repeatsB; ++step) {
        int64_t n = turns && m % 2 == 1 ? repeatsB - 1 - step : step;
        auto *own = sums.begin() + (m * repeatsB + n) * sumCount;
        llvm::copy(issue(a, registers[1][n], ArrayRef(own, sumCount)), own);
      }
  }
}

//===- WaveMma.cpp - tile.mma by waves ------------------------------------===//

#include "WaveMma.h"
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

static constexpr int64_t kReadBytes = 16;

WaveMma::WaveMma(Kernel &kernel, const KernelPlan &kernelPlan)
    : kernel(kernel), instruction(*kernelPlan.instruction),
      plan(std::get<WavePlan>(kernelPlan.details)) {
  const Schedule &schedule = kernel.schedule;
  MLIRContext *context = kernel.b.getContext();
  sides[0] = {&plan.a,
              &instruction.a,
              toMlirType(context, kernelPlan.a.type),
              instruction.m,
              {},
              BitMap::scale(schedule.wavesN, 0)
                  .append(schedule.wavesM, schedule.tileM / schedule.wavesM),
              0};
  sides[1] = {&plan.b,
              &instruction.b,
              toMlirType(context, kernelPlan.b.type),
              instruction.n,
              {},
              BitMap::scale(schedule.wavesN, schedule.tileN / schedule.wavesN),
              plan.a.bytes};
  for (Side &side : sides) {
    side.laneRows = side.fragment->rowOfSlot.distinctImages();
    BitMap offset = BitMap(side.fragment->rowOfLane)
                        .append(side.rowOfWave)
                        .then(side.plan->offsetOfRow);
    BitMap chunkOfLane = side.fragment->columnOfLane.ranks();
    for (auto [image, chunk] : llvm::zip(offset.images, chunkOfLane.images))
      image ^= chunk * plan.chunkBytes;
    side.shared = kernel.swizzledOfThread(offset);
  }

  sumType = isInteger(kernelPlan.a.type) ? Type(kernel.b.getI32Type())
                                         : kernel.b.getF32Type();
  sumCount = instruction.c.rowOfSlot.size();
  if (instruction.form == Form::Mfma || instruction.form == Form::Wmma)
    sumType = VectorType::get({std::exchange(sumCount, 1)}, sumType);
}

Values WaveMma::zeroSums() const {
  Value zero =
      arith::ConstantOp::create(kernel.b, kernel.b.getZeroAttr(sumType));
  return Values(plan.a.repeats * plan.b.repeats * sumCount, zero);
}

Values WaveMma::read(int64_t slice, const Int &stage) const {
  Values chunks;
  for (const Side &side : sides)
    for (int64_t repeat = 0; repeat < side.plan->repeats; ++repeat)
      for (int64_t row : side.laneRows)
        for (int64_t byte = 0; byte < plan.chunkBytes; byte += kReadBytes) {
          int64_t constant = side.plan->offsetOfRow(repeat * side.rows + row) ^
                             (slice * plan.sliceBytes + byte);
          chunks.push_back(kernel.loadShared(rawType(kernel.b, kReadBytes),
                                             side.shared.at(stage, constant) +
                                                 side.offsetInStage));
        }
  return chunks;
}

/// The registers of the instruction that takes the given part of each chunk.
Values WaveMma::operand(const Side &side, ValueRange words,
                        int64_t part) const {
  Emitter &b = kernel.b;
  int64_t bytes = bytesOf(side.elementType),
          slots = side.fragment->rowOfSlot.size();
  if (slots * bytes < 4) {
    // A bf16 is the upper half of an f32.
    Value word = words[part / 2];
    if (part % 2 == 0)
      word = arith::ShLIOp::create(b, word, Int(16).as(b, 32));
    else
      word = arith::AndIOp::create(b, word, Int(0xFFFF0000).as(b, 32));
    return {fromWords(b, word, b.getF32Type())};
  }

  BitMap rowRank = side.fragment->rowOfSlot.ranks(),
         columnRank = side.fragment->columnOfSlot.ranks();
  int64_t partBytes = (columnRank.mask() + 1) * bytes;
  Values chosen;
  for (int64_t slot = 0; slot < slots; slot += 4 / bytes)
    chosen.push_back(words[(rowRank(slot) * plan.chunkBytes + part * partBytes +
                            columnRank(slot) * bytes) /
                           4]);

  if (instruction.form != Form::MmaSync && instruction.form != Form::Dot)
    return {fromWords(b, chosen,
                      slots == 1 ? side.elementType
                                 : VectorType::get({slots}, side.elementType))};
  // These take a word at a time, and of all types only f16 under its own name.
  if (side.elementType.isF16())
    for (Value &word : chosen)
      word = fromWords(b, word, VectorType::get({2}, side.elementType));
  return chosen;
}

static NVVM::MMATypes mmaType(Type type) {
  using enum NVVM::MMATypes;
  if (type.isInteger())
    return s8;
  if (bytesOf(type) == 1)
    return isa<Float8E5M2Type>(type) ? e5m2 : e4m3;
  return type.isF16() ? f16 : type.isBF16() ? bf16 : tf32;
}

Values WaveMma::issueMmaSync(ValueRange a, ValueRange b,
                             ValueRange sums) const {
  Emitter &emitter = kernel.b;
  Type type = LLVM::LLVMStructType::getLiteral(
      emitter.getContext(), SmallVector<Type>(sumCount, sumType));
  std::array types = {mmaType(sides[0].elementType),
                      mmaType(sides[1].elementType)};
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
    auto overflow = sumType.isInteger()
                        ? std::optional(NVVM::MMAIntOverflow::wrapped)
                        : std::nullopt;
    result = NVVM::MmaOp::create(
        emitter, type, a, b, sums,
        ArrayRef<int64_t>{instruction.m, instruction.n, instruction.k},
        /*b1Op=*/std::nullopt, overflow, types,
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  }
  Values results;
  for (int64_t slot = 0; slot < sumCount; ++slot)
    results.push_back(LLVM::ExtractValueOp::create(emitter, result, slot));
  return results;
}

Values WaveMma::issue(ValueRange a, ValueRange b, ValueRange sums) const {
  Emitter &emitter = kernel.b;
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

void WaveMma::multiply(ValueRange operands, Values &sums) const {
  Values allWords;
  for (Value chunk : operands)
    llvm::append_range(allWords, toWords(kernel.b, chunk));
  int64_t parts =
      plan.sliceBytes / (instruction.k * bytesOf(sides[0].elementType));
  for (int64_t part = 0; part < parts; ++part) {
    std::array<SmallVector<Values>, 2> registers;
    ValueRange words = allWords;
    for (auto [side, list] : llvm::zip(sides, registers))
      for (int64_t repeat = 0; repeat < side.plan->repeats; ++repeat) {
        list.push_back(operand(side, words, part));
        words = words.drop_front(side.laneRows.size() * plan.chunkBytes / 4);
      }
    auto *next = sums.begin();
    for (const Values &a : registers[0])
      for (const Values &b : registers[1])
        next = llvm::copy(issue(a, b, ArrayRef(next, sumCount)), next);
  }
}

ThreadSums WaveMma::locate(ValueRange sums) const {
  const Fragment &c = instruction.c;
  ThreadSums result;
  result.row = kernel.ofThread(
      BitMap(c.rowOfLane).append(sides[0].rowOfWave).then(plan.a.placeOfRow));
  result.column = kernel.ofThread(BitMap(c.columnOfLane)
                                      .append(sides[1].rowOfWave)
                                      .then(plan.b.placeOfRow));
  Values scalars;
  for (Value value : sums)
    llvm::append_range(
        scalars,
        isa<VectorType>(sumType)
            ? Values(vector::ToElementsOp::create(kernel.b, value).getResults())
            : Values{value});
  const Value *next = scalars.begin();
  for (int64_t m = 0; m < plan.a.repeats; ++m)
    for (int64_t n = 0; n < plan.b.repeats; ++n)
      for (int64_t slot = 0; slot < c.rowOfSlot.size(); ++slot)
        result.values[plan.a.placeOfRow(m * instruction.m + c.rowOfSlot(slot))]
                     [plan.b.placeOfRow(n * instruction.n +
                                        c.columnOfSlot(slot))] = *next++;
  return result;
}

//===- WarpgroupMma.cpp - tile.mma by wgmma -------------------------------===//

#include "WarpgroupMma.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

WarpgroupMma::WarpgroupMma(GpuKernel &kernel, const KernelPlan &plan,
                           const Int &member)
    : kernel(kernel), plan(plan), ring(std::get<RingPlan>(plan.details)),
      rows(kernel.schedule.tileM / kernel.schedule.wavesM),
      columns(wgmmaColumns(kernel.schedule)),
      firstRow(member / kernel.schedule.wavesN * rows),
      firstColumn(member % kernel.schedule.wavesN * columns) {
  Emitter &b = kernel.b;
  base = (fromInteger(b, LLVM::PtrToIntOp::create(b, b.getI32Type(),
                                                  kernel.sharedPointer(0))) &
          0x3FFFF) /
         16;
}

Values WarpgroupMma::zeroSums() const {
  Emitter &b = kernel.b;
  Type sum = isInteger(plan.a.type) ? Type(b.getI32Type()) : b.getF32Type();
  Value zero = LLVM::ZeroOp::create(
      b, LLVM::LLVMStructType::getLiteral(b.getContext(),
                                          SmallVector<Type>(columns / 2, sum)));
  return Values(rows / plan.instruction->m, zero);
}

/// How many rows after the operand's first those of a tap begin.
static int64_t firstRowOfTap(const RingOperand &operand, int64_t tap) {
  if (!operand.halo)
    return 0;
  auto [copy, row] = operand.halo->places[tap];
  return copy * operand.rows + row;
}

/// See "Matrix Descriptor Format" in the PTX manual. In both orientations, rows
/// of the boxes come in groups of eight; a transposed operand also needs the
/// distance from one box to the next. The swizzle follows the address, so a
/// matrix may start at any row of a box.
Value WarpgroupMma::descriptor(const RingOperand &operand, const Int &start,
                               int64_t row, int64_t k) const {
  Emitter &b = kernel.b;
  const TensorMapPlan &map = operand.boxes;
  int64_t bytes = byteWidth(plan.a.type), boxRowBytes = map.width * bytes;
  bool transposed = map.inner != AxisRole::GemmK;
  int64_t tapK = kernel.schedule.tapK();
  int64_t offset = (row + firstRowOfTap(operand, k / tapK)) * tapK * bytes +
                   k % tapK * (transposed ? boxRowBytes : bytes);
  int64_t leading = transposed ? map.rows * boxRowBytes / 16 : 1,
          stride = 8 * boxRowBytes / 16;
  uint64_t swizzle = 8 - log2Exact(boxRowBytes);
  Value low = arith::ExtUIOp::create(
      b, b.getI64Type(), (start + (offset / 16 + (leading << 16))).as(b, 32));
  return arith::OrIOp::create(
      b, low,
      Int(static_cast<int64_t>(swizzle << 62) | stride << 32).as(b, 64));
}

static NVVM::WGMMATypes wgmmaType(ElementType type) {
  using enum NVVM::WGMMATypes;
  return type == ElementType::F16    ? f16
         : type == ElementType::BF16 ? bf16
         : type == ElementType::I8   ? s8
                                     : tf32;
}

Values WarpgroupMma::multiply(const Int &bufferA, const Int &bufferB,
                              ValueRange initial) const {
  Emitter &b = kernel.b;
  const Instruction &instruction = *plan.instruction;
  int64_t rowUnits = kernel.schedule.tapK() * byteWidth(plan.a.type) / 16;
  Int startA = base + firstRow * rowUnits + bufferA / 16;
  Int startB = base + firstColumn * rowUnits + bufferB / 16;
  auto shape = NVVM::MMAShapeAttr::get(
      b.getContext(), instruction.m, static_cast<int>(columns), instruction.k);
  NVVM::WGMMATypes type = wgmmaType(plan.a.type);

  Values sums = initial;
  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t k = 0; k < kernel.schedule.tileK; k += instruction.k)
    for (auto [i, block] : llvm::enumerate(sums)) {
      Value a = descriptor(ring.a, startA,
                           static_cast<int64_t>(i) * instruction.m, k);
      block = NVVM::WgmmaMmaAsyncOp::create(
          b, block.getType(), block, a, descriptor(ring.b, startB, 0, k), shape,
          type, type,
          isInteger(plan.a.type) ? NVVM::WGMMATypes::s32
                                 : NVVM::WGMMATypes::f32,
          NVVM::WGMMAScaleOut::one, NVVM::WGMMAScaleIn::one,
          NVVM::WGMMAScaleIn::one,
          ring.a.boxes.inner == AxisRole::GemmK ? NVVM::MMALayout::row
                                                : NVVM::MMALayout::col,
          ring.b.boxes.inner == AxisRole::GemmK ? NVVM::MMALayout::col
                                                : NVVM::MMALayout::row,
          /*satfinite=*/nullptr);
    }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  return sums;
}

ThreadSums WarpgroupMma::locate(ValueRange sums) const {
  const Instruction &instruction = *plan.instruction;
  const Fragment &c = instruction.c;
  ThreadSums result{firstRow + kernel.ofThread(c.rowOfLane),
                    firstColumn + kernel.ofThread(c.columnOfLane)};
  result.blockColumns = columns;
  int64_t slots = c.rowOfSlot.size();
  for (auto [i, block] : llvm::enumerate(sums))
    for (int64_t slot = 0; slot < columns / 2; ++slot)
      result.values[static_cast<int64_t>(i) * instruction.m +
                    c.rowOfSlot(slot % slots)][slot / slots * instruction.n +
                                               c.columnOfSlot(slot % slots)] =
          LLVM::ExtractValueOp::create(kernel.b, block, slot);
  return result;
}

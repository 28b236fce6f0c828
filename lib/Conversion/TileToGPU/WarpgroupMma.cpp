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
      rows(kernel.schedule.tileM / kernel.schedule.wavesM / ring.a.phases),
      columns(wgmmaColumns(kernel.schedule) / ring.b.phases),
      firstRow(member / kernel.schedule.wavesN * (rows * ring.a.phases)),
      firstColumn(member % kernel.schedule.wavesN * (columns * ring.b.phases)) {
  Emitter &b = kernel.b;
  base = (fromInteger(b, LLVM::PtrToIntOp::create(b, b.getI32Type(),
                                                  kernel.sharedPointer(0))) &
          0x3FFFF) /
         16;
}

Values WarpgroupMma::zeroSums() const {
  Emitter &b = kernel.b;
  Type sum = isInteger(plan.b.type) ? Type(b.getI32Type()) : b.getF32Type();
  Value zero = LLVM::ZeroOp::create(
      b, LLVM::LLVMStructType::getLiteral(b.getContext(),
                                          SmallVector<Type>(columns / 2, sum)));
  return Values(rows / plan.instruction->m * kernel.schedule.phases, zero);
}

/// See "Matrix Descriptor Format" in the PTX manual. In both orientations, rows
/// of the boxes come in groups of eight; a transposed operand also needs the
/// distance from one box to the next. The swizzle follows the address, so a
/// matrix may start at any row of a box.
Value WarpgroupMma::descriptor(const RingOperand &operand, const Int &start,
                               int64_t row, int64_t k) const {
  Emitter &b = kernel.b;
  const TensorMapPlan &map = operand.boxes;
  int64_t bytes = byteWidth(plan.b.type), boxRowBytes = map.width * bytes;
  bool transposed = map.inner != AxisRole::GemmK;
  int64_t tapK = kernel.schedule.tapK();
  auto bytesTo = [&](int64_t position) {
    return operand.shift ? operand.shift->bytesTo(position)
                         : position * tapK * bytes;
  };
  int64_t offset = bytesTo(row + operand.firstRowOfTap(k / tapK)) +
                   k % tapK * (transposed ? boxRowBytes : bytes);
  int64_t leading =
              transposed ? (bytesTo(row + map.width) - bytesTo(row)) / 16 : 1,
          stride = 8 * boxRowBytes / 16;
  // Straightened rows are shorter than they were, and their groups as far
  // apart.
  uint64_t swizzle = 8 - log2Exact(std::min<int64_t>(boxRowBytes, 128));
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

/// Of the warpgroup's rows of an operand, in a descriptor's units.
Int WarpgroupMma::startOf(const RingOperand &operand, const Int &first,
                          const Int &buffer) const {
  if (operand.shift)
    return base +
           first / operand.shift->span() * (operand.shift->boxBytes / 16) +
           buffer / 16;
  int64_t rowUnits =
      (ring.window ? operand.boxes.width : kernel.schedule.tapK()) *
      byteWidth(plan.b.type) / 16;
  return base + first / operand.phases * rowUnits + buffer / 16;
}

Values WarpgroupMma::multiply(const Int &bufferA, const Int &bufferB,
                              ValueRange initial) const {
  Emitter &b = kernel.b;
  const Instruction &instruction = *plan.instruction;
  Int startA = startOf(ring.a, firstRow, bufferA),
      startB = startOf(ring.b, firstColumn, bufferB);
  int64_t phases = kernel.schedule.phases;
  auto shape = NVVM::MMAShapeAttr::get(
      b.getContext(), instruction.m, static_cast<int>(columns), instruction.k);
  NVVM::WGMMATypes type = wgmmaType(plan.b.type);

  Values sums = initial;
  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t k = 0; k < kernel.schedule.tileK; k += instruction.k)
    for (auto [i, block] : llvm::enumerate(sums)) {
      int64_t tap = k / kernel.schedule.tapK(),
              number = static_cast<int64_t>(i);
      if (tap % phases != number % phases || !ring.hasProducts(tap))
        continue;
      Value a = descriptor(ring.a, startA, number / phases * instruction.m, k);
      block = NVVM::WgmmaMmaAsyncOp::create(
          b, block.getType(), block, a, descriptor(ring.b, startB, 0, k), shape,
          type, type,
          isInteger(plan.b.type) ? NVVM::WGMMATypes::s32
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

/// NVVM's op takes A only from shared memory. The fence is in the same piece of
/// text, so that nothing can compute the fragment after it, nor the `fenced`
/// words of the group's other products. Each descriptor has an instruction, for
/// an equal share of the columns.
static Value multiplyFragment(Emitter &b, ElementType type, bool transposed,
                              ValueRange fragment, ValueRange descriptors,
                              Value block, std::optional<ValueRange> fenced,
                              bool isLast) {
  int64_t count =
              std::ssize(cast<LLVM::LLVMStructType>(block.getType()).getBody()),
          share = count / std::ssize(descriptors);
  auto list = [](int64_t first, int64_t length) {
    std::string text;
    for (int64_t i = 0; i < length; ++i)
      text += concat(i == 0 ? "{$" : ", $", first + i);
    return text + "}";
  };
  std::string text = fenced ? "wgmma.fence.sync.aligned;" : "", outputs,
              inputs = "r,r,r,r", ties;
  for (int64_t i = 0; i < std::ssize(descriptors); ++i) {
    bool isTf32 = byteWidth(type) == 4;
    std::string_view name = isTf32 ? "tf32" : toString(type);
    text += concat("\n\twgmma.mma_async.sync.aligned.m64n", 2 * share,
                   isTf32 ? "k8" : "k16", ".f32.", name, ".", name, " ",
                   list(i * share, share), ", ", list(count, 4), ", $",
                   count + 4 + i, ", 1, 1, 1",
                   isTf32       ? ";"
                   : transposed ? ", 1;"
                                : ", 0;");
    inputs += ",l";
  }
  Values operands = fragment;
  llvm::append_range(operands, descriptors);
  for (Value word : fenced.value_or(ValueRange())) {
    inputs += ",r";
    operands.push_back(word);
  }
  for (int64_t slot = 0; slot < count; ++slot) {
    outputs += "=f,";
    ties += concat(",", slot);
    operands.push_back(LLVM::ExtractValueOp::create(b, block, slot));
  }
  return emitPtx(b, block.getType(), operands,
                 text + (isLast ? "\n\twgmma.commit_group.sync.aligned;" : ""),
                 outputs + inputs + ties + ",~{memory}");
}

void WarpgroupMma::awaitFragments() const {
  constexpr int64_t kMostSumsForDepth = 160, kMostInFlight = 3;
  int64_t sums = rows * columns / kWarpgroupThreads;
  NVVM::WgmmaWaitGroupSyncOp::create(
      kernel.b, sums <= kMostSumsForDepth ? kMostInFlight : 1);
}

void WarpgroupMma::multiply(int64_t k, const Int &bufferB,
                            ArrayRef<Target> targets) const {
  Int start = startOf(ring.b, firstColumn, bufferB);
  Values others;
  for (const Target &target : targets)
    if (target.fragment != targets.front().fragment)
      llvm::append_range(others, target.fragment);
  for (const Target &target : targets) {
    Values descriptors;
    for (int64_t column = 0; column < columns;
         column += ring.instructionColumns)
      descriptors.push_back(
          descriptor(ring.b, start, target.copy * ring.b.rows + column, k));
    target.sums = multiplyFragment(
        kernel.b, plan.b.type, ring.b.boxes.inner != AxisRole::GemmK,
        target.fragment, descriptors, target.sums,
        &target == targets.begin() ? std::optional<ValueRange>(others)
                                   : std::nullopt,
        &target == &targets.back());
  }
}

int64_t WarpgroupMma::ownRow(int64_t number) const {
  int64_t run = ring.rowRun();
  return run == 1 ? number / 2 * 4 * kWarpRows + number % 2 * (kWarpRows / 2)
                  : number / run * 32 * run + number % run;
}

ThreadSums WarpgroupMma::locate(ValueRange sums) const {
  const Instruction &instruction = *plan.instruction;
  const Fragment &c = instruction.c;
  int64_t down = ring.a.phases, across = ring.b.phases, run = ring.rowRun();
  BitMap rowOfLane = c.rowOfLane.then(BitMap::scale(8, run).append(2, 0).append(
      4, std::max(8 * run, kWarpRows)));
  ThreadSums result{firstRow + kernel.ofThread(rowOfLane) * down,
                    firstColumn + kernel.ofThread(c.columnOfLane) * across};
  result.blockColumns = columns * across;
  result.period = instruction.n * across;
  int64_t slots = c.rowOfSlot.size();
  for (int64_t i = 0; i < std::ssize(sums); ++i)
    for (int64_t slot = 0; slot < columns / 2; ++slot) {
      int64_t row = ownRow(i / (down * across) * 2 +
                           c.rowOfSlot(slot % slots) / (kWarpRows / 2)),
              column =
                  slot / slots * instruction.n + c.columnOfSlot(slot % slots);
      result.values[row * down + i % down][column * across + i % across] =
          LLVM::ExtractValueOp::create(kernel.b, sums[i], slot);
    }
  return result;
}

std::pair<AxisRole, int64_t> WarpgroupMma::longestRun() const {
  int64_t down = ring.rowRun() * ring.a.phases;
  if (down > 1 && innerStride(plan.c, AxisRole::GemmM) == 1)
    return {AxisRole::GemmM, down};
  return {AxisRole::GemmN, 2 * ring.b.phases};
}

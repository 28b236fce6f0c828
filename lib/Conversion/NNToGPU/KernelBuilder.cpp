//===- KernelBuilder.cpp - A kernel written thread by thread --------------===//

#include "KernelBuilder.h"
#include "Utils/Hardware.h"
#include "Utils/Words.h"
#include "nn-mlir/Dialect/Tile/IR/Tile.h"
#include "nn-mlir/Schedule/KernelPlan.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace nnmlir;

KernelBuilder::KernelBuilder(Host &host, StringRef suffix, int64_t threads)
    : b(Emitter::atBlockEnd(host.b.getLoc(), host.module.getBody())),
      chip(host.chip), threads(threads), host(host) {
  function = gpu::GPUFuncOp::create(b, host.name + suffix.str(),
                                    b.getFunctionType({}, {}));
  function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  function->setAttr(tile::kTargetOnKernel, b.getStringAttr(host.target.name));
  function.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(threads), 1, 1});
  b.setInsertionPointToStart(&function.front());
  sharedBase = LLVM::PoisonOp::create(
      b, LLVM::LLVMPointerType::get(b.getContext(), kSharedSpace));
  thread = narrow({b, gpu::ThreadIdOp::create(b, gpu::Dimension::x)});
  lane = thread % chip.waveSize;
  wave = threads == chip.waveSize
             ? narrow(0)
             : Int(b, uniform(b, chip, (thread / chip.waveSize).value(b)));
}

//===----------------------------------------------------------------------===//
// Arguments and memory
//===----------------------------------------------------------------------===//

void KernelBuilder::allowOverlap() {
  function->setAttr(tile::kOverlapsOnLaunch, b.getUnitAttr());
}

Value KernelBuilder::argument(Value onHost) { return addArgument(onHost); }

Int KernelBuilder::number(const Int &onHost, unsigned bits) {
  return onHost.constant() ? onHost
                           : Int(b, addArgument(onHost.as(host.b, bits)));
}

GpuArray KernelBuilder::bind(const Buffer &buffer, Access access) {
  if (!buffer)
    return {};
  // `noalias` on written memory would let accesses cross barriers.
  SmallVector<NamedAttribute> attributes;
  if (access == Access::Read)
    attributes = {{LLVM::LLVMDialect::getNoAliasAttrName(), b.getUnitAttr()},
                  {LLVM::LLVMDialect::getReadonlyAttrName(), b.getUnitAttr()}};
  Value address = tile::AddressOp::create(
      host.b, LLVM::LLVMPointerType::get(b.getContext(), kGlobalSpace),
      buffer.memref, buffer.alignmentBytes, access == Access::Write);
  Value base = addArgument(address, attributes);
  SmallVector<Int> strides;
  for (const Int &stride : buffer.strides)
    strides.push_back(number(stride, 64));
  return {b, base, buffer.type, strides};
}

GpuArray KernelBuilder::shared(ElementType type, ArrayRef<int64_t> shape) {
  SmallVector<Int> strides(shape.size());
  int64_t elements = 1;
  for (size_t i = shape.size(); i-- > 0; elements *= shape[i])
    strides[i] = elements;
  GpuArray array =
      GpuArray(b, sharedBase, type, strides) + sharedBytes / byteWidth(type);
  sharedBytes += ceilDiv(elements * byteWidth(type), kChunkBytes) * kChunkBytes;
  return array;
}

void KernelBuilder::startCopy(const GpuArray &to, const GpuArray &from) {
  int64_t count = kChunkBytes / byteWidth(from.elementType());
  if (chip.vendor == Vendor::Amd)
    to.storeWords(from.loadWords(count), count);
  else
    NVVM::CpAsyncOp::create(b, to.pointer(), from.pointer(), kChunkBytes,
                            NVVM::LoadCacheModifierKind::CG,
                            /*cpSize=*/nullptr);
}

void KernelBuilder::finishCopies() {
  if (chip.vendor == Vendor::Nvidia)
    awaitAsyncCopies(b);
}

//===----------------------------------------------------------------------===//
// Launches
//===----------------------------------------------------------------------===//

Int KernelBuilder::workgroupNumber() {
  return narrow({b, gpu::BlockIdOp::create(b, gpu::Dimension::x)});
}

void KernelBuilder::launchEach(const Int &count, function_ref<void(Int)> body) {
  int64_t limit = maxWorkgroups(chip, threads);
  if (atMost(count.constant().value_or(INT64_MAX), limit).is(true))
    body(workgroupNumber());
  else
    forEach(b, wide(workgroupNumber()), number(count, 64), limit,
            [&](Int position) {
              body(position);
              if (sharedBytes > 0)
                barrier();
            });
  finish(min(count, limit), 1);
}

void KernelBuilder::launch(const Int &workgroups, const Launch &kind,
                           function_ref<void(Int, Int, Int)> body) {
  require(host.b, workgroups, maxWorkgroups(chip, threads),
          "the extents need more workgroups than a grid can have");
  if (kind.steps == 1) {
    body(workgroupNumber(), narrow(0), narrow(1));
    return finish(workgroups, kind.cluster);
  }
  // The host's values are still made before the op, and only the launch in it.
  auto steps = tile::StepsOp::create(host.b, Int(kind.steps).value(host.b),
                                     kind.cooperative);
  OpBuilder::InsertionGuard guard(host.b);
  Block *block = host.b.createBlock(&steps.getRegion());
  host.b.setInsertionPoint(steps);
  Int first(b, addArgument(block->addArgument(b.getI32Type(), b.getLoc())));
  Int end(b, addArgument(block->addArgument(b.getI32Type(), b.getLoc())));
  body(workgroupNumber(), first, end);
  finish(workgroups, kind.cluster);
  steps->getPrevNode()->moveBefore(block, block->end());
}

void KernelBuilder::finish(const Int &workgroups, int64_t cluster) {
  gpu::ReturnOp::create(b);
  if (sharedBytes > 0) {
    b.setInsertionPoint(function);
    LLVM::GlobalOp global =
        declareShared(b, chip, function.getName(), sharedBytes);
    b.setInsertionPointToStart(&function.front());
    sharedBase.replaceAllUsesWith(LLVM::AddressOfOp::create(b, global));
  }
  sharedBase.getDefiningOp()->erase();

  Value one = Int(1).value(host.b);
  auto alongX = [&](const Int &count) {
    return gpu::KernelDim3{count.value(host.b), one, one};
  };
  gpu::KernelDim3 grid = alongX(workgroups), block = alongX(threads);
  std::optional<gpu::KernelDim3> clusterSize;
  if (cluster > 1)
    clusterSize = alongX(cluster);
  Value dynamicShared = sharedAtLaunch(host.b, chip, sharedBytes);
  gpu::LaunchFuncOp::create(
      host.b, function, grid, block, dynamicShared, hostOperands,
      /*asyncTokenType=*/nullptr, ValueRange(), clusterSize);
}

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

void KernelBuilder::barrier() { sharedBarrier(b, chip); }

/// LLVM 22 drops the wait of an AMD release fence for accesses that reach it
/// over the back edge of a loop, so this spells the wait out.
static void release(Emitter &b, const Chip &chip, StringRef scope) {
  LLVM::FenceOp::create(b, LLVM::AtomicOrdering::release, scope);
  if (chip.vendor != Vendor::Amd)
    return;
  StringRef name = chip.name;
  StringRef wait =
      name.starts_with("gfx9") ? "s_waitcnt vmcnt(0) lgkmcnt(0)"
      : name.starts_with("gfx12")
          ? "s_wait_loadcnt_dscnt 0\ns_wait_storecnt 0"
          : "s_waitcnt vmcnt(0) lgkmcnt(0)\ns_waitcnt_vscnt null, 0";
  LLVM::InlineAsmOp::create(b, TypeRange(), ValueRange(), wait, "~{memory}",
                            /*has_side_effects=*/true,
                            /*is_align_stack=*/false, LLVM::TailCallKind::None,
                            /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr);
}

void KernelBuilder::globalBarrier() {
  if (chip.vendor == Vendor::Nvidia) {
    gpu::BarrierOp::create(b);
    return;
  }
  release(b, chip, "workgroup");
  ROCDL::BarrierOp::create(b);
}

void KernelBuilder::arriveInCluster() {
  NVVM::ClusterArriveOp::create(b, b.getUnitAttr());
}

void KernelBuilder::waitInCluster() {
  NVVM::ClusterWaitOp::create(b, b.getUnitAttr());
}

void KernelBuilder::countedBarrier(const GpuArray &counter, const Int &target) {
  using enum LLVM::AtomicOrdering;
  StringRef scope = chip.vendor == Vendor::Amd ? "agent" : "device";
  globalBarrier();
  ifThen(b, equal(thread, 0), [&] {
    Value pointer = counter.pointer();
    ::release(b, chip, scope);
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add, pointer,
                              Int(1).as(b, 32), monotonic, scope);
    repeatWhile(b, [&] {
      Int seen(b, LLVM::LoadOp::create(
                      b, b.getI32Type(), pointer, /*alignment=*/4,
                      /*isVolatile=*/false,
                      /*isNonTemporal=*/false, /*isInvariant=*/false,
                      /*isInvariantGroup=*/false, monotonic, scope));
      return less(seen - target, 0);
    });
    LLVM::FenceOp::create(b, acquire, scope);
  });
  globalBarrier();
}

//===----------------------------------------------------------------------===//
// Exchanges between threads
//===----------------------------------------------------------------------===//

Value KernelBuilder::shuffle(gpu::ShuffleMode mode, Value value,
                             const Int &lanes) {
  return gpu::ShuffleOp::create(b, value, lanes.as(b, 32),
                                Int(chip.waveSize).as(b, 32), mode)
      .getShuffleResult();
}

Float KernelBuilder::shuffleUp(const Float &value, int64_t distance) {
  return {b, shuffle(gpu::ShuffleMode::UP, value.value(b), distance)};
}

Float KernelBuilder::fromLane(const Float &value, const Int &source) {
  return {b, shuffle(gpu::ShuffleMode::IDX, value.value(b), source)};
}

Values KernelBuilder::reduce(int64_t team, ValueRange values, Combine combine) {
  Values result = values;
  for (int64_t distance = 1; distance < std::min<int64_t>(team, chip.waveSize);
       distance *= 2) {
    Values other;
    for (Value value : result)
      other.push_back(shuffle(gpu::ShuffleMode::XOR, value, distance));
    result = combine(result, other);
  }
  int64_t waves = team / chip.waveSize;
  if (waves <= 1)
    return result;

  // Each call has its own memory, so one barrier is enough.
  GpuArray partials = shared(ElementType::I32, {std::ssize(values), waves});
  ifThen(b, equal(lane, 0), [&] {
    for (int64_t i = 0; i < std::ssize(result); ++i)
      partials[i][wave].storeWords(toWords(b, result[i]), 1);
  });
  barrier();
  for (int64_t source = 0; source < waves; ++source) {
    Values other;
    for (int64_t i = 0; i < std::ssize(result); ++i)
      other.push_back(
          fromWords(b, partials[i][source].loadWords(1), result[i].getType()));
    result = source == 0 ? other : combine(result, other);
  }
  return result;
}

template <typename Number, typename Operation>
static Number reduceOne(KernelBuilder &kernel, int64_t team, Value value,
                        Operation operation) {
  Emitter &b = kernel.b;
  return {b, kernel.reduce(team, value, [&](ValueRange lhs, ValueRange rhs) {
            return Values{
                operation(Number(b, lhs[0]), Number(b, rhs[0])).value(b)};
          })[0]};
}

Float KernelBuilder::sum(int64_t team, const Float &value) {
  return reduceOne<Float>(*this, team, value.value(b), std::plus());
}

Float KernelBuilder::maximum(int64_t team, const Float &value) {
  return reduceOne<Float>(*this, team, value.value(b), maxNum);
}

Int KernelBuilder::sumInts(int64_t team, const Int &value) {
  return reduceOne<Int>(*this, team, value.as(b, 32), std::plus());
}

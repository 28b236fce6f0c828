//===- GlobalMemory.cpp - Guarded accesses to global memory ---------------===//

#include "GlobalMemory.h"
#include "Utils/Words.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"

using namespace mlir;
using namespace nnmlir;

GlobalMemory::GlobalMemory(GpuKernel &kernel, tile::ViewOp op, bool written,
                           const ViewAccess::Part &origin,
                           const ViewAccess::Part &uniform)
    : kernel(kernel), b(kernel.b) {
  ByteOffset start =
      usesBuffer(kernel) ? origin.offset : origin.offset + uniform.offset;
  valid = origin.valid & uniform.valid;
  base =
      advance(b,
              kernel.address(op.getSource(),
                             static_cast<int64_t>(op.getAlignment()), written),
              start.total());
  if (!usesBuffer(kernel))
    return;
  // What is uniform costs no vector instruction. Chips differ in whether the
  // scalar offset counts in the range check, so an empty buffer gets none.
  scalarOffset = select(valid, uniform.offset.total(), 0).as(b, 32);
  constexpr unsigned kBufferSpace = 8;
  buffer = ROCDL::MakeBufferRsrcOp::create(
      b, LLVM::LLVMPointerType::get(b.getContext(), kBufferSpace), base,
      /*stride=*/Int(0).as(b, 16), select(valid, INT32_MAX, 0).as(b, 64),
      Int(kernel.chip.bufferFlags).as(b, 32));
}

Value GlobalMemory::bufferOffset(const Place &place) const {
  Int offset = select(place.varying,
                      select(place.steady, place.offset.total(), kOutOfRange),
                      kOutOfRange);
  return (offset | (place.outside & kOutOfRange)).as(b, 32);
}

Value GlobalMemory::pointer(const Place &place) const {
  return advance(b, advance(b, base, place.offset.variable),
                 place.offset.constant);
}

Value GlobalMemory::load(int64_t bytes, const Place &place,
                         int64_t alignmentBytes) const {
  Type type = rawType(b, bytes);
  // Widening belongs to the load; later, it would cost an instruction.
  auto widen = [&](Value value) {
    return bytes < 4 ? toWords(b, value)[0] : value;
  };
  if (buffer)
    return widen(ROCDL::RawPtrBufferLoadOp::create(
        b, type,
        ValueRange{buffer, bufferOffset(place), scalarOffset,
                   Int(0).as(b, 32)}));
  Bool condition = place.steady & (valid & place.varying);
  if (kernel.chip.vendor == Vendor::Nvidia)
    return loadIf(b, condition.value(b), type, pointer(place));
  // With branches in a loop, LLVM moves its products past them all, and spills
  // their factors.
  Value address = pointer(place);
  if (!condition.is(true))
    address = LLVM::SelectOp::create(b, condition.value(b), address,
                                     kernel.zerosAddress());
  return widen(LLVM::LoadOp::create(b, type, address, alignmentBytes));
}

void GlobalMemory::store(Value value, const Place &place) const {
  if (buffer) {
    ROCDL::RawPtrBufferStoreOp::create(
        b, TypeRange(),
        ValueRange{value, buffer, bufferOffset(place), scalarOffset,
                   Int(0).as(b, 32)});
    return;
  }
  ifThen(b, valid & place.steady & place.varying, [&] {
    LLVM::StoreOp::create(b, value, pointer(place), bytesOf(value.getType()));
  });
}

void GlobalMemory::storeIf(const Bool &wanted, Value value,
                           const ByteOffset &offset) const {
  int64_t bytes = bytesOf(value.getType());
  Values operands = {(valid & wanted).value(b), pointer({offset})};
  operands.append(toWords(b, value));
  std::string registers, constraints = "b,l";
  for (size_t i = 2; i < operands.size(); ++i) {
    registers += concat(i == 2 ? "$" : ", $", i);
    constraints += ",r";
  }
  emitPtx(b, {}, operands,
          bytes > 4 ? concat("@$0 st.global.v", bytes / 4, ".b32 [$1], {",
                             registers, "};")
                    : concat("@$0 st.global.u", 8 * bytes, " [$1], $2;"),
          constraints);
}

void GlobalMemory::guard(const Bool &condition,
                         function_ref<void(const Bool &)> body) const {
  if (buffer)
    body(condition);
  else
    ifThen(b, condition, [&] { body(true); });
}

void GlobalMemory::copyAsync(Value shared, int64_t bytes, const Place &place,
                             const Int &readBytes) const {
  if (buffer) {
    Value zero = Int(0).as(b, 32);
    ROCDL::RawPtrBufferLoadLdsOp::create(
        b, TypeRange(),
        ValueRange{buffer, shared, Int(bytes).as(b, 32), bufferOffset(place),
                   scalarOffset, /*offset=*/zero, /*aux=*/zero});
    return;
  }
  // With a source size of 0, the address is not read.
  Int size = select(place.steady & (valid & place.varying), readBytes, 0);
  NVVM::CpAsyncOp::create(b, shared, pointer(place), bytes,
                          bytes == 16 ? NVVM::LoadCacheModifierKind::CG
                                      : NVVM::LoadCacheModifierKind::CA,
                          size.as(b, 32));
}

void GlobalMemory::copyChunkIf(const Bool &wanted, Value shared,
                               int64_t sharedOffset, const Place &place,
                               const Int &readBytes, bool sharesSectors) const {
  Value address = LLVM::PtrToIntOp::create(b, b.getI32Type(), shared);
  Int size = select(place.steady & (valid & place.varying), readBytes, 0);
  Values operands = {wanted.value(b), address, pointer(place)};
  bool isWhole = size.is(16);
  if (!isWhole)
    operands.push_back(size.as(b, 32));
  emitPtx(b, {}, operands,
          concat("@$0 cp.async.", sharesSectors ? "ca" : "cg",
                 ".shared.global [$1+", sharedOffset, "], [$2], 16",
                 isWhole ? ";" : ", $3;"),
          concat("b,r,l", isWhole ? "" : ",r", ",~{memory}"));
}

void GlobalMemory::copyFromShared(Value shared, const Int &bytes,
                                  const Place &place) const {
  ifThen(b, valid & place.steady & place.varying, [&] {
    NVVM::CpAsyncBulkSharedCTAToGlobalOp::create(
        b, pointer(place), shared, bytes.as(b, 32), /*l2CacheHint=*/Value(),
        /*byteMask=*/Value());
  });
}

void GlobalMemory::copyToShared(Value shared, const Int &bytes,
                                const ByteOffset &offset, Value barrier,
                                bool multicast) const {
  auto [destination, workgroups] = copyDestination(b, shared, multicast);
  NVVM::CpAsyncBulkGlobalToSharedClusterOp::create(
      b, destination, pointer({offset}), barrier, bytes.as(b, 32), workgroups,
      /*l2CacheHint=*/Value());
}

void GlobalMemory::cache(const Int &bytes, const Place &place) const {
  ifThen(b, valid & place.steady & place.varying, [&] {
    NVVM::CpAsyncBulkPrefetchOp::create(b, pointer(place), bytes.as(b, 32),
                                        /*l2CacheHint=*/Value());
  });
}

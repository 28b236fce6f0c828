//===- GpuArray.cpp - Memory as a kernel sees it --------------------------===//

#include "GpuArray.h"
#include "Utils/Hardware.h"
#include "Utils/Words.h"
#include "nn-mlir/Dialect/Utils/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

static bool isGlobal(Value pointer) {
  return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
         kGlobalSpace;
}

GpuArray GpuArray::operator[](const Int &index) const {
  GpuArray result =
      *this + index.withBits(isGlobal(base) ? 64 : 32) * strides.front();
  result.strides.erase(result.strides.begin());
  return result;
}

GpuArray GpuArray::operator+(const Int &elements) const {
  GpuArray result = *this;
  if (std::optional<int64_t> constant = elements.constant())
    result.constantOffset += *constant;
  else
    result.offset = offset + elements.withBits(isGlobal(base) ? 64 : 32);
  return result;
}

GpuArray GpuArray::streaming() const {
  GpuArray result = *this;
  result.nontemporal = true;
  return result;
}

GpuArray GpuArray::inWorkgroup(const Int &rank) const {
  GpuArray result = *this;
  result.base = NVVM::MapaOp::create(*b, clusterPointerType(*b), pointer(),
                                     rank.as(*b, 32));
  result.offset = result.constantOffset = 0;
  return result;
}

Value GpuArray::pointer() const {
  Value result = base;
  for (const Int &elements : {offset, Int(constantOffset)})
    if (!elements.is(0))
      result = LLVM::GEPOp::create(
          *b, base.getType(), b->getIntegerType(8 * byteWidth(type)), result,
          ValueRange{elements.as(*b, isGlobal(base) ? 64 : 32)},
          isGlobal(base) ? LLVM::GEPNoWrapFlags::none
                         : LLVM::GEPNoWrapFlags::inbounds);
  return result;
}

Values GpuArray::loadWords(int64_t count) const {
  int64_t step = std::min(count, kChunkBytes / byteWidth(type)),
          bytes = step * byteWidth(type);
  Values words;
  for (int64_t i = 0; i < count; i += step)
    llvm::append_range(
        words,
        toWords(*b, LLVM::LoadOp::create(*b, rawType(*b, bytes),
                                         (*this + i).pointer(), bytes,
                                         /*isVolatile=*/false, nontemporal)));
  return words;
}

void GpuArray::storeWords(ValueRange words, int64_t count) const {
  int64_t step = std::min(count, kChunkBytes / byteWidth(type)),
          bytes = step * byteWidth(type);
  for (int64_t i = 0; i < count; i += step) {
    ValueRange piece = words.slice(i * byteWidth(type) / 4, (bytes + 3) / 4);
    LLVM::StoreOp::create(*b, fromWords(*b, piece, rawType(*b, bytes)),
                          (*this + i).pointer(), bytes,
                          /*isVolatile=*/false, nontemporal);
  }
}

Floats GpuArray::unpack(ValueRange words, int64_t count) const {
  Floats result;
  for (int64_t i = 0; i < count; ++i) {
    Int word(*b, words[i * byteWidth(type) / 4]);
    if (type == ElementType::F16) {
      Value half =
          fromWords(*b, (i % 2 ? word >> 16 : word).value(*b), b->getF16Type());
      result.emplace_back(*b, arith::ExtFOp::create(*b, b->getF32Type(), half));
    } else {
      // A bf16 is the upper half of an f32.
      result.push_back(fromBits(type == ElementType::F32 ? word
                                : i % 2                  ? word & 0xFFFF0000
                                                         : word << 16));
    }
  }
  return result;
}

Floats GpuArray::load(int64_t count) const {
  return unpack(loadWords(count), count);
}

void GpuArray::storeFloats(ArrayRef<Float> values) const {
  Value packed =
      roundAndPack(*b, toValues(*b, values), toMlirType(b->getContext(), type));
  storeWords(toWords(*b, packed), std::ssize(values));
}

Int GpuArray::loadInt() const {
  int64_t bytes = byteWidth(type);
  Int value(*b, LLVM::LoadOp::create(*b, b->getIntegerType(8 * bytes),
                                     pointer(), bytes));
  return bytes < 4 ? narrow(value) : value;
}

void GpuArray::storeInt(const Int &value) const {
  LLVM::StoreOp::create(*b, value.as(*b, 8 * byteWidth(type)), pointer(),
                        byteWidth(type));
}

//===- Host.cpp - The host's side of an op being lowered ------------------===//

#include "Host.h"
#include "nn-mlir/Dialect/Utils/Types.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numeric>

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kScratchAlignmentBytes = 256;

int64_t Buffer::vectorWidth() const {
  if (!strides.back().is(1))
    return 1;
  int64_t width =
      std::gcd(std::min(alignmentBytes, kChunkBytes) / byteWidth(type),
               shape.back().constant().value_or(1));
  // Only a dense buffer has strides that are not constants, and they are
  // multiples of its last extent.
  for (auto [extent, stride] : llvm::drop_end(llvm::zip(shape, strides)))
    if (!extent.is(1))
      width = std::gcd(width, stride.constant().value_or(0));
  return width;
}

Host::Host(Operation *op, std::vector<TensorOperand> operands,
           const Target &target, gpu::GPUModuleOp module, std::string name)
    : b(op->getLoc(), op), target(target), chip(*target.chip), module(module),
      name(std::move(name)), op(op), operands(std::move(operands)) {}

static Buffer withShape(Value memref, ArrayRef<Int> shape,
                        int64_t alignmentBytes) {
  auto type = cast<MemRefType>(memref.getType());
  Buffer buffer{memref, *toElementType(type.getElementType()),
                SmallVector<Int>(shape), SmallVector<Int>(shape.size(), 1),
                alignmentBytes};
  if (auto strided = dyn_cast<StridedLayoutAttr>(type.getLayout()))
    llvm::copy(strided.getStrides(), buffer.strides.begin());
  else
    for (size_t i = shape.size(); i-- > 1;)
      buffer.strides[i - 1] = buffer.strides[i] * shape[i];
  return buffer;
}

Buffer Host::tensor(StringRef name) {
  auto operand = llvm::find_if(
      operands, [&](const TensorOperand &other) { return other.name == name; });
  if (operand == operands.end())
    return {};
  return describe(operandNamed(name), operand->firstElementAlignmentBytes());
}

Buffer Host::describe(Value memref, int64_t alignmentBytes) {
  SmallVector<Int> shape;
  for (auto [dim, extent] :
       llvm::enumerate(cast<MemRefType>(memref.getType()).getShape()))
    shape.push_back(extent == kDynamic
                        ? Int(b, memref::DimOp::create(
                                     b, memref, static_cast<int64_t>(dim)))
                        : extent);
  return withShape(memref, shape, alignmentBytes);
}

Buffer Host::scratch(ElementType type, ArrayRef<Int> shape,
                     ArrayRef<int64_t> strides) {
  SmallVector<int64_t> extents;
  Values dynamic;
  for (const Int &extent : shape) {
    extents.push_back(extent.constant().value_or(kDynamic));
    if (!extent.constant())
      dynamic.push_back(extent.value(b));
  }
  MemRefLayoutAttrInterface layout;
  if (!strides.empty())
    layout = StridedLayoutAttr::get(b.getContext(), 0, strides);
  allocations.push_back(
      gpu::AllocOp::create(
          b, MemRefType::get(extents, toMlirType(b.getContext(), type), layout),
          Type(), ValueRange(), dynamic, ValueRange())
          .getMemref());
  return withShape(allocations.back(), shape, kScratchAlignmentBytes);
}

void Host::requireEqual(const Int &lhs, const Int &rhs, StringRef message) {
  require(b, lhs, rhs, message);
  require(b, rhs, lhs, message);
}

void Host::freeWorkspace() {
  b.setInsertionPointAfter(op);
  for (Value memref : allocations)
    gpu::DeallocOp::create(b, Type(), ValueRange(), memref);
}

//===- Packager.cpp - From compiled IR to a kernel package ----------------===//

#include "Packager.h"
#include "nn-mlir/Dialect/Tile/IR/Tile.h"
#include "nn-mlir/Dialect/Utils/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace nnmlir;

namespace {

/// Interprets the host function symbolically, op by op.
class Packager {
public:
  Packager(gpu::ObjectAttr object, int32_t indexBytes)
      : object(object), indexBytes(indexBytes) {}
  Result<Package> run(func::FuncOp function);

private:
  void addTensor(BlockArgument argument);
  bool interpret(Operation &op);
  bool arithmetic(Operation *op, LaunchExpr::Op kind);
  void addAddress(tile::AddressOp op);
  void addTensorMap(tile::TensorMapOp op);
  void addLaunch(gpu::LaunchFuncOp op);
  std::vector<LaunchExpr> numbersOf(ValueRange values);

  gpu::ObjectAttr object;
  int32_t indexBytes;
  Package package;
  DenseMap<Value, LaunchExpr> numbers;
  DenseMap<Value, KernelArgument> pointers;
};

} // namespace

void Packager::addTensor(BlockArgument argument) {
  auto type = cast<MemRefType>(argument.getType());
  TensorSpec spec{.type = *toElementType(type.getElementType()),
                  .shape = type.getShape()};
  auto strided = dyn_cast<StridedLayoutAttr>(type.getLayout());
  spec.strides.resize(spec.shape.size());
  LaunchExpr dense = 1;
  for (int64_t i = type.getRank(); i-- > 0;) {
    spec.strides[i] = strided ? strided.getStrides()[i] : dense;
    dense = LaunchExpr::binary(
        LaunchExpr::Op::Mul, dense,
        type.isDynamicDim(i) ? LaunchExpr::extent(argument.getArgNumber(), i)
                             : type.getDimSize(i));
  }
  package.tensors.push_back(std::move(spec));
}

std::vector<LaunchExpr> Packager::numbersOf(ValueRange values) {
  std::vector<LaunchExpr> result;
  for (Value value : values)
    result.push_back(numbers.lookup(value));
  return result;
}

bool Packager::arithmetic(Operation *op, LaunchExpr::Op kind) {
  std::vector<LaunchExpr> operands = numbersOf(op->getOperands());
  numbers[op->getResult(0)] =
      LaunchExpr::binary(kind, operands[0], operands[1]);
  return true;
}

void Packager::addAddress(tile::AddressOp op) {
  BufferArgument buffer;
  if (auto argument = dyn_cast<BlockArgument>(op.getSource())) {
    buffer.tensor = static_cast<int32_t>(argument.getArgNumber());
    TensorSpec &spec = package.tensors[buffer.tensor];
    spec.alignmentBytes =
        std::max(spec.alignmentBytes, static_cast<int64_t>(op.getAlignment()));
    spec.written |= op.getWritten();
  }
  pointers[op] = buffer;
}

void Packager::addTensorMap(tile::TensorMapOp op) {
  TensorMapArgument map{
      .buffer = std::get<BufferArgument>(pointers.lookup(op.getAddress())),
      .type = *toElementType(op.getElementType()),
      .extents = numbersOf(op.getExtents()),
      .strideBytes = numbersOf(op.getStrides()),
      .elementSteps = op.getSteps(),
      .box = op.getBox(),
      .lowerCorner = numbersOf(op.getLower()),
      .upperCorner = numbersOf(op.getUpper()),
      .swizzleBytes = static_cast<int32_t>(op.getSwizzle())};
  pointers[op] = std::move(map);
}

void Packager::addLaunch(gpu::LaunchFuncOp op) {
  auto constant = [](Value value) {
    return value ? static_cast<int32_t>(*getConstantIntValue(value)) : 0;
  };
  KernelLaunch launch{
      .name = op.getKernelName().str(),
      .grid = {numbers.lookup(op.getGridSizeX()),
               numbers.lookup(op.getGridSizeY()),
               numbers.lookup(op.getGridSizeZ())},
      .block = {constant(op.getBlockSizeX()), constant(op.getBlockSizeY()),
                constant(op.getBlockSizeZ())},
      .dynamicSharedBytes = constant(op.getDynamicSharedMemorySize())};
  if (gpu::KernelTableAttr kernels = object.getKernels()) {
    gpu::KernelMetadataAttr kernel = kernels.lookup(op.getKernelName());
    auto field = [&](StringRef name) {
      return static_cast<int32_t>(kernel.getAttr<IntegerAttr>(name).getInt());
    };
    launch.staticSharedBytes = field("group_segment_fixed_size");
    launch.registers = field("vgpr_count");
    launch.spillBytes = field("private_segment_fixed_size");
  }
  for (Value operand : op.getKernelOperands())
    launch.arguments.push_back(
        operand.getType().isIndex()
            ? ScalarArgument{numbers.lookup(operand), indexBytes}
            : pointers.lookup(operand));
  package.launches.push_back(std::move(launch));
}

bool Packager::interpret(Operation &operation) {
  using enum LaunchExpr::Op;
  auto define = [&](Value value, LaunchExpr number) {
    numbers[value] = std::move(number);
    return true;
  };
  return TypeSwitch<Operation *, bool>(&operation)
      .Case([&](arith::ConstantOp op) {
        return define(op, *getConstantIntValue(op.getValue()));
      })
      .Case([&](memref::DimOp op) {
        return define(op,
                      LaunchExpr::extent(
                          cast<BlockArgument>(op.getSource()).getArgNumber(),
                          *op.getConstantIndex()));
      })
      .Case([&](tile::ComputeUnitsOp op) {
        return define(op, LaunchExpr::computeUnits());
      })
      .Case([&](arith::AddIOp op) { return arithmetic(op, Add); })
      .Case([&](arith::SubIOp op) { return arithmetic(op, Sub); })
      .Case([&](arith::MulIOp op) { return arithmetic(op, Mul); })
      .Case([&](arith::DivUIOp op) { return arithmetic(op, FloorDiv); })
      .Case([&](arith::MinSIOp op) { return arithmetic(op, Min); })
      .Case([&](arith::MaxSIOp op) { return arithmetic(op, Max); })
      .Case([&](arith::CmpIOp op) {
        return op.getPredicate() == arith::CmpIPredicate::sle;
      })
      .Case([&](cf::AssertOp op) {
        auto comparison = op.getArg().getDefiningOp<arith::CmpIOp>();
        if (comparison)
          package.requirements.push_back({numbers.lookup(comparison.getLhs()),
                                          numbers.lookup(comparison.getRhs()),
                                          op.getMsg().str()});
        return comparison != nullptr;
      })
      .Case([&](gpu::AllocOp op) {
        bool first = package.workspaceBytes.constant() == 0;
        package.workspaceBytes = op.getType().getNumElements() *
                                 op.getType().getElementTypeBitWidth() / 8;
        return first;
      })
      .Case([&](tile::AddressOp op) { return addAddress(op), true; })
      .Case([&](tile::TensorMapOp op) { return addTensorMap(op), true; })
      .Case([&](gpu::LaunchFuncOp op) { return addLaunch(op), true; })
      .Default([](Operation *op) {
        return isa<gpu::DeallocOp, func::ReturnOp>(op);
      });
}

Result<Package> Packager::run(func::FuncOp function) {
  package.binary = object.getObject().str();
  for (BlockArgument argument : function.getArguments())
    addTensor(argument);
  for (Operation &op : function.front())
    if (!interpret(op))
      return failedWith("a kernel package cannot express this ",
                        op.getName().getStringRef().str());
  return std::move(package);
}

Result<Package> nnmlir::buildPackage(ModuleOp module, int32_t indexBytes) {
  gpu::BinaryOp binary = *module.getOps<gpu::BinaryOp>().begin();
  return Packager(cast<gpu::ObjectAttr>(binary.getObjects()[0]), indexBytes)
      .run(*module.getOps<func::FuncOp>().begin());
}

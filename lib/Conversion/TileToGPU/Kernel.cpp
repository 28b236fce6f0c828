//===- Kernel.cpp - A kernel that is being distributed --------------------===//

#include "Kernel.h"

#include "mlir/Dialect/AMDGPU/IR/AMDGPUDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/LLVMIR/ROCDLDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace nnmlir;

/// The same on both vendors.
static constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

int64_t nnmlir::bytesOf(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return (vector ? vector.getNumElements() : 1) *
         getElementTypeOrSelf(type).getIntOrFloatBitWidth() / 8;
}

Value nnmlir::advance(Emitter &b, Value pointer, const Int &offsetBytes) {
  if (offsetBytes.is(0))
    return pointer;
  return LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer,
                             ValueRange{offsetBytes.as(b, 64)});
}

static tile::ScheduleAttr scheduleOf(gpu::GPUFuncOp kernel) {
  return kernel->getAttrOfType<tile::ScheduleAttr>(
      tile::ScheduleAttr::kOnKernel);
}

Kernel::Kernel(gpu::GPUFuncOp source, gpu::LaunchFuncOp launch,
               int64_t sharedBytes)
    : b(source.getLoc(), source), host(launch.getLoc(), launch),
      schedule(scheduleOf(source).getSchedule()),
      chip(*scheduleOf(source).getTarget().chip), source(source),
      launch(launch), sharedBytes(sharedBytes) {
  // AMD kernels declare their shared memory, as Miir hosts give none at launch.
  // NVIDIA kernels can get more than 48 KiB only at launch.
  bool amd = chip.vendor == Vendor::Amd;
  LLVM::GlobalOp global;
  if (sharedBytes > 0)
    global = LLVM::GlobalOp::create(
        b, LLVM::LLVMArrayType::get(b.getI8Type(), amd ? sharedBytes : 0),
        /*isConstant=*/false,
        amd ? LLVM::Linkage::Internal : LLVM::Linkage::External,
        (source.getName() + "_shared").str(), Attribute(),
        /*alignment=*/1024, kSharedSpace);
  function =
      gpu::GPUFuncOp::create(b, source.getName(), b.getFunctionType({}, {}));
  function->setDiscardableAttrs(source->getDiscardableAttrDictionary());
  function.setKnownBlockSize(source.getKnownBlockSize());
  b.setInsertionPointToStart(&function.front());
  if (global)
    shared = LLVM::AddressOfOp::create(b, global);

  // Reading the wave's number from one lane tells the back end it is uniform.
  Int thread(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  lane = thread % chip.waveSize;
  Value number = (thread / chip.waveSize).as(b, 32);
  if (amd)
    number = ROCDL::ReadfirstlaneOp::create(b, number.getType(), number);
  else
    number = NVVM::ShflOp::create(b, number.getType(), Int(-1).as(b, 32),
                                  number, Int(0).as(b, 32), Int(31).as(b, 32),
                                  NVVM::ShflKind::idx,
                                  /*return_value_and_is_valid=*/nullptr);
  wave = fromInteger(b, number);
}

void Kernel::finish() {
  gpu::ReturnOp::create(b);
  source.erase();
  Value dynamicShared = chip.vendor == Vendor::Nvidia && sharedBytes > 0
                            ? Int(sharedBytes).as(host, 32)
                            : nullptr;
  gpu::LaunchFuncOp::create(host, function, launch.getGridSizeOperandValues(),
                            launch.getBlockSizeOperandValues(), dynamicShared,
                            hostOperands);
  launch.erase();
}

Value Kernel::addArgument(Value onHost, ArrayRef<NamedAttribute> attributes) {
  unsigned position = function.getNumArguments();
  (void)function.insertArgument(position, onHost.getType(),
                                b.getDictionaryAttr(attributes), b.getLoc());
  hostOperands.push_back(onHost);
  return function.getArgument(position);
}

Value Kernel::hostValue(tile::Symbol symbol) {
  Value operand =
      launch.getKernelOperand(cast<BlockArgument>(symbol.value).getArgNumber());
  return symbol.dim < 0 ? operand
                        : memref::DimOp::create(host, operand, symbol.dim);
}

Value Kernel::extentArgument(tile::Symbol symbol) {
  Value &argument = arguments[{symbol.value, symbol.dim}];
  if (!argument)
    argument = addArgument(hostValue(symbol));
  return argument;
}

Value Kernel::hostAddress(Value memref, int64_t alignmentBytes, bool written) {
  return tile::AddressOp::create(
      host, LLVM::LLVMPointerType::get(host.getContext(), kGlobalSpace),
      hostValue({memref}), alignmentBytes, written);
}

Value Kernel::address(Value memref, int64_t alignmentBytes, bool written) {
  Value &argument = arguments[{memref, -1}];
  if (!argument) {
    SmallVector<NamedAttribute> attributes = {b.getNamedAttr(
        LLVM::LLVMDialect::getNoAliasAttrName(), b.getUnitAttr())};
    if (!written)
      attributes.push_back(b.getNamedAttr(
          LLVM::LLVMDialect::getReadonlyAttrName(), b.getUnitAttr()));
    argument =
        addArgument(hostAddress(memref, alignmentBytes, written), attributes);
  }
  return argument;
}

static Int product(const Size &size, const tile::Symbols &symbols,
                   function_ref<Int(tile::Symbol)> valueOf) {
  Int result = size.factor;
  for (auto [bit, symbol] : llvm::enumerate(symbols))
    if (size.symbols >> bit & 1)
      result = result * valueOf(symbol);
  return result;
}

Int Kernel::size(const Size &size, const tile::Symbols &symbols) {
  return product(size, symbols, [&](tile::Symbol symbol) {
    return Int(b, extentArgument(symbol));
  });
}

Int Kernel::hostSize(const Size &size, const tile::Symbols &symbols) {
  return product(size, symbols, [&](tile::Symbol symbol) {
    return Int(host, hostValue(symbol));
  });
}

Values Kernel::emitBlock(Block &block, Operation *last, Values state,
                         function_ref<Values(ValueRange)> emit) {
  for (Operation &op : block.without_terminator()) {
    if (&op == last) {
      state = emit(state);
    } else if (op.isAncestor(last)) {
      auto loop = cast<scf::ForOp>(op);
      state = forLoop(b, index(loop.getLowerBound()),
                      index(loop.getUpperBound()), index(loop.getStep()), state,
                      [&](Int position, ValueRange carried) {
                        mapping.map(loop.getInductionVar(), position.value(b));
                        return emitBlock(*loop.getBody(), last, carried, emit);
                      });
    } else if (auto dim = dyn_cast<memref::DimOp>(op)) {
      mapping.map(dim.getResult(), extentArgument(tile::symbolOf(dim)));
    } else if (!isa<tile::TileDialect>(op.getDialect())) {
      b.clone(op, mapping);
    }
  }
  return state;
}

void Kernel::emitBody(Operation *last, ValueRange state,
                      function_ref<Values(ValueRange)> emit) {
  for (BlockArgument argument : source.getArguments())
    if (argument.getType().isIndex())
      mapping.map(argument, extentArgument({argument}));
  emitBlock(source.front(), last, state, emit);
}

Int Kernel::ofThread(const BitMap &map) {
  auto split =
      map.images.begin() + std::min<std::ptrdiff_t>(log2Exact(chip.waveSize),
                                                    std::ssize(map.images));
  Int fromLane = apply(BitMap{{map.images.begin(), split}}, lane);
  // The extra bit keeps `apply` from assuming that the map covers every wave.
  return fromLane ^ apply(BitMap{{split, map.images.end()}}.append(2, 0), wave);
}

Value Kernel::sharedPointer(const Int &offsetBytes) {
  return LLVM::GEPOp::create(b, shared.getType(), b.getI8Type(), shared,
                             ValueRange{offsetBytes.as(b, 32)},
                             LLVM::GEPNoWrapFlags::inbounds);
}

Value Kernel::loadShared(Type type, const Int &offsetBytes) {
  return LLVM::LoadOp::create(b, type, sharedPointer(offsetBytes),
                              bytesOf(type));
}

void Kernel::storeShared(Value value, const Int &offsetBytes) {
  LLVM::StoreOp::create(b, value, sharedPointer(offsetBytes),
                        bytesOf(value.getType()));
}

void Kernel::barrier() {
  // On AMD, gpu.barrier would also wait for the global loads in flight.
  if (chip.vendor == Vendor::Amd)
    amdgpu::LDSBarrierOp::create(b);
  else
    gpu::BarrierOp::create(b);
}

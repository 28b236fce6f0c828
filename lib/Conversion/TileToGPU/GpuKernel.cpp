//===- GpuKernel.cpp - A kernel that is being distributed -----------------===//

#include "GpuKernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace nnmlir;

/// The reach of an AMD instruction's immediate offset in shared memory. LLVM
/// gives each access with a greater constant an address register of its own.
static constexpr int64_t kAmdOffsetBytes = 65536;

/// A sum without its constant terms, which are added to `constant` instead.
static Int moveConstants(Emitter &b, Value value, int64_t &constant) {
  if (auto sum = value.getDefiningOp<arith::AddIOp>()) {
    Int first = moveConstants(b, sum.getLhs(), constant);
    return first + moveConstants(b, sum.getRhs(), constant);
  }
  std::optional<int64_t> known = getConstantIntValue(value);
  constant += known.value_or(0);
  return known ? Int(0) : Int(b, value);
}

static tile::ScheduleAttr scheduleOf(gpu::GPUFuncOp kernel) {
  return kernel->getAttrOfType<tile::ScheduleAttr>(
      tile::ScheduleAttr::kOnKernel);
}

GpuKernel::GpuKernel(gpu::GPUFuncOp source, gpu::LaunchFuncOp launch,
                     int64_t sharedBytes)
    : b(source.getLoc(), source), host(launch.getLoc(), launch),
      schedule(scheduleOf(source).getSchedule()),
      chip(*scheduleOf(source).getTarget().chip), source(source),
      launch(launch), sharedBytes(sharedBytes) {
  LLVM::GlobalOp global;
  if (sharedBytes > 0)
    global = declareShared(b, chip, source.getName(), sharedBytes);
  function =
      gpu::GPUFuncOp::create(b, source.getName(), b.getFunctionType({}, {}));
  function->setDiscardableAttrs(source->getDiscardableAttrDictionary());
  function.setKnownBlockSize(source.getKnownBlockSize());
  b.setInsertionPointToStart(&function.front());
  if (global)
    sharedBases.push_back(LLVM::AddressOfOp::create(b, global));
  if (chip.vendor == Vendor::Amd)
    for (int64_t i = 1; i * kAmdOffsetBytes < sharedBytes; ++i)
      sharedBases.push_back(
          opaqueScalar(b, advance(b, sharedBases[0], i * kAmdOffsetBytes)));

  Int thread(b, gpu::ThreadIdOp::create(b, gpu::Dimension::x));
  lane = thread % chip.waveSize;
  wave = fromInteger(b, uniform(b, chip, (thread / chip.waveSize).as(b, 32)));
}

void GpuKernel::finish(int64_t clusterSize) {
  gpu::ReturnOp::create(b);
  source.erase();
  Value dynamicShared = sharedAtLaunch(host, chip, sharedBytes);
  std::optional<gpu::KernelDim3> cluster;
  if (clusterSize > 1) {
    Value one = Int(1).value(host);
    cluster = {Int(clusterSize).value(host), one, one};
  }
  gpu::LaunchFuncOp::create(host, function, launch.getGridSizeOperandValues(),
                            launch.getBlockSizeOperandValues(), dynamicShared,
                            hostOperands, /*asyncTokenType=*/nullptr,
                            /*asyncDependencies=*/{}, cluster);
  launch.erase();
}

Value GpuKernel::hostValue(tile::Symbol symbol) {
  Value operand =
      launch.getKernelOperand(cast<BlockArgument>(symbol.value).getArgNumber());
  return symbol.dim < 0 ? operand
                        : memref::DimOp::create(host, operand, symbol.dim);
}

Value GpuKernel::extentArgument(tile::Symbol symbol) {
  Value &argument = arguments[{symbol.value, symbol.dim}];
  if (!argument)
    argument = addArgument(hostValue(symbol));
  return argument;
}

Value GpuKernel::hostAddress(Value memref, int64_t alignmentBytes,
                             bool written) {
  return tile::AddressOp::create(
      host, LLVM::LLVMPointerType::get(host.getContext(), kGlobalSpace),
      hostValue({memref}), alignmentBytes, written);
}

Value GpuKernel::hostScratch(MemRefType type) {
  Value memref = gpu::AllocOp::create(host, type, Type(), ValueRange(),
                                      ValueRange(), ValueRange())
                     .getMemref();
  Emitter after(launch.getLoc(), launch.getContext());
  after.setInsertionPointAfter(launch);
  gpu::DeallocOp::create(after, Type(), ValueRange(), memref);
  return tile::AddressOp::create(
      host, LLVM::LLVMPointerType::get(host.getContext(), kGlobalSpace), memref,
      bytesOf(type.getElementType()), /*written=*/true);
}

Value GpuKernel::address(Value memref, int64_t alignmentBytes, bool written) {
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

Value GpuKernel::zerosAddress() {
  if (zeros)
    return zeros;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(function);
  auto global = LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI8Type(), kChunkBytes),
      /*isConstant=*/true, LLVM::Linkage::Internal,
      (function.getName() + "_zeros").str(),
      b.getStringAttr(std::string(kChunkBytes, 0)), kChunkBytes, kGlobalSpace);
  b.setInsertionPointToStart(&function.front());
  // For gfx942, LLVM would compute a known address again in every step.
  zeros = opaqueScalar(b, LLVM::AddressOfOp::create(b, global));
  return zeros;
}

static Int product(const Size &size, const tile::Symbols &symbols,
                   function_ref<Int(tile::Symbol)> valueOf) {
  Int result = size.factor;
  for (auto [bit, symbol] : llvm::enumerate(symbols))
    if (size.symbols >> bit & 1)
      result = result * valueOf(symbol);
  return result;
}

Int GpuKernel::size(const Size &size, const tile::Symbols &symbols) {
  return product(size, symbols, [&](tile::Symbol symbol) {
    return Int(b, extentArgument(symbol));
  });
}

Int GpuKernel::hostSize(const Size &size, const tile::Symbols &symbols) {
  return product(size, symbols, [&](tile::Symbol symbol) {
    return Int(host, hostValue(symbol));
  });
}

Values GpuKernel::emitLoop(scf::ForOp loop, Operation *last, ValueRange state,
                           function_ref<Values(ValueRange)> emit) {
  auto body = [&](const Int &position, ValueRange carried) {
    mapping.map(loop.getInductionVar(), position.value(b));
    return emitBlock(*loop.getBody(), last, carried, emit);
  };
  Int begin = index(loop.getLowerBound()), end = index(loop.getUpperBound());
  if (!schedule.queue)
    return forLoop(b, begin, end, index(loop.getStep()), state, body);

  Values initial = state;
  initial.push_back(begin.value(b));
  auto dealt = scf::WhileOp::create(
      b, ValueRange(initial).getTypes(), initial,
      [&](OpBuilder &, Location, ValueRange values) {
        scf::ConditionOp::create(b, less({b, values.back()}, end).value(b),
                                 values);
      },
      [&](OpBuilder &, Location, ValueRange values) {
        scf::YieldOp::create(b, body({b, values.back()}, values.drop_back()));
      });
  return dealt.getResults().drop_back();
}

Values GpuKernel::emitBlock(Block &block, Operation *last, Values state,
                            function_ref<Values(ValueRange)> emit) {
  for (Operation &op : block.without_terminator()) {
    if (&op == last) {
      state = emit(state);
    } else if (op.isAncestor(last)) {
      state = emitLoop(cast<scf::ForOp>(op), last, state, emit);
    } else if (auto dim = dyn_cast<memref::DimOp>(op)) {
      mapping.map(dim.getResult(), extentArgument(tile::symbolOf(dim)));
    } else if (!isa<tile::TileDialect>(op.getDialect())) {
      b.clone(op, mapping);
    }
  }
  return state;
}

Values GpuKernel::emitBody(Operation *last, ValueRange state,
                           function_ref<Values(ValueRange)> emit) {
  for (BlockArgument argument : source.getArguments())
    if (argument.getType().isIndex())
      mapping.map(argument, extentArgument({argument}));
  return emitBlock(source.front(), last, state, emit);
}

Int GpuKernel::ofThread(const BitMap &map) {
  auto split =
      map.images.begin() + std::min<std::ptrdiff_t>(log2Exact(chip.waveSize),
                                                    std::ssize(map.images));
  Int fromLane = apply(BitMap{{map.images.begin(), split}}, lane);
  // The extra bit keeps `apply` from assuming that the map covers every wave.
  return fromLane ^ apply(BitMap{{split, map.images.end()}}.append(2, 0), wave);
}

Value GpuKernel::sharedPointer(const Int &offsetBytes) {
  Value base = sharedBases[0];
  Int offset = offsetBytes;
  if (sharedBases.size() > 1) {
    int64_t constant = 0;
    Int rest = moveConstants(b, offset.value(b), constant);
    if (int64_t i = constant / kAmdOffsetBytes;
        i > 0 && i < std::ssize(sharedBases)) {
      base = sharedBases[i];
      offset = rest + constant % kAmdOffsetBytes;
    }
  }
  return LLVM::GEPOp::create(b, base.getType(), b.getI8Type(), base,
                             ValueRange{offset.as(b, 32)},
                             LLVM::GEPNoWrapFlags::inbounds);
}

Value GpuKernel::loadShared(Type type, const Int &offsetBytes) {
  return LLVM::LoadOp::create(b, type, sharedPointer(offsetBytes),
                              bytesOf(type));
}

void GpuKernel::storeShared(Value value, const Int &offsetBytes) {
  LLVM::StoreOp::create(b, value, sharedPointer(offsetBytes),
                        bytesOf(value.getType()));
}

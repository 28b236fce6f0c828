//===- TileGemms.cpp - The tile-gemms pass --------------------------------===//

#include "DieOrder.h"
#include "Pieces.h"
#include "PixelOrder.h"
#include "TapRange.h"
#include "nn-mlir/Dialect/Tile/IR/Views.h"
#include "nn-mlir/Dialect/Tile/Transforms/Kernels.h"
#include "nn-mlir/Dialect/Tile/Transforms/Passes.h"
#include "nn-mlir/Dialect/Utils/Epilogues.h"
#include "nn-mlir/Dialect/Utils/Expr.h"
#include "nn-mlir/Dialect/Utils/Types.h"
#include "nn-mlir/Schedule/Scheduler.h"
#include "nn-mlir/Schedule/TileOrder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace nnmlir::tile {
#define GEN_PASS_DEF_TILEGEMMSPASS
#include "nn-mlir/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace nnmlir::tile

using namespace mlir;
using namespace nnmlir;
using namespace nnmlir::tile;
using enum AxisRole;

namespace {

/// What a workgroup knows of each axis of the tile in hand.
struct AxisValues {
  /// A batch axis's coordinate, or where a clipped axis starts.
  Int start;
  /// The extent, or how much of it a clipped axis visits.
  Int count;
};

/// Where a tile starts in the result, and its part of the reduction.
struct TilePlace {
  Int row, column, part;
};

class GemmTiler {
public:
  GemmTiler(GemmOp op, const Gemm &original, Symbols symbols,
            const KernelPlan &plan, gpu::GPUModuleOp module);
  void run(StringRef name);

private:
  Int extentOf(Symbol symbol) {
    return {b, symbol.dim < 0
                   ? symbol.value
                   : memref::DimOp::create(b, symbol.value, symbol.dim)};
  }
  SmallVector<AxisValues> axisExtents(function_ref<Symbol(Symbol)> translate);
  Int length(AxisRole role, ArrayRef<AxisValues> values) const;
  Int countTiles(ArrayRef<AxisValues> values) const;
  void requireNarrowIndices(ArrayRef<AxisValues> values);
  gpu::GPUFuncOp beginKernel(const Twine &name, ValueRange operands,
                             int64_t threads);
  void launch(gpu::GPUFuncOp kernel, const Int &workgroups, int64_t threads,
              ValueRange operands);
  void clipAxes(MutableArrayRef<AxisValues> values) const;
  Value emitView(Value source, View view, AxisRole absent,
                 ArrayRef<AxisValues> values);
  bool mainKernelFinishes() const {
    return schedule.splits == 1 && !epilogue.empty();
  }
  std::pair<Int, Int> shareOf(const Int &part, const Int &begin,
                              const Int &end) const;
  TilePlace placeTile(Int tile, MutableArrayRef<AxisValues> values);
  TilePlace placeWorkgroup(const Int &workgroup,
                           MutableArrayRef<AxisValues> values);
  Int tileOf(const Int &workgroup, ArrayRef<AxisValues> values) const {
    return chip.dies > 1 ? tileOfWorkgroup(workgroup, countTiles(values), chip)
                         : workgroup;
  }
  void emitTile(ValueRange memrefs, SmallVector<AxisValues> values,
                const Int &workgroup);
  void emitDirect(ValueRange memrefs, SmallVector<AxisValues> values,
                  const Int &workgroup);
  void emitSumKernel(const Twine &name, Value workspace);

  GemmOp op;
  Schedule schedule;
  const Chip &chip;
  Gemm gemm;
  Symbols symbols;
  const KernelPlan &plan;
  gpu::GPUModuleOp module;
  /// Behind gemm.views().
  SmallVector<Value> tensors;
  EpilogueBody epilogue;
  Emitter b;
};

} // namespace

GemmTiler::GemmTiler(GemmOp op, const Gemm &original, Symbols symbols,
                     const KernelPlan &plan, gpu::GPUModuleOp module)
    : op(op), schedule(op.getScheduleAttr().getSchedule()),
      chip(*op.getScheduleAttr().getTarget().chip),
      gemm(applySchedule(original, schedule)), symbols(std::move(symbols)),
      plan(plan), module(module), tensors{op.getA(), op.getB(), op.getC()},
      epilogue(*readEpilogue(op)), b(op.getLoc(), op) {
  llvm::append_range(tensors, op.getEpilogueTensors());
  if (schedule.swap)
    std::swap(tensors[0], tensors[1]);
}

SmallVector<AxisValues>
GemmTiler::axisExtents(function_ref<Symbol(Symbol)> translate) {
  return llvm::map_to_vector(gemm.axes(), [&](const Axis &axis) {
    return AxisValues{0,
                      axis.extent.isStatic()
                          ? Int(axis.extent.factor)
                          : extentOf(translate(symbols[log2Exact(
                                static_cast<int64_t>(axis.extent.symbols))]))};
  });
}

Int GemmTiler::length(AxisRole role, ArrayRef<AxisValues> values) const {
  Int product = 1;
  for (size_t i : gemm.a.axesOf(role))
    product = product * (ceilDiv(values[i].count, gemm.axes()[i].granule) *
                         gemm.axes()[i].granule);
  return product;
}

Int GemmTiler::countTiles(ArrayRef<AxisValues> values) const {
  if (const DepthwisePlan *depthwise = plan.depthwise()) {
    const TileSide &channels = depthwise->sides[kChannels];
    return ceilDiv(values[channels.axis].count, channels.size) *
           (schedule.parts * schedule.splits);
  }
  if (schedule.slab)
    return std::get<DirectPlan>(plan.details)
        .slabs->countWorkgroups<Int>(
            schedule, [&](size_t axis) { return values[axis].count; });
  if (schedule.isDirect()) {
    Int threads = schedule.splits;
    for (auto [axis, value, block] :
         llvm::zip(gemm.axes(), values, schedule.block))
      if (axis.role != GemmK)
        threads = threads * ceilDiv(value.count, block);
    return ceilDiv(threads, schedule.threads / schedule.sharers);
  }
  Int rows = ceilDiv(length(GemmM, values), schedule.tileM);
  Int columns = ceilDiv(length(GemmN, values), schedule.tileN);
  return rows * columns * length(Batch, values) * schedule.splits;
}

/// What needsWideIndices checks of the typical extents, for the real ones.
void GemmTiler::requireNarrowIndices(ArrayRef<AxisValues> values) {
  StringRef message = "the extents are too large for a kernel with 32-bit "
                      "indices; compile for typical extents as large as these";
  for (auto [view, tensor] : llvm::zip(gemm.views(), tensors)) {
    if (view->isStatic())
      continue;
    bool dense = cast<MemRefType>(tensor.getType()).getLayout().isIdentity();
    Int reach = 1, denseStride = 1;
    for (int64_t i = std::ssize(view->dims); i-- > 0;) {
      const ViewDim &dim = view->dims[i];
      Int lowest = dim.offset, highest = dim.offset;
      for (auto [coefficient, value] : llvm::zip(dim.coefficients, values)) {
        Int &end = coefficient < 0 ? lowest : highest;
        end = end + (coefficient == 0 ? 0 : (value.count - 1) * coefficient);
      }
      Int extent = dim.extent.isStatic() ? Int(dim.extent.factor)
                                         : extentOf({tensor, i});
      Int width = max(highest, extent - 1) - min(lowest, 0);
      reach = reach + width * (dense ? denseStride
                                     : std::max<int64_t>(dim.stride.factor, 1));
      denseStride = denseStride * extent;
    }
    require(b, reach * byteWidth(view->type), kMaxNarrowBytes, message);
  }
  Int results = length(Batch, values);
  results = results * length(GemmM, values);
  results = results * length(GemmN, values);
  require(b, max(results, length(GemmK, values)), kMaxNarrowExtent, message);
}

/// Leaves the builder in the kernel's body.
gpu::GPUFuncOp GemmTiler::beginKernel(const Twine &name, ValueRange operands,
                                      int64_t threads) {
  b.setInsertionPointToEnd(module.getBody());
  auto kernel = gpu::GPUFuncOp::create(
      b, name.str(), b.getFunctionType(operands.getTypes(), {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  kernel->setAttr(ScheduleAttr::kOnKernel, op.getScheduleAttr());
  kernel.setKnownBlockSize(
      ArrayRef<int32_t>{static_cast<int32_t>(threads), 1, 1});
  b.setInsertionPointToStart(&kernel.front());
  b.setInsertionPoint(gpu::ReturnOp::create(b));
  return kernel;
}

void GemmTiler::launch(gpu::GPUFuncOp kernel, const Int &workgroups,
                       int64_t threads, ValueRange operands) {
  b.setInsertionPoint(op);
  Value one = Int(1).value(b);
  gpu::KernelDim3 grid{workgroups.value(b), one, one},
      block{Int(threads).value(b), one, one};
  gpu::LaunchFuncOp::create(b, kernel, grid, block,
                            /*dynamicSharedMemorySize=*/nullptr, operands);
}

/// Keeps the values i of each clipped axis with 0 <= step * i + rest < extent.
void GemmTiler::clipAxes(MutableArrayRef<AxisValues> values) const {
  for (size_t i : gemm.a.axesOf(GemmK)) {
    // An axis that a schedule adds must keep its extent, bounded or not.
    const ViewDim *dim = gemm.axes()[i].clipped ? findClip(gemm, i) : nullptr;
    if (!dim)
      continue;
    Int rest = dim->offset;
    for (size_t batch : gemm.a.axesOf(Batch))
      rest = rest + values[batch].start * dim->coefficients[batch];
    int64_t step = dim->coefficients[i];
    Int start = ceilDiv(max(0 - rest, 0), step);
    Int end =
        min(ceilDiv(max(dim->extent.factor - rest, 0), step), values[i].count);
    values[i] = {start, max(end - start, 0)};
  }
}

Value GemmTiler::emitView(Value source, View view, AxisRole absent,
                          ArrayRef<AxisValues> values) {
  Values batch, extents, ranges;
  for (auto [axis, value] : llvm::zip(view.axes, values)) {
    if (axis.role == absent)
      continue;
    if (axis.role == Batch)
      batch.push_back(value.start.value(b));
    if (!axis.extent.isStatic())
      extents.push_back(value.count.value(b));
    if (axis.clipped)
      ranges.append({value.start.value(b), value.count.value(b)});
  }
  std::vector<size_t> absentAxes = view.axesOf(absent);
  for (size_t axis : llvm::reverse(absentAxes))
    view.eraseAxis(axis);
  MLIRContext *context = b.getContext();
  return ViewOp::create(
      b, ViewType::get(context, toMlirType(context, view.type)), source, batch,
      extents, ranges, getAxesAttr(context, view.axes),
      getIndexingMap(context, view), view.alignmentBytes);
}

/// Each part takes whole steps of a range of the reduction. Those that are
/// dealt start a step apart, and all go on to its end.
std::pair<Int, Int> GemmTiler::shareOf(const Int &part, const Int &begin,
                                       const Int &end) const {
  if (schedule.deal)
    return {min(begin + part * schedule.tileK, end), end};
  if (!schedule.window) {
    Int share = ceilDiv(ceilDiv(end - begin, schedule.tileK), schedule.splits) *
                schedule.tileK,
        first = min(begin + part * share, end);
    return {first, min(first + share, end)};
  }
  const WindowPlan &window = *std::get<RingPlan>(plan.details).window;
  Int first = window.stepAt(begin), steps = window.stepsBefore(end) - first,
      share = ceilDiv(steps, schedule.splits * window.stepsPerLoad()) *
              window.stepsPerLoad();
  auto startOf = [&](const Int &number) {
    return min(max(window.startOf(first + min(number * share, steps)), begin),
               end);
  };
  return {startOf(part), startOf(part + 1)};
}

/// Also starts the batch axes. See TileOrder.h.
TilePlace GemmTiler::placeTile(Int tile, MutableArrayRef<AxisValues> values) {
  auto takeDigit = [](Int &number, const Int &base) {
    Int digit = number % base;
    number = number / base;
    return digit;
  };
  int64_t pairRows = pairedSide(schedule) == GemmM ? 2 : 1,
          pairColumns = pairedSide(schedule) == GemmN ? 2 : 1;
  Int rowTiles = ceilDiv(length(GemmM, values), pairRows * schedule.tileM),
      columnTiles =
          ceilDiv(length(GemmN, values), pairColumns * schedule.tileN);
  bool rowsFirst = fastSide(gemm, schedule) == GemmM;
  Int row = takeDigit(tile, pairRows), column = takeDigit(tile, pairColumns);
  // Clipping makes some batches longer than others. Rotating them keeps a
  // workgroup that strides over the tiles from always meeting the long one. If
  // a round has whole sets of those residues, they come first and turn once a
  // round, which is exact.
  int64_t residues = schedule.copy == CopyMethod::Tma && !schedule.queue
                         ? countResidues(gemm)
                         : 1;
  Int pairs = tile, residue = takeDigit(tile, residues);
  Int fast = takeDigit(tile, rowsFirst ? rowTiles : columnTiles);
  Int batches = length(Batch, values) / residues,
      batch = takeDigit(tile, batches);
  Int slow = schedule.splits == 1
                 ? tile
                 : takeDigit(tile, rowsFirst ? columnTiles : rowTiles);
  row = ((rowsFirst ? fast : slow) * pairRows + row) * schedule.tileM;
  column = ((rowsFirst ? slow : fast) * pairColumns + column) * schedule.tileN;
  Int part = schedule.splits == 1 ? 0 : tile;
  if (residues > 1) {
    Int round = Int(b, gpu::GridDimOp::create(b, gpu::Dimension::x)) /
                (pairRows * pairColumns);
    Int turns = select(equal(round % residues, 0), pairs / round, slow);
    batch = batch * residues + (residue + turns) % residues;
  } else if (clipsByBatch(gemm)) {
    batch = (batch + slow) % batches;
  }
  std::vector<size_t> batchAxes = gemm.a.axesOf(Batch);
  for (size_t axis : llvm::reverse(batchAxes))
    values[axis].start = takeDigit(batch, values[axis].count);
  return {row, column, part};
}

TilePlace GemmTiler::placeWorkgroup(const Int &workgroup,
                                    MutableArrayRef<AxisValues> values) {
  if (!schedule.pin)
    return placeTile(tileOf(workgroup, values), values);
  PinnedTile tile = locatePinnedTile(workgroup, countTiles(values), gemm, chip);
  for (const auto &[axis, place] : tile.pixel)
    values[axis].count = 1;
  TilePlace result = placeTile(tile.number, values);
  for (const auto &[axis, place] : tile.pixel)
    values[axis].start = place;
  return result;
}

void GemmTiler::emitTile(ValueRange memrefs, SmallVector<AxisValues> values,
                         const Int &workgroup) {
  auto [row, column, part] = placeWorkgroup(workgroup, values);
  clipAxes(values);
  Value m = row.value(b), n = column.value(b);

  Value viewA = emitView(memrefs[0], gemm.a, GemmN, values);
  Value viewB = emitView(memrefs[1], gemm.b, GemmM, values);
  Int begin = 0, end = length(GemmK, values);
  if (const auto *waves = std::get_if<WavePlan>(&plan.details))
    end = waves->walkedLength(end);
  if (std::optional<SkippedTaps> skipped = findSkippedTaps(gemm, schedule))
    std::tie(begin, end) =
        skipped->side == GemmM
            ? neededReduction(*skipped, row, schedule.tileM)
            : neededReduction(*skipped, column, schedule.tileN);
  View result = gemm.c;
  if (schedule.splits > 1) {
    std::tie(begin, end) = shareOf(part, begin, end);
    result = partialSumsView(gemm, schedule.splits);
    values.push_back({part, schedule.splits});
  }
  Value viewC = emitView(memrefs[2], result, GemmK, values);
  Values fused;
  if (mainKernelFinishes())
    for (auto [memref, view] : llvm::zip(memrefs.drop_front(3), gemm.fused))
      fused.push_back(emitView(memref, view, GemmK, values));

  auto allocate = [&](int64_t rows, ElementType type) -> Value {
    Attribute space = gpu::AddressSpaceAttr::get(b.getContext(),
                                                 gpu::AddressSpace::Workgroup);
    return AllocOp::create(b, MemRefType::get({rows, schedule.tileK},
                                              toMlirType(b.getContext(), type),
                                              AffineMap(), space));
  };
  Value tileA = allocate(schedule.tileM, gemm.a.type),
        tileB = allocate(schedule.tileN, gemm.b.type);
  auto sumsType = VectorType::get({schedule.tileM, schedule.tileN},
                                  toMlirType(b.getContext(), gemm.sumType()));
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(sumsType));
  Values sums =
      forLoop(b, begin, end, schedule.stepsApart() * schedule.tileK, zero,
              [&](Int k, ValueRange partial) {
                CopyOp::create(b, viewA, m, k.value(b), tileA);
                CopyOp::create(b, viewB, n, k.value(b), tileB);
                return Values{MmaOp::create(b, tileA, tileB, partial[0])};
              });
  auto store =
      StoreOp::create(b, sums[0], viewC, m, n, fused, mainKernelFinishes());
  if (!gemm.fill.empty())
    store.setFill(gemm.fill);
  buildEpilogue(store, epilogue);
}

void GemmTiler::emitDirect(ValueRange memrefs, SmallVector<AxisValues> values,
                           const Int &workgroup) {
  values.push_back({0, schedule.splits});
  std::vector<View> wholes = {plan.a, plan.b, plan.c};
  if (mainKernelFinishes())
    llvm::append_range(wholes, gemm.fused);
  Values views;
  for (auto [memref, whole] : llvm::zip(memrefs, wholes)) {
    for (Axis &axis : whole.axes)
      axis.role = axis.role == Batch ? GemmM : axis.role;
    views.push_back(emitView(memref, whole, Batch, values));
  }
  buildEpilogue(DirectOp::create(b, workgroup.value(b), views[0], views[1],
                                 views[2], ValueRange(views).drop_front(3),
                                 clipsByBatch(gemm), mainKernelFinishes()),
                epilogue);
}

void GemmTiler::emitSumKernel(const Twine &name, Value workspace) {
  Values operands = {workspace};
  llvm::append_range(operands, ArrayRef(tensors).drop_front(2));
  SumOrder order = orderSums(gemm.c);
  View flat = flatView(gemm.c, order.ofResult);
  SumPlan sums = planSum(gemm.c, schedule.splits, chip);
  gpu::GPUFuncOp kernel = beginKernel(name, operands, sums.threads);
  SmallVector<AxisValues> values(flat.axes.size());
  Value result = emitView(kernel.getArgument(1), flat, GemmK, values);
  Values fused;
  for (auto [i, view] : llvm::enumerate(gemm.fused))
    fused.push_back(emitView(kernel.getArgument(2 + i),
                             flatView(view, order.ofResult), GemmK, values));
  auto sum = SumPartsOp::create(b, kernel.getArgument(0), result, fused,
                                !epilogue.empty());
  if (auto [rows, columns] = order.transposition; rows > 1)
    sum.setTransposed(ArrayRef({rows, columns}));
  buildEpilogue(sum, epilogue);
  launch(kernel, sums.workgroups, sums.threads, operands);
}

void GemmTiler::run(StringRef name) {
  SmallVector<AxisValues> hostExtents =
      axisExtents([](Symbol symbol) { return symbol; });
  bool isStatic = llvm::all_of(
      gemm.views(), [](const View *view) { return view->isStatic(); });
  if (schedule.indexBits == 32 && !isStatic)
    requireNarrowIndices(hostExtents);

  int64_t gridLimit = maxWorkgroups(chip, plan.threads());
  bool persistent = schedule.copy == CopyMethod::Tma;
  bool loops = persistent || tileCount(gemm, schedule) > gridLimit ||
               (!isStatic && schedule.indexBits == 64);
  Int workgroups = countTiles(hostExtents);
  if (persistent) {
    Int units(b, ComputeUnitsOp::create(b));
    if (int64_t multiple = gridMultiple(gemm, schedule); multiple > 1)
      units = max(units / multiple, 1) * multiple;
    workgroups = min(workgroups, units);
  } else if (loops) {
    workgroups = min(workgroups, gridLimit);
  }

  Values operands = tensors;
  if (schedule.splits > 1) {
    operands.truncate(3);
    View partials = partialSumsView(gemm, schedule.splits);
    auto shape = llvm::map_to_vector(
        partials.dims, [](const ViewDim &dim) { return dim.extent.factor; });
    operands[2] =
        gpu::AllocOp::create(
            b,
            MemRefType::get(shape, toMlirType(b.getContext(), partials.type)),
            Type(), ValueRange(), ValueRange(), ValueRange())
            .getMemref();
  }
  for (Value extent : op.getExtents())
    if (Value source = symbolOf(extent).value;
        !llvm::is_contained(operands, source))
      operands.push_back(source);

  gpu::GPUFuncOp kernel = beginKernel(name, operands, plan.threads());
  SmallVector<AxisValues> extents = axisExtents([&](Symbol symbol) {
    return Symbol{kernel.getArgument(llvm::find(operands, symbol.value) -
                                     operands.begin()),
                  symbol.dim};
  });
  auto emit = [&](const Int &workgroup) {
    if (schedule.isDirect())
      emitDirect(kernel.getArguments(), extents, tileOf(workgroup, extents));
    else
      emitTile(kernel.getArguments(), extents, workgroup);
    return Values();
  };
  Int first(b, gpu::BlockIdOp::create(b, gpu::Dimension::x));
  if (loops) {
    Int stride = persistent
                     ? Int(b, gpu::GridDimOp::create(b, gpu::Dimension::x))
                     : gridLimit;
    forLoop(b, first, countTiles(extents), stride, {},
            [&](Int tile, ValueRange) { return emit(tile); });
  } else {
    emit(first);
  }
  launch(kernel, workgroups, plan.threads(), operands);

  if (schedule.splits > 1) {
    emitSumKernel(name + "_sum", operands[2]);
    gpu::DeallocOp::create(b, Type(), ValueRange(), operands[2]);
  }
  op.erase();
}

/// The op's schedule must be legal, and have no tail.
static void emitKernels(GemmOp op, gpu::GPUModuleOp module, StringRef name) {
  Symbols symbols;
  Gemm gemm = *readGemm(op, symbols);
  ScheduleAttr attribute = op.getScheduleAttr();
  KernelPlan plan =
      *planKernel(gemm, attribute.getSchedule(), *attribute.getTarget().chip);
  GemmTiler(op, gemm, symbols, plan, module).run(name);
}

static LogicalResult tileGemm(GemmOp op) {
  auto function = op->getParentOfType<func::FuncOp>();
  if (!op.getScheduleAttr() || !function)
    return op.emitOpError("expected to be in a function, and to have a "
                          "schedule; run tile-schedule first");
  Symbols symbols;
  Gemm gemm = *readGemm(op, symbols);
  const Chip &chip = *op.getScheduleAttr().getTarget().chip;
  Result<Schedule> schedule = chooseSchedule(
      gemm, chip, op.getScheduleAttr().getText(), /*singleKernel=*/false);
  if (!schedule)
    return op.emitOpError(schedule.error().message);
  if (schedule->merge)
    return op.emitOpError(
        "has groups to merge; run tile-prepare-operands first");
  if (Status status = checkEpilogueOn(*readEpilogue(op), chip); !status)
    return op.emitOpError(status.error().message);

  // One that is part of a larger op joins that op's other kernels.
  auto module = op.getKernels()
                    ? SymbolTable::lookupNearestSymbolFrom<gpu::GPUModuleOp>(
                          op, op.getKernelsAttr())
                    : addKernelModule(function);
  std::string name = kernelName(function);
  auto isTaken = [&](const std::string &stem) {
    return module.lookupSymbol(stem) || module.lookupSymbol(stem + "_sum");
  };
  if (!module || isTaken(name) ||
      (schedule->tail > 0 && isTaken(name + "_tail")))
    return op.emitOpError("expected 'kernels' to name a gpu.module in which '")
           << name << "' is free";
  if (schedule->tail == 0) {
    emitKernels(op, module, name);
    return success();
  }
  auto [head, tail] = *cutTail(gemm, *schedule);
  emitKernels(addPiece(op, head), module, name);
  emitKernels(addPiece(op, tail), module, name + "_tail");
  op.erase();
  return success();
}

namespace {
struct GemmsPass : tile::impl::TileGemmsPassBase<GemmsPass> {
  void runOnOperation() override {
    SmallVector<GemmOp> gemms;
    getOperation().walk([&](GemmOp op) { gemms.push_back(op); });
    for (GemmOp op : gemms)
      if (failed(tileGemm(op)))
        signalPassFailure();
  }
};
} // namespace

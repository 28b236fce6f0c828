//===- Views.cpp - Views in IR and as plain values ------------------------===//

#include "nn-mlir/Dialect/Tile/IR/Views.h"
#include "nn-mlir/Dialect/Utils/Types.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace nnmlir;
using namespace nnmlir::tile;

/// Keeps the symbols of a GEMM's axes and three memrefs below 64.
static constexpr size_t kMaxAxes = 24, kMaxRank = 12;

Symbol tile::symbolOf(Value extent) {
  if (auto dim = extent.getDefiningOp<memref::DimOp>())
    if (std::optional<int64_t> index = dim.getConstantIndex())
      if (auto type = dyn_cast<MemRefType>(dim.getSource().getType());
          type && *index >= 0 && *index < type.getRank())
        return {dim.getSource(), *index};
  return {extent};
}

static Size dynamicSize(Symbol symbol, int64_t typical, Symbols &symbols) {
  if (!llvm::is_contained(symbols, symbol))
    symbols.push_back(symbol);
  return Size::dynamic(
      static_cast<int>(llvm::find(symbols, symbol) - symbols.begin()), typical);
}

/// Adds `factor` times a linear expression to the index of `dim`.
static bool addLinear(AffineExpr expr, int64_t factor, ViewDim &dim) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr)) {
    dim.offset += saturatingMul(factor, constant.getValue());
    return true;
  }
  if (auto axis = dyn_cast<AffineDimExpr>(expr)) {
    dim.coefficients[axis.getPosition()] += factor;
    return true;
  }
  auto binary = dyn_cast<AffineBinaryOpExpr>(expr);
  if (expr.getKind() == AffineExprKind::Add)
    return addLinear(binary.getLHS(), factor, dim) &&
           addLinear(binary.getRHS(), factor, dim);
  if (expr.getKind() != AffineExprKind::Mul)
    return false;
  auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
  return constant && addLinear(binary.getLHS(),
                               saturatingMul(factor, constant.getValue()), dim);
}

/// The extent of a dynamic dimension: that of an axis if it is one, and else
/// the axes' reach less a padding as wide as the one at the start.
static Size dynamicDimSize(const View &view, const ViewDim &dim, Symbol symbol,
                           Symbols &symbols) {
  IndexRange range = view.range(dim);
  Size size = dynamicSize(
      symbol,
      std::max<int64_t>(range.highest + 1 + std::min<int64_t>(range.lowest, 0),
                        1),
      symbols);
  for (const Axis &axis : view.axes)
    if (axis.extent == size)
      return axis.extent;
  return size;
}

Result<View> tile::readView(Value source, ArrayRef<AxisAttr> axes,
                            ValueRange extents, AffineMap map,
                            int64_t alignmentBytes, Symbols &symbols) {
  auto type = cast<MemRefType>(source.getType());
  NN_TRY(checkMemRef(type));
  if (axes.size() > kMaxAxes || type.getShape().size() > kMaxRank)
    return refused("expected at most ", kMaxAxes, " axes and ", kMaxRank,
                   " dimensions");
  if (map.getNumDims() != axes.size() || map.getNumSymbols() != 0 ||
      map.getNumResults() != type.getRank())
    return refused("expected a map from ", axes.size(), " axes to ",
                   type.getRank(), " indices");
  size_t dynamicAxes =
      llvm::count_if(axes, [](AxisAttr axis) { return axis.getDynamic(); });
  if (extents.size() != dynamicAxes)
    return refused("expected ", dynamicAxes,
                   " extents, one per dynamic axis, but got ", extents.size());
  View view{*toElementType(type.getElementType()), alignmentBytes};
  if (!isPowerOfTwo(alignmentBytes) || alignmentBytes < byteWidth(view.type))
    return refused("expected the alignment (", alignmentBytes,
                   ") to be a power of two, and at least an element");

  auto nextExtent = extents.begin();
  for (AxisAttr axis : axes) {
    Size extent = axis.getDynamic() ? dynamicSize(symbolOf(*nextExtent++),
                                                  axis.getExtent(), symbols)
                                    : Size(axis.getExtent());
    view.axes.push_back({axis.getName().str(), axis.getRole(), extent,
                         axis.getGranule(), axis.getClipped()});
  }

  auto strided = dyn_cast<StridedLayoutAttr>(type.getLayout());
  view.dims.resize(type.getRank());
  Size denseStride;
  for (int64_t i = type.getRank(); i-- > 0;) {
    ViewDim &dim = view.dims[i];
    dim.coefficients.resize(axes.size());
    if (!addLinear(map.getResult(i), 1, dim))
      return refused(
          "expected the map to be linear, with no division or modulo");
    if (type.getDimSize(i) == 0)
      return refused("expected a memref that is not empty");
    dim.extent = type.isDynamicDim(i)
                     ? dynamicDimSize(view, dim, {source, i}, symbols)
                     : Size(type.getDimSize(i));
    dim.stride = strided ? Size(strided.getStrides()[i]) : denseStride;
    denseStride = denseStride * dim.extent;
  }
  return view;
}

Result<View> tile::readView(ViewOp op, Symbols &symbols) {
  return readView(op.getSource(), op.getAxes(), op.getExtents(), op.getMap(),
                  static_cast<int64_t>(op.getAlignment()), symbols);
}

Result<Gemm> tile::readGemm(GemmOp op, Symbols &symbols) {
  Gemm gemm{.tf32 = op.getTf32()};
  OperandRange fused = op.getEpilogueTensors();
  ArrayAttr fusedMaps = op.getEpilogueMapsAttr();
  if ((fusedMaps ? fusedMaps.size() : 0) != fused.size())
    return refused("expected a map for each of the epilogue's tensors");
  if (op.getAlignments().size() != 3 + fused.size())
    return refused("expected ", 3 + fused.size(),
                   " alignments, one per memref, but got ",
                   op.getAlignments().size());
  std::array maps = {op.getAMap(), op.getBMap(), op.getCMap()};
  for (unsigned i = 0; i < maps.size(); ++i) {
    Result<View> view =
        readView(op.getOperand(i), op.getAxes(), op.getExtents(), maps[i],
                 op.getAlignments()[i], symbols);
    NN_TRY(view);
    *gemm.views()[i] = std::move(*view);
  }
  for (auto [i, tensor] : llvm::enumerate(fused)) {
    // There may be too few symbols for all. Those of the axes come first, and
    // so agree; nothing asks what the others stand for.
    Symbols own;
    Result<View> view = readView(tensor, op.getAxes(), op.getExtents(),
                                 cast<AffineMapAttr>(fusedMaps[i]).getValue(),
                                 op.getAlignments()[3 + i], own);
    NN_TRY(view);
    gemm.fused.push_back(std::move(*view));
  }
  return gemm;
}

void tile::setViews(GemmOp op, const Gemm &gemm) {
  Builder b(op.getContext());
  SmallVector<AffineMap> maps;
  SmallVector<int64_t> alignments;
  for (const View *view : gemm.views()) {
    maps.push_back(getIndexingMap(b.getContext(), *view));
    alignments.push_back(view->alignmentBytes);
  }
  op.setAxesAttr(getAxesAttr(b.getContext(), gemm.axes()));
  op.setAMap(maps[0]);
  op.setBMap(maps[1]);
  op.setCMap(maps[2]);
  if (!gemm.fused.empty())
    op.setEpilogueMapsAttr(
        b.getAffineMapArrayAttr(ArrayRef(maps).drop_front(3)));
  op.setAlignments(alignments);
}

AxesAttr tile::getAxesAttr(MLIRContext *context, ArrayRef<Axis> axes) {
  return AxesAttr::get(
      context, llvm::map_to_vector(axes, [&](const Axis &axis) {
        return AxisAttr::get(context, axis.name, axis.role, axis.extent.typical,
                             !axis.extent.isStatic(), axis.granule,
                             axis.clipped);
      }));
}

AffineMap tile::getIndexingMap(MLIRContext *context, const View &view) {
  auto results = llvm::map_to_vector(view.dims, [&](const ViewDim &dim) {
    AffineExpr index = getAffineConstantExpr(0, context);
    for (auto [axis, coefficient] : llvm::enumerate(dim.coefficients))
      index = index + getAffineDimExpr(axis, context) * coefficient;
    return index + dim.offset;
  });
  return AffineMap::get(view.axes.size(), 0, results, context);
}

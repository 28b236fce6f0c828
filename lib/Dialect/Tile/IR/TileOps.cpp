//===- TileOps.cpp - Verifiers of the tile ops ----------------------------===//

#include "nn-mlir/Dialect/Tile/IR/Views.h"
#include "nn-mlir/Dialect/Utils/Epilogues.h"
#include "nn-mlir/Dialect/Utils/Types.h"

#include "mlir/IR/Builders.h"

#include <numeric>

using namespace mlir;
using namespace nnmlir;
using namespace nnmlir::tile;

#define GET_OP_CLASSES
#include "nn-mlir/Dialect/Tile/IR/TileOps.cpp.inc"

/// Whether sums of type `sums` can be rounded to `result`.
static bool roundsTo(Type sums, Type result) {
  return sums.isF32() ? result.isF32() || result.isF16() || result.isBF16()
                      : result == sums;
}

/// The type of the sums of products of `a` and `b`, or null if there is none.
static Type sumTypeOf(Type a, Type b) {
  std::optional<ElementType> first = toElementType(a),
                             second = toElementType(b);
  if (!first || !second || first == ElementType::I32 ||
      second == ElementType::I32 ||
      (operandKind(*first) != operandKind(*second) &&
       !widensTo(*first, *second)))
    return {};
  return toMlirType(a.getContext(),
                    isInteger(*first) ? ElementType::I32 : ElementType::F32);
}

static bool hasEpilogue(Operation *op, ValueRange tensors) {
  return op->getNumRegions() != 0 || !tensors.empty();
}

/// `tensors` are memrefs or views.
static LogicalResult verifyEpilogue(Operation *op, Type sums,
                                    ValueRange tensors, Type result) {
  SmallVector<Type> types = {result};
  for (Type type : tensors.getTypes())
    types.push_back(isa<ViewType>(type)
                        ? cast<ViewType>(type).getElementType()
                        : cast<MemRefType>(type).getElementType());
  std::vector<ElementType> elements;
  for (Type type : types) {
    if (!toElementType(type))
      return op->emitOpError("unsupported element type ") << type;
    elements.push_back(*toElementType(type));
  }
  Result<EpilogueBody> body = readEpilogue(op);
  Status status = body ? validate(*body, *toElementType(sums),
                                  std::span(elements).subspan(1), elements[0])
                       : body.error();
  return status ? success() : op->emitOpError(status.error().message);
}

template <typename Op>
static LogicalResult verifyProductTypes(Op op, ValueRange fused) {
  Type a = op.getA().getType().getElementType(),
       b = op.getB().getType().getElementType(),
       c = op.getC().getType().getElementType();
  Type sums = sumTypeOf(a, b);
  if (sums && hasEpilogue(op, fused))
    return verifyEpilogue(op, sums, fused, c);
  if (!sums || !roundsTo(sums, c))
    return op.emitOpError("cannot multiply ")
           << a << " by " << b << " into " << c;
  return success();
}

/// An axis that stays on one element of a result, or that a step along one
/// other axis can undo. Collisions that take three axes go unnoticed.
static const Axis *findCollision(const View &c) {
  auto exceeds = [&](size_t axis, int64_t count) {
    return !c.axes[axis].extent.isStatic() ||
           c.axes[axis].extent.factor > count;
  };
  for (auto [i, axis] : llvm::enumerate(c.axes)) {
    if (axis.role == AxisRole::GemmK || !exceeds(i, 1))
      continue;
    if (llvm::all_of(c.dims, [&](const ViewDim &dim) {
          return dim.coefficients[i] == 0 || dim.stride == 0;
        }))
      return &axis;
    const ViewDim *dim = c.soleDim(i);
    for (size_t j = 0; dim && j < i; ++j) {
      if (c.soleDim(j) != dim)
        continue;
      int64_t common = std::gcd(dim->coefficients[i], dim->coefficients[j]);
      if (exceeds(i, std::abs(dim->coefficients[j]) / common) &&
          exceeds(j, std::abs(dim->coefficients[i]) / common))
        return &axis;
    }
  }
  return nullptr;
}

LogicalResult GemmOp::verify() {
  Symbols symbols;
  Result<Gemm> gemm = readGemm(*this, symbols);
  if (!gemm)
    return emitOpError(gemm.error().message);
  if (llvm::any_of(gemm->axes(), [](const Axis &axis) {
        return axis.clipped || axis.granule != 1;
      }))
    return emitOpError("expected axes that are neither clipped nor padded");

  static constexpr std::array kAbsent = {
      std::pair(AxisRole::GemmN, "A not to depend on gemmN"),
      std::pair(AxisRole::GemmM, "B not to depend on gemmM"),
      std::pair(AxisRole::GemmK, "C not to depend on gemmK")};
  for (auto [view, absent] : llvm::zip(gemm->views(), kAbsent)) {
    if (view->axesOf(absent.first).empty())
      return emitOpError("expected an axis of each of gemmM, gemmN and gemmK");
    for (const ViewDim &dim : view->dims)
      if (view->involves(dim, absent.first))
        return emitOpError("expected ") << absent.second;
  }
  for (const View &view : gemm->fused)
    for (const ViewDim &dim : view.dims)
      if (view.involves(dim, AxisRole::GemmK))
        return emitOpError(
            "expected the epilogue's tensors not to depend on gemmK");

  if (failed(verifyProductTypes(*this, getEpilogueTensors())))
    return failure();
  if (getTf32() && gemm->a.type != ElementType::F32)
    return emitOpError("expected f32 operands with tf32");
  if (const Axis *axis = findCollision(gemm->c))
    return emitOpError(
               "expected each element of C to be written once, but the axis '")
           << axis->name << "' repeats some";
  return verifyComputation(*this, getC());
}

LogicalResult ViewOp::verify() {
  Symbols symbols;
  Result<View> view = readView(*this, symbols);
  if (!view)
    return emitOpError(view.error().message);
  if (size_t count = view->axesOf(AxisRole::Batch).size();
      count != getBatch().size())
    return emitOpError("expected ")
           << count << " batch coordinates, but got " << getBatch().size();
  if (size_t count =
          2 * llvm::count_if(view->axes,
                             [](const Axis &axis) { return axis.clipped; });
      count != getRanges().size())
    return emitOpError("expected ")
           << count << " range operands, two per clipped axis, but got "
           << getRanges().size();
  if (getType().getElementType() != getSource().getType().getElementType())
    return emitOpError("expected the view to have the memref's element type");
  return success();
}

LogicalResult CopyOp::verify() {
  if (getView().getType().getElementType() !=
      getBuffer().getType().getElementType())
    return emitOpError("expected the buffer to have the view's element type");
  return success();
}

LogicalResult MmaOp::verify() {
  MemRefType a = getA().getType(), b = getB().getType();
  VectorType sums = getSums().getType();
  if (a.getDimSize(1) != b.getDimSize(1) ||
      a.getDimSize(0) != sums.getDimSize(0) ||
      b.getDimSize(0) != sums.getDimSize(1))
    return emitOpError("expected the shapes MxK, NxK and MxN");
  if (sumTypeOf(a.getElementType(), b.getElementType()) !=
      sums.getElementType())
    return emitOpError("cannot multiply ")
           << a.getElementType() << " by " << b.getElementType() << " into "
           << sums.getElementType();
  return success();
}

template <typename Op>
static LogicalResult verifyRounding(Op op, ShapedType sums, ViewType view) {
  if (hasEpilogue(op, op.getEpilogueViews()))
    return verifyEpilogue(op, sums.getElementType(), op.getEpilogueViews(),
                          view.getElementType());
  if (!roundsTo(sums.getElementType(), view.getElementType()))
    return op->emitOpError("cannot round ")
           << sums.getElementType() << " to " << view.getElementType();
  return success();
}

LogicalResult StoreOp::verify() {
  if (getFill() && !getEpilogueViews().empty())
    return emitOpError("expected no 'fill' with an epilogue that reads views");
  return verifyRounding(*this, getSums().getType(), getView().getType());
}

LogicalResult DirectOp::verify() {
  return verifyProductTypes(*this, getEpilogueViews());
}

LogicalResult SumPartsOp::verify() {
  MemRefType parts = getParts().getType();
  if (parts.getRank() == 0 || parts.getNumElements() == 0 ||
      !parts.getLayout().isIdentity())
    return emitOpError("expected dense parts, at least one");
  int64_t length = parts.getNumElements() / parts.getDimSize(0);
  if (std::optional<ArrayRef<int64_t>> matrix = getTransposed();
      matrix && length % saturatingMul(matrix->front(), matrix->back()) != 0)
    return emitOpError("expected a part's ")
           << length << " elements to be whole matrices of " << matrix->front()
           << "x" << matrix->back();
  return verifyRounding(*this, parts, getView().getType());
}

CopyOp PipelineOp::getCopy(unsigned operand) {
  return cast<CopyOp>(*getProduce().getArgument(operand + 1).user_begin());
}

LogicalResult PipelineOp::verifyRegions() {
  Block &produce = getProduce().front(), &consume = getConsume().front();
  auto isCopyInto = [&](BlockArgument buffer) {
    auto copy =
        buffer.hasOneUse() ? dyn_cast<CopyOp>(*buffer.user_begin()) : nullptr;
    return copy && copy.getBuffer() == buffer &&
           copy.getColumn() == produce.getArgument(0) &&
           copy.getRow() != copy.getColumn();
  };
  if (produce.getNumArguments() != 3 || produce.getOperations().size() != 3 ||
      !llvm::all_of(produce.getArguments().drop_front(), isCopyInto) ||
      !isa<YieldOp>(produce.back()))
    return emitOpError("expected 'produce' to take a column and two buffers, "
                       "and to copy into each from that column");

  auto mma = dyn_cast<MmaOp>(consume.front());
  auto yield = dyn_cast<YieldOp>(consume.back());
  if (!mma || !yield || consume.getOperations().size() != 2 ||
      !llvm::equal(mma.getOperands(), consume.getArguments()) ||
      yield.getSums() != mma.getResult())
    return emitOpError(
        "expected 'consume' to yield the tile.mma of its arguments");
  if (mma.getA().getType() != produce.getArgument(1).getType() ||
      mma.getB().getType() != produce.getArgument(2).getType() ||
      mma.getType() != getType())
    return emitOpError("expected the regions to agree on the buffers, and with "
                       "the op on the sums");
  return success();
}

LogicalResult TensorMapOp::verify() {
  size_t rank = getExtents().size();
  bool im2col = !getLower().empty();
  if (getStrides().size() + 1 != rank || getSteps().size() != rank ||
      getBox().size() != (im2col ? 2 : rank) ||
      getLower().size() != getUpper().size() ||
      (im2col && getLower().size() + 2 != rank))
    return emitOpError("expected lists that fit a rank of ") << rank;
  if (!toElementType(getElementType()))
    return emitOpError("unsupported element type ") << getElementType();
  return success();
}

LogicalResult StepsOp::verify() {
  Type step = IntegerType::get(getContext(), 32);
  if (getRegion().getArgumentTypes() != TypeRange{step, step})
    return emitOpError("expected the body to take two i32 arguments");
  return success();
}

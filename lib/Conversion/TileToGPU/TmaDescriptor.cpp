//===- TmaDescriptor.cpp - Copies by TMA ----------------------------------===//

#include "TmaDescriptor.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

static constexpr unsigned kDescriptorBytes = 128, kDescriptorAlignment = 64;
/// A larger result cannot stay in the L2 cache for its reader, so it leaves the
/// cache first, by the policy that `createpolicy` makes of L2::evict_first.
/// With a queue, that was seen to gain nothing, and to lose 6% on planes.
static constexpr int64_t kCachedBytes = int64_t{64} << 20,
                         kEvictFirst = 0x12F0000000000000;

Bool nnmlir::electLane(Emitter &b) {
  return {b,
          NVVM::ElectSyncOp::create(b, b.getI1Type(), /*membermask=*/Value())};
}

static Value describe(GpuKernel &kernel, tile::ViewOp op, const View &view,
                      const TensorMapPlan &plan, bool written) {
  Emitter &host = kernel.host;
  tile::Symbols symbols;
  (void)tile::readView(op, symbols);
  int64_t bytes = byteWidth(view.type);
  StringRef tooLarge =
      "the extents are beyond what this kernel's TMA descriptors can hold";

  Values extents, strides, lower, upper;
  SmallVector<int32_t> steps;
  for (auto [i, dim] : llvm::enumerate(plan.dims)) {
    Int extent = kernel.hostSize(dim.index.extent, symbols);
    require(host, extent, kMaxCoordinate, tooLarge);
    extents.push_back(extent.value(host));
    if (i > 0)
      strides.push_back(
          (kernel.hostSize(dim.index.stride, symbols) * bytes).value(host));
    int64_t step = dim.pixelAxis ? dim.index.coefficients[*dim.pixelAxis] : 1;
    steps.push_back(static_cast<int32_t>(step));
    if (!plan.im2col || i == 0 || i + 1 == plan.dims.size())
      continue;

    // The bounding box runs from the first pixel's window to the last one's.
    // Its upper corner counts from the dimension's last index.
    Int pixels =
        dim.pixelAxis
            ? kernel.hostSize(view.axes[*dim.pixelAxis].extent, symbols)
            : 1;
    Int corner = (pixels - 1) * step + (dim.lowerCorner + 1) - extent;
    int64_t limit = im2colCornerLimit(plan.dims.size() - 2);
    require(host, -limit, corner, tooLarge);
    require(host, corner, limit - 1, tooLarge);
    lower.push_back(Int(dim.lowerCorner).value(host));
    upper.push_back(corner.value(host));
  }

  SmallVector<int32_t> box = {static_cast<int32_t>(plan.width),
                              static_cast<int32_t>(plan.rows)};
  box.resize(plan.im2col ? 2 : plan.dims.size(), 1);
  llvm::copy(plan.box, box.begin());
  return tile::TensorMapOp::create(
      host, LLVM::LLVMPointerType::get(host.getContext()),
      kernel.hostAddress(op.getSource(), view.alignmentBytes, written), extents,
      strides, lower, upper, op.getType().getElementType(), steps, box,
      plan.isSwizzled ? plan.width * bytes : 0);
}

TmaDescriptor::TmaDescriptor(GpuKernel &kernel, tile::ViewOp op,
                             const View &view, const TensorMapPlan &plan,
                             bool written)
    : plan(plan), kernel(kernel),
      streams(view.reachBytes() > kCachedBytes && !kernel.schedule.queue) {
  Emitter &b = kernel.b;
  descriptor = kernel.addArgument(
      describe(kernel, op, view, plan, written),
      {b.getNamedAttr(LLVM::LLVMDialect::getByValAttrName(),
                      TypeAttr::get(LLVM::LLVMArrayType::get(
                          b.getI8Type(), kDescriptorBytes))),
       b.getNamedAttr(LLVM::LLVMDialect::getAlignAttrName(),
                      b.getI64IntegerAttr(kDescriptorAlignment))});
}

void TmaDescriptor::prefetch() const {
  NVVM::PrefetchOp::create(kernel.b, /*cacheLevel=*/nullptr,
                           /*evictPriority=*/nullptr, descriptor,
                           /*predicate=*/nullptr, /*tensormap=*/true);
}

std::pair<Values, Values>
TmaDescriptor::locate(const ViewAccess::Coordinates &coordinates) const {
  Emitter &b = kernel.b;
  Values indices, offsets;
  for (auto [i, dim] : llvm::enumerate(plan.dims)) {
    if (!plan.im2col || i == 0 || i + 1 == plan.dims.size()) {
      indices.push_back(ViewAccess::indexOf(dim.index, coordinates).as(b, 32));
      continue;
    }
    // The index splits into the window's corner and the tap's offset from it.
    ViewDim tap = dim.index;
    tap.offset -= dim.lowerCorner;
    Int corner = dim.pixelAxis
                     ? coordinates[*dim.pixelAxis] *
                           std::exchange(tap.coefficients[*dim.pixelAxis], 0)
                     : 0;
    indices.push_back((corner + dim.lowerCorner).as(b, 32));
    offsets.push_back(ViewAccess::indexOf(tap, coordinates).as(b, 16));
  }
  return {indices, offsets};
}

NVVM::TMALoadMode TmaDescriptor::mode() const {
  return plan.im2col ? NVVM::TMALoadMode::IM2COL : NVVM::TMALoadMode::TILE;
}

void TmaDescriptor::cache(const ViewAccess::Coordinates &coordinates) const {
  auto [indices, offsets] = locate(coordinates);
  NVVM::CpAsyncBulkTensorPrefetchOp::create(
      kernel.b, descriptor, indices, offsets, mode(), /*l2CacheHint=*/nullptr);
}

void TmaDescriptor::load(const ViewAccess::Coordinates &coordinates,
                         const Int &buffer, Value barrier,
                         bool multicast) const {
  Emitter &b = kernel.b;
  auto [indices, offsets] = locate(coordinates);
  auto [destination, workgroups] =
      copyDestination(b, kernel.sharedPointer(buffer), multicast);
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, destination, descriptor, indices, barrier, offsets, workgroups,
      /*l2CacheHint=*/nullptr, mode(),
      /*isCTAOnly=*/!multicast, /*group=*/nullptr, /*predicate=*/nullptr);
}

void TmaDescriptor::store(const ViewAccess::Coordinates &coordinates,
                          const Int &buffer) const {
  Emitter &b = kernel.b;
  auto indices = llvm::map_to_vector(plan.dims, [&](const TensorMapDim &dim) {
    return ViewAccess::indexOf(dim.index, coordinates).as(b, 32);
  });
  Value policy = streams ? Int(kEvictFirst).as(b, 64) : nullptr;
  NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
      b, descriptor, kernel.sharedPointer(buffer), indices, policy,
      NVVM::TMAStoreMode::TILE, /*predicate=*/nullptr);
}

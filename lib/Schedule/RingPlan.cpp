//===- RingPlan.cpp - Kernels with specialised warps ----------------------===//

#include "nn-mlir/Schedule/RingPlan.h"

#include <algorithm>
#include <numeric>

using namespace nnmlir;
using enum AxisRole;

static constexpr int64_t kMaxBoxRows = 256;
/// A swizzle repeats after this many bytes, and buffers must start with one.
static constexpr int64_t kSwizzlePeriodBytes = 1024;

/// The box that loads an operand, whose rows run the way memory does.
static TensorMapPlan operandBox(const View &view, AxisRole side,
                                const Schedule &schedule) {
  int64_t rows = side == GemmM ? schedule.tileM : schedule.tileN;
  if (innerStride(view, GemmK) != 1 && innerStride(view, side) == 1)
    return {side, GemmK, 128 / byteWidth(view.type), schedule.tileK};
  return {GemmK, side, schedule.tileK, rows > kMaxBoxRows ? rows / 2 : rows};
}

static Result<TensorMapPlan> planOperand(const View &view, AxisRole side,
                                         const Schedule &schedule) {
  const char *name = side == GemmM ? "A" : "B";
  TensorMapPlan box = operandBox(view, side, schedule);
  if (box.inner != GemmK) {
    if (byteWidth(view.type) != 2)
      return refused("wgmma cannot transpose ", name,
                     ", whose elements are not 16 bits wide");
    int64_t waveRows = side == GemmM ? schedule.tileM / schedule.wavesM
                                     : schedule.tileN / schedule.wavesN;
    if (waveRows % box.width != 0)
      return refused("expected a warpgroup's rows of the transposed ", name,
                     " to be a multiple of ", box.width);
  }
  Result<TensorMapPlan> plan =
      planTensorMap(view, box.inner, box.outer, box.width, box.rows);
  if (!plan)
    return refused("TMA cannot load ", name, ": ", plan.error().message);
  return plan;
}

void nnmlir::padForTensorMaps(Gemm &gemm, const Schedule &schedule) {
  auto pad = [&](const View &simple, AxisRole role, int64_t size) {
    if (simple.axesOf(role).size() < 2)
      return;
    size_t inner = gemm.a.axesOf(role).back();
    if (gemm.axes()[inner].knownMultiple() % size == 0)
      return;
    int64_t granule = std::lcm(gemm.axes()[inner].granule, size);
    for (View *view : gemm.views())
      view->axes[inner].granule = granule;
  };
  // Padding for one operand can keep the other's axes from merging.
  for (AxisRole side : {GemmM, GemmN, GemmM}) {
    View simple = simplify(side == GemmM ? gemm.a : gemm.b);
    TensorMapPlan box = operandBox(simple, side, schedule);
    pad(simple, box.inner, box.width);
  }
}

static Status planStore(const View &c, const Schedule &schedule,
                        const Chip &chip, RingPlan &plan) {
  int64_t columns = schedule.tileN / schedule.wavesN;
  plan.storeWidth = std::gcd<int64_t>(columns, 64);
  if (byteWidth(c.type) != 2 || plan.storeWidth < 16)
    return refused(
        "a staged store needs 16-bit results in multiples of 16 columns");
  plan.storeBufferBytes = kWarpRows * plan.storeWidth * 2;
  plan.storeBuffers = 1;
  if (schedule.store == StoreMethod::Staged) {
    if (vectorWidth(c, GemmN) != 8)
      return refused("a staged store needs a result that is contiguous along "
                     "gemmN in aligned 16-byte pieces");
    return {};
  }

  Result<TensorMapPlan> map =
      planTensorMap(c, GemmN, GemmM, plan.storeWidth, kWarpRows);
  if (!map)
    return refused("TMA cannot store C: ", map.error().message);
  // Only then do the dimensions' ends drop all that lies past the axes' ends.
  if (map->im2col || !std::ranges::all_of(c.dims, [&](const ViewDim &dim) {
        return c.isAxis(dim);
      }))
    return refused("TMA cannot store C: its rows are not evenly spaced");
  plan.c = *map;
  // Each tile starts with the first buffer, so their count divides the pieces.
  int64_t pieces =
      schedule.tileM / schedule.wavesM / 64 * columns / plan.storeWidth;
  int64_t room = (chip.sharedBytes - plan.storeOffset - kSwizzlePeriodBytes) /
                 (plan.consumers * 4 * plan.storeBufferBytes);
  for (int64_t count = 1; count <= std::min(pieces, room); ++count)
    if (pieces % count == 0)
      plan.storeBuffers = count;
  return {};
}

Result<RingPlan> nnmlir::planRing(const View &a, const View &b, const View &c,
                                  const Schedule &schedule, const Chip &chip,
                                  const Instruction &instruction) {
  int64_t rowBytes = schedule.tileK * byteWidth(a.type);
  if (rowBytes != 32 && rowBytes != 64 && rowBytes != 128)
    return refused("expected the tile's k (", schedule.tileK,
                   ") to take 32, 64 or 128 bytes");
  int64_t columns = schedule.tileN / schedule.wavesN;
  if (columns > 256 || (isInteger(a.type) && columns % 16 != 0) ||
      std::max(schedule.tileM, schedule.tileN) > 2 * kMaxBoxRows)
    return refused("wgmma has no shape for a tile of ", schedule.tileM, "x",
                   schedule.tileN);

  RingPlan plan;
  plan.consumers = schedule.wavesM * schedule.wavesN * schedule.teams;
  plan.threads = (plan.consumers + 1) * kWarpgroupThreads;
  if (plan.consumers > 3)
    return refused("expected at most 3 warpgroups to multiply, but got ",
                   plan.consumers);
  // The launch shares 64 Ki registers evenly; setmaxnreg moves them.
  if (plan.consumers > 1) {
    plan.producerRegisters = plan.consumers == 2 ? 40 : 32;
    plan.consumerRegisters = plan.consumers == 2 ? 232 : 160;
  }
  int64_t sums = schedule.tileM / schedule.wavesM * columns / kWarpgroupThreads;
  if (sums > (plan.consumers == 3 ? 96 : schedule.indexBits == 32 ? 192 : 128))
    return refused("a thread would hold ", sums, " sums, and spill");

  for (AxisRole side : {GemmM, GemmN}) {
    Result<TensorMapPlan> map =
        planOperand(side == GemmM ? a : b, side, schedule);
    NN_TRY(map);
    (side == GemmM ? plan.a : plan.b) = *map;
  }
  plan.aBytes = schedule.tileM * rowBytes;
  plan.stageBytes =
      ceilDiv(plan.aBytes + schedule.tileN * rowBytes, kSwizzlePeriodBytes) *
      kSwizzlePeriodBytes;
  plan.storeOffset = schedule.stages * plan.stageBytes;
  if (schedule.store != StoreMethod::Direct)
    NN_TRY(planStore(c, schedule, chip, plan));
  plan.barrierOffset = plan.storeOffset + plan.consumers * 4 *
                                              plan.storeBuffers *
                                              plan.storeBufferBytes;
  // A full and an empty barrier per stage, and a turn per team.
  plan.sharedBytes =
      plan.barrierOffset + 8 * (2 * schedule.stages + schedule.teams);
  return plan;
}

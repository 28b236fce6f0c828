//===- WidenedProducts.cpp - From rows of fp8 to wgmma --------------------===//

#include "WidenedProducts.h"
#include "Utils/Hardware.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace nnmlir;

/// The products that are still in flight as the next fragment is made.
static constexpr int64_t kInFlight = 2;
/// Of a swizzle's period, and from a lane's first pair to its second.
static constexpr int64_t kPeriodRows = 8, kHalfColumns = 8;

/// A lane's four pairs of the fragment that starts at a row of the warpgroup's
/// and a column, in the order of their words.
static Values readPairs(GpuKernel &kernel, const Int &firstRow,
                        const Int &buffer, int64_t row, int64_t column) {
  int64_t rowBytes = kernel.schedule.tapK();
  BitMap period = swizzledRows(kPeriodRows, rowBytes);
  // A tap of a halo can start anywhere in a period.
  Int own = kernel.lane / 4 + row % kPeriodRows,
      start = buffer + (firstRow + kernel.wave % 4 * kWarpRows) * rowBytes;
  SwizzledOffset offset(apply(period, own % kPeriodRows) +
                            own / kPeriodRows * (kPeriodRows * rowBytes) +
                            kernel.lane % 4 * 2,
                        period.mask() & (rowBytes - 1));
  Values pairs;
  for (int64_t right : {int64_t{0}, kHalfColumns})
    for (int64_t down : {int64_t{0}, kPeriodRows})
      pairs.push_back(kernel.loadShared(
          kernel.b.getI16Type(),
          offset.at(start, column + right +
                               (row - row % kPeriodRows + down) * rowBytes)));
  return pairs;
}

Values nnmlir::multiplyWidened(GpuKernel &kernel, const KernelPlan &plan,
                               const WarpgroupMma &mma, const Int &bufferA,
                               const Int &bufferB, ValueRange initial) {
  Emitter &b = kernel.b;
  const RingOperand &image = std::get<RingPlan>(plan.details).a;
  int64_t tapK = kernel.schedule.tapK(), issued = 0;
  Values sums = initial;
  for (int64_t k = 0; k < kernel.schedule.tileK; k += plan.instruction->k)
    for (int64_t block = 0; block < std::ssize(sums); ++block) {
      Values fragment =
          readPairs(kernel, mma.row(), bufferA,
                    image.firstRowOfTap(k / tapK) + block * plan.instruction->m,
                    k % tapK);
      if (issued++ > kInFlight)
        NVVM::WgmmaWaitGroupSyncOp::create(b, kInFlight);
      for (Value &word : fragment)
        word = widenPair(b, plan.a.type, word);
      mma.multiply(k, bufferB, {{fragment, 0, sums[block]}});
    }
  return sums;
}

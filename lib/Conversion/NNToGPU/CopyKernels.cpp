//===- CopyKernels.cpp - Kernels that lay a filter out anew ---------------===//

#include "CopyKernels.h"
#include "KernelBuilder.h"
#include "Utils/Hardware.h"
#include "Utils/Words.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <numeric>

using namespace mlir;
using namespace nnmlir;

static constexpr int64_t kThreads = 256, kLeastPerThread = 4;

/// A buffer's dimensions of more than one element, the innermost first.
static SmallVector<size_t> memoryOrder(const Buffer &buffer) {
  SmallVector<size_t> order;
  for (auto [dim, extent] : llvm::enumerate(buffer.shape))
    if (!extent.is(1))
      order.push_back(dim);
  llvm::stable_sort(order, [&](size_t lhs, size_t rhs) {
    return buffer.strides[lhs].constant() < buffer.strides[rhs].constant();
  });
  return order;
}

/// How many elements, up to a sector's, are aligned neighbours in a buffer for
/// each value of the dimension `across`.
static int64_t runBeside(const Buffer &buffer, size_t across) {
  int64_t bytes = byteWidth(buffer.type), dense = 1,
          run =
              (buffer.alignmentBytes < 16 ? buffer.alignmentBytes : 32) / bytes;
  for (size_t dim : memoryOrder(buffer))
    if (dim != across && buffer.strides[dim].is(dense))
      dense *= *buffer.shape[dim].constant();
    else
      run = std::gcd(std::gcd(run, dense),
                     buffer.strides[dim].constant().value_or(1));
  return run;
}

/// Neighbouring threads write neighbouring elements. Where that transposes the
/// source, each reads a run of it.
void nnmlir::launchCopy(Host &host, const Buffer &source,
                        const Buffer &destination) {
  SmallVector<size_t> order = memoryOrder(destination);
  int64_t run = order.empty() ? 1 : runBeside(source, order.front()),
          runs = ceilDiv(kLeastPerThread, run), bytes = byteWidth(source.type),
          count =
              cast<MemRefType>(source.memref.getType()).getNumElements() / run;
  if (run > 1) {
    size_t across = order.front();
    order = memoryOrder(source);
    std::rotate(order.begin(), llvm::find(order, across),
                llvm::find(order, across) + 1);
  }

  KernelBuilder kernel(host, "_pack", kThreads);
  kernel.allowOverlap();
  GpuArray from = kernel.bind(source, Access::Read),
           to = kernel.bind(destination, Access::Write);
  auto locate = [&](const Buffer &buffer, Int number, int64_t inRun) {
    Int offset;
    for (size_t dim : order) {
      offset = offset + wide(number % buffer.shape[dim]) * buffer.strides[dim];
      number = number / buffer.shape[dim];
      if (dim == order.front())
        number = number * run + inRun;
    }
    return offset;
  };
  kernel.launchEach(ceilDiv(count, kThreads * runs), [&](Int workgroup) {
    Int first = workgroup * (kThreads * runs) + kernel.thread;
    // Past the last run, the digits wrap round to others.
    SmallVector<Values> words;
    for (int64_t i = 0; i < runs; ++i)
      words.push_back(
          (from + locate(source, first + i * kThreads, 0)).loadWords(run));
    for (int64_t i = 0; i < runs; ++i)
      ifThen(kernel.b, less(first + i * kThreads, count), [&] {
        for (int64_t j = 0; j < run; ++j) {
          Value word =
              join(kernel.b, Piece{words[i], j * bytes, false}, bytes)[0];
          if (source.type != destination.type)
            word = widenPair(kernel.b, source.type,
                             Int(kernel.b, word).as(kernel.b, 16));
          (to + locate(destination, first + i * kThreads, j))
              .storeWords(word, 1);
        }
      });
  });
}

void nnmlir::launchBlockCopy(Host &host, const Buffer &filter,
                             const Buffer &merged, const FilterBlocks &blocks) {
  const Buffer &source = blocks.isResult() ? merged : filter,
               &destination = blocks.isResult() ? filter : merged;
  int64_t count =
      cast<MemRefType>(destination.memref.getType()).getNumElements();
  KernelBuilder kernel(host, blocks.isResult() ? "_unmerge" : "_merge",
                       kThreads);
  kernel.allowOverlap();
  Emitter &b = kernel.b;
  GpuArray from = kernel.bind(source, Access::Read),
           to = kernel.bind(destination, Access::Write);
  auto locate = [](const Buffer &buffer, ArrayRef<Int> indices) {
    Int offset;
    for (auto [index, stride] : llvm::zip(indices, buffer.strides))
      offset = offset + wide(index) * stride;
    return offset;
  };
  auto load = [&](SmallVector<Int> indices) -> Value {
    Int &row = indices[blocks.rowDim], &column = indices[blocks.columnDim];
    Bool inBlock;
    if (blocks.isResult()) {
      column = column + blocks.firstColumn(row);
    } else {
      column = column - blocks.firstColumn(row);
      inBlock = within(column, blocks.columns) &
                less(row, filter.shape[blocks.rowDim]);
      row = select(inBlock, row, 0);
      column = select(inBlock, column, 0);
    }
    return arith::SelectOp::create(
        b, inBlock.value(b), (from + locate(source, indices)).loadWords(1)[0],
        Int(0).as(b, 32));
  };
  int64_t share = kThreads * kLeastPerThread;
  kernel.launchEach(ceilDiv(count, share), [&](Int workgroup) {
    SmallVector<std::tuple<Bool, Int, Value>> elements;
    for (int64_t i = 0; i < share; i += kThreads) {
      Int number = workgroup * share + kernel.thread + i;
      Bool exists = less(number, count);
      // Past the last element, the digits wrap round to others.
      SmallVector<Int> indices(destination.shape.size(), 0);
      for (size_t dim : memoryOrder(destination)) {
        indices[dim] = number % destination.shape[dim];
        number = number / destination.shape[dim];
      }
      elements.emplace_back(exists, locate(destination, indices),
                            load(indices));
    }
    for (const auto &[exists, offset, word] : elements)
      ifThen(b, exists, [&] { (to + offset).storeWords(word, 1); });
  });
}

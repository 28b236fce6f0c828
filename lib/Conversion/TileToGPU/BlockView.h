//===- BlockView.h - A view within one thread's block -----------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_BLOCKVIEW_H
#define NN_MLIR_CONVERSION_TILETOGPU_BLOCKVIEW_H

#include "Slab.h"

#include <map>

namespace nnmlir {

/// A point of a block, or the indices that it adds to a view's dimensions.
using Offsets = std::vector<int64_t>;

Offsets offsetsOf(const View &view, const Offsets &point);

/// One view's elements within the block that starts at some coordinates.
class BlockView {
public:
  BlockView(const ViewAccess &access, const BlockAccess &plan,
            const ViewAccess::Coordinates &start, const Bool &active,
            bool written, const Slab *slab = nullptr);

  /// An element's vector, and its own place there.
  struct Slot {
    Offsets first;
    int64_t width, place;
  };

  Bool contains(const Offsets &offsets) const;
  /// Whether no block contains the element.
  bool excludes(const Offsets &offsets) const;
  /// Starts to load the element's vector, unless that has been done.
  Slot request(const Offsets &offsets);
  /// The word that has an element, where none is part of a vector.
  mlir::Value readWord(const Offsets &offsets) {
    return vectors.at(request(offsets).first)[0];
  }
  /// The element as an f32 or i32.
  mlir::Value read(const Offsets &offsets);
  /// The same, but that an integer keeps its type.
  mlir::Value readForEpilogue(const Offsets &offsets);

  /// Requests some elements, and gives the words of all that were requested.
  Values fetch(llvm::ArrayRef<Offsets> elements);
  /// Takes such words from the front of `words`, in place of loading them.
  void adopt(llvm::ArrayRef<Offsets> elements, mlir::ValueRange &words);

  Slot locate(const Offsets &offsets) const;
  void write(const Offsets &first, mlir::Value packed,
             const Bool &wanted) const;

private:
  std::pair<int64_t, int64_t> startsInside(size_t dim, int64_t offset) const;
  Bool isInside(size_t dim, int64_t offset) const;
  ByteOffset offsetBytes(const Offsets &offsets) const;

  Emitter &b;
  const View &view;
  const BlockAccess &plan;
  mlir::Type type;
  Bool active;
  GlobalMemory memory;
  /// Takes its place if there is one.
  const Slab *slab;
  llvm::SmallVector<Int> indices, extents, strideBytes;
  std::vector<std::optional<BlockStarts>> starts;
  Int startBytes;
  std::map<Offsets, Values> vectors;
};

/// A view that an epilogue reads, and how a thread accesses it.
struct FusedView {
  FusedView(mlir::Value value,
            llvm::function_ref<BlockAccess(const View &)> plan)
      : value(value), view(viewOf(value)), access(plan(view)) {}
  BlockView at(GpuKernel &kernel, const ViewAccess::Coordinates &start,
               const Bool &active) const {
    return {ViewAccess(kernel, value, view), access, start, active,
            /*written=*/false};
  }

  mlir::Value value;
  View view;
  BlockAccess access;
};

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_BLOCKVIEW_H

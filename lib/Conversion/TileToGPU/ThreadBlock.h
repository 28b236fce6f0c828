//===- ThreadBlock.h - The products and stores of one block -----*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_TILETOGPU_THREADBLOCK_H
#define NN_MLIR_CONVERSION_TILETOGPU_THREADBLOCK_H

#include "BlockView.h"

#include <deque>

namespace nnmlir {

/// What a thread of a direct kernel does with its block, or with one row of a
/// block that slides.
class ThreadBlock {
public:
  ThreadBlock(GpuKernel &kernel, const KernelPlan &plan, tile::DirectOp op);

  /// One product, by its factors' positions in `elements`.
  struct Term {
    std::array<size_t, 2> factors;
    size_t sum;
    /// B's offsets from where the block, or the slide's step, starts.
    Offsets mask;
  };
  /// The values of each operand's `elements`.
  using Factors = std::array<Values, 2>;

  /// View 0 is A, 1 is B and 2 is C.
  BlockView viewAt(size_t view, const ViewAccess::Coordinates &start,
                   const Bool &active = true) const {
    return {views[view], plan.accesses[view],
            start,       active,
            view == 2,   slabs[view] ? &*slabs[view] : nullptr};
  }
  /// From now on, a view's elements are in the slab at `start`.
  const Slab &useSlab(size_t view, const ViewAccess::Coordinates &start) {
    return slabs[view].emplace(views[view], *plan.slabs, view, start);
  }
  Int extent(size_t axis) const { return views[0].extent(axis); }
  Values zeros() const;
  Values unpack(size_t operand, BlockView &view) const;
  /// Adds the terms of one lag to `sums`. `right` is B where they start.
  Values multiply(int64_t lag, const Factors &factors, const BlockView &right,
                  mlir::ValueRange sums) const;
  /// Loads and multiplies a block that does not slide.
  Values multiplyAt(const ViewAccess::Coordinates &start,
                    mlir::ValueRange sums) const;

  /// The results of a block, whose epilogue's views are on their way.
  struct Results {
    ViewAccess::Coordinates start;
    Bool active;
    std::deque<BlockView> fused;
  };
  Results prepare(const ViewAccess::Coordinates &start,
                  const Bool &active) const;
  void store(Results &results, mlir::ValueRange sums) const;

  GpuKernel &kernel;
  const DirectPlan &plan;
  /// Per operand, what the terms read, in the order that they first do.
  std::array<std::vector<Offsets>, 2> elements;

private:
  std::vector<Offsets> points(bool reducing) const;
  void findTerms();

  tile::DirectOp op;
  std::array<ViewAccess, 3> views;
  std::array<std::optional<Slab>, 3> slabs;
  std::vector<FusedView> fused;
  std::vector<Offsets> resultPoints;
  /// By lag. A block that does not slide has only lag 0.
  std::vector<std::vector<Term>> terms;
};

/// Walks a block along its slide's axis. Along a reduction that returns `sums`
/// with the block's added; otherwise it stores the results, if `active`.
Values slideBlock(const ThreadBlock &block,
                  const ViewAccess::Coordinates &start, const Bool &active,
                  mlir::ValueRange sums);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_TILETOGPU_THREADBLOCK_H

//===- ResultChecker.h - Judges a result's memory ---------------*- C++ -*-===//

#ifndef NN_MLIR_REFERENCE_RESULTCHECKER_H
#define NN_MLIR_REFERENCE_RESULTCHECKER_H

#include "nn-mlir/Reference/Tolerance.h"

#include <atomic>
#include <mutex>

namespace nnmlir {

struct Verdict {
  /// The elements compared with the reference.
  int64_t compared = 0;
  /// Absolute, over those. Infinite if one is NaN or infinite and should not
  /// be.
  double maxError = 0;
  /// The first thing found wrong. Empty for a right result.
  std::string mismatch;
};

/// Takes the memory of a result that was filled with its type's poisonByte
/// before the kernels ran, in pieces, so that it need not fit on the host.
///
/// It compares the expected elements, and any others that are not finite or
/// still hold the poison; and it checks that the gaps of a view are untouched.
class ResultChecker {
public:
  enum class Coverage : uint8_t {
    /// Every element must have been written.
    Whole,
    /// Only some workgroups ran: the elements that they wrote are compared.
    Written
  };

  /// `expected` is by ascending offset. Both must outlive the checker.
  ResultChecker(const ConvReference &reference,
                std::span<const ExpectedElement> expected,
                const Arithmetic &arithmetic,
                Coverage coverage = Coverage::Whole);

  /// `memory` starts at the offset `begin`. No two calls may overlap, and what
  /// none covers counts as untouched. Uses all cores.
  void check(int64_t begin, std::span<const std::byte> memory);
  Verdict finish();

private:
  struct Piece;

  void scan(const Piece &piece, Verdict &found);
  void checkGap(const Piece &piece, int64_t begin, int64_t end,
                Verdict &found) const;
  void compare(int64_t offset, uint32_t bits, const Sum *known,
               Verdict &found) const;
  void merge(int64_t offset, const Verdict &found);

  const ConvReference &reference;
  std::span<const ExpectedElement> expected;
  Arithmetic arithmetic;
  Coverage coverage;
  const ConvTensor &tensor;
  Placement placement;
  Tolerance tolerance;
  uint32_t poison;

  std::atomic<int64_t> elementsSeen = 0;
  std::mutex mutex;
  Verdict verdict;
  /// Of the piece in which the mismatch was found.
  std::atomic<int64_t> mismatchOffset = INT64_MAX;
};

} // namespace nnmlir

#endif // NN_MLIR_REFERENCE_RESULTCHECKER_H

//===- ResultChecker.cpp - Judges a result's memory -----------------------===//

#include "nn-mlir/Reference/ResultChecker.h"

#include "nn-mlir/Reference/Elements.h"
#include "nn-mlir/Reference/Parallel.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iomanip>

using namespace nnmlir;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct ResultChecker::Piece {
  int64_t begin, end, width;
  const std::byte *memory;

  const std::byte *at(int64_t offset) const {
    return memory + (offset - begin) * width;
  }
};

ResultChecker::ResultChecker(const ConvReference &reference,
                             std::span<const ExpectedElement> expected,
                             const Arithmetic &arithmetic, Coverage coverage)
    : reference(reference), expected(expected), arithmetic(arithmetic),
      coverage(coverage),
      tensor(reference.problem().tensor(reference.problem().resultRole())),
      placement(reference.problem(), reference.problem().resultRole()),
      tolerance(reference, arithmetic) {
  std::array<std::byte, 4> bytes = {};
  bytes.fill(poisonByte(tensor.type));
  poison = loadElement(tensor.type, bytes.data());
}

/// "y[n=0, p=3, q=1, k=40]", with channels counted as the user's arrays do.
static std::string describeElement(const ConvProblem &problem, PerAxis at) {
  const ConvTensor &tensor = problem.tensor(problem.resultRole());
  char grouped = ConvProblem::groupedLetter(problem.resultRole());
  at[grouped] += at['g'] * problem.extentInGroup(grouped);
  std::string text;
  for (char letter : tensor.layout)
    if (letter != 'g')
      text += concat(text.empty() ? "" : ", ", letter, "=", at[letter]);
  return concat(tensor.name, "[", text, "]");
}

/// The magnitudes of the products that have a subnormal factor, added up.
static double subnormalProducts(const ConvReference &reference,
                                const PerAxis &at) {
  const ConvProblem &problem = reference.problem();
  double normal =
      smallestNormal(problem.tensor(problem.operandRoles()[0]).type);
  double total = 0;
  reference.forEachProduct(at, [&](double a, double b) {
    if (std::min(std::fabs(a), std::fabs(b)) < normal)
      total += std::fabs(a * b);
  });
  return total;
}

void ResultChecker::compare(int64_t offset, uint32_t bits, const Sum *known,
                            Verdict &found) const {
  double got = decodeElement(tensor.type, bits);
  Sum sum = known ? *known : Sum();
  bool right = known && tolerance.accepts(sum, got);
  // A NaN may come from padding times infinity, which kernels need not form.
  if (!right && (!known || std::isnan(sum.value))) {
    sum = reference.element(placement.coordinatesAt(offset));
    right = tolerance.accepts(sum, got);
  }
  if (!right && arithmetic.flushesSubnormals && found.mismatch.empty())
    right = tolerance.accepts(
        sum, got,
        subnormalProducts(reference, placement.coordinatesAt(offset)) +
            smallestNormal(ElementType::F32));

  ++found.compared;
  double error = std::fabs(got - sum.value);
  if (right && (!std::isfinite(error) || isInteger(tensor.type)))
    error = 0;
  found.maxError =
      std::max(found.maxError, std::isnan(error) ? kInfinity : error);
  if (right || !found.mismatch.empty())
    return;
  found.mismatch =
      describeElement(reference.problem(), placement.coordinatesAt(offset)) +
      (bits == poison ? concat(" was not written; expected ", sum.value)
                      : concat(std::setprecision(10), " is ", got,
                               "; expected ", sum.value, std::setprecision(2),
                               " within ", tolerance.bound(sum),
                               " before rounding to ", toString(tensor.type)));
}

void ResultChecker::checkGap(const Piece &piece, int64_t begin, int64_t end,
                             Verdict &found) const {
  if (begin >= end || !found.mismatch.empty())
    return;
  const std::byte *from = piece.at(begin), *to = piece.at(end);
  std::byte value = poisonByte(tensor.type);
  // Equal to itself one byte on, so equal to its first byte throughout.
  if (*from == value && std::memcmp(from, from + 1, to - from - 1) == 0)
    return;
  const std::byte *changed =
      std::find_if(from, to, [&](std::byte byte) { return byte != value; });
  found.mismatch = concat("a gap of ", tensor.name, " was written, at offset ",
                          begin + (changed - from) / piece.width);
}

/// Whether any of `count` adjacent elements has `pattern` under `mask`.
template <typename Bits>
static bool anyMatches(const std::byte *from, int64_t count, uint32_t mask,
                       uint32_t pattern) {
  Bits any = 0;
  for (int64_t i = 0; i < count; ++i) {
    Bits bits;
    std::memcpy(&bits, from + i * sizeof(Bits), sizeof(Bits));
    any |= static_cast<Bits>(bits & mask) == static_cast<Bits>(pattern);
  }
  return any != 0;
}

void ResultChecker::scan(const Piece &piece, Verdict &found) {
  // An element is suspect if its bits under the mask are the pattern: a float
  // with the top exponent, or an integer that is the poison.
  bool integer = isInteger(tensor.type);
  uint32_t mask = integer ? ~0U : encodeElement(tensor.type, kInfinity);
  uint32_t pattern = integer ? poison : mask;
  auto anySuspect =
      piece.width == 2 ? anyMatches<uint16_t> : anyMatches<uint32_t>;
  auto isExpected = [&](int64_t offset) {
    return std::ranges::binary_search(expected, offset, {},
                                      &ExpectedElement::offset);
  };

  int64_t next = piece.begin, seen = 0;
  placement.forEachRun(piece.begin, piece.end, [&](const Run &run) {
    seen += run.count;
    if (run.offsetStep == 1 && coverage == Coverage::Whole &&
        !anySuspect(piece.at(run.offset), run.count, mask, pattern)) {
      checkGap(piece, std::exchange(next, run.offset + run.count), run.offset,
               found);
      return;
    }
    for (int64_t i = 0; i < run.count && found.mismatch.empty(); ++i) {
      int64_t offset = run.offset + i * run.offsetStep;
      checkGap(piece, std::exchange(next, offset + 1), offset, found);
      uint32_t bits = loadElement(tensor.type, piece.at(offset));
      if (coverage == Coverage::Whole
              ? (bits & mask) == pattern && !isExpected(offset)
              : bits != poison)
        compare(offset, bits, nullptr, found);
    }
  });
  checkGap(piece, next, piece.end, found);
  elementsSeen += seen;
}

void ResultChecker::merge(int64_t offset, const Verdict &found) {
  std::lock_guard lock(mutex);
  verdict.compared += found.compared;
  verdict.maxError = std::max(verdict.maxError, found.maxError);
  if (!found.mismatch.empty() && offset < mismatchOffset) {
    verdict.mismatch = found.mismatch;
    mismatchOffset = offset;
  }
}

void ResultChecker::check(int64_t begin, std::span<const std::byte> memory) {
  int64_t width = byteWidth(tensor.type);
  int64_t grain = coverage == Coverage::Whole ? 1 << 17 : 1 << 10;
  parallelForRanges(
      std::ssize(memory) / width, grain, [&](int64_t from, int64_t to) {
        Piece piece = {begin + from, begin + to, width, &memory[from * width]};
        Verdict found;
        auto element = std::ranges::lower_bound(expected, piece.begin, {},
                                                &ExpectedElement::offset);
        for (; coverage == Coverage::Whole && element != expected.end() &&
               element->offset < piece.end;
             ++element)
          compare(element->offset,
                  loadElement(tensor.type, piece.at(element->offset)),
                  &element->sum, found);
        // Past a mismatch, suspects could cost a reference sum each for
        // nothing.
        if (piece.begin < mismatchOffset)
          scan(piece, found);
        merge(piece.begin, found);
      });
}

Verdict ResultChecker::finish() {
  const ConvProblem &problem = reference.problem();
  int64_t count = problem.elementCount(problem.resultRole());
  bool complete = coverage == Coverage::Whole ? elementsSeen == count
                                              : verdict.compared > 0;
  if (verdict.mismatch.empty() && !complete) {
    verdict.mismatch =
        concat(count - (coverage == Coverage::Whole ? elementsSeen.load() : 0),
               " elements of ", tensor.name, " were not written");
    verdict.maxError = kInfinity;
  }
  return verdict;
}

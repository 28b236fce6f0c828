//===- Blocks.cpp - Convolution in f64, a block at a time -----------------===//
//
// Within a group each direction is a matrix product. The first operand gives
// its rows and the second its columns:
//
//                    row       column   lines of the sum   along a line
//   forward          n z p q   k        t r s              c
//   backward data    n d h w   c        t r s              k
//   backward weight  c t r s   k        n z p              q
//
// A block is any set of rows and columns, so a sample shares its loads as well
// as the whole does.
//
//===----------------------------------------------------------------------===//

#include "Window.h"
#include "nn-mlir/Reference/ConvReference.h"
#include "nn-mlir/Reference/Parallel.h"

#include <algorithm>
#include <random>
#include <set>
#include <unordered_set>

using namespace nnmlir;

/// The columns that are multiplied at once.
static constexpr int64_t kLanes = 16;
/// The terms of the sum that are loaded at once.
static constexpr int64_t kChunk = 256;

namespace {
struct Roles {
  std::string_view row;
  char column;
  std::string_view line;
  char along;
};

struct Block {
  /// With their group, which all share.
  std::vector<PerAxis> rows;
  std::vector<int64_t> columns;
};

/// Part of a line of the sum.
struct Piece {
  std::array<int64_t, 3> line;
  int64_t begin, count;
};
} // namespace

static const Roles &rolesOf(const ConvProblem &problem) {
  static constexpr std::array<Roles, 3> kRoles = {{{"nzpq", 'k', "trs", 'c'},
                                                   {"ndhw", 'c', "trs", 'k'},
                                                   {"ctrs", 'k', "nzp", 'q'}}};
  return kRoles[static_cast<size_t>(problem.direction)];
}

/// Adds to kLanes sums. `b` holds kLanes values per term.
[[gnu::always_inline]] static inline void
accumulatePortably(const double *a, const double *b, int64_t terms, Sum *sums) {
  std::array<double, kLanes> values = {}, squares = {};
  for (int64_t term = 0; term < terms; ++term) {
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      double product = a[term] * b[term * kLanes + lane];
      values[lane] += product;
      squares[lane] += product * product;
    }
  }
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    sums[lane].value += values[lane];
    sums[lane].squares += squares[lane];
  }
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] static void
accumulateWithAvx2(const double *a, const double *b, int64_t terms, Sum *sums) {
  accumulatePortably(a, b, terms, sums);
}
#endif

static void accumulate(const double *a, const double *b, int64_t terms,
                       Sum *sums) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return accumulateWithAvx2(a, b, terms, sums);
#endif
  accumulatePortably(a, b, terms, sums);
}

namespace {
class BlockEvaluator {
public:
  explicit BlockEvaluator(const ConvReference &reference)
      : problem(reference.problem()), roles(rolesOf(problem)),
        windows(windowsOf(problem)),
        first(reference.operand(problem.operandRoles()[0])),
        second(reference.operand(problem.operandRoles()[1])) {}

  /// Calls `deliver` with the coordinates and the sum of each element of one of
  /// `blocks` blocks. Where those are too few for the cores, each long sum is
  /// shared out too.
  template <typename Deliver>
  void evaluate(const Block &block, int64_t blocks, Deliver deliver) const {
    constexpr int64_t kShortestPart = 1 << 14;
    int64_t length = reductionLength(problem);
    int64_t parts = std::max<int64_t>(
        std::min(2 * cores / blocks, length / kShortestPart), 1);
    std::vector<std::vector<Sum>> partials(parts);
    parallelFor(
        parts,
        [&](int64_t part) {
          partials[part] = sumTerms(block, length * part / parts,
                                    length * (part + 1) / parts);
        },
        cores);
    size_t rowStride = partials[0].size() / block.rows.size();
    for (size_t i = 0; i < block.rows.size(); ++i) {
      PerAxis at = block.rows[i];
      for (size_t j = 0; j < block.columns.size(); ++j) {
        Sum sum;
        for (const std::vector<Sum> &partial : partials) {
          sum.value += partial[i * rowStride + j].value;
          sum.squares += partial[i * rowStride + j].squares;
        }
        at[roles.column] = block.columns[j];
        deliver(at, sum);
      }
    }
  }

private:
  /// The sums over the terms [begin, end), by row, in whole panels of kLanes.
  std::vector<Sum> sumTerms(const Block &block, int64_t begin,
                            int64_t end) const {
    int64_t panels = (std::ssize(block.columns) + kLanes - 1) / kLanes;
    int64_t chunk = std::min(kChunk, end - begin);
    std::vector<Sum> sums(block.rows.size() * panels * kLanes);
    std::vector<double> a(chunk), b(panels * chunk * kLanes);
    for (; begin < end; begin += chunk) {
      int64_t terms = std::min(chunk, end - begin);
      std::vector<Piece> pieces = piecesOf(begin, begin + terms);
      for (size_t j = 0; j < block.columns.size(); ++j)
        loadColumn(block.rows[0]['g'], block.columns[j], pieces,
                   &b[j / kLanes * chunk * kLanes + j % kLanes]);
      for (size_t i = 0; i < block.rows.size(); ++i) {
        loadRow(block.rows[i], pieces, a.data());
        for (int64_t panel = 0; panel < panels; ++panel)
          accumulate(a.data(), &b[panel * chunk * kLanes], terms,
                     &sums[(i * panels + panel) * kLanes]);
      }
    }
    return sums;
  }

  std::vector<Piece> piecesOf(int64_t begin, int64_t end) const {
    int64_t middle = problem.extentInGroup(roles.line[1]);
    int64_t inner = problem.extentInGroup(roles.line[2]);
    int64_t length = problem.extentInGroup(roles.along);
    std::vector<Piece> pieces;
    for (; begin < end; begin += pieces.back().count) {
      int64_t line = begin / length, start = begin % length;
      pieces.push_back(
          {{line / inner / middle, line / inner % middle, line % inner},
           start,
           std::min(length - start, end - begin)});
    }
    return pieces;
  }

  void loadColumn(int64_t group, int64_t column, std::span<const Piece> pieces,
                  double *to) const {
    const PerAxis &strides = second.indexStrides();
    int64_t step = strides[roles.along];
    for (const Piece &piece : pieces) {
      int64_t index = group * strides['g'] + column * strides[roles.column] +
                      piece.begin * step;
      for (size_t i = 0; i < 3; ++i)
        index += piece.line[i] * strides[roles.line[i]];
      for (int64_t i = 0; i < piece.count; ++i, to += kLanes)
        *to = second.at(index + i * step);
    }
  }

  void loadRow(const PerAxis &row, std::span<const Piece> pieces,
               double *to) const {
    for (const Piece &piece : pieces) {
      std::fill_n(to, piece.count, 0.0);
      if (problem.direction == Direction::BackwardWeight)
        loadAlongWidth(row, piece, to);
      else
        loadAlongChannels(row, piece, to);
      to += piece.count;
    }
  }

  void loadAlongChannels(const PerAxis &row, const Piece &piece,
                         double *to) const {
    const PerAxis &strides = first.indexStrides();
    bool forward = problem.direction == Direction::Forward;
    int64_t step = strides[roles.along];
    int64_t index =
        row['g'] * strides['g'] + row['n'] * strides['n'] + piece.begin * step;
    for (size_t i = 0; i < 3; ++i) {
      const Window &axis = windows[i];
      int64_t position =
          forward ? axis.inputAt(row[axis.outputLetter], piece.line[i])
                  : axis.outputAt(row[axis.inputLetter], piece.line[i]);
      if (position == Window::kOutside)
        return;
      index +=
          position * strides[forward ? axis.inputLetter : axis.outputLetter];
    }
    for (int64_t i = 0; i < piece.count; ++i)
      to[i] = first.at(index + i * step);
  }

  void loadAlongWidth(const PerAxis &row, const Piece &piece,
                      double *to) const {
    const PerAxis &strides = first.indexStrides();
    int64_t d = windows[0].inputAt(piece.line[1], row['t']);
    int64_t h = windows[1].inputAt(piece.line[2], row['r']);
    if (d == Window::kOutside || h == Window::kOutside)
      return;
    int64_t index = row['g'] * strides['g'] + piece.line[0] * strides['n'] +
                    row['c'] * strides['c'] + d * strides['d'] +
                    h * strides['h'];
    for (int64_t i = 0; i < piece.count; ++i)
      if (int64_t w = windows[2].inputAt(piece.begin + i, row['s']);
          w != Window::kOutside)
        to[i] = first.at(index + w * strides['w']);
  }

  const ConvProblem &problem;
  const Roles &roles;
  std::array<Window, 3> windows;
  const Operand &first, &second;
  int cores = hostCores();
};
} // namespace

std::vector<ExpectedElement> ConvReference::whole() const {
  const Roles &roles = rolesOf(conv);
  TensorRole result = conv.resultRole();
  int64_t count = conv.elementCount(result);
  int64_t columns = conv.extentInGroup(roles.column);
  int64_t rows = count / conv.groups / columns;
  // Large blocks load less, but a small result needs small ones to share out.
  int64_t side = count >= 64 * 64 * 4 * int64_t{hostCores()} ? 64 : kLanes;
  int64_t rowBlocks = (rows + side - 1) / side;
  int64_t columnBlocks = (columns + side - 1) / side;

  PerAxis offsets = memoryStrides(conv, result), extents;
  PerAxis ranks = Placement(conv, result).rankStrides();
  for (char letter : roles.row)
    extents[letter] = conv.extentInGroup(letter);
  BlockEvaluator evaluator(*this);
  std::vector<ExpectedElement> elements(count);
  int64_t blocks = conv.groups * rowBlocks * columnBlocks;
  parallelFor(blocks, [&](int64_t id) {
    Block block;
    int64_t firstColumn = id % columnBlocks * side;
    for (int64_t j = firstColumn; j < std::min(firstColumn + side, columns);
         ++j)
      block.columns.push_back(j);
    int64_t firstRow = id / columnBlocks % rowBlocks * side;
    for (int64_t i = firstRow; i < std::min(firstRow + side, rows); ++i) {
      PerAxis &row = block.rows.emplace_back();
      row['g'] = id / columnBlocks / rowBlocks;
      for (int64_t rest = i; char letter : roles.row) {
        row[letter] = rest % extents[letter];
        rest /= extents[letter];
      }
    }
    evaluator.evaluate(block, blocks, [&](const PerAxis &at, const Sum &sum) {
      elements[at.dot(ranks)] = {at.dot(offsets), sum};
    });
  });
  return elements;
}

/// Draws a block. Block 0 holds the result's first element, and 1 its last.
static Block drawBlock(const ConvProblem &problem, size_t number,
                       std::mt19937_64 &engine) {
  const Roles &roles = rolesOf(problem);
  auto draw = [&](char letter, bool leads) {
    int64_t extent = problem.extentInGroup(letter);
    if (leads && number < 2)
      return number == 0 ? 0 : extent - 1;
    // A quarter of the draws fall within three of an end.
    uint64_t bits = engine();
    bool border = bits % 4 == 0;
    auto at = static_cast<int64_t>(bits >> 3) %
              (border ? std::min<int64_t>(extent, 3) : extent);
    return (bits & 4) != 0 ? at : extent - 1 - at;
  };
  Block block;
  int64_t group = draw('g', true);
  std::set<int64_t> columns, rows;
  int64_t width = std::min(problem.extentInGroup(roles.column), kLanes);
  while (std::ssize(columns) < width)
    columns.insert(draw(roles.column, columns.empty()));
  block.columns.assign(columns.begin(), columns.end());
  for (int64_t i = 0; i < kLanes; ++i) {
    PerAxis row;
    row['g'] = group;
    int64_t id = 0;
    for (char letter : roles.row) {
      row[letter] = draw(letter, i == 0);
      id = id * problem.extentInGroup(letter) + row[letter];
    }
    if (rows.insert(id).second)
      block.rows.push_back(row);
  }
  return block;
}

std::vector<ExpectedElement> ConvReference::sample(int64_t count,
                                                   uint64_t seed) const {
  // Past a half, draws repeat so often that the whole costs little more.
  if (conv.elementCount(conv.resultRole()) <= 2 * count)
    return whole();
  PerAxis offsets = memoryStrides(conv, conv.resultRole());
  std::mt19937_64 engine(seed);
  std::vector<Block> blocks;
  std::vector<size_t> starts = {0};
  std::unordered_set<int64_t> drawn;
  while (std::ssize(drawn) < count || blocks.size() < 2) {
    Block block = drawBlock(conv, blocks.size(), engine);
    for (const PerAxis &row : block.rows)
      for (int64_t start = row.dot(offsets); int64_t column : block.columns)
        drawn.insert(start + column * offsets[rolesOf(conv).column]);
    starts.push_back(starts.back() + block.rows.size() * block.columns.size());
    blocks.push_back(std::move(block));
  }

  BlockEvaluator evaluator(*this);
  std::vector<ExpectedElement> elements(starts.back());
  parallelFor(std::ssize(blocks), [&](int64_t id) {
    size_t next = starts[id];
    evaluator.evaluate(blocks[id], std::ssize(blocks),
                       [&](const PerAxis &at, const Sum &sum) {
                         elements[next++] = {at.dot(offsets), sum};
                       });
  });
  std::ranges::sort(elements, {}, &ExpectedElement::offset);
  auto repeats = std::ranges::unique(elements, {}, &ExpectedElement::offset);
  elements.erase(repeats.begin(), repeats.end());
  return elements;
}

std::vector<ExpectedElement> ConvReference::affordable(uint64_t seed) const {
  constexpr int64_t kProducts = int64_t{1} << 29;
  constexpr int64_t kMostWhole = int64_t{1} << 22;
  // Idle lanes cost as much as busy ones.
  int64_t lanes = std::min(conv.extentInGroup(rolesOf(conv).column), kLanes);
  int64_t elements = kProducts / kLanes * lanes / reductionLength(conv);
  if (conv.elementCount(conv.resultRole()) <= std::min(elements, kMostWhole))
    return whole();
  return sample(std::clamp<int64_t>(elements / 2, 4096, 65536), seed);
}

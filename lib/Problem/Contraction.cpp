//===- Contraction.cpp - Convolutions as contractions ---------------------===//

#include "nn-mlir/Problem/Contraction.h"

#include "nn-mlir/Problem/Text.h"

#include <algorithm>

using namespace nnmlir;

using Kind = ContractionIndex::Kind;
static constexpr size_t kAbsent = std::string::npos;
static constexpr std::array<std::string_view, 3> kKindNames = {"free", "batch",
                                                               "bound"};

/// The index that an axis letter stands for. An image axis stands for its
/// output position.
static char indexName(char letter) {
  constexpr std::string_view kLetters = "ngckdhwzpqtrs";
  constexpr std::string_view kNames = "NGCKDHWDHWZYX";
  return kNames[kLetters.find(letter)];
}

/// A tensor's letters, fastest first, with `g` wherever the groups lie.
static std::string fastestFirst(const ConvProblem &problem, TensorRole role) {
  std::string letters = problem.tensor(role).layout;
  if (letters.find('g') == kAbsent)
    letters.insert(letters.find(ConvProblem::groupedLetter(role)), "g");
  std::ranges::reverse(letters);
  return letters;
}

/// A lone group, or a filter axis of extent 1, gets no index.
static bool hasIndex(const ConvProblem &problem, char letter) {
  return std::string_view("gtrs").find(letter) == kAbsent ||
         problem.extentInGroup(letter) > 1;
}

/// An identifier describes plain tensors, and its contraction must agree.
static ConvProblem withPlainTensors(ConvProblem problem) {
  for (TensorRole role : kTensorRoles)
    if (std::optional<ConvTensor> tensor = plainTensor(problem, role))
      problem.tensor(role) = *tensor;
  return problem;
}

std::string nnmlir::contractionIndexNames(const ConvProblem &problem) {
  std::string letters =
      fastestFirst(withPlainTensors(problem), problem.resultRole());
  if (problem.direction == Direction::BackwardWeight)
    letters += concat(problem.spatialLetters(TensorRole::Output), 'n');
  else
    letters += concat(problem.spatialLetters(TensorRole::Filter),
                      problem.direction == Direction::Forward ? 'c' : 'k');
  std::string names;
  for (char letter : letters)
    if (hasIndex(problem, letter))
      names += indexName(letter);
  return names;
}

namespace {
class Builder {
public:
  explicit Builder(const ConvProblem &problem)
      : problem(problem), names(contractionIndexNames(problem)) {}

  Result<Contraction> build() {
    auto [first, second] = problem.operandRoles();
    Contraction result = {
        {}, describe(first), describe(second), describe(problem.resultRole())};
    if (problem.direction != Direction::BackwardWeight)
      add(result.b, 'n', 0);
    for (int64_t index = 0; char name : names) {
      auto in = [&](const ContractionTensor &tensor) {
        return std::ranges::count(tensor.indices, index) != 0;
      };
      Kind kind = in(result.a) && in(result.b) ? Kind::Batch : Kind::Free;
      result.indices.push_back({name, in(result.d) ? kind : Kind::Bound});
      ++index;
    }
    if (overflowed)
      return refused("a stride or padding of the contraction exceeds 64 bits");
    return result;
  }

private:
  int64_t number(char letter) const {
    size_t index = names.find(indexName(letter));
    return index == kAbsent ? ContractionPadding::kNoIndex
                            : static_cast<int64_t>(index);
  }

  int64_t scale(int64_t count, int64_t stride) {
    int64_t product = 0;
    overflowed |= __builtin_mul_overflow(count, stride, &product);
    return product;
  }

  void add(ContractionTensor &tensor, char letter, int64_t stride) const {
    if (!hasIndex(problem, letter))
      return;
    tensor.indices.push_back(number(letter));
    tensor.sizes.push_back(problem.extentInGroup(letter));
    tensor.strides.push_back(stride);
  }

  /// The taps of all spatial axes, which precede the image's first such axis.
  void addTaps(ContractionTensor &image) {
    for (size_t i = problem.spatial.size(); i-- > 0;) {
      const SpatialAxis &axis = problem.spatial[i];
      char letter = problem.spatialLetters(TensorRole::Input)[i];
      char tap = problem.spatialLetters(TensorRole::Filter)[i];
      int64_t stride = problem.strideInGroup(TensorRole::Input, letter);
      add(image, tap, scale(axis.dilation, stride));
      if (axis.padStart != 0 || axis.padEnd != 0)
        image.padding.push_back({number(letter), number(tap),
                                 scale(axis.padStart, stride),
                                 scale(axis.padEnd, stride)});
    }
  }

  ContractionTensor describe(TensorRole role) {
    ContractionTensor tensor;
    bool hasTaps = false;
    for (char letter : fastestFirst(problem, role)) {
      int64_t stride = problem.strideInGroup(role, letter);
      size_t axis = problem.spatialLetters(TensorRole::Input).find(letter);
      if (axis == kAbsent) {
        add(tensor, letter, stride);
        continue;
      }
      if (!std::exchange(hasTaps, true))
        addTaps(tensor);
      add(tensor, problem.spatialLetters(TensorRole::Output)[axis],
          scale(problem.spatial[axis].stride, stride));
    }
    return tensor;
  }

  const ConvProblem &problem;
  std::string names;
  bool overflowed = false;
};
} // namespace

Result<Contraction> nnmlir::toContraction(const ConvProblem &problem) {
  if (!problem.epilogue.empty())
    return refused("a contraction has no epilogue");
  return Builder(withPlainTensors(problem)).build();
}

static constexpr std::pair<char, ContractionTensor Contraction::*> kTensors[] =
    {{'A', &Contraction::a}, {'B', &Contraction::b}, {'D', &Contraction::d}};

static std::string print(const std::vector<ContractionPadding> &padding) {
  std::vector<std::string> tuples;
  tuples.reserve(padding.size());
  for (const ContractionPadding &axis : padding)
    tuples.push_back(concat("(", axis.positionIndex, ",", axis.tapIndex, ",",
                            axis.start, ",", axis.end, ")"));
  return tuples.empty() ? "none" : join(tuples, " and ");
}

std::string nnmlir::printContraction(const Contraction &contraction) {
  std::string text;
  for (size_t kind = 0; kind < kKindNames.size(); ++kind) {
    text += kKindNames[kind];
    for (size_t i = 0; i < contraction.indices.size(); ++i)
      if (contraction.indices[i].kind == static_cast<Kind>(kind))
        text += concat(" ", contraction.indices[i].name, "=", i);
    text += '\n';
  }
  for (auto [name, member] : kTensors) {
    const ContractionTensor &tensor = contraction.*member;
    text += concat(name, "  indices ", join(tensor.indices, ","), "  sizes ",
                   join(tensor.sizes, ","), "  strides ",
                   join(tensor.strides, ","));
    if (!tensor.padding.empty())
      text += "  padding " + print(tensor.padding);
    text += '\n';
  }
  return text;
}

namespace {
/// Compares tensors axis by axis, learning how the given contraction numbers
/// the expected one's indices.
class Checker {
public:
  Checker(const Contraction &given, const Contraction &expected)
      : given(given), expected(expected),
        numbers(expected.indices.size(), ContractionPadding::kNoIndex) {}

  Status check() {
    if (given.indices.size() != expected.indices.size())
      return refused("expected ", expected.indices.size(), " indices, but got ",
                     given.indices.size());
    for (auto [name, member] : kTensors)
      NN_TRY(checkAxes(name, given.*member, expected.*member));
    for (auto [name, member] : kTensors)
      NN_TRY(checkPadding(name, given.*member, expected.*member));
    return {};
  }

private:
  Status checkIndex(const std::string &axis, int64_t got, int64_t wanted) {
    if (got < 0 || got >= std::ssize(given.indices))
      return refused(axis, " has index ", got, ", which does not exist");
    int64_t &number = numbers[wanted];
    if (number != got && number != ContractionPadding::kNoIndex)
      return refused("expected ", axis, " to have index ", number,
                     ", but it has ", got);
    if (number != got && std::ranges::count(numbers, got) != 0)
      return refused(axis, " has index ", got, ", which is another axis's");
    number = got;
    Kind kind = expected.indices[wanted].kind;
    if (given.indices[got].kind != kind)
      return refused("expected the index of ", axis, " to be ",
                     kKindNames[static_cast<size_t>(kind)], ", but it is ",
                     kKindNames[static_cast<size_t>(given.indices[got].kind)]);
    return {};
  }

  Status checkAxes(char name, const ContractionTensor &got,
                   const ContractionTensor &wanted) {
    size_t rank = wanted.indices.size();
    for (const auto *list : {&got.indices, &got.sizes, &got.strides})
      if (list->size() != rank)
        return refused("expected ", name, " to have ", rank,
                       " axes, but it has ", list->size());
    for (size_t i = 0; i < rank; ++i) {
      std::string axis =
          concat("axis ", i, " (", expected.indices[wanted.indices[i]].name,
                 ") of ", name);
      NN_TRY(checkIndex(axis, got.indices[i], wanted.indices[i]));
      if (got.sizes[i] != wanted.sizes[i])
        return refused("expected ", axis, " to have size ", wanted.sizes[i],
                       ", but it has ", got.sizes[i]);
      if (got.strides[i] != wanted.strides[i])
        return refused("expected ", axis, " to have stride ", wanted.strides[i],
                       ", but it has ", got.strides[i]);
    }
    return {};
  }

  Status checkPadding(char name, const ContractionTensor &got,
                      const ContractionTensor &wanted) const {
    std::vector<ContractionPadding> padding = wanted.padding;
    for (ContractionPadding &axis : padding)
      for (int64_t *index : {&axis.positionIndex, &axis.tapIndex})
        if (*index != ContractionPadding::kNoIndex)
          *index = numbers[*index];
    std::vector<ContractionPadding> stated = got.padding;
    std::erase_if(stated, [](const ContractionPadding &axis) {
      return axis.start == 0 && axis.end == 0;
    });
    if (std::ranges::is_permutation(stated, padding))
      return {};
    return refused("expected the padding of ", name, " to be ", print(padding),
                   ", but it is ", print(stated));
  }

  const Contraction &given, &expected;
  std::vector<int64_t> numbers;
};
} // namespace

Status nnmlir::checkContraction(const Contraction &given,
                                const TensileConv &conv) {
  Result<ConvProblem> problem = fromTensile(conv);
  NN_TRY(problem);
  Result<Contraction> expected = toContraction(*problem);
  NN_TRY(expected);
  return Checker(given, *expected).check();
}

//===- Fuzz.cpp - libFuzzer's entry points, and shared checks -------------===//

#include "Fuzz.h"

#include "nn-mlir/Problem/Contraction.h"
#include "nn-mlir/Problem/MIOpenDriver.h"

#include <cstdio>
#include <cstdlib>
#include <random>

using namespace nnmlir;

void fuzz::require(bool condition, std::string_view what) {
  if (condition)
    return;
  std::fputs(concat("It does not hold that ", what, "\n").c_str(), stderr);
  std::abort();
}

/// The driver's notation has no place for these.
static ConvProblem withoutExtras(ConvProblem problem) {
  for (TensorRole role : kTensorRoles) {
    ConvTensor &tensor = problem.tensor(role);
    tensor.name.clear();
    tensor.alignmentBytes = 0;
    if (byteWidth(tensor.type) == 1)
      tensor.type = ElementType::I8;
  }
  return problem;
}

void fuzz::checkProblem(const ConvProblem &problem) {
  require(accepted(validate(problem)), "an accepted problem is valid");
  for (TensorRole role : kTensorRoles)
    require(problem.elementCount(role) >= 1 &&
                problem.spanElements(role) <=
                    kMaxTensorBytes / byteWidth(problem.tensor(role).type),
            "tensors are within the limits");
  if (auto line = printDriverLine(problem); accepted(line)) {
    auto again = parseProblem(*line);
    require(again && again->size() == 1 &&
                withoutExtras(again->front().problem) == withoutExtras(problem),
            "this parses back to its problem: " + *line);
  }
  auto contraction = toContraction(problem);
  auto conv = toTensile(problem);
  if (!accepted(conv))
    return;
  std::string line = printTensileLine(*conv);
  require(accepted(parseProblem(line)), "this parses: " + line);
  if (accepted(contraction))
    require(accepted(checkContraction(*contraction, *conv)),
            "this is computed by its own contraction: " + line);
}

/// Puts a number near a power of two in place of one in the text. Changes of
/// single bytes would seldom reach the limits.
static void replaceNumber(std::string &text, std::minstd_rand &random) {
  constexpr std::string_view kDigits = "0123456789";
  size_t start = text.find_first_of(kDigits, random() % (text.size() + 1));
  if (start == std::string::npos)
    return;
  size_t length = text.find_first_not_of(kDigits, start) - start;
  uint64_t power = uint64_t{1} << random() % 64;
  text.replace(start, length, std::to_string(power + random() % 3 - 1));
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

extern "C" int LLVMFuzzerInitialize(int *, char ***) {
  for (const std::string &seed : fuzz::seeds())
    fuzz::require(fuzz::check(seed), "this seed is accepted: " + seed);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz::check({reinterpret_cast<const char *>(data), size});
  return 0;
}

/// The seeds come in here, so that a target needs no corpus.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  static const std::vector<std::string> seeds = fuzz::seeds();
  std::minstd_rand random(seed);
  std::string input(data, data + size);
  if (uint64_t draw = random() % 32; draw == 0)
    input = seeds[random() % seeds.size()];
  else if (draw < 12)
    replaceNumber(input, random);
  else
    return LLVMFuzzerMutate(data, size, maxSize);
  return input.copy(reinterpret_cast<char *>(data), maxSize);
}
// NOLINTEND(readability-identifier-naming)

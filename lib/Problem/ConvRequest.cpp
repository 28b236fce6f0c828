//===- ConvRequest.cpp - A convolution as a user asked for it -------------===//

#include "nn-mlir/Problem/ConvRequest.h"

#include "Syntax.h"
#include "nn-mlir/Problem/MIOpenDriver.h"
#include "nn-mlir/Problem/MiirOptions.h"
#include "nn-mlir/Problem/Tensile.h"

#include <algorithm>

using namespace nnmlir;

Direction ConvRequest::askedDirection() const {
  if (!transposed || problem.direction == Direction::BackwardWeight)
    return problem.direction;
  return problem.direction == Direction::Forward ? Direction::BackwardData
                                                 : Direction::Forward;
}

void ConvRequest::useFnuzFloats() {
  if (!float8FollowsTarget)
    return;
  for (TensorRole role : kTensorRoles) {
    ElementType &type = problem.tensor(role).type;
    if (type == ElementType::F8E4M3FN)
      type = ElementType::F8E4M3FNUZ;
    else if (type == ElementType::F8E5M2)
      type = ElementType::F8E5M2FNUZ;
  }
}

void nnmlir::nameTensors(ConvRequest &request) {
  ConvProblem &problem = request.problem;
  Direction asked = request.askedDirection();
  problem.input.name = asked == Direction::BackwardData ? "dx" : "x";
  problem.filter.name = asked == Direction::BackwardWeight ? "dw" : "w";
  problem.output.name = asked == Direction::Forward ? "y" : "dy";
  if (request.transposed)
    std::swap(problem.input.name, problem.output.name);
}

/// Long flags could be either notation's; these keys are Miir's alone.
static bool isMiirKey(std::string_view word) {
  return word == "--operation" || word == "--arch" || word == "--groupsize" ||
         word == "--in_type" || word == "--x2";
}

static Result<ConvRequest> parseMiirRequest(std::string_view text) {
  Result<MiirOptions> options = parseMiirOptions(text);
  NN_TRY(options);
  if (!options->unknownKeys.empty())
    return refused("unknown flag ", quote(options->unknownKeys.front()));
  if (!options->perfConfig.empty())
    options->request.notes.emplace_back(
        "--perf_config has no effect; schedules take its place");
  return options->request;
}

Result<std::vector<ConvRequest>> nnmlir::parseProblem(std::string_view text) {
  Words words = splitWords(text);
  bool tensile = !words.empty() && words[0].starts_with("Convolution");
  bool miir = !words.empty() && words[0].starts_with("--") &&
              std::ranges::any_of(words, isMiirKey);
  if (!tensile && !miir)
    return parseDriverLine(text);
  Result<ConvRequest> request =
      tensile ? parseTensileLine(text) : parseMiirRequest(join(words, " "));
  NN_TRY(request);
  return std::vector{std::move(*request)};
}

//===- TestProblems.h - Problems for tests, written and drawn ---*- C++ -*-===//

#ifndef NN_MLIR_TEST_UNIT_PROBLEM_TESTPROBLEMS_H
#define NN_MLIR_TEST_UNIT_PROBLEM_TESTPROBLEMS_H

#include "nn-mlir/Problem/ConvRequest.h"

#include <algorithm>
#include <gmock/gmock.h>
#include <random>

namespace nnmlir {

/// The message of a Status or Result, or "" for success.
template <typename Outcome>
std::string errorOf(const Outcome &outcome) {
  return outcome ? "" : outcome.error().message;
}

/// Ends the test program on an error, since the test cannot go on.
template <typename T>
T valueOf(Result<T> result) {
  if (!result) {
    ADD_FAILURE() << result.error().message;
    std::exit(1);
  }
  return std::move(*result);
}

inline ConvRequest requestOf(std::string_view text) {
  std::vector<ConvRequest> requests = valueOf(parseProblem(text));
  EXPECT_EQ(requests.size(), 1U) << text;
  return requests.front();
}

inline ConvProblem problemOf(std::string_view text) {
  return requestOf(text).problem;
}

/// Draws small valid f32 problems.
class ProblemDrawer {
public:
  explicit ProblemDrawer(uint64_t seed) : engine(seed) {}

  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine() % (most - least + 1));
  }

  /// Dense, with the channels first.
  ConvProblem plain() {
    ConvRequest request;
    ConvProblem &problem = request.problem;
    problem.direction = static_cast<Direction>(between(0, 2));
    problem.batch = between(1, 3);
    problem.groups = between(1, 3);
    problem.inChannels = problem.groups * between(1, between(0, 4) ? 3 : 19);
    problem.outChannels = problem.groups * between(1, between(0, 4) ? 3 : 19);
    problem.spatial.resize(between(0, 3) ? 2 : 3);
    for (SpatialAxis &axis : problem.spatial) {
      do
        axis = {between(1, 6), between(1, 3), between(1, 3),
                between(1, 2), between(0, 2), between(-1, 2)};
      while (axis.output() < 1);
    }
    for (TensorRole role : kTensorRoles)
      problem.tensor(role).layout = problem.plainLayout(role);
    nameTensors(request);
    return problem;
  }

  /// With any order of axes, and often gaps and offsets.
  ConvProblem scattered() {
    ConvProblem problem = plain();
    for (TensorRole role : kTensorRoles) {
      ConvTensor &tensor = problem.tensor(role);
      tensor.layout += between(0, 1) ? "g" : "";
      std::ranges::shuffle(tensor.layout, engine);
      if (between(0, 1))
        continue;
      std::vector<int64_t> padded = problem.shape(role);
      for (int64_t &extent : padded)
        extent += between(0, 1);
      padded.push_back(between(1, 2));
      tensor.strides = denseStrides(padded);
      tensor.strides.pop_back();
      tensor.offset = between(0, 3);
    }
    return problem;
  }

private:
  std::mt19937_64 engine;
};

} // namespace nnmlir

#endif // NN_MLIR_TEST_UNIT_PROBLEM_TESTPROBLEMS_H

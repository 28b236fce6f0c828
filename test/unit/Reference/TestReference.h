//===- TestReference.h - References for tests -------------------*- C++ -*-===//

#ifndef NN_MLIR_TEST_UNIT_REFERENCE_TESTREFERENCE_H
#define NN_MLIR_TEST_UNIT_REFERENCE_TESTREFERENCE_H

#include "../Problem/TestProblems.h"
#include "nn-mlir/Reference/ConvReference.h"

namespace nnmlir {

inline ConvReference randomReference(const ConvProblem &problem,
                                     uint64_t seed = 1) {
  auto [a, b] = problem.operandRoles();
  return {problem, Operand::random(problem, a, seed),
          Operand::random(problem, b, seed)};
}

/// The values are in the order of the operands' arrays.
inline ConvReference givenReference(const ConvProblem &problem,
                                    std::vector<double> first,
                                    std::vector<double> second) {
  auto operand = [&](TensorRole role, std::vector<double> &values) {
    return valueOf(Operand::fromArray(
        problem, role, {arrayShape(problem, role), std::move(values)}));
  };
  auto [a, b] = problem.operandRoles();
  return {problem, operand(a, first), operand(b, second)};
}

} // namespace nnmlir

#endif // NN_MLIR_TEST_UNIT_REFERENCE_TESTREFERENCE_H

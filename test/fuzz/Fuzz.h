//===- Fuzz.h - What each fuzz target defines and may use -------*- C++ -*-===//

#ifndef NN_MLIR_TEST_FUZZ_FUZZ_H
#define NN_MLIR_TEST_FUZZ_FUZZ_H

#include "nn-mlir/Problem/ConvRequest.h"

namespace nnmlir::fuzz {

/// Each target defines these two. `check` returns whether the input was
/// accepted, as every seed must be.
std::vector<std::string> seeds();
bool check(std::string_view input);

/// Ends the run, and so keeps the input, unless `condition` holds.
void require(bool condition, std::string_view what);

/// Whether a reader accepted its input. If not, it must have said why.
template <typename Outcome>
bool accepted(const Outcome &outcome) {
  require(outcome || (outcome.error().kind == Error::Kind::Refused &&
                      !outcome.error().message.empty()),
          "bad input is refused with a reason");
  return static_cast<bool>(outcome);
}

/// What must hold of any problem that a parser accepts.
void checkProblem(const ConvProblem &problem);

} // namespace nnmlir::fuzz

#endif // NN_MLIR_TEST_FUZZ_FUZZ_H

//===- Expect.h - GoogleTest checks on Status and Result --------*- C++ -*-===//

#ifndef NN_MLIR_TEST_UNIT_EMULATOR_EXPECT_H
#define NN_MLIR_TEST_UNIT_EMULATOR_EXPECT_H

#include "Kit.h"

#include "gmock/gmock.h"

namespace nnmlir::kit {

/// "" for success.
template <typename Outcome>
std::string errorOf(const Outcome &outcome) {
  return outcome ? "" : outcome.error().message;
}

/// Matches text that contains all of `parts`.
template <typename... Parts>
auto says(const Parts &...parts) {
  return testing::AllOf(testing::HasSubstr(parts)...);
}

} // namespace nnmlir::kit

#define ASSERT_OK(outcome) ASSERT_EQ(::nnmlir::kit::errorOf(outcome), "")
#define EXPECT_OK(outcome) EXPECT_EQ(::nnmlir::kit::errorOf(outcome), "")

#endif // NN_MLIR_TEST_UNIT_EMULATOR_EXPECT_H

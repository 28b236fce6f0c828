//===- CommandLine.h - The tools' arguments ---------------------*- C++ -*-===//
//
// llvm::cl does not fit: a PROBLEM may start with dashes, and a bad argument
// must exit with status 2.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_TOOLS_COMMON_COMMANDLINE_H
#define NN_MLIR_TOOLS_COMMON_COMMANDLINE_H

#include "nn-mlir/Support/Result.h"

#include <functional>
#include <span>
#include <vector>

namespace nnmlir {

struct Option {
  std::string_view name;
  /// What the help calls the value. Empty for an option that takes none.
  std::string_view valueName;
  std::string_view help;
  std::function<Status(const std::string &value)> apply;
};

/// For `Option::apply`.
std::function<Status(const std::string &)> setFlag(bool &flag);
std::function<Status(const std::string &)> setText(std::string &text);
std::function<Status(const std::string &)>
setInteger(int64_t &number, int64_t least, int64_t most);

/// Applies the options among `arguments`, written `--name value` or
/// `--name=value`, and returns the one other argument if there is one.
Result<std::optional<std::string>>
parseCommandLine(std::span<const std::string> arguments,
                 std::span<const Option> options);

/// A line per option.
std::string describeOptions(std::span<const Option> options);

} // namespace nnmlir

#endif // NN_MLIR_TOOLS_COMMON_COMMANDLINE_H

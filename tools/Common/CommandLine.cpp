//===- CommandLine.cpp - The tools' arguments -----------------------------===//

#include "CommandLine.h"

#include "nn-mlir/Problem/Text.h"

#include <algorithm>

using namespace nnmlir;

std::function<Status(const std::string &)> nnmlir::setFlag(bool &flag) {
  return [&flag](const std::string &) {
    flag = true;
    return Status();
  };
}

std::function<Status(const std::string &)> nnmlir::setText(std::string &text) {
  return [&text](const std::string &value) -> Status {
    if (value.empty())
      return refused("expected a value that is not empty");
    text = value;
    return {};
  };
}

std::function<Status(const std::string &)>
nnmlir::setInteger(int64_t &number, int64_t least, int64_t most) {
  return [&number, least, most](const std::string &text) -> Status {
    Result<int64_t> value = parseInteger(text, "");
    if (!value || *value < least || *value > most)
      return refused("expected an integer from ", least, " to ", most,
                     ", but got ", quote(text));
    number = *value;
    return {};
  };
}

Result<std::optional<std::string>>
nnmlir::parseCommandLine(std::span<const std::string> arguments,
                         std::span<const Option> options) {
  std::optional<std::string> problem;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string &argument = arguments[i];
    std::string name = argument.substr(0, argument.find('='));
    auto option = std::ranges::find(options, name, &Option::name);
    if (option == options.end()) {
      // A problem that starts with a dash has several words.
      bool isOption = argument.size() > 1 && argument.starts_with('-') &&
                      splitWords(argument).size() < 2;
      if (isOption && argument.starts_with("--"))
        return refused("unknown option ", quote(name), "; see --help");
      if (isOption || problem)
        return refused("unexpected argument ", quote(argument),
                       "; the problem is one argument, so put it in quotes");
      problem = argument;
      continue;
    }
    std::string value;
    if (name != argument && option->valueName.empty())
      return refused(name, " takes no value");
    if (name != argument)
      value = argument.substr(name.size() + 1);
    else if (!option->valueName.empty() && i + 1 == arguments.size())
      return refused("expected ", option->valueName, " after ", name);
    else if (!option->valueName.empty())
      value = arguments[++i];
    if (Status applied = option->apply(value); !applied)
      return refused(name, ": ", applied.error().message);
  }
  return problem;
}

std::string nnmlir::describeOptions(std::span<const Option> options) {
  constexpr size_t kHelpColumn = 28;
  std::string text;
  for (const Option &option : options) {
    std::string line = concat("  ", option.name, " ", option.valueName, " ");
    line.resize(std::max(line.size(), kHelpColumn), ' ');
    text += concat(line, option.help, '\n');
  }
  return text;
}

//===- Text.h - Words, numbers and lists in users' text ---------*- C++ -*-===//

#ifndef NN_MLIR_PROBLEM_TEXT_H
#define NN_MLIR_PROBLEM_TEXT_H

#include "nn-mlir/Support/Result.h"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nnmlir {

using Words = std::vector<std::string>;

/// Splits a pasted command at white space. Drops comments, continuation marks,
/// colour codes, and the quotes and escapes that a shell would have removed.
Words splitWords(std::string_view text);

/// `line` up to its comment. The `#` of the flag `-#` starts none.
std::string_view withoutComment(std::string_view line);

/// Keeps empty pieces, so gives at least one.
std::vector<std::string_view> split(std::string_view text, char separator);

template <typename Range>
std::string join(const Range &items, std::string_view separator) {
  std::string text;
  for (bool first = true; const auto &item : items)
    text += concat(std::exchange(first, false) ? "" : separator, item);
  return text;
}

/// `text` in single quotes for a message: shortened, control codes escaped.
std::string quote(std::string_view text);

/// Reads a decimal integer. `what` names it in the refusal.
Result<int64_t> parseInteger(std::string_view text, std::string_view what);
Result<std::vector<int64_t>> parseIntegers(std::string_view text,
                                           std::string_view what,
                                           char separator = ',');

} // namespace nnmlir

#endif // NN_MLIR_PROBLEM_TEXT_H

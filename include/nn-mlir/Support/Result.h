//===- Result.h - Errors as values ------------------------------*- C++ -*-===//
//
// The runtime may not depend on LLVM, and the library never aborts its host,
// which rules out llvm::Expected.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_SUPPORT_RESULT_H
#define NN_MLIR_SUPPORT_RESULT_H

#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

namespace nnmlir {

template <typename Part>
concept PrintsAsText = std::is_convertible_v<const Part &, std::string_view>;
template <typename Part>
concept PrintsAsInteger = std::is_integral_v<Part> && sizeof(Part) > 1;

/// Joins the printed forms of `parts`. The scheduler words thousands of
/// refusals, so plain ones skip the stream, whose locale is slow to set up.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  if constexpr (((PrintsAsText<Parts> || PrintsAsInteger<Parts>) && ...)) {
    std::string text;
    auto append = [&]<typename Part>(const Part &part) {
      if constexpr (PrintsAsText<Part>)
        text += std::string_view(part);
      else
        text += std::to_string(part);
    };
    (append(parts), ...);
    return text;
  } else {
    std::ostringstream stream;
    stream.imbue(std::locale::classic());
    (stream << ... << parts);
    return std::move(stream).str();
  }
}

struct Error {
  enum class Kind {
    /// The input is malformed, impossible or unsupported.
    Refused,
    /// The input was acceptable, but the work went wrong.
    Failed
  };
  Kind kind;
  std::string message;
};

template <typename... Parts>
Error refused(const Parts &...parts) {
  return {Error::Kind::Refused, concat(parts...)};
}

template <typename... Parts>
Error failedWith(const Parts &...parts) {
  return {Error::Kind::Failed, concat(parts...)};
}

/// A value, or the reason why there is none. Converts to true for a value.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : state(std::move(value)) {}
  Result(Error error) : state(std::move(error)) {}

  explicit operator bool() const { return state.index() == 0; }
  T &operator*() { return std::get<0>(state); }
  const T &operator*() const { return std::get<0>(state); }
  T *operator->() { return &**this; }
  const T *operator->() const { return &**this; }
  const Error &error() const { return std::get<1>(state); }

private:
  std::variant<T, Error> state;
};

/// Success (the default), or an error. Converts to true for success.
class [[nodiscard]] Status {
public:
  Status() = default;
  Status(Error error) : state(std::move(error)) {}

  explicit operator bool() const { return state.index() == 0; }
  const Error &error() const { return std::get<1>(state); }

private:
  std::variant<std::monostate, Error> state;
};

} // namespace nnmlir

/// Returns the error of a Status or Result from the enclosing function.
#define NN_TRY(expression)                                                     \
  do {                                                                         \
    if (const auto &nnOutcome = (expression); !nnOutcome)                      \
      return nnOutcome.error();                                                \
  } while (false)

#endif // NN_MLIR_SUPPORT_RESULT_H

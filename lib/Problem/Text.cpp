//===- Text.cpp - Words, numbers and lists in users' text -----------------===//

#include "nn-mlir/Problem/Text.h"

#include <charconv>

using namespace nnmlir;

/// The bytes of the white space that starts `text`, or 0. Text copied from web
/// pages brings no-break spaces, and joined files bring byte-order marks.
static size_t spaceBytes(std::string_view text) {
  for (std::string_view space :
       {" ", "\t", "\r", "\v", "\f", "\xC2\xA0", "\xEF\xBB\xBF"})
    if (text.starts_with(space))
      return space.size();
  return 0;
}

/// The bytes of the terminal colour code that starts `text`, or 0.
static size_t colourBytes(std::string_view text) {
  if (!text.starts_with("\033["))
    return 0;
  size_t end = text.find_first_not_of("0123456789;", 2);
  return end != std::string_view::npos && (text[end] == 'm' || text[end] == 'K')
             ? end + 1
             : 0;
}

std::string_view nnmlir::withoutComment(std::string_view line) {
  for (size_t at = line.find('#'); at != std::string_view::npos;
       at = line.find('#', at + 1)) {
    std::string_view before = line.substr(0, at);
    if (!before.ends_with('-') && !before.ends_with("-\\"))
      return before;
  }
  return line;
}

Words nnmlir::splitWords(std::string_view text) {
  Words words;
  std::string word;
  auto endWord = [&] {
    if (!word.empty())
      words.push_back(std::exchange(word, {}));
  };
  for (std::string_view line : split(text, '\n')) {
    line = withoutComment(line);
    while (!line.empty()) {
      if (size_t colour = colourBytes(line)) {
        line.remove_prefix(colour);
        continue;
      }
      size_t space = spaceBytes(line);
      char next = line.front();
      line.remove_prefix(space ? space : 1);
      // A backslash inside a word is a Windows path's, unless it escapes a
      // flag.
      bool escapes = next == '\\' && (word.empty() || word == "-" ||
                                      line.empty() || spaceBytes(line));
      if (space)
        endWord();
      else if (next != '"' && next != '\'' && !escapes)
        word += next;
    }
    endWord();
  }
  return words;
}

std::vector<std::string_view> nnmlir::split(std::string_view text,
                                            char separator) {
  std::vector<std::string_view> pieces;
  for (size_t end = 0; end != std::string_view::npos;) {
    end = text.find(separator);
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end == std::string_view::npos ? 0 : end + 1);
  }
  return pieces;
}

std::string nnmlir::quote(std::string_view text) {
  constexpr size_t kLongest = 60;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string quoted = "'";
  for (char letter : text) {
    auto byte = static_cast<unsigned char>(letter);
    bool continuesCharacter = (byte & 0xC0) == 0x80;
    if (quoted.size() > kLongest + (continuesCharacter ? 3 : 0))
      return quoted + "...'";
    if (byte < 0x20 || byte == 0x7F)
      quoted += {'\\', 'x', kDigits[byte >> 4], kDigits[byte & 15]};
    else
      quoted += letter;
  }
  return quoted + "'";
}

Result<int64_t> nnmlir::parseInteger(std::string_view text,
                                     std::string_view what) {
  int64_t value = 0;
  const char *begin = text.data(), *end = begin + text.size();
  auto [stop, error] = std::from_chars(begin, end, value);
  if (error == std::errc::result_out_of_range)
    return refused("expected ", what, " (", quote(text), ") to fit in 64 bits");
  if (error != std::errc() || stop != end)
    return refused("expected an integer for ", what, ", but got ", quote(text));
  return value;
}

Result<std::vector<int64_t>> nnmlir::parseIntegers(std::string_view text,
                                                   std::string_view what,
                                                   char separator) {
  std::vector<int64_t> values;
  for (std::string_view piece : split(text, separator)) {
    Result<int64_t> value = parseInteger(piece, what);
    NN_TRY(value);
    values.push_back(*value);
  }
  return values;
}

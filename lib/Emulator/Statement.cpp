//===- Statement.cpp - One line of disassembly, taken apart ---------------===//

#include "Statement.h"

#include "Memory.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>

namespace nnmlir::emu {
namespace {

using llvm::StringRef;

struct NamedRegisters {
  StringRef name;
  RegisterRange registers;
};

constexpr NamedRegisters kNamedRegisters[] = {
    {"vcc_lo", {kVcc, 1}},
    {"vcc_hi", {kVcc + 1, 1}},
    {"vcc", {kVcc, 2}},
    {"exec_lo", {kExec, 1}},
    {"exec_hi", {kExec + 1, 1}},
    {"exec", {kExec, 2}},
    {"m0", {kM0, 1}},
    {"scc", {kScc, 1}},
    {"src_scc", {kScc, 1}},
    {"flat_scratch_lo", {kFlatScratch, 1}},
    {"flat_scratch_hi", {kFlatScratch + 1, 1}},
    {"flat_scratch", {kFlatScratch, 2}},
};

constexpr NamedRegisters kRegisterFiles[] = {
    {"v", {kV0, 256}},
    {"a", {kA0, 256}},
    {"ttmp", {kTtmp0, 16}},
    {"s", {0, kVcc}},
};

/// Parses "v3", "v3.h" or "s[4:7]".
std::optional<RegisterRange> parseNumberedRegisters(StringRef text) {
  for (const auto &[prefix, file] : kRegisterFiles) {
    if (!text.consume_front(prefix))
      continue;
    Halves halves = text.consume_back(".h")   ? Halves::High
                    : text.consume_back(".l") ? Halves::Low
                                              : Halves::Both;
    auto [firstText, lastText] = text.trim("[]").split(':');
    unsigned first = 0;
    unsigned last = 0;
    if (firstText.getAsInteger(10, first) ||
        (lastText.empty() ? firstText : lastText).getAsInteger(10, last) ||
        last < first || last >= file.count)
      return std::nullopt;
    return RegisterRange{Register(file.first + first),
                         uint16_t(last - first + 1), halves};
  }
  return std::nullopt;
}

std::optional<RegisterRange> parseRegisters(StringRef text) {
  if (std::optional<RegisterRange> registers = parseNumberedRegisters(text))
    return registers;
  for (const auto &[name, registers] : kNamedRegisters)
    if (text == name)
      return registers;
  return std::nullopt;
}

bool unwrap(StringRef &text, StringRef open, StringRef close) {
  return text.ends_with(close) && text.consume_front(open) &&
         text.consume_back(close);
}

} // namespace

std::string registerName(Register reg) {
  for (const auto &[name, registers] : kNamedRegisters)
    if (reg == registers.first)
      return name.str();
  for (const auto &[prefix, file] : kRegisterFiles)
    if (reg >= file.first && reg < file.end())
      return concat(prefix.str(), reg - file.first);
  return "null";
}

bool isAmong(StringRef name, StringRef names) {
  return llvm::is_contained(llvm::split(names, ' '), name);
}

uint64_t Operand::constantBits(ValueType type) const {
  if (kind == Kind::Real) {
    if (type == ValueType::F16 || type == ValueType::PairF16)
      return std::bit_cast<uint16_t>(_Float16(real));
    if (wordCount(type) == 2 && type != ValueType::Pair32)
      return std::bit_cast<uint64_t>(real);
    return std::bit_cast<uint32_t>(float(real));
  }
  if (kind == Kind::Literal && uint64_t(integer) >> 32 == 0) {
    if (type == ValueType::F64)
      return uint64_t(integer) << 32;
    if (type == ValueType::I64)
      return int32_t(integer);
  }
  return integer;
}

Statement::Statement(StringRef text) {
  std::tie(mnemonic, text) = text.trim().split(' ');
  for (StringRef suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
    mnemonic.consume_back(suffix);

  // Operands are separated by commas, and modifiers follow after spaces.
  bool isOperand = true;
  while (!(text = text.ltrim()).empty()) {
    size_t length = 0;
    for (int depth = 0; length < text.size(); ++length) {
      char c = text[length];
      if (depth == 0 && (c == ' ' || c == ','))
        break;
      depth += int(c == '(' || c == '[') - int(c == ')' || c == ']');
    }
    if (isOperand)
      operands.push_back(text.take_front(length));
    else
      modifiers.push_back(text.take_front(length));
    text = text.drop_front(length);
    isOperand = text.consume_front(",");
  }
}

Operand Statement::operand(unsigned index) {
  Operand result;
  if (index >= operands.size()) {
    reject("operand list for", mnemonic);
    return result;
  }
  StringRef text = operands[index];
  result.signExtend = unwrap(text, "sext(", ")");
  result.negate =
      unwrap(text, "neg(", ")") ||
      (text.size() > 1 && !llvm::isDigit(text[1]) && text.consume_front("-"));
  result.absolute = unwrap(text, "|", "|");
  unwrap(text, "lit(", ")");

  if (text == "off" || text == "null")
    return result;
  if (std::optional<RegisterRange> registers = parseRegisters(text)) {
    result.kind = Operand::Kind::Registers;
    result.registers = *registers;
  } else if (text == "src_shared_base" || text == "src_private_base") {
    result.kind = Operand::Kind::Integer;
    result.integer =
        int64_t(text == "src_shared_base" ? kLdsAperture : kScratchAperture)
        << 32;
  } else if (text.contains('.') &&
             std::from_chars(text.begin(), text.end(), result.real).ptr ==
                 text.end()) {
    result.kind = Operand::Kind::Real;
  } else {
    result.kind = text.starts_with("0x") ? Operand::Kind::Literal
                                         : Operand::Kind::Integer;
    result.integer = number(text);
  }
  return result;
}

RegisterRange Statement::vectorRegisters(unsigned index) {
  Operand parsed = operand(index);
  if (parsed.isRegisters() && isVector(parsed.registers.first))
    return parsed.registers;
  reject("operand list for", mnemonic);
  return {kV0, 1};
}

RegisterRange Statement::scalarDestination(unsigned index) {
  Operand parsed = operand(index);
  if (parsed.isRegisters() && !isVector(parsed.registers.first))
    return parsed.registers;
  if (parsed.kind != Operand::Kind::Absent)
    reject("operand list for", mnemonic);
  return {kSink, 2};
}

std::optional<StringRef> Statement::take(StringRef name) {
  for (StringRef &modifier : modifiers)
    if (auto [key, value] = modifier.split(':'); key == name) {
      modifiers.erase(&modifier);
      return value;
    }
  return std::nullopt;
}

int64_t Statement::takeNumber(StringRef name, int64_t fallback) {
  std::optional<StringRef> value = take(name);
  return value ? number(*value) : fallback;
}

llvm::SmallVector<uint8_t, 8> Statement::takeList(StringRef name) {
  llvm::SmallVector<uint8_t, 8> list;
  if (std::optional<StringRef> value = take(name))
    for (StringRef element : llvm::split(value->trim("[]"), ','))
      list.push_back(uint8_t(number(element)));
  return list;
}

unsigned Statement::takeBits(StringRef name, unsigned fallback) {
  llvm::SmallVector<uint8_t, 8> list = takeList(name);
  unsigned bits = 0;
  for (size_t i = 0; i < list.size(); ++i)
    bits |= unsigned(list[i] != 0) << i;
  return list.empty() ? fallback : bits;
}

int64_t Statement::number(StringRef text) {
  StringRef digits = text;
  bool negative = digits.consume_front("-");
  uint64_t magnitude = 0;
  if (digits.getAsInteger(0, magnitude))
    reject("operand", text);
  return int64_t(negative ? 0 - magnitude : magnitude);
}

void Statement::reject(StringRef what, StringRef text) {
  if (firstProblem.empty())
    firstProblem = concat("the emulator does not implement the ", what.str(),
                          " '", text.str(), "'");
}

std::string Statement::problem() const {
  if (firstProblem.empty() && !modifiers.empty())
    return concat("the emulator does not implement the modifier '",
                  modifiers.front().str(), "'");
  return firstProblem;
}

} // namespace nnmlir::emu

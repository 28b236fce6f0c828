//===- VectorInstruction.cpp - Operands and modifiers of lane-wise ops ----===//
//
// Every encoding (VOP1 to VOP3P, SDWA, DPP, VOPD, half registers) comes down to
// the same three steps: prepare each source word for all lanes, run the op's
// loop, and merge the result into the destination.
//
//===----------------------------------------------------------------------===//

#include "Dpp.h"
#include "VectorOps.h"
#include "Wave.h"

namespace nnmlir::emu {
namespace {

using llvm::StringRef;
using enum VectorOp::Form;

/// Part of a 32-bit word.
struct Field {
  uint8_t shift = 0;
  uint8_t width = 32;

  U32 mask() const { return ~0U >> (32 - width) << shift; }
  Halves halves() const {
    return shift >= 16   ? Halves::High
           : width <= 16 ? Halves::Low
                         : Halves::Both;
  }
};

/// How to get 32 bits of a source.
struct SourceWord {
  enum class Origin : uint8_t { Vector, Scalar, Constant, MaskBit, LaneId };
  enum class Step : uint8_t {
    None,
    /// Takes `field`, zero-extended.
    Extract,
    ExtractSigned,
    /// Takes `field` as an f16, and gives an f32.
    Widen,
    /// Takes one half from `field`, and the other from `highShift`.
    Shuffle,
  };

  Origin origin = Origin::Constant;
  Step step = Step::None;
  Field field;
  uint8_t highShift = 16;
  /// Which source, and which of its words.
  uint8_t source = 0, word = 0;
  Register reg = 0;
  U32 constant = 0;
  /// `abs` and `neg`, applied after any step but `None`.
  U32 clear = 0, flip = 0;

  NN_EMU_INLINE void apply(const U32 *from, U32 *__restrict to,
                           size_t count) const {
    auto each = [&, keep = ~clear, flip = flip](auto select) {
      for (size_t i = 0; i < count; ++i)
        to[i] = (select(from[i]) & keep) ^ flip;
    };
    U32 low = field.shift, high = highShift;
    U32 down = 32 - field.width, up = down - low;
    if (step == Step::ExtractSigned)
      each([=](U32 x) { return U32(I32(x << up) >> down); });
    else if (step == Step::Widen)
      each([=](U32 x) { return wordOf<0>(F32(fromWords<F16>(x >> low, 0))); });
    else if (step == Step::Shuffle)
      each([=](U32 x) { return (x >> low & 0xffff) | x >> high << 16; });
    else
      each([=](U32 x) { return x << up >> down; });
  }
};

struct Destination {
  enum class Rest : uint8_t { Zero, SignExtend, Keep };

  RegisterRange registers;
  Field field;
  /// What becomes of the bits outside `field`.
  Rest rest = Rest::Zero;
  ValueType type = ValueType::None;
  /// For a float: the output modifier, and then a clamp to [0, 1].
  F32 scale = 1;
  bool clamp = false;
};

template <typename T>
void scaleAndClamp(const Destination &destination, LaneArrays &arrays) {
  auto adjust = [&](auto value) {
    auto scaled = F64(value) * destination.scale;
    if (destination.clamp)
      scaled = scaled > 0 ? std::min(scaled, 1.0) : 0;
    return decltype(value)(scaled);
  };
  auto &[low, high] = arrays.result;
  for (unsigned lane = 0; lane < arrays.laneCount; ++lane) {
    T value = fromWords<T>(low[lane], sizeof(T) == 8 ? high[lane] : 0);
    if constexpr (std::is_class_v<T>)
      value = {adjust(value.low), adjust(value.high)};
    else
      value = adjust(value);
    low[lane] = wordOf<0>(value);
    high[lane] = wordOf<1>(value);
  }
}

using Adjuster = void (*)(const Destination &, LaneArrays &);

/// Null unless `type` is made of floats.
Adjuster adjusterFor(ValueType type) {
  switch (type) {
  case ValueType::F16:
    return scaleAndClamp<F16>;
  case ValueType::F32:
    return scaleAndClamp<F32>;
  case ValueType::F64:
    return scaleAndClamp<F64>;
  case ValueType::PairF16:
    return scaleAndClamp<Pair<F16>>;
  case ValueType::Pair32:
    return scaleAndClamp<Pair<F32>>;
  default:
    return nullptr;
  }
}

class VectorInstruction final : public Instruction {
public:
  VectorInstruction() : Instruction(Tracking::ActiveLanes) {}
  void execute(Wave &wave) const override { run(*this, wave); }

  template <unsigned LaneCount>
  static void runOn(const VectorInstruction &self, Wave &wave);

  void (*run)(const VectorInstruction &, Wave &) = nullptr;
  void (*function)(LaneArrays &) = nullptr;
  llvm::SmallVector<SourceWord, 3> words;
  Destination destination;
  Adjuster adjust = nullptr;
  /// Where the flags go: at most a scalar register and EXEC.
  llvm::SmallVector<RegisterRange, 2> masks;
  std::unique_ptr<Dpp> dpp;
};

/// Gives the lanes of `word`, using `buffer` if they are not in a register.
template <unsigned LaneCount>
NN_EMU_INLINE const U32 *prepare(const SourceWord &word, const U32 *from,
                                 U32 *__restrict buffer) {
  U32 value = word.constant;
  switch (word.origin) {
  case SourceWord::Origin::Vector:
    if (word.step == SourceWord::Step::None)
      return from;
    word.apply(from, buffer, LaneCount);
    return buffer;
  case SourceWord::Origin::MaskBit:
    for (unsigned half = 0; half < LaneCount / 32; ++half)
      for (U32 lane = 0, bits = from[half]; lane < 32; ++lane)
        buffer[32 * half + lane] = bits >> lane & 1;
    return buffer;
  case SourceWord::Origin::LaneId:
    for (U32 lane = 0; lane < LaneCount; ++lane)
      buffer[lane] = lane;
    return buffer;
  case SourceWord::Origin::Scalar:
    value = *from;
    if (word.step != SourceWord::Step::None)
      word.apply(from, &value, 1);
    break;
  case SourceWord::Origin::Constant:
    break;
  }
  for (unsigned lane = 0; lane < LaneCount; ++lane)
    buffer[lane] = value;
  return buffer;
}

template <unsigned LaneCount>
NN_EMU_INLINE void merge(const Destination &destination, const U32 *from,
                         LaneMask lanes, U32 *__restrict to) {
  if (destination.field.width == 32 &&
      lanes == ~LaneMask(0) >> (kMaxLanes - LaneCount)) {
    std::memcpy(to, from, LaneCount * sizeof(U32));
    return;
  }
  U32 shift = destination.field.shift;
  U32 unused = 32 - destination.field.width;
  U32 field = destination.field.mask();
  U32 taken = destination.rest == Destination::Rest::SignExtend ? ~0U : field;
  U32 replaced = destination.rest == Destination::Rest::Keep ? field : ~0U;
  for (unsigned half = 0; half < LaneCount / 32; ++half, from += 32, to += 32)
    for (U32 lane = 0, active = lanes >> 32 * half; lane < 32; ++lane) {
      U32 placed = U32(I32(from[lane] << unused) >> unused) << shift & taken;
      U32 changed = (0 - (active >> lane & 1)) & replaced;
      to[lane] = (to[lane] & ~changed) | (placed & changed);
    }
}

template <unsigned LaneCount>
void VectorInstruction::runOn(const VectorInstruction &self, Wave &wave) {
  LaneArrays arrays;
  arrays.laneCount = LaneCount;
  alignas(32) std::array<LaneWords, 8> buffers;
  LaneWords moved;
  LaneMask lanes = wave.exec();
  for (const SourceWord &word : self.words) {
    const U32 *from = wave.words(word.reg);
    if (self.dpp && word.source == 0) [[unlikely]] {
      lanes = self.dpp->gather(from, lanes, moved.data());
      from = moved.data();
    }
    arrays.sources[word.source][word.word] = prepare<LaneCount>(
        word, from, buffers[2 * word.source + word.word].data());
  }

  self.function(arrays);

  if (self.adjust) [[unlikely]]
    self.adjust(self.destination, arrays);
  for (unsigned i = 0; i < self.destination.registers.count; ++i)
    merge<LaneCount>(self.destination, arrays.result[i].data(), lanes,
                     wave.words(self.destination.registers.first + i));
  if (self.masks.empty())
    return;
  LaneMask flags = 0;
  for (unsigned half = 0; half < LaneCount / 32; ++half) {
    U32 bits = 0;
    for (U32 lane = 0; lane < 32; ++lane)
      bits |= arrays.flags[32 * half + lane] << lane;
    flags |= LaneMask(bits) << 32 * half;
  }
  for (RegisterRange mask : self.masks)
    wave.setScalar(mask, flags & lanes);
}

bool isHalfWord(ValueType type) {
  return type == ValueType::I16 || type == ValueType::F16;
}

bool isPair(ValueType type) {
  return type == ValueType::PairI16 || type == ValueType::PairF16 ||
         type == ValueType::Pair32;
}

bool bit(unsigned bits, unsigned index) { return (bits >> index & 1) != 0; }

class VectorDecoder {
public:
  VectorDecoder(const VectorOp &op, Statement &statement,
                const DecodeContext &context, std::optional<Register> replaced)
      : op(op), statement(statement), context(context), replaced(replaced) {}

  Decoded decode(bool clampsFloat) {
    result->function = op.function;
    result->run = context.waveSize == 32
                      ? Fastest<VectorInstruction::runOn<32>>::get()
                      : Fastest<VectorInstruction::runOn<64>>::get();
    takeModifiers();
    if (op.signature.result != ValueType::None)
      decodeDestination(clampsFloat);
    if (op.signature.writesFlag)
      decodeMasks();
    for (unsigned i = 0; i < op.signature.sources.size(); ++i)
      decodeSource(i, op.signature.sources[i]);
    if (nextOperand != statement.operands.size())
      statement.reject("operand list for", statement.mnemonic);
    if ((result->dpp = Dpp::decode(statement))) {
      // Lanes read each other, and some keep their old value.
      result->tracking = Instruction::Tracking::WholeWave;
      result->reads.push_back(result->destination.registers);
      if (result->words[0].origin != SourceWord::Origin::Vector ||
          wordCount(op.signature.sources[0]) != 1)
        statement.reject("DPP source of", statement.mnemonic);
    }
    return std::move(result);
  }

private:
  bool has(VectorOp::Form form) const { return (op.form & form) != 0; }

  void takeModifiers() {
    immediate = op.immediate;
    if (has(kMixed))
      selectForHigh = 0;
    if (statement.modifiers.empty())
      return;
    auto list = statement.takeList("op_sel");
    for (size_t i = 0; i < list.size(); ++i)
      select |= unsigned(list[i]) << i;
    // Outside VOP3P, the last element is for the destination.
    writesHigh = !list.empty() && list.back() != 0 && !has(kMixed);
    selectForHigh = statement.takeBits("op_sel_hi", selectForHigh);
    negateLow = statement.takeBits("neg_lo");
    negateHigh = statement.takeBits("neg_hi");
    immediate = statement.takeNumber("bitop3", immediate);
    if (has(kSignsInNegLo))
      immediate = std::exchange(negateLow, 0);
  }

  std::optional<Field> takeSdwaField(StringRef name) {
    std::optional<StringRef> value = statement.take(name);
    if (!value)
      return std::nullopt;
    uint8_t width = value->consume_front("BYTE_")   ? 8
                    : value->consume_front("WORD_") ? 16
                                                    : 32;
    return Field{uint8_t(width == 32 ? 0 : width * statement.number(*value)),
                 width};
  }

  void decodeDestination(bool clampsFloat) {
    Destination &to = result->destination;
    to.registers = statement.vectorRegisters(nextOperand++);
    to.type = op.signature.result;
    if (to.registers.count != wordCount(to.type))
      statement.reject("destination of", statement.mnemonic);
    if (std::optional<Field> field = takeSdwaField("dst_sel")) {
      to.field = *field;
      StringRef unused = statement.take("dst_unused").value_or("");
      to.rest = unused == "UNUSED_PRESERVE" ? Destination::Rest::Keep
                : unused == "UNUSED_SEXT"   ? Destination::Rest::SignExtend
                                            : Destination::Rest::Zero;
    } else if (isHalfWord(to.type)) {
      writesHigh |= has(kWritesHighHalf) || to.registers.halves == Halves::High;
      if (writesHigh || has(kKeepsOtherHalf) ||
          context.generation() != Generation::Gfx9) {
        to.field = {uint8_t(writesHigh ? 16 : 0), 16};
        to.rest = Destination::Rest::Keep;
      }
    }
    bool keeps = to.rest == Destination::Rest::Keep;
    to.registers.halves = keeps ? to.field.halves() : Halves::Both;
    result->writes.push_back(to.registers);
    if (keeps && to.field.width == 8)
      result->reads.push_back(to.registers);

    if (Adjuster adjust = adjusterFor(to.type)) {
      to.scale = F32(statement.takeNumber("mul", 1)) /
                 F32(statement.takeNumber("div", 1));
      to.clamp = clampsFloat;
      result->adjust = to.clamp || to.scale != 1 ? adjust : nullptr;
    }
  }

  void decodeMasks() {
    // From gfx10 on, v_cmpx writes EXEC alone.
    if (!has(kWritesExec) || context.generation() == Generation::Gfx9)
      result->masks.push_back(
          context.laneMask(statement.scalarDestination(nextOperand++).first));
    if (has(kWritesExec))
      result->masks.push_back(context.laneMask(kExec));
    llvm::append_range(result->writes, result->masks);
  }

  void decodeSource(uint8_t index, ValueType type) {
    if (type == ValueType::None)
      return;
    if (type == ValueType::Flag)
      return decodeFlagSource(index);
    if (type == ValueType::Immediate) {
      result->words.push_back({.origin = has(kReadsLaneId)
                                             ? SourceWord::Origin::LaneId
                                             : SourceWord::Origin::Constant,
                               .source = index,
                               .constant = immediate});
      return;
    }
    Operand operand =
        statement.operand(has(kAccumulates) && index == 2 ? 0 : nextOperand++);
    for (unsigned half = 0; half < wordCount(type); ++half) {
      SourceWord word{.source = index, .word = uint8_t(half)};
      if (isPair(type))
        decodePairWord(word, operand, type);
      else
        decodePlainWord(word, operand, type);
    }
  }

  void decodeFlagSource(uint8_t index) {
    Operand operand{Operand::Kind::Registers, {kVcc, 1}};
    if (nextOperand < statement.operands.size())
      operand = statement.operand(nextOperand++);
    SourceWord word{.source = index};
    if (operand.isRegisters()) {
      word.origin = SourceWord::Origin::MaskBit;
      word.reg = operand.registers.first;
      result->reads.push_back(context.laneMask(word.reg));
    } else if (operand.integer == 0 || operand.integer == -1) {
      word.constant = operand.integer & 1;
    } else {
      statement.reject("constant lane mask of", statement.mnemonic);
    }
    result->words.push_back(word);
  }

  void decodePairWord(SourceWord word, const Operand &operand, ValueType type) {
    unsigned index = word.source;
    if (type == ValueType::Pair32) {
      bool isLow = word.word == 0;
      word.flip = U32(bit(isLow ? negateLow : negateHigh, index)) << 31;
      return addWord(word, operand, type,
                     unsigned(bit(isLow ? select : selectForHigh, index)));
    }
    if (operand.negate || operand.absolute ||
        (type == ValueType::PairI16 && operand.kind == Operand::Kind::Real &&
         statement.mnemonic.contains("bf16")))
      statement.reject("packed operand of", statement.mnemonic);
    word.field.shift = bit(select, index) ? 16 : 0;
    word.highShift = bit(selectForHigh, index) ? 16 : 0;
    word.flip = U32(bit(negateLow, index)) << 15 | U32(bit(negateHigh, index))
                                                       << 31;
    if (word.field.shift != 0 || word.highShift != 16 || word.flip != 0)
      word.step = SourceWord::Step::Shuffle;
    addWord(word, operand, type, 0);
  }

  void decodePlainWord(SourceWord word, const Operand &operand,
                       ValueType type) {
    unsigned index = word.source;
    U32 sign = isHalfWord(type) ? 1U << 15 : 1U << 31;
    if (word.word + 1U == wordCount(type)) {
      word.clear = operand.absolute ? sign : 0;
      word.flip = operand.negate || bit(negateLow, index) ? sign : 0;
    }
    bool isHigh =
        bit(select, index) || operand.registers.halves == Halves::High;
    Field half = {uint8_t(isHigh ? 16 : 0), 16};
    if (std::optional<Field> field =
            index < 2 ? takeSdwaField(index == 0 ? "src0_sel" : "src1_sel")
                      : std::nullopt) {
      word.field = *field;
      word.step = operand.signExtend ? SourceWord::Step::ExtractSigned
                                     : SourceWord::Step::Extract;
    } else if (has(kMixed) && bit(selectForHigh, index)) {
      word.field = half;
      word.step = SourceWord::Step::Widen;
      type = ValueType::F16;
    } else if (isHalfWord(type) || operand.registers.halves != Halves::Both) {
      word.field = half;
      word.step = isHigh ? SourceWord::Step::Extract : SourceWord::Step::None;
    } else if (isHigh && !has(kMixed)) {
      statement.reject("op_sel of", statement.mnemonic);
    }
    addWord(word, operand, type, word.word);
  }

  /// Finishes `word`, which comes from register `offset` of `operand`.
  void addWord(SourceWord word, const Operand &operand, ValueType type,
               unsigned offset) {
    if (word.step == SourceWord::Step::None && (word.clear | word.flip) != 0)
      word.step = SourceWord::Step::Extract;
    if (operand.isRegisters()) {
      word.reg = operand.registers.first + offset;
      if (word.reg == replaced)
        word.reg = kSpareVector;
      word.origin = isVector(word.reg) ? SourceWord::Origin::Vector
                                       : SourceWord::Origin::Scalar;
      bool isShuffled = word.step == SourceWord::Step::Shuffle;
      result->reads.push_back(
          {word.reg, 1, isShuffled ? Halves::Both : word.field.halves()});
    } else {
      U32 bits = operand.constantBits(type) >> 32 * offset;
      word.apply(&bits, &word.constant, 1);
    }
    result->words.push_back(word);
  }

  const VectorOp &op;
  Statement &statement;
  const DecodeContext &context;
  std::optional<Register> replaced;
  std::unique_ptr<VectorInstruction> result =
      std::make_unique<VectorInstruction>();

  unsigned nextOperand = 0;
  U32 immediate = 0;
  /// op_sel, op_sel_hi, neg_lo and neg_hi, with a bit per source.
  unsigned select = 0, selectForHigh = ~0U, negateLow = 0, negateHigh = 0;
  bool writesHigh = false;
};

Decoded decodeAs(StringRef name, Statement &statement,
                 const DecodeContext &context,
                 std::optional<Register> replaced) {
  static const VectorTable table = [] {
    VectorTable ops;
    addIntegerOps(ops);
    addFloatOps(ops);
    return ops;
  }();
  const VectorOp *op = table.find(name);
  if (!op)
    return nullptr;
  bool clampsFloat = false;
  if (adjusterFor(op->signature.result))
    clampsFloat = statement.takeFlag("clamp");
  else if (!statement.modifiers.empty())
    if (const VectorOp *saturating = table.find(name.str() + ":clamp");
        saturating && statement.takeFlag("clamp"))
      op = saturating;
  return VectorDecoder(*op, statement, context, replaced).decode(clampsFloat);
}

} // namespace

Decoded decodeVector(Statement &statement, const DecodeContext &context) {
  return decodeAs(statement.mnemonic, statement, context, std::nullopt);
}

Decoded decodeDualHalf(Statement &statement, const DecodeContext &context,
                       std::optional<Register> replaced) {
  StringRef stem = statement.mnemonic;
  if (!stem.consume_front("v_dual_"))
    return nullptr;
  return decodeAs("v_" + stem.str(), statement, context, replaced);
}

Decoded saveToSpare(Register reg) {
  struct Save final : Instruction {
    explicit Save(Register reg) : Instruction(Tracking::ActiveLanes) {
      reads = {{reg, 1}};
      writes = {{kSpareVector, 1}};
    }
    void execute(Wave &wave) const override {
      for (unsigned lane : LanesOf{wave.exec()})
        wave.words(kSpareVector)[lane] = wave.words(reads[0].first)[lane];
    }
  };
  return std::make_unique<Save>(reg);
}

} // namespace nnmlir::emu

//===- MatrixOps.cpp - MFMA and WMMA: D = A * B + C across a wave ---------===//
//
// For a result of size x size, the lanes form groups of `size`. A lane's place
// in its group is its row of A, and its column of B, C and D. Its group, and
// the slot within its registers, give k for A and B, and the row for C and D.
//
// A and B number k alike, so any order of k gives the same sum. Widening each
// slot for all lanes thus yields A[k][m] and B[k][n] with no transposition, and
// a row of D is a run of lanes in one register.
//
//===----------------------------------------------------------------------===//

#include "Arithmetic.h"
#include "HostDispatch.h"
#include "Wave.h"

namespace nnmlir::emu {
namespace {

using llvm::StringRef;

enum class Element : uint8_t { F32, Xf32, F16, Bf16, I32, I8, U8, Fp8, Bf8 };

unsigned bitsOf(Element element) {
  using enum Element;
  return element == F16 || element == Bf16                     ? 16
         : element == F32 || element == Xf32 || element == I32 ? 32
                                                               : 8;
}

using ByteValues = std::array<F32, 256>;

/// The values of an 8-bit float type: E4M3 ("fp8") or E5M2 ("bf8").
ByteValues byteFloats(int mantissaBits, bool isFnuz) {
  int maxExponent = 127 >> mantissaBits;
  int bias = maxExponent / 2 + int(isFnuz);
  ByteValues values{};
  for (int code = 0; code < 128; ++code) {
    int exponent = code >> mantissaBits;
    int mantissa = code - (exponent << mantissaBits);
    F32 value =
        std::ldexp(F32(mantissa + (exponent > 0 ? 1 << mantissaBits : 0)),
                   std::max(exponent, 1) - bias - mantissaBits);
    if (!isFnuz && mantissaBits == 2 && exponent == maxExponent)
      value = mantissa == 0 ? INFINITY : NAN;
    if (!isFnuz && code == 127)
      value = NAN;
    values[code] = value;
    values[code + 128] = isFnuz && code == 0 ? NAN : -value;
  }
  return values;
}

const ByteValues &byteFloats(Element element, const Chip &chip) {
  static const std::array<ByteValues, 4> tables = {
      byteFloats(3, false), byteFloats(3, true), byteFloats(2, false),
      byteFloats(2, true)};
  return tables[(element == Element::Bf8 ? 2 : 0) +
                int(chip.has(Chip::kFnuzFloats))];
}

/// A, B or C: registers, or a constant in every word.
struct Matrix {
  RegisterRange registers;
  U32 constant = 0;
  Element element = Element::F32;
  const ByteValues *byteValues = nullptr;
};

class MatrixInstruction final : public Instruction {
public:
  MatrixInstruction() : Instruction(Tracking::WholeWave) {}
  void execute(Wave &wave) const override { run(*this, wave); }

  void (*run)(const MatrixInstruction &, Wave &) = nullptr;
  Matrix a, b, c;
  RegisterRange d;
  unsigned depth = 0;
  /// Registers of A, and of B.
  unsigned operandWords = 0;
  /// The row of each slot of C in each group of lanes: [slot][group].
  std::array<uint8_t, 32> rows = {};
  /// On gfx11, lanes 16 to 31 repeat the A and B of lanes 0 to 15.
  bool repeatsOperands = false;
  /// For a 16-bit C: gfx12 packs two to a register, and gfx11 uses one half.
  bool packsResults = false;
  unsigned resultShift = 0;
  bool flushesDenormals = false;
  bool saturates = false;
};

constexpr unsigned kMaxOperandElements = 16 * 128;
constexpr unsigned kMaxResultElements = 32 * 32;

const U32 *wordsOf(const Matrix &matrix, unsigned index, Wave &wave,
                   std::array<U32, kMaxLanes> &buffer) {
  if (matrix.registers.count != 0)
    return wave.words(matrix.registers.first + index);
  buffer.fill(matrix.constant);
  return buffer.data();
}

/// Widens the elements at bit `shift` of `count` words. Small integers and
/// their sums are exact as floats.
NN_EMU_INLINE void widen(const Matrix &matrix, const U32 *from, unsigned shift,
                         size_t count, F32 *__restrict to) {
  auto each = [&](auto convert) {
    for (size_t i = 0; i < (count & 0x70); ++i)
      to[i] = convert(from[i] >> shift);
  };
  switch (matrix.element) {
  case Element::F32:
  case Element::I32:
    return each([](U32 x) { return std::bit_cast<F32>(x); });
  case Element::Xf32:
    return each([](U32 x) { return std::bit_cast<F32>(x & 0xffffe000); });
  case Element::F16:
    return each([](U32 x) { return F32(fromWords<F16>(x, 0)); });
  case Element::Bf16:
    return each([](U32 x) { return widenBf16(x); });
  case Element::I8:
    return each([](U32 x) { return F32(I32(x << 24) >> 24); });
  case Element::U8:
    return each([](U32 x) { return F32(I32(x & 0xff)); });
  case Element::Fp8:
  case Element::Bf8:
    return each([&](U32 x) { return (*matrix.byteValues)[x & 0xff]; });
  }
}

NN_EMU_INLINE void flushBelow(F32 smallest, F32 *values, size_t count) {
  for (size_t i = 0; i < count; ++i)
    values[i] = std::abs(values[i]) < smallest ? std::copysign(0.F, values[i])
                                               : values[i];
}

NN_EMU_INLINE void readOperand(const MatrixInstruction &self,
                               const Matrix &matrix, Wave &wave, F32 *to) {
  unsigned lanes = self.repeatsOperands ? 16 : wave.laneCount;
  std::array<U32, kMaxLanes> buffer;
  F32 *next = to;
  for (unsigned index = 0; index < self.operandWords; ++index) {
    const U32 *words = wordsOf(matrix, index, wave, buffer);
    for (unsigned shift = 0; shift < 32; shift += bitsOf(matrix.element)) {
      widen(matrix, words, shift, lanes, next);
      next += lanes;
    }
    if (self.repeatsOperands && !std::equal(words, words + 16, words + 16))
      wave.fail(FaultKind::IllegalOperation, "lanes 16 to 31 of ",
                registerName(matrix.registers.first + index),
                " do not repeat lanes 0 to 15");
  }
  if (self.flushesDenormals)
    flushBelow(matrix.element == Element::F16 ? 0x1p-14F : 0x1p-126F, to,
               next - to);
}

/// sums[i][n] += a[k][rows[i]] * b[k][n], one fused step for each k.
template <unsigned Size>
NN_EMU_INLINE void multiplyAdd(const MatrixInstruction &self, const F32 *a,
                               const F32 *b, F32 *sums) {
  // As many rows at once as fill eight AVX registers.
  constexpr unsigned kRows = 64 / Size;
  for (unsigned first = 0; first < Size; first += kRows, sums += 64) {
    F32 block[kRows][Size];
    std::memcpy(block, sums, sizeof(block));
    for (size_t k = 0; k < self.depth; ++k)
#pragma GCC unroll 4
      for (size_t i = 0; i < kRows; ++i) {
        F32 factor = a[k * Size + self.rows[first + i]];
#pragma GCC unroll 32
        for (size_t n = 0; n < Size; ++n)
          block[i][n] = std::fma(factor, b[k * Size + n], block[i][n]);
      }
    std::memcpy(sums, block, sizeof(block));
  }
}

/// Where slot `slot` of C and D lies: a register, and a bit of it.
std::pair<unsigned, unsigned> resultPlace(const MatrixInstruction &self,
                                          unsigned slot) {
  if (self.packsResults)
    return {slot / 2, slot % 2 * 16};
  return {slot, self.resultShift};
}

/// `addends` are the bits of an integer C, which `sums` do not include.
NN_EMU_INLINE void writeSlot(const MatrixInstruction &self, unsigned slot,
                             const F32 *sums, const F32 *addends, Wave &wave) {
  auto [index, shift] = resultPlace(self, slot);
  U32 *to = wave.words(self.d.first + index);
  size_t lanes = wave.laneCount & 96;
  if (self.c.element == Element::F32) {
    for (size_t lane = 0; lane < lanes; lane += 32)
      std::memcpy(to + lane, sums + lane, 32 * sizeof(F32));
  } else if (self.c.element == Element::I32) {
    for (size_t lane = 0; lane < lanes; ++lane) {
      I64 total = I64(std::bit_cast<I32>(addends[lane])) + I32(sums[lane]);
      to[lane] = self.saturates ? saturate<I32>(total) : U32(total);
    }
  } else {
    for (size_t lane = 0; lane < lanes; ++lane) {
      U32 half = self.c.element == Element::F16 ? wordOf<0>(F16(sums[lane]))
                                                : roundToBf16(sums[lane]);
      to[lane] = (to[lane] & ~(0xffffU << shift)) | half << shift;
    }
  }
}

template <unsigned Size>
void runMatrix(const MatrixInstruction &self, Wave &wave) {
  alignas(32) std::array<F32, kMaxOperandElements> a, b;
  alignas(32) std::array<F32, kMaxResultElements> sums, addends;
  readOperand(self, self.a, wave, a.data());
  readOperand(self, self.b, wave, b.data());

  size_t lanes = wave.laneCount;
  unsigned slots = Size * Size / lanes;
  std::array<U32, kMaxLanes> buffer;
  // D may overlap part of C, so all of C is read first.
  bool isInteger = self.c.element == Element::I32;
  for (unsigned slot = 0; slot < slots; ++slot) {
    auto [index, shift] = resultPlace(self, slot);
    widen(self.c, wordsOf(self.c, index, wave, buffer), shift, lanes,
          &(isInteger ? addends : sums)[slot * lanes]);
  }
  if (isInteger)
    std::fill_n(sums.begin(), Size * Size, 0.F);

  multiplyAdd<Size>(self, a.data(), b.data(), sums.data());
  if (self.flushesDenormals)
    flushBelow(0x1p-126F, sums.data(), size_t(Size) * Size);
  for (unsigned slot = 0; slot < slots; ++slot)
    writeSlot(self, slot, &sums[slot * lanes], &addends[slot * lanes], wave);
}

std::optional<Element> takeElement(StringRef &text) {
  constexpr std::pair<StringRef, Element> kNames[] = {
      {"f32", Element::F32},   {"xf32", Element::Xf32}, {"f16", Element::F16},
      {"bf16", Element::Bf16}, {"i32", Element::I32},   {"i8", Element::I8},
      {"iu8", Element::U8},    {"fp8", Element::Fp8},   {"bf8", Element::Bf8}};
  text.consume_front("_");
  for (auto [name, element] : kNames)
    if (text.consume_front(name))
      return element;
  return std::nullopt;
}

/// gfx950's longest forms name each type in a modifier. Codes from 2 on are the
/// 6-bit and 4-bit floats, which are not implemented.
std::optional<Element> takeByteFormat(Statement &statement,
                                      StringRef modifier) {
  int64_t code = statement.takeNumber(modifier);
  if (code > 1)
    return std::nullopt;
  return code == 0 ? Element::Fp8 : Element::Bf8;
}

/// Reads "f32_16x16x32_fp8_bf8", and gives the size of the result.
std::optional<unsigned> parseName(StringRef name, Statement &statement,
                                  MatrixInstruction &self) {
  unsigned rows = 0;
  unsigned columns = 0;
  std::optional<Element> c = takeElement(name);
  if (!c || !name.consume_front("_") || name.consumeInteger(10, rows) ||
      !name.consume_front("x") || name.consumeInteger(10, columns) ||
      !name.consume_front("x") || name.consumeInteger(10, self.depth))
    return std::nullopt;
  name.consume_back("_1k");
  std::optional<Element> a = takeElement(name);
  std::optional<Element> b = name.empty() ? a : takeElement(name);
  if (name.consume_front("f8f6f4")) {
    a = takeByteFormat(statement, "cbsz");
    b = takeByteFormat(statement, "blgp");
  }
  if (!a || !b || !name.empty() || rows != columns ||
      (rows != 16 && rows != 32) || rows * self.depth > kMaxOperandElements)
    return std::nullopt;
  self.a.element = *a;
  self.b.element = *b;
  self.c.element = *c;
  return rows;
}

void decodeSource(Matrix &matrix, unsigned index, unsigned words,
                  Statement &statement, const DecodeContext &context,
                  Instruction &user) {
  Operand operand = statement.operand(index);
  if (operand.isRegisters()) {
    matrix.registers = operand.registers;
    user.reads.push_back(matrix.registers);
    if (!isVector(matrix.registers.first) || matrix.registers.count != words)
      statement.reject("operand list for", statement.mnemonic);
  } else {
    matrix.constant = operand.constantBits(ValueType::F32);
    if (matrix.constant != 0 && bitsOf(matrix.element) != 32)
      statement.reject("constant operand of", statement.mnemonic);
  }
  if (matrix.element == Element::Fp8 || matrix.element == Element::Bf8)
    matrix.byteValues = &byteFloats(matrix.element, *context.target.chip);
}

} // namespace

Decoded decodeMatrix(Statement &statement, const DecodeContext &context) {
  StringRef name = statement.mnemonic;
  bool isWmma = name.consume_front("v_wmma_");
  if (!isWmma && !name.consume_front("v_mfma_"))
    return nullptr;
  auto self = std::make_unique<MatrixInstruction>();
  std::optional<unsigned> size = parseName(name, statement, *self);
  if (!size || (isWmma && context.waveSize != 32))
    return nullptr;
  self->run = *size == 16 ? Fastest<runMatrix<16>>::get()
                          : Fastest<runMatrix<32>>::get();

  // Consecutive slots hold this many consecutive rows, and then the next group
  // of lanes takes over.
  bool isGfx11 = context.generation() == Generation::Gfx11;
  unsigned run = !isWmma ? 4 : isGfx11 ? 1 : 8;
  unsigned groups = context.waveSize / *size;
  unsigned slots = *size / groups;
  for (unsigned slot = 0; slot < slots; ++slot)
    for (unsigned group = 0; group < groups; ++group)
      self->rows[slot * groups + group] =
          (slot / run * groups + group) * run + slot % run;

  unsigned inputBits = bitsOf(self->a.element);
  self->repeatsOperands = isGfx11;
  self->operandWords = self->depth * inputBits / 32 / (isGfx11 ? 1 : groups);
  self->flushesDenormals =
      inputBits == 16 &&
      context.target.chip->has(Chip::kMatrixFlushesDenormals);
  if (self->a.element == Element::U8) {
    unsigned signs = statement.takeBits("neg_lo");
    self->a.element = (signs & 1) != 0 ? Element::I8 : Element::U8;
    self->b.element = (signs & 2) != 0 ? Element::I8 : Element::U8;
    self->saturates = statement.takeFlag("clamp");
  }

  self->d = statement.vectorRegisters(0);
  bool hasHalfResults = bitsOf(self->c.element) == 16;
  self->packsResults = hasHalfResults && !isGfx11;
  if (hasHalfResults && isGfx11) {
    self->resultShift = (statement.takeBits("op_sel") & 4) != 0 ? 16 : 0;
    self->reads.push_back(self->d);
  }
  unsigned resultWords = self->packsResults ? slots / 2 : slots;
  // The forms that compute several small blocks at once have a larger result.
  if (self->d.count != resultWords)
    return nullptr;
  self->writes = {self->d};
  decodeSource(self->a, 1, self->operandWords, statement, context, *self);
  decodeSource(self->b, 2, self->operandWords, statement, context, *self);
  decodeSource(self->c, 3, resultWords, statement, context, *self);
  return self;
}

} // namespace nnmlir::emu

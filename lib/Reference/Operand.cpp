//===- Operand.cpp - The values of an input tensor ------------------------===//

#include "nn-mlir/Reference/Operand.h"

#include "nn-mlir/Problem/Text.h"
#include "nn-mlir/Reference/Elements.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <random>

using namespace nnmlir;

uint64_t nnmlir::deriveSeed(uint64_t seed, std::string_view name) {
  std::vector<uint32_t> words = {static_cast<uint32_t>(seed),
                                 static_cast<uint32_t>(seed >> 32)};
  for (char letter : name)
    words.push_back(static_cast<unsigned char>(letter));
  std::array<uint32_t, 2> halves = {};
  std::seed_seq(words.begin(), words.end())
      .generate(halves.begin(), halves.end());
  return std::bit_cast<uint64_t>(halves);
}

/// The sum of twelve uniform numbers, which unlike std::normal_distribution is
/// the same in every standard library.
static double drawNormal(std::mt19937_64 &engine) {
  double sum = -6;
  for (int i = 0; i < 12; ++i)
    sum += static_cast<double>(engine() >> 11) * 0x1p-53;
  return sum;
}

const Operand::Table &Operand::tableFor(ElementType type) {
  static std::mutex mutex;
  static std::map<ElementType, Table> tables;
  std::lock_guard lock(mutex);
  auto [entry, isNew] = tables.try_emplace(type);
  Table &table = entry->second;
  if (!isNew)
    return table;
  // Wide enough for both ends of i8 to occur.
  double scale = isInteger(type) ? 48 : 1;
  std::mt19937_64 engine;
  double value = 0;
  for (size_t slot = 0; slot < table.values.size(); ++slot) {
    // In pairs of opposite sign, since the tolerance counts on a mean of 0.
    value = slot % 2 != 0 ? -value : scale * drawNormal(engine);
    table.bits[slot] = encodeElement(type, value);
    table.values[slot] =
        static_cast<float>(decodeElement(type, table.bits[slot]));
  }
  return table;
}

Operand::Operand(const ConvProblem &problem, TensorRole role,
                 const PerAxis &strides)
    : type(problem.tensor(role).type), placement(problem, role, strides),
      strides(placement.overlaps() ? memoryStrides(problem, role) : strides) {}

Operand Operand::random(const ConvProblem &problem, TensorRole role,
                        uint64_t seed) {
  Operand operand(problem, role, logicalStrides(problem, role));
  operand.key = deriveSeed(seed, problem.tensor(role).name);
  operand.table = &tableFor(operand.type);
  return operand;
}

/// Moves the values of a view that overlaps itself to their offsets.
static Result<std::vector<float>>
numberByOffset(const ConvProblem &problem, TensorRole role,
               const std::vector<float> &values) {
  constexpr int64_t kLongestSpan = int64_t{1} << 30;
  const std::string &name = problem.tensor(role).name;
  if (problem.spanElements(role) > kLongestSpan)
    return refused("expected ", name, ", whose strides overlap, to span at ",
                   "most 2^30 elements when it comes from an array");
  std::vector<float> memory(problem.spanElements(role));
  std::vector<bool> taken(memory.size());
  PerAxis from = arrayStrides(problem, role), to = memoryStrides(problem, role);
  std::vector<std::pair<char, int64_t>> axes;
  for (char letter : problem.plainLayout(role) + 'g')
    axes.emplace_back(letter, problem.extentInGroup(letter));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    int64_t offset = 0;
    for (auto [letter, extent] : axes)
      offset += i / from[letter] % extent * to[letter];
    if (taken[offset] && std::bit_cast<uint32_t>(memory[offset]) !=
                             std::bit_cast<uint32_t>(values[i]))
      return refused("the strides of ", name, " put ", memory[offset], " and ",
                     values[i], " at the same offset, ", offset);
    taken[offset] = true;
    memory[offset] = values[i];
  }
  return memory;
}

Result<Operand> Operand::fromArray(const ConvProblem &problem, TensorRole role,
                                   const Array &array) {
  const ConvTensor &tensor = problem.tensor(role);
  if (std::vector<int64_t> shape = arrayShape(problem, role);
      array.shape != shape)
    return refused("expected ", tensor.name, " to have the shape (",
                   join(shape, ", "), "), but the array has (",
                   join(array.shape, ", "), ")");
  Result<std::vector<float>> values = std::vector<float>(array.values.size());
  for (size_t i = 0; i < array.values.size(); ++i) {
    double value = array.values[i], rounded = roundTo(tensor.type, value);
    if (isInteger(tensor.type) && !(std::fabs(rounded - value) <= 0.5))
      return refused("expected the values of ", tensor.name, " to fit in ",
                     toString(tensor.type), ", but element ", i, " is ", value);
    (*values)[i] = static_cast<float>(rounded);
  }
  Operand operand(problem, role, arrayStrides(problem, role));
  if (operand.placement.overlaps())
    values = numberByOffset(problem, role, *values);
  NN_TRY(values);
  operand.given = std::make_shared<std::vector<float>>(std::move(*values));
  return operand;
}

template <typename Bits>
void Operand::storeRun(Run run, std::byte *to) const {
  auto storeAll = [&](auto bitsAt) {
    for (int64_t i = 0; i < run.count; ++i) {
      auto bits = static_cast<Bits>(bitsAt(run.index + i * run.indexStep));
      std::memcpy(to + i * run.offsetStep * sizeof(Bits), &bits, sizeof(Bits));
    }
  };
  if (given)
    storeAll([&](int64_t index) { return encodeElement(type, at(index)); });
  else
    storeAll([&](int64_t index) { return table->bits[slotOf(index)]; });
}

void Operand::store(int64_t begin, std::span<std::byte> memory) const {
  int64_t width = byteWidth(type);
  placement.forEachRun(begin, begin + std::ssize(memory) / width,
                       [&](const Run &run) {
                         std::byte *to = &memory[(run.offset - begin) * width];
                         if (width == 1)
                           storeRun<uint8_t>(run, to);
                         else if (width == 2)
                           storeRun<uint16_t>(run, to);
                         else
                           storeRun<uint32_t>(run, to);
                       });
}

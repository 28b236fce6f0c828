//===- ResultCheckerTest.cpp - What passes, and what must not -------------===//

#include "nn-mlir/Reference/ResultChecker.h"

#include "TestReference.h"
#include "nn-mlir/Reference/Elements.h"

#include <bit>

using namespace nnmlir;
using testing::HasSubstr;

namespace {
/// The memory of a result, as some imagined kernel leaves it.
class Memory {
public:
  explicit Memory(const ConvReference &reference)
      : reference(reference), role(reference.problem().resultRole()),
        type(reference.problem().tensor(role).type),
        elements(reference.whole()),
        bytes(reference.problem().spanElements(role) * byteWidth(type),
              poisonByte(type)) {}

  void set(int64_t offset, double value) {
    storeElement(type, encodeElement(type, value),
                 &bytes[offset * byteWidth(type)]);
  }
  void poison(int64_t offset) {
    std::fill_n(&bytes[offset * byteWidth(type)], byteWidth(type),
                poisonByte(type));
  }
  Memory &exact() {
    for (const ExpectedElement &element : elements)
      set(element.offset, element.sum.value);
    return *this;
  }
  /// `add` gives the sum of one element's products.
  Memory &computed(
      const std::function<double(const std::vector<std::array<double, 2>> &)>
          &add) {
    Placement placement(reference.problem(), role);
    for (const ExpectedElement &element : elements) {
      std::vector<std::array<double, 2>> factors;
      reference.forEachProduct(
          placement.coordinatesAt(element.offset),
          [&](double a, double b) { factors.push_back({a, b}); });
      set(element.offset, add(factors));
    }
    return *this;
  }

  Verdict judge(
      const Arithmetic &arithmetic = {},
      ResultChecker::Coverage coverage = ResultChecker::Coverage::Whole) const {
    ResultChecker checker(reference, elements, arithmetic, coverage);
    int64_t half = std::ssize(bytes) / byteWidth(type) / 2;
    checker.check(half, std::span(bytes).subspan(half * byteWidth(type)));
    checker.check(0, std::span(bytes).first(half * byteWidth(type)));
    return checker.finish();
  }

  const ConvReference &reference;
  TensorRole role;
  ElementType type;
  std::vector<ExpectedElement> elements;
  std::vector<std::byte> bytes;
};

using Factors = std::vector<std::array<double, 2>>;
} // namespace

static constexpr Arithmetic kTensorCores = {.truncates = true};

static double addInF32(const Factors &factors) {
  float sum = 0;
  for (auto [a, b] : factors)
    sum = static_cast<float>(sum + a * b);
  return sum;
}

static double cutTo(int fractionBits, double value) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(value) &
                               ~uint64_t{0} << (52 - fractionBits));
}

/// The least accurate of NVIDIA's: `step` products and the running sum are cut
/// to 24 bits below the largest of them, added, and cut to f32.
static double addOnTensorCores(const Factors &factors, size_t step) {
  double sum = 0;
  for (size_t begin = 0; begin < factors.size(); begin += step) {
    std::vector<double> terms = {sum};
    for (size_t i = begin; i < std::min(begin + step, factors.size()); ++i)
      terms.push_back(cutTo(10, factors[i][0]) * cutTo(10, factors[i][1]));
    double unit = 0x1p-200;
    for (double term : terms)
      unit = std::max(unit, cutTo(0, std::fabs(term)) * 0x1p-24);
    sum = 0;
    for (double term : terms)
      sum += std::trunc(term / unit) * unit;
    sum = cutTo(23, sum);
  }
  return sum;
}

/// Forward problems whose sums have 9 * `channels` products.
static ConvProblem forward(std::string_view command, int64_t channels) {
  return problemOf(concat(command, " -n 1 -c ", channels, " -k ",
                          channels > 1000 ? 2 : 16, " -H 6 -W 6 -F 1"));
}

static constexpr const char *kCommands[] = {
    "conv", "conv --tf32 1", "convfp16", "convbfp16", "convfp8", "convint8"};

TEST(Tolerance, PassesHonestArithmetic) {
  for (int64_t channels : {1, 8, 512, 20000}) {
    ConvReference f32 = randomReference(forward("conv", channels));
    EXPECT_EQ(Memory(f32).computed(addInF32).judge().mismatch, "");

    ConvReference tf32 = randomReference(forward("conv --tf32 1", channels));
    EXPECT_EQ(
        Memory(tf32)
            .computed([](const Factors &f) { return addOnTensorCores(f, 4); })
            .judge(kTensorCores)
            .mismatch,
        "");

    // An f32 result hides nothing in its last rounding.
    ConvProblem wide = forward("convfp16", channels);
    wide.output.type = ElementType::F32;
    ConvReference f16 = randomReference(wide);
    EXPECT_EQ(
        Memory(f16)
            .computed([](const Factors &f) { return addOnTensorCores(f, 8); })
            .judge(kTensorCores)
            .mismatch,
        "");
  }
}

TEST(Tolerance, PassesOneSidedRoundingOfConstantData) {
  ConvProblem problem =
      problemOf("conv -n 1 -c 50000 -k 1 -H 1 -W 1 -y 1 -x 1 -F 1");
  for (double value : {0.1, 0.3, 1.0 / 3, 0.7}) {
    ConvReference reference = givenReference(problem, std::vector(50000, value),
                                             std::vector(50000, 1.0));
    EXPECT_EQ(Memory(reference).computed(addInF32).judge().mismatch, "");
  }
}

TEST(Tolerance, FailsOneDroppedTap) {
  for (const char *command : kCommands) {
    for (int64_t channels : {1, 512, 20000}) {
      ConvReference reference = randomReference(forward(command, channels));
      Memory memory(reference);
      memory.computed([&](const Factors &factors) {
        return addInF32({factors.begin(), factors.end() - channels});
      });
      EXPECT_NE(memory.judge(kTensorCores).mismatch, "") << command << channels;
    }
  }
}

TEST(Tolerance, FailsOneDroppedProductOfThousands) {
  for (const char *command : kCommands) {
    ConvReference reference = randomReference(forward(command, 512));
    Memory memory(reference);
    memory.computed([](const Factors &factors) {
      return addInF32({factors.begin() + 1, factors.end()});
    });
    EXPECT_NE(memory.judge(kTensorCores).mismatch, "") << command;
  }
}

TEST(Tolerance, FailsOneDroppedTileOfAWeightGradientOverAMillionPixels) {
  ConvReference reference = randomReference(
      problemOf("convfp16 -n 256 -c 2 -k 4 -H 64 -W 64 -y 1 -x 1 -F 4"));
  Arithmetic split = {.truncates = true, .partialSums = 64};
  Memory memory(reference);
  EXPECT_EQ(memory.exact().judge(split).mismatch, "");
  memory.computed([](const Factors &factors) {
    return addInF32({factors.begin(), factors.end() - 64});
  });
  EXPECT_NE(memory.judge(split).mismatch, "");
}

TEST(Tolerance, FailsOneWrongElement) {
  for (const char *command : kCommands) {
    for (int64_t channels : {8, 512, 20000}) {
      ConvReference reference = randomReference(forward(command, channels));
      Memory memory(reference);
      EXPECT_EQ(memory.exact().judge(kTensorCores).mismatch, "");
      // Off by a fortieth of a typical result, or by 1.
      const Sum &sum = memory.elements[21].sum;
      memory.set(21, sum.value + (isInteger(memory.type)
                                      ? 1
                                      : std::sqrt(sum.squares) / 40));
      EXPECT_THAT(memory.judge(kTensorCores).mismatch,
                  HasSubstr("y[n=0, k=1, p=1, q=1] is "))
          << command << channels;
    }
  }
}

TEST(Tolerance, FailsLessPrecisionThanWasAskedFor) {
  ConvReference f32 = randomReference(forward("conv", 64));
  EXPECT_NE(
      Memory(f32)
          .computed([](const Factors &f) { return addOnTensorCores(f, 4); })
          .judge(kTensorCores)
          .mismatch,
      "");
  ConvReference f16 = randomReference(forward("convfp16", 64));
  Memory memory(f16);
  memory.computed([](const Factors &f) { return cutTo(10, addInF32(f)); });
  EXPECT_NE(memory.judge(kTensorCores).mismatch, "") << "a truncated result";
  memory.computed([](const Factors &f) {
    return roundTo(ElementType::F16, addInF32({f.begin(), f.begin() + 288})) +
           addInF32({f.begin() + 288, f.end()});
  });
  EXPECT_NE(memory.judge(kTensorCores).mismatch, "") << "a partial sum in f16";
}

TEST(Tolerance, AllowsFlushedSubnormalsOnlyWhereTheChipFlushes) {
  ConvReference reference = givenReference(
      problemOf("convfp16 -n 1 -c 2 -k 1 -H 1 -W 1 -y 1 -x 1 -F 1"),
      {0x1p-15, 1}, {4096, 1});
  Memory memory(reference);
  memory.set(0, 1);
  EXPECT_NE(memory.judge().mismatch, "");
  EXPECT_EQ(memory.judge({.flushesSubnormals = true}).mismatch, "");
  memory.set(0, 0.75);
  EXPECT_NE(memory.judge({.flushesSubnormals = true}).mismatch, "");
}

TEST(ResultChecker, ExpectsNonFiniteValuesExactlyWhereTheyBelong) {
  ConvReference reference = givenReference(
      problemOf("convfp16 -n 1 -c 1 -k 1 -H 1 -W 4 -y 1 -x 1 -F 1"),
      {NAN, -INFINITY, 60000, 1}, {2});
  Memory memory(reference);
  Verdict verdict = memory.exact().judge();
  EXPECT_EQ(verdict.mismatch, "");
  EXPECT_EQ(verdict.maxError, 0);
  for (auto [offset, value] :
       {std::pair{0, 1.0F}, {1, INFINITY}, {2, 65504.0F}, {3, NAN}}) {
    memory.exact().set(offset, value);
    EXPECT_NE(memory.judge().mismatch, "") << offset;
  }
  EXPECT_EQ(memory.judge().maxError, INFINITY);
}

TEST(ResultChecker, LetsPaddingTimesInfinityBeNaNOrNothing) {
  ConvReference reference = givenReference(
      problemOf("conv -n 1 -c 1 -k 1 -H 1 -W 1 -y 1 -x 3 -q 1 -F 1"), {2},
      {INFINITY, 3, 1});
  Memory memory(reference);
  for (double value : {double{NAN}, 6.0, 7.0}) {
    memory.set(0, value);
    EXPECT_EQ(memory.judge().mismatch.empty(), value != 7);
  }
}

TEST(ResultChecker, ScansWhatItDoesNotSample) {
  for (const char *command : {"conv", "convfp16", "convint8"}) {
    ConvReference reference = randomReference(forward(command, 4));
    Memory memory(reference);
    memory.exact().elements.resize(10);
    EXPECT_EQ(memory.judge().mismatch, "");
    EXPECT_EQ(memory.judge().compared, 10);
    memory.poison(200);
    EXPECT_THAT(memory.judge().mismatch,
                HasSubstr("y[n=0, k=12, p=2, q=0] was not written"));
  }
}

TEST(ResultChecker, FindsAWriteToAnyGap) {
  for (const char *strides : {"40,12,5,1", "99,1,30,4", "60,20,8,2"}) {
    ConvReference reference = randomReference(problemOf(concat(
        "convfp16 -n 2 -c 1 -k 2 -H 4 -W 5 -F 1 --y_strides ", strides)));
    Memory memory(reference);
    EXPECT_EQ(memory.exact().judge().mismatch, "");
    for (int64_t offset = 0; offset < memory.elements.back().offset; ++offset) {
      if (std::ranges::count(memory.elements, offset, &ExpectedElement::offset))
        continue;
      memory.set(offset, 0);
      EXPECT_EQ(memory.judge().mismatch,
                concat("a gap of y was written, at offset ", offset));
      memory.poison(offset);
    }
  }
}

TEST(ResultChecker, CountsMemoryThatItNeverSawAsUnwritten) {
  ConvReference reference = randomReference(forward("conv", 1));
  Memory memory(reference);
  ResultChecker checker(reference, memory.exact().elements, {});
  checker.check(0, std::span(memory.bytes).first(250 * sizeof(float)));
  EXPECT_EQ(checker.finish().mismatch, "6 elements of y were not written");
}

TEST(ResultChecker, ComparesWhatSomeWorkgroupsWrote) {
  constexpr auto kWritten = ResultChecker::Coverage::Written;
  ConvReference reference = randomReference(forward("convfp16", 4));
  Memory memory(reference);
  EXPECT_THAT(memory.judge({}, kWritten).mismatch, HasSubstr("not written"));
  memory.set(7, memory.elements[7].sum.value);
  EXPECT_EQ(memory.judge({}, kWritten).mismatch, "");
  EXPECT_EQ(memory.judge({}, kWritten).compared, 1);
  memory.set(8, memory.elements[7].sum.value);
  EXPECT_NE(memory.judge({}, kWritten).mismatch, "");
}

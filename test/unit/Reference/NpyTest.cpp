//===- NpyTest.cpp - Reading and writing .npy files -----------------------===//
//
// test/tools/nn-run/arrays.test does the same with files from NumPy itself.
//
//===----------------------------------------------------------------------===//

#include "nn-mlir/Reference/Npy.h"

#include "../Problem/TestProblems.h"
#include "nn-mlir/Reference/Elements.h"

using namespace nnmlir;
using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

static std::string file(std::string_view type, std::string_view shape,
                        const std::string &data,
                        std::string_view order = "False", char version = 1) {
  std::string header =
      concat("{'descr': '", type, "', 'fortran_order': ", order,
             ", 'shape': ", shape, ", }\n");
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  return concat("\x93NUMPY", version, '\0', length, header, data);
}

TEST(Npy, ReadsEveryKindAndByteOrder) {
  const std::tuple<const char *, std::string, double> cases[] = {
      {"|b1", "\x02", 1},
      {"|i1", "\xFE", -2},
      {"|u1", "\xFE", 254},
      {">i2", "\xFF\x01", -255},
      {"<u4", "\x01\x00\x00\x80"s, 2147483649},
      {"<i8", "\xFD\xFF\xFF\xFF\xFF\xFF\xFF\xFF", -3},
      {">f2", "\xC1\x00"s, -2.5},
      {"<f4", "\x00\x00\xC0\x3F"s, 1.5},
      {">f8", "\x3F\xD0\x00\x00\x00\x00\x00\x00"s, 0.25},
  };
  for (const auto &[type, data, value] : cases)
    for (char version : {'\1', '\2', '\3'})
      EXPECT_THAT(
          valueOf(parseNpy(file(type, "()", data, "False", version))).values,
          ElementsAre(value));
}

TEST(Npy, ReordersFortranArrays) {
  Array array =
      valueOf(parseNpy(file("|i1", "(2L, 1, 3L)", "\1\4\2\5\3\6", "True")));
  EXPECT_THAT(array.shape, ElementsAre(2, 1, 3));
  EXPECT_THAT(array.values, ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Npy, ReadsWhatItWrites) {
  for (int code = 0; code < 9; ++code) {
    auto type = static_cast<ElementType>(code);
    std::vector<std::byte> data(2 * byteWidth(type));
    storeElement(type, encodeElement(type, -3), data.data());
    storeElement(type, encodeElement(type, 96), &data[byteWidth(type)]);
    std::string bytes = printNpy(type, {2}, data);
    EXPECT_EQ(bytes.find('\n') % 64, 63U);
    EXPECT_THAT(valueOf(parseNpy(bytes)).values, ElementsAre(-3, 96));
  }
}

TEST(Npy, NamesWhatItRefuses) {
  const std::pair<std::string, const char *> cases[] = {
      {"1,2,3", "not a .npy file"},
      {"PK\3\4", ".npz archive"},
      {file("<f4", "()", "", "False", 4), "version 1, 2 or 3, but got 4"},
      {file("<c8", "()", ""), "the element type is '<c8'"},
      {file("|O", "()", ""), "the element type is '|O'"},
      {file("<f4", "()", "", "1"), "True or False"},
      {file("<f4", "3", ""), "to be a tuple"},
      {file("<f4", "(-1,)", ""), "negative extent"},
      {file("<f4", "(4611686018427387904, 4)", ""), "too large"},
      {file("<f4", "(1000000000000,)", "abc"), "but there are 3"},
      {file("|i1", "(2,)", "abc"), "expected 2 bytes of data"},
  };
  for (const auto &[bytes, message] : cases)
    EXPECT_THAT(errorOf(parseNpy(bytes)), HasSubstr(message));
}

TEST(Npy, SurvivesDamage) {
  std::string good = file("<i2", "(2, 3)", "abcdefghijkl", "True");
  for (size_t length = 0; length < good.size(); ++length)
    EXPECT_FALSE(parseNpy(std::string_view(good).substr(0, length)));
  ProblemDrawer drawer(4);
  for (int i = 0; i < 5000; ++i) {
    std::string bytes = good;
    bytes[drawer.between(0, std::ssize(bytes) - 1)] =
        static_cast<char>(drawer.between(0, 255));
    if (Result<Array> array = parseNpy(bytes))
      EXPECT_EQ(std::ssize(array->values),
                denseStrides(array->shape)[0] * array->shape[0]);
  }
}

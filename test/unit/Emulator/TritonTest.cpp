//===- TritonTest.cpp - Matmuls compiled by Triton, against the host ------===//
//
// test/Emulator/compile_triton.py writes the kernels; `scripts/test --full`
// runs it and sets NN_TRITON_KERNELS.
//
//===----------------------------------------------------------------------===//

#include "Expect.h"
#include "Numbers.h"

#include <sstream>

namespace nnmlir::kit {
namespace {

struct Case {
  std::string file, chip, type;
  int32_t tileRows, tileColumns;
  uint32_t workItems, ldsBytes;
  bool bByColumns, subtractsSums;
};

std::istream &operator>>(std::istream &stream, Case &c) {
  return stream >> c.file >> c.chip >> c.type >> c.tileRows >> c.tileColumns >>
         c.workItems >> c.ldsBytes >> c.bByColumns >> c.subtractsSums;
}

/// Stores a matrix with rows of `k` in the case's type, transposed on request.
std::vector<uint8_t> store(const std::vector<int8_t> &matrix, size_t k,
                           bool transposed, const Case &c) {
  const llvm::fltSemantics *format = floatFormat(c.type, c.chip == "gfx942");
  size_t width = format ? llvm::APFloat::getSizeInBits(*format) / 8 : 1;
  std::vector<uint8_t> bytes(matrix.size() * width);
  for (size_t i = 0; i < matrix.size(); ++i) {
    uint32_t bits = encode(matrix[i], format);
    size_t place = transposed ? i % k * (matrix.size() / k) + i / k : i;
    std::memcpy(&bytes[place * width], &bits, width);
  }
  return bytes;
}

std::vector<float> expectedResult(const Matmul &matmul, const Case &c) {
  std::vector<float> result;
  for (int32_t row = 0; row < matmul.m; ++row)
    for (int32_t first = 0; first < matmul.n; first += c.tileColumns) {
      std::vector<float> tile;
      float total = 0;
      for (int32_t column = first;
           column < std::min(first + c.tileColumns, matmul.n); ++column)
        total += tile.emplace_back(matmul.element(row, column));
      for (float element : tile)
        result.push_back(c.subtractsSums ? element - total : element);
    }
  return result;
}

void check(const std::string &folder, const Case &c) {
  // The last tile is partial on every axis.
  static const Matmul matmul(133, 144, 336);
  Result<std::string> binary = readFile(folder + "/" + c.file);
  ASSERT_OK(binary);
  auto device = createEmulator(c.chip);
  ASSERT_OK(device);
  size_t count = size_t(matmul.m) * matmul.n;
  auto a = upload(**device, store(matmul.a, matmul.k, false, c));
  auto b = upload(**device, store(matmul.b, matmul.k, !c.bByColumns, c));
  auto out = (*device)->allocate(count * sizeof(float));
  LaunchShape shape = {{uint32_t(matmul.n - 1) / c.tileColumns + 1,
                        uint32_t(matmul.m - 1) / c.tileRows + 1, 1},
                       {c.workItems, 1, 1},
                       c.ldsBytes};
  // Triton appends two pointers to scratch space, which these do not use.
  ASSERT_OK(launch(**device, *binary, "matmul", shape,
                   pack(*a, *b, *out, matmul.m, matmul.n, matmul.k,
                        DeviceAddress(0), DeviceAddress(0))));
  EXPECT_EQ(*download<float>(**device, *out, count), expectedResult(matmul, c));
}

TEST(Triton, MatmulsAreExact) {
  const char *folder = std::getenv("NN_TRITON_KERNELS");
  if (!folder)
    GTEST_SKIP() << "NN_TRITON_KERNELS is not set; use scripts/test --full";
  Result<std::string> list = readFile(concat(folder, "/kernels.txt"));
  ASSERT_OK(list);
  std::istringstream stream(*list);
  int count = 0;
  for (Case c; stream >> c; ++count) {
    SCOPED_TRACE(c.file);
    check(folder, c);
  }
  EXPECT_GT(count, 0);
  EXPECT_EQ(count, std::ranges::count(*list, '\n'));
}

} // namespace
} // namespace nnmlir::kit

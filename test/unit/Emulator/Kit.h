//===- Kit.h - Building and running kernels, for tests and the benchmark -*- C++
//-*-===//

#ifndef NN_MLIR_TEST_UNIT_EMULATOR_KIT_H
#define NN_MLIR_TEST_UNIT_EMULATOR_KIT_H

#include "nn-mlir/Emulator/Emulator.h"

#include <cstring>

namespace nnmlir::kit {

constexpr std::array<const char *, 8> kChips = {"gfx906",  "gfx908", "gfx90a",
                                                "gfx942",  "gfx950", "gfx1030",
                                                "gfx1100", "gfx1201"};

/// gfx9 runs 64 lanes, and the later chips 32.
inline unsigned waveSize(std::string_view chip) {
  return chip.starts_with("gfx9") ? 64 : 32;
}

Result<std::string> readFile(const std::string &path);

/// Compiles a file in Kernels/ with clang, which is optional.
bool hasClang();
Result<std::string> compile(const std::string &file, const std::string &target,
                            const std::vector<std::string> &flags = {"-O2"});

/// Assembles `body` into the kernel "probe", which takes two pointers and has
/// 1024 bytes of LDS. The body starts with the pointers in s[4:5] and s[6:7],
/// the work-item id in v0, and four times that in v1.
Result<std::string> assemble(const std::string &chip, const std::string &body);

template <typename T>
Result<DeviceAddress> upload(Device &device, const std::vector<T> &values) {
  Result<DeviceAddress> address = device.allocate(values.size() * sizeof(T));
  NN_TRY(address);
  NN_TRY(device.write(*address, std::as_bytes(std::span(values))));
  return address;
}

template <typename T>
Result<std::vector<T>> download(Device &device, DeviceAddress from,
                                size_t count) {
  std::vector<T> values(count);
  NN_TRY(device.read(std::as_writable_bytes(std::span(values)), from));
  return values;
}

/// Kernel arguments, each aligned to its size.
template <typename... Values>
std::vector<std::byte> pack(Values... values) {
  std::vector<std::byte> bytes;
  auto append = [&](auto value) {
    size_t size = sizeof(value);
    size_t offset = (bytes.size() + size - 1) / size * size;
    bytes.resize(offset + size);
    std::memcpy(&bytes[offset], &value, size);
  };
  (append(values), ...);
  return bytes;
}

Status launch(Device &device, const std::string &binary,
              const std::string &name, const LaunchShape &shape,
              const std::vector<std::byte> &arguments);

/// Runs an assembled `body` in one workgroup, on `input` and on a result of
/// `resultWords` uninitialised words.
Result<std::vector<uint32_t>> probe(const std::string &chip,
                                    const std::string &body, uint32_t workItems,
                                    const std::vector<uint32_t> &input,
                                    size_t resultWords,
                                    const EmulatorOptions &options = {});

/// c[m][n] = sum over k of a[m][k] * b[n][k], on integers so small that every
/// order of summation gives the same floats.
struct Matmul {
  Matmul(int32_t m, int32_t n, int32_t k);
  float element(int64_t row, int64_t column) const;
  /// Fails on the first wrong element.
  Status check(const std::vector<float> &c) const;
  /// Runs the compiled Kernels/Matmul.gpu.cpp, and gives c.
  Result<std::vector<float>> run(Device &device,
                                 const std::string &binary) const;

  int32_t m, n, k;
  std::vector<int8_t> a, b;
};

} // namespace nnmlir::kit

#endif // NN_MLIR_TEST_UNIT_EMULATOR_KIT_H

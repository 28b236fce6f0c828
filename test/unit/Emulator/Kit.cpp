//===- Kit.cpp - Building and running kernels, for tests and the benchmark
//-===//

#include "Kit.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"

#include <fstream>
#include <numeric>
#include <random>

namespace nnmlir::kit {
namespace {

class TemporaryFile {
public:
  TemporaryFile() {
    llvm::SmallString<128> created;
    if (!llvm::sys::fs::createTemporaryFile("nn-emulator", "", created))
      path = created.str();
    remover.setFile(path);
  }
  std::string path;

private:
  llvm::FileRemover remover;
};

std::string toolPath(const std::string &tool) {
  return NN_LLVM_TOOLS_DIR "/" + tool;
}

/// Runs an LLVM tool, and gives what it wrote to "-o FILE".
Result<std::string> runTool(const std::string &tool,
                            const std::vector<std::string> &arguments) {
  TemporaryFile output;
  TemporaryFile log;
  std::string program = toolPath(tool);
  std::vector<llvm::StringRef> line = {program, "-o", output.path};
  line.insert(line.end(), arguments.begin(), arguments.end());
  if (llvm::sys::ExecuteAndWait(program, line, std::nullopt,
                                {std::nullopt, log.path, log.path}) == 0)
    return readFile(output.path);
  Result<std::string> messages = readFile(log.path);
  return failedWith(program, " failed: ", messages ? *messages : "");
}

Result<std::string> runToolOn(const std::string &input, const std::string &tool,
                              std::vector<std::string> arguments) {
  TemporaryFile file;
  std::ofstream(file.path, std::ios::binary) << input;
  arguments.push_back(file.path);
  return runTool(tool, arguments);
}

Result<std::string> link(const Result<std::string> &object) {
  NN_TRY(object);
  return runToolOn(*object, "ld.lld", {"-shared"});
}

} // namespace

Result<std::string> readFile(const std::string &path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream)
    return failedWith("cannot read ", path);
  return std::string(std::istreambuf_iterator<char>(stream), {});
}

bool hasClang() { return llvm::sys::fs::can_execute(toolPath("clang")); }

Result<std::string> compile(const std::string &file, const std::string &target,
                            const std::vector<std::string> &flags) {
  std::vector<std::string> arguments = {"--target=amdgcn-amd-amdhsa",
                                        "-mcpu=" + target,
                                        "-nogpulib",
                                        "-std=c++20",
                                        "-ffp-contract=off",
                                        "-fno-math-errno",
                                        "-c",
                                        NN_KERNELS_DIR "/" + file};
  arguments.insert(arguments.end(), flags.begin(), flags.end());
  return link(runTool("clang", arguments));
}

Result<std::string> assemble(const std::string &chip, const std::string &body) {
  bool hasAccumOffset =
      chip == "gfx90a" || chip == "gfx942" || chip == "gfx950";
  std::string text =
      concat(R"(
    .text
    .globl probe
    .protected probe
    .p2align 8
    .type probe,@function
  probe:
    s_load_dwordx4 s[4:7], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt lgkmcnt(0)
  )",
             body, R"(
    s_endpgm
    .size probe, .-probe
    .rodata
    .p2align 6
    .amdhsa_kernel probe
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 16
    .amdhsa_group_segment_fixed_size 1024
    .amdhsa_float_denorm_mode_32 3
    .amdhsa_next_free_vgpr 128
    .amdhsa_next_free_sgpr 32
  )",
             hasAccumOffset ? ".amdhsa_accum_offset 64\n" : "",
             waveSize(chip) == 32 ? ".amdhsa_wavefront_size32 1\n" : "",
             ".end_amdhsa_kernel\n");
  return link(runToolOn(
      text, "llvm-mc",
      {"-triple=amdgcn-amd-amdhsa", "-mcpu=" + chip, "-filetype=obj"}));
}

Status launch(Device &device, const std::string &binary,
              const std::string &name, const LaunchShape &shape,
              const std::vector<std::byte> &arguments) {
  auto module = device.load(binary);
  NN_TRY(module);
  auto kernel = (*module)->getKernel(name, shape.dynamicSharedBytes);
  NN_TRY(kernel);
  return (*kernel)->launch(shape, arguments, nullptr);
}

Result<std::vector<uint32_t>> probe(const std::string &chip,
                                    const std::string &body, uint32_t workItems,
                                    const std::vector<uint32_t> &input,
                                    size_t resultWords,
                                    const EmulatorOptions &options) {
  Result<std::string> binary = assemble(chip, body);
  NN_TRY(binary);
  auto device = createEmulator(chip, options);
  NN_TRY(device);
  Result<DeviceAddress> in = upload(**device, input);
  NN_TRY(in);
  Result<DeviceAddress> out = (*device)->allocate(4 * resultWords);
  NN_TRY(out);
  NN_TRY(launch(**device, *binary, "probe", {.block = {workItems, 1, 1}},
                pack(*in, *out)));
  return download<uint32_t>(**device, *out, resultWords);
}

Matmul::Matmul(int32_t m, int32_t n, int32_t k)
    : m(m), n(n), k(k), a(size_t(m) * k), b(size_t(n) * k) {
  std::mt19937 random(1);
  for (std::vector<int8_t> *matrix : {&a, &b})
    for (int8_t &element : *matrix)
      element = int8_t(int(random() % 15) - 7);
}

float Matmul::element(int64_t row, int64_t column) const {
  return float(
      std::inner_product(&a[row * k], &a[row * k] + k, &b[column * k], 0));
}

Status Matmul::check(const std::vector<float> &c) const {
  for (int64_t row = 0; row < m; ++row)
    for (int64_t column = 0; column < n; ++column)
      if (float expected = element(row, column);
          c[row * n + column] != expected)
        return failedWith("expected ", expected, " at ", row, ", ", column,
                          ", found ", c[row * n + column]);
  return {};
}

Result<std::vector<float>> Matmul::run(Device &device,
                                       const std::string &binary) const {
  size_t count = size_t(m) * n;
  auto uploadHalves = [&](const std::vector<int8_t> &matrix) {
    std::array<_Float16, 256> halves{};
    for (int value = -128; value < 128; ++value)
      halves[uint8_t(value)] = _Float16(value);
    std::vector<_Float16> converted;
    for (int8_t value : matrix)
      converted.push_back(halves[uint8_t(value)]);
    return upload(device, converted);
  };
  std::array buffers = {uploadHalves(a), uploadHalves(b),
                        device.allocate(count * sizeof(float))};
  for (const Result<DeviceAddress> &buffer : buffers)
    NN_TRY(buffer);
  LaunchShape shape = {{uint32_t(n + 127) / 128, uint32_t(m + 127) / 128, 1},
                       {256, 1, 1}};
  NN_TRY(launch(device, binary, "matmul", shape,
                pack(*buffers[0], *buffers[1], *buffers[2], m, n, k)));
  return download<float>(device, *buffers[2], count);
}

} // namespace nnmlir::kit

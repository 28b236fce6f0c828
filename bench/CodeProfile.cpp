//===- CodeProfile.cpp - Profiles any compiler's kernel -------------------===//
//
// Runs a few workgroups of a code object in the emulator, for amd.py. The
// kernel takes two inputs and a result, all of f16. The output is JSON: the
// counts of `nn-run --profile`, and a sample of what the kernel wrote.
//
//===----------------------------------------------------------------------===//

#include "Counters.h"
#include "nn-mlir/Emulator/Emulator.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"

#include <cmath>
#include <cstring>
#include <numbers>
#include <set>

using namespace nnmlir;

static constexpr uint64_t kWorkgroups = 16;
/// A NaN, which marks the results that were not written.
static constexpr uint16_t kUnwritten = 0xffff;

/// Element i is -1, 0, 1 or 2, as `elements` in amd.py has it.
static void produceInput(uint64_t offset, std::span<std::byte> bytes) {
  constexpr std::array<uint16_t, 4> kHalves = {0xbc00, 0, 0x3c00, 0x4000};
  for (size_t i = 0; i < bytes.size(); i += 2) {
    auto index = static_cast<uint32_t>((offset + i) / 2);
    std::memcpy(&bytes[i], &kHalves[index * 2654435761U >> 30], 2);
  }
}

/// Steps through the grid by its golden section. Even steps would meet the same
/// place of every image, and the grid's ends have more padding than their
/// share.
static std::vector<uint64_t>
sampleWorkgroups(const std::array<uint32_t, 3> &grid) {
  std::set<uint64_t> chosen;
  for (double place = 0;
       chosen.size() < std::min<uint64_t>(kWorkgroups, grid[0]);) {
    place = std::fmod(place + std::numbers::phi, 1);
    chosen.insert(static_cast<uint64_t>(place * grid[0]));
  }
  return {chosen.begin(), chosen.end()};
}

/// Pairs of an element's index and its bits.
static Result<llvm::json::Array> sampleResults(Emulator &device,
                                               DeviceAddress result) {
  constexpr uint64_t kStride = 499;
  Result<std::vector<AddressRange>> ranges = device.writtenRanges(result);
  NN_TRY(ranges);
  llvm::json::Array sample;
  uint64_t written = 0;
  for (AddressRange range : *ranges) {
    std::vector<uint16_t> values(range.bytes / 2);
    NN_TRY(device.read(std::as_writable_bytes(std::span(values)), range.begin));
    for (size_t i = 0; i < values.size(); ++i)
      if (values[i] != kUnwritten && written++ % kStride == 0)
        sample.push_back(
            llvm::json::Array{(range.begin - result) / 2 + i, values[i]});
  }
  return sample;
}

static Status run(std::span<char *> arguments) {
  std::array<uint32_t, 6> numbers = {};
  bool parsed = arguments.size() == 3 + numbers.size();
  for (size_t i = 0; parsed && i < numbers.size(); ++i)
    parsed = llvm::to_integer(arguments[3 + i], numbers[i], 10);
  if (!parsed)
    return refused("usage: nn-code-profile TARGET FILE KERNEL WORKGROUPS "
                   "THREADS LDS_BYTES X_BYTES W_BYTES Y_BYTES");
  LaunchShape shape = {{numbers[0], 1, 1}, {numbers[1], 1, 1}, numbers[2]};
  auto file = llvm::MemoryBuffer::getFile(arguments[1]);
  if (!file)
    return refused("cannot read ", arguments[1], ": ",
                   file.getError().message());

  KernelProfile profile;
  auto emulator = createEmulator(
      arguments[0],
      {.threads = 1,
       .onProfile = [&](const KernelProfile &launch) { profile = launch; }});
  NN_TRY(emulator);
  Emulator &device = **emulator;
  // Triton appends two pointers to scratch space, which stay null.
  std::array<DeviceAddress, 5> pointers = {};
  for (size_t i = 0; i < 3; ++i) {
    uint64_t bytes = numbers[3 + i];
    Result<DeviceAddress> address = device.allocate(bytes);
    NN_TRY(address);
    pointers[i] = *address;
    NN_TRY(i < 2 ? device.fillFrom(*address, bytes, produceInput)
                 : device.fill(*address, bytes, std::byte{0xff}));
  }
  device.chooseWorkgroups(sampleWorkgroups);
  auto module = device.load((*file)->getBuffer());
  NN_TRY(module);
  auto kernel = (*module)->getKernel(arguments[2], shape.dynamicSharedBytes);
  NN_TRY(kernel);
  NN_TRY((*kernel)->launch(shape, std::as_bytes(std::span(pointers)), nullptr));
  Result<llvm::json::Array> sample = sampleResults(device, pointers[2]);
  NN_TRY(sample);

  llvm::json::OStream json(llvm::outs());
  json.object([&] {
    json.attributeObject("profile", [&] { writeProfile(json, profile); });
    json.attribute("sample", std::move(*sample));
  });
  return {};
}

int main(int argc, char **argv) {
  Status status = run(std::span(argv, argc).subspan(1));
  if (!status)
    llvm::errs() << "error: " << status.error().message << '\n';
  return status ? 0 : 1;
}

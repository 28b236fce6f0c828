//===- EmulatorBench.cpp - Multiply-adds a second in the emulator ---------===//
//
// Times a 1024 x 1024 x 1024 f16 matmul, tiled through LDS and compiled by
// clang, with every check on. The time covers loading, decoding and the copies
// too.
//
//===----------------------------------------------------------------------===//

#include "Kit.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <thread>

using namespace nnmlir;

namespace {

struct Seconds {
  double wall = 1e9;
  double cpu = 1e9;
};

/// The best of three runs, each of which is checked.
Result<Seconds> measure(const kit::Matmul &matmul, const std::string &chip,
                        const std::string &binary, int32_t threads) {
  using Clock = std::chrono::steady_clock;
  Seconds best;
  for (int run = 0; run < 3; ++run) {
    auto device = createEmulator(chip, {.threads = threads});
    NN_TRY(device);
    Clock::time_point wallStart = Clock::now();
    std::clock_t cpuStart = std::clock();
    Result<std::vector<float>> c = matmul.run(**device, binary);
    std::chrono::duration<double> wall = Clock::now() - wallStart;
    best = {
        std::min(best.wall, wall.count()),
        std::min(best.cpu, double(std::clock() - cpuStart) / CLOCKS_PER_SEC)};
    NN_TRY(c);
    NN_TRY(matmul.check(*c));
  }
  return best;
}

Status report(const kit::Matmul &matmul, const std::string &chip) {
  Result<std::string> binary = kit::compile("Matmul.gpu.cpp", chip);
  NN_TRY(binary);
  Result<Seconds> oneThread = measure(matmul, chip, *binary, 1);
  NN_TRY(oneThread);
  Result<Seconds> allThreads = measure(matmul, chip, *binary, 0);
  NN_TRY(allThreads);
  double billions = 1e-9 * matmul.m * matmul.n * matmul.k;
  std::printf("%-8s %9.2f %10.2f\n", chip.c_str(), billions / oneThread->cpu,
              billions / allThreads->wall);
  return {};
}

} // namespace

/// Usage: nn-emulator-bench [CHIP...]
int main(int argc, char **argv) {
  std::vector<std::string> chips(argv + 1, argv + argc);
  if (chips.empty())
    chips.assign(kit::kChips.begin(), kit::kChips.end());
  kit::Matmul matmul(1024, 1024, 1024);
  std::printf("G multiply-adds a second\nchip      one core %4u cores\n",
              std::thread::hardware_concurrency());
  for (const std::string &chip : chips)
    if (Status status = report(matmul, chip); !status) {
      std::fprintf(stderr, "error: %s\n", status.error().message.c_str());
      return 1;
    }
  return 0;
}

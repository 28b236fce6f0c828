//===- GpuTest.cpp - The HIP and CUDA devices, on test doubles ------------===//

#include "nn-mlir/Runtime/Gpu.h"

#include "ExamplePackage.h"
#include "FakeDriver.h"
#include "nn-mlir/Runtime/DeviceBuffer.h"
#include "nn-mlir/Runtime/Timing.h"

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <thread>
#include <unistd.h>

using namespace nnmlir;
using testing::ElementsAre;
using testing::HasSubstr;

namespace {

struct Vendor {
  const char *name, *variable;
  /// The double, or empty where the vendor's headers were not found.
  std::string library;
  /// What card 1 is and runs, and a target that neither card runs.
  const char *chip, *target, *absentTarget;
};
void PrintTo(const Vendor &vendor, std::ostream *os) { *os << vendor.name; }

const Vendor kCuda = {"Cuda",  "NN_CUDA_LIBRARY", NN_FAKE_CUDA,
                      "sm_90", "sm_90",           "sm_100"};
const Vendor kHip = {"Hip",       "NN_HIP_LIBRARY",
                     NN_FAKE_HIP, "gfx942:sramecc+:xnack-",
                     "gfx942",    "gfx942:xnack+"};

void hideDrivers() {
  setenv(kCuda.variable, "/no/libcuda.so", 1);
  setenv(kHip.variable, "/no/libamdhip64.so", 1);
}

class GpuTest : public testing::TestWithParam<Vendor> {
protected:
  void SetUp() override {
    if (GetParam().library.empty())
      GTEST_SKIP() << "the vendor's headers were not found";
    hideDrivers();
    setenv(GetParam().variable, GetParam().library.c_str(), 1);
    void *library = dlopen(GetParam().library.c_str(), RTLD_NOW);
    ASSERT_TRUE(library) << dlerror();
    driver =
        reinterpret_cast<decltype(&fakeDriver)>(dlsym(library, "fakeDriver"))();
    currentCard =
        reinterpret_cast<int (*)()>(dlsym(library, "fakeCurrentCard"));
    *driver = {.parameterBytes = {8, 4}};
  }

  Result<std::unique_ptr<Device>> open() { return openGpu(GetParam().target); }

  /// Only the second kernel, since HIP has no tensor maps.
  Package package() {
    Package result = examplePackage();
    result.target = GetParam().target;
    result.workspaceBytes = 0;
    result.launches.erase(result.launches.begin());
    result.launches[0].grid[2] = 4;
    result.launches[0].block = {5, 6, 7};
    result.launches[0].dynamicSharedBytes = 60000;
    return result;
  }

  /// Uses all that a device offers but tensor maps.
  Status useEverything() {
    Result<std::unique_ptr<Device>> opened = open();
    NN_TRY(opened);
    Device &device = **opened;
    Result<DeviceBuffer> memory = DeviceBuffer::allocate(device, 8192);
    NN_TRY(memory);
    DeviceAddress start = memory->address();
    std::array<std::byte, 2> written = {std::byte{1}, std::byte{2}};
    std::array<std::byte, 4> read = {};
    NN_TRY(device.fill(start, 8192, std::byte{9}));
    NN_TRY(device.write(start + 1, written));
    NN_TRY(device.copy(start + 100, start, 3));
    NN_TRY(device.read(read, start + 100));
    EXPECT_EQ(valueAt<uint32_t>(read), 0x09020109U);

    Result<Invoker> invoker = Invoker::create(device, package());
    NN_TRY(invoker);
    Result<double> time = timeCallMicroseconds(
        *invoker, exampleTensors(1, start, start + 5000), {});
    NN_TRY(time);
    EXPECT_EQ(*time, 1000.0 / 16);
    return device.synchronize(nullptr);
  }

  FakeDriver *driver = nullptr;
  int (*currentCard)() = nullptr;
};

TEST_P(GpuTest, FindsTheCardForATarget) {
  Result<std::unique_ptr<Device>> device = open();
  ASSERT_EQ(messageOf(device), "ok");
  const DeviceInfo &info = (*device)->info();
  EXPECT_EQ(info.name, "Card 1");
  EXPECT_EQ(info.chip, GetParam().chip);
  EXPECT_EQ(info.computeUnits, 100);
  EXPECT_EQ(info.l2CacheBytes, 4096);

  EXPECT_EQ((*openGpu())->info().name, "Card 0");
  EXPECT_THAT(messageOf(openGpu(GetParam().absentTarget)),
              HasSubstr(concat("device 1 is ", GetParam().chip, ")")));
  driver->cards = 0;
  EXPECT_THAT(messageOf(open()), HasSubstr("Init returned INVALID (1)"));
}

TEST_P(GpuTest, LaunchesOnItsOwnCardAndRestoresTheHostsChoice) {
  int before = currentCard(), stream = 0;
  Result<std::unique_ptr<Device>> device = open();
  Result<Invoker> invoker = Invoker::create(**device, package());
  ASSERT_EQ(messageOf(invoker), "ok");
  ASSERT_EQ(messageOf(invoker->invoke(exampleTensors(3), {}, &stream)), "ok");
  ASSERT_EQ(driver->launches.size(), 1U);
  const FakeDriver::Launch &launch = driver->launches[0];
  EXPECT_THAT(launch.shape, ElementsAre(1, 3, 4, 5, 6, 7, 60000));
  EXPECT_EQ(launch.stream, &stream);
  EXPECT_EQ(valueAt<uint64_t>(launch.arguments, 0), 0x2004U);
  EXPECT_EQ(valueAt<int32_t>(launch.arguments, 8), 3 << 20);
  EXPECT_EQ(driver->usedCard, 1);
  EXPECT_EQ(currentCard(), before);
}

TEST_P(GpuTest, NamesEveryCallThatFailsAndLeaksNothing) {
  ASSERT_EQ(messageOf(useEverything()), "ok");
  std::set<std::string> calls = driver->calls;
  EXPECT_GT(calls.size(), 25U);
  for (const std::string &call : calls) {
    // A destructor has nobody to tell.
    if (testing::Value(
            call, testing::ContainsRegex("Destroy|Free|Unload|Release|CtxPop")))
      continue;
    driver->failingCall = call;
    EXPECT_THAT(messageOf(useEverything()),
                HasSubstr(call + " returned INVALID (1)"));
    EXPECT_TRUE(driver->liveHandles.empty()) << call;
    EXPECT_FALSE(driver->capturing) << call;
  }
}

TEST_P(GpuTest, LoadsAndLaunchesFromManyThreads) {
  Result<std::unique_ptr<Device>> device = open();
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i)
    threads.emplace_back([&] {
      for (int j = 0; j < 20; ++j) {
        Result<Invoker> invoker = Invoker::create(**device, package());
        ASSERT_EQ(messageOf(invoker), "ok");
        EXPECT_EQ(messageOf(invoker->invoke(exampleTensors(3))), "ok");
      }
    });
  threads.clear();
  EXPECT_EQ(driver->launches.size(), 160U);
  EXPECT_TRUE(driver->liveHandles.empty());
}

TEST_P(GpuTest, SaysWhyABinaryIsBad) {
  // The text goes on past the view, as a binary within a file does.
  std::string_view binary("nonsense and more", 8);
  EXPECT_THAT(messageOf((*open())->load(binary)),
              HasSubstr(isNvidiaTarget(GetParam().target)
                            ? "ptxas fatal: syntax error"
                            : "not an HSA code object"));
}

INSTANTIATE_TEST_SUITE_P(, GpuTest, testing::Values(kCuda, kHip),
                         testing::PrintToStringParamName());

class TensorMapTest : public GpuTest {
protected:
  /// Returns the second word of the descriptor that the kernel receives.
  uint64_t launch(const TensorMapArgument &map, int64_t batch) {
    Package one = package();
    one.launches[0].arguments = {ScalarArgument{7}, map};
    driver->parameterBytes = {4, 128};
    Result<std::unique_ptr<Device>> device = open();
    message = messageOf(
        Invoker::create(**device, one)->invoke(exampleTensors(batch)));
    return message == "ok"
               ? valueAt<uint64_t>(driver->launches.back().arguments, 4 + 8)
               : 0;
  }

  TensorMapArgument im2col =
      std::get<TensorMapArgument>(examplePackage().launches[0].arguments[3]);
  std::string message;
};

TEST_P(TensorMapTest, EncodesIm2col) {
  launch(im2col, 3);
  EXPECT_EQ(message, "ok");
  EXPECT_EQ(driver->tensorMap,
            "f16 extents 64 7 5 3 strides 128 896 4480 steps 1 2 3 1 lower -1 "
            "-2 upper 0 -3 channels 64 pixels 128 swizzle 128");
}

TEST_P(TensorMapTest, EncodesTiledMapsOfEveryTypeAndSwizzle) {
  using enum ElementType;
  for (ElementType type : {F16, BF16, F32, I32, I8, F8E4M3FN}) {
    for (int32_t swizzle : {0, 32, 64, 128}) {
      launch({{0}, type, {64, 9}, {256}, {1, 2}, {8, 4}, {}, {}, swizzle}, 3);
      EXPECT_EQ(driver->tensorMap,
                concat(toString(type == F8E4M3FN ? I8 : type),
                       " extents 64 9 strides 256 steps 1 2 box 8 4 swizzle ",
                       swizzle));
    }
  }
}

TEST_P(TensorMapTest, ClearsTheWrongBitOfSmallTensorsOnOldDrivers) {
  // A sample takes 4480 bytes, so 30 of them pass 128 KiB.
  EXPECT_EQ(launch(im2col, 29), ~(uint64_t{1} << 21));
  EXPECT_EQ(launch(im2col, 30), UINT64_MAX);
  driver->version = 13020;
  EXPECT_EQ(launch(im2col, 29), UINT64_MAX);
}

TEST_P(TensorMapTest, ShowsAMapThatTheDriverRejects) {
  driver->failingCall = "cuTensorMapEncodeIm2col";
  launch(im2col, 3);
  EXPECT_THAT(message, HasSubstr("cuTensorMapEncodeIm2col returned INVALID (1) "
                                 "for f16, extents [64, 7, 5, 3]"));
}

INSTANTIATE_TEST_SUITE_P(, TensorMapTest, testing::Values(kCuda),
                         testing::PrintToStringParamName());

/// The installed HIP that the runtime would choose, or null.
void *loadRealHip() {
  unsetenv(kHip.variable);
  (void)openHipDevice();
  for (const char *name :
       {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"})
    if (void *library = dlopen(name, RTLD_NOW | RTLD_NOLOAD))
      return library;
  return nullptr;
}

TEST(RealHip, SaysThatThereIsNoGpu) {
  if (access("/dev/kfd", F_OK) == 0 || !loadRealHip())
    GTEST_SKIP() << "needs HIP, and no AMD GPU";
  Result<std::unique_ptr<Device>> device = openHipDevice();
  ASSERT_FALSE(device);
  EXPECT_EQ(device.error().kind, Error::Kind::Refused);
  EXPECT_THAT(device.error().message,
              testing::ContainsRegex("returned hipError(No|Invalid)Device"));
}

class RealHipTest : public GpuTest {};
INSTANTIATE_TEST_SUITE_P(, RealHipTest, testing::Values(kHip));

TEST_P(RealHipTest, HasEveryFunctionThatIsCalled) {
  ASSERT_EQ(messageOf(useEverything()), "ok");
  void *library = loadRealHip();
  if (!library)
    GTEST_SKIP() << "needs HIP";
  EXPECT_GT(driver->calls.size(), 20U);
  for (const std::string &name : driver->calls)
    EXPECT_TRUE(dlsym(library, name.c_str())) << name;
}

TEST(Gpu, SaysWhatIsMissing) {
  hideDrivers();
  EXPECT_THAT(messageOf(openGpu()),
              testing::AllOf(HasSubstr("HIP: cannot load /no/libamdhip64.so"),
                             HasSubstr("CUDA: cannot load /no/libcuda.so")));
  setenv(kCuda.variable, "libm.so.6", 1);
  EXPECT_THAT(messageOf(openGpu("sm_90")), HasSubstr("it lacks cuInit"));
}

TEST(Gpu, KnowsWhichCardsRunATarget) {
  EXPECT_TRUE(canRun("sm_90", "sm_80"));
  EXPECT_TRUE(canRun("sm_120", "sm_80"));
  EXPECT_FALSE(canRun("sm_75", "sm_80"));
  EXPECT_FALSE(canRun("sm_100", "sm_90"));
  EXPECT_FALSE(canRun("sm_90", "gfx942"));
  EXPECT_FALSE(canRun("gfx90a", "gfx90"));
  EXPECT_TRUE(canRun("gfx90a:sramecc+:xnack-", "gfx90a:xnack-:sramecc+"));
  EXPECT_FALSE(canRun("gfx90a:sramecc+:xnack-", "gfx90a:xnack-:sramecc-"));
  EXPECT_EQ(defaultTargetFor("sm_86"), "sm_86");
  EXPECT_EQ(defaultTargetFor("sm_90"), "sm_90");
  EXPECT_EQ(defaultTargetFor("sm_100"), "sm_89");
  EXPECT_EQ(defaultTargetFor("gfx90a:sramecc+:xnack-"), "gfx90a");
}

} // namespace

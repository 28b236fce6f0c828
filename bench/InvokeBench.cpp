//===- InvokeBench.cpp - What nnmlirInvoke adds to a bare launch ----------===//
//
// Usage: nn-invoke-bench PACKAGE...
//
// Needs a GPU, and no LLVM. For each package it times the host's side of
// nnmlirInvoke, and of the driver's launch call on the same kernels with their
// arguments packed beforehand. It also captures a call in a graph, and fails
// unless a replay gives the same bytes. Use small problems, so that the host is
// never kept waiting. Dynamic extents are all 8.
//
//===----------------------------------------------------------------------===//

#include "DriverDevice.h"
#include "Handles.h"
#include "nn-mlir/Runtime/DeviceBuffer.h"
#include "nn-mlir/Runtime/Gpu.h"
#include "nn-mlir/Runtime/Invoker.h"

#include <chrono>
#include <cstdio>
#include <deque>
#include <random>

using namespace nnmlir;

static constexpr int64_t kDynamicExtent = 8;
/// A round is too short to fill the driver's queue.
static constexpr int kRounds = 101, kCallsPerRound = 100;
static constexpr int kCaptureModeGlobal = 0;

static Status check(NnmlirStatus status) {
  return status == NNMLIR_SUCCESS ? Status() : failedWith(nnmlirLastError());
}

namespace {

/// One launch, ready for the driver.
struct Packed {
  LaunchShape shape;
  alignas(TensorMap::kAlignmentBytes) std::array<std::byte, 4096> bytes;
  size_t byteCount = 0;
  /// CUDA's pointer per argument, or HIP's description of the whole buffer.
  std::vector<void *> pointers;
  std::string name;
  DriverHandle function = nullptr;
};

/// Stands between an invoker and a GPU, and keeps the launches.
class Recorder final : public Device, Module, Kernel {
public:
  Recorder(Device &gpu, std::deque<Packed> &launches, std::string name = {})
      : gpu(gpu), launches(launches), name(std::move(name)) {}

private:
  const DeviceInfo &info() const override { return gpu.info(); }
  Result<DeviceAddress> allocate(uint64_t) override { return unused(); }
  Status release(DeviceAddress) override { return unused(); }
  Status write(DeviceAddress, std::span<const std::byte>) override {
    return unused();
  }
  Status read(std::span<std::byte>, DeviceAddress) override { return unused(); }
  Status fill(DeviceAddress, uint64_t, std::byte) override { return unused(); }
  Status synchronize(Stream) override { return unused(); }
  static Error unused() { return failedWith("a recorder only launches"); }

  Status encodeTensorMap(const TensorMap &map,
                         std::span<std::byte, TensorMap::kBytes> to) override {
    return gpu.encodeTensorMap(map, to);
  }
  Result<std::unique_ptr<Module>> load(std::string_view) override {
    return std::unique_ptr<Module>(
        static_cast<Module *>(new Recorder(gpu, launches)));
  }
  Result<std::unique_ptr<Kernel>> getKernel(const std::string &symbol,
                                            uint32_t) override {
    return std::unique_ptr<Kernel>(
        static_cast<Kernel *>(new Recorder(gpu, launches, symbol)));
  }
  void setArgumentOffsets(std::span<const uint32_t> values) override {
    offsets.assign(values.begin(), values.end());
  }
  Status launch(const LaunchShape &shape, std::span<const std::byte> arguments,
                Stream) override {
    Packed &packed = launches.emplace_back(
        Packed{.shape = shape, .byteCount = arguments.size(), .name = name});
    std::ranges::copy(arguments, packed.bytes.begin());
    auto key = [](uintptr_t value) { return reinterpret_cast<void *>(value); };
    if (isNvidiaTarget(gpu.info().chip))
      for (uint32_t offset : offsets)
        packed.pointers.push_back(&packed.bytes[offset]);
    else
      packed.pointers = {key(1), packed.bytes.data(), key(2), &packed.byteCount,
                         key(3)};
    return {};
  }

  Device &gpu;
  std::deque<Packed> &launches;
  std::string name;
  std::vector<uint32_t> offsets;
};

/// A host that calls the driver itself, on card 0. What it makes there lasts
/// until the program ends.
class Host {
public:
  explicit Host(DriverLibrary library) : library(library) {}

  Status start(const std::string &binary, std::deque<Packed> &launches) {
    constexpr int kMaxDynamicSharedBytes = 8, kNonBlocking = 1;
    DriverHandle context = nullptr, module = nullptr;
    if (nvidia) {
      NN_TRY(retainContext(&context, 0));
      NN_TRY(pushContext(context));
    }
    NN_TRY(streamCreate(&stream, kNonBlocking));
    NN_TRY(moduleLoad(&module, binary.c_str()));
    for (Packed &each : launches) {
      NN_TRY(getFunction(&each.function, module, each.name.c_str()));
      if (nvidia)
        NN_TRY(setAttribute(each.function, kMaxDynamicSharedBytes,
                            static_cast<int>(each.shape.dynamicSharedBytes)));
    }
    return {};
  }

  Status launch(std::deque<Packed> &launches) const {
    for (Packed &each : launches) {
      const auto &[grid, block, sharedBytes] = each.shape;
      void **pointers = each.pointers.data();
      NN_TRY(launchKernel(each.function, grid[0], grid[1], grid[2], block[0],
                          block[1], block[2], sharedBytes, stream,
                          nvidia ? pointers : nullptr,
                          nvidia ? nullptr : pointers));
    }
    return {};
  }

  /// In the strictest mode, where an allocation or a wait spoils the capture.
  Result<DriverHandle> capture(const std::function<Status()> &enqueue) const {
    DriverHandle graph = nullptr, executable = nullptr;
    NN_TRY(beginCapture(stream, kCaptureModeGlobal));
    NN_TRY(enqueue());
    NN_TRY(endCapture(stream, &graph));
    NN_TRY(instantiate(&executable, graph, 0));
    return executable;
  }
  Status replay(DriverHandle graph) const { return graphLaunch(graph, stream); }

  Stream stream = nullptr;

private:
  DriverLibrary library;
  bool nvidia = library.vendor() == DriverVendor::Nvidia;

  DriverFunction<DriverHandle *, int> retainContext{library,
                                                    "cuDevicePrimaryCtxRetain"};
  DriverFunction<DriverHandle> pushContext{library, "cuCtxPushCurrent_v2"};
  DriverFunction<DriverHandle, int, int> setAttribute{library,
                                                      "cuFuncSetAttribute"};
  DriverFunction<Stream *, unsigned> streamCreate{library, "cuStreamCreate",
                                                  "hipStreamCreateWithFlags"};
  DriverFunction<DriverHandle *, const void *> moduleLoad{
      library, "cuModuleLoadData", "hipModuleLoadData"};
  DriverFunction<DriverHandle *, DriverHandle, const char *> getFunction{
      library, "cuModuleGetFunction", "hipModuleGetFunction"};
  DriverFunction<DriverHandle, unsigned, unsigned, unsigned, unsigned, unsigned,
                 unsigned, unsigned, Stream, void **, void **>
      launchKernel{library, "cuLaunchKernel", "hipModuleLaunchKernel"};
  DriverFunction<Stream, int> beginCapture{library, "cuStreamBeginCapture_v2",
                                           "hipStreamBeginCapture"};
  DriverFunction<Stream, DriverHandle *> endCapture{
      library, "cuStreamEndCapture", "hipStreamEndCapture"};
  DriverFunction<DriverHandle *, DriverHandle, unsigned long long> instantiate{
      library, "cuGraphInstantiateWithFlags", "hipGraphInstantiateWithFlags"};
  DriverFunction<DriverHandle, Stream> graphLaunch{library, "cuGraphLaunch",
                                                   "hipGraphLaunch"};
};

/// The tensors and workspace of one call, with random operands.
class Operands {
public:
  Operands(Device &gpu, const Package &package) : gpu(gpu), package(package) {}

  Status allocate() {
    for (const TensorSpec &spec : package.tensors) {
      tensors.push_back({.type = spec.type, .shape = spec.shape});
      std::ranges::replace(tensors.back().shape, kDynamic, kDynamicExtent);
    }
    std::mt19937 random;
    for (size_t i = 0; i < tensors.size(); ++i) {
      MemRef &tensor = tensors[i];
      std::vector<MemRefView> views(tensors.begin(), tensors.end());
      int64_t elements = 1;
      for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
        tensor.strides.push_back(
            package.tensors[i].strides[axis].evaluate({views}).value_or(0));
        elements += (tensor.shape[axis] - 1) * tensor.strides[axis];
      }
      // Without its top two bits, a byte leaves any type finite and below 2.
      std::vector<std::byte> bytes(elements * byteWidth(tensor.type));
      std::ranges::generate(bytes, [&] { return std::byte(random() % 64); });
      Result<DeviceBuffer> buffer = DeviceBuffer::allocate(gpu, bytes.size());
      NN_TRY(buffer);
      tensor.address = buffer->address();
      NN_TRY(gpu.write(tensor.address, bytes));
      buffers.push_back(std::move(*buffer));
      memrefs.push_back({reinterpret_cast<void *>(tensor.address),
                         capi::toApiType(tensor.type),
                         static_cast<int32_t>(tensor.shape.size()),
                         tensor.shape.data(), tensor.strides.data()});
    }
    Result<CallPlan> plan = planCall(package, tensors, gpu.info().computeUnits);
    NN_TRY(plan);
    auto scratch = DeviceBuffer::allocate(gpu, plan->workspaceBytes);
    NN_TRY(scratch);
    workspace = std::move(*scratch);
    return {};
  }

  /// The bytes that `enqueue` leaves in results that were all ones.
  Result<std::vector<std::byte>>
  resultsOf(const std::function<Status()> &enqueue, Stream stream) {
    std::vector<std::byte> bytes;
    for (size_t i = 0; i < buffers.size(); ++i)
      if (package.tensors[i].written)
        NN_TRY(gpu.fill(buffers[i].address(), buffers[i].bytes(),
                        std::byte{0xff}));
    NN_TRY(enqueue());
    NN_TRY(gpu.synchronize(stream));
    for (size_t i = 0; i < buffers.size(); ++i) {
      size_t count = package.tensors[i].written ? buffers[i].bytes() : 0;
      bytes.resize(bytes.size() + count);
      NN_TRY(gpu.read(std::span(bytes).last(count), buffers[i].address()));
    }
    return bytes;
  }

  std::vector<MemRef> tensors;
  std::vector<NnmlirMemRef> memrefs;
  DeviceBuffer workspace;

private:
  Device &gpu;
  const Package &package;
  std::vector<DeviceBuffer> buffers;
};

} // namespace

/// The median microseconds per call of each of `ways`, which take turns.
static Result<std::vector<double>>
timeOnHost(std::span<const std::function<Status()>> ways, Device &gpu,
           Stream stream) {
  using Clock = std::chrono::steady_clock;
  std::vector<std::vector<double>> rounds(ways.size());
  for (int round = 0; round < kRounds; ++round) {
    for (size_t way = 0; way < ways.size(); ++way) {
      Clock::time_point start = Clock::now();
      for (int call = 0; call < kCallsPerRound; ++call)
        NN_TRY(ways[way]());
      std::chrono::duration<double, std::micro> took = Clock::now() - start;
      rounds[way].push_back(took.count() / kCallsPerRound);
      NN_TRY(gpu.synchronize(stream));
    }
  }
  std::vector<double> medians;
  for (std::vector<double> &times : rounds) {
    std::ranges::sort(times);
    medians.push_back(times[times.size() / 2]);
  }
  return medians;
}

static Status measure(const char *path, NnmlirDevice *device,
                      const NnmlirPackage *package,
                      const NnmlirInvoker *invoker) {
  Device &gpu = *device->shared;
  Operands operands(gpu, package->contents);
  NN_TRY(operands.allocate());
  Workspace workspace = {operands.workspace.address(),
                         operands.workspace.bytes()};

  std::deque<Packed> launches;
  Recorder recorder(gpu, launches);
  Result<Invoker> recording = Invoker::create(recorder, package->contents);
  NN_TRY(recording);
  NN_TRY(recording->invoke(operands.tensors, workspace));
  Host host(static_cast<DriverDevice &>(gpu).driver());
  NN_TRY(host.start(package->contents.binary, launches));

  NnmlirCall call = {sizeof(call),
                     operands.memrefs.data(),
                     operands.memrefs.size(),
                     reinterpret_cast<void *>(workspace.address),
                     workspace.bytes,
                     host.stream};
  const std::function<Status()> ways[] = {
      [&] { return host.launch(launches); },
      [&] { return check(nnmlirInvoke(invoker, &call)); }};
  // Captured first, since a first call must be as fit for it as any other.
  Result<DriverHandle> graph = host.capture(ways[1]);
  NN_TRY(graph);
  auto times = timeOnHost(ways, gpu, host.stream);
  NN_TRY(times);
  std::printf("%s on %s, %zu kernels: bare %.2f us, invoke %.2f us, "
              "overhead %.2f us\n",
              path, gpu.info().name.c_str(), launches.size(), (*times)[0],
              (*times)[1], (*times)[1] - (*times)[0]);

  auto bare = operands.resultsOf(ways[0], host.stream);
  auto invoked = operands.resultsOf(ways[1], host.stream);
  auto replayed =
      operands.resultsOf([&] { return host.replay(*graph); }, host.stream);
  for (const auto *results : {&bare, &invoked, &replayed})
    NN_TRY(*results);
  if (std::ranges::count(*bare, std::byte{0xff}) == std::ssize(*bare))
    return failedWith("the bare launch wrote nothing");
  if (*invoked != *bare || *replayed != *bare)
    return failedWith(*invoked != *bare ? "the call" : "the graph's replay",
                      " and the bare launch give different results");
  std::printf("  a captured call replays to the same %zu bytes\n",
              bare->size());
  return {};
}

static Status run(const char *path) {
  NnmlirPackage *package = nullptr;
  NnmlirDevice *device = nullptr;
  NnmlirInvoker *invoker = nullptr;
  Status status = [&]() -> Status {
    NN_TRY(check(nnmlirLoadPackage(path, &package)));
    NN_TRY(check(isNvidiaTarget(package->contents.target)
                     ? nnmlirOpenCudaDevice(0, &device)
                     : nnmlirOpenHipDevice(0, &device)));
    NN_TRY(check(nnmlirCreateInvoker(device, package, &invoker)));
    return measure(path, device, package, invoker);
  }();
  nnmlirDestroyInvoker(invoker);
  nnmlirDestroyDevice(device);
  nnmlirDestroyPackage(package);
  return status;
}

int main(int argc, char **argv) {
  if (argc < 2 || argv[1][0] == '-') {
    std::fputs("usage: nn-invoke-bench PACKAGE...\n", stderr);
    return 2;
  }
  int exitStatus = 0;
  for (const char *path : std::span(argv + 1, argc - 1)) {
    if (Status status = run(path); !status) {
      std::fprintf(stderr, "%s: %s\n", path, status.error().message.c_str());
      exitStatus = 1;
    }
  }
  return exitStatus;
}

//===- MiirInvokerTest.cpp - The runtime's host for Miir kernels ----------===//

#include "nn-mlir/Runtime/MiirInvoker.h"
#include "../Problem/TestProblems.h"
#include "Host.h"

using namespace nnmlir;
using namespace nnmlir::host;
using testing::ElementsAre;
using testing::HasSubstr;

static MiirProgram programOf(const Conv &conv, int version) {
  auto describe = [&](int tensor) {
    MiirTensor result = {.layout = conv.layouts[tensor]};
    for (int axis = 0; axis < 4; ++axis) {
      result.lengths[axis] = conv.sizes(tensor)["NCHW"[axis]];
      result.strides[axis] = conv.strides(tensor)["NCHW"[axis]];
    }
    result.lengths[tensor == 0 ? 0 : 1] *= conv.g;
    return result;
  };
  const Library &miir = Library::get(version);
  Library::Handle handle = miir.open(conv.options());
  MiirProgram program = {
      version,     describe(0),
      describe(1), describe(2),
      conv.g,      static_cast<uint64_t>(miir.workspaceSize(handle.get()))};
  for (int id = 0; id < miir.kernelCount(handle.get()); ++id) {
    auto [global, local] = miir.launchSize(conv.options(id));
    program.kernels.push_back(
        {conv.kernelName(id), miir.binary(conv.options(id)), global, local});
  }
  return program;
}

TEST(MiirMemRef, FollowsTheLayoutWithTheGroupsInserted) {
  MiirMemRef image =
      valueOf(makeMiirMemRef({{2, 6, 5, 7}, {210, 1, 42, 6}, "NHWGC"}, 2, 'C'));
  EXPECT_THAT(image.sizes, ElementsAre(2, 5, 7, 2, 3));
  EXPECT_THAT(image.strides, ElementsAre(210, 42, 6, 3, 1));
  MiirMemRef filter =
      valueOf(makeMiirMemRef({{8, 3, 1, 7}, {21, 7, 99, 1}, "GNCHW"}, 2, 'N'));
  EXPECT_THAT(filter.sizes, ElementsAre(2, 4, 3, 1, 7));
  EXPECT_THAT(filter.strides, ElementsAre(84, 21, 7, 7, 1));
}

TEST(MiirMemRef, RefusesWhatAStringCannotDescribe) {
  const std::pair<MiirTensor, const char *> cases[] = {
      {{{2, 6, 5, 7}, {210, 35, 7, 1}, "NCHW"}, "an order of NGCHW"},
      {{{2, 5, 5, 7}, {175, 35, 7, 1}, "NGCHW"}, "multiple of groups (2)"},
      {{{2, 6, 5, 7}, {240, 40, 8, 1}, "NGCHW"}, "axis H has the stride 8"},
      {{{2, 6, 5, 7}, {210, 35, 7, 1}, "NHWGC"}, "packed as NHWGC"},
      {{{2, 2, 1, 1 << 30}, {1L << 31, 1 << 30, 1, 1}, "NGCHW"}, "2^31 - 1"},
      {{{0, 6, 5, 7}, {210, 35, 7, 1}, "NGCHW"}, "from 1"},
  };
  for (const auto &[tensor, message] : cases)
    EXPECT_THAT(errorOf(makeMiirMemRef(tensor, 2, 'C')), HasSubstr(message));
}

TEST(MiirInvoker, RunsEachDirectionInBothAbis) {
  for (int version : {5, 6})
    for (Operation operation : {Forward, BackwardData, BackwardWeight}) {
      Conv conv = {.operation = operation,
                   .n = 8,
                   .g = 2,
                   .h = 20,
                   .w = 20,
                   .stride = 2};
      MiirProgram program = programOf(conv, version);
      EXPECT_EQ(program.kernels.size(),
                version == 6 && operation == BackwardWeight ? 2U : 1U);
      Buffers buffers(conv, static_cast<int64_t>(program.workspaceBytes));
      MiirInvoker invoker =
          valueOf(MiirInvoker::create(*buffers.device, program));
      auto [w, x, y, scratch] = buffers.addresses;
      std::array calls = {
          MiirCall::forward(x, w, y), MiirCall::backwardData(y, w, x),
          MiirCall::backwardWeight(y, x, w, {scratch, program.workspaceBytes})};
      EXPECT_EQ(errorOf(invoker.invoke(calls[operation])), "");
      buffers.check();
    }
}

namespace {
/// The emulator, with a clock on which each replay is quicker than the last.
struct ClockedDevice : Device {
  explicit ClockedDevice(Device &inner) : inner(inner) {}
  const DeviceInfo &info() const override { return inner.info(); }
  Result<DeviceAddress> allocate(uint64_t) override {
    return refused("allocates");
  }
  Status release(DeviceAddress) override { return refused("releases"); }
  Status write(DeviceAddress, std::span<const std::byte>) override {
    return refused("writes");
  }
  Status read(std::span<std::byte>, DeviceAddress) override {
    return refused("reads");
  }
  Status fill(DeviceAddress, uint64_t, std::byte) override {
    return refused("clears");
  }
  Status synchronize(Stream) override { return refused("synchronises"); }
  Result<std::unique_ptr<Module>> load(std::string_view binary) override {
    return inner.load(binary);
  }
  Result<std::vector<double>>
  timeGraph(const std::function<Status(Stream)> &enqueue,
            int replays) override {
    NN_TRY(enqueue(nullptr));
    std::vector<double> times;
    while (replays > 0)
      times.push_back(10.0 * replays--);
    return times;
  }
  Device &inner;
};
} // namespace

TEST(MiirInvoker, TimesAllKernelsTogetherAndChecksItsArguments) {
  Conv conv = {.operation = BackwardWeight, .n = 8, .h = 20, .w = 20};
  MiirProgram program = programOf(conv, 6);
  Buffers buffers(conv, static_cast<int64_t>(program.workspaceBytes));
  ClockedDevice device(*buffers.device);
  MiirInvoker invoker = valueOf(MiirInvoker::create(device, program));
  auto [w, x, y, scratch] = buffers.addresses;
  Workspace workspace = {scratch, program.workspaceBytes};
  EXPECT_EQ(valueOf(invoker.timeMicroseconds({w, x, y, workspace})), 30);
  buffers.check();

  EXPECT_THAT(errorOf(invoker.invoke({w, x, y})), HasSubstr("a workspace of"));
  EXPECT_THAT(errorOf(invoker.invoke({w, x + 2, y, workspace})),
              HasSubstr("address of the input"));
  EXPECT_THAT(errorOf(invoker.invoke({0, x, y, workspace})),
              HasSubstr("address of the filter"));
  ++program.kernels[0].globalSize;
  EXPECT_THAT(errorOf(MiirInvoker::create(device, program)),
              HasSubstr("multiple of the local size"));
  program.version = 4;
  EXPECT_THAT(errorOf(MiirInvoker::create(device, program)),
              HasSubstr("version 5 or 6"));
}

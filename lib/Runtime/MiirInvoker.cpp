//===- MiirInvoker.cpp - Runs the kernels of a Miir library ---------------===//

#include "nn-mlir/Runtime/MiirInvoker.h"

#include <algorithm>
#include <utility>

using namespace nnmlir;

static_assert(sizeof(MiirMemRef) == 64);

/// The order of a MiirTensor's axes, and then the groups.
static constexpr std::string_view kLetters = "NCHWG";
static constexpr int kWarmUpReplays = 1, kTimedReplays = 5;

Result<MiirMemRef> nnmlir::makeMiirMemRef(const MiirTensor &tensor,
                                          int64_t groups, char groupedLetter) {
  if (!std::ranges::is_permutation(tensor.layout, kLetters))
    return refused("expected the layout ('", tensor.layout,
                   "') to be an order of NGCHW");
  size_t grouped = groupedLetter == 'N' ? 0 : 1;
  if (groups < 1 || tensor.lengths[grouped] % groups != 0)
    return refused("expected the channels (", tensor.lengths[grouped],
                   ") to be a multiple of groups (", groups, ")");

  MiirMemRef memref;
  int64_t packed = 1;
  for (size_t i = tensor.layout.size(); i-- > 0;) {
    char letter = tensor.layout[i];
    size_t axis = letter == 'G' ? grouped : kLetters.find(letter);
    int64_t size = tensor.lengths[axis] / (axis == grouped ? groups : 1);
    // A group steps over all its channels.
    int64_t step = letter == 'G' ? std::exchange(size, groups) : 1;
    if (size < 1 || step < 1 || std::max(size, packed) > INT32_MAX)
      return refused("expected the sizes and strides of a memref to be from 1 "
                     "to 2^31 - 1");
    if (size > 1 &&
        (packed % step != 0 || tensor.strides[axis] != packed / step))
      return refused("expected a tensor that is packed as ", tensor.layout,
                     ", but its axis ", kLetters[axis], " has the stride ",
                     tensor.strides[axis]);
    memref.sizes[i] = static_cast<int32_t>(size);
    memref.strides[i] = static_cast<int32_t>(packed);
    packed *= size;
  }
  return memref;
}

static Result<LaunchShape> shapeOf(const MiirKernel &kernel) {
  if (kernel.localSize == 0 || kernel.globalSize == 0 ||
      kernel.globalSize > UINT32_MAX ||
      kernel.globalSize % kernel.localSize != 0)
    return refused("expected the global size (", kernel.globalSize,
                   ") to be a positive multiple of the local size (",
                   kernel.localSize, "), and below 2^32");
  return LaunchShape{
      {static_cast<uint32_t>(kernel.globalSize / kernel.localSize), 1, 1},
      {static_cast<uint32_t>(kernel.localSize), 1, 1}};
}

Result<MiirInvoker> MiirInvoker::create(Device &device,
                                        const MiirProgram &program) {
  if (program.version != 5 && program.version != 6)
    return refused("expected the Miir version 5 or 6, but got ",
                   program.version);
  if (program.kernels.empty())
    return refused("expected at least one kernel");
  MiirInvoker invoker(device);
  invoker.workspaceBytes = program.workspaceBytes;
  // The workspace repeats the filter's sizes.
  for (const MiirTensor *tensor :
       {&program.filter, &program.input, &program.output, &program.filter}) {
    Result<MiirMemRef> memref = makeMiirMemRef(
        *tensor, program.groups, tensor == &program.filter ? 'N' : 'C');
    NN_TRY(memref);
    if (program.version == 5)
      invoker.memrefs.push_back(*memref);
  }
  for (const MiirKernel &given : program.kernels) {
    Result<LaunchShape> shape = shapeOf(given);
    NN_TRY(shape);
    Result<std::unique_ptr<Module>> module = device.load(given.binary);
    NN_TRY(module);
    Result<std::unique_ptr<Kernel>> kernel =
        (*module)->getKernel(given.name, 0);
    NN_TRY(kernel);
    invoker.kernels.push_back({std::move(*module), std::move(*kernel), *shape});
  }
  return invoker;
}

Status MiirInvoker::invoke(const MiirCall &call, Stream stream) const {
  if (call.workspace.bytes < workspaceBytes)
    return refused("expected a workspace of ", workspaceBytes,
                   " bytes, but got ", call.workspace.bytes);
  static constexpr std::array<std::string_view, 4> kNames = {
      "filter", "input", "output", "workspace"};
  std::array addresses = {call.filter, call.input, call.output,
                          call.workspace.address};
  size_t count = workspaceBytes > 0 ? 4 : 3;
  std::array<MiirMemRef, 4> filled;
  for (size_t i = 0; i < count; ++i) {
    if (addresses[i] == 0 || addresses[i] % kAlignmentBytes != 0)
      return refused("expected the address of the ", kNames[i],
                     " to be a multiple of ", kAlignmentBytes,
                     ", and not null");
    if (!memrefs.empty()) {
      filled[i] = memrefs[i];
      filled[i].basePtr = filled[i].data = addresses[i];
    }
  }
  std::span<const std::byte> arguments =
      memrefs.empty() ? std::as_bytes(std::span(addresses).first(count))
                      : std::as_bytes(std::span(filled).first(count));
  for (const Loaded &loaded : kernels)
    NN_TRY(loaded.kernel->launch(loaded.shape, arguments, stream));
  return {};
}

Result<double> MiirInvoker::timeMicroseconds(const MiirCall &call) const {
  Result<std::vector<double>> replays =
      device->timeGraph([&](Stream stream) { return invoke(call, stream); },
                        kWarmUpReplays + kTimedReplays);
  NN_TRY(replays);
  std::span<double> timed = std::span(*replays).subspan(kWarmUpReplays);
  std::ranges::sort(timed);
  return timed[timed.size() / 2];
}

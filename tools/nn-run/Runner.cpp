//===- Runner.cpp - Runs a case's kernels and judges them -----------------===//

#include "Runner.h"

#include "nn-mlir/Reference/Elements.h"
#include "nn-mlir/Runtime/Timing.h"
#include "nn-mlir/Schedule/Schedule.h"

#include <algorithm>
#include <chrono>
#include <cstring>

using namespace nnmlir;

/// bench/torch_peer.py times the peer's whole call with the same counts.
static constexpr int kWarmUpCalls = 3, kTimedCalls = 11;

Result<Runner> Runner::create(std::shared_ptr<const Case> subject,
                              Machine machine, const Options &options,
                              std::span<const std::byte> table) {
  Runner runner(std::move(subject), machine, options);
  const std::vector<TensorOperand> &tensors = runner.subject().tensors();
  runner.buffers.resize(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (runner.ownerOf(i) != i)
      continue;
    const TensorOperand &tensor = tensors[i];
    int64_t width = byteWidth(tensor.type);
    // A check gives no more alignment than the problem promises; a timing or a
    // profile gives what allocators do.
    int64_t skewBytes = options.bench || options.profile
                            ? 0
                            : tensor.layout.alignmentBytes % 256;
    auto buffer = GuardedBuffer::create(
        machine, tensor.name, skewBytes + tensor.layout.offset * width,
        tensor.spanElements() * width, poisonByte(tensor.type));
    NN_TRY(buffer);
    runner.buffers[i] = std::move(*buffer);
    if (runner.subject().reference().input(i))
      NN_TRY(runner.upload(i));
    else if (!tensor.written)
      NN_TRY(machine.device->write(runner.buffers[i].address(), table));
  }
  for (size_t i = 0; i < tensors.size(); ++i)
    runner.memrefs[i].address = runner.buffers[runner.ownerOf(i)].address();
  return runner;
}

size_t Runner::ownerOf(size_t tensor) const {
  return tensor == 1 && subject().launched().call.inPlace ? 0 : tensor;
}

Status Runner::upload(size_t tensor) const {
  return buffers[tensor].upload(*subject().reference().input(tensor),
                                byteWidth(memrefs[tensor].type));
}

Workspace Runner::workspaceView() const {
  if (workspace.bytes() == 0)
    return {};
  return {workspace.address(), static_cast<uint64_t>(workspace.bytes())};
}

Status Runner::launch(const Invoker &invoker) {
  Result<uint64_t> bytes = invoker.workspaceBytes(memrefs);
  NN_TRY(bytes);
  workspace = {};
  if (*bytes != 0) {
    auto fresh = GuardedBuffer::create(machine, "the workspace", 0,
                                       static_cast<int64_t>(*bytes),
                                       poisonByte(ElementType::F32));
    NN_TRY(fresh);
    workspace = std::move(*fresh);
  }
  // Zeros stand in for what the workgroups that are left out would write.
  NN_TRY(options->workgroups != 0 && !options->singleKernel && *bytes != 0
             ? machine.device->fill(workspace.address(), *bytes, std::byte{0})
             : workspace.poisonBody());
  // An earlier schedule has overwritten an input that is used in place.
  for (size_t i = 0; i < buffers.size(); ++i)
    if (subject().tensors()[i].written)
      NN_TRY(ownerOf(i) == i ? buffers[i].poisonBody() : upload(ownerOf(i)));
  return invoker.invoke(memrefs, scalars, workspaceView(), nullptr);
}

/// Adds up the verdicts on all the results.
Status Runner::verify(const std::string &schedule, Outcome &outcome) const {
  Result<Schedule> parsed = parseSchedule(schedule);
  CheckOptions check = {
      .arithmetic = {.truncates = !machine.emulator,
                     .flushesSubnormals =
                         subject().target().find("gfx90a") != std::string::npos,
                     .partialSums = parsed ? parsed->splits : 1},
      .coverage = outcome.workgroupsRun == 0 ? Checker::Coverage::Whole
                                             : Checker::Coverage::Written};
  Verdict all;
  for (size_t i = 0; i < buffers.size(); ++i) {
    const TensorOperand &tensor = subject().tensors()[i];
    if (!tensor.written)
      continue;
    std::unique_ptr<Checker> checker = subject().reference().checker(i, check);
    NN_TRY(buffers[ownerOf(i)].download(
        [&](int64_t offset, std::span<const std::byte> bytes) {
          checker->check(offset / byteWidth(tensor.type), bytes);
        }));
    Verdict verdict = checker->finish();
    all.compared += verdict.compared;
    all.maxError = std::max(all.maxError, verdict.maxError);
    if (all.mismatch.empty())
      all.mismatch = verdict.mismatch;
    outcome.resultElements += tensor.elementCount();
  }
  outcome.verdict = all;
  return {};
}

Result<std::vector<std::byte>> Runner::read(size_t tensor) const {
  const TensorOperand &result = subject().tensors()[tensor];
  int64_t width = byteWidth(result.type);
  std::vector<std::byte> array(result.elementCount() * width,
                               poisonByte(result.type));
  Placement placement = subject().reference().arrayPlacement(tensor);
  NN_TRY(buffers[ownerOf(tensor)].download(
      [&](int64_t offset, std::span<const std::byte> bytes) {
        int64_t begin = offset / width;
        placement.forEachRun(
            begin, begin + std::ssize(bytes) / width, [&](const Run &run) {
              for (int64_t i = 0; i < run.count; ++i)
                std::memcpy(
                    &array[(run.index + i * run.indexStep) * width],
                    &bytes[(run.offset - begin + i * run.offsetStep) * width],
                    width);
            });
      }));
  return array;
}

Status Runner::checkGuards() const {
  std::vector<bool> written(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i)
    if (subject().tensors()[i].written)
      written[ownerOf(i)] = true;
  for (size_t i = 0; i < buffers.size(); ++i)
    if (ownerOf(i) == i)
      NN_TRY(buffers[i].checkGuards(/*readOnly=*/!written[i]));
  if (workspace.bytes() != 0)
    NN_TRY(workspace.checkGuards(/*readOnly=*/false));
  return {};
}

Status Runner::finish(const Invoker &invoker, Outcome &outcome) const {
  if (options->verify)
    NN_TRY(verify(invoker.package().schedule, outcome));
  NN_TRY(checkGuards());
  for (size_t i = 0; i < buffers.size(); ++i) {
    const std::string *path = subject().outputFile(subject().tensors()[i]);
    if (!path)
      continue;
    Result<std::vector<std::byte>> array = read(i);
    NN_TRY(array);
    NN_TRY(writeFile(*path,
                     printNpy(memrefs[i].type,
                              subject().reference().arrayShape(i), *array)));
  }
  return {};
}

/// The median microseconds, on the host's clock, of a call and the wait for it.
Result<double> Runner::timeWholeCall(const Invoker &invoker) const {
  std::array<double, kWarmUpCalls + kTimedCalls> times = {};
  for (double &time : times) {
    auto start = std::chrono::steady_clock::now();
    NN_TRY(invoker.invoke(memrefs, scalars, workspaceView(), nullptr));
    NN_TRY(machine.device->synchronize(nullptr));
    time = std::chrono::duration<double, std::micro>(
               std::chrono::steady_clock::now() - start)
               .count();
  }
  std::span<double> timed = std::span(times).subspan(kWarmUpCalls);
  std::ranges::sort(timed);
  return timed[timed.size() / 2];
}

/// 0 for the ops that multiply no matrices.
static double multiplyAddsOf(const Problem &problem) {
  if (const auto *conv = std::get_if<ConvProblem>(&problem))
    return conv->multiplyAdds();
  if (const auto *gru = std::get_if<GrnnProblem>(&problem))
    return 3 * static_cast<double>(gru->rows) *
           static_cast<double>(gru->hidden * (gru->input + gru->hidden));
  return 0;
}

Status Runner::time(const Invoker &invoker, Outcome &outcome) const {
  Result<double> onDevice =
      timeCallMicroseconds(invoker, memrefs, scalars, workspaceView());
  NN_TRY(onDevice);
  Result<double> whole = timeWholeCall(invoker);
  NN_TRY(whole);
  Timing timing = {.microseconds = *onDevice,
                   .callMicroseconds = *whole,
                   .multiplyAdds =
                       multiplyAddsOf(subject().launched().problem)};
  for (const TensorOperand &tensor : subject().tensors())
    timing.tensorBytes += tensor.elementCount() * byteWidth(tensor.type);
  outcome.timing = timing;
  return {};
}

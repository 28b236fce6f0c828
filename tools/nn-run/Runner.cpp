//===- Runner.cpp - Runs a case's kernels and judges them -----------------===//

#include "Runner.h"

#include "Files.h"
#include "nn-mlir/Reference/Elements.h"
#include "nn-mlir/Runtime/Timing.h"
#include "nn-mlir/Schedule/Schedule.h"

#include <cstring>

using namespace nnmlir;

Result<Runner> Runner::create(std::shared_ptr<const Case> subject,
                              Machine machine, const Options &options) {
  Runner runner(std::move(subject), machine, options);
  const ConvReference &reference = runner.subject().reference();
  const ConvProblem &problem = reference.problem();
  for (TensorRole role : kTensorRoles) {
    const ConvTensor &tensor = problem.tensor(role);
    int64_t width = byteWidth(tensor.type);
    // A check gives no more alignment than the problem promises; a timing gives
    // what allocators do.
    int64_t skewBytes = options.bench ? 0 : tensor.alignmentBytes % 256;
    auto buffer = GuardedBuffer::create(
        machine, tensor.name, skewBytes + tensor.offset * width,
        problem.spanElements(role) * width, poisonByte(tensor.type));
    NN_TRY(buffer);
    if (role != problem.resultRole())
      NN_TRY(buffer->upload(reference.operand(role), width));
    runner.memrefs[runner.tensors.size()].address = buffer->address();
    runner.tensors.push_back(std::move(*buffer));
  }
  return runner;
}

const GuardedBuffer &Runner::resultBuffer() const {
  return tensors[static_cast<size_t>(subject().launched().resultRole())];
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
  NN_TRY(workspace.poisonBody());
  NN_TRY(resultBuffer().poisonBody());
  return invoker.invoke(memrefs, workspaceView());
}

Result<Verdict> Runner::verify(const std::string &schedule) const {
  const ConvProblem &problem = subject().launched();
  Result<Schedule> parsed = parseSchedule(schedule);
  Arithmetic arithmetic = {.truncates = !machine.emulator,
                           .flushesSubnormals =
                               subject().target().find("gfx90a") !=
                               std::string::npos,
                           .partialSums = parsed ? parsed->splits : 1};
  ResultChecker checker(subject().reference(), subject().expected(), arithmetic,
                        options->workgroups == 0
                            ? ResultChecker::Coverage::Whole
                            : ResultChecker::Coverage::Written);
  int64_t width = byteWidth(problem.tensor(problem.resultRole()).type);
  NN_TRY(resultBuffer().download(
      [&](int64_t offset, std::span<const std::byte> bytes) {
        checker.check(offset / width, bytes);
      }));
  return checker.finish();
}

Status Runner::save(const std::string &path) const {
  const ConvProblem &problem = subject().launched();
  TensorRole role = problem.resultRole();
  ElementType type = problem.tensor(role).type;
  int64_t width = byteWidth(type);
  std::vector<std::byte> array(problem.elementCount(role) * width,
                               poisonByte(type));
  Placement placement(problem, role, arrayStrides(problem, role));
  NN_TRY(resultBuffer().download(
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
  return writeFile(path, printNpy(type, arrayShape(problem, role), array));
}

Status Runner::finish(const Invoker &invoker, Outcome &outcome) const {
  const ConvProblem &problem = subject().launched();
  if (options->verify) {
    Result<Verdict> verdict = verify(invoker.package().schedule);
    NN_TRY(verdict);
    outcome.verdict = *verdict;
    outcome.resultElements = problem.elementCount(problem.resultRole());
  }
  for (const GuardedBuffer &buffer : tensors)
    NN_TRY(buffer.checkGuards(/*readOnly=*/&buffer != &resultBuffer()));
  if (workspace.bytes() != 0)
    NN_TRY(workspace.checkGuards(/*readOnly=*/false));

  auto file = options->outputs.find(problem.tensor(problem.resultRole()).name);
  if (file != options->outputs.end())
    NN_TRY(save(file->second));
  return {};
}

Status Runner::time(const Invoker &invoker, Outcome &outcome) const {
  Result<double> time = timeCallMicroseconds(invoker, memrefs, workspaceView());
  NN_TRY(time);
  outcome.microseconds = *time;
  outcome.multiplyAdds = subject().launched().multiplyAdds();
  return {};
}

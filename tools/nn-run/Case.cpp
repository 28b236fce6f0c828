//===- Case.cpp - One problem, ready to compile and run -------------------===//

#include "Case.h"

#include "Files.h"

#include <algorithm>
#include <unistd.h>

using namespace nnmlir;

/// Changes the input's extent so that the output's is `output`.
static void setOutput(SpatialAxis &axis, int64_t output) {
  __int128 input = axis.input + __int128{output - axis.output()} * axis.stride;
  axis.input = static_cast<int64_t>(std::clamp<__int128>(input, 1, INT64_MAX));
}

/// Gives the dynamic extents the values that an array of `role` has. An array
/// of another rank is left for Operand::fromArray to refuse.
static void adoptExtents(ConvProblem &problem, TensorRole role,
                         const Array &array) {
  std::string layout = problem.tensor(role).layout;
  std::erase(layout, 'g');
  if (array.shape.size() != layout.size() || array.values.empty())
    return;
  if (problem.dynamicBatch)
    problem.batch = array.shape[layout.find('n')];
  for (size_t i = 0; i < problem.spatial.size(); ++i) {
    SpatialAxis &axis = problem.spatial[i];
    int64_t extent = array.shape[layout.find(problem.spatialLetters(role)[i])];
    if (axis.dynamic && role == TensorRole::Input)
      axis.input = extent;
    // Several inputs give one output: take the one with no rows left over.
    else if (axis.dynamic) {
      axis.input -= (axis.input + axis.padStart + axis.padEnd -
                     (axis.filter - 1) * axis.dilation - 1) %
                    axis.stride;
      setOutput(axis, extent);
    }
  }
}

static Status applyLaunchExtent(ConvProblem &problem, bool transposed,
                                char letter, int64_t extent) {
  size_t axis = problem.spatialLetters(TensorRole::Input).find(letter);
  if (letter == 'n' && problem.dynamicBatch)
    problem.batch = extent;
  else if (axis == std::string_view::npos || !problem.spatial[axis].dynamic)
    return refused("--launch-extents gives ", letter,
                   ", which is not dynamic in this problem");
  else if (transposed)
    setOutput(problem.spatial[axis], extent);
  else
    problem.spatial[axis].input = extent;
  return {};
}

static Result<ConvProblem> problemAtLaunch(const ConvRequest &request,
                                           const Options &options,
                                           const Arrays &arrays) {
  ConvProblem problem = request.problem;
  // A line has extents of its own, but a `?` in a module says nothing.
  if (isModulePath(request.text)) {
    for (TensorRole role : {TensorRole::Output, TensorRole::Input}) {
      auto array = arrays.find(problem.tensor(role).name);
      if (array != arrays.end())
        adoptExtents(problem, role, array->second);
    }
  }
  for (auto [letter, extent] : options.launchExtents)
    NN_TRY(applyLaunchExtent(problem, request.transposed, letter, extent));
  if (Status valid = validate(problem); !valid)
    return refused("at the extents of the launch, ", valid.error().message);
  return problem;
}

/// Refuses a run that would exhaust the host's memory, rather than be killed.
static Status checkHostMemory(const ConvProblem &problem, bool emulated,
                              const Options &options) {
  TensorRole result = problem.resultRole();
  int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  int64_t tensorBytes = 0;
  for (TensorRole role : kTensorRoles)
    tensorBytes +=
        problem.elementCount(role) * byteWidth(problem.tensor(role).type);
  if (emulated && options.workgroups == 0 && tensorBytes > memory / 2)
    return refused("the tensors (", tensorBytes >> 20, " MiB) are too large ",
                   "to emulate in full; --workgroups N runs a sample");
  // A result that is written out is held once as an array, and once as a file.
  int64_t bytesPerElement =
      (options.verifyAll ? int64_t{sizeof(ExpectedElement)} : 0) +
      (options.outputs.contains(problem.tensor(result).name) ? 8 : 0);
  if (problem.elementCount(result) * bytesPerElement > memory / 2)
    return refused(problem.tensor(result).name, " is too large for --out or ",
                   "--verify-all in this host's memory");
  return {};
}

Result<std::shared_ptr<Case>> Case::create(ConvRequest request,
                                           std::string target, Device *gpu,
                                           const Options &options,
                                           const Arrays &arrays) {
  if (hasFnuzFloats(target))
    request.useFnuzFloats();
  Result<ConvProblem> problem = problemAtLaunch(request, options, arrays);
  NN_TRY(problem);
  if (options.action == Action::Run)
    NN_TRY(checkHostMemory(*problem, !gpu, options));

  std::vector<Operand> operands;
  for (TensorRole role : problem->operandRoles()) {
    const std::string &name = problem->tensor(role).name;
    auto array = arrays.find(name);
    Result<Operand> operand =
        array == arrays.end()
            ? Operand::random(*problem, role, options.seed)
            : Operand::fromArray(*problem, role, array->second);
    if (!operand)
      return refused(options.inputs.at(name), ": ", operand.error().message);
    operands.push_back(*operand);
  }
  return std::make_shared<Case>(
      std::move(request), std::move(target), gpu, options,
      ConvReference(*problem, operands[0], operands[1]));
}

CompileOptions Case::compileOptions(const std::string &schedule) const {
  return {.target = chip,
          .schedule = schedule,
          .kernelName = asked.kernelName,
          .singleKernel = options.singleKernel,
          .codeObjectVersion = static_cast<int>(options.codeObjectVersion)};
}

std::vector<MemRef> Case::memrefs() const {
  std::vector<MemRef> tensors;
  tensors.reserve(kTensorRoles.size());
  for (TensorRole role : kTensorRoles)
    tensors.push_back({0, launched().tensor(role).type, launched().shape(role),
                       launched().strides(role)});
  return tensors;
}

std::span<const ExpectedElement> Case::expected() const {
  std::call_once(computed, [&] {
    if (options.verifyAll)
      elements = values.whole();
    else if (options.verify && options.workgroups == 0)
      elements = values.affordable(options.seed);
  });
  return elements;
}

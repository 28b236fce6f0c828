//===- Plan.cpp - The list of things to do --------------------------------===//

#include "Plan.h"

#include "Files.h"
#include "nn-mlir/Problem/ProblemsFile.h"
#include "nn-mlir/Problem/Text.h"
#include "nn-mlir/Runtime/Gpu.h"
#include "nn-mlir/Target/Chip.h"

#include <algorithm>
#include <set>

using namespace nnmlir;

namespace {
class Planner {
public:
  explicit Planner(const Options &options) : options(options) {}

  Result<Plan> run() {
    NN_TRY(readArrays());
    Result<ProblemsFile> file = readLines();
    NN_TRY(file);
    plan.skippedLines = file->skippedLines;
    for (const ProblemLine &line : file->lines)
      addLine(line);
    NN_TRY(checkNames());
    if (options.action == Action::Emit && plan.trials.size() > 1 &&
        options.stage.value_or(Stage::Binary) == Stage::Binary)
      return refused("a binary or package holds one kernel sequence, but there "
                     "are ",
                     plan.trials.size(),
                     "; give one problem, one direction (-F) and one schedule");
    return std::move(plan);
  }

private:
  Status readArrays() {
    for (const auto &[name, path] : options.inputs) {
      Result<std::string> bytes = readFile(path);
      NN_TRY(bytes);
      Result<Array> array = parseNpy(*bytes);
      if (!array)
        return refused(path, ": ", array.error().message);
      arrays.emplace(name, std::move(*array));
    }
    return {};
  }

  Result<ProblemsFile> readLines() const {
    if (options.problem)
      return ProblemsFile{{{0, *options.problem}}};
    Result<std::string> text = readTextFile(options.problemsFile);
    NN_TRY(text);
    ProblemsFile file = splitProblemsFile(*text);
    if (file.lines.empty())
      return refused(
          "'", options.problemsFile, "' holds no convolution",
          file.skippedLines == 0
              ? ""
              : "; MIOpen logs them with MIOPEN_ENABLE_LOGGING_CMD=1");
    return file;
  }

  /// With no target, any GPU.
  const Result<std::unique_ptr<Device>> &gpuFor(const std::string &target) {
    for (const auto &[name, gpu] : plan.gpus)
      if (name == target || (gpu && canRun((*gpu)->info().chip, target)))
        return gpu;
    return plan.gpus.emplace(target, openGpu(target)).first->second;
  }

  std::string targetOf(const ConvRequest &request) {
    if (!options.target.empty() || !request.target.empty())
      return options.target.empty() ? request.target : options.target;
    const auto &gpu = gpuFor("");
    return gpu ? defaultTargetFor((*gpu)->info().chip)
               : CompileOptions().target;
  }

  /// Null for the emulator, or where nothing is to run.
  Result<Device *> deviceFor(const Target &target) {
    bool isNvidia = target.chip->vendor == Vendor::Nvidia;
    if (options.workgroups != 0 && (isNvidia || options.bench))
      return refused("--workgroups is for the emulator, which runs AMD code "
                     "and times nothing");
    if (options.action != Action::Run || options.workgroups != 0)
      return nullptr;
    const auto &gpu = gpuFor(target.name);
    if (gpu)
      return gpu->get();
    if (isNvidia)
      return refused(target.name, " code needs an NVIDIA GPU to run (",
                     gpu.error().message,
                     "); --compile-only and --emit work without one");
    if (options.bench)
      return refused("--bench needs a real GPU that runs ", target.name,
                     " code (", gpu.error().message, ")");
    return nullptr;
  }

  Result<std::vector<std::string>> schedulesOf(const Case &subject) const {
    ScheduleChoice choice = options.schedules;
    if (options.action == Action::ListSchedules && choice.best == 0)
      choice.best = INT64_MAX;
    if (choice.best == 0)
      return std::vector{choice.forced};
    const ConvRequest &request = subject.request();
    auto listed = listSchedules(request.problem, subject.compileOptions(""));
    NN_TRY(listed);
    if (choice.random) {
      // Not the line's number, so that the line alone draws the same again.
      uint64_t draw =
          deriveSeed(options.seed,
                     concat(request.text, toString(request.askedDirection())));
      return std::vector{(*listed)[draw % listed->size()]};
    }
    listed->resize(std::min<size_t>(listed->size(), choice.best));
    return listed;
  }

  /// Numbers the distinct cases, however their lines were written.
  size_t numberOf(const Case &subject) {
    const ConvRequest &request = subject.request();
    auto identity = std::tuple(request.problem, subject.launched(),
                               subject.target(), request.kernelName);
    size_t number = std::ranges::find(distinct, identity) - distinct.begin();
    if (number == distinct.size())
      distinct.push_back(std::move(identity));
    return number;
  }

  Status addRequest(const ConvRequest &request, Trial &trial) {
    Result<Target> target = parseTarget(trial.target);
    NN_TRY(target);
    Result<Device *> gpu = deviceFor(*target);
    NN_TRY(gpu);
    auto subject = Case::create(request, trial.target, *gpu, options, arrays);
    NN_TRY(subject);
    auto schedules = schedulesOf(**subject);
    NN_TRY(schedules);
    trial.subject = *subject;
    size_t number = numberOf(**subject);
    for (const std::string &schedule : *schedules) {
      trial.schedule = schedule;
      trial.key = concat(number, " ", schedule);
      plan.trials.push_back(trial);
      trial.notes.clear();
      const ConvProblem &problem = request.problem;
      writers[problem.tensor(problem.resultRole()).name].insert(trial.key);
    }
    return {};
  }

  void addLine(const ProblemLine &line) {
    auto requests = readProblem(line.text);
    if (!requests) {
      plan.trials.push_back({.line = line.number,
                             .text = line.text,
                             .refusal = requests.error()});
      return;
    }
    for (const ConvRequest &request : *requests) {
      const ConvProblem &problem = request.problem;
      for (TensorRole role : problem.operandRoles())
        operandNames.insert(problem.tensor(role).name);
      writers.try_emplace(problem.tensor(problem.resultRole()).name);
      Trial trial = {.line = line.number,
                     .text = request.text,
                     .direction = request.askedDirection(),
                     .target = targetOf(request),
                     .notes = request.notes};
      if (Status added = addRequest(request, trial); !added) {
        trial.refusal = added.error();
        plan.trials.push_back(std::move(trial));
      }
    }
  }

  /// Every file must belong to a tensor, and no result may overwrite another.
  Status checkNames() const {
    if (writers.empty())
      return {};
    for (const auto &[name, path] : options.inputs)
      if (!operandNames.contains(name))
        return refused("--in: no input is named ", quote(name),
                       "; the inputs are ", join(operandNames, ", "));
    std::vector<std::string> resultNames;
    for (const auto &[name, keys] : writers)
      resultNames.push_back(name);
    std::set<std::string> paths;
    for (const auto &[name, path] : options.outputs) {
      if (!writers.contains(name))
        return refused("--out: no result is named ", quote(name),
                       "; the results are ", join(resultNames, ", "));
      if (writers.at(name).size() > 1 || !paths.insert(path).second)
        return refused("--out: several results would be written to '", path,
                       "'");
    }
    return {};
  }

  const Options &options;
  Arrays arrays;
  Plan plan;
  /// The problems as compiled and as launched, the target and the kernel's
  /// name.
  std::vector<std::tuple<ConvProblem, ConvProblem, std::string, std::string>>
      distinct;
  std::set<std::string> operandNames;
  /// The keys of the trials that write each result.
  std::map<std::string, std::set<std::string>> writers;
};
} // namespace

Result<Plan> nnmlir::makePlan(const Options &options) {
  return Planner(options).run();
}

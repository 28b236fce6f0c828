//===- Session.cpp - Works through a plan ---------------------------------===//

#include "Session.h"

#include "Runner.h"
#include "nn-mlir/Compiler/Cache.h"
#include "nn-mlir/Reference/Parallel.h"
#include "nn-mlir/Runtime/Serialization.h"
#include "nn-mlir/Target/Chip.h"

#include <chrono>
#include <future>
#include <random>
#include <set>
#include <thread>

using namespace nnmlir;

namespace {
/// A trial between the two steps of its batch.
struct Work {
  Outcome outcome;
  /// Loaded on the GPU, and yet to run.
  std::optional<Invoker> invoker;
  bool isRepeat = false;
};

class Session {
public:
  Session(Plan &plan, const Options &options, Report &report,
          const std::function<void()> &onGpuLost)
      : plan(plan), options(options), report(report), onGpuLost(onGpuLost) {}

  void run();

private:
  Status prepare(const Trial &trial, Work &work) const;
  Status emulate(const Trial &trial, Package package, Outcome &outcome) const;
  Status awaitGpu(Device &gpu, const std::function<Status()> &step);
  Status runOnGpu(const Trial &trial, Work &work);
  void runBatch(std::span<Trial> trials);

  Plan &plan;
  const Options &options;
  Report &report;
  const std::function<void()> &onGpuLost;
  const KernelCache cache =
      options.noCache ? KernelCache() : KernelCache::fromEnvironment();
  /// By key: the outcome that repeats get, once the first trial has one.
  std::map<std::string, Outcome> outcomes;
  /// The tensors of the last case that ran on a GPU.
  std::optional<Runner> resident;
  bool gpuLost = false;
};
} // namespace

static int32_t computeUnitsOf(const Case &subject) {
  if (subject.gpu())
    return subject.gpu()->info().computeUnits;
  Result<Target> target = parseTarget(subject.target());
  return target ? target->chip->computeUnits : 1;
}

/// What a device refuses of our own package is not the user's fault.
static Error asFailure(const Error &error) { return failedWith(error.message); }

static Result<Invoker> load(Device &device, Package package) {
  Result<Invoker> invoker = Invoker::create(device, std::move(package));
  if (!invoker)
    return asFailure(invoker.error());
  return invoker;
}

static Status describe(const Case &subject, const Package &package,
                       Outcome &outcome) {
  outcome.schedule = package.schedule;
  auto call = planCall(package, subject.memrefs(), computeUnitsOf(subject));
  NN_TRY(call);
  outcome.workspaceBytes = call->workspaceBytes;
  for (size_t i = 0; i < package.launches.size(); ++i) {
    const KernelLaunch &launch = package.launches[i];
    outcome.kernels.push_back(
        {launch.name, call->launches[i],
         launch.staticSharedBytes + launch.dynamicSharedBytes, launch.registers,
         launch.spillBytes});
  }
  return {};
}

/// The first and the last of `total`, and others by chance.
static std::vector<uint64_t> chooseWorkgroups(uint64_t total, uint64_t count,
                                              uint64_t seed) {
  std::set<uint64_t> chosen = {0, total - 1};
  for (std::mt19937_64 engine(seed); chosen.size() < std::min(count, total);)
    chosen.insert(engine() % total);
  return {chosen.begin(), chosen.end()};
}

Status Session::emulate(const Trial &trial, Package package,
                        Outcome &outcome) const {
  auto seed = static_cast<uint64_t>(options.seed);
  auto created = createEmulator(
      package.target,
      {.seed = seed, .computeUnits = computeUnitsOf(*trial.subject)});
  NN_TRY(created);
  Emulator &emulator = **created;
  outcome.device = emulator.info().name;
  if (options.workgroups != 0)
    emulator.chooseWorkgroups([&](const std::array<uint32_t, 3> &grid) {
      uint64_t total = uint64_t{grid[0]} * grid[1] * grid[2];
      auto chosen = chooseWorkgroups(total, options.workgroups, seed);
      outcome.workgroupsRun += chosen.size();
      outcome.workgroupsInGrid += total;
      return chosen;
    });
  Result<Invoker> invoker = load(emulator, std::move(package));
  NN_TRY(invoker);
  auto runner = Runner::create(trial.subject, {&emulator, &emulator}, options);
  NN_TRY(runner);
  if (Status launched = runner->launch(*invoker); !launched)
    return asFailure(launched.error());
  NN_TRY(emulator.synchronize(nullptr));
  return runner->finish(*invoker, outcome);
}

Status Session::prepare(const Trial &trial, Work &work) const {
  if (trial.refusal)
    return *trial.refusal;
  Outcome &outcome = work.outcome;
  outcome.schedule = trial.schedule;
  if (options.action == Action::ListSchedules)
    return {};

  const Case &subject = *trial.subject;
  const ConvProblem &problem = subject.request().problem;
  CompileOptions compileOptions = subject.compileOptions(trial.schedule);
  if (options.action == Action::Emit && options.stage) {
    Result<std::string> text = emit(problem, compileOptions, *options.stage);
    NN_TRY(text);
    outcome.emitted = std::move(*text);
    return {};
  }

  auto start = std::chrono::steady_clock::now();
  Result<Package> package =
      cache.compile(problem, compileOptions, &outcome.cached);
  NN_TRY(package);
  outcome.compileMilliseconds = std::chrono::duration<double, std::milli>(
                                    std::chrono::steady_clock::now() - start)
                                    .count();
  NN_TRY(describe(subject, *package, outcome));
  if (options.action == Action::Emit)
    outcome.emitted = serialize(*package);
  if (options.action != Action::Run)
    return {};
  if (!subject.gpu())
    return emulate(trial, std::move(*package), outcome);

  outcome.device = subject.gpu()->info().name;
  auto invoker = load(*subject.gpu(), std::move(*package));
  NN_TRY(invoker);
  work.invoker.emplace(std::move(*invoker));
  subject.expected();
  return {};
}

/// Runs `step` and waits for the GPU, on a thread that is left behind if the
/// kernels hang. Sets `gpuLost` then, or if they fault.
Status Session::awaitGpu(Device &gpu, const std::function<Status()> &step) {
  std::packaged_task<std::pair<Status, Status>()> task([&gpu, step] {
    Status stepped = step();
    return std::pair(stepped, gpu.synchronize(nullptr));
  });
  auto done = task.get_future();
  std::thread waiter(std::move(task));
  gpuLost = done.wait_for(std::chrono::seconds(options.timeoutSeconds)) !=
            std::future_status::ready;
  if (gpuLost) {
    waiter.detach();
    return failedWith("the kernels were still running after ",
                      options.timeoutSeconds, " s; see --timeout");
  }
  waiter.join();
  auto [stepped, ended] = done.get();
  gpuLost = !ended;
  return stepped ? ended : asFailure(stepped.error());
}

Status Session::runOnGpu(const Trial &trial, Work &work) {
  Device &gpu = *trial.subject->gpu();
  if (!resident || &resident->subject() != trial.subject.get()) {
    resident.reset();
    auto runner = Runner::create(trial.subject, {&gpu}, options);
    NN_TRY(runner);
    resident.emplace(std::move(*runner));
  }
  NN_TRY(awaitGpu(gpu, [&] { return resident->launch(*work.invoker); }));
  NN_TRY(resident->finish(*work.invoker, work.outcome));
  if (!options.bench)
    return {};
  return awaitGpu(gpu, [this, &work] {
    return resident->time(*work.invoker, work.outcome);
  });
}

void Session::runBatch(std::span<Trial> trials) {
  std::vector<Work> batch(trials.size());
  for (size_t i = 0; i < trials.size(); ++i)
    batch[i].isRepeat =
        !trials[i].key.empty() && !outcomes.try_emplace(trials[i].key).second;
  parallelFor(
      std::ssize(trials),
      [&](int64_t i) {
        if (!batch[i].isRepeat)
          if (Status prepared = prepare(trials[i], batch[i]); !prepared)
            batch[i].outcome.error = prepared.error();
        report.tick();
      },
      static_cast<int>(options.jobs));

  for (size_t i = 0; i < trials.size(); ++i) {
    Trial &trial = trials[i];
    Outcome &outcome = batch[i].outcome;
    if (batch[i].invoker)
      if (Status ran = runOnGpu(trial, batch[i]); !ran)
        outcome.error = ran.error();
    report.add(trial, batch[i].isRepeat ? outcomes[trial.key] : outcome);
    if (gpuLost)
      onGpuLost();
    // A kernel that went wrong may have damaged the inputs too.
    if (!outcome.succeeded())
      resident.reset();
    if (!batch[i].isRepeat && !trial.key.empty()) {
      outcome.repeatOf = trial.line;
      outcome.emitted.clear();
      outcomes[trial.key] = std::move(outcome);
    }
    trial.subject.reset();
  }
}

void Session::run() {
  // Long enough to keep the cores busy, and short enough to show results soon.
  size_t batchSize = options.jobs == 1 ? 1 : 8 * options.jobs;
  std::span<Trial> rest =
      std::span(plan.trials).subspan(report.progress().next);
  while (!rest.empty()) {
    size_t count = std::min(batchSize, rest.size());
    runBatch(rest.first(count));
    rest = rest.subspan(count);
  }
}

void nnmlir::runTrials(Plan &plan, const Options &options, Report &report,
                       const std::function<void()> &onGpuLost) {
  Session(plan, options, report, onGpuLost).run();
}

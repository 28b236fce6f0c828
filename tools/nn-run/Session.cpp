//===- Session.cpp - Works through a plan ---------------------------------===//

#include "Session.h"

#include "Counters.h"
#include "Runner.h"
#include "Tuner.h"
#include "nn-mlir/Compiler/Cache.h"
#include "nn-mlir/Reference/Parallel.h"
#include "nn-mlir/Runtime/Serialization.h"
#include "nn-mlir/Target/Chip.h"

#include <chrono>
#include <future>
#include <mutex>
#include <random>
#include <set>
#include <thread>

using namespace nnmlir;

namespace {
/// A trial between the two steps of its batch.
struct Work {
  /// Both have one per schedule. An invoker is loaded on the GPU, and yet to
  /// run.
  std::vector<Outcome> outcomes;
  std::vector<std::optional<Invoker>> invokers;
  bool isRepeat = false;
};

/// XORWOW's states, as a kernel wrote them.
using Table = std::vector<std::byte>;
constexpr size_t kKeptTables = 64;

class Session {
public:
  Session(Plan &plan, const Options &options, Report &report,
          const std::function<void()> &onGpuLost)
      : plan(plan), options(options), report(report), onGpuLost(onGpuLost) {}

  void run();

private:
  Status prepare(const Trial &trial, Work &work, size_t index);
  Result<Table> seed(const std::shared_ptr<const Case> &seeding,
                     Machine machine);
  Result<Runner> makeRunner(const std::shared_ptr<const Case> &subject,
                            Machine machine);
  Status emulate(const Trial &trial, Package package, Outcome &outcome);
  Status await(Machine machine, const std::function<Status()> &step);
  Status awaitGpu(Device &gpu, const std::function<Status()> &step);
  Status launchOnGpu(const Trial &trial, const Invoker &invoker);
  Status timeOnGpu(const Invoker &invoker, Outcome &outcome);
  Status runOnGpu(const Trial &trial, const Invoker &invoker, Outcome &outcome);
  Outcome tuneOnGpu(const Trial &trial, Work &work);
  Outcome complete(const Trial &trial, Work &work);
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
  /// A seeding on a GPU that was lost.
  std::optional<std::pair<Invoker, Runner>> abandoned;
  /// By target and seed.
  std::map<std::pair<std::string, uint64_t>, Table> tables;
  std::mutex tablesMutex;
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

Result<Table> Session::seed(const std::shared_ptr<const Case> &seeding,
                            Machine machine) {
  CompileOptions compileOptions = seeding->compileOptions("");
  compileOptions.singleKernel = false;
  auto package = cache.compile(seeding->request().problem, compileOptions);
  NN_TRY(package);
  Result<Invoker> invoker = load(*machine.device, std::move(*package));
  NN_TRY(invoker);
  auto runner = Runner::create(seeding, machine, options);
  NN_TRY(runner);
  Status ran = await(machine, [&] { return runner->launch(*invoker); });
  // Freeing memory or code would wait for a kernel that hangs.
  if (!ran && !machine.emulator && gpuLost)
    abandoned.emplace(std::move(*invoker), std::move(*runner));
  NN_TRY(ran);
  Outcome outcome;
  NN_TRY(runner->finish(*invoker, outcome));
  if (outcome.isWrong())
    return failedWith("seeding went wrong: ", outcome.verdict->mismatch);
  return runner->read(0);
}

/// Seeds XORWOW on the machine first, unless that seed's table is known.
Result<Runner> Session::makeRunner(const std::shared_ptr<const Case> &subject,
                                   Machine machine) {
  const std::shared_ptr<const Case> &seeding = subject->seeding();
  if (!seeding)
    return Runner::create(subject, machine, options);
  std::lock_guard lock(tablesMutex);
  std::pair key(seeding->target(), seeding->launched().call.seed);
  if (!tables.contains(key)) {
    Result<Table> table = seed(seeding, machine);
    NN_TRY(table);
    if (tables.size() == kKeptTables)
      tables.clear();
    tables.emplace(key, std::move(*table));
  }
  return Runner::create(subject, machine, options, tables.at(key));
}

Status Session::emulate(const Trial &trial, Package package, Outcome &outcome) {
  auto seed = static_cast<uint64_t>(options.seed);
  EmulatorOptions wanted = {.seed = seed,
                            .computeUnits = computeUnitsOf(*trial.subject)};
  if (options.profile)
    wanted.onProfile = [&](const KernelProfile &launch) {
      addProfile(outcome.kernels, launch);
    };
  auto created = createEmulator(package.target, wanted);
  NN_TRY(created);
  Emulator &emulator = **created;
  outcome.device = emulator.info().name;
  Machine machine = {&emulator, &emulator};
  // Before workgroups are chosen, since all those of a seeding must run.
  Result<Runner> runner = makeRunner(trial.subject, machine);
  NN_TRY(runner);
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
  NN_TRY(await(machine, [&] { return runner->launch(*invoker); }));
  return runner->finish(*invoker, outcome);
}

Status Session::prepare(const Trial &trial, Work &work, size_t index) {
  if (trial.refusal)
    return *trial.refusal;
  Outcome &outcome = work.outcomes[index];
  outcome.schedule = trial.schedules[index];
  outcome.tuned = trial.tuned;
  if (options.action == Action::ListSchedules)
    return {};

  const Case &subject = *trial.subject;
  const Problem &problem = subject.request().problem;
  CompileOptions compileOptions = subject.compileOptions(outcome.schedule);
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
  work.invokers[index].emplace(std::move(*invoker));
  subject.prepareToVerify();
  return {};
}

/// Runs `step` and waits for the kernels that it enqueued.
Status Session::await(Machine machine, const std::function<Status()> &step) {
  if (!machine.emulator)
    return awaitGpu(*machine.device, step);
  if (Status stepped = step(); !stepped)
    return asFailure(stepped.error());
  return machine.device->synchronize(nullptr);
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

Status Session::launchOnGpu(const Trial &trial, const Invoker &invoker) {
  Device &gpu = *trial.subject->gpu();
  if (!resident || &resident->subject() != trial.subject.get()) {
    resident.reset();
    auto runner = makeRunner(trial.subject, {&gpu});
    NN_TRY(runner);
    resident.emplace(std::move(*runner));
  }
  return awaitGpu(gpu, [&] { return resident->launch(invoker); });
}

/// A card that is timed without a pause reaches its power limit, and an H100
/// then made later schedules look up to 15% slower. So where they are compared,
/// it rests for a little longer than it ran.
Status Session::timeOnGpu(const Invoker &invoker, Outcome &outcome) {
  constexpr double kRestPerCall = 300, kLongestMicroseconds = 100'000;
  NN_TRY(awaitGpu(invoker.device(),
                  [&] { return resident->time(invoker, outcome); }));
  if (options.schedules.best > 1 && outcome.timing)
    std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(
        std::min(kRestPerCall * outcome.timing->microseconds,
                 kLongestMicroseconds)));
  return {};
}

Status Session::runOnGpu(const Trial &trial, const Invoker &invoker,
                         Outcome &outcome) {
  NN_TRY(launchOnGpu(trial, invoker));
  NN_TRY(resident->finish(invoker, outcome));
  return options.bench && !outcome.timing ? timeOnGpu(invoker, outcome)
                                          : Status();
}

Outcome Session::tuneOnGpu(const Trial &trial, Work &work) {
  auto time = [&](size_t index) -> Status {
    NN_TRY(launchOnGpu(trial, *work.invokers[index]));
    NN_TRY(resident->checkGuards());
    return timeOnGpu(*work.invokers[index], work.outcomes[index]);
  };
  // One candidate's fault must not be held against the next.
  auto tidyUp = [&](size_t index, Status ran) {
    if (!gpuLost && (!ran || work.outcomes[index].isWrong()))
      resident.reset();
    return ran;
  };
  Rig rig = {.time = [&](size_t index) { return tidyUp(index, time(index)); },
             .verify =
                 [&](size_t index) {
                   return tidyUp(index, runOnGpu(trial, *work.invokers[index],
                                                 work.outcomes[index]));
                 },
             .isGpuLost = [&] { return gpuLost; },
             .showProgress =
                 [&](size_t index) {
                   report.addCandidate(trial, index, work.outcomes[index]);
                 }};
  return tune(trial, work.outcomes, rig, plan.tuningFile);
}

/// Does the GPU's part of a trial, if it has one.
Outcome Session::complete(const Trial &trial, Work &work) {
  if (work.isRepeat)
    return outcomes[trial.key];
  if (options.tune)
    return tuneOnGpu(trial, work);
  Outcome &outcome = work.outcomes.front();
  if (const std::optional<Invoker> &invoker = work.invokers.front())
    if (Status ran = runOnGpu(trial, *invoker, outcome); !ran)
      outcome.error = ran.error();
  return std::move(outcome);
}

void Session::runBatch(std::span<Trial> trials) {
  std::vector<Work> batch(trials.size());
  // Of a trial, and of one of its schedules.
  std::vector<std::pair<size_t, size_t>> indices;
  for (size_t i = 0; i < trials.size(); ++i) {
    batch[i].isRepeat =
        !trials[i].key.empty() && !outcomes.try_emplace(trials[i].key).second;
    batch[i].outcomes.resize(trials[i].schedules.size());
    batch[i].invokers.resize(trials[i].schedules.size());
    for (size_t index = 0; index < trials[i].schedules.size(); ++index)
      indices.emplace_back(i, index);
  }
  parallelFor(
      std::ssize(indices),
      [&](int64_t job) {
        auto [i, index] = indices[job];
        if (!batch[i].isRepeat)
          if (Status prepared = prepare(trials[i], batch[i], index); !prepared)
            batch[i].outcomes[index].error = prepared.error();
        if (index == 0)
          report.tick();
      },
      static_cast<int>(options.jobs));

  for (size_t i = 0; i < trials.size(); ++i) {
    Trial &trial = trials[i];
    Outcome outcome = complete(trial, batch[i]);
    report.add(trial, outcome);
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
  size_t batchSize =
      options.jobs == 1 || options.tune ? options.jobs : 8 * options.jobs;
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

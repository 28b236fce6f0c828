//===- Options.cpp - What nn-run was asked to do --------------------------===//

#include "Options.h"

#include "CommandLine.h"
#include "nn-mlir/Problem/Text.h"
#include "nn-mlir/Reference/Parallel.h"

using namespace nnmlir;

/// How many candidates --tune times, unless --schedule says.
static constexpr int64_t kTunedCandidates = 12;

static Status setAction(Options &options, Action action) {
  if (options.action != Action::Run && options.action != action &&
      action != Action::Help)
    return refused(
        "expected only one of --compile-only, --emit and --list-schedules");
  options.action = action;
  return {};
}

static Status setStage(Options &options, const std::string &name) {
  static constexpr std::pair<std::string_view, std::optional<Stage>> kStages[] =
      {{"nn", Stage::NN},         {"gemm", Stage::Gemm},
       {"tile", Stage::Tile},     {"gpu", Stage::Gpu},
       {"llvm", Stage::Llvm},     {"asm", Stage::Asm},
       {"binary", Stage::Binary}, {"package", std::nullopt}};
  std::vector<std::string_view> names;
  for (const auto &[known, stage] : kStages) {
    names.push_back(known);
    if (known != name)
      continue;
    options.stage = stage;
    return setAction(options, Action::Emit);
  }
  return refused("unknown stage ", quote(name), "; expected one of ",
                 join(names, ", "));
}

static Status setSchedules(ScheduleChoice &choice, const std::string &text) {
  constexpr std::string_view kTop = "top:";
  choice = {};
  if (text.starts_with(kTop))
    return setInteger(choice.best, 1, INT32_MAX)(text.substr(kTop.size()));
  if (text != "all" && text != "random")
    return setText(choice.forced)(text);
  choice = {.best = INT64_MAX, .random = text == "random"};
  return {};
}

static Status addFile(std::map<std::string, std::string> &files,
                      const std::string &text) {
  size_t equals = text.find('=');
  if (equals == 0 || equals == std::string::npos || equals + 1 == text.size())
    return refused("expected NAME=FILE.npy, but got ", quote(text));
  if (!files.emplace(text.substr(0, equals), text.substr(equals + 1)).second)
    return refused(quote(text.substr(0, equals)), " is given twice");
  return {};
}

static Status setLaunchExtents(LaunchExtents &extents,
                               const std::string &text) {
  for (std::string_view item : split(text, ',')) {
    if (item.find_first_of("ndhwt") != 0 || item.find('=') != 1)
      return refused("expected a list such as n=3,h=17,w=9, but got ",
                     quote(item));
    NN_TRY(setInteger(extents[item[0]], 1,
                      kMaxExtent)(std::string(item.substr(2))));
  }
  return {};
}

static std::vector<Option> optionTable(Options &o) {
  using Text = const std::string &;
  auto act = [&o](Action action) {
    return [&o, action](Text) { return setAction(o, action); };
  };
  return {
      {"--problems", "FILE", "One problem a line, or a MIOpen log",
       setText(o.problemsFile)},
      {"--target", "T", "gfx942, sm_90... (default: the GPU here, or gfx942)",
       setText(o.target)},
      {"--in", "NAME=FILE.npy", "Read an input; the others are random",
       [&o](Text text) { return addFile(o.inputs, text); }},
      {"--out", "NAME=FILE.npy", "Write a result",
       [&o](Text text) { return addFile(o.outputs, text); }},
      {"--seed", "N", "For everything random (default 1)",
       setInteger(o.seed, 0, INT64_MAX)},
      {"--verify", "", "Compare with the f64 reference", setFlag(o.verify)},
      {"--verify-all", "", "The same, on every element however many",
       setFlag(o.verifyAll)},
      {"--bench", "", "Time on a real GPU", setFlag(o.bench)},
      {"--profile", "", "Count what AMD code does, in the emulator",
       setFlag(o.profile)},
      {"--compile-only", "", "Compile and report; run nothing",
       act(Action::CompileOnly)},
      {"--emit", "STAGE", "nn, gemm, tile, gpu, llvm, asm, binary or package",
       [&o](Text text) { return setStage(o, text); }},
      {"-o", "FILE", "Where --emit writes", setText(o.emitFile)},
      {"--list-schedules", "", "Print the candidates, the default first",
       act(Action::ListSchedules)},
      {"--schedule", "S", "Force a schedule; or all, top:N or random",
       [&o](Text text) { return setSchedules(o.schedules, text); }},
      {"--tune", "", "Time the best candidates, and remember the fastest",
       setFlag(o.tune)},
      {"--tuning-file", "FILE", "Where tuned schedules are kept",
       setText(o.tuningFile)},
      {"--no-tuning", "", "Ignore tuned schedules", setFlag(o.noTuning)},
      {"--single-kernel", "", "Allow only one kernel, and no workspace",
       setFlag(o.singleKernel)},
      {"--code-object-version", "V", "Of an hsaco: 4, 5 (default) or 6",
       setInteger(o.codeObjectVersion, 4, 6)},
      {"--no-cache", "", "Neither read nor write the kernel cache",
       setFlag(o.noCache)},
      {"--launch-extents", "LIST", "Values of dynamic extents: n=3,h=17,w=9",
       [&o](Text text) { return setLaunchExtents(o.launchExtents, text); }},
      {"--workgroups", "N", "Emulate only N workgroups, for huge tensors",
       setInteger(o.workgroups, 2, 1 << 20)},
      {"--timeout", "SECONDS", "Give up on a GPU kernel (default 60)",
       setInteger(o.timeoutSeconds, 1, 1 << 20)},
      {"--jobs", "N", "Problems to work on at once (default: one per core)",
       setInteger(o.jobs, 1, 1024)},
      {"--json", "", "One JSON object a line", setFlag(o.json)},
      {"--help", "", "Show this help", act(Action::Help)},
  };
}

/// Refuses options that would otherwise be silently without effect.
static Status checkCombination(const Options &o) {
  if (o.problem.has_value() == !o.problemsFile.empty())
    return refused(o.problem ? "expected a problem or --problems, but not both"
                             : "expected a problem or --problems; see --help");
  for (auto [name, given] :
       {std::pair{"--tune", o.tune}, std::pair{"--verify", o.verify},
        std::pair{"--bench", o.bench}, std::pair{"--profile", o.profile},
        std::pair{"--out", !o.outputs.empty()},
        std::pair{"--workgroups", o.workgroups != 0}})
    if (given && o.action != Action::Run)
      return refused(name, " needs a run, which --compile-only, --emit and "
                           "--list-schedules rule out");
  if (o.profile && (o.bench || o.tune))
    return refused("--profile runs in the emulator, which times nothing");
  if (o.tune && (o.schedules.random || !o.schedules.forced.empty()))
    return refused("--tune goes with --schedule all or top:N only");
  if (o.noTuning && (o.tune || !o.tuningFile.empty()))
    return refused("--no-tuning rules out --tune and --tuning-file");
  if (o.action == Action::ListSchedules && !o.schedules.forced.empty())
    return refused(
        "--list-schedules goes with --schedule all, top:N or random only");
  if (o.emitFile != "-" && o.action != Action::Emit)
    return refused("-o is for --emit; results are written by --out");
  if (o.action == Action::Emit && o.json && o.emitFile == "-")
    return refused("--emit with --json needs -o FILE");
  if (o.workgroups != 0 && (o.verifyAll || !o.outputs.empty()))
    return refused("--workgroups leaves most of the result unwritten, so it "
                   "rules out --out and --verify-all");
  return {};
}

Result<Options>
nnmlir::parseOptions(const std::vector<std::string> &arguments) {
  Options options;
  options.jobs = hostCores();
  auto problem = parseCommandLine(arguments, optionTable(options));
  NN_TRY(problem);
  if (options.action == Action::Help)
    return options;
  options.problem = *problem;
  options.verify |= options.verifyAll;
  // A later kernel would read what never ran. Counts do not depend on that.
  options.singleKernel |=
      options.workgroups != 0 && (options.verify || !options.profile);
  NN_TRY(checkCombination(options));
  if (options.tune) {
    options.verify = options.bench = true;
    if (options.schedules.best == 0)
      options.schedules.best = kTunedCandidates;
  }
  if (!options.target.empty())
    NN_TRY(checkTarget(options.target));
  return options;
}

std::string nnmlir::helpText() {
  Options unused;
  return "usage: nn-run PROBLEM [options]\n"
         "       nn-run --problems FILE [options]\n\n"
         "Compiles a problem and runs it on a GPU, or in the emulator.\n"
         "PROBLEM is a MIOpenDriver line (conv, ctc, dropout or grnn), a Miir\n"
         "option string, a Tensile identifier with its sizes, or an MLIR\n"
         "file:\n\n"
         "  nn-run \"convfp16 -n 1 -c 64 -H 28 -W 28 -k 64 -F 1\" "
         "--verify\n\n" +
         describeOptions(optionTable(unused)) +
         "\nExit status: 0 success, 1 a wrong result or a failed run, 2 input "
         "refused.\n";
}

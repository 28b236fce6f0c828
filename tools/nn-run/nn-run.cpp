//===- nn-run.cpp - Compiles, runs, verifies and times problems -----------===//

#include "Files.h"
#include "Restart.h"
#include "Session.h"

#include <iostream>

using namespace nnmlir;

static int fail(const Error &error) {
  std::cerr << "nn-run: error: " << error.message << '\n';
  return exitStatusOf(error);
}

static Result<int> run(int argc, char **argv) {
  Result<Options> options = parseOptions({argv + 1, argv + argc});
  NN_TRY(options);
  if (options->action == Action::Help) {
    NN_TRY(writeFile("-", helpText()));
    return 0;
  }
  NN_TRY(keepStandardInput(*options));
  Progress progress = inheritedProgress();
  Result<Plan> plan = makePlan(*options);
  if (progress.next != 0 &&
      (!plan || progress.next < 0 || progress.next > std::ssize(plan->trials)))
    return failedWith("cannot read the problems again after the GPU's fault");
  NN_TRY(plan);

  Report report(*plan, *options, progress);
  runTrials(*plan, *options, report, [&] {
    bool isLast = report.progress().next == std::ssize(plan->trials);
    // Not exit: the driver's clean-up would wait for a kernel that hangs.
    std::_Exit(isLast ? report.finish()
                      : fail(restart(argv, *options, report.progress())));
  });
  return report.finish();
}

int main(int argc, char **argv) {
  Result<int> status = run(argc, argv);
  return status ? *status : fail(status.error());
}

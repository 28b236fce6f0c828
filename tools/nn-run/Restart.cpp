//===- Restart.cpp - Carrying on after a GPU fault ------------------------===//

#include "Restart.h"

#include "Files.h"
#include "nn-mlir/Problem/Text.h"

#include "llvm/Support/FileSystem.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

using namespace nnmlir;

static constexpr const char *kProgressVariable = "NN_RUN_PROGRESS";

Progress nnmlir::inheritedProgress() {
  const char *text = std::getenv(kProgressVariable);
  auto counts = parseIntegers(text ? text : "", kProgressVariable);
  if (!counts || counts->size() != 5)
    return {};
  const std::vector<int64_t> &n = *counts;
  return {n[0], n[1], n[2], n[3], n[4]};
}

static bool readsStandardInput(const Options &options) {
  return options.problem == "-" || options.problemsFile == "-";
}

Status nnmlir::keepStandardInput(const Options &options) {
  if (!readsStandardInput(options))
    return {};
  Result<std::string> bytes = readFile("-");
  NN_TRY(bytes);
  std::FILE *copy = std::tmpfile();
  if (!copy ||
      std::fwrite(bytes->data(), 1, bytes->size(), copy) != bytes->size() ||
      std::fflush(copy) != 0 || dup2(fileno(copy), STDIN_FILENO) < 0 ||
      std::fclose(copy) != 0 || lseek(STDIN_FILENO, 0, SEEK_SET) != 0)
    return failedWith("cannot keep a copy of standard input: ",
                      std::strerror(errno));
  return {};
}

Error nnmlir::restart(char **argv, const Options &options,
                      const Progress &progress) {
  if (readsStandardInput(options))
    lseek(STDIN_FILENO, 0, SEEK_SET);
  std::string counts =
      join(std::array{progress.next, progress.passed, progress.failed,
                      progress.refused, progress.repeats},
           ",");
  setenv(kProgressVariable, counts.c_str(), /*overwrite=*/1);
  std::string program = llvm::sys::fs::getMainExecutable(
      argv[0], reinterpret_cast<void *>(&inheritedProgress));
  execv(program.c_str(), argv);
  return failedWith("cannot restart after the GPU's fault: ",
                    std::strerror(errno));
}

/*===- Beside.c - One of our libraries and another LLVM in a process ------===*\
|*
|* Usage: beside OUR_LIBRARY LLVM_LIBRARY...
|*
|* Loads each LLVM before and after ours, with all symbols global. Ours must
|* compile; the other must not see its targets, and must still work. The
|* process keeps its signal handlers.
|*
\*===----------------------------------------------------------------------===*/

#include "nn-mlir-c/Compiler.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition)                                                     \
  ((condition) ? (void)0 : (fprintf(stderr, "not %s\n", #condition), exit(1)))
#define CALL(library, name) ((__typeof__(&name))find(library, #name))

void *miirCreateHandle(const char *options);
int miirLowerBin(void *handle);
void *LLVMGetFirstTarget(void);
void LLVMInitializeAMDGPUTargetInfo(void);
void *LLVMModuleCreateWithName(const char *name);
char *LLVMPrintModuleToString(void *module);

static const char kProblem[] =
    " --x2 1 --operation conv2d --arch gfx942 --groupsize 1 --fil_layout GNCHW"
    " --fil_type fp32 --in_layout NGCHW --out_layout NGCHW --in_type fp32"
    " --out_type fp32 --batchsize 1 --in_channels 4 --out_channels 4 --in_h 4"
    " --in_w 4 --out_h 2 --out_w 2 --fil_h 3 --fil_w 3 --kernel_name conv";

static void *load(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  if (!library)
    fprintf(stderr, "%s\n", dlerror());
  REQUIRE(library);
  return library;
}

static void *find(void *library, const char *name) {
  void *symbol = dlsym(library, name);
  REQUIRE(symbol);
  return symbol;
}

static void compile(void *ours) {
  if (dlsym(ours, "miirLowerBin")) {
    void *handle = CALL(ours, miirCreateHandle)(kProblem);
    REQUIRE(CALL(ours, miirLowerBin)(handle) == 0);
    return;
  }
  NnmlirCompileOptions options = {.structSize = sizeof options};
  NnmlirProblem *problem;
  NnmlirPackage *package;
  REQUIRE(CALL(ours, nnmlirParseProblems)(kProblem, &problem, 1, NULL) == 0);
  REQUIRE(CALL(ours, nnmlirCompile)(problem, &options, &package) == 0);
}

static void share(const char *ourPath, const char *llvmPath, int llvmFirst) {
  if (llvmFirst)
    load(llvmPath);
  void *ours = load(ourPath), *llvm = load(llvmPath);
  signal(SIGINT, SIG_IGN);
  compile(ours);
  REQUIRE(signal(SIGINT, SIG_DFL) == SIG_IGN);
  REQUIRE(signal(SIGSEGV, SIG_DFL) == SIG_DFL);
  REQUIRE(!CALL(llvm, LLVMGetFirstTarget)());
  CALL(llvm, LLVMInitializeAMDGPUTargetInfo)();
  REQUIRE(CALL(llvm, LLVMGetFirstTarget)());
  void *module = CALL(llvm, LLVMModuleCreateWithName)("theirs");
  compile(ours);
  REQUIRE(strstr(CALL(llvm, LLVMPrintModuleToString)(module), "theirs"));
}

int main(int argc, char **argv) {
  REQUIRE(argc > 2);
  for (int i = 2; i < argc; ++i) {
    for (int llvmFirst = 0; llvmFirst < 2; ++llvmFirst) {
      fprintf(stderr, "%s %s\n", argv[i], llvmFirst ? "first" : "second");
      if (fork() == 0) {
        share(argv[1], argv[i], llvmFirst);
        exit(0);
      }
      int status = 1;
      wait(&status);
      REQUIRE(status == 0);
    }
  }
  return 0;
}

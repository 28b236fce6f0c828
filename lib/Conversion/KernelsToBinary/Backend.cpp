//===- Backend.cpp - LLVM and lld, in process -----------------------------===//

#include "Backend.h"
#include "DeviceLibs.h"
#include "ShiftAddFix.h"

#include "lld/Common/Driver.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <csignal>
#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace nnmlir;

/// The kernels arrive unrolled and vectorised, so this is as good as -O2, and
/// several times quicker. Without loop-rotate, the loop copies its sums.
static constexpr llvm::StringLiteral kPipeline =
    "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa("
    "loop-rotate,licm),early-cse)";
/// Leaves nothing of a linked library but its code inside the kernels.
static constexpr llvm::StringLiteral kInlinePrefix =
    "always-inline,function(sroa),";
static constexpr llvm::StringLiteral kInlineSuffix = ",globaldce";
/// Finds the hidden arguments and preloaded registers that a kernel can do
/// without.
static constexpr llvm::StringLiteral kAmdSuffix = ",amdgpu-attributor";

namespace {
/// The code generator's passes, with ShiftAddFix and without the strength
/// reductions. Addresses arrive in the form that they should keep, and those
/// passes would take most of the time to give each division in a loop a 64-bit
/// counter of its own. LLVM's options for this are global, and belong to the
/// host.
class CodeGenPasses : public llvm::legacy::PassManager {
public:
  void add(llvm::Pass *pass) override {
    const llvm::PassInfo *info = llvm::Pass::lookupPassInfo(pass->getPassID());
    llvm::StringRef name = info ? info->getPassArgument() : "";
    if (name == "si-fix-sgpr-copies")
      PassManager::add(createShiftAddFix());
    if (llvm::is_contained({"loop-reduce", "slsr", "nary-reassociate"}, name))
      delete pass;
    else
      PassManager::add(pass);
  }
};
} // namespace

static void initialiseTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    // lld's first link would register the other targets, and that is not safe
    // while another thread looks one up.
    llvm::InitializeAllTargetInfos();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
    LLVMInitializeAMDGPUAsmParser();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
}

/// On gfx906 and gfx908, MLIR writes a barrier as assembly. LLVM would copy
/// that into both sides of a branch, where a wave passes it twice or never.
static void keepBarriersTogether(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &instruction : llvm::instructions(function))
      if (auto *call = llvm::dyn_cast<llvm::CallInst>(&instruction))
        if (auto *text =
                llvm::dyn_cast<llvm::InlineAsm>(call->getCalledOperand());
            text && text->getAsmString().contains("s_barrier"))
          call->setConvergent();
}

static Status optimise(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(graphs);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, graphs, modules);
  llvm::ModulePassManager passes;
  std::string pipeline = kPipeline.str();
  if (machine.getTargetTriple().isAMDGCN()) {
    keepBarriersTogether(module);
    if (callsDeviceLibs(module)) {
      NN_TRY(linkDeviceLibs(module, machine.getTargetCPU()));
      pipeline = (kInlinePrefix + kPipeline + kInlineSuffix).str();
    }
    pipeline += kAmdSuffix;
  }
  if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
    return failedWith("LLVM refused its pipeline: ",
                      llvm::toString(std::move(error)));
  passes.run(module, modules);
  return {};
}

/// lld asks LLVM to remove its output on a signal, and the first such request
/// replaces the process's signal handlers and the thread's signal stack. This
/// makes that request, for `path`, and then gives the host its own back.
static void keepHostSignals(llvm::StringRef path) {
  constexpr int kStandardSignals = 32;
  struct sigaction actions[kStandardSignals] = {};
  stack_t stack = {};
  sigaltstack(nullptr, &stack);
  for (int number = 1; number < kStandardSignals; ++number)
    sigaction(number, nullptr, &actions[number]);
  llvm::sys::RemoveFileOnSignal(path);
  llvm::sys::DontRemoveFileOnSignal(path);
  for (int number = 1; number < kStandardSignals; ++number)
    sigaction(number, &actions[number], nullptr);
  sigaltstack(&stack, nullptr);
}

/// lld reads and writes only files.
static Result<std::string> link(llvm::StringRef object) {
  llvm::SmallString<128> input, output;
  int descriptor = -1;
  if (std::error_code error =
          llvm::sys::fs::createTemporaryFile("nn-mlir", "o", descriptor, input))
    return failedWith("cannot create a temporary file for the linker: ",
                      error.message());
  llvm::FileRemover removeInput(input);
  llvm::raw_fd_ostream stream(descriptor, /*shouldClose=*/true);
  stream << object;
  stream.close();
  std::error_code error = stream.error();
  stream.clear_error();
  if (!error)
    error = llvm::sys::fs::createTemporaryFile("nn-mlir", "hsaco", output);
  if (error)
    return failedWith("cannot write a temporary file for the linker: ",
                      error.message());
  llvm::FileRemover removeOutput(output);

  static std::once_flag signalsKept;
  std::call_once(signalsKept, keepHostSignals, output.str());
  std::string messages;
  llvm::raw_string_ostream log(messages);
  // lld keeps global state.
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  lld::Result linked = lld::lldMain({"ld.lld", "-shared", "--no-undefined",
                                     "--threads=1", "--no-mmap-output-file",
                                     input.c_str(), "-o", output.c_str()},
                                    log, log, {{lld::Gnu, &lld::elf::link}});
  lock.unlock();
  if (linked.retCode != 0)
    return failedWith("linking the code object failed: ", messages);
  auto buffer = llvm::MemoryBuffer::getFile(output);
  if (!buffer)
    return failedWith("cannot read the linked code object: ",
                      buffer.getError().message());
  return (*buffer)->getBuffer().str();
}

Result<std::string> nnmlir::runBackend(llvm::Module &module,
                                       const BackendTarget &target,
                                       BackendOutput output) {
  initialiseTargets();
  llvm::Triple triple(target.triple);
  std::string errors;
  const llvm::Target *backend =
      llvm::TargetRegistry::lookupTarget(triple, errors);
  if (!backend)
    return refused(errors);
  // ptxas optimises PTX again, and LLVM's own efforts only slow the compiler.
  auto level = triple.isNVPTX() ? llvm::CodeGenOptLevel::Less
                                : llvm::CodeGenOptLevel::Default;
  std::unique_ptr<llvm::TargetMachine> machine(
      backend->createTargetMachine(triple, target.processor, target.features,
                                   {}, llvm::Reloc::PIC_, std::nullopt, level));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  // The default handler prints, and exits on an error.
  module.getContext().setDiagnosticHandlerCallBack(
      [](const llvm::DiagnosticInfo *info, void *context) {
        if (info->getSeverity() != llvm::DS_Error)
          return;
        llvm::raw_string_ostream stream(*static_cast<std::string *>(context));
        llvm::DiagnosticPrinterRawOStream printer(stream);
        info->print(printer);
      },
      &errors);
  NN_TRY(optimise(module, *machine));

  llvm::SmallString<0> code;
  llvm::raw_svector_ostream stream(code);
  bool links = output == BackendOutput::Binary && triple.isAMDGCN();
  if (output == BackendOutput::Llvm) {
    module.print(stream, nullptr);
  } else {
    CodeGenPasses passes;
    if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                     links
                                         ? llvm::CodeGenFileType::ObjectFile
                                         : llvm::CodeGenFileType::AssemblyFile))
      return failedWith("LLVM cannot emit code for ", target.processor.str());
    passes.run(module);
  }
  if (!errors.empty())
    return failedWith("LLVM failed: ", errors);
  return links ? link(code) : std::string(code);
}

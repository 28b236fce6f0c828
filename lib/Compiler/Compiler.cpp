//===- Compiler.cpp - From a problem to a kernel package ------------------===//

#include "nn-mlir/Compiler/Compiler.h"
#include "Packager.h"
#include "nn-mlir/Compiler/Pipeline.h"
#include "nn-mlir/Dialect/NN/IR/NN.h"
#include "nn-mlir/Schedule/Scheduler.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace nnmlir;

static constexpr size_t kMaxNameLength = 1024;

namespace {

/// A context that collects its errors rather than printing them. Each
/// compilation has its own, so threads share nothing and memory stays flat.
class Workbench {
public:
  Workbench() : context(MLIRContext::Threading::DISABLED) {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);
    context.getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
      if (diagnostic.getSeverity() != DiagnosticSeverity::Error ||
          !firstError.empty())
        return;
      if (auto place = dyn_cast<FileLineColLoc>(diagnostic.getLocation()))
        firstError = concat(place.getFilename().str(), ":", place.getLine(),
                            ":", place.getColumn(), ": ");
      firstError += diagnostic.str();
    });
  }

  /// Builds the problem's module and runs the passes up to `stage`.
  Status lower(const ConvProblem &problem, const CompileOptions &options,
               Stage stage, const MiirEntry *miir = nullptr);
  /// The object of the module's gpu.binary, or else the module as text.
  std::string output();

  std::string firstError;
  MLIRContext context;
  OwningOpRef<ModuleOp> module;
};

/// A problem as the scheduler sees it.
struct Scheduling {
  Target target;
  Gemm gemm;
};

} // namespace

static Result<Scheduling> prepare(const ConvProblem &problem,
                                  const CompileOptions &options) {
  NN_TRY(validate(problem));
  Result<Target> target = parseTarget(options.target);
  NN_TRY(target);
  Result<ImplicitGemm> implicit = toImplicitGemm(problem);
  NN_TRY(implicit);
  return Scheduling{*target, implicit->gemm};
}

/// Refuses whatever the passes would, so that an error from them is a failure.
/// Returns the options with the target and the schedule spelled out.
static Result<CompileOptions> decide(const ConvProblem &problem,
                                     CompileOptions options) {
  NN_TRY(checkKernelName(options.kernelName));
  if (options.codeObjectVersion < 4 || options.codeObjectVersion > 6)
    return refused("expected the code object version 4, 5 or 6, but got ",
                   options.codeObjectVersion);
  Result<Scheduling> scheduling = prepare(problem, options);
  NN_TRY(scheduling);
  Result<Schedule> schedule =
      chooseSchedule(scheduling->gemm, *scheduling->target.chip,
                     options.schedule, options.singleKernel);
  NN_TRY(schedule);
  options.target = scheduling->target.name;
  options.schedule = toString(*schedule);
  return options;
}

Status Workbench::lower(const ConvProblem &problem,
                        const CompileOptions &options, Stage stage,
                        const MiirEntry *miir) {
  context.loadDialect<func::FuncDialect, nn::NNDialect>();
  OpBuilder builder(&context);
  Location location = builder.getUnknownLoc();
  module = ModuleOp::create(location);
  builder.setInsertionPointToStart(module->getBody());
  auto types = llvm::map_to_vector(kTensorRoles, [&](TensorRole role) -> Type {
    return nn::getTensorType(&context, problem, role);
  });
  auto function = func::FuncOp::create(builder, location, options.kernelName,
                                       builder.getFunctionType(types, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  nn::ConvOpInterface op =
      nn::createConv(builder, location, problem, function.getArguments());
  func::ReturnOp::create(builder, location);
  if (options.kernelName.empty())
    function.setName(op->getName().stripDialect());

  PassManager passes(&context);

  buildPipeline(passes, options, stage, miir);
  if (failed(verify(*module)) || failed(passes.run(*module)))
    return failedWith("compilation failed: ", firstError);
  return {};
}

std::string Workbench::output() {
  for (auto binary : module->getOps<gpu::BinaryOp>())
    return cast<gpu::ObjectAttr>(binary.getObjects()[0]).getObject().str();
  std::string text;
  llvm::raw_string_ostream stream(text);
  module->print(stream);
  return StringRef(text).rtrim().str() + "\n";
}

Status nnmlir::checkKernelName(std::string_view name) {
  if (name.size() > kMaxNameLength ||
      (!name.empty() && llvm::isDigit(name.front())) || name == "_" ||
      !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
    return refused("expected the kernel name to be a C identifier of at most ",
                   kMaxNameLength, " characters");
  return {};
}

Status nnmlir::checkTarget(std::string_view target) {
  NN_TRY(parseTarget(target));
  return {};
}

bool nnmlir::hasFnuzFloats(std::string_view target) {
  Result<Target> parsed = parseTarget(target);
  return parsed && parsed->chip->multiplies(OperandKind::FP8Fnuz);
}

Result<std::vector<std::string>>
nnmlir::listSchedules(const ConvProblem &problem,
                      const CompileOptions &options) {
  Result<Scheduling> scheduling = prepare(problem, options);
  NN_TRY(scheduling);
  Result<std::vector<Schedule>> ranked = rankSchedules(
      scheduling->gemm, *scheduling->target.chip, {options.singleKernel});
  NN_TRY(ranked);
  std::vector<std::string> texts;
  for (const Schedule &schedule : *ranked)
    texts.push_back(toString(schedule));
  return texts;
}

Result<Package> nnmlir::compile(const ConvProblem &problem,
                                const CompileOptions &given) {
  Result<CompileOptions> options = decide(problem, given);
  NN_TRY(options);
  Workbench bench;
  NN_TRY(bench.lower(problem, *options, Stage::Binary));
  Result<Package> package = buildPackage(
      *bench.module,
      static_cast<int32_t>(parseSchedule(options->schedule)->indexBits / 8));
  NN_TRY(package);
  package->target = options->target;
  package->schedule = options->schedule;
  for (auto [spec, role] : llvm::zip(package->tensors, kTensorRoles))
    spec.name = problem.tensor(role).name;
  return package;
}

Result<std::string> nnmlir::emit(const ConvProblem &problem,
                                 const CompileOptions &given, Stage stage) {
  NN_TRY(validate(problem));
  Result<CompileOptions> options =
      stage == Stage::NN ? given : decide(problem, given);
  NN_TRY(options);
  Workbench bench;
  NN_TRY(bench.lower(problem, *options, stage));
  return bench.output();
}

Result<std::string> nnmlir::compileMiirKernel(const ConvProblem &problem,
                                              const CompileOptions &given,
                                              const MiirEntry &entry) {
  Result<CompileOptions> options = decide(problem, given);
  NN_TRY(options);
  Workbench bench;
  NN_TRY(bench.lower(problem, *options, Stage::Binary, &entry));
  return bench.output();
}

/// MLIR's parser recurses once per bracket, and per sign in an affine
/// expression, so without a limit a file could overflow the stack.
static Status checkNesting(StringRef text) {
  constexpr int64_t kMaxMarks = 1000;
  int64_t marks = 0;
  for (StringRef line : llvm::split(text, '\n'))
    if (!line.ltrim().starts_with("//"))
      marks += llvm::count_if(
          line, [](char c) { return StringRef("([{<+-*").contains(c); });
  if (marks > kMaxMarks)
    return refused("expected an MLIR module of one op, with at most ",
                   kMaxMarks, " opening brackets and operators");
  return {};
}

Result<ConvProblem> nnmlir::parseModule(std::string_view text,
                                        std::string_view fileName) {
  NN_TRY(checkNesting(text));
  Workbench bench;
  // The lexer needs the terminator that a std::string has.
  bench.module =
      parseSourceString<ModuleOp>(std::string(text), &bench.context, fileName);
  if (!bench.module)
    return refused(bench.firstError);
  Block &body = *bench.module->getBody();
  auto function = llvm::hasSingleElement(body)
                      ? dyn_cast<func::FuncOp>(body.front())
                      : nullptr;
  auto op = function && function.getBody().hasOneBlock() &&
                    function.front().getOperations().size() == 2
                ? dyn_cast<nn::ConvOpInterface>(function.front().front())
                : nullptr;
  if (!op || function.getNumArguments() != kTensorRoles.size() ||
      !llvm::all_of(function.getArguments(),
                    [](Value argument) { return argument.hasOneUse(); }))
    return refused(fileName, ": expected one function that applies one nn op "
                             "to its three arguments");
  Result<ConvProblem> problem = op.getProblem();
  for (TensorRole role : kTensorRoles)
    problem->tensor(role).name =
        concat("arg", cast<BlockArgument>(op.getTensor(role)).getArgNumber());
  return problem;
}

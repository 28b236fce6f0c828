//===- Case.h - One problem, ready to compile and run -----------*- C++ -*-===//

#ifndef NN_MLIR_TOOLS_NN_RUN_CASE_H
#define NN_MLIR_TOOLS_NN_RUN_CASE_H

#include "Options.h"
#include "nn-mlir/Problem/ConvRequest.h"
#include "nn-mlir/Reference/ConvReference.h"
#include "nn-mlir/Runtime/Device.h"

#include <mutex>

namespace nnmlir {

/// The arrays of `--in`, by tensor name.
using Arrays = std::map<std::string, Array>;

/// One direction of one problem on one target. Its schedules share its inputs
/// and reference values.
class Case {
public:
  /// `gpu` is null where the emulator runs the code, or nothing does.
  static Result<std::shared_ptr<Case>> create(ConvRequest request,
                                              std::string target, Device *gpu,
                                              const Options &options,
                                              const Arrays &arrays);

  const ConvRequest &request() const { return asked; }
  const std::string &target() const { return chip; }
  Device *gpu() const { return card; }
  CompileOptions compileOptions(const std::string &schedule) const;

  /// The problem with the extents of the launch, where those are dynamic.
  const ConvProblem &launched() const { return values.problem(); }
  /// The launched tensors in the package's order, at the address 0.
  std::vector<MemRef> memrefs() const;

  const ConvReference &reference() const { return values; }
  /// Computed by the first caller; others wait for it.
  std::span<const ExpectedElement> expected() const;

  Case(ConvRequest request, std::string target, Device *gpu,
       const Options &options, ConvReference reference)
      : asked(std::move(request)), chip(std::move(target)), card(gpu),
        options(options), values(std::move(reference)) {}

private:
  ConvRequest asked;
  std::string chip;
  Device *card;
  const Options &options;
  ConvReference values;
  mutable std::once_flag computed;
  mutable std::vector<ExpectedElement> elements;
};

} // namespace nnmlir

#endif // NN_MLIR_TOOLS_NN_RUN_CASE_H

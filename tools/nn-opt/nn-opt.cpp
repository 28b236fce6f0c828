//===- nn-opt.cpp - Runs the project's passes on MLIR files ---------------===//

#include "nn-mlir/Compiler/Pipeline.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  nnmlir::registerDialects(registry);
  nnmlir::registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "nn-mlir's pass driver\n", registry));
}

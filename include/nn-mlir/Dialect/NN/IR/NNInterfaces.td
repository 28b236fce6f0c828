//===- NNInterfaces.td - Interfaces of the nn dialect ------*- tablegen -*-===//

#ifndef NN_MLIR_DIALECT_NN_IR_NNINTERFACES_TD
#define NN_MLIR_DIALECT_NN_IR_NNINTERFACES_TD

include "mlir/IR/OpBase.td"

def ConvOpInterface : OpInterface<"ConvOpInterface"> {
  let cppNamespace = "::nnmlir::nn";
  let description = [{
    A convolution, or one of its two gradients. Names refer to the forward
    convolution: the input is x or dx, the filter w or dw, the output y or dy.
  }];
  let methods = [
    InterfaceMethod<"Which tensor the op writes.",
      "::nnmlir::Direction", "getDirection">,
    InterfaceMethod<"x or dx.",
      "::mlir::TypedValue<::mlir::MemRefType>", "getInput">,
    InterfaceMethod<"w or dw.",
      "::mlir::TypedValue<::mlir::MemRefType>", "getFilter">,
    InterfaceMethod<"y or dy.",
      "::mlir::TypedValue<::mlir::MemRefType>", "getOutput">,
    InterfaceMethod<"The op as plain values, or what is wrong with it.",
      "::nnmlir::Result<::nnmlir::ConvProblem>", "getProblem">,
  ];
  let extraSharedClassDeclaration = [{
    ::mlir::TypedValue<::mlir::MemRefType> getTensor(::nnmlir::TensorRole role) {
      return role == ::nnmlir::TensorRole::Input    ? $_op.getInput()
             : role == ::nnmlir::TensorRole::Filter ? $_op.getFilter()
                                                    : $_op.getOutput();
    }
  }];
}

#endif // NN_MLIR_DIALECT_NN_IR_NNINTERFACES_TD

//===- Precompiled.h - Common MLIR headers ------------------ -*- C++
//-*-===//
//
// Compiled once, which halves the build. No source may rely on it.
//
//===----------------------------------------------------------------------===//

#ifndef NN_MLIR_DIALECT_PRECOMPILED_H
#define NN_MLIR_DIALECT_PRECOMPILED_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/Pass/Pass.h"

#endif // NN_MLIR_DIALECT_PRECOMPILED_H

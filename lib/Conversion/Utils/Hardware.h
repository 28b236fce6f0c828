//===- Hardware.h - What every kernel asks of a chip ------------*- C++ -*-===//

#ifndef NN_MLIR_CONVERSION_UTILS_HARDWARE_H
#define NN_MLIR_CONVERSION_UTILS_HARDWARE_H

#include "nn-mlir/Dialect/Utils/Expr.h"
#include "nn-mlir/Target/Chip.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace nnmlir {

/// The same on both vendors.
inline constexpr unsigned kGlobalSpace = 1, kSharedSpace = 3;

/// A pointer plus a byte offset.
mlir::Value advance(Emitter &b, mlir::Value pointer, const Int &offsetBytes);

/// The upper half of the product of two unsigned i32 values.
mlir::Value multiplyHigh(Emitter &b, Vendor vendor, mlir::Value lhs,
                         mlir::Value rhs);

/// A kernel's shared memory, and the size that its launch gives, if any. AMD
/// kernels declare the size, as Miir hosts give none at launch. NVIDIA kernels
/// can get more than 48 KiB only at launch.
mlir::LLVM::GlobalOp declareShared(Emitter &b, const Chip &chip,
                                   llvm::StringRef kernel, int64_t bytes);
mlir::Value sharedAtLaunch(Emitter &host, const Chip &chip, int64_t bytes);

/// An i32 that all lanes of a wave agree on, read from one so that the back end
/// knows it.
mlir::Value uniform(Emitter &b, const Chip &chip, mlir::Value number);

/// For AMD alone: a uniform word, whose value LLVM cannot fold into its users.
mlir::Value opaqueScalar(Emitter &b, mlir::Value word);

/// For AMD alone: LLVM's scheduler moves no instruction past this point.
void pinOrder(Emitter &b);

/// A use that costs no instruction, so that LLVM has the value ready here.
void keepHere(Emitter &b, mlir::Value value);

/// Waits for the workgroup, and for its accesses to shared memory.
void sharedBarrier(Emitter &b, const Chip &chip);

/// These five are for NVIDIA alone.
void syncWarp(Emitter &b);
/// Waits for all that the thread has started by cp.async.
void awaitAsyncCopies(Emitter &b);
/// Waits until so many threads have come to the barrier with a number.
void namedBarrier(Emitter &b, const Int &number, int64_t threads);
/// Of the shared memory of any workgroup in the cluster.
mlir::Type clusterPointerType(Emitter &b);
/// What a copy by TMA takes to reach a place in shared memory: its pointer, and
/// with `multicast` the mask of both workgroups of a pair.
std::pair<mlir::Value, mlir::Value>
copyDestination(Emitter &b, mlir::Value shared, bool multicast);

/// PTX that stays in its place among other effects. It has a result unless
/// `type` is null.
mlir::Value emitPtx(Emitter &b, mlir::Type type, mlir::ValueRange operands,
                    llvm::StringRef text, llvm::StringRef constraints);

/// Loads from NVIDIA's global or shared memory, or gives 0. LLVM has no
/// predicated load, and ptxas leaves a branch around each one. A value shorter
/// than a word is widened.
mlir::Value loadIf(Emitter &b, mlir::Value condition, mlir::Type type,
                   mlir::Value pointer, int64_t offsetBytes = 0);

/// NVIDIA's ldmatrix: a word of each of two or four 8x8 matrices of 16-bit
/// elements. Lane 8i + j points to row j of matrix i.
Values loadMatrices(Emitter &b, mlir::Value row, int64_t count,
                    bool transposed);

/// NVIDIA's prmt. Each hexadecimal digit of `selector` gives a byte of the
/// result as one of the eight of `low` and `high`.
mlir::Value permuteBytes(Emitter &b, mlir::Value low, mlir::Value high,
                         const Int &selector);

/// For NVIDIA alone: a word of two f16, from an i16 of two fp8 of a type.
mlir::Value widenPair(Emitter &b, ElementType type, mlir::Value pair);

} // namespace nnmlir

#endif // NN_MLIR_CONVERSION_UTILS_HARDWARE_H

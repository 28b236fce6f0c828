//===- Emulator.cpp - The emulator as a device of the C API ---------------===//

#include "nn-mlir/Emulator/Emulator.h"
#include "Handles.h"
#include "nn-mlir-c/Compiler.h"
#include "nn-mlir/Target/Chip.h"

using namespace nnmlir;
using namespace nnmlir::capi;

NnmlirStatus nnmlirOpenEmulator(const char *target, NnmlirDevice **device) {
  return guarded([&]() -> Status {
    NN_CLEAR(device);
    NN_REQUIRE(target);
    Result<Target> parsed = parseTarget(target);
    NN_TRY(parsed);
    Result<std::unique_ptr<Emulator>> emulator = createEmulator(parsed->name);
    NN_TRY(emulator);
    *device = new NnmlirDevice{std::move(*emulator), parsed->name,
                               /*emulated=*/true};
    return {};
  });
}

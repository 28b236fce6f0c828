"""Configures lit for the .mlir and .test files. The build folder's site file loads this."""

import os
import shutil
from pathlib import Path

import lit.formats

source = Path(__file__).resolve().parent
venv = source.parent / ".venv" / "bin"

config.name = "nn-mlir"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "Integration", "unit"]
config.test_source_root = str(source)
config.test_exec_root = f"{config.build_dir}/test"

# nn-opt, nn-gen and nn-run; FileCheck, not, split-file, llvm-mc and clang; python3 with NumPy.
path = [f"{config.build_dir}/bin", config.llvm_tools_dir, str(venv), os.environ["PATH"]]
config.environment["PATH"] = os.pathsep.join(path)
# The tests expect the emulator, also on a machine with a GPU.
config.environment["NN_CUDA_LIBRARY"] = config.environment["NN_HIP_LIBRARY"] = os.devnull
# No kernel cache, but for tests that name a folder of their own.
config.environment["NN_CACHE_DIR"] = ""
config.substitutions.append(("%python", "python3"))

# For REQUIRES lines.
for tool in ("clang", "ptxas"):
    if shutil.which(tool, path=config.environment["PATH"]):
        config.available_features.add(tool)
if data := os.environ.get("NN_TEST_DATA"):
    config.available_features.add("test-data")
    config.environment["NN_TEST_DATA"] = str(Path(data).resolve())
    config.substitutions.append(("%test_data", config.environment["NN_TEST_DATA"]))

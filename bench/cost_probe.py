"""A copy of the cost model whose constants can be changed while it runs."""

import ctypes
import json
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "lib" / "Schedule"
LIBRARIES = ("NNCostProbe", "NNSchedule", "NNProblem", "NNTarget", "NNSupport")

DECLARATION = re.compile(r"^static constexpr ((?:double|PerVendor) [^;]*;)", re.MULTILINE)
# Of a PerVendor, this finds NVIDIA's value, which also comes first in memory.
DEFINITION = re.compile(r"(k\w+) =\s+\{?([\d.e-]+)[,;]")


@dataclass(frozen=True)
class Constant:
    file: Path
    name: str
    value: float
    # Of the value, in the file's text.
    span: tuple[int, int]

    @property
    def symbol(self) -> str:
        return f"{self.file.stem}_{self.name}"


def read_constants(file: Path) -> list[Constant]:
    text = file.read_text()
    return [
        Constant(file, found[1], float(found[2]), found.span(2))
        for declaration in DECLARATION.finditer(text)
        for found in DEFINITION.finditer(text, *declaration.span())
    ]


def write_constants(values: dict[Constant, float]) -> None:
    for constant in sorted(values, key=lambda constant: constant.span, reverse=True):
        text = constant.file.read_text()
        start, end = constant.span
        number = np.format_float_positional(float(values[constant]), trim="-")
        constant.file.write_text(text[:start] + number + text[end:])


def compiler_of(build: Path) -> str:
    commands = json.loads((build / "compile_commands.json").read_text())
    (own,) = (entry for entry in commands if entry["file"].endswith("CostProbe.cpp"))
    return shlex.split(own["command"])[0]


class CostProbe:
    def __init__(self, build: Path, folder: Path) -> None:
        """Compiles in `folder`, and takes all but the model from the libraries in `build`."""
        self.constants: list[Constant] = []
        copies = []
        for file in sorted(SOURCES.glob("*Cost*.cpp")):
            own = read_constants(file)
            self.constants += own
            names = "".join(f"#define {constant.name} {constant.symbol}\n" for constant in own)
            copies.append(folder / file.name)
            copies[-1].write_text(names + DECLARATION.sub(r"\1", file.read_text()))
        shared = folder / "probe.so"
        command: list[str | Path] = [compiler_of(build), "-std=c++20", "-O1", "-fPIC", "-shared"]
        command += ["-o", shared]
        command += [f"-I{ROOT / 'include'}", f"-I{SOURCES}", *copies, "-Wl,-u,nnProbeAdd"]
        command += [build / "lib" / f"lib{name}.a" for name in LIBRARIES]
        subprocess.run(command, check=True)
        self.library = ctypes.CDLL(str(shared))
        self.library.nnProbeAdd.restype = ctypes.c_char_p
        self.count = 0

    def add(self, problem: str, target: str, schedule: str) -> str | None:
        """Gives the reason if the schedule cannot be estimated."""
        reason = self.library.nnProbeAdd(problem.encode(), target.encode(), schedule.encode())
        self.count += reason is None
        return str(reason.decode()) if reason else None

    def set(self, constant: Constant, value: float) -> None:
        ctypes.c_double.in_dll(self.library, constant.symbol).value = value

    def estimate(self) -> NDArray[np.float64]:
        microseconds = np.empty(self.count)
        self.library.nnProbeEstimate(microseconds.ctypes.data_as(ctypes.c_void_p))
        return microseconds

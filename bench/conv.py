"""A convolution as plain values, and the workload lists. The integration tests use it too."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

WORKLOADS = Path(__file__).resolve().parent / "workloads"

FORWARD, BACKWARD_DATA, BACKWARD_WEIGHT = DIRECTIONS = (
    "forward",
    "backward_data",
    "backward_weight",
)
# The names of the input, filter and output in each direction, and which of them is written.
TENSOR_NAMES = {
    FORWARD: ("x", "w", "y"),
    BACKWARD_DATA: ("dx", "w", "dy"),
    BACKWARD_WEIGHT: ("x", "dw", "dy"),
}
INPUT, FILTER, OUTPUT = ROLES = range(3)
RESULT_ROLE = {FORWARD: OUTPUT, BACKWARD_DATA: INPUT, BACKWARD_WEIGHT: FILTER}


@dataclass(frozen=True)
class ElementType:
    command: str
    operand_bytes: int
    result_bytes: int


TYPES = {
    "f32": ElementType("conv", 4, 4),
    "tf32": ElementType("conv", 4, 4),
    "f16": ElementType("convfp16", 2, 2),
    "bf16": ElementType("convbfp16", 2, 2),
    "int8": ElementType("convint8", 1, 4),
    "fp8": ElementType("convfp8", 1, 4),
    "bf8": ElementType("convbfp8", 1, 4),
}

NCHW, NHWC = ("NCHW",) * 3, ("NHWC",) * 3

# Per spatial axis: the flags of Axis's fields in order, then that of the output padding.
AXIS_FLAGS = {
    "D": "--in_d --fil_d --conv_stride_d --dilation_d --pad_d --pad_d_end --trans_output_pad_d",
    "H": "-H -y -u -l -p --pad_h_end -Y",
    "W": "-W -x -v -j -q --pad_w_end -X",
}


@dataclass(frozen=True)
class Axis:
    """Output position p reads p * stride + r * dilation - pad_start for each tap r."""

    input: int
    filter: int = 1
    stride: int = 1
    dilation: int = 1
    pad_start: int = 0
    pad_end: int = 0

    @property
    def slack(self) -> int:
        """How far the window can move within the padded input."""
        return self.input + self.pad_start + self.pad_end - self.dilation * (self.filter - 1) - 1

    @property
    def output(self) -> int:
        return self.slack // self.stride + 1

    def position(self, output: int, tap: int) -> int:
        return output * self.stride + tap * self.dilation - self.pad_start

    def inputs_read(self) -> int:
        read = {self.position(p, r) for p in range(self.output) for r in range(self.filter)}
        return sum(0 <= position < self.input for position in read)


def same(extent: int, taps: int = 3, stride: int = 1) -> Axis:
    """An axis padded by half its filter."""
    return Axis(extent, taps, stride, 1, taps // 2, taps // 2)


@dataclass(frozen=True)
class View:
    """Where a tensor lies in its buffer, in elements. No strides means dense."""

    strides: tuple[int, ...] = ()
    offset: int = 0


@dataclass(frozen=True)
class Conv:
    """Names always refer to the forward convolution, with channels summed over the groups."""

    n: int
    c: int
    k: int
    axes: tuple[Axis, ...]
    groups: int = 1
    type: str = "f16"
    direction: str = FORWARD
    # Per role, an order of NCHW or NCDHW, perhaps with a G. A filter's N is its k.
    layouts: tuple[str, str, str] = NHWC
    views: Mapping[int, View] = field(default_factory=dict)
    # The extents given at launch: "n,h,w".
    dynamic: str = ""
    # Spell the same computation as `-m trans`, which exchanges input and output.
    transposed: bool = False
    # The steps of --epilogue.
    epilogue: tuple[str, ...] = ()

    @property
    def spatial_letters(self) -> str:
        return "DHW"[-len(self.axes) :]

    @property
    def taps(self) -> int:
        return math.prod(axis.filter for axis in self.axes)

    @property
    def geometry(self) -> tuple[int, int, tuple[Axis, ...], int]:
        """What makes two layers the same, whatever their batch, type, layout and direction."""
        return self.c, self.k, self.axes, self.groups

    @property
    def result_role(self) -> int:
        return RESULT_ROLE[self.direction]

    @property
    def operand_roles(self) -> list[int]:
        return [role for role in ROLES if role != self.result_role]

    @property
    def asked_direction(self) -> str:
        """The direction as the line spells it."""
        exchanged = {FORWARD: BACKWARD_DATA, BACKWARD_DATA: FORWARD} if self.transposed else {}
        return exchanged.get(self.direction, self.direction)

    def name(self, role: int) -> str:
        return TENSOR_NAMES[self.asked_direction][OUTPUT - role if self.transposed else role]

    def plain_shape(self, role: int) -> tuple[int, ...]:
        """In the order NCHW."""
        if role == INPUT:
            return (self.n, self.c, *(axis.input for axis in self.axes))
        if role == FILTER:
            return (self.k, self.c // self.groups, *(axis.filter for axis in self.axes))
        return (self.n, self.k, *(axis.output for axis in self.axes))

    def permutation(self, role: int) -> list[int]:
        """For each axis of the layout but G, its place in `plain_shape`."""
        plain = "NC" + self.spatial_letters
        return [plain.index(letter) for letter in self.layouts[role] if letter != "G"]

    def shape(self, role: int) -> tuple[int, ...]:
        """In the order of the layout, without a group axis."""
        return tuple(self.plain_shape(role)[axis] for axis in self.permutation(role))

    def elements(self, role: int) -> int:
        return math.prod(self.plain_shape(role))

    def element_bytes(self, role: int) -> int:
        kind = TYPES[self.type]
        if role != self.result_role:
            return kind.operand_bytes
        return 1 if "requant" in self.epilogue else kind.result_bytes

    def tensor_bytes(self, role: int) -> int:
        return self.elements(role) * self.element_bytes(role)

    def residual_bytes(self) -> int:
        return self.tensor_bytes(self.result_role) * self.epilogue.count("residual")

    def multiply_adds(self) -> int:
        return self.elements(OUTPUT) * (self.c // self.groups) * self.taps

    def line(self) -> str:
        """The MIOpenDriver line."""
        c, k = (self.k, self.c) if self.transposed else (self.c, self.k)
        flags: dict[str, object] = {"-n": self.n, "-c": c, "-k": k}
        if len(self.axes) == 3:
            flags["--spatial_dim"] = 3
        for letter, axis in zip(self.spatial_letters, self.axes, strict=True):
            extent, taps, stride, dilation, start, end, output_pad = AXIS_FLAGS[letter].split()
            flags |= {extent: axis.output if self.transposed else axis.input, taps: axis.filter}
            flags |= {stride: axis.stride, dilation: axis.dilation, start: axis.pad_start}
            if axis.pad_end != axis.pad_start:
                flags[end] = axis.pad_end
            if self.transposed:
                flags[output_pad] = axis.slack % axis.stride
        flags |= {"-g": self.groups, "-F": 1 << DIRECTIONS.index(self.asked_direction)}
        layouts = self.layouts[::-1] if self.transposed else self.layouts
        flags |= zip(("-I", "-f", "-O"), layouts, strict=True)

        optional: dict[str, object] = {
            "-m": "trans" if self.transposed else "",
            "--tf32": int(self.type == "tf32"),
            "--dynamic": self.dynamic,
            "--epilogue": ",".join(self.epilogue),
        }
        for role, view in self.views.items():
            optional[f"--{self.name(role)}_strides"] = ",".join(map(str, view.strides))
            optional[f"--{self.name(role)}_offset"] = view.offset
        flags |= {flag: value for flag, value in optional.items() if value}
        return " ".join([TYPES[self.type].command, *(f"{f} {v}" for f, v in flags.items())])

    def summary(self) -> str:
        """Short enough for a table: "f16 NHWC n256 64>64 56x56 f3x3 s2"."""

        def per_axis(name: str) -> str:
            return "x".join(str(getattr(axis, name)) for axis in self.axes)

        parts = [self.type, self.layouts[INPUT], f"n{self.n}", f"{self.c}>{self.k}"]
        parts += [per_axis("input"), "f" + per_axis("filter")]
        unusual = {"s": self.axes[-1].stride, "d": self.axes[-1].dilation, "g": self.groups}
        parts += [f"{key}{value}" for key, value in unusual.items() if value != 1]
        return " ".join(parts + [f"+{step}" for step in self.epilogue])


def square(n: int, c: int, k: int, image: int, taps: int, stride: int = 1) -> Conv:
    return Conv(n, c, k, (same(image, taps, stride),) * 2)


@dataclass(frozen=True)
class Layer:
    """A line of a workload list."""

    conv: Conv
    # How often it occurs in its network.
    count: int
    comment: str


def parse_layer(text: str) -> Layer:
    """Reads the few flags that the workload lists use, all of which must be there."""
    line, _, comment = text.partition("#")
    command, *words = line.split()
    flags = dict(zip(words[::2], words[1::2], strict=True))
    axes = []
    for letter in {"2": "HW", "3": "DHW"}[flags.pop("--spatial_dim", "2")]:
        extent, taps, stride, dilation, pad = (
            int(flags.pop(flag)) for flag in AXIS_FLAGS[letter].split()[:5]
        )
        axes.append(Axis(extent, taps, stride, dilation, pad, pad))
    type = {kind.command: name for name, kind in TYPES.items() if name != "tf32"}[command]
    conv = Conv(
        n=int(flags.pop("-n")),
        c=int(flags.pop("-c")),
        k=int(flags.pop("-k")),
        axes=tuple(axes),
        groups=int(flags.pop("-g")),
        type="tf32" if type == "f32" and flags.pop("--tf32", "0") != "0" else type,
        direction=dict(zip("124", DIRECTIONS, strict=True))[flags.pop("-F")],
        layouts=(flags.pop("-I"), flags.pop("-f"), flags.pop("-O")),
        epilogue=tuple(filter(None, flags.pop("--epilogue", "").split(","))),
    )
    if any(step.startswith("cast") for step in conv.epilogue):
        raise ValueError("expected an epilogue with no cast, which the floor would ignore")
    if flags not in ({}, {"-m": "conv"}):
        raise ValueError(f"unexpected flags {flags}")
    counted = re.match(r"\s*x(\d+)\b(.*)", comment)
    if counted:
        return Layer(conv, int(counted[1]), counted[2].strip())
    return Layer(conv, 1, comment.strip())


def read_lines(name: str, parse: Callable[[str], T]) -> list[T]:
    """`name` is one of the lists in bench/workloads, or a path."""
    bundled = WORKLOADS / f"{name}.txt"
    path = bundled if bundled.exists() else Path(name)
    items = []
    for number, text in enumerate(path.read_text().splitlines(), start=1):
        try:
            if text.partition("#")[0].strip():
                items.append(parse(text))
        except KeyError as error:
            raise ValueError(f"{path}:{number}: {error} is missing or unknown") from error
        except ValueError as error:
            raise ValueError(f"{path}:{number}: {error}") from error
    return items


def read_workload(name: str) -> list[Layer]:
    return read_lines(name, parse_layer)

"""The vendor's convolutions through PyTorch, and their epilogues fused by it or torch.compile."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from conv import BACKWARD_DATA, FORWARD, OUTPUT, ROLES, Conv
from torch_peer import DTYPES, graph_us, library, set_count

DEVICE = "cuda"
MEMORY_FORMATS = {
    "NCHW": torch.contiguous_format,
    "NHWC": torch.channels_last,
    "NCDHW": torch.contiguous_format,
    "NDHWC": torch.channels_last_3d,
}
ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "relu": torch.relu,
    "relu6": torch.nn.functional.relu6,
    "silu": torch.nn.functional.silu,
    "gelu": torch.nn.functional.gelu,
}

# Without it, the ROCm build transposes channels-last tensors for MIOpen.
os.environ.setdefault("PYTORCH_MIOPEN_SUGGEST_NHWC", "1")

# Takes x, w, a tensor like y (dy, or the residual) and the bias.
Function = Callable[[Any, Any, Any, Any], Any]


def geometry(conv: Conv) -> list[list[int]]:
    """The strides, paddings and dilations."""
    names = ("stride", "pad_start", "dilation")
    return [[getattr(axis, name) for axis in conv.axes] for name in names]


def convolution(conv: Conv) -> Any:
    return torch.conv3d if len(conv.axes) == 3 else torch.conv2d


def library_function(conv: Conv) -> Function | None:
    """One call of the library. Nothing for an epilogue that it cannot fuse."""
    window, groups = geometry(conv), conv.groups
    if conv.direction != FORWARD:
        wanted = [conv.direction == BACKWARD_DATA, conv.direction != BACKWARD_DATA, False]
        backward = torch.ops.aten.convolution_backward
        no_pad = [0] * len(conv.axes)
        return lambda x, w, y, b: backward(y, x, w, None, *window, False, no_pad, groups, wanted)
    relu = getattr(torch, f"{library().lower()}_convolution_relu")
    add_relu = getattr(torch, f"{library().lower()}_convolution_add_relu")
    functions: dict[tuple[str, ...], Function] = {
        (): lambda x, w, y, b: convolution(conv)(x, w, None, *window, groups),
        ("bias", "relu"): lambda x, w, y, b: relu(x, w, b, *window, groups),
        ("bias", "residual", "relu"): lambda x, w, y, b: add_relu(x, w, y, 1.0, b, *window, groups),
    }
    return functions.get(conv.epilogue)


def compiled_function(conv: Conv) -> Function:
    window, groups, steps = geometry(conv), conv.groups, conv.epilogue
    convolve, by_channel = convolution(conv), [-1] + [1] * len(conv.axes)

    def layer(x: Any, w: Any, residual: Any, bias: Any) -> Any:
        y = convolve(x, w, None, *window, groups)
        for step in steps:
            if step in ACTIVATIONS:
                y = ACTIVATIONS[step](y)
            else:
                y = y + (residual if step == "residual" else bias.view(by_channel))
        return y

    # After a few shapes of one function, it would run the next without compiling it.
    torch.compiler.reset()
    # Each process picks its kernels' sizes anew, so no choice made on a busy card is timed.
    options = {"autotune_local_cache": False, "compile_threads": 1}
    compiled: Function = torch.compile(layer, fullgraph=True, dynamic=False, options=options)
    return compiled


def is_expressible(conv: Conv) -> bool:
    layout, *others = set(conv.layouts)
    steps = {"bias", "residual", *ACTIVATIONS} if conv.direction == FORWARD else set()
    known = conv.type in DTYPES and layout in MEMORY_FORMATS and set(conv.epilogue) <= steps
    return known and not others


def configure(conv: Conv, search: bool) -> None:
    torch.backends.cudnn.enabled = True
    torch.backends.cudnn.benchmark = search
    if library() == "cuDNN":
        torch.backends.cudnn.benchmark_limit = 0
    torch.backends.cudnn.allow_tf32 = conv.type == "tf32"


def random_tensors(conv: Conv) -> list[Any]:
    like = {"device": DEVICE, "dtype": DTYPES[conv.type]}
    order = MEMORY_FORMATS[conv.layouts[OUTPUT]]
    tensors = [torch.empty(conv.plain_shape(r), memory_format=order, **like) for r in ROLES]
    return [tensor.normal_() for tensor in (*tensors, torch.empty(conv.k, **like))]


def time_us(conv: Conv, make: Callable[[Conv], Function | None]) -> float | None:
    """Nothing for a problem that this peer cannot express."""
    if not is_expressible(conv):
        return None
    configure(conv, search=True)
    function = make(conv)
    if not function:
        return None
    count = set_count(sum(conv.tensor_bytes(role) for role in ROLES) + conv.residual_bytes())
    return graph_us([partial(function, *random_tensors(conv)) for _ in range(count)])


def conv_us(conv: Conv) -> float | None:
    return time_us(conv, library_function)


def compiled_us(conv: Conv) -> float | None:
    return time_us(conv, compiled_function)


def compile_only(conv: Conv) -> None:
    """Leaves the code in torch.compile's cache on disk."""
    if is_expressible(conv):
        configure(conv, search=False)
        compiled_function(conv)(*random_tensors(conv))

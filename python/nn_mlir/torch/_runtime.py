"""Launches kernels on PyTorch's tensors, with its allocator and its current stream."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from nn_mlir._device import Device, Launcher, open_device
from nn_mlir._problems import Problem

DTYPES = {torch.float32: "float32", torch.float16: "float16", torch.bfloat16: "bfloat16"}
LIBRARY = torch.library.Library("nn_mlir", "DEF")


def device_of(device: torch.device) -> Device:
    if device.type == "cpu":
        return open_device("cpu")
    # PyTorch's ROCm build calls its devices "cuda" too.
    return open_device("rocm" if torch.version.hip else "cuda", device.index)


def define(schema: str, run: Any, fake: Any) -> Any:
    """Declares a custom op."""
    name = LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    for key in ("CPU", "CUDA"):
        LIBRARY.impl(name, run, key)
    torch.library.register_fake(f"nn_mlir::{name}", fake, lib=LIBRARY)
    return getattr(torch.ops.nn_mlir, name).default


def check_first(name: str, tensor: object) -> None:
    """Checks the tensor that decides the type and the device."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"expected '{name}' to be a tensor, but got {type(tensor).__name__}")
    if tensor.dtype not in DTYPES:
        raise TypeError(
            f"expected '{name}' to be float32, float16 or bfloat16, but got {tensor.dtype}"
        )
    if tensor.device.type not in ("cpu", "cuda", "meta"):
        raise ValueError(f"expected '{name}' to be on a GPU or the CPU, but got {tensor.device}")
    if forward_ad._current_level >= 0:
        raise NotImplementedError("nn_mlir's ops have no forward-mode derivatives")


def check_like(name: str, tensor: object, first_name: str, first: Tensor) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"expected '{name}' to be a tensor, but got {type(tensor).__name__}")
    if tensor.dtype != first.dtype:
        raise TypeError(
            f"expected '{name}' to be {first.dtype}, as '{first_name}' is, but got {tensor.dtype}"
        )
    if tensor.device != first.device:
        raise ValueError(
            f"expected '{name}' to be on {first.device}, as '{first_name}' is, but it is on "
            f"{tensor.device}"
        )


def autocast(tensor: Any, dtype: torch.dtype | None = None) -> Any:
    """Casts as autocast would, if it is on: to `dtype`, or to its own 16-bit type."""
    if isinstance(tensor, Tensor) and tensor.dtype in DTYPES:
        kind = tensor.device.type
        if kind in ("cpu", "cuda") and torch.is_autocast_enabled(kind):
            return tensor.to(dtype or torch.get_autocast_dtype(kind))
    return tensor


def allows_tf32(tensor: Tensor, op: str) -> bool:
    """Follows PyTorch's switch for cuDNN's `op`, which is "conv" or "rnn"."""
    if tensor.dtype is not torch.float32 or not tensor.is_cuda or torch.version.hip:
        return False
    return bool(getattr(torch.backends.cudnn, op).fp32_precision == "tf32")


def is_channels_last(tensor: Tensor) -> bool:
    return bool(
        tensor.dim() > 3
        and tensor.stride(1) == 1
        and tensor.stride(-1) >= tensor.shape[1]
        and tensor.stride(0) > 1
    )


def is_capturing(device: torch.device) -> bool:
    return bool(device.type == "cuda" and torch.cuda.is_current_stream_capturing())


def upload(values: Sequence[int], device: torch.device) -> Tensor:
    """An int32 tensor. A graph cannot capture a copy from the host, so there it is filled in."""
    if not is_capturing(device):
        return torch.as_tensor(values, dtype=torch.int32, device=device)
    tensor, start = torch.empty(len(values), dtype=torch.int32, device=device), 0
    for value, run in itertools.groupby(values):
        end = start + len(list(run))
        tensor[start:end].fill_(int(value))
        start = end
    return tensor


def aligned(tensor: Tensor) -> Tensor:
    """Dense, and at a multiple of 16 bytes, which is how the kernels are compiled here."""
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % 16 else tensor


class Call:
    """A kernel with all its extents."""

    def __init__(self, launcher: Launcher, device: torch.device) -> None:
        self._launch, self._workspace_bytes = launcher.launch, launcher.workspace_bytes
        self._device, self._index = device, device.index
        self._stream = torch._C._cuda_getCurrentRawStream if device.type == "cuda" else None

    def launch(self, addresses: Sequence[int], scalars: Sequence[float] = ()) -> None:
        stream = self._stream(self._index) if self._stream else 0
        if self._workspace_bytes:
            # Once freed, it goes only to later work on this stream, or stays with a graph.
            workspace = torch.empty(self._workspace_bytes, dtype=torch.uint8, device=self._device)
            self._launch(addresses, workspace.data_ptr(), stream, scalars)
        else:
            self._launch(addresses, 0, stream, scalars)


def run(problem: Problem, tensors: Sequence[Tensor], scalars: Sequence[float] = ()) -> None:
    device = tensors[0].device
    launcher = device_of(device).kernel(problem).bind([tensor.shape for tensor in tensors])
    Call(launcher, device).launch([tensor.data_ptr() for tensor in tensors], scalars)


class NoDerivative(torch.autograd.Function):
    """Makes `result` depend on `sources`, so that a backward pass fails, and omits no term."""

    @staticmethod
    def forward(context: Any, what: str, result: Tensor, *sources: Tensor) -> Tensor:
        context.what = what
        return result.clone()

    @staticmethod
    def backward(context: Any, g: Tensor) -> None:
        raise NotImplementedError(f"nn_mlir has no derivative of {context.what}")

"""The convolutions of `torch.nn.functional`."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import torch
from torch import Tensor

from nn_mlir import _checks
from nn_mlir._problems import BACKWARD_DATA, FORWARD
from nn_mlir.torch import _runtime
from nn_mlir.torch._conv_op import (
    Fused,
    Plan,
    Spec,
    is_eager,
    plan_for,
    run_plan,
    signature,
    through_dispatcher,
)

PerAxis: TypeAlias = int | Sequence[int]
# The spatial rank, stride, padding, dilation and groups as the caller gave them; the output
# padding if it is transposed; and channels_last unless the operands are to decide.
Options: TypeAlias = tuple[int, Any, Any, Any, Any, Any, bool | None]


def specify(input: Tensor, weight: Tensor, bias: Tensor | None, options: Options) -> Spec:
    """Checks the arguments of a batched call."""
    rank, stride, padding, dilation, groups, output_padding, channels_last = options
    _runtime.check_first("input", input)
    _runtime.check_like("weight", weight, "input", input)
    if input.dim() != rank + 2:
        raise ValueError(
            f"expected 'input' to have {rank + 1} or {rank + 2} axes, but got {tuple(input.shape)}"
        )
    if weight.dim() != rank + 2:
        raise ValueError(
            f"expected 'weight' to have {rank + 2} axes, but got {tuple(weight.shape)}"
        )
    stride = _checks.per_axis("stride", stride, rank, 1)
    dilation = _checks.per_axis("dilation", dilation, rank, 1)
    groups = _checks.integer("groups", groups, 1)
    names, image, taps = ("input", "weight"), input.shape[2:], weight.shape[2:]
    if channels_last is None:
        channels_last = _runtime.is_channels_last(input) or _runtime.is_channels_last(weight)

    if output_padding is None:
        direction, channels = FORWARD, weight.shape[0]
        starts, ends = _checks.padding(padding, taps, stride, dilation)
        _checks.conv_channels(names, input.shape[1], weight.shape, groups)
        extents = _checks.conv_extents(names, image, taps, stride, (starts, ends), dilation)
    else:
        direction, channels = BACKWARD_DATA, weight.shape[1] * groups
        starts = _checks.per_axis("padding", padding, rank, 0)
        extra = _checks.per_axis("output_padding", output_padding, rank, 0)
        if input.shape[1] != weight.shape[0] or weight.shape[0] % groups:
            raise ValueError(
                f"expected the channels of 'input' ({input.shape[1]}) to be the first extent of "
                f"'weight' ({weight.shape[0]}), and a multiple of 'groups' ({groups})"
            )
        axes = range(rank)
        if any(extra[i] >= max(stride[i], dilation[i]) for i in axes):
            raise ValueError(
                f"expected 'output_padding' {extra} to be less than 'stride' or 'dilation'"
            )
        reach = [(image[i] - 1) * stride[i] + dilation[i] * (taps[i] - 1) + 1 for i in axes]
        extents = tuple([reach[i] - 2 * starts[i] + extra[i] for i in axes])
        if any(extent < 1 for extent in extents):
            raise ValueError(f"'padding' {starts} leaves a result with the extents {extents}")
        # A whole stride of output padding would make room for one more window.
        ends = tuple([starts[i] - (extra[i] if extra[i] >= stride[i] else 0) for i in axes])
    if bias is not None:
        _runtime.check_like("bias", bias, "input", input)
        _checks.shape("bias", bias.shape, (channels,))
    return Spec(direction, extents, stride, starts, ends, dilation, groups, channels_last)


# By the caller's own arguments, so that a warm call checks and converts nothing.
_plans: dict[tuple[Any, ...], Plan] = {}
_is_autocasting = torch._C._is_any_autocast_enabled


def convolve(
    input: Tensor, weight: Tensor, bias: Tensor | None, options: Options, fused: Fused | None = None
) -> Tensor:
    """With `fused`, the result has no gradient, and the types are already the right ones."""
    eager = is_eager(input, weight, bias)
    if not fused and (not eager or _is_autocasting()):
        input, weight, bias = [_runtime.autocast(tensor) for tensor in (input, weight, bias)]
    plan = None
    if eager:
        key: tuple[Any, ...] = options, signature(input, weight, bias, fused)
        try:
            plan = _plans.get(key)
        except TypeError:
            # A list has no hash.
            key = repr(options), key[1]
            plan = _plans.get(key)
    if plan is None:
        if isinstance(input, Tensor) and input.dim() == options[0] + 1:
            return convolve(input.unsqueeze(0), weight, bias, options, fused).squeeze(0)
        spec = specify(input, weight, bias, options)
        if not eager:
            return through_dispatcher(input, weight, bias, spec, fused)
        plan = _plans[key] = plan_for(input, weight, bias, spec, fused)
    return plan.run(input, weight, bias, fused) if fused else run_plan(plan, input, weight, bias)


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """As `torch.nn.functional.conv1d`."""
    return convolve(input, weight, bias, (1, stride, padding, dilation, groups, None, None))


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """As `torch.nn.functional.conv2d`."""
    return convolve(input, weight, bias, (2, stride, padding, dilation, groups, None, None))


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis | str = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
) -> Tensor:
    """As `torch.nn.functional.conv3d`."""
    return convolve(input, weight, bias, (3, stride, padding, dilation, groups, None, None))


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: PerAxis = 1,
    padding: PerAxis = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
) -> Tensor:
    """As `torch.nn.functional.conv_transpose2d`."""
    if output_padding is None:
        raise TypeError("expected 'output_padding' to be an integer, but got None")
    options = 2, stride, padding, dilation, groups, output_padding, None
    return convolve(input, weight, bias, options)

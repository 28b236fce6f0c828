"""The convolution's custom ops, and the plans that they and the eager path both run.

One op serves all three directions. The gradients of each are the other two, so it can be
differentiated any number of times.
"""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd import forward_ad

from nn_mlir import _checks, _problems
from nn_mlir._layout import Ints, Layout, channel_order, dense_strides
from nn_mlir._problems import BACKWARD_DATA, BACKWARD_WEIGHT, FORWARD
from nn_mlir.torch import _runtime


class Spec(NamedTuple):
    """The operands a and b are (x, w) forward, (dy, w) for dx, and (x, dy) for dw."""

    direction: int
    # Of the result's spatial axes.
    extents: Ints
    stride: Ints
    pad_start: Ints
    pad_end: Ints
    dilation: Ints
    groups: int
    channels_last: bool


def result_shape(a: Sequence[int], b: Sequence[int], spec: Spec) -> Ints:
    if spec.direction == FORWARD:
        return (a[0], b[0], *spec.extents)
    if spec.direction == BACKWARD_DATA:
        return (a[0], b[1] * spec.groups, *spec.extents)
    return (b[1], a[1] // spec.groups, *spec.extents)


# Per direction: from (a, b, result) to (x, w, y), which is the kernels' order.
_ROLES = itemgetter(0, 1, 2), itemgetter(2, 1, 0), itemgetter(0, 2, 1)


class Fused(NamedTuple):
    """The result is activation(sum * scale + bias + residual). Only the bias has a gradient."""

    scale: Tensor | None = None
    residual: Tensor | None = None
    activation: str | None = None


def problem_of(
    a: Tensor, b: Tensor, bias: object, spec: Spec, fused: Fused | None = None
) -> _problems.Conv:
    """Every tensor is dense, in the one format. Of the epilogue's, only the presence counts."""
    dtype, order = _runtime.DTYPES[a.dtype], channel_order(a.dim(), spec.channels_last)
    scale, residual, activation = fused or Fused()
    shapes = a.shape, b.shape, result_shape(a.shape, b.shape, spec)
    first, second, result = (Layout.dense(dtype, shape, order) for shape in shapes)
    x, w, y = _ROLES[spec.direction]((first, second, result))
    return _problems.Conv(
        *(spec.direction, x, w, y, spec.stride, spec.pad_start, spec.pad_end, spec.dilation),
        *(spec.groups, spec.channels_last, _runtime.allows_tf32(a, "conv")),
        scale=None if scale is None else Layout.dense("float32", result.shape[1:2]),
        bias=None if bias is None else Layout.dense(dtype, result.shape[1:2]),
        residual=None if residual is None else result,
        activation=activation,
    )


def memory_format(rank: int, channels_last: bool | None) -> torch.memory_format:
    if not channels_last or rank not in (4, 5):
        return torch.contiguous_format
    return torch.channels_last if rank == 4 else torch.channels_last_3d


def _check(a: Tensor, b: Tensor, bias: Tensor | None, spec: Spec, fused: Fused | None) -> None:
    """The kernels see only addresses, so the ops make sure of what lies behind them."""
    _runtime.check_first("input", a)
    _runtime.check_like("weight", b, "input", a)
    _checks.choice("direction", spec.direction, range(3))
    if a.dim() != b.dim() or any(len(values) != a.dim() - 2 for values in spec[1:6]):
        raise ValueError(f"expected {spec} to fit tensors of {a.dim()} and {b.dim()} axes")
    shape = result_shape(a.shape, b.shape, spec)
    x, w, y = _ROLES[spec.direction]((a.shape, b.shape, shape))
    names, pads = ("input", "weight"), (spec.pad_start, spec.pad_end)
    _checks.conv_channels(names, x[1], w, spec.groups)
    extents = _checks.conv_extents(names, x[2:], w[2:], spec.stride, pads, spec.dilation)
    _checks.shape("output", y, (x[0], w[0], *extents))
    scale, residual, _ = fused or Fused()
    for name, tensor, expected in (("bias", bias, shape[1:2]), ("residual", residual, shape)):
        if tensor is not None:
            _runtime.check_like(name, tensor, "input", a)
            _checks.shape(name, tensor.shape, expected)
    if scale is not None:
        _runtime.check_like("scale", scale, "float32 input", a.new_empty(0, dtype=torch.float32))
        _checks.shape("scale", scale.shape, shape[1:2])


class Plan:
    """All that a call needs but the addresses. It serves tensors of the same `signature`."""

    def __init__(
        self, a: Tensor, b: Tensor, bias: Tensor | None, spec: Spec, fused: Fused | None
    ) -> None:
        _check(a, b, bias, spec, fused)
        self.spec, self._roles = spec, _ROLES[spec.direction]
        self._format = memory_format(a.dim(), spec.channels_last)
        self._shape = result_shape(a.shape, b.shape, spec)
        self._strides = dense_strides(self._shape, channel_order(a.dim(), spec.channels_last))
        scale, residual, _ = fused or Fused()
        self._are_dense = all(
            tensor is None or tensor.is_contiguous(memory_format=self._format_of(tensor))
            for tensor in (a, b, scale, bias, residual)
        )
        self._launch = None
        if a.numel() and b.numel() and 0 not in self._shape:
            kernel = _runtime.device_of(a.device).kernel(problem_of(a, b, bias, spec, fused))
            self._launch = _runtime.Call(kernel.bind(), a.device).launch
        elif fused and 0 not in self._shape:
            raise ValueError(
                "expected 'input' and 'weight' of a fused convolution to have elements"
            )

    def _format_of(self, tensor: Tensor) -> torch.memory_format:
        return self._format if tensor.dim() > 1 else torch.contiguous_format

    def run(self, a: Tensor, b: Tensor, bias: Tensor | None, fused: Fused | None = None) -> Tensor:
        result = a.new_empty_strided(self._shape, self._strides)
        if self._launch is None:
            if bias is None:
                return result.zero_()
            return result.copy_(bias.view(-1, *[1] * len(self.spec.extents)))
        first, second = a.data_ptr(), b.data_ptr()
        addresses, low_bits = self._roles((first, second, result.data_ptr())), first | second
        others = (fused.scale, bias, fused.residual) if fused else () if bias is None else (bias,)
        for tensor in others:
            if tensor is not None:
                addresses += (address := tensor.data_ptr(),)
                low_bits |= address
        if low_bits & 15 or not self._are_dense:
            tensors = [t for t in (*self._roles((a, b, result)), *others) if t is not None]
            tensors = [t.contiguous(memory_format=self._format_of(t)) for t in tensors]
            tensors = [t.clone() if t.data_ptr() & 15 else t for t in tensors]
            addresses = [tensor.data_ptr() for tensor in tensors]
        self._launch(addresses)
        return result


def signature(a: Tensor, b: Tensor, bias: Tensor | None, fused: Fused | None) -> tuple[Any, ...]:
    """What a plan depends on, besides its Spec. Every eager call computes this."""
    dtype = a.dtype
    return (
        a.shape,
        a.stride(),
        dtype,
        a.device,
        b.shape,
        b.stride(),
        b.dtype,
        b.device,
        bias is not None and (bias.shape, bias.stride(), bias.dtype, bias.device),
        dtype is torch.float32 and _runtime.allows_tf32(a, "conv"),
        fused
        and (
            fused.activation,
            *[t is not None and (t.shape, t.stride(), t.dtype, t.device) for t in fused[:2]],
        ),
    )


_plans: dict[tuple[Any, ...], Plan] = {}


def plan_for(a: Tensor, b: Tensor, bias: Tensor | None, spec: Spec, fused: Fused | None) -> Plan:
    key = spec, signature(a, b, bias, fused)
    if (plan := _plans.get(key)) is None:
        plan = _plans[key] = Plan(a, b, bias, spec, fused)
    return plan


def _spec(direction: int, *rest: Any) -> Spec:
    *lists, groups, channels_last = rest
    extents, stride, pad_start, pad_end, dilation = map(tuple, lists)
    return Spec(direction, extents, stride, pad_start, pad_end, dilation, groups, channels_last)


def _run(a: Tensor, b: Tensor, bias: Tensor | None, *spec: Any) -> Tensor:
    return plan_for(a, b, bias, _spec(*spec), None).run(a, b, bias)


def _run_fused(a: Tensor, b: Tensor, bias: Tensor | None, *rest: Any) -> Tensor:
    fused = Fused(*rest[:3])
    return plan_for(a, b, bias, _spec(*rest[3:]), fused).run(a, b, bias, fused)


def _fake(a: Tensor, b: Tensor, *rest: Any) -> Tensor:
    spec = _spec(*rest[-len(Spec._fields) :])
    order = channel_order(a.dim(), spec.channels_last)
    shape = result_shape(a.shape, b.shape, spec)
    return torch.empty_permuted(shape, order, dtype=a.dtype, device=a.device)


_SPEC = (
    "int direction, SymInt[] extents, int[] stride, SymInt[] pad_start, SymInt[] pad_end, "
    "int[] dilation, int groups, bool channels_last"
)
_op = _runtime.define(
    f"convolution(Tensor a, Tensor b, Tensor? bias, {_SPEC}) -> Tensor", _run, _fake
)
_fused_op = _runtime.define(
    "fused_convolution(Tensor a, Tensor b, Tensor? bias, Tensor? scale, Tensor? residual, "
    f"str? activation, {_SPEC}) -> Tensor",
    _run_fused,
    _fake,
)

_PLAIN = (Tensor, torch.nn.Parameter)
_is_compiling = torch.compiler.is_compiling
_dispatch_modes = torch._C._len_torch_dispatch_stack
_is_transforming = torch._C._are_functorch_transforms_active
_is_tracing = torch._C._is_tracing
_is_grad_enabled = torch.is_grad_enabled


def is_eager(a: Any, b: Any, bias: Any) -> bool:
    """Whether nothing watches the dispatcher, which costs more than the rest of a call."""
    return (
        not _is_compiling()
        and type(a) in _PLAIN
        and type(b) in _PLAIN
        and (bias is None or (type(bias) in _PLAIN and not bias.is_neg()))
        and not (a.is_meta or a.is_neg() or b.is_neg())
        and not (_dispatch_modes() or _is_transforming() or _is_tracing())
        and forward_ad._current_level < 0
    )


def through_dispatcher(
    a: Tensor, b: Tensor, bias: Tensor | None, spec: Spec, fused: Fused | None = None
) -> Tensor:
    return _fused_op(a, b, bias, *fused, *spec) if fused else _op(a, b, bias, *spec)


def run_plan(plan: Plan, a: Tensor, b: Tensor, bias: Tensor | None) -> Tensor:
    if (
        b.requires_grad or a.requires_grad or (bias is not None and bias.requires_grad)
    ) and _is_grad_enabled():
        return _apply(plan, a, b) if bias is None else _apply(plan, a, b, bias)
    return plan.run(a, b, bias)


def _convolve(a: Tensor, b: Tensor, spec: Spec) -> Tensor:
    if is_eager(a, b, None):
        return run_plan(plan_for(a, b, None, spec, None), a, b, None)
    return through_dispatcher(a, b, None, spec)


def _gradients(context: Any, g: Tensor, needs: Sequence[bool]) -> list[Tensor | None]:
    """Those of a, b and the bias, for as many of them as `needs` has."""
    (a, b), spec = context.saved_tensors, context.spec
    # Per direction: the direction and the operands that give a's gradient, and b's.
    for_a, for_b = (
        ((BACKWARD_DATA, g, b), (BACKWARD_WEIGHT, a, g)),
        ((FORWARD, g, b), (BACKWARD_WEIGHT, g, a)),
        ((BACKWARD_DATA, b, g), (FORWARD, a, g)),
    )[spec.direction]
    gradients = [
        _convolve(first, second, Spec(direction, tuple(like.shape[2:]), *spec[2:]))
        if needed
        else None
        for (direction, first, second), like, needed in ((for_a, a, needs[0]), (for_b, b, needs[1]))
    ]
    return gradients + [g.sum([0, *range(2, g.dim())]) if needed else None for needed in needs[2:]]


def _save(ctx: Any, inputs: Sequence[Any], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.spec = _spec(*inputs[3:])


def _backward(context: Any, g: Tensor) -> tuple[Tensor | None, ...]:
    return *_gradients(context, g, context.needs_input_grad[:3]), *[None] * len(Spec._fields)


torch.library.register_autograd(_op, _backward, setup_context=_save)


class Convolution(torch.autograd.Function):
    """The op's autograd, for the eager path."""

    @staticmethod
    def forward(
        context: Any, plan: Plan, a: Tensor, b: Tensor, bias: Tensor | None = None
    ) -> Tensor:
        context.save_for_backward(a, b)
        context.spec = plan.spec
        return plan.run(a, b, bias)

    @staticmethod
    def backward(context: Any, g: Tensor) -> tuple[Tensor | None, ...]:
        return None, *_gradients(context, g, context.needs_input_grad[1:])


# Function.apply first looks for functorch's transforms, which is_eager has done.
_apply = super(torch.autograd.Function, Convolution).apply

"""Convolution and rounding in NumPy, sharing nothing with the project's C++ reference."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conv import FILTER, INPUT, OUTPUT, ROLES, Conv

Array = NDArray[np.float64]

# The bits of a significand, the leading one included.
PRECISION = {"f32": 24, "tf32": 11, "f16": 11, "bf16": 8}


def round_to(type_name: str, values: Array) -> Array:
    """To the nearest result of `type_name`, ties to even. Only f16 has a range of its own."""
    if type_name == "f16":
        return values.astype(np.float16).astype(np.float64)
    bits = PRECISION["bf16" if type_name == "bf16" else "f32"]
    fraction, exponent = np.frexp(values)
    rounded: Array = np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits)
    return rounded


def convolve(conv: Conv, operands: Mapping[int, Array]) -> Array:
    """The operands, by role, and the result have their axes in the order of their layouts."""
    plain = {role: np.zeros(conv.plain_shape(role)) for role in ROLES}
    for role in conv.operand_roles:
        plain[role][...] = operands[role].transpose(np.argsort(conv.permutation(role)))
    # Views with the groups split off: x is n g c, w is g k c, and y is n g k.
    x, y = (
        plain[role].reshape(conv.n, conv.groups, -1, *plain[role].shape[2:])
        for role in (INPUT, OUTPUT)
    )
    w = plain[FILTER].reshape(conv.groups, -1, *plain[FILTER].shape[1:])

    whole: list[Any] = [slice(None)] * 3
    for tap in itertools.product(*(range(axis.filter) for axis in conv.axes)):
        # Only the output positions whose tap falls inside the input take part.
        inputs, outputs = whole.copy(), whole.copy()
        for axis, r in zip(conv.axes, tap, strict=True):
            inside = [p for p in range(axis.output) if 0 <= axis.position(p, r) < axis.input]
            first, last = (inside[0], inside[-1]) if inside else (0, -1)
            outputs.append(slice(first, last + 1))
            start = axis.position(first, r)
            inputs.append(slice(start, start + axis.stride * len(inside), axis.stride))
        xs, ws, ys = x[tuple(inputs)], w[tuple(whole + list(tap))], y[tuple(outputs)]
        if conv.result_role == OUTPUT:
            ys += np.einsum("ngc...,gkc->ngk...", xs, ws)
        elif conv.result_role == INPUT:
            xs += np.einsum("ngk...,gkc->ngc...", ys, ws)
        else:
            pixels = "zpq"[-len(conv.axes) :]
            ws += np.einsum(f"ngk{pixels},ngc{pixels}->gkc", ys, xs)
    return plain[conv.result_role].transpose(conv.permutation(conv.result_role))

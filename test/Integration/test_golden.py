"""The golden convolutions under $NN_TEST_DATA, whose results come from PyTorch."""

import itertools
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from conv import DIRECTIONS, FORWARD, Axis, Conv
from oracle import PRECISION, convolve, round_to

DATA = os.environ.get("NN_TEST_DATA")
CASES = sorted(Path(DATA, "golden", "conv").iterdir()) if DATA else []
F32_TOLERANCE = 1e-4
# Exact inputs are multiples of 1/32 up to 2, so this makes them 8-bit integers.
INT8_SCALE = 32

each_case = pytest.mark.parametrize(
    "folder",
    [pytest.param(folder, id=folder.name) for folder in CASES]
    or [pytest.param(None, marks=pytest.mark.skip("NN_TEST_DATA is not set"))],
)


def read_case(folder):
    case = json.loads((folder / "case.json").read_text())
    keys = ("image", "filter", "stride", "dilation", "pad_start", "pad_end")
    axes = tuple(Axis(*values) for values in zip(*(case[key] for key in keys), strict=True))
    filter_layout = case["w_format"].translate(str.maketrans("KYX", "NHW"))
    layouts = (case["x_format"], filter_layout, case["y_format"])
    conv = Conv(case["n"], case["c"], case["k"], axes, case["groups"], layouts=layouts)
    return conv, case["exact"]


def read_arrays(folder, conv):
    def load(role):
        return np.load(folder / f"{conv.name(role)}.npy").astype(np.float64)

    return {role: load(role) for role in conv.operand_roles}, load(conv.result_role)


def check(runner, folder, conv, exact):
    operands, expected = read_arrays(folder, conv)
    tolerance = 0
    if conv.type == "int8":
        operands = {role: values * INT8_SCALE for role, values in operands.items()}
        expected *= INT8_SCALE**2
    elif exact:
        expected = round_to(conv.type, expected)
    elif conv.type == "f32":
        tolerance = F32_TOLERANCE
    else:
        # Each operand and the result is rounded once; TF32 may be cut, which is twice as coarse.
        unit = 2.0 ** -PRECISION[conv.type] * (2 if conv.type == "tf32" else 1)
        magnitude = convolve(conv, {role: abs(values) for role, values in operands.items()})
        tolerance = F32_TOLERANCE + unit * (2 * magnitude + abs(expected))
    error = abs(runner.compute(conv, operands) - expected)
    assert (error <= tolerance).all(), f"{runner.command(conv)} is off by {error.max()}"


@each_case
def test_golden(runner, folder):
    """Every direction; in the quick run the types take turns, over the cases and the chips."""
    conv, exact = read_case(folder)
    turn = CASES.index(folder) + runner.targets.index(runner.target)
    for offset, direction in enumerate(DIRECTIONS):
        types = ["f32", "f16", "bf16", "tf32", *["int8"] * (exact and direction == FORWARD)]
        for name in types if runner.exhaustive else [types[(turn + offset) % len(types)]]:
            check(runner, folder, replace(conv, type=name, direction=direction), exact)


def test_the_numpy_oracle_matches_the_golden_results():
    if not CASES:
        pytest.skip("NN_TEST_DATA is not set")
    for folder, direction in itertools.product(CASES, DIRECTIONS):
        conv = replace(read_case(folder)[0], direction=direction)
        operands, expected = read_arrays(folder, conv)
        np.testing.assert_allclose(convolve(conv, operands), expected, rtol=0, atol=1e-12)

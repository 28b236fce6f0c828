"""What a tolerance would hide: stray non-finite values, double rounding, and varying results."""

from dataclasses import replace

import numpy as np
import pytest

from blocks import sliding
from conv import BACKWARD_DATA, BACKWARD_WEIGHT, INPUT, NCHW, OUTPUT, Axis, Conv, same
from harness import in_every_direction
from oracle import convolve, round_to


def small_integers(conv, low=-2, high=2):
    """Every type holds them, and f32 sums them exactly in any order."""
    rng = np.random.default_rng(0)
    return {
        role: rng.integers(low, high + 1, conv.shape(role)).astype(np.float64)
        for role in conv.operand_roles
    }


def check_wild_values(runner, conv, *options):
    role = OUTPUT if conv.direction == BACKWARD_DATA else INPUT
    operands = small_integers(conv)
    clean = round_to(conv.type, convolve(conv, operands))

    def reach(places):
        marks = {other: np.ones(conv.shape(other)) for other in conv.operand_roles}
        marks[role][...] = 0
        marks[role].flat[places] = 1
        return convolve(conv, marks) > 0

    # The ends of the tensor and of a sample are where a masked load is most often pointed.
    count = conv.elements(role)
    not_finite, huge = [0, count // conv.n - 1, count - 1], [count // 2]
    operands[role].flat[not_finite + huge] = [np.nan, np.inf, -np.inf, 32768]
    result = runner.compute(conv, operands, *options)
    untouched = ~reach(not_finite + huge)
    assert untouched.any()
    assert np.array_equal(result[untouched], clean[untouched]), runner.command(conv, *options)
    assert not np.isfinite(result[reach(not_finite)]).any(), runner.command(conv, *options)


def test_a_wild_value_reaches_only_the_results_whose_window_covers_it(runner):
    """So padding, the tail of a reduction and a neighbouring sample never leak in."""
    convs = in_every_direction(
        Conv(3, 64, 64, (Axis(9, 3, 1, 1, 1, 1), Axis(8, 3, 1, 1, 1, 1))),
        Conv(3, 40, 24, (Axis(10, 3, 2, 1, 1, 0), Axis(12, 2, 3, 2)), type="bf16"),
        Conv(3, 5, 7, (Axis(10, 3, 2), Axis(9, 5, 2, 1, 2, 2)), type="f32", layouts=NCHW),
        Conv(3, 3, 9, (Axis(7, 2, 1, 3, 4, 1), Axis(16, 3, 1, 1, 1, 1)), layouts=NCHW),
        Conv(3, 24, 16, (Axis(7, 1, 2), Axis(12, 1, 2)), layouts=NCHW),
    )
    for conv in runner.share(convs):
        check_wild_values(runner, conv)


@pytest.mark.parametrize("width", [same(14), same(16), same(7), same(28, 3, 2), Axis(9, 3)])
def test_taps_that_share_a_load_keep_a_wild_value_apart(runner, width):
    runner.require_wgmma()
    conv = Conv(3, 48, 16, (same(5), width), layouts=NCHW, direction=BACKWARD_WEIGHT)
    schedule = "mma=wgmma_f16,tile=64x192x64,copy=tma,gather=1,taps=3"
    check_wild_values(runner, conv, "--schedule", schedule)


@pytest.mark.parametrize("height", [same(11, 5), same(14, 3, 2), Axis(13, 2, 3, 2, 1, 0)])
def test_a_slide_keeps_a_wild_value_from_the_rows_and_taps_that_never_meet_it(runner, height):
    conv = Conv(3, 6, 6, (height, same(8)), groups=6)
    for each in runner.share(in_every_direction(conv)):
        check_wild_values(runner, each, "--schedule", sliding(runner, each, rows=4, g=2))


def test_a_long_weight_gradient_is_rounded_once(runner):
    """Its partial sums need more bits than f16 or bf16 has, however it is split."""
    base = Conv(9, 16, 8, (Axis(47, 3, 1, 1, 1, 1), Axis(49, 1)), direction=BACKWARD_WEIGHT)
    cases = [
        (replace(base, type=name, layouts=layouts), schedule)
        for name in ("f16", "bf16")
        for layouts in (base.layouts, NCHW)
        for schedule in ([], ["--schedule", "random"])
    ]
    for conv, schedule in runner.share(cases):
        operands = small_integers(conv, 0, 3)
        exact = convolve(conv, operands)
        expected = round_to(conv.type, exact)
        assert not np.array_equal(expected, exact)
        result = runner.compute(conv, operands, *schedule)
        assert np.array_equal(result, expected), runner.command(conv, *schedule)


def test_results_repeat_bit_for_bit(runner):
    """In f32, where the order of a sum shows. The seed changes the emulator's order of waves."""
    same = Axis(14, 3, 1, 1, 1, 1)
    batch = 64 if runner.on_gpu else 4
    convs = in_every_direction(
        Conv(batch, 32, 24, (same, same), type="f32"),
        Conv(batch, 64, 64, (replace(same, stride=2), same)),
        Conv(1, 700, 8, (Axis(3, 3), Axis(4, 3)), type="f32", layouts=NCHW),
    )
    rng = np.random.default_rng(0)
    for conv in runner.share(convs):
        operands = {role: rng.standard_normal(conv.shape(role)) for role in conv.operand_roles}
        first, second = (runner.compute(conv, operands, "--seed", seed) for seed in (1, 2))
        assert np.isfinite(first).all()
        assert first.tobytes() == second.tobytes(), runner.command(conv)

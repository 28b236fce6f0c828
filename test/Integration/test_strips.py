"""Weight gradients on AMD whose taps share a thread's strip of a line, with `taps`."""

import math
import re
from dataclasses import replace

import pytest

import sweep
from chips import AMD_MATRIX_CHIPS
from conv import BACKWARD_WEIGHT, FILTER, FORWARD, INPUT, NCHW, NHWC, Axis, Conv, View, same, square
from harness import refusal
from test_amd_loop import loops
from test_numerics import check_wild_values

pytestmark = pytest.mark.targets(*AMD_MATRIX_CHIPS)


def gradient(width, height=None, n=3, c=40, k=72, **more):
    axes = (height or same(5), width)
    return Conv(n, c, k, axes, direction=BACKWARD_WEIGHT, **{"layouts": NCHW, **more})


def strips(runner, conv, channels=32, step=32, swap=0, more=""):
    taps = conv.axes[-1].filter
    mma = runner.mma(conv)
    sides = (taps * channels, 32) if swap else (32, taps * channels)
    return f"{mma},tile={sides[0]}x{sides[1]}x{step},waves=2x2,taps={taps},swap={swap}{more}"


# Strips of 8, 4 and 2 pixels, strides, uneven and negative padding, and a dilation.
THREE_TAPS = [
    gradient(same(16)),
    gradient(same(28), c=13),
    gradient(same(14)),
    gradient(same(32, 3, 2), same(7, 3, 2)),
    gradient(same(27, 3, 2)),
    gradient(Axis(18, 3)),
    gradient(Axis(12, 3, 1, 3, 7, -1)),
    gradient(same(16), c=80, k=48, groups=2),
    gradient(same(16), views={INPUT: View((4001, 99, 19, 1), 3)}),
    gradient(same(24), dynamic="n,h"),
    replace(gradient(same(8)), axes=(same(3), same(3), same(8)), layouts=("NCDHW",) * 3),
]
# Loads of 4, 2 and 1 channels; and pixels that are apart, with no channels between them.
THREE_TAPS += [replace(conv, layouts=NHWC) for conv in THREE_TAPS[:8]]
THREE_TAPS += [
    gradient(same(16), c=42, layouts=NHWC, dynamic="n,h"),
    gradient(same(16), layouts=NHWC, views={INPUT: View((4004, 790, 44, 1), 2)}),
    gradient(same(16), views={INPUT: View((8000, 190, 35, 2))}),
]


@pytest.mark.parametrize(
    ("step", "swap", "more"), [(32, 0, ""), (64, 1, ",splits=2"), (32, 1, ",index=64")]
)
def test_results(runner, step, swap, more):
    schedule = strips(runner, THREE_TAPS[0], step=step, swap=swap, more=more)
    runner.verify(THREE_TAPS, "--schedule", schedule)


def test_other_filters_and_types(runner):
    convs = [gradient(Axis(17, 2)), gradient(same(20, 5)), gradient(same(32, 7, 2), c=12)]
    convs += [gradient(same(16), type="bf16")]
    if runner.target.startswith("gfx9"):
        convs.append(gradient(same(7), type="f32"))
    for conv in convs + [replace(conv, layouts=NHWC) for conv in convs]:
        step = 16 if conv.type == "f32" else 32
        runner.verify([conv], "--schedule", strips(runner, conv, step=step))


def test_sweep(runner, pytestconfig):
    count = 3000 if pytestconfig.getoption("full") else 300
    by_taps = {}
    for conv in sweep.draws(count, pytestconfig.getoption("sweep_seed")):
        last = conv.axes[-1]
        if conv.direction != BACKWARD_WEIGHT or conv.transposed or last.stride >= last.filter:
            continue
        if conv.c < 12 * conv.groups or conv.k == conv.groups or last.filter > 7:
            continue
        if math.prod(x.output for x in conv.axes) <= math.prod(x.filter for x in conv.axes):
            continue
        if last.output % 2:
            last = replace(last, input=last.input + last.stride)
        letters = conv.spatial_letters
        conv = replace(
            conv,
            axes=(*conv.axes[:-1], last),
            layouts=((f"NC{letters}", f"N{letters}C")[conv.k % 2],) * 3,
            type=THREE_TAPS[0].type,
            views={},
            dynamic="",
        )
        by_taps.setdefault(last.filter, []).append(conv)
    assert by_taps
    share = AMD_MATRIX_CHIPS.index(runner.target)
    for convs in by_taps.values():
        if mine := convs[share :: len(AMD_MATRIX_CHIPS)]:
            runner.verify(mine, "--schedule", strips(runner, mine[0]))


def test_a_dilation_as_long_as_the_result_is_not_taken_for_a_patch(runner):
    convs = [gradient(Axis(6, 3, 1, 2), Axis(16)), gradient(same(16), Axis(6, 2, 1, 3))]
    runner.verify(convs, "--schedule", strips(runner, convs[0]))


@pytest.mark.parametrize("width", [same(14), same(16), same(28, 3, 2), Axis(10, 3)])
@pytest.mark.parametrize("layouts", [NCHW, NHWC])
def test_a_wild_value_reaches_only_the_taps_that_meet_it(runner, width, layouts):
    conv = gradient(width, c=48, k=16, layouts=layouts)
    check_wild_values(runner, conv, "--schedule", strips(runner, conv))


@pytest.mark.parametrize(("layouts", "share"), [(NCHW, 0.6), (NHWC, 0.8)])
def test_a_strip_is_loaded_once_a_step_ahead_and_banks_do_not_conflict(runner, layouts, share):
    conv = gradient(same(32), Axis(16), c=32, k=32, layouts=layouts)
    shared = strips(runner, conv, step=64)
    ((loop, step),) = loops(runner, [conv], "--schedule", shared)
    ((apart, _),) = loops(runner, [conv], "--schedule", shared.replace("taps=3", "taps=1"))
    assert loop["lds_conflict_cycles"] == 0
    assert loop["load_lead_multiply_adds"] >= step
    assert loop["multiply_adds"] == apart["multiply_adds"]
    # Ten pixels stand for three times eight, beside eight of the other operand. In channels last,
    # a strip can be as short as two.
    assert loop["global_bytes"] < share * apart["global_bytes"]


def test_they_are_the_default(runner):
    def default(side, layouts):
        conv = replace(square(256, 64, 64, side, 3), direction=BACKWARD_WEIGHT, layouts=layouts)
        return runner.succeed(conv, "--list-schedules").splitlines()[0]

    for layouts in (NCHW, NHWC):
        assert "taps=3" in default(56, layouts)
        assert "strip" not in default(56, layouts)
        assert "taps=3,strip=" in default(55, layouts)


@pytest.mark.targets("gfx942")
@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (gradient(same(7)), "32x96x32", "lines of whole words"),
        (gradient(same(16)), "32x160x32", "a power of two times 3 taps"),
        (gradient(same(16), dynamic="w"), "32x96x32", "a line of static size"),
        (gradient(same(16), c=11), "32x96x32", "12 channels or more"),
        (gradient(Axis(4, 3), Axis(3, 3)), "32x96x32", "more pixels than taps"),
        (gradient(same(18, 3, 3)), "32x96x32", "taps that overlap"),
        (replace(gradient(same(16)), direction=FORWARD), "32x96x32", "needs a weight gradient"),
        (gradient(same(16)), "32x96x32,splits=2,tail=2", "a tail cannot go with"),
        (gradient(same(16), c=32, k=32, groups=2), "32x96x32,groups=2", "'groups' with no"),
    ],
)
def test_refusals(runner, conv, fields, reason):
    schedule = f"mma=mfma_16x16x16_f16,taps=3,tile={fields}"
    assert reason in refusal(runner.nn_run, conv, "gfx942", schedule)


@pytest.mark.parametrize(
    ("conv", "splits", "matrix"),
    [
        (gradient(same(16)), 2, "9, 32"),
        # Threads share the parts, and the last channels overhang.
        (gradient(same(16), same(21), n=9, c=13, k=8), 70, "9, 13"),
        (gradient(same(16), epilogue=("scale", "residual")), 5, "9, 32"),
        (gradient(same(16), views={FILTER: View((403, 10, 3, 1), 1)}), 3, "9, 32"),
        (gradient(same(16), same(44, 42), n=1, k=8), 3, "126, 32"),
        (gradient(same(16), same(44, 43), n=1, k=8), 3, None),
    ],
)
def test_the_second_kernel_transposes_the_parts(runner, conv, splits, matrix):
    options = "--schedule", strips(runner, conv, swap=1, more=f",splits={splits}")
    tiled = runner.succeed(conv, *options, "--emit", "tile")
    assert re.findall(r"transposed = array<i64: (.*?)>", tiled) == ([matrix] if matrix else [])
    runner.verify([conv], *options)

"""Split reductions whose parts take the steps in turn, with the schedule's `deal`."""

import re
from dataclasses import replace

import pytest

from blocks import verify_if_it_fits
from conv import BACKWARD_WEIGHT, NCHW, NHWC, Conv, same
from harness import refusal
from test_code_quality import LOST_SPEED, assemble, needs_ptxas


def gradient(n, c, k, size, taps=1, stride=1, **more):
    axes = (same(size, taps, stride),) * 2
    return Conv(n, c, k, axes, direction=BACKWARD_WEIGHT, layouts=NCHW, **more)


LAYERS = [
    gradient(5, 64, 64, 16),
    gradient(3, 64, 48, 28, 3),
    gradient(3, 32, 64, 19, 3),
    gradient(4, 64, 64, 24, 1, 2),
    gradient(3, 3, 32, 30, 5, 2),
    gradient(3, 32, 32, 20, 3, type="f32"),
    replace(gradient(3, 64, 64, 16, 3), layouts=NHWC),
    Conv(1, 256, 64, (same(7, 3),) * 2),
]


def dealt(schedule, splits):
    return re.sub(r",(splits|deal)=\d+", "", schedule) + f",splits={splits},deal=1"


def one_of_each_kind(runner, conv):
    """Of a large batch's schedules that can deal, by the fields that choose their loop."""
    kinds = {}
    large = replace(conv, n=conv.n * (64 if conv.direction == BACKWARD_WEIGHT else 1))
    for schedule in runner.succeed(large, "--list-schedules").split():
        if not re.search(r"block|tail|picks|halo|window|store|resident|ahead", schedule):
            kind = re.findall(r"copy=\w+|gather|taps|strip|teams|multicast", schedule)
            kinds.setdefault(tuple(kind), schedule)
    return list(kinds.values())


@pytest.mark.parametrize("splits", [3, 200])
def test_results(runner, splits):
    """The last count leaves some parts with no step."""
    for conv in runner.share(LAYERS):
        schedules = [dealt(schedule, splits) for schedule in one_of_each_kind(runner, conv)]
        assert sum(verify_if_it_fits(runner, conv, schedule) for schedule in schedules) > 0


@pytest.mark.parametrize("extents", ["n=1", "n=9"])
def test_a_dynamic_batch(runner, extents):
    for conv in runner.share([replace(conv, dynamic="n") for conv in LAYERS[:2]]):
        for schedule in one_of_each_kind(runner, conv):
            runner.verify([conv], "--schedule", dealt(schedule, 5), "--launch-extents", extents)


@pytest.mark.targets("gfx942")
def test_a_part_skips_the_steps_of_the_others(runner):
    schedule = "mma=mfma_16x16x16_f16,tile=64x64x32,waves=2x2,splits=5,deal=1"
    assert " every 5 " in runner.succeed(LAYERS[0], "--schedule", schedule, "--emit", "tile")


@needs_ptxas
@pytest.mark.targets("sm_90")
def test_long_planes_are_dealt_by_default(runner):
    for conv in gradient(96, 96, 192, 40), gradient(96, 32, 64, 96, 3, 2):
        assert "deal=1" in runner.succeed(conv, "--list-schedules").split()[0]
        assert not re.findall(LOST_SPEED, assemble(runner, conv).stderr)
        assert "deal" not in runner.succeed(replace(conv, layouts=NHWC), "--list-schedules")


@pytest.mark.targets("gfx942")
@pytest.mark.parametrize("more", ["", ",splits=2,tail=1", ",splits=2,halo=3"])
def test_refusals(runner, more):
    schedule = f"mma=mfma_16x16x16_f16,tile=64x64x32,waves=2x2,deal=1{more}"
    assert "'deal' only with 'splits'" in refusal(runner.nn_run, LAYERS[0], runner.target, schedule)

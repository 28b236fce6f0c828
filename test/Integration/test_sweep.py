"""Random problems against the f64 reference."""

import functools

import pytest

import sweep
from chips import FLOAT8_CHIPS, has_type
from conv import DIRECTIONS, TYPES

FORWARD_DRAWS = 200
QUICK_DRAWS, FULL_DRAWS = 200, 5000
# Lets several pytest workers share a target.
PARTS = 4

draws = functools.cache(sweep.draws)


@pytest.mark.parametrize("part", range(PARTS))
def test_forward_sweep(runner, part, pytestconfig):
    """The default schedules. The list is the same on every target."""
    convs = draws(FORWARD_DRAWS, pytestconfig.getoption("sweep_seed"), forward_only=True)
    runner.verify(runner.share(mixed(convs))[part::PARTS])


@pytest.mark.parametrize("part", range(PARTS))
def test_property_sweep(runner, part, pytestconfig, record_property):
    """Each draw has a problem, a chip and a schedule. Only a missing type may be refused."""
    count = pytestconfig.getoption("draws")
    count = count or (FULL_DRAWS if pytestconfig.getoption("full") else QUICK_DRAWS)
    seed = pytestconfig.getoption("sweep_seed")
    convs = runner.dealt(mixed(draws(count, seed, gpu=runner.on_gpu)))[part::PARTS]
    lacking = [conv for conv in convs if not has_type(runner.target, conv.type)]
    if len(lacking) == len(convs):
        pytest.skip("there are too few draws to reach this part")
    record_property("draws", len(convs))
    record_property("over several tiles and pipeline turns", sum(map(sweep.is_large, convs)))
    record_property("refused for a type that the chip lacks", len(lacking))

    runner.verify(convs, "--schedule", "random", "--seed", seed + part)
    if lacking:
        batch = runner.nn_run.batch([conv.line() for conv in lacking], "--target", runner.target)
        assert batch.status == 2
        for (record,) in batch.records:
            assert all(chip in record["error"] for chip in FLOAT8_CHIPS), record


def mixed(convs):
    """Large and small draws alternate, so dealing them as they are would part the two kinds."""
    return convs[::2] + convs[1::2]


def test_the_sweep_is_seeded_and_varied():
    convs = draws(QUICK_DRAWS, 0)
    assert convs == sweep.draws(QUICK_DRAWS, 0) != sweep.draws(QUICK_DRAWS, 1)
    assert 2 * sum(map(sweep.is_large, convs)) >= len(convs)
    assert 2 * sum(map(sweep.is_large, draws(FORWARD_DRAWS, 0, forward_only=True))) >= FORWARD_DRAWS
    assert {conv.direction for conv in convs} == set(DIRECTIONS)
    assert {conv.type for conv in draws(1000, 0)} == set(TYPES)
    kinds = {
        "transposed": lambda conv: conv.transposed,
        "3-D": lambda conv: len(conv.axes) == 3,
        "grouped": lambda conv: conv.groups > 1,
        "unequal padding": lambda conv: any(a.pad_start != a.pad_end for a in conv.axes),
        "mixed layouts": lambda conv: len(set(conv.layouts)) > 1,
        "views": lambda conv: bool(conv.views),
        "dynamic": lambda conv: bool(conv.dynamic),
        "fit for TMA": lambda conv: conv.layouts[0] == "NHWC" and conv.c // conv.groups % 64 == 0,
    }
    for kind, holds in kinds.items():
        assert sum(map(holds, convs)) >= 10, kind
    rows = [sweep.gemm_rows_and_depth(conv)[0] for conv in draws(QUICK_DRAWS, 0, gpu=True)]
    assert sum(count > 132 * sweep.TILE_ROWS for count in rows) >= 10

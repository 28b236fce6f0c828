"""Writes the schedules of direct kernels by the names of the GEMM's axes, and tries them."""

import random
import re
from collections.abc import Callable

from conv import BACKWARD_DATA, Conv
from harness import Runner


def gemm_axes(runner: Runner, conv: Conv) -> dict[str, int]:
    """The extent of each axis, in order; 0 if it is dynamic."""
    found = re.findall(r'<"(\w+)", \w+, (\d*)', runner.succeed(conv, "--emit", "gemm"))
    return {name: int(extent or 0) for name, extent in found}


def block_of(axes: dict[str, int], **sizes: int) -> str:
    """Takes one group and one pixel, and the other axes whole, but for `sizes`."""
    block = [sizes.get(name, 1 if name in "gnzpqdhw" else extent) for name, extent in axes.items()]
    return "block=" + "x".join(map(str, block))


def sliding(runner: Runner, conv: Conv, rows: int, columns: int = 1, **sizes: int) -> str:
    """A block that slides down the image."""
    axes = gemm_axes(runner, conv)
    down, across = "hw" if conv.direction == BACKWARD_DATA else "pq"
    block = block_of(axes, **{down: rows, across: columns}, **sizes)
    return f"{block},slide={list(axes).index(down) + 1}"


def verify_if_it_fits(runner: Runner, conv: Conv, schedule: str) -> bool:
    """False if the schedule is refused. Otherwise its result must be right."""
    options = "--verify", "--schedule", schedule
    run = runner.nn_run(conv.line(), "--target", runner.target, *options)
    if "the schedule does not fit" in run.stderr:
        return False
    assert run.returncode == 0, f"{runner.command(conv, *options)}\n{run.stdout}{run.stderr}"
    return True


def verify_random_tiles(runner: Runner, draw: Callable[[random.Random], tuple[Conv, str]]) -> None:
    """Draws problems and schedules, each of which is refused with a reason, or is right."""
    rng = random.Random(runner.target)
    wanted, verified = 40 if runner.exhaustive or runner.on_gpu else 4, 0
    while verified < wanted:
        verified += verify_if_it_fits(runner, *draw(rng))

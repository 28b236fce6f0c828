"""Fits constants of the cost model to timings from `nn-run --bench --json --schedule all`.

The fit lowers the error of the logarithm among each layer's good schedules, and the time that the
model's choice loses. Only their order matters, so most of a layer's mean error is free. Each
constant is drawn towards its present value, which stands for the timings that it was fitted to
before. The shapes of held_out.txt are left out.

  fit_cost.py sweep.jsonl --constants 'Gather|Async' --write
"""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from conv import parse_layer, read_workload
from cost_probe import CostProbe, write_constants
from nn_run import DEFAULT_BIN_DIR

Floats = NDArray[np.float64]

# The share of a layer's mean error that is free, and the error past which it counts less.
FREE_SHARE = 0.85
OUTLIER = 0.06
# Estimates that are this close share a choice, which gives its loss a slope.
CLOSE = 0.015


@dataclass(frozen=True)
class Timings:
    times: Floats
    # Per layer, the positions of its schedules.
    layers: dict[str, list[int]]

    def errors(self, estimates: Floats) -> Floats:
        """Per timing. Past OUTLIER, the square grows only as the error does."""
        errors = np.log(estimates / self.times)
        for own in self.layers.values():
            weights = (self.times[own].min() / self.times[own]) ** 2
            errors[own] -= FREE_SHARE * np.average(errors[own], weights=weights)
            errors[own] *= weights
        return np.asarray(errors / (1 + (errors / OUTLIER) ** 2) ** 0.25)

    def regrets(self, estimates: Floats) -> Floats:
        """Per layer, the root of the share of time that is lost."""
        lost = []
        for own in self.layers.values():
            odds = (estimates[own].min() / estimates[own]) ** (1 / CLOSE)
            lost.append(np.average(np.log(self.times[own] / self.times[own].min()), weights=odds))
        return np.asarray(np.sqrt(np.array(lost) + CLOSE))

    def losses(self, estimates: Floats) -> Floats:
        """Per layer, the time of the model's choice over the fastest."""
        return np.array(
            [
                self.times[own][estimates[own].argmin()] / self.times[own].min()
                for own in self.layers.values()
            ]
        )


def read_timings(files: Sequence[Path], probe: CostProbe) -> Timings:
    held_out = {layer.conv.geometry for layer in read_workload("held_out")}
    times: list[float] = []
    layers: dict[str, list[int]] = {}
    left_out: Counter[str] = Counter()
    for file in files:
        for record in map(json.loads, file.read_text().splitlines()):
            problem = record["problem"]
            if parse_layer(problem).conv.geometry in held_out:
                left_out["it has the shape of a held-out layer"] += 1
            elif record["status"] != "ok" or "time_us" not in record:
                left_out["it has no time"] += 1
            elif reason := probe.add(problem, record["target"], record["schedule"]):
                left_out[reason] += 1
            else:
                # Cards differ, so a layer's times compare only within a file.
                layers.setdefault(f"{file}: {problem}", []).append(len(times))
                times.append(record["time_us"])
    for reason, count in left_out.items():
        print(f"left out {count}: {reason}", file=sys.stderr)
    if not times:
        raise ValueError("there are no timings to fit")
    return Timings(np.array(times), layers)


def minimise(residuals: Callable[[Floats], Floats], count: int) -> Floats:
    """The sum of their squares, from 0, by the method of Levenberg and Marquardt."""
    nudge, rounds, damping = 1e-3, 30, 1.0
    point = np.zeros(count)
    now = residuals(point)
    for _ in range(rounds):
        slopes = np.array([(residuals(point + x) - now) / nudge for x in nudge * np.eye(count)])
        while damping < 1e4:
            step = np.linalg.solve(slopes @ slopes.T + damping * np.eye(count), slopes @ now)
            after = residuals(point - step)
            if after @ after < now @ now:
                point, now, damping = point - step, after, damping / 3
                break
            damping *= 4
    return point


def summarise(name: str, timings: Timings, estimates: Floats) -> None:
    losses = timings.losses(estimates)
    print(
        f"{name}: error {timings.errors(estimates).std():.3f}; the choice takes "
        f"{np.exp(np.log(losses).mean()):.3f} times the fastest, and {losses.max():.2f} at worst"
    )


def fit(args: argparse.Namespace, probe: CostProbe) -> None:
    timings = read_timings(args.files, probe)
    free = [c for c in probe.constants if c.value > 0 and args.constants.search(c.symbol)]
    if not free:
        raise ValueError(f"no constant matches '{args.constants.pattern}'")
    present = np.array([constant.value for constant in free])

    def estimate(values: Floats) -> Floats:
        for constant, value in zip(free, values, strict=True):
            probe.set(constant, value)
        return probe.estimate()

    def residuals(logarithms: Floats) -> Floats:
        estimates = estimate(present * np.exp(logarithms))
        pull = args.stiffness**0.5 * logarithms
        return np.concatenate([timings.errors(estimates), timings.regrets(estimates), pull])

    best = present * np.exp(minimise(residuals, len(free)))
    fitted = np.array([float(f"{value:.2g}") for value in best])
    changed = {c: value for c, value in zip(free, fitted, strict=True) if value != c.value}
    for constant, value in changed.items():
        print(f"{constant.symbol}: {constant.value:g} to {value:g}")
    print(f"{len(timings.times)} timings of {len(timings.layers)} layers")
    summarise("before", timings, estimate(present))
    summarise("after", timings, estimate(fitted))
    if args.write:
        write_constants(changed)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("files", type=Path, nargs="+", help="each from one card")
    add("--constants", type=re.compile, required=True, help="matches names: RingCost_kPairStep")
    add("--stiffness", type=float, default=0.2, help="the pull towards the present values")
    add("--write", action="store_true", help="put the new values in the sources")
    add("--bin-dir", type=Path, default=DEFAULT_BIN_DIR, help="of a build of these sources")
    args = parser.parse_args()
    try:
        with tempfile.TemporaryDirectory() as folder:
            fit(args, CostProbe(args.bin_dir.resolve().parent, Path(folder)))
    except (OSError, ValueError) as error:
        sys.exit(f"fit_cost.py: {error}")


if __name__ == "__main__":
    main()

"""Draws seeded random convolutions. Run it to print them as a file for `nn-run --problems`."""

import argparse
import math
import random
import sys
from dataclasses import replace
from pathlib import Path

if __name__ == "__main__":
    # Under pytest, pyproject.toml does this.
    sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

from conv import (
    BACKWARD_DATA,
    DIRECTIONS,
    FILTER,
    FORWARD,
    INPUT,
    OUTPUT,
    ROLES,
    TYPES,
    Axis,
    Conv,
    View,
)

# No tile has more rows, and no pipeline holds more of the reduction.
TILE_ROWS, PIPELINE_DEPTH = 256, 600
# Keeps the emulator and the f64 reference quick.
MAX_MULTIPLY_ADDS = 50_000_000
# A persistent grid on 132 multiprocessors takes several turns over this many rows.
MANY_ROWS = 3 * 132 * TILE_ROWS

TYPE_WEIGHTS = {"f16": 9, "bf16": 4, "f32": 4, "tf32": 1}
FORWARD_TYPE_WEIGHTS = TYPE_WEIGHTS | {"int8": 3, "fp8": 1.5, "bf8": 0.5}
ODD_CHANNELS = (1, 2, 3, 4, 5, 7, 9, 12, 15, 17, 20, 31, 33, 36, 63, 65, 67, 100, 127, 129, 257)
ALIGNED_CHANNELS = (8, 16, 24, 32, 32, 40, 64, 64, 64, 72, 96, 128, 128, 192, 256, 320, 640, 704)


def gemm_rows_and_depth(conv: Conv) -> tuple[int, int]:
    """The longer free extent of the implicit GEMM, and its reduction."""
    pixels = conv.elements(OUTPUT) // conv.k
    c, k = conv.c // conv.groups, conv.k // conv.groups
    if conv.direction == FORWARD:
        return pixels, c * conv.taps
    if conv.direction == BACKWARD_DATA:
        # Of the largest of the problems that the strides split it into.
        rows = math.prod(math.ceil(axis.input / axis.stride) for axis in conv.axes)
        periods = (axis.stride // math.gcd(axis.stride, axis.dilation) for axis in conv.axes)
        taps = (math.ceil(a.filter / period) for a, period in zip(conv.axes, periods, strict=True))
        return conv.n * rows, k * math.prod(taps)
    return max(k, c * conv.taps), pixels


def is_large(conv: Conv) -> bool:
    """Whether it spans several tiles and wraps the pipeline, under any schedule."""
    rows, depth = gemm_rows_and_depth(conv)
    return rows > TILE_ROWS and depth > PIPELINE_DEPTH


def draw_axis(rng: random.Random, longest: int) -> Axis:
    taps = rng.choice((1, 1, 2, 3, 3, 3, 4, 5, 7))
    dilation = rng.choice((1, 1, 1, 1, 2, 3))
    reach = dilation * (taps - 1)
    pad_start = rng.choice((0, reach // 2, reach // 2, rng.randint(0, reach + 2)))
    pad_end = rng.choice((pad_start, pad_start, rng.randint(0, reach + 2)))
    extent = max(rng.randint(1, longest), reach + 1 - pad_start - pad_end)
    return Axis(extent, taps, rng.choice((1, 1, 1, 2, 2, 3, 4)), dilation, pad_start, pad_end)


def draw_geometry(rng: random.Random, direction: str, rank: int, aligned: bool) -> Conv:
    axes = tuple(draw_axis(rng, 30 if rank == 2 else 11) for _ in range(rank))
    if rng.random() < 0.1:
        axes = tuple(Axis(axis.input, stride=axis.stride) for axis in axes)
    groups = rng.choice((1, 1, 1, 1, 1, 1, 2, 3, 4, 7))
    c, k = (rng.choice(ALIGNED_CHANNELS if aligned else ODD_CHANNELS) for _ in range(2))
    if not aligned and rng.random() < 0.1:
        groups, c, k = rng.choice((3, 8, 17, 32)), 1, rng.choice((1, 1, 2, 3))
    batch = rng.choice((1, 1, 2, 3, 4, 5, 8, 13))
    return Conv(batch, c * groups, k * groups, axes, groups, direction=direction)


def draw_layouts(rng: random.Random, conv: Conv, aligned: bool) -> tuple[str, str, str]:
    first, last = f"NC{conv.spatial_letters}", f"N{conv.spatial_letters}C"
    if aligned or rng.random() < 0.5:
        return (last if aligned or rng.random() < 0.4 else first,) * 3

    def any_order() -> str:
        letters = first + ("G" if conv.groups > 1 and rng.random() < 0.4 else "")
        return "".join(rng.sample(letters, len(letters)))

    return any_order(), any_order(), any_order()


def draw_view(rng: random.Random, shape: tuple[int, ...], aligned: bool) -> View:
    """An aligned view keeps its rows contiguous and on 16 bytes, as wide loads and TMA need."""
    unit = 16 if aligned else 1
    strides = [1 if aligned else rng.choice((1, 1, 1, 2, 3))]
    for extent in shape[:0:-1]:
        strides.insert(0, strides[0] * extent + unit * rng.choice((0, 0, 1, 3)))
    return View(tuple(strides), unit * rng.randint(0, 5))


def draw_placement(rng: random.Random, conv: Conv) -> Conv:
    """The same problem in any layouts, with now and then a strided view."""
    conv = replace(conv, layouts=draw_layouts(rng, conv, aligned=False))
    viewed = [role for role in ROLES if rng.random() < 0.15]
    views = {role: draw_view(rng, conv.shape(role), rng.random() < 0.5) for role in viewed}
    return replace(conv, views=views)


def draw(seed: int, index: int, forward_only: bool = False) -> Conv:
    """Even indices are large. With `forward_only`: dense, static, 2-D, and f16, bf16 or f32."""
    rng = random.Random(f"{seed}/{index}/{forward_only}")
    direction = FORWARD if forward_only else rng.choice(DIRECTIONS)
    rank = 2 if forward_only or rng.random() < 0.85 else 3
    aligned = rng.random() < 0.45
    while True:
        conv = draw_geometry(rng, direction, rank, aligned)
        if index % 2 == 0:
            if is_large(conv) and conv.multiply_adds() <= MAX_MULTIPLY_ADDS:
                break
        elif conv.multiply_adds() <= MAX_MULTIPLY_ADDS // 10:
            break

    weights = FORWARD_TYPE_WEIGHTS if direction == FORWARD else TYPE_WEIGHTS
    if forward_only:
        weights = {name: TYPE_WEIGHTS[name] for name in ("f16", "bf16", "f32")}
    type_name = rng.choices(list(weights), list(weights.values()))[0]
    conv = replace(conv, type=type_name, layouts=draw_layouts(rng, conv, aligned))
    if forward_only:
        return conv

    if TYPES[type_name].operand_bytes > 1 and rng.random() < 0.12:
        conv = replace(conv, transposed=True)
    placement = rng.random()
    if placement < 0.2:
        roles = [role for role in ROLES if "G" not in conv.layouts[role] and rng.random() < 0.7]
        return replace(conv, views={r: draw_view(rng, conv.shape(r), aligned) for r in roles})
    if placement < 0.35:
        names = ["n", *conv.spatial_letters.lower()]
        chosen = rng.choice((["n"], names, names, [rng.choice(names)]))
        return replace(conv, dynamic=",".join(chosen))
    return conv


def with_many_tiles(conv: Conv) -> Conv:
    """Raises the batch until a GPU has several tiles per multiprocessor, memory allowing."""
    wanted = math.ceil(MANY_ROWS / (conv.elements(OUTPUT) // conv.k))
    bytes_now = conv.tensor_bytes(INPUT) + conv.tensor_bytes(OUTPUT)
    factor = max(1, min(wanted, 100_000_000 // bytes_now))
    views = {role: view for role, view in conv.views.items() if role == FILTER}
    return replace(conv, n=conv.n * factor, views=views)


def draws(count: int, seed: int, forward_only: bool = False, gpu: bool = False) -> list[Conv]:
    """With `gpu`, every seventh draw is too large for the emulator."""
    convs = (draw(seed, index, forward_only) for index in range(count))
    return [with_many_tiles(c) if gpu and i % 7 == 0 else c for i, c in enumerate(convs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--forward-only", action="store_true", help="the plain forward sweep")
    parser.add_argument("--gpu", action="store_true", help="give some draws very many tiles")
    args = parser.parse_args()
    for conv in draws(args.draws, args.seed, args.forward_only, args.gpu):
        print(conv.line())


if __name__ == "__main__":
    main()

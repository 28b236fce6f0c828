"""Times whole models on a GPU, through nn_mlir's backend and through PyTorch's own paths.

All are f16 and channels-last at 224x224, in a CUDA graph. For inference the peers get their batch
norms folded beforehand, and each result is checked against f32. Training is under autocast, with
SGD. Each measurement has a process and empty caches of its own, so its first result is a cold one.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

PEERS = ("eager", "cudnn_fused", "inductor")
# The backend's options.
OURS: dict[str, dict[str, Any]] = {
    "nn_mlir": {},
    "nn_mlir_frozen": {"frozen": True},
    "nn_mlir_inductor": {"frozen": True, "rest": "inductor"},
}
CASES = ("resnet50:1", "resnet50:256", "mobilenet_v2:1", "mobilenet_v2:256", "resnet50:256:train")
# Of the largest logit.
TOLERANCE = 0.02


def measure(case: str, side: str) -> dict[str, float]:
    import torch

    import networks
    from torch_peer import graph_us

    name, batch, *training = case.split(":")
    torch.backends.cudnn.benchmark = True
    model = networks.build(name).train(bool(training))
    if side in PEERS and not training:
        networks.fold_norms(model, side == "cudnn_fused")
    reference = None if training else networks.build(name).eval()
    # Until here this ran beside the measurement before it.
    sys.stdin.readline()
    dtype = torch.float32 if training else torch.float16
    model = model.to("cuda", dtype, memory_format=torch.channels_last)
    x = torch.randn(int(batch), 3, 224, 224, device="cuda", dtype=torch.float16)
    x = x.contiguous(memory_format=torch.channels_last)
    labels = torch.randint(1000, [len(x)], device="cuda")
    optimizer = torch.optim.SGD(model.parameters(), 1e-3) if training else None

    def train() -> Any:
        assert optimizer
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.float16, cache_enabled=False):
            loss = torch.nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        return loss.detach()

    torch.set_grad_enabled(bool(training))
    torch.cuda.synchronize()
    start = time.perf_counter()
    if side in OURS:
        model = torch.compile(model, backend="nn_mlir", options=OURS[side])
    elif side == "inductor":
        model = torch.compile(model)
    step: Callable[[], Any] = train if training else partial(model, x)
    result = step().float().cpu()
    figures = {"first_s": time.perf_counter() - start}

    # Of a warm call, since cuDNN's search takes what memory it can.
    torch.cuda.reset_peak_memory_stats()
    step()
    figures["peak_mib"] = torch.cuda.max_memory_allocated() / 2**20
    figures["time_us"] = graph_us([step], min_calls=1 if int(batch) > 16 else 16)
    if reference is None:
        figures["first_loss"] = float(result)
        return figures
    expected = reference(x[-2:].float().cpu())
    figures["error"] = float((result[-2:] - expected).abs().max() / expected.abs().max())
    if not figures["error"] < TOLERANCE:
        sys.exit(f"the logits are off by {figures['error']:.3g} of the largest")
    return figures


def measure_apart(jobs: Sequence[tuple[str, str]]) -> Iterator[dict[str, float] | None]:
    """Each process imports PyTorch while the one before it runs, and then waits for its turn."""
    caches = "NN_CACHE_DIR", "CUDA_CACHE_PATH", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"
    with tempfile.TemporaryDirectory() as folder, ExitStack() as children:

        def start(number: int) -> subprocess.Popen[str]:
            own = {name: f"{folder}/{number}/{name}" for name in caches}
            child = subprocess.Popen(
                [sys.executable, __file__, "--one", *jobs[number]],
                env={**os.environ, "OMP_NUM_THREADS": "2", **own},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            children.enter_context(child)
            children.callback(child.kill)
            return child

        waiting = [start(0)] if jobs else []
        for number, (case, side) in enumerate(jobs):
            if number + 1 < len(jobs):
                waiting.append(start(number + 1))
            output, errors = waiting[number].communicate("\n")
            if waiting[number].returncode:
                print(f"{case}, {side}: {errors[-1500:]}", file=sys.stderr)
                yield None
            else:
                yield dict(json.loads(output.splitlines()[-1]))


def applies(case: str, side: str) -> bool:
    if case.endswith(":train"):
        return side not in ("cudnn_fused", "nn_mlir_frozen")
    # cuDNN's fused calls have no ReLU6.
    return side != "cudnn_fused" or case.startswith("resnet50")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=CASES, metavar="MODEL:BATCH[:train]")
    parser.add_argument("--sides", nargs="+", default=[*PEERS, *OURS], choices=[*PEERS, *OURS])
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.one:
        print(json.dumps(measure(*args.one)))
        return 0

    print("| Case | Side | Time, µs | Peak, MiB | First result, s | Check |")
    print("|---|---|--:|--:|--:|---|")
    ratios: dict[str, list[float]] = {}
    failed = False
    rows = measure_apart([(c, side) for c in args.cases for side in args.sides if applies(c, side)])
    for case in args.cases:
        times = {}
        for side in [side for side in args.sides if applies(case, side)]:
            if (row := next(rows)) is None:
                failed = True
                continue
            times[side] = row["time_us"]
            check = (
                f"error {row['error']:.1e}" if "error" in row else f"loss {row['first_loss']:.3f}"
            )
            cells = f"{row['time_us']:.0f} | {row['peak_mib']:.0f} | {row['first_s']:.1f}"
            print(f"| {case} | {side} | {cells} | {check} |", flush=True)
        peers = [times[side] for side in PEERS if side in times]
        if peers and not case.endswith(":train"):
            for side in OURS.keys() & times.keys():
                ratios.setdefault(side, []).append(min(peers) / times[side])
    for side, values in sorted(ratios.items()):
        each, mean = ", ".join(f"{v:.2f}" for v in values), statistics.geometric_mean(values)
        print(f"\n{side} against the fastest peer in inference: {each}; geometric mean {mean:.2f}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

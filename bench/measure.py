"""Takes the times of both sides: ours through nn-run, and the peers' through PyTorch."""

import importlib
import math
import multiprocessing
import signal
import statistics
from collections.abc import Iterable, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from conv import BACKWARD_DATA, INPUT, ROLES, Conv
from nn_run import NnRun, Record
from progress import showing

# The first measurement includes importing PyTorch, and a convolution's includes cuDNN's search.
PEER_TIMEOUT_SECONDS = 120
# Multiples of the f16 rate that the tensor cores reach.
RELATIVE_RATE = {"tf32": 0.5, "f16": 1, "bf16": 1, "int8": 2, "fp8": 2, "bf8": 2}
# The peak rate in strict f32, by the card's name. Any other card's is measured with a GEMM.
F32_TFLOPS = {"H100 80GB HBM3": 67, "H200": 67}


@dataclass(frozen=True)
class Card:
    description: str
    copy_bytes_per_us: float
    gemm_flops_per_us: float
    f32_flops_per_us: float
    # The vendor's, behind PyTorch.
    library: str = "cuDNN"

    def heading(self) -> str:
        return (
            f"{self.description}, copy {self.copy_bytes_per_us / 1e6:.2f} TB/s, "
            f"f16 GEMM {self.gemm_flops_per_us / 1e6:.0f} TFLOP/s"
        )

    def floor_us(self, conv: Conv) -> float:
        moved = [float(conv.tensor_bytes(role)) for role in ROLES]
        if conv.direction != BACKWARD_DATA:
            # A stride may skip inputs, but their gradient is still written.
            moved[INPUT] *= math.prod(axis.inputs_read() / axis.input for axis in conv.axes)
        rate = self.f32_flops_per_us
        if conv.type in RELATIVE_RATE:
            rate = self.gemm_flops_per_us * RELATIVE_RATE[conv.type]
        moved.append(conv.residual_bytes())
        return max(sum(moved) / self.copy_bytes_per_us, 2 * conv.multiply_adds() / rate)


@dataclass(frozen=True)
class Timing:
    """A time, or why there is none."""

    # On the device.
    us: float | None = None
    schedule: str = ""
    fault: str = ""
    # On the host's clock, from the call until the device has finished.
    call_us: float | None = None


def fastest(timings: Sequence[Timing]) -> Timing:
    return min(timings, key=lambda timing: timing.us or math.inf)


def rename_peer(titles: Iterable[str], library: str) -> list[str]:
    """The code says cuDNN for whichever library the card's vendor has."""
    return [title.replace("cuDNN", library) for title in titles]


def ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top and bottom else None


def geometric_mean(ratios: Sequence[float | None]) -> float | None:
    """A mean with a row missing could flatter, so there is none."""
    known = [value for value in ratios if value is not None]
    return statistics.geometric_mean(known) if known and len(known) == len(ratios) else None


def to_timing(record: Record) -> Timing:
    schedule = record.get("schedule", "")
    if "error" in record:
        return Timing(None, schedule, record["error"])
    if record.get("verified") is not True:
        return Timing(None, schedule, f"not verified: {record.get('mismatch')}")
    return Timing(record["time_us"], schedule, call_us=record.get("call_us"))


def time_ours(
    step: str, nn_run: NnRun, lines: Sequence[str], options: list[str]
) -> list[list[Timing]]:
    with showing(step, lines) as finish:
        batch = nn_run.batch(lines, "--bench", "--verify", *options, on_record=finish)
    last_words = batch.stderr.strip().rpartition("\n")[2]
    died = Timing(fault=f"nn-run ended with status {batch.status}: {last_words}")
    return [[to_timing(record) for record in records] or [died] for records in batch.records]


class PeerError(Exception):
    pass


def call_in_worker(name: str, *args: object) -> Any:
    module, function = name.split(".")
    # The signal's default action ends the process, even inside a call that hangs.
    signal.alarm(PEER_TIMEOUT_SECONDS)
    try:
        return getattr(importlib.import_module(module), function)(*args)
    except Exception as error:
        # As text, since the parent would import PyTorch to unpickle one of its errors.
        raise PeerError(f"{type(error).__name__}: {error}".splitlines()[0]) from None
    finally:
        signal.alarm(0)


class PeerProcess:
    """Runs PyTorch in a process of its own, so that a crash or a hang costs only one figure."""

    def __init__(self) -> None:
        self.pool: ProcessPoolExecutor | None = None

    def __call__(self, name: str, *args: object) -> Any:
        """Calls the function "module.name" there, or raises PeerError."""
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self.pool.submit(call_in_worker, name, *args).result()
        except BrokenExecutor:
            self.close()
            raise PeerError("the peer's process crashed or hung") from None
        except PeerError as error:
            # After a kernel's fault, only a new process can use the card again.
            if "CUDA error" in str(error) or "HIP error" in str(error):
                self.close()
            raise

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown()
        self.pool = None


def rehearse(name: str, arguments: Sequence[object], processes: int) -> None:
    """Calls "module.name" on each argument, in several processes at once, to fill PyTorch's caches.

    An error is left for the timing to meet again and report.
    """

    def work(share: Sequence[object]) -> None:
        with closing(PeerProcess()) as peer:
            for argument in share:
                with suppress(PeerError):
                    peer(name, argument)

    with ThreadPoolExecutor(processes) as threads:
        list(threads.map(work, (arguments[i::processes] for i in range(processes))))


def measure_card(peer: PeerProcess, f32_tflops: float | None) -> Card:
    description = peer("torch_peer.describe")
    f32_tflops = f32_tflops or next((r for n, r in F32_TFLOPS.items() if n in description), None)
    return Card(
        description,
        peer("torch_peer.copy_bytes_per_us"),
        peer("torch_peer.gemm_flops_per_us", "f16"),
        f32_tflops * 1e6 if f32_tflops else peer("torch_peer.gemm_flops_per_us", "f32"),
        peer("torch_peer.library"),
    )

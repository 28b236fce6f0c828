"""Times cuDNN, and the card itself, through PyTorch.

The method and its constants are those of lib/Runtime/Timing.cpp, which times our side.
"""

import itertools
import math
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from conv import BACKWARD_DATA, FORWARD, ROLES, Conv

MAX_SETS = 8
CACHE_MULTIPLE = 4
MIN_CALLS = 16
WARM_UP_REPLAYS, TIMED_REPLAYS = 3, 11

DTYPES = {
    "f32": torch.float32,
    "tf32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
}
MEMORY_FORMATS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}


def time_us(
    sets: Sequence[Callable[[], object]], min_calls: int = MIN_CALLS, replays: int = TIMED_REPLAYS
) -> float:
    """Captures calls that rotate over `sets`, and divides the median replay by their number."""
    calls = math.ceil(min_calls / len(sets)) * len(sets)
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        # cuDNN chooses its algorithm in the first call, which cannot be captured.
        sets[0]()
    torch.cuda.synchronize()

    graph = torch.cuda.CUDAGraph()
    # Each set keeps its result, or the allocator would give every call the same cached memory.
    results: list[object] = [None] * len(sets)
    with torch.cuda.graph(graph, stream=stream):
        for call in range(calls):
            results[call % len(sets)] = None
            results[call % len(sets)] = sets[call % len(sets)]()

    events = [torch.cuda.Event(enable_timing=True) for _ in range(WARM_UP_REPLAYS + replays + 1)]
    events[0].record()
    for event in events[1:]:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    timed = itertools.pairwise(events[WARM_UP_REPLAYS:])
    return statistics.median(float(a.elapsed_time(b)) for a, b in timed) * 1000 / calls


def describe() -> str:
    cudnn = torch.backends.cudnn.version()
    return f"{torch.cuda.get_device_name()}, torch {torch.__version__}, cuDNN {cudnn}"


def copy_bytes_per_us() -> float:
    """Counts the bytes read and the bytes written."""
    source = torch.randn(1 << 28, device="cuda")
    target = torch.empty_like(source)
    # In a graph, `copy_` goes to the copy engine, which is slower than a kernel.
    copy = partial(torch.neg, source, out=target)
    return 2 * float(source.nbytes) / time_us([copy], 2, 5)


def gemm_flops_per_us() -> float:
    """In f16. The burst lasts about as long as a layer's timing: a longer one throttles."""
    size = 8192
    a, b = (torch.randn(size, size, device="cuda", dtype=torch.float16) for _ in range(2))
    return 2 * size**3 / time_us([partial(torch.mm, a, b.t())], 1, 7)


def convolve(conv: Conv, x: Any, w: Any, dy: Any) -> Any:
    stride = [axis.stride for axis in conv.axes]
    padding = [axis.pad_start for axis in conv.axes]
    dilation = [axis.dilation for axis in conv.axes]
    if conv.direction == FORWARD:
        return torch.nn.functional.conv2d(x, w, None, stride, padding, dilation, conv.groups)
    wanted = [conv.direction == BACKWARD_DATA, conv.direction != BACKWARD_DATA, False]
    return torch.ops.aten.convolution_backward(
        dy, x, w, None, stride, padding, dilation, False, [0, 0], conv.groups, wanted
    )


def conv_us(conv: Conv) -> float | None:
    """Nothing for a problem that PyTorch cannot express."""
    layout, *others = set(conv.layouts)
    if conv.type not in DTYPES or others or layout not in MEMORY_FORMATS:
        return None
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.benchmark_limit = 0
    torch.backends.cudnn.allow_tf32 = conv.type == "tf32"

    def random(role: int) -> Any:
        return torch.empty(
            conv.plain_shape(role),
            device="cuda",
            dtype=DTYPES[conv.type],
            memory_format=MEMORY_FORMATS[layout],
        ).normal_()

    cache_bytes = torch.cuda.get_device_properties(0).L2_cache_size
    set_bytes = sum(conv.tensor_bytes(role) for role in ROLES)
    count = min(math.ceil(CACHE_MULTIPLE * cache_bytes / set_bytes), MAX_SETS)
    return time_us([partial(convolve, conv, *map(random, ROLES)) for _ in range(count)])

"""torch.compile's backend, against the same model run by PyTorch."""

import copy
import threading

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

import nn_mlir.torch as ours
from nn_mlir import _device


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    torch.compiler.reset()


@pytest.fixture
def launches(monkeypatch):
    """An item for each of our convolutions that runs."""
    seen, plan = [], ours._conv_op.Plan
    call = plan.run
    monkeypatch.setattr(plan, "run", lambda self, *a: seen.append(self) or call(self, *a))
    return seen


def norm(channels, **options):
    module = nn.BatchNorm2d(channels, **options)
    for tensor in (*module.parameters(), module.running_mean, module.running_var):
        tensor.detach().uniform_(0.5, 1.5)
    return module


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 6, 3), norm(6, eps=0.1), nn.ReLU6(inplace=True))
        self.main = nn.Sequential(nn.Conv2d(6, 8, 3, 2, 1, bias=False), norm(8))
        self.shortcut = nn.Sequential(nn.Conv2d(6, 8, 1, 2), norm(8, affine=False))
        self.up = nn.Sequential(nn.ConvTranspose2d(8, 4, 2, 2), norm(4), nn.GELU())

    def forward(self, x):
        x = self.stem(x)
        y = self.main(x)
        y += self.shortcut(x)
        return functional.max_pool2d(self.up(y.relu_()), 2)


def close(actual, expected):
    assert_close(actual, expected, atol=1e-4, rtol=1e-4, check_stride=True)


def test_explain(device):
    with torch.no_grad():
        report = ours.explain(Net().to(device).eval(), torch.randn(2, 3, 8, 8, device=device))
    assert str(report).splitlines() == [
        "took stem.0 + bias + batch_norm + relu6",
        "took main.0 + batch_norm + residual + relu",
        "took shortcut.0 + bias + batch_norm",
        "took up.0 + bias + batch_norm + gelu",
        "left 1 x max_pool2d: not part of a convolution",
    ]


def test_explain_uses_up_no_compilations(device, launches):
    model, x = nn.Conv1d(7, 7, 3, device=device), torch.randn(1, 7, 13, device=device)
    with torch._dynamo.config.patch(recompile_limit=1):
        assert ours.explain(model, x).convolutions == ours.explain(model, x).convolutions != []
        torch.compile(model, backend="nn_mlir")(x)
    assert launches


@pytest.mark.parametrize("frozen", [False, True])
@torch.no_grad()
def test_inference_follows_the_parameters(device, frozen, launches):
    x = torch.randn(2, 3, 8, 8, device=device)
    for model in [Net().to(device).eval() for _ in range(2)]:
        compiled = torch.compile(model, backend="nn_mlir", options={"frozen": frozen})
        close(compiled(x), model(x))
        model.load_state_dict(Net().state_dict())
        close(compiled(x), model(x))
    assert len(launches) == 16
    if not frozen:
        # PyTorch counts neither of these as a new version.
        model.main[0].weight.data.mul_(2)
        model.train()(x)
        model.eval()
        close(compiled(x), model(x))


@pytest.mark.parametrize("frozen", [False, True])
@torch.no_grad()
def test_one_weight_before_several_norms(device, frozen, launches):
    conv = nn.Conv2d(3, 3, 1)
    model = nn.Sequential(conv, norm(3), conv, conv, norm(3)).to(device).eval()
    x = torch.randn(2, 3, 8, 8, device=device)
    close(torch.compile(model, backend="nn_mlir", options={"frozen": frozen})(x), model(x))
    assert len(launches) == 3


@torch.no_grad()
def test_autocast_and_channels_last(device, launches):
    model = Net().to(device, memory_format=torch.channels_last).eval()
    x = torch.randn(2, 3, 8, 8, device=device)
    with torch.autocast(device, torch.float16):
        y = torch.compile(model, backend="nn_mlir")(x)
    assert (y.dtype, len(launches)) == (torch.float16, 4)
    assert_close(y.float(), model(x), atol=1e-2, rtol=1e-2, check_stride=True)


@torch.inference_mode()
def test_changing_shapes(device, launches):
    model = Net().stem.to(device).eval()
    compiled = torch.compile(model, backend="nn_mlir", options={"frozen": True})
    for size in (8, 6, 7):
        x = torch.randn(size - 4, 3, size, size, device=device)
        close(compiled(x), model(x))
    assert len(launches) == 3


def test_training(device, launches):
    model = Net().stem.to(device)
    twin, x = copy.deepcopy(model), torch.randn(2, 3, 8, 8, device=device)
    torch.compile(model, backend="nn_mlir")(x).square().mean().backward()
    twin(x).square().mean().backward()
    assert len(launches) == 2
    close([p.grad for p in model.parameters()], [p.grad for p in twin.parameters()])
    close(model.state_dict(), twin.state_dict())
    assert "gradients" in ours.explain(model, x).convolutions[0].reason


def changes_its_input(x, w):
    y = functional.conv2d(x, w)
    x[0].mul_(2)
    return y + x


def adds_to_its_input(x, w):
    x += functional.conv2d(x, w)
    return x


def uses_the_sum_twice(x, w):
    y = functional.conv2d(x, w)
    return y.relu(), y


def changes_the_statistics(x, w):
    variance = w[:, 0, 0, 0].exp()
    return functional.batch_norm(functional.conv2d(x, w), variance, variance)


HAZARDS = {
    "might change": changes_its_input,
    "writes to": adds_to_its_input,
    "other users": uses_the_sum_twice,
    "computed": changes_the_statistics,
    "differs in shape": lambda x, w: functional.conv2d(x, w) + x[:1],
    "plain sum": lambda x, w: torch.add(functional.conv2d(x, w), x, alpha=2),
    "approximation": lambda x, w: functional.gelu(functional.conv2d(x, w), approximate="tanh"),
    "bounds": lambda x, w: functional.hardtanh(functional.conv2d(x, w)),
    "layout": lambda x, w: x.mT + functional.conv2d(x, w),
    "float64": lambda x, w: functional.conv2d(x.double(), w.double()),
}


@pytest.mark.parametrize("reason", HAZARDS)
def test_what_must_not_be_fused(device, reason):
    function = HAZARDS[reason]
    x, w = torch.randn(2, 4, 3, 3, device=device), torch.randn(4, 4, 1, 1, device=device)
    (decision,) = ours.explain(function, x.clone(), w).convolutions
    assert reason in decision.reason
    assert (decision.taken, decision.fused) == (reason != "float64", ())
    twin = x.clone()
    close(torch.compile(function, backend="nn_mlir")(x, w), function(twin, w))
    close(x, twin)


@torch.no_grad()
def test_distinct_kernels_compile_once_and_at_the_same_time(device, monkeypatch):
    barrier, compiled, create = threading.Barrier(2, timeout=60), [], _device.Kernel

    def meet(*arguments):
        compiled.append(barrier.wait())
        return create(*arguments)

    monkeypatch.setattr(_device, "Kernel", meet)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1})
    model = nn.Sequential(*[nn.Conv1d(7, 7, taps, padding="same") for taps in (1, 3, 1, 3)])
    x = torch.randn(1, 7, 13, device=device)
    close(torch.compile(model.to(device), backend="nn_mlir")(x), model(x))
    assert len(compiled) == 2


def test_a_bad_option_is_refused():
    with pytest.raises(Exception, match="'options' to be one of"):
        torch.compile(torch.neg, backend="nn_mlir", options={"freeze": True})(torch.ones(1))
    with pytest.raises(Exception, match="is Inductor's"):
        torch.compile(torch.neg, backend="nn_mlir", mode="max-autotune")(torch.ones(1))


@pytest.mark.full
@torch.no_grad()
def test_inductor_takes_the_rest(device, launches):
    model, x = Net().to(device).eval(), torch.randn(2, 3, 8, 8, device=device)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        y = torch.compile(model, backend="nn_mlir", options={"rest": "inductor"})(x)
    close(y, model(x))
    assert len(launches) == 4
    assert any(event.name == "nn_mlir::fused_convolution" for event in profile.events())


@pytest.mark.parametrize("frozen", [False, True])
@torch.no_grad()
def test_a_cuda_graph(gpu, frozen):
    model, x = Net().to(gpu).eval(), torch.randn(2, 3, 8, 8, device=gpu)
    compiled = torch.compile(model, backend="nn_mlir", options={"frozen": frozen})
    compiled(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = compiled(x)
    x.normal_()
    graph.replay()
    close(y, model(x))

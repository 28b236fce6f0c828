"""Fused epilogues: the steps against NumPy, and every way to store against the f64 reference."""

import math
import random
import re
from dataclasses import replace

import numpy as np
import pytest

import sweep
from cases import attempt, refusal
from chips import NVIDIA_CHIPS, has_type
from conv import BACKWARD_DATA, BACKWARD_WEIGHT, NCHW, OUTPUT, Axis, Conv, read_workload, same
from harness import fail_on, in_every_direction
from oracle import convolve, round_to
from test_code_quality import LOST_SPEED, assemble, needs_ptxas

BLOCK = ("bias", "residual", "relu")
PLAIN = Conv(2, 64, 80, (same(9), same(8)), epilogue=BLOCK)
POINTWISE = Conv(3, 64, 144, (Axis(7), Axis(8)), epilogue=BLOCK)
DEPTHWISE = Conv(2, 24, 24, (same(9), same(10)), groups=24, epilogue=BLOCK)
# Few results and a long reduction, which is worth splitting.
DEEP = Conv(1, 512, 24, (Axis(5, 3), Axis(6, 3)), epilogue=BLOCK)

erf = np.vectorize(math.erf)


def with_steps(conv, steps, **changes):
    return replace(conv, epilogue=tuple(steps.split(",")), **changes)


def quantise(values):
    return np.clip(np.rint(values), -128, 127)


# Each gives the result from the sums y and the tensors b, s and r.
FORMULAS = [
    ("f16", "bias,residual,relu", lambda y, b, s, r: np.maximum(y + b + r, 0)),
    ("f32", "relu,residual,scale,bias", lambda y, b, s, r: (np.maximum(y, 0) + r) * s + b),
    ("bf16", "scale,bias,relu6", lambda y, b, s, r: np.clip(y * s + b, 0, 6)),
    ("f32", "scale,silu", lambda y, b, s, r: y * s / (1 + np.exp(-y * s))),
    ("f32", "scale,gelu", lambda y, b, s, r: y * s / 2 * (1 + erf(y * s / math.sqrt(2)))),
    ("f32", "cast:bf16,bias,cast:f32", lambda y, b, s, r: round_to("bf16", y) + b),
    ("f16", "scale,cast:i8", lambda y, b, s, r: quantise(y * s)),
    ("int8", "bias,residual,relu", lambda y, b, s, r: np.maximum(y + b + r, 0)),
    ("int8", "bias,cast:i8", lambda y, b, s, r: quantise(y + b)),
    ("int8", "bias,requant", lambda y, b, s, r: quantise((y + b) * s)),
    ("int8", "scale,residual,requant:-7", lambda y, b, s, r: quantise(np.rint(y * s + r) - 7)),
    ("int8", "scale,bias,cast:f16", lambda y, b, s, r: y * s + b),
]


def test_steps_compute_their_formulas(runner):
    """The sums are whole and the scales powers of two, so many results are ties, or saturate."""
    rng = np.random.default_rng(0)
    for type_name, steps, formula in runner.share(FORMULAS):
        conv = with_steps(Conv(2, 16, 12, (same(6), same(5)), groups=2), steps, type=type_name)
        operands = {role: rng.integers(-7, 8, conv.shape(role)) for role in conv.operand_roles}
        tensors = {
            "bias": rng.integers(-9, 10, conv.k),
            "scale": 2.0 ** -(np.arange(conv.k) % 8),
            "residual": rng.integers(-99, 100, conv.shape(OUTPUT)),
        }
        expected = formula(convolve(conv, operands), *tensors.values())
        read = steps.replace("requant", "scale")
        inputs = {name: values for name, values in tensors.items() if name in read}
        inputs |= {conv.name(role): values for role, values in operands.items()}
        result = runner.arrays(conv, inputs, ["y"], "--verify")["y"]
        if re.search("silu|gelu", steps):
            assert np.allclose(result, expected, rtol=2e-6, atol=1e-6), runner.command(conv)
        else:
            stored = "f16" if "cast:f16" in steps else type_name
            assert np.array_equal(result, round_to(stored, expected)), runner.command(conv)


def test_a_wild_residual_reaches_only_its_own_result(runner):
    """And ReLU does not hide a NaN."""
    for conv in runner.share([POINTWISE, DEPTHWISE, replace(PLAIN, layouts=NCHW, type="bf16")]):
        residual = np.zeros(conv.shape(OUTPUT))
        places = [0, residual.size // 3, residual.size - 1]
        residual.flat[places] = [np.nan, -np.inf, np.inf]
        result = runner.arrays(conv, {"residual": residual}, ["y"], "--verify")["y"].ravel()
        assert np.array_equal(result[places], [np.nan, 0, np.inf], equal_nan=True)
        assert np.isfinite(np.delete(result, places)).all()


def ways_to_store(schedules):
    """The best schedule of each kind of kernel, and its variations that change how it stores."""
    parsed = [dict(field.split("=") for field in schedule.split(",")) for schedule in schedules]
    best = {(s.get("copy") == "tma", s.get("gather"), "block" in s): s for s in reversed(parsed)}
    ways = set()
    for fields in best.values():
        changes = [{}, {"splits": "1"}, {"splits": "3"}]
        changes += [{"splits": "1", "swap": swap} for swap in "01" if "block" not in fields]
        if fields.get("copy") == "tma":
            changes += [{"splits": "1", "store": store} for store in ("tma", "staged", "direct")]
        for change in changes:
            kept = {"splits": "1"} | fields | change
            ways.add(",".join(f"{k}={v}" for k, v in sorted(kept.items()) if v != "0"))
    return sorted(ways)


def test_every_way_to_store_applies_the_epilogue(runner):
    convs = [
        POINTWISE,
        DEEP,
        DEPTHWISE,
        with_steps(PLAIN, "scale,bias,residual,silu", layouts=NCHW, type="bf16"),
        with_steps(DEEP, "bias,scale,residual,relu,requant", type="int8"),
        with_steps(DEPTHWISE, "bias,scale,residual,requant:3", type="int8"),
        with_steps(Conv(2, 5, 7, (same(9), same(11))), "residual,bias,gelu", type="f32"),
        replace(PLAIN, axes=(same(9, 3, 2), same(8, 1, 2)), direction=BACKWARD_DATA),
        with_steps(PLAIN, "scale,residual,cast:f32", direction=BACKWARD_WEIGHT),
    ]
    for conv in runner.share(convs):
        statuses = []
        for schedule in ways_to_store(runner.succeed(conv, "--list-schedules").split()):
            options = ("--verify", "--schedule", schedule)
            run = attempt(runner, conv.line(), {}, *options)
            # Not every variation is legal.
            assert run.returncode in (0, 2), f"{runner.command(conv, *options)}\n{run.stderr}"
            statuses.append(run.returncode)
        assert statuses.count(0) > 1


def test_layouts_groups_and_directions(runner):
    convs = in_every_direction(
        Conv(1, 63, 65, (Axis(1), same(129)), epilogue=BLOCK),
        Conv(1, 1, 1, (Axis(1), Axis(1)), epilogue=BLOCK, type="f32"),
        replace(PLAIN, layouts=("NHWGC", "GNHWC", "GNCHW"), groups=2),
        replace(PLAIN, layouts=("CHWN", "HWCN", "WNHC"), type="bf16"),
        Conv(2, 7, 21, (same(9, 5, 2), Axis(8, 2, 3)), groups=7, epilogue=BLOCK, layouts=NCHW),
        replace(PLAIN, c=8, axes=(same(4), same(5, 3, 2), same(6)), layouts=("NDHWC",) * 3),
        replace(PLAIN, axes=(Axis(16, 4, 2, 1, 1, 1),) * 2, transposed=True),
    )
    convs += [
        with_steps(PLAIN, "scale,bias,residual,cast:bf16", type="fp8"),
        with_steps(PLAIN, "bias,requant", type="int8", layouts=NCHW),
        with_steps(PLAIN, "bias,relu6", type="tf32"),
    ]
    runner.verify(runner.share(convs), "--schedule", "random")
    if runner.exhaustive:
        runner.verify(convs)


def drawn(count, seed, gpu):
    """The property test's problems, each with random steps."""
    rng = random.Random(seed)
    for conv in sweep.draws(count, seed, gpu=gpu):
        steps = rng.sample(["bias", "scale", "residual"], rng.randint(1, 3))
        steps.insert(rng.randint(0, 3), rng.choice(["relu", "relu6", "silu", "gelu"]))
        last = ["requant", "requant:9", "cast:f16", "cast:bf16", "cast:f32", "cast:i32", "cast:i8"]
        yield replace(conv, epilogue=(*steps, *rng.sample(last, rng.randint(0, 1))))


def test_random_problems_steps_and_schedules(runner, pytestconfig):
    count = pytestconfig.getoption("draws") or (400 if pytestconfig.getoption("full") else 16)
    convs = list(drawn(count, pytestconfig.getoption("sweep_seed") + 1, runner.on_gpu))
    runner.verify(runner.dealt(convs), "--schedule", "random")


def test_tensors_with_gaps_offsets_and_repeats(runner):
    placements = [
        "--residual_offset 1 --bias_offset 3",
        "--residual_strides 20000,2000,200,1 --y_strides 16000,1600,160,1",
        "--residual_strides 20000,10,1,100 --bias_strides 3",
        "--residual_strides 0,0,1,0 --bias_strides 0",
    ]
    convs = (POINTWISE, DEPTHWISE, DEEP)
    runner.verify(
        runner.share([f"{conv.line()} {where}" for conv in convs for where in placements])
    )


def test_a_residual_beyond_32_bit_offsets(runner):
    """It alone makes the kernel's indices wide."""
    line = f"{POINTWISE.line()} --residual_strides {2**31 + 8},2000,200,1"
    ((record,),) = runner.verify([line])
    assert "index=64" in record["schedule"]


def test_a_dynamic_kernel_serves_other_extents(runner):
    convs = in_every_direction(PLAIN, DEPTHWISE, replace(POINTWISE, layouts=NCHW))
    convs = [replace(conv, dynamic="n,h,w") for conv in convs]
    runner.verify(runner.share(convs), "--launch-extents", "n=3,h=5,w=11")


def module(tensors, body, type_name="f32"):
    """A 1x1 convolution from 1 channel to 40, on 2 images of 3x16, with channels last."""
    extents = {"n": 2, "p": 3, "q": 16, "k": 40}

    def memref(layout, element):
        return f"memref<{''.join(f'{extents[letter]}x' for letter in layout)}{element}>"

    operand = "i8" if type_name == "i32" else "f32"
    x, w = f"memref<2x3x16x1x{operand}>", f"memref<40x1x1x1x{operand}>"
    y = memref("npqk", type_name)
    arguments = "".join(f", %t{i}: {memref(*tensor)}" for i, tensor in enumerate(tensors))
    fused = ", ".join(f'%t{i} "{t[0]}" : {memref(*t)}' for i, t in enumerate(tensors))
    elements = "".join(f", %e{i}: {element}" for i, (_, element) in enumerate(tensors))
    return f"""
        func.func @f(%x: {x}, %w: {w}, %y: {y}{arguments}) {{
          nn.conv2d ins(%x "nhwc", %w "krsc" : {x}, {w}) outs(%y "npqk" : {y}) epilogue({fused}) {{
          ^bb0(%sum: {"i32" if type_name == "i32" else "f32"}{elements}):
            {body}
            nn.yield %result : {type_name}
          }}
          return
        }}"""


def write(runner, text):
    path = runner.folder / "fused.mlir"
    path.write_text(text)
    return str(path)


def test_tensors_with_any_of_the_axes(runner):
    rng = np.random.default_rng(0)
    tensors = [("", "f32"), ("n", "bf16"), ("qp", "f16"), ("kn", "i8"), ("kqpn", "i32")]
    body = """%1 = arith.extf %e1 : bf16 to f32
              %2 = arith.extf %e2 : f16 to f32
              %3 = arith.sitofp %e3 : i8 to f32
              %4 = arith.sitofp %e4 : i32 to f32
              %5 = math.fma %sum, %e0, %1 : f32
              %6 = math.fma %5, %2, %3 : f32
              %result = arith.subf %6, %4 : f32"""
    shapes = [(2, 3, 16, 1), (40, 1, 1, 1), None, (), (2,), (16, 3), (40, 2), (40, 16, 3, 2)]
    arrays = {f"arg{i}": rng.integers(1, 6, s) for i, s in enumerate(shapes) if s is not None}
    x, w, one, per_image, per_pixel, per_plane, each = arrays.values()
    expected = (x * w.ravel() * one + per_image[:, None, None, None]) * per_pixel.T[..., None]
    expected = expected + per_plane.T[:, None, None] - each.T
    result = runner.arrays(write(runner, module(tensors, body)), arrays, ["arg2"], "--verify")
    assert np.array_equal(result["arg2"], expected)


def unary(names):
    return [f"%v = {name} %a : T" for name in names.split()]


def binary(names):
    return [f"%v = {name} %a, %b : T" for name in names.split()]


def compared(name, predicates):
    return [
        f"%u = {name} {predicate}, %a, %b : T\n %v = arith.select %u, %a, %c : T"
        for predicate in predicates.split()
    ]


def through(there, other, back):
    return [f"%u = {there} %a : T to {other}\n %v = {back} %u : {other} to T"]


# Statements from %a, %b and %c to %v.
OPS = {
    "exact": unary("arith.negf math.absf math.ceil math.floor math.round math.roundeven math.trunc")
    + binary("arith.addf arith.subf arith.mulf arith.divf math.copysign")
    + binary("arith.maximumf arith.minimumf arith.maxnumf arith.minnumf")
    + ["%v = math.fma %a, %b, %c : T"]
    + through("arith.truncf", "f16", "arith.extf")
    + through("arith.truncf", "bf16", "arith.extf"),
    "functions": unary("math.sqrt math.rsqrt math.exp math.exp2 math.expm1 math.log math.log2")
    + unary("math.log10 math.log1p math.tanh math.erf")
    + ["%u = arith.constant 3 : i32\n %v = math.fpowi %a, %u : T, i32"]
    + ["%u = arith.constant -2.0 : T\n %v = math.powf %a, %u : T"]
    + ["%u = math.absf %b : T\n %m = arith.negf %u : T\n %v = math.clampf %a to [%m, %u] : T"],
    "comparisons": compared("arith.cmpf", "oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno")
    + [
        f"%u = math.is{name} %a : T\n %v = arith.uitofp %u : i1 to T"
        for name in ("nan", "inf", "finite")
    ],
    "library": unary("math.erfc math.cbrt math.sin math.cos math.tan math.asin math.acos math.atan")
    + unary("math.sinh math.cosh")
    + binary("arith.remf math.atan2 math.powf"),
    "integers": unary("math.absi")
    + binary("arith.addi arith.subi arith.muli arith.divsi arith.divui arith.remsi arith.remui")
    + binary("arith.andi arith.ori arith.xori arith.shli arith.shrsi arith.shrui")
    + binary("arith.maxsi arith.minsi arith.maxui arith.minui"),
    "conversions": compared("arith.cmpi", "eq ne slt sle sgt sge ult ule ugt uge")
    + through("arith.trunci", "i8", "arith.extsi")
    + through("arith.trunci", "i16", "arith.extui")
    + through("arith.sitofp", "f32", "arith.fptosi")
    + through("arith.uitofp", "f32", "arith.fptoui")
    + [
        "%u = arith.extsi %a : T to i64\n %m = arith.muli %u, %u : i64\n"
        "%h = arith.constant 32 : i64\n %n = arith.shrsi %m, %h : i64\n"
        "%v = arith.trunci %n : i64 to T"
    ],
}


def selecting(statements, type_name):
    """A body in which each channel takes the statement that its element of %e0 numbers."""
    lines, chosen = [], "%sum"
    for i, statement in enumerate(statements):
        own = re.sub(r"%([h-v])\b", rf"%\g<1>{i}", statement)
        own = re.sub(r"%([abc])\b", lambda m: f"%e{'abc'.index(m[1]) + 1}", own)
        name = "%result" if i + 1 == len(statements) else f"%chosen{i}"
        lines += [own, f"%number{i} = arith.constant {i} : i32"]
        lines += [f"%is{i} = arith.cmpi eq, %e0, %number{i} : i32"]
        lines += [f"{name} = arith.select %is{i}, %v{i}, {chosen} : T"]
        chosen = name
    body = re.sub(r"\bT\b", type_name, "\n".join(lines))
    return module([("k", "i32")] + [("npq", type_name)] * 3, body, type_name)


def test_every_op_that_a_body_may_hold(runner):
    rng = np.random.default_rng(0)
    floats = [0, -0.0, 1, -1, 0.5, 2.5, -3.5, 1e-20, -1e-6, 80, -100, 1e30, np.inf, -np.inf, np.nan]
    integers = [0, 1, -1, 7, 31, -128, 2**31 - 1, -(2**31)]
    for family in runner.share(list(OPS)):
        whole = family in ("integers", "conversions")
        path = write(runner, selecting(OPS[family], "i32" if whole else "f32"))
        if family == "library" and runner.on_gpu:
            assert "it takes a math library" in refusal(runner, path, {})
            continue
        arrays = {"arg3": np.arange(40) % len(OPS[family])}
        for name in ("arg4", "arg5", "arg6"):
            drawn = rng.integers(-40, 40, 96) if whole else rng.standard_normal(96) * 2
            special = np.resize(integers if whole else floats, 45)
            arrays[name] = np.append(rng.permutation(special), drawn[45:]).reshape(2, 3, 16)
        runner.arrays(path, arrays, [], "--verify")


@pytest.mark.parametrize("constant", [None, 1, 3, 6, 1234567.9, 2.0**30])
def test_a_quotient_by_one_or_more_is_rounded_once(runner, constant):
    """On NVIDIA these divisions have code of their own."""
    rng = np.random.default_rng(0)
    shape = (2, 3, 16, 40)
    a = (rng.standard_normal(shape) * 2.0 ** rng.integers(-20, 120, shape)).astype(np.float32)
    b = (rng.standard_normal(shape) * 2.0 ** rng.integers(-25, 60, shape)).astype(np.float32)
    special = [0, -0.0, 1e3, -3e38, 3.4e38, np.inf, -np.inf, np.nan]
    a[0, 0, :8, :8], b[0, 0, :8, :8] = np.meshgrid(special, special)
    body = f"""%c = arith.constant {float(constant or 1):.9e} : f32
               %size = math.absf %e1 : f32
               %more = arith.addf %size, %c : f32
               %result = arith.divf %e0, {"%c" if constant else "%more"} : f32"""
    path = write(runner, module([("npqk", "f32")] * 2, body))
    result = runner.arrays(path, {"arg3": a, "arg4": b}, ["arg2"])["arg2"]
    with np.errstate(invalid="ignore"):
        expected = a / (np.float32(constant) if constant else np.abs(b) + np.float32(1))
    assert np.array_equal(result, expected, equal_nan=True)
    numbers = ~np.isnan(expected)
    assert np.array_equal(np.signbit(result[numbers]), np.signbit(expected[numbers]))


@pytest.mark.targets("sm_90", "sm_80")
def test_only_a_divisor_that_may_be_small_takes_the_routine_that_branches(runner):
    def divides(problem):
        return "div.rn.f32" in runner.succeed(problem, "--emit", "asm")

    by_six = "%c = arith.constant 6.0 : f32\n %result = arith.divf %sum, %c : f32"
    assert not divides(with_steps(PLAIN, "bias,silu"))
    assert not divides(write(runner, module([("k", "f32")], by_six)))
    assert divides(write(runner, module([("k", "f32")], "%result = arith.divf %sum, %e0 : f32")))


@pytest.mark.targets("sm_90")
def test_a_slow_activation_gets_a_tile_with_no_spare_filters(runner):
    stem = with_steps(Conv(16, 3, 32, (same(640, 3, 2),) * 2), "bias,silu,residual")
    default = runner.succeed(stem, "--list-schedules").splitlines()[0]
    assert re.search(r"tile=\d+x32x", default)


FUSED_LAYERS = [layer.conv for layer in read_workload("resnet50_fused") if layer.conv.epilogue]


@pytest.mark.targets("gfx942", "gfx950", "gfx1100")
def test_no_fused_amd_kernel_of_resnet_spills(runner):
    for record in runner.compile(runner.share(FUSED_LAYERS)):
        assert all(kernel["spill_bytes"] == 0 for kernel in record["kernels"]), record


@needs_ptxas
@pytest.mark.targets("sm_90", "sm_80")
def test_ptxas_finds_no_lost_speed_in_fused_resnet(runner):
    faults = []
    for conv in FUSED_LAYERS if runner.exhaustive else runner.dealt(FUSED_LAYERS[::2]):
        run = assemble(runner, conv)
        assert run.returncode == 0, f"{runner.command(conv)}\n{run.stderr}"
        faults += [f"{runner.command(conv)}\n    {x}" for x in re.findall(LOST_SPEED, run.stderr)]
    fail_on(faults)


@needs_ptxas
@pytest.mark.targets(*NVIDIA_CHIPS)
def test_random_fused_kernels_assemble(runner, pytestconfig):
    count = pytestconfig.getoption("draws") or (90 if runner.exhaustive else 6)
    for conv in runner.dealt(list(drawn(count, pytestconfig.getoption("sweep_seed") + 2, False))):
        if has_type(runner.target, conv.type):
            run = assemble(runner, conv, "--schedule", "random")
            assert run.returncode == 0, f"{runner.command(conv)} --schedule random\n{run.stderr}"

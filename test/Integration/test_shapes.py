"""Shapes on which convolution libraries go wrong, against the f64 reference.

`nn-run --verify` starts results and workspace as NaN between guard bands, so each test here also
shows that every element is written, and nothing else.
"""

from dataclasses import replace

import pytest

from conv import (
    BACKWARD_DATA,
    BACKWARD_WEIGHT,
    DIRECTIONS,
    FILTER,
    INPUT,
    NCHW,
    NHWC,
    OUTPUT,
    ROLES,
    Axis,
    Conv,
    View,
    same,
)
from harness import in_every_direction

# Between them they take narrow and wide copies, and every width of float.
STYLES = [("f16", NHWC), ("f32", NCHW), ("bf16", NHWC), ("f16", NCHW), ("f32", NHWC)]


def styled(*convs):
    return [
        replace(conv, type=STYLES[i % len(STYLES)][0], layouts=STYLES[i % len(STYLES)][1])
        for i, conv in enumerate(convs)
    ]


def gapped(conv, role, gap, offset):
    strides = [1]
    for extent in conv.shape(role)[:0:-1]:
        strides.insert(0, strides[0] * extent + gap)
    return View(tuple(strides), offset)


PLAIN = Conv(2, 64, 64, (same(9), same(8)))

FAMILIES = {
    "axes_that_differ": styled(
        Conv(2, 64, 32, (Axis(17, 3, 1, 2, 2, 0), Axis(12, 2, 3, 1, 0, 1))),
        Conv(2, 5, 9, (Axis(11, 1, 2), Axis(19, 7, 1, 1, 3, 3))),
        Conv(1, 32, 64, (Axis(9, 5, 2, 1, 1, 4), Axis(14, 3, 1, 3, 5, 0))),
    ),
    "padding_wider_than_the_filter": styled(
        Conv(2, 64, 64, (Axis(5, 3, 1, 1, 4, 6), Axis(6, 1, 1, 1, 2, 3))),
        Conv(1, 3, 5, (Axis(4, 2, 3, 1, 7, 5), Axis(3, 3, 2, 2, 9, 9))),
        # Past the corners that a TMA descriptor holds.
        Conv(1, 64, 16, (Axis(3, 2, 1, 1, 130, 0), Axis(2, 3, 1, 70, 70, 70))),
    ),
    "degenerate_geometry": styled(
        Conv(3, 64, 64, (Axis(1), Axis(1))),
        Conv(1, 1, 1, (Axis(1), Axis(1))),
        Conv(2, 64, 8, (same(1), same(1, 5))),
        Conv(2, 6, 10, (Axis(7, 7), Axis(5, 5))),
        Conv(1, 1, 1, (same(23), same(19))),
        Conv(1, 8, 8, (same(33, 31), same(32, 31))),
        Conv(1, 2, 3, (Axis(2), Axis(400, 301))),
    ),
    "inputs_that_no_window_touches": styled(
        Conv(2, 64, 64, (Axis(14, 1, 2), Axis(13, 1, 2))),
        Conv(2, 5, 3, (Axis(17, 2, 5), Axis(16, 3, 4))),
        Conv(1, 32, 64, (Axis(20, 3, 2, 2, 1, 1), Axis(21, 3, 3, 3, 2, 2))),
        Conv(2, 4, 6, (Axis(30, 4, 6, 4, 3, 0), Axis(19, 3, 4, 6))),
        # Past the stride that TMA takes, and past the image.
        Conv(2, 64, 16, (Axis(30, 3, 9), Axis(8, 2, 11))),
    ),
    "extents_beside_a_tile_or_a_vector": styled(
        *(Conv(1, c, k, (Axis(1), same(w))) for c, k, w in [(63, 65, 127), (65, 31, 129)]),
        *(Conv(1, c, k, (Axis(1), same(w))) for c, k, w in [(56, 136, 257), (7, 9, 255)]),
        Conv(7, 13, 131, (same(5), same(11))),
    ),
    "groups": styled(
        Conv(2, 32, 32, (same(9), same(10)), groups=32),
        Conv(2, 7, 21, (same(9, 5, 2), same(8)), groups=7),
        Conv(1, 192, 96, (same(7), same(9, 3, 2)), groups=3),
        Conv(3, 10, 15, (same(6), same(7)), groups=5),
        Conv(2, 64, 64, (same(6), same(6)), groups=16),
    ),
    "mixed_layouts": [
        replace(PLAIN, layouts=("NHWC", "NCHW", "NCHW")),
        replace(PLAIN, layouts=("CNHW", "CNHW", "NHWC"), type="bf16"),
        replace(PLAIN, layouts=("CHWN", "HWCN", "WNHC"), type="f32"),
        replace(PLAIN, layouts=("NHWGC", "GNHWC", "GNCHW"), groups=2),
    ],
    "pointers_aligned_only_to_the_element": [
        *(replace(PLAIN, views={role: View(offset=1)}) for role in (INPUT, FILTER, OUTPUT)),
        replace(PLAIN, type="f32", layouts=NCHW, views={role: View(offset=3) for role in ROLES}),
    ],
    "views_with_gaps": [
        replace(conv, views={role: gapped(conv, role, gap, gap) for role in ROLES})
        for conv, gap in zip(styled(PLAIN, PLAIN, PLAIN), (8, 3, 1), strict=True)
    ],
    "three_spatial_axes": [
        Conv(2, 64, 32, (same(4), same(5, 3, 2), same(6)), layouts=("NDHWC",) * 3),
        Conv(1, 3, 5, (Axis(7, 2, 2, 2, 1, 0), Axis(5), same(6, 5)), layouts=("NCDHW",) * 3),
        Conv(1, 64, 8, (Axis(2, 1, 1, 1, 17, 0), Axis(3), Axis(3)), layouts=("NDHWC",) * 3),
    ],
    "transposed": styled(
        Conv(2, 32, 64, (Axis(16, 4, 2, 1, 1, 1),) * 2, transposed=True),
        Conv(2, 6, 9, (same(12, 3, 2), same(9, 3, 3)), groups=3, transposed=True),
        Conv(1, 8, 16, (Axis(9, 2, 3, 2), same(7)), transposed=True),
    ),
    # CUDA and HIP allow 65,535 workgroups in y and z.
    "past_the_grid_limits": styled(
        Conv(66000, 8, 8, (Axis(1), Axis(1))),
        Conv(1, 1, 2, (same(66000), Axis(1))),
        Conv(1, 1, 66000, (Axis(1), Axis(2))),
    ),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_family(runner, family):
    # Each family starts with another chip, so that none always gets the same direction.
    convs = in_every_direction(*FAMILIES[family])
    turn = list(FAMILIES).index(family) % len(convs)
    runner.verify(runner.share(convs[turn:] + convs[:turn]))


@pytest.mark.parametrize("extents", ["n=1,h=1,w=1", "n=5,h=23,w=18", "n=37,h=2,w=7"])
def test_a_dynamic_kernel_serves_other_extents(runner, extents):
    """They differ from those that chose the schedule, in size and in their rest by the stride."""
    convs = styled(
        PLAIN,
        Conv(3, 5, 7, (same(11, 3, 2), same(10, 5, 3))),
        Conv(16, 64, 32, (same(14, 3, 2), Axis(14, 1, 2))),
    )
    dynamic = in_every_direction(*(replace(conv, dynamic="n,h,w") for conv in convs))
    runner.verify(runner.share(dynamic), "--launch-extents", extents)


@pytest.mark.targets("sm_90")
def test_one_filter_is_direct_unless_each_lane_would_walk_its_own_row(runner):
    def is_direct(conv):
        return runner.succeed(conv, "--list-schedules").startswith("block=")

    last = Conv(8, 32, 1, (same(256), same(256)))
    assert is_direct(replace(last, layouts=NCHW))
    assert is_direct(replace(last, direction=BACKWARD_WEIGHT))
    assert not is_direct(last)


@pytest.mark.parametrize("dynamic", ["", "n,h,w"])
def test_direct_kernels_under_their_best_schedules(runner, dynamic):
    """Dynamic extents make each thread divide at run time, in a way that ptxas once got wrong."""
    convs = styled(
        Conv(16, 96, 96, (same(14), same(14)), groups=96),
        Conv(3, 10, 20, (same(15, 3, 2), same(17, 5, 3)), groups=10),
        Conv(8, 64, 64, (same(19, 3, 2), same(18)), groups=32),
    )
    convs = in_every_direction(*(replace(conv, dynamic=dynamic) for conv in convs))
    runner.verify(runner.share(convs), "--schedule", "top:4")
    assert runner.succeed(convs[0], "--list-schedules").startswith("block=")


@pytest.mark.parametrize(
    "schedule", ["2x2x3x2x1x1x1x5,threads=64", "1x1x6x2x1x1x5x5,threads=128", "4x1x1x14x1x1x1x5"]
)
def test_blocks_of_direct_kernels(runner, schedule):
    """Blocks overhang, or fit so that some of their loads need no check."""
    window = Conv(7, 20, 20, (same(13, 5), Axis(11, 5, 2, 1, 4, 1)), groups=20)
    convs = [
        window,
        replace(window, axes=(same(24, 5), Axis(28, 5, 1, 3, 11, 1))),
        replace(window, dynamic="n,h"),
        replace(window, epilogue=("bias", "residual", "relu")),
    ]
    runner.verify(convs, "--schedule", f"block={schedule}")


@pytest.mark.parametrize(
    "fields", ["sharers=256", "threads=128,sharers=4,splits=3", "threads=64,sharers=16,index=64"]
)
def test_threads_share_the_reduction_of_a_block(runner, fields):
    """Some sharers have no step, and some workgroups more threads than there are blocks."""
    window = Conv(5, 22, 22, (same(13), same(10, 3, 2)), groups=22)
    convs = in_every_direction(window, replace(window, layouts=NCHW))
    convs += [replace(window, type="int8"), replace(window, epilogue=("bias", "residual"))]
    for conv in convs:
        block = "x".join("2" + "1" * (8 if conv.direction == BACKWARD_DATA else 7))
        runner.verify([conv], "--schedule", f"block={block},{fields}")


def test_a_weight_gradient_has_a_form_with_one_kernel_and_no_workspace(runner):
    conv = Conv(8, 16, 8, (same(20), same(20)), direction=BACKWARD_WEIGHT)
    ((record,),) = runner.verify([conv], "--single-kernel")
    assert (len(record["kernels"]), record["workspace_bytes"]) == (1, 0)


def test_eight_bit_types(runner):
    convs = [PLAIN, Conv(2, 5, 7, (same(9, 3, 2), same(8)), layouts=NCHW)]
    runner.verify([replace(conv, type=name) for conv in convs for name in ("int8", "fp8", "bf8")])


def test_every_listed_schedule(runner):
    """A tuner may pick any of them. In the quick run, each chip gets one problem."""
    wide = Conv(3, 128, 72, (same(10), same(11)))
    odd = Conv(3, 67, 35, (same(10), same(21, 3, 2)), layouts=NCHW)
    convs = [
        *in_every_direction(wide, replace(odd, type="f32")),
        replace(odd, type="bf16"),
        replace(wide, type="int8"),
    ]
    if runner.exhaustive:
        convs += in_every_direction(odd, replace(wide, type="tf32"), replace(wide, type="bf16"))
    convs = runner.share(convs)
    for conv, records in zip(convs, runner.verify(convs, "--schedule", "all"), strict=True):
        listed = runner.succeed(conv, "--list-schedules").splitlines()
        assert [record["schedule"] for record in records] == listed


DILATED = [
    Conv(2, 64, 32, (Axis(14, 3, 1, 9, 9, 9), same(40))),
    Conv(1, 64, 64, (Axis(21, 4, 2, 5, 13, 2), Axis(67, 2))),
    Conv(3, 128, 64, (same(1, 5), same(9))),
    # Whole tiles lie in the padding.
    Conv(1, 64, 64, (Axis(3, 2, 1, 1, 9, 9), Axis(50))),
]


def test_taps_that_a_tile_skips(runner):
    runner.verify(runner.share(in_every_direction(*DILATED)), "--schedule", "top:4")


def test_coordinates_made_of_shifts_and_adds_differ_by_lane(runner):
    """Left alone, LLVM 22 computes (p * 4 - 3) + r * 2 from lane 0 for the whole wave."""
    forward = Conv(4, 9, 12, (Axis(24, 4, 4, 2, 3, 3), Axis(27, 3, 3, 3, 3, 3)), 3, layouts=NCHW)
    axes = (Axis(3, 7, 2, 3, 9, 7), Axis(17, 2, 4, 2, 1, 1))
    gradient = Conv(13, 20, 65, axes, type="f32", direction=BACKWARD_WEIGHT, layouts=NCHW)
    runner.verify([forward, gradient], "--schedule", "top:6")


@pytest.mark.targets("gfx1101", "gfx1151", "gfx1200", "gfx1031", "gfx90a:sramecc+:xnack-")
def test_siblings_and_features(runner):
    runner.verify(runner.share([replace(PLAIN, direction=d) for d in DIRECTIONS] * 2))


@pytest.mark.parametrize(
    "conv",
    [
        replace(PLAIN, n=0),
        replace(PLAIN, c=0),
        replace(PLAIN, axes=(same(0), same(8))),
        replace(PLAIN, axes=(Axis(2, 3), same(8))),
        replace(PLAIN, axes=(Axis(6, 3, 1, 3), same(8))),
        replace(PLAIN, groups=5),
        replace(PLAIN, n=1 << 40),
        replace(PLAIN, n=1 << 62),
        replace(PLAIN, views={OUTPUT: View((0, 0, 0, 0))}),
    ],
    ids=lambda conv: conv.summary(),
)
def test_an_impossible_problem_is_refused_with_a_reason(nn_run, conv):
    run = nn_run(conv.line(), "--target", "gfx942", "--verify")
    assert run.returncode == 2
    assert len(run.stderr.splitlines()) == 1

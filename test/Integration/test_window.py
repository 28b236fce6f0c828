"""Weight gradients in NCHW whose image reaches wgmma through registers."""

import re
from dataclasses import replace

import pytest

from conv import BACKWARD_WEIGHT, FORWARD, INPUT, NCHW, NHWC, Axis, Conv, View, same
from test_code_quality import needs_ptxas
from test_numerics import check_wild_values
from test_ring import clean_ptx, refusal_of, schedule_of, verify_with


def weights(c, width, height=None, k=72, **more):
    return Conv(
        9, c, k, (height or same(11), width), layouts=NCHW, direction=BACKWARD_WEIGHT, **more
    )


THREE_TAPS = [
    # Planes start at each even element of a chunk.
    weights(72, same(14)),
    weights(128, same(14), same(14), k=136),
    weights(48, same(56), k=40),
    weights(200, same(28), same(28), dynamic="n"),
    weights(144, same(14), groups=2),
    weights(72, Axis(18, 3)),
    weights(72, Axis(20, 3, 1, 1, 0, -2)),
    weights(72, same(2)),
    # Segments are planes, and then lines.
    weights(72, same(28, 3, 2)),
    weights(72, same(28, 3, 2), same(12, 3, 2)),
    replace(weights(72, same(14), Axis(40, 3, 1, 16, 16, 16)), n=1),
    weights(72, same(14), epilogue=("residual",)),
    # The gaps between its lines and planes hold NaN.
    weights(72, same(14), views={INPUT: View((16000, 206, 18, 1), 8)}),
    # TMA loads the output's gradient.
    weights(64, same(32), same(8)),
]
TWO_TAPS = [weights(72, Axis(14, 2, 1, 1, 1, 0)), weights(136, Axis(20, 2, 1, 2))]
DILATED = [weights(72, Axis(30, 3, 1, 9, 5, 13))]
FIVE_TAPS = [weights(80, same(14, 5)), weights(48, same(28, 5, 2))]
# One image serves a batch whose slots, end to end, pass 2 GiB.
REPEATED = replace(
    weights(72, same(28, 3, 2), same(22, 3, 2), k=1, views={INPUT: View((0, 616, 28, 1))}), n=2**22
)
BF16 = [replace(THREE_TAPS[1], type="bf16")]
WINDOW = "gather=1,window=1,swap=1"

CASES = [
    (f"384x128x64,waves=2x1,taps=3,splits=3,{WINDOW}", THREE_TAPS),
    (f"576x64x64,waves=3x1,taps=3,{WINDOW}", THREE_TAPS),
    (f"192x48x32,stages=5,teams=2,taps=3,splits=7,index=64,{WINDOW}", THREE_TAPS),
    (f"192x96x16,stages=3,waves=1x2,taps=3,{WINDOW}", BF16),
    (f"384x96x64,waves=2x1,taps=3,{WINDOW}", DILATED),
    (f"256x128x64,waves=2x1,taps=2,splits=2,{WINDOW}", TWO_TAPS),
    (f"896x48x64,waves=2x1,taps=7,{WINDOW}", [weights(80, same(36, 7), same(7, 1))]),
    (f"640x48x64,waves=2x1,taps=5,splits=2,{WINDOW}", FIVE_TAPS),
]
each_case = pytest.mark.parametrize(("fields", "convs"), CASES, ids=[case[0] for case in CASES])


@each_case
def test_results(runner, fields, convs):
    verify_with(runner, fields, convs)


@needs_ptxas
@pytest.mark.targets("sm_90")
@each_case
def test_code(runner, fields, convs):
    for conv in convs if runner.exhaustive else convs[:1]:
        ptx = clean_ptx(runner, fields, conv)
        assert "st.shared" not in ptx.partition("_sum(")[0]
        # ptxas would overwrite a fragment that is still being read as the loop repeats.
        assert re.findall(r"wait_group\S*\s+(\d)", ptx.rpartition("wgmma.mma_async")[2])[0] == "0"


@pytest.mark.parametrize("width", [same(14), same(16), same(28, 3, 2), Axis(10, 3)])
def test_what_lies_beside_a_line_stays_out_of_it(runner, width):
    if runner.target != "sm_90":
        pytest.skip("only sm_90 has wgmma")
    conv = replace(weights(48, width, same(5), k=16), n=3)
    check_wild_values(runner, conv, "--schedule", schedule_of(f"192x16x64,taps=3,{WINDOW}"))


@pytest.mark.parametrize(
    ("conv", "fields", "reason"),
    [
        (THREE_TAPS[0], f"192x64x64,{WINDOW}", "only with 'taps' and swap=1"),
        (THREE_TAPS[0], f"192x64x64,taps=3,async=1,{WINDOW}", "with no 'async'"),
        (THREE_TAPS[0], f"384x64x64,taps=3,{WINDOW}", "a warpgroup to have 192 rows"),
        (replace(THREE_TAPS[0], layouts=NHWC), f"192x64x64,taps=3,{WINDOW}", "are contiguous"),
        (
            replace(THREE_TAPS[0], direction=FORWARD),
            f"192x64x64,taps=3,{WINDOW}",
            "weight gradient",
        ),
        (DILATED[0], f"384x128x64,waves=2x1,taps=3,{WINDOW}", "20 words of the window"),
        (REPEATED, f"192x64x64,taps=3,{WINDOW}", "needs index=64"),
        (weights(64, same(7)), f"192x64x64,taps=3,{WINDOW}", "an even, static length"),
        (weights(64, Axis(6, 3, 1, 1, 4, 4)), f"192x64x64,taps=3,{WINDOW}", "no shorter than"),
        (weights(64, Axis(640, 3, 1, 240)), f"192x64x64,taps=3,{WINDOW}", "at most 512 elements"),
    ],
)
def test_refusals(nn_run, conv, fields, reason):
    assert reason in refusal_of(nn_run, fields, conv)

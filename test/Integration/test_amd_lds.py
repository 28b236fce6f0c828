"""How AMD kernels use the LDS: its banks, and the reach of an instruction's offset."""

import re

import pytest

from conv import NCHW, same, square
from test_amd_loop import loops, schedule
from test_bands import bands, depthwise


@pytest.mark.targets("gfx950")
def test_bands_are_padded_for_the_chips_own_banks(runner):
    conv = depthwise(2, 4, same(28, 5), layouts=NCHW)
    for loop, _ in loops(runner, [conv], "--schedule", bands(runner, conv, 4, 2, 28, 28, parts=1)):
        assert loop["lds_conflict_cycles"] == 0


@pytest.mark.targets("gfx950")
def test_accesses_past_64_kib_share_their_address_registers(runner):
    """With a register for each, this kernel would spill."""
    conv = square(1, 128, 256, 14, 3)
    text = schedule(runner.target, "256x192x192", "4x2", halo=3, swap=1)
    for loop, step in loops(runner, [conv], "--schedule", text):
        assert loop["load_lead_multiply_adds"] >= step
    code = runner.succeed(conv, "--schedule", text, "--emit", "asm")
    assert int(re.search(r"group_segment_fixed_size (\d+)", code)[1]) > 65536
    addresses = re.findall(r"ds_read_b128 v\[.*\], (v\d+)", code)
    assert len(set(addresses)) < len(addresses) / 4

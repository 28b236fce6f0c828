"""The arithmetic and the honesty of bench/compare.py, with a stand-in for nn-run and no GPU."""

import json
import subprocess
import sys
from dataclasses import asdict, replace

import pytest

import compare
from conv import BACKWARD_DATA, parse_layer, read_workload

CARD = compare.Card("a card", 3e6, 750e6, 67e6)


def test_the_resnet_list_is_the_whole_network():
    layers = read_workload("resnet50")
    assert sum(layer.count for layer in layers) == 53
    per_image = sum(layer.count * layer.conv.multiply_adds() for layer in layers) / 256
    assert per_image == pytest.approx(4.087e9, rel=1e-3)
    assert all(parse_layer(layer.conv.line()).conv == layer.conv for layer in layers)


def test_floors():
    convs = {layer.conv.summary(): layer.conv for layer in read_workload("resnet50")}
    dense = convs["f16 NHWC n256 256>256 14x14 f3x3"]
    assert CARD.floor_us(dense) == pytest.approx(2 * 256 * 196 * 256 * 256 * 9 / 750e6)
    # Forward reads a quarter of x, and its gradient writes all of dx.
    strided = convs["f16 NHWC n256 256>512 56x56 f1x1 s2"]
    x, w, y = 2 * 256 * 256 * 56 * 56, 2 * 256 * 512, 2 * 256 * 512 * 28 * 28
    assert CARD.floor_us(strided) == pytest.approx((x / 4 + w + y) / 3e6)
    gradient = replace(strided, direction=BACKWARD_DATA)
    assert CARD.floor_us(gradient) == pytest.approx((x + w + y) / 3e6)


def run_compare(folder, records):
    """On the first three layers of ResNet-50, which cuDNN takes 100 us for. Returns the totals."""
    layers = read_workload("resnet50")[:3]
    (folder / "list.txt").write_text(
        "".join(f"{x.conv.line()} # x{x.count} {x.comment}\n" for x in layers)
    )
    peer = [{"problem": layer.conv.line(), "peer_us": 100} for layer in layers]
    (folder / "peer.json").write_text(json.dumps({"card": asdict(CARD), "rows": peer}))
    output = "\n".join(json.dumps({"line": i + 1} | record) for i, record in enumerate(records))
    (folder / "nn-run").write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n")
    (folder / "nn-run").chmod(0o755)
    command = [sys.executable, compare.__file__, "list.txt", "--bin-dir", "."]
    command += ["--peer-from", "peer.json", "--save", "saved.json"]
    run = subprocess.run(command, cwd=folder, text=True, capture_output=True)
    rows = [[cell.strip() for cell in row.split("|")[1:-1]] for row in run.stdout.splitlines()[-2:]]
    return run, {row[0]: row[3:7] for row in rows}


def test_totals_are_weighted_by_count(tmp_path):
    run, totals = run_compare(tmp_path, [{"verified": True, "time_us": t} for t in (400, 100, 50)])
    assert run.returncode == 0, run.stderr
    assert "EARLIER RUN" in run.stdout
    assert totals == {
        "forward": ["500.0", "650.0", "0.77", "0.79"],
        "forward without the stem": ["400.0", "250.0", "1.60", "1.41"],
    }


@pytest.mark.parametrize(
    "last", [[{"verified": False, "time_us": 12345}], [{"time_us": 12345}], [{"error": "no"}], []]
)
def test_a_result_that_was_not_verified_has_no_time_and_no_total(tmp_path, last):
    run, totals = run_compare(tmp_path, [{"verified": True, "time_us": 50}] * 2 + last)
    assert run.returncode == 1
    assert "No time for" in run.stderr
    assert totals["forward"] == ["500.0", "-", "-", "-"]
    assert "12345" not in run.stdout + (tmp_path / "saved.json").read_text()

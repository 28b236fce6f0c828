"""The program that fits the cost model, on times that the model itself makes up."""

import json
import re
import subprocess
import sys

import pytest

from conv import read_workload, square
from cost_probe import ROOT, SOURCES, CostProbe, read_constants, write_constants


@pytest.fixture(scope="module")
def build(nn_run):
    folder = nn_run.bin_dir.resolve().parent
    if not (folder / "lib" / "libNNCostProbe.a").exists():
        pytest.skip("needs a whole build")
    return folder


def fit(build, tmp_path, records, constants):
    file = tmp_path / "times.jsonl"
    file.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    command = [sys.executable, ROOT / "bench" / "fit_cost.py", file, "--bin-dir", build / "bin"]
    command += ["--constants", constants, "--stiffness", "1e-4"]
    return subprocess.run(command, text=True, capture_output=True)


def candidates(nn_run, conv):
    listed = nn_run(conv.line(), "--target", "sm_90", "--list-schedules").stdout.split()
    own = {"problem": conv.line(), "target": "sm_90", "status": "ok", "time_us": 1}
    return [own | {"schedule": schedule} for schedule in listed if "tail" not in schedule]


def test_it_finds_the_constant_behind_the_times(nn_run, build, tmp_path):
    probe = CostProbe(build, tmp_path)
    records = [x for c in (96, 320) for x in candidates(nn_run, square(32, c, 200, 20, 1))]
    for record in records:
        assert probe.add(record["problem"], "sm_90", record["schedule"]) is None
    (constant,) = (x for x in probe.constants if x.symbol == "RingCost_kLoneTeamClocks")
    probe.set(constant, 2000)
    for record, time in zip(records, probe.estimate(), strict=True):
        record["time_us"] = time
    run = fit(build, tmp_path, records, "LoneTeam")
    assert run.returncode == 0, run.stderr
    found = re.match(rf"{constant.symbol}: {constant.value:g} to (\d+)\n", run.stdout)
    assert float(found[1]) == pytest.approx(2000, rel=0.15)


def test_held_out_layers_are_left_out(nn_run, build, tmp_path):
    records = candidates(nn_run, read_workload("held_out")[1].conv)
    run = fit(build, tmp_path, records, "Ring")
    assert run.returncode == 1
    assert f"left out {len(records)}: it has the shape of a held-out layer" in run.stderr
    assert "no timings to fit" in run.stderr


def test_writing_changes_only_the_values(tmp_path):
    text = (SOURCES / "CostModel.cpp").read_text()
    copy = tmp_path / "CostModel.cpp"
    copy.write_text(text)
    before = read_constants(copy)
    assert {"kLaunchMicroseconds", "kSerialSumMicroseconds"} < {x.name for x in before}
    write_constants({constant: 100 + i for i, constant in enumerate(before)})
    after = read_constants(copy)
    assert [x.value for x in after] == list(range(100, 100 + len(before)))
    write_constants({new: old.value for new, old in zip(after, before, strict=True)})
    assert copy.read_text() == text

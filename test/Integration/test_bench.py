"""The arithmetic and the honesty of bench/compare.py, with a stand-in for nn-run and no GPU."""

import json
import re
import subprocess
import sys
from dataclasses import asdict, replace
from xml.etree import ElementTree

import pytest

import compare
import measure
import progress
from conv import BACKWARD_DATA, WORKLOADS, Axis, Conv, parse_layer, read_lines, read_workload
from measure import Card, PeerError, PeerProcess
from nn_run import NnRun
from ops import line_of, parse_op

CARD = Card("a card", 3e6, 750e6, 67e6)


def test_the_resnet_list_is_the_whole_network():
    layers = read_workload("resnet50")
    assert sum(layer.count for layer in layers) == 53
    per_image = sum(layer.count * layer.conv.multiply_adds() for layer in layers) / 256
    assert per_image == pytest.approx(4.087e9, rel=1e-3)
    assert all(parse_layer(layer.conv.line()).conv == layer.conv for layer in layers)


def test_a_list_may_have_three_spatial_axes():
    conv = Conv(2, 3, 8, (Axis(9, 3, 1, 2, 2, 2), Axis(20, 7, 2), Axis(21)), layouts=("NDHWC",) * 3)
    assert parse_layer(conv.line()).conv == conv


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


def compare_with_stand_ins(folder, lines, peer_rows, records):
    (folder / "list.txt").write_text("".join(f"{line}\n" for line in lines))
    (folder / "peer.json").write_text(json.dumps({"card": asdict(CARD), "rows": peer_rows}))
    output = "\n".join(json.dumps({"line": i + 1} | record) for i, record in enumerate(records))
    (folder / "nn-run").write_text(f"#!/bin/sh\ncat <<'END'\n{output}\nEND\n")
    (folder / "nn-run").chmod(0o755)
    command = [sys.executable, compare.__file__, "list.txt", "--bin-dir", "."]
    command += ["--peer-from", "peer.json", "--save", "saved.json"]
    run = subprocess.run(command, cwd=folder, text=True, capture_output=True)
    return run, [[cell.strip() for cell in row.split("|")[1:-1]] for row in run.stdout.splitlines()]


def run_compare(folder, records):
    """On the first three layers of ResNet-50, which cuDNN takes 100 us for. Returns the totals."""
    layers = read_workload("resnet50")[:3]
    lines = [f"{x.conv.line()} # x{x.count} {x.comment}" for x in layers]
    peer = [{"problem": layer.conv.line(), "peer_us": 100} for layer in layers]
    run, rows = compare_with_stand_ins(folder, lines, peer, records)
    return run, {row[0]: row[3:7] for row in rows[-2:]}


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


def compare_ops(folder, lines, peers, records):
    rows = [
        {"problem": line_of(parse_op(line)), "peers": times}
        for line, times in zip(lines, peers, strict=True)
    ]
    return compare_with_stand_ins(folder, lines, rows, records)


def timed(us, call_us=10, **fields):
    return {"verified": True, "time_us": us, "call_us": call_us} | fields


CTC_LINES = [
    f"ctc -k 9 -n {n} -c 4 -l 2 # {group}" for n, group in enumerate(["main", "main", "other"], 1)
]
CTC_PEERS = [
    {"cuDNN": {"us": 80, "call_us": 900}, "native": {"us": 300, "call_us": 400}},
    {"cuDNN": {"us": 500, "call_us": 100}, "native": {"us": 40, "call_us": 700}},
    {"cuDNN": {}, "native": {"us": 30, "call_us": 50}},
]


def test_a_ratio_is_against_the_faster_peer_and_groups_stay_apart(tmp_path):
    run, rows = compare_ops(tmp_path, CTC_LINES, CTC_PEERS, [timed(10), timed(20), timed(60)])
    assert run.returncode == 0, run.stderr
    assert ["main", "2", "peer/ours", "4.00", "2.00", "ctc f32 T9 B2 C5 L2"] in rows
    assert ["main", "2", "call peer/ours", "20.00", "10.00", "ctc f32 T9 B2 C5 L2"] in rows
    assert ["other", "1", "peer/ours", "0.50", "0.50", "ctc f32 T9 B3 C5 L2"] in rows


@pytest.mark.parametrize(
    ("record", "cudnn"),
    [(timed(12345, 12345, verified=False), {"us": 500}), (timed(20), {"fault": "it crashed"})],
)
def test_a_failure_on_either_side_costs_its_mean_and_no_other_row(tmp_path, record, cudnn):
    peers = [CTC_PEERS[0], CTC_PEERS[1] | {"cuDNN": cudnn}, CTC_PEERS[2]]
    run, rows = compare_ops(tmp_path, CTC_LINES, peers, [timed(10), record, timed(60)])
    assert run.returncode == 1
    assert "No time for ctc -k 9 -n 2" in run.stderr
    assert ["main", "2", "peer/ours", "-", "-", "ctc f32 T9 B2 C5 L2"] in rows
    assert ["other", "1", "peer/ours", "0.50", "0.50", "ctc f32 T9 B3 C5 L2"] in rows
    assert "12345" not in run.stdout + (tmp_path / "saved.json").read_text()


def test_every_schedule_is_shown_and_the_default_is_the_one_that_counts(tmp_path):
    records = [timed(20, schedule="first"), timed(10, schedule="second", line=1)]
    _, rows = compare_ops(tmp_path, CTC_LINES[:1], CTC_PEERS[:1], records)
    assert [row[2:4] for row in rows if row[:1] == ["main"]][:2] == [
        ["peer/ours", "4.00"],
        ["peer/best", "8.00"],
    ]
    assert [row[1:] for row in rows[-2:]] == [["20.0", "4.00", "first"], ["10.0", "8.00", "second"]]


def test_dropout_against_the_copy_rate_and_without_a_mask(tmp_path):
    passes = ["1 --generator philox", "2 -e 1"]
    passes += [f"{direction} --generator philox --store_mask 0" for direction in "12"]
    lines = [f"dropoutfp16 -d 3000,1000 -p 0.5 -F {flags}" for flags in passes]
    records = [timed(us) for us in (10, 5, 5, 5)]
    _, rows = compare_ops(tmp_path, lines, [{"PyTorch": {"us": 10}}] * 4, records)
    columns = dict(zip(rows[2], zip(*rows[4:8], strict=True), strict=True))
    # Five bytes an element with the mask, and four without.
    assert columns["floor us"] == ("5.0", "5.0", "4.0", "4.0")
    assert columns["of copy rate"] == ("0.50", "1.00", "0.80", "0.80")
    assert rows[-1] == ["f16 3000x1000 philox", "15.0", "10.0", "1.50"]


def test_gru_lengths_fall_evenly():
    gru = parse_op("grnn --input 8 --hidden 8 --batch 4 --longest 16 --shortest 4")
    assert line_of(gru).endswith("--lengths 16,12,8,4")


@pytest.mark.parametrize("line", ["ctc -k 9 -n 1 -c 4 -l 2 -m 0", "dropout -d 8 -p 0.5 -F 2"])
def test_a_flag_that_the_peer_would_ignore_is_refused(line):
    with pytest.raises(ValueError, match=r"unexpected flags|expected -e 1"):
        parse_op(line)


@pytest.mark.parametrize("name", ["ctc", "dropout", "gru"])
def test_nn_run_takes_the_lists_and_the_lines_made_from_them(nn_run, name):
    options = ["--target", "sm_90", "--emit", "nn", "-o", "/dev/null"]
    assert nn_run("--problems", WORKLOADS / f"{name}.txt", *options).returncode == 0
    batch = nn_run.batch([line_of(op) for op in read_lines(name, parse_op)], *options)
    assert batch.status == 0, batch.stderr
    assert all(len(records) == 1 for records in batch.records)


def test_the_peer_survives_an_error_and_a_crash():
    peer = PeerProcess()
    with pytest.raises(PeerError, match="ValueError"):
        peer("math.sqrt", -1)
    with pytest.raises(PeerError, match="crashed"):
        peer("os._exit", 1)
    assert peer("math.sqrt", 4) == 2
    peer.close()


def test_the_fitted_and_the_held_out_layers_share_no_shape():
    fit, held_out = ({x.conv.geometry for x in read_workload(name)} for name in ("fit", "held_out"))
    assert min(len(fit), len(held_out)) >= 30
    assert not fit & held_out


def test_a_residual_counts_in_the_floor():
    plain = read_workload("resnet50")[3].conv
    fused = replace(plain, epilogue=("bias", "residual", "relu"))
    assert parse_layer(fused.line()).conv == fused
    assert CARD.floor_us(fused) - CARD.floor_us(plain) == pytest.approx(2 * 256**2 * 56**2 / 3e6)


class WholeBenchmark:
    """Runs compare.py in this process. We take 100 us, or 80 when tuned; cuDNN takes 150."""

    def __init__(self, monkeypatch, capsys, folder):
        self.monkeypatch, self.capsys, self.folder = monkeypatch, capsys, folder
        self.answers = {
            "torch_peer.describe": "A <card> & co, torch 2",
            "torch_peer.library": "cuDNN",
            "torch_peer.copy_bytes_per_us": 3e6,
            "torch_peer.gemm_flops_per_us": 750e6,
            "torch_conv.conv_us": 150,
            "torch_conv.compiled_us": 120,
            "torch_conv.compile_only": None,
            "torch_ops.device_us": 50,
            "torch_ops.whole_call_us": 500,
            "tune": None,
        }
        (folder / "nn-run").touch()
        monkeypatch.setattr(PeerProcess, "__call__", self.answer)
        monkeypatch.setattr(compare, "time_ours", self.time_ours)

    def answer(self, name, *args):
        if isinstance(self.answers[name], BaseException):
            raise self.answers[name]
        return (
            None if args and getattr(args[0], "type", "") in ("int8", "fp8") else self.answers[name]
        )

    def time_ours(self, _step, _nn_run, lines, options):
        if "--tune" in options:
            self.answer("tune")
        return [[measure.Timing(80 if "--tune" in options else 100, call_us=9)] for _ in lines]

    def __call__(self, *args, report="out"):
        """The exit status, and the tables' rows by their first cells."""
        options = ["--bin-dir", self.folder, "--report", self.folder / report]
        self.monkeypatch.setattr(sys, "argv", ["compare.py", *map(str, [*args, *options])])
        status = compare.main()
        lines = [row.split("|")[1:-1] for row in self.capsys.readouterr().out.splitlines()]
        return status, {row[0].strip(): [cell.strip() for cell in row[1:]] for row in lines if row}

    def chart(self):
        return [
            element.text for element in ElementTree.parse(self.folder / "out/speedup.svg").iter()
        ]


@pytest.fixture
def whole(monkeypatch, capsys, tmp_path):
    return WholeBenchmark(monkeypatch, capsys, tmp_path)


def test_the_whole_benchmark_and_its_report_from_the_saved_figures(whole, tmp_path):
    status, rows = whole("all", "--tune")
    assert status == 0
    assert rows["ResNet-50 training step"] == ["cuDNN", "total time", "68", "1.50", "1.50"]
    assert rows["ResNet-50 training, NCHW"][2:4] == ["68", "1.50"]
    assert "f16 NCHW n256 512>512 7x7 f3x3" in rows
    assert rows["Layers of mixed networks"][2:4] == ["30", "1.50"]
    # The four shortcuts have no epilogue, so torch.compile is the faster on the other 49.
    assert rows["ResNet-50 forward, fused"][3] == f"{(4 * 1.5 + 49 * 1.2) / 53:.2f}"
    assert rows["mixed"] == ["32", "1.250", "1.25"]
    assert rows["fp8 NHWC n256 512>512 7x7 f3x3"] == ["1500", "592", "0.39"]
    texts = whole.chart()
    assert texts[texts.index("GRU") + 3].startswith("0.50")
    assert "A <card> & co" in texts[1]

    assert whole("--from", tmp_path / "out/results.json", report="again")[0] == 0
    for name in ("results.json", "results.md", "speedup.svg"):
        assert (tmp_path / "again" / name).read_text() == (tmp_path / "out" / name).read_text()


def test_a_peer_that_fails_costs_its_headline_only(whole):
    whole.answers["torch_conv.compiled_us"] = PeerError("no compiler")
    status, rows = whole("resnet50_fused", "mixed")
    assert status == 1
    assert rows["ResNet-50 forward, fused"][3:] == ["-", "-"]
    assert rows["Layers of mixed networks"][3] == "1.50"
    assert "incomplete" in whole.chart()
    status, rows = whole("resnet50_fused", "--no-torch-compile")
    assert (status, rows["ResNet-50 forward, fused"][::3]) == (0, ["cuDNN", "1.50"])


def test_part_of_a_list_makes_no_headline(whole):
    assert "Layers of mixed networks" not in whole("mixed", "--match", "NHWC")[1]
    assert "ResNet-50 training step" not in whole("resnet50")[1]


def test_a_run_that_is_cut_short_keeps_its_finished_lists(whole, tmp_path):
    whole.answers["torch_ops.whole_call_us"] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        whole("ctc", "mixed")
    assert "Layers of mixed networks" in whole("--from", tmp_path / "out/results.json")[1]


def test_a_run_that_is_cut_short_while_tuning_keeps_its_ratios(whole, tmp_path):
    whole.answers["tune"] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        whole("mixed", "--tune")
    assert (
        whole("--from", tmp_path / "out/results.json")[1]["Layers of mixed networks"][3] == "1.50"
    )


def test_progress_names_the_problem_that_hangs(tmp_path, monkeypatch, capsys):
    record = json.dumps({"line": 1} | timed(7))
    (tmp_path / "nn-run").write_text(f"#!/bin/sh\necho '{record}'\nprintf {{\nexec sleep 600\n")
    (tmp_path / "nn-run").chmod(0o755)
    monkeypatch.setattr(progress, "PERIOD_SECONDS", 0.05)
    hanging = NnRun(tmp_path, timeout_seconds=2)
    [first], [second] = measure.time_ours("list", hanging, ["first", "second"], [])
    assert first.us == 7
    assert "status 124" in second.fault
    assert re.search(r"^list: 1 of 2 in \d+ s, now second$", capsys.readouterr().err, re.MULTILINE)


def test_on_an_amd_card_the_peer_is_called_miopen(whole, tmp_path):
    whole.answers["torch_peer.library"] = "MIOpen"
    assert whole("mixed", "ctc", "gru")[1]["GRU"][0] == "MIOpen"
    assert "cuDNN" not in (tmp_path / "out/results.md").read_text()


@pytest.mark.parametrize("text", ["", "[]", '{"lists": [], "rows": [{}]}'])
def test_saved_figures_that_are_damaged_are_refused(whole, tmp_path, capsys, text):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(SystemExit, match="2"):
        whole("--from", tmp_path / "bad.json")
    assert "bad.json: expected figures" in capsys.readouterr().err

"""Options and fixtures of the integration tests. docs/testing.md describes them."""

import os
from collections import Counter
from pathlib import Path

import pytest

from chips import AMD_CHIPS
from harness import Runner
from nn_run import DEFAULT_BIN_DIR, NnRun


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("nn-mlir").addoption
    add("--bin-dir", type=Path, default=DEFAULT_BIN_DIR, help="where nn-run is")
    add("--targets", help="run everything on each of these; default: spread over the AMD chips")
    add("--full", action="store_true", help="run everything on every chip, and 5,000 draws")
    add("--draws", type=int, help="of the property test, over all targets")
    add("--sweep-seed", type=int, default=0)


def pytest_configure() -> None:
    # No kernel cache, but for tests that name a folder of their own.
    os.environ["NN_CACHE_DIR"] = ""


def chosen_targets(config: pytest.Config) -> list[str]:
    chosen: str | None = config.getoption("targets")
    return chosen.split(",") if chosen else list(AMD_CHIPS)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "target" in metafunc.fixturenames:
        # A test that runs no kernel may name its own targets.
        marker = metafunc.definition.get_closest_marker("targets")
        metafunc.parametrize("target", marker.args if marker else chosen_targets(metafunc.config))


@pytest.fixture(scope="session")
def nn_run(pytestconfig: pytest.Config) -> NnRun:
    return NnRun(pytestconfig.getoption("bin_dir"), timeout_seconds=1200)


@pytest.fixture
def runner(request: pytest.FixtureRequest, nn_run: NnRun, target: str, tmp_path: Path) -> Runner:
    config = request.config
    marker = request.node.get_closest_marker("targets")
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    return Runner(
        nn_run,
        target,
        jobs=max(1, len(os.sched_getaffinity(0)) // workers),
        folder=tmp_path,
        targets=marker.args if marker else chosen_targets(config),
        exhaustive=config.getoption("full") or bool(config.getoption("targets") and not marker),
    )


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    counts: Counter[str] = Counter()
    for outcome in ("passed", "failed"):
        for report in terminalreporter.getreports(outcome):
            counts.update(dict(report.user_properties))
    if counts:
        summary = ", ".join(f"{count} {what}" for what, count in counts.items())
        terminalreporter.write_line(f"Property test: {summary}")

"""Says how far a long step has come, and so also where it is stuck."""

import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

PERIOD_SECONDS = 10.0


@contextmanager
def showing(step: str, problems: Sequence[str]) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the index of each problem that is finished."""
    start, finished, ended = time.monotonic(), set[int](), threading.Event()

    def say(text: str) -> None:
        count, seconds = f"{len(finished)} of {len(problems)}", time.monotonic() - start
        print(f"{step}: {count} in {seconds:.0f} s{text}", file=sys.stderr, flush=True)

    def watch() -> None:
        while not ended.wait(PERIOD_SECONDS):
            waiting = (problem for i, problem in enumerate(problems) if i not in finished)
            say(next((f", now {problem}" for problem in waiting), ""))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield finished.add
    finally:
        ended.set()
        watcher.join()
    say("")

"""How everything is timed and printed."""

import shutil
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path

TOLERANCE = 2e-5  # Relative L2.
BRIEF = 0.3  # The patience with the many rows about files, in seconds.

clock = time.perf_counter


def median_ms(
    run: Callable[[], object], before: Callable[[], object] = lambda: None, patience: float = 2, enough: float = 0.2
) -> float:
    """The median of up to 15 runs, or `enough` seconds of them, after a warm-up. Short runs go on for 50 ms.

    What takes over `patience` seconds runs once.
    """

    def once() -> float:
        before()
        start = clock()
        run()
        return clock() - start

    first = once()
    if first > patience:
        return 1e3 * first
    times = [once()]
    while sum(times) < (patience if len(times) < 3 else enough if len(times) < 15 else 0.05):
        times.append(once())
    return 1e3 * statistics.median(times)


def empty(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def print_row(cells: Iterable[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print("|---" * len(titles) + "|")

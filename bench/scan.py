"""The scan on disk that the rows about files start from."""

from pathlib import Path
from typing import Any, NamedTuple

from rows import Workload

WHITE_LEVEL = 50000


def settings_of(work: Workload) -> dict[str, Any]:
    """All that describes a workload's scan, so that nothing is left to find."""
    return {
        "angles": "0:360",
        "pixel": work.pixel,
        "source_to_axis": work.source_to_axis,
        "source_to_detector": 2 * work.source_to_axis,
        "axis_column": (work.detector[1] - 1) / 2,
        "axis_roll": 0,
        "direction": "as-given",
        "size": work.volume[0],
        "white_level": WHITE_LEVEL,
    }


class Scan(NamedTuple):
    folder: Path
    work: Workload

    @property
    def counts(self) -> Path:
        return self.folder / "counts.npy"

    @property
    def scratch(self) -> Path:
        return self.folder / "scratch"

"""The scan on disk that the rows about files start from."""

from typing import Any

from rows import CONE_512, Workload

WORK = CONE_512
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


SETTINGS = settings_of(WORK)

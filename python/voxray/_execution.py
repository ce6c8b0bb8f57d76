"""Where jobs run, and how they speak to the caller."""

import inspect
import logging
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _core
from ._checks import configure, refuse

DeviceChoice = str | Sequence[str] | Any | None
Memory = int | float | str | None


class VoxrayWarning(UserWarning):
    """A reason to doubt a result."""


class Device(NamedTuple):
    """Something that voxray can compute on."""

    id: str
    """What `device=` takes: "cpu" or "cuda:N"."""
    name: str
    memory: int
    """In bytes."""


def devices() -> list[Device]:
    """The usable devices: the strongest GPU first, the CPU last. Warns of a GPU that is present but unusable."""
    found = _core.devices()
    if found.gpu_problem:
        warn(f"a GPU is present but cannot be used: {found.gpu_problem}")
    return [Device(device.id, device.name, device.memory) for device in found.devices]


def release_memory() -> None:
    """Gives back the device memory, pinned memory and plans that are kept from one call to the next."""
    _core.release_memory()


def device_names(device: DeviceChoice) -> str:
    if device is None:
        return "auto"
    return ",".join(map(str, device)) if isinstance(device, list | tuple) else str(device)


def execution(device: DeviceChoice, memory: Memory = None, device_memory: Memory = None) -> _core.Execution:
    caps = {"memory": _bytes("memory", memory), "device_memory": _bytes("device_memory", device_memory)}
    result = configure(_core.Execution(), device=device_names(device), **caps)
    if result.device != "auto":  # Looking for GPUs starts CUDA, which a process that is about to fork must not do.
        result.check()
    return result


def _bytes(name: str, size: Memory) -> int | None:
    if size is None:
        return None
    count = _core.parse_bytes(str(size))
    if count is None or not 0 <= count < 2**63:
        refuse(name, 'a number of bytes, or a size such as "8GB"', size, ValueError)
    return int(count)


def warn(message: str) -> None:
    """Blames the nearest caller outside the package. The extension calls this."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, VoxrayWarning, stacklevel=level)


def note(message: str) -> None:
    """The extension calls this."""
    logging.getLogger("voxray").info("%s", message)

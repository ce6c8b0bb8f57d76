"""Turns arguments into what the extension takes, with errors that name them. The library checks their values."""

import enum
import numbers
import operator
import reprlib
from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core

T = TypeVar("T")
Choice = TypeVar("Choice", bound=enum.Enum)


def refuse(name: str, expected: str, value: object, error: type[Exception] = TypeError) -> NoReturn:
    raise error(f"{name} must be {expected}, got {reprlib.repr(value)}") from None


def instance(name: str, value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        refuse(name, f"a {kind.__name__}", value)
    return value


def choice(name: str, value: object, choices: type[Choice]) -> Choice:
    member = choices.__members__.get(value.replace("-", "_")) if isinstance(value, str) else None
    if member is None:
        refuse(name, "one of " + ", ".join(repr(name_of(each)) for each in choices), value, ValueError)
    return member


def name_of(member: enum.Enum) -> str:
    return member.name.replace("_", "-")


def real_array(name: str, value: Any) -> NDArray[np.float64]:
    """A small array, such as a list of angles, as contiguous doubles on the host."""
    try:
        array = np.asarray(_on_host(value))
    except (TypeError, ValueError):
        refuse(name, "real numbers", value)
    if array.dtype.kind not in "iuf":
        refuse(name, "real numbers", value)
    return np.asarray(array, np.float64, order="C")


def _on_host(value: Any) -> Any:
    """PyTorch and CuPy refuse to hand NumPy an array that is on a GPU."""
    return value.tolist() if hasattr(value, "tolist") and not isinstance(value, np.ndarray) else value


def real_list(name: str, value: Any) -> list[float]:
    array = real_array(name, value)
    if array.ndim > 1:
        raise ValueError(f"{name} must be a list of numbers, got an array of shape {array.shape}")
    result: list[float] = array.reshape(-1).tolist()
    return result


def per_axis(name: str, value: Any, axes: int) -> list[float]:
    """One number for each axis, of which a single one serves them all."""
    values = real_list(name, value)
    if len(values) not in (1, axes):
        refuse(name, f"one number or {axes}", value, ValueError)
    return values * (axes // len(values))


def sizes(name: str, value: Any) -> list[int]:
    try:
        result = [operator.index(size) for size in (value if isinstance(value, Iterable) else [value])]
    except TypeError:
        refuse(name, "whole numbers", value)
    if not all(0 < size < 2**63 for size in result):
        refuse(name, "positive sizes of a real array", value, ValueError)
    return result


def real_type(dtype: DTypeLike) -> _core.DType:
    return choice("dtype", np.dtype(dtype).name, _core.DType)


def configure(options: T, **values: Any) -> T:
    """Sets the members of one of the extension's option structs. None leaves a member at its default."""
    for name, value in values.items():
        if not hasattr(options, name):
            known = ", ".join(each for each in dir(options) if not each.startswith("_"))
            raise TypeError(f"there is no option {name!r} here; there are {known}")
        if value is None:
            continue
        default = getattr(options, name)
        try:
            setattr(options, name, choice(name, value, type(default)) if isinstance(default, enum.Enum) else value)
        except TypeError:
            refuse(name, _kind_of(default), value)
    return options


def _kind_of(default: object) -> str:
    if isinstance(default, bool):
        return "True or False"
    if isinstance(default, numbers.Integral):
        return "a whole number"
    kinds: dict[type, str] = {str: "text", list: "a list of numbers", float: "a number"}
    return kinds.get(type(default), "a number (a whole one for a count)")

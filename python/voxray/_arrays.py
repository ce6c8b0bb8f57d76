"""The kinds of array that callers bring. No framework is imported here: whoever has one of its arrays has done that."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _core
from ._checks import refuse

Array = Any
"""A NumPy, PyTorch, CuPy or JAX array, or anything else that speaks DLPack."""

_FLOATS = {"float16", "bfloat16", "float32", "float64"}
_READ_DIRECTLY = _FLOATS | {"uint8", "int8", "uint16", "int16", "uint32", "int32"}
_CONVERTED = {"bool", "int64", "uint64"}
_DLPACK_GPUS = (2, 13)  # CUDA's device memory and managed memory
_DLPACK_DEFAULT_STREAM = 1


class Kind:
    """How to work with one framework's arrays. This one serves any that follows the array API standard."""

    def type_name(self, array: Array) -> str:
        return str(array.dtype).rpartition(".")[2]

    def readable(self, name: str, array: Array) -> Array:
        """The array itself, unless the library cannot read it as it is."""
        dtype = self.type_name(array)
        if dtype in _READ_DIRECTLY:
            return array
        if dtype not in _CONVERTED:
            raise TypeError(f"{name} must have a real dtype such as float32, got {dtype}")
        return self.as_float32(array)

    def as_float32(self, array: Array) -> Array:
        namespace = array.__array_namespace__()
        return namespace.astype(array, namespace.float32)

    def check_writable(self, out: Array) -> None:
        refuse("out", "a NumPy, PyTorch or CuPy array (JAX's cannot be changed)", type(out))

    def empty(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        namespace = like.__array_namespace__()
        return namespace.empty(shape, dtype=getattr(namespace, dtype), device=like.device)

    def stream(self, array: Array) -> int | None:
        """The CUDA stream that the caller's work on this array is queued on, or None on the host."""
        return 0 if array.__dlpack_device__()[0] in _DLPACK_GPUS else None

    def export(self, array: Array, stream: int | None) -> Any:
        """What the extension takes. Work that is pending on the array comes before later work on `stream`."""
        return array.__dlpack__(stream=None if stream is None else stream or _DLPACK_DEFAULT_STREAM)

    def written(self, out: Array, stream: int | None) -> None:
        """Tells the framework that work on `stream` changes `out`. The standard has no way to, so this waits."""
        _wait_for(out, stream)

    def whereabouts(self, array: Array) -> object:
        """What changes when the array is resized in place, and so leaves the memory that was exported."""
        return array.shape


class NumPy(Kind):
    def type_name(self, array: Array) -> str:
        name: str = array.dtype.type.__name__  # Far quicker than dtype.name.
        return name if name in _READ_DIRECTLY else array.dtype.name

    def readable(self, name: str, array: Array) -> Array:
        if array.dtype.kind == "f" and array.itemsize > 8:
            return array.astype(np.float64)
        if self.type_name(array) == "bfloat16":  # ml_dtypes has no DLPack.
            return self.as_float32(array)
        array = super().readable(name, array)
        return array if _is_plain(array) else array.astype(array.dtype.newbyteorder("="))

    def as_float32(self, array: Array) -> Array:
        return array.astype(np.float32)

    def check_writable(self, out: Array) -> None:
        if not out.flags.writeable:
            raise ValueError("out must be writable, got a read-only array")
        if not _is_plain(out):
            raise ValueError("out must be aligned and in this machine's byte order")

    def empty(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, dtype)

    def stream(self, array: Array) -> None:
        return None

    def export(self, array: Array, stream: int | None) -> Any:
        return array

    def whereabouts(self, array: Array) -> object:
        return array.shape, array.ctypes.data


def _is_plain(array: Array) -> bool:
    return bool(array.flags.aligned and array.dtype.isnative)


class CuPy(Kind):
    def as_float32(self, array: Array) -> Array:
        with array.device:
            return array.astype(np.float32)

    def check_writable(self, out: Array) -> None:
        pass

    def empty(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        with like.device:
            return sys.modules["cupy"].empty(shape, dtype)

    def stream(self, array: Array) -> int:
        with array.device:
            return int(sys.modules["cupy"].cuda.get_current_stream().ptr)

    def export(self, array: Array, stream: int | None) -> Any:
        with array.device:
            return super().export(array, stream)

    def written(self, out: Array, stream: int | None) -> None:
        pass


class Torch(Kind):
    def readable(self, name: str, array: Array) -> Array:
        _check_tensor(name, array)
        return super().readable(name, array.resolve_neg())

    def as_float32(self, array: Array) -> Array:
        return array.float()

    def check_writable(self, out: Array) -> None:
        _check_tensor("out", out)
        if out.is_neg():
            raise ValueError("out must be a plain tensor, got a negated view")

    def empty(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        return like.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype))

    def stream(self, array: Array) -> int | None:
        return sys.modules["torch"].cuda.current_stream(array.device).cuda_stream if array.is_cuda else None

    def export(self, array: Array, stream: int | None) -> Any:
        steps = zip(array.shape, array.stride(), strict=True)
        last = array.storage_offset() + sum((size - 1) * stride for size, stride in steps)
        if array.numel() and (last + 1) * array.element_size() > array.untyped_storage().nbytes():
            raise ValueError("a tensor's storage has been freed or cut short")
        # The work goes on PyTorch's own stream, so there is nothing to wait for; and unlike `__dlpack__`, this takes
        # tensors with gradients and tensors on another GPU than the current one.
        return sys.modules["torch"].utils.dlpack.to_dlpack(array)

    def written(self, out: Array, stream: int | None) -> None:
        if not out.is_inference():
            sys.modules["torch"].autograd.graph.increment_version(out)

    def whereabouts(self, array: Array) -> object:
        return array.shape, array.data_ptr(), array.untyped_storage().nbytes()


def _check_tensor(name: str, tensor: Array) -> None:
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ValueError(f"the device of {name} must be the CPU or a CUDA GPU, got {tensor.device}")
    if tensor.layout != sys.modules["torch"].strided or tensor.is_nested:
        raise TypeError(f"{name} must be a dense tensor, got a sparse or nested one")


NUMPY, CUPY, TORCH, STANDARD = NumPy(), CuPy(), Torch(), Kind()


def kind_of(array: Array) -> Kind | None:
    if isinstance(array, np.ndarray):
        return NUMPY
    if isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ())):
        return TORCH
    if isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return CUPY
    if "jax" in sys.modules and isinstance(array, sys.modules["jax"].core.Tracer):
        raise TypeError("voxray takes JAX arrays eagerly: call it outside jit, grad and vmap")
    return STANDARD if hasattr(array, "__dlpack__") and hasattr(array, "__array_namespace__") else None


def take(name: str, value: Any) -> tuple[Kind, Array]:
    """An input as an array that the library can read, which for all but odd types and lists is the input itself."""
    kind = kind_of(value)
    if kind is None:
        kind = NUMPY
        try:
            value = np.from_dlpack(value) if hasattr(value, "__dlpack__") else np.asarray(value)
        except (BufferError, ValueError):
            refuse(name, "a NumPy, PyTorch, CuPy or JAX array", value)
    return kind, kind.readable(name, value)


def result_for(kind: Kind, array: Array, shape: tuple[int, ...], out: Array | None = None) -> Array:
    """Where the result of work on `array` goes: float64 for float64, and otherwise float32."""
    given = kind.type_name(array)
    dtype = "float64" if given == "float64" else "float32"
    if out is None:
        return kind.empty(array, shape, dtype)
    if kind_of(out) is not kind:
        raise TypeError(
            f"out must be the same kind of array as the input, and on its device: expected {_type_of(array)}, "
            f"got {_type_of(out)}"
        )
    check_out(out, shape, _FLOATS & {dtype, given})
    return out


def check_out(out: Array, shape: tuple[int, ...], dtypes: set[str]) -> None:
    kind = kind_of(out) or STANDARD
    kind.check_writable(out)
    if kind.type_name(out) not in dtypes:
        raise TypeError(f"out must have dtype {' or '.join(sorted(dtypes))} here, got {kind.type_name(out)}")
    if tuple(out.shape) != shape:
        raise ValueError(f"out must have shape {shape}, got {tuple(out.shape)}")


def ready(array: Array) -> Any:
    """What the extension takes, once the caller's work on the array is over. For jobs that use their own streams."""
    kind = kind_of(array) or STANDARD
    stream = kind.stream(array)
    exported = kind.export(array, stream)
    _wait_for(array, stream)
    return exported


@contextlib.contextmanager
def writing(out: Array) -> Iterator[Any]:
    """`ready`, for the array that such a job writes."""
    yield ready(out)
    (kind_of(out) or STANDARD).written(out, None)


def guard(arrays: dict[str, Array | None]) -> Callable[[], None]:
    """A check that none of these arrays has been resized since. A job calls it after the caller's code has run."""

    def whereabouts() -> dict[str, object]:
        return {name: kind.whereabouts(array) for name, array in arrays.items() if (kind := kind_of(array))}

    before = whereabouts()

    def check() -> None:
        for name, now in whereabouts().items():
            if now != before[name]:
                raise ValueError(f"{name} was resized or given other memory while it was in use")

    return check


def _wait_for(array: Array, stream: int | None) -> None:
    if stream is not None:
        _core.synchronize(array.__dlpack_device__()[1], stream)


def _type_of(value: object) -> str:
    return f"{type(value).__module__}.{type(value).__name__}"

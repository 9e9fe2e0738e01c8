"""MessagePack to and from NumPy, without copying a reply's arrays."""

from __future__ import annotations

import datetime
import math
from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from ._errors import invalid

Array = NDArray[Any]

_BIN32 = 0xC6
_COUNT_BYTES = {0xDC: 2, 0xDD: 4, 0xDE: 2, 0xDF: 4}  # of the longer lists and maps
_LONG_LIST = 32
_SHORT_BODY, _SMALL_SEGMENT = 1 << 16, 1 << 22  # below both, copying arrays takes less than walking the maps
_OF_EDGES = ("indptr", "indices", "edge_index", "edge_ids")  # nobody keeps these without the features


def as_array(values: Any) -> Array:
    """Returns values as an array; a PyTorch tensor may be on any device."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().numpy()
    return np.asarray(values)


def as_ids(values: Any) -> Array:
    """Returns ids as an array, of objects if any is text, so that 7 beside "a" stays a number."""
    ids = as_array(values)
    if ids.size == 0:
        return ids.astype(np.int64)
    if ids.dtype == bool:
        raise invalid("ids cannot be booleans; np.flatnonzero turns a mask into ids")
    if ids.dtype.kind not in "iu" and isinstance(values, list | tuple):
        return np.array(values, dtype=object)  # for the server to judge, one by one
    return ids


def type_name(key: str | tuple[str, ...]) -> str:
    return key if isinstance(key, str) else ":".join(key)


def iso_text(dates: Array) -> Any:
    """Returns datetime64 of any unit as text in UTC, in lists of the same shape."""
    coarse = np.datetime_data(dates.dtype)[0] in ("Y", "M", "W", "D", "h", "m")
    return np.datetime_as_string(dates, "s" if coarse else None, "UTC").tolist()


def encode(message: Any) -> bytes:
    packed: bytes = msgpack.packb(message, default=_plain)
    return packed


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, datetime.timedelta):
        return f"{value.total_seconds()}s"
    if isinstance(value, np.timedelta64):
        return f"{value / np.timedelta64(1, 's')}s"
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64):
        return value.item()
    if isinstance(value, int):
        raise OverflowError(f"{value} does not fit in 64 bits")
    if not isinstance(value, range) and not hasattr(value, "__array__"):
        raise TypeError(f"a request cannot hold {value!r}")
    array = as_array(value)
    if array.dtype.kind == "M":
        return iso_text(array)  # as numbers, they would be taken in whatever unit the column has
    if array.ndim == 0 or array.dtype.kind not in "biuf":
        return array.tolist()
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return {"dtype": array.dtype.name, "shape": array.shape, "data": array.reshape(-1).view(np.uint8).data}


def decode(body: Array, segment: Array | None = None) -> Any:
    """Returns the message in body. Its large arrays are views of body, or of the shared segment."""
    decoder = _Decoder(body, segment)
    if body.size > _SHORT_BODY or (segment is not None and segment.size > _SMALL_SEGMENT):
        return decoder.value()
    return msgpack.unpackb(body.data, object_hook=decoder.with_array)


class _Decoder:
    """Walks the maps and lists itself, because msgpack would copy every array."""

    def __init__(self, body: Array, segment: Array | None) -> None:
        self.body, self.segment = body, segment
        self.bytes = body.data
        self.at = 0

    def read(self, size: int) -> bytes:
        self.at += size
        return bytes(self.bytes[self.at - size : self.at])

    def value(self, key: str = "") -> Any:
        start, code = self.at, self.bytes[self.at]
        self.at += 1
        if code < 0x80:
            return code
        if 0xA0 <= code < 0xC0:
            return self.read(code & 0x1F).decode()
        if code == _BIN32:
            size = int.from_bytes(self.read(4), "big")
            self.at += size
            return self.body[self.at - size : self.at]
        if code < 0xA0 or code in _COUNT_BYTES:
            count = code & 0x0F if code < 0xA0 else int.from_bytes(self.read(_COUNT_BYTES[code]), "big")
            if _is_map(code):
                fields = {}
                for _ in range(count):
                    name = self.value()
                    fields[name] = self.value(key if key in _OF_EDGES else name)
                return self.with_array(fields, key)
            if count < _LONG_LIST or _is_map(self.bytes[self.at]):
                return [self.value() for _ in range(count)]
        self.at = start
        unpacker = msgpack.Unpacker(self, read_size=256, max_buffer_size=0)
        value = unpacker.unpack()
        self.at = start + unpacker.tell()
        return value

    def with_array(self, fields: dict[str, Any], key: str = "") -> Any:
        """Returns the array that the fields spell, under "data" if there are further fields."""
        if not isinstance(fields.get("dtype"), str) or not ("data" in fields or "offset" in fields):
            return fields
        dtype, shape = np.dtype(fields.pop("dtype")), fields.pop("shape")
        whole, data = self.body, fields.pop("data", None)
        if data is None:
            assert self.segment is not None
            whole = self.segment
            data = whole[fields.pop("offset") :][: math.prod(shape) * dtype.itemsize]
        elif isinstance(data, bytes):
            whole = data = np.frombuffer(bytearray(data), np.uint8)
        # A view keeps all of its buffer alive: the labels of every batch must not hold on to the features.
        array = (
            (data.copy() if data.size * 8 < whole.size and key not in _OF_EDGES else data).view(dtype).reshape(shape)
        )
        return {**fields, "data": array} if fields else array


def _is_map(code: int) -> bool:
    return 0x80 <= code < 0x90 or code in (0xDE, 0xDF)

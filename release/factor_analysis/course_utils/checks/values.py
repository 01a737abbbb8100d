"""The only form in which anything leaves a student's process: plain data, bounded in size.

A message is a JSON tree followed by the bytes of its arrays. Reading one runs no code.
"""

__lazy_modules__ = ["numpy"]

import json
import numbers
import struct
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

MAX_TREE_BYTES = 16 * 2**20
MAX_BYTES = 128 * 2**20
MAX_DEPTH = 32
_LENGTH = struct.Struct("!I")
_PLAIN_DTYPES = "biufcU"
_CONTAINERS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}


def dumps(value: Any, keep: Callable[[Any], int]) -> bytes:
    """Encode `value`. What is not plain data stays behind, under the number that `keep` gives."""
    arrays = bytearray()

    def encode(item: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ValueError(f"the result is nested more than {MAX_DEPTH} deep")
        if item is None or isinstance(item, bool | int | float | str):
            return item
        if isinstance(item, np.generic) and item.dtype.kind in "biu":
            return item.item()
        if isinstance(item, numbers.Real):
            return float(item)
        if isinstance(item, dict):
            return ["dict", [encode(pair, depth + 1) for pair in item.items()]]
        for tag, kind in _CONTAINERS.items():
            if isinstance(item, kind):
                return [tag, [encode(part, depth + 1) for part in item]]
        array = _as_array(item)
        if array is not None and array.dtype.kind == "O":
            return encode(array.tolist(), depth + 1)
        if array is None or array.dtype.kind not in _PLAIN_DTYPES:
            return ["handle", keep(item), type(item).__name__]
        start = len(arrays)
        if start + array.nbytes > MAX_BYTES - MAX_TREE_BYTES:
            raise ValueError(f"the result, of shape {array.shape}, is far too large")
        arrays.extend(array.tobytes())
        return ["array", array.dtype.str, array.shape, start, len(arrays)]

    tree = json.dumps(encode(value, 0)).encode()
    if len(tree) > MAX_TREE_BYTES:
        raise ValueError("the result is far too large")
    return _LENGTH.pack(len(tree)) + tree + arrays


def _as_array(item: Any) -> np.ndarray | None:
    torch = sys.modules.get("torch")
    if torch and isinstance(item, torch.Tensor):
        return np.asarray(item.numpy(force=True))
    if not (isinstance(item, complex) or hasattr(type(item), "__array__")):
        return None
    try:
        return np.asarray(item)
    except TypeError:  # such as a JAX key
        return None


def loads(message: bytes, handle: Callable[[int, str], Any]) -> Any:
    """Decode a message, or raise ValueError if it is not one that `dumps` could have written."""
    used = 0

    def decode(node: Any, depth: int) -> Any:
        nonlocal used
        match node:
            case str():
                return node.encode(errors="replace").decode()
            case None | bool() | int() | float():
                return node
            case ["dict", list(pairs)] if depth <= MAX_DEPTH:
                return dict(decode(pair, depth + 1) for pair in pairs)
            case [str(tag), list(parts)] if depth <= MAX_DEPTH:
                return _CONTAINERS[tag](decode(part, depth + 1) for part in parts)
            case ["handle", int(number), str(kind)]:
                return handle(number, decode(kind[:80], depth))
            case ["array", str(dtype), list(shape), int(start), int(end)] if end >= start == used:
                used = end  # no byte serves twice, so memory stays within the message's size
                if np.dtype(dtype).kind in _PLAIN_DTYPES:
                    return np.frombuffer(arrays[start:end], dtype).reshape(shape).copy()
        raise ValueError("unknown kind of value")

    try:
        (length,) = _LENGTH.unpack_from(message)
        if length > MAX_TREE_BYTES:
            raise ValueError("too large")
        arrays = memoryview(message)[_LENGTH.size + length :]
        return decode(json.loads(message[_LENGTH.size : _LENGTH.size + length]), 0)
    except Exception as error:
        raise ValueError(f"malformed message: {error}") from None

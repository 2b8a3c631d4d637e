"""Numbers from JSON objects and from bare text. Whatever is not a finite number is left out."""

import json
import math
import re
from contextlib import suppress

import msgspec

MAX_PAYLOAD_BYTES = 65_536
MAX_DEPTH = 8
MAX_VALUES = 500

# float() alone would also take nan, inf, 1_0 and the digits of other scripts.
_DECIMAL = re.compile(
    r" *[+-]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][+-]?[0-9]+)? *"
)
_flat_numbers = msgspec.json.Decoder(dict[str, float]).decode


def decimal(text: str) -> float | None:
    if _DECIMAL.fullmatch(text) and math.isfinite(value := float(text)):
        return value
    return None


def decode_payload(payload: bytes) -> dict[str, float]:
    """Values by dotted path, like `engine.rpm` or `fans.0`. A bare number's path is empty.

    The result is empty when the payload is garbled, holds no number, or is past a limit.
    """
    if len(payload) > MAX_PAYLOAD_BYTES:
        return {}
    try:
        values = _flat_numbers(payload)
    except ValueError:
        values = _mixed(payload)
    return values if len(values) <= MAX_VALUES else {}


def _mixed(payload: bytes) -> dict[str, float]:
    # The lenient parser takes NaN, which many senders write, so that one dead sensor in a
    # message does not hide the sound ones beside it.
    values: dict[str, float] = {}
    with suppress(ValueError, RecursionError):
        text = payload.decode("utf-8-sig").strip("\0 \t\r\n")
        _gather(json.loads(text, parse_int=float) if text[:1] in '{["' else text, (), values)
    return values


def _gather(node: object, path: tuple[str, ...], values: dict[str, float]) -> None:
    if isinstance(node, str):
        node = decimal(node)
    if isinstance(node, float):
        if math.isfinite(node):
            # A lone surrogate is valid JSON, but could not be written out again.
            values[".".join(path).encode(errors="replace").decode()] = node
    elif isinstance(node, dict | list) and len(path) < MAX_DEPTH:
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            if len(values) > MAX_VALUES:
                return
            _gather(child, (*path, str(key)[:100]), values)

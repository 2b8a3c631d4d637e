"""How a unit is written, and whether two spellings name one. Nothing is ever converted."""

import re
import unicodedata
from functools import lru_cache

_SPELLINGS = {
    "km/h": "kph kmh kmph km/j",
    "rpm": "r/min rev/min /min 1/min u/min tr/min",
    "°": "deg degree o",
    "°c": "degc oc c celsius",
    "%": "percent pct",
    "h": "hr hour",
    "s": "sec second",
    "min": "minute",
    "mm": "millimetre millimeter",
    "cm": "centimetre centimeter",
    "m": "metre meter",
    "km": "kilometre kilometer",
    "in": "inch inche",
    "g": "gram",
    "kg": "kilogram",
    "t": "tonne",
    "l": "litre liter ltr",
    "ha": "hectare",
    "kw": "kilowatt",
}
_USUAL = {other: usual for usual, others in _SPELLINGS.items() for other in others.split()}
_NO_UNIT = {"", "-", "–", "—", "1", "none", "n/a"}


def _usual(word: str) -> str:
    singular = word.removesuffix("s") if len(word) > 2 else word
    return _USUAL.get(word) or _USUAL.get(singular, word)


@lru_cache(maxsize=256)
def _plain(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit).casefold().replace("−", "-").strip("()[] ")
    if text in _NO_UNIT:
        return ""
    text = re.sub(r"([a-z]+)\^?-1\b", r"/\1", text.removeprefix("in ").replace(" per ", "/"))
    text = re.sub(r"[\s.·*^_]", "", text)
    return _usual("/".join(map(_usual, text.split("/"))))


def with_unit(number: str, unit: str, gap: str = " ") -> str:
    close = unit in ("", "°", "%") or unit.startswith("/")
    return f"{number}{'' if close else gap}{unit}"


def same_unit(one: str, other: str) -> bool:
    return _plain(one) == _plain(other)


def contradicts(written: str, wanted: str) -> bool:
    """Both state a unit, and not the same one. A byte that was not UTF-8 states nothing."""
    stated = bool(_plain(written) and _plain(wanted)) and "\\x" not in written
    return stated and not same_unit(written, wanted)

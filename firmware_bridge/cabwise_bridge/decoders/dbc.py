"""A maker's own CAN signals, as a DBC file describes them. Needs the `can` extra."""

import math
from pathlib import Path

import cantools.database
from cantools.database import Database, Message, Signal
from cantools.database.errors import Error

from cabwise_bridge.decoders.frames import PGN_MASK, is_data, pgn_of
from cabwise_models.errors import InputError
from cabwise_models.files import read_bounded

MAX_DBC_BYTES = 16 * 2**20


class Dbc:
    def __init__(self, messages: list[Message]) -> None:
        self._exact = {(m.frame_id, m.is_extended_frame): m for m in messages}
        self._groups = {pgn_of(m.frame_id): m for m in messages if _from_any_sender(m)}

    def filters(self) -> list[tuple[int, int, bool]]:
        """Identifier, mask and whether extended, which between them pass every known frame."""
        exact = [(identifier, 0x1FFFFFFF, extended) for identifier, extended in self._exact]
        return exact + [(m.frame_id, _group_mask(m), True) for m in self._groups.values()]

    def decode(self, identifier: int, extended: bool, data: bytes) -> dict[str, float] | None:
        message = self._exact.get((identifier, extended))
        if message is None and extended:
            message = self._groups.get(pgn_of(identifier))
        if message is None:
            return {}
        try:
            raws = message.decode_simple(data, decode_choices=False, scaling=False)
        except Error:
            # A multiplexed group has pages that the file need not describe.
            return {} if len(data) >= message.length else None
        values = {}
        for name, raw in raws.items():
            signal = message.get_signal_by_name(name)
            if isinstance(raw, int | float) and not (extended and _not_available(signal, raw)):
                value = float(raw * signal.scale + signal.offset)
                if math.isfinite(value):
                    values[name] = value
        return values


def _from_any_sender(message: Message) -> bool:
    """A standard group means the same whoever sends it. A proprietary one does not."""
    group = pgn_of(message.frame_id) & 0xFFFF
    standard = group != 0xEF00 and group < 0xFF00
    no_sender = message.frame_id & 0xFF == 0xFE  # how DBC files write "any"
    return message.is_extended_frame and (no_sender or (message.protocol == "j1939" and standard))


def _group_mask(message: Message) -> int:
    return PGN_MASK if pgn_of(message.frame_id) & 0xFF00 >= 0xF000 else PGN_MASK & ~0xFF00


def _not_available(signal: Signal, raw: float) -> bool:
    plain = signal.length in (8, 16, 32) and not signal.is_signed and not signal.is_float
    return plain and not is_data(int(raw), signal.length)


def load_dbc(*paths: Path) -> Dbc:
    return Dbc([message for path in paths for message in _messages(path)])


def _messages(path: Path) -> list[Message]:
    text = read_bounded(path, MAX_DBC_BYTES).decode("utf-8-sig", "replace")  # names are ASCII
    try:
        database = cantools.database.load_string(text, "dbc", strict=False)
    except Error as error:
        raise InputError(f"{path}: this cannot be read as a DBC file. {error!s:.300}") from error
    if not isinstance(database, Database) or not database.messages:
        raise InputError(f"{path}: this DBC file describes no message.")
    return database.messages

"""A serial byte stream as sets of values: node lines, JSON lines and GNSS, in any mix."""

from cabwise_bridge.decoders.payloads import decode_payload
from cabwise_bridge.decoders.sentences import SentenceDecoder

MAX_LINE_BYTES = 4_096


class LineDecoder:
    """Gives the same result however the stream is cut into chunks, and holds one line at most.

    A start in mid-line is safe: the tail of a sentence or of a JSON object is neither.
    """

    def __init__(self) -> None:
        self.garbled = 0
        self.sentences = SentenceDecoder()
        self._held = b""
        self._skipping = False  # the rest of a line that is too long

    def feed(self, chunk: bytes) -> list[dict[str, float]]:
        *lines, self._held = (self._held + chunk).replace(b"\r", b"\n").split(b"\n")
        if self._skipping and lines:
            self._skipping = False
            del lines[0]
        if self._skipping or len(self._held) > MAX_LINE_BYTES:
            self.garbled += not self._skipping
            self._held, self._skipping = b"", True
        return [values for line in lines if line and (values := self._decode(line))]

    def cut(self) -> None:
        """The stream broke: what is held must not be joined to what comes next."""
        self._held, self._skipping = b"", False

    def _decode(self, line: bytes) -> dict[str, float] | None:
        values = None
        if len(line) <= MAX_LINE_BYTES:
            line = line.strip(b"\0 \t")
            if line.startswith(b"{"):
                values = decode_payload(line) or None
            else:  # noise or a cut sentence may stand before a whole one
                values = self.sentences.decode(line[max(line.rfind(b"$"), 0) :]) if line else {}
        self.garbled += values is None
        return values

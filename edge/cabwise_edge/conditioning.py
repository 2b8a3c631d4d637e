"""From noisy readings to values that can be judged. No I/O and no clock."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from cabwise_bridge.readings import Reading

# A missed pulse or a dropped field reads as exactly zero. A real stop goes on reading zero.
ZERO_BELIEVED_S = 2.5
ZERO_BELIEVED_READINGS = 3
PAUSE_S = (
    4.0  # zeros too few to believe, but for this long, were a short stop seen by a slow sensor
)

SMOOTHING_S = 4.0
MOST_WEIGHT = 0.4  # of one reading among several
STEP_HOLDS = 2.5  # further from the level than noise takes a reading
MOVE_HOLDS = 1.25  # further than noise takes the level
STEP_MEMORY_S = 8.25  # a step is believed when it fills most of this, so after 4 s


@dataclass(slots=True)
class _Channel:
    """One key of one source."""

    waiting: list[float] = field(default_factory=list)
    t: float = -math.inf
    last: float = 0.0
    zeros: int = 0
    zero_since: float = 0.0


class Sieve:
    """Boils each tick's raw readings down to one a key: their median, less stray zeros.

    What follows it then costs the same, and behaves the same, at any rate of readings.
    """

    def __init__(self) -> None:
        self.paused_until = -math.inf
        self._keys = self._zero_is_usual = frozenset[str]()
        self._sources: dict[str, dict[str, _Channel]] = {}
        self._doubted_until = -math.inf

    def listen(self, keys: Iterable[str], zero_is_usual: Iterable[str] = ()) -> None:
        """Keep these keys from now on. The next drain gives every key's last value again."""
        self._keys, self._zero_is_usual = frozenset(keys), frozenset(zero_is_usual)
        for channels in self._sources.values():
            for channel in channels.values():
                channel.waiting = channel.waiting or [channel.last]

    def doubts(self, now: float) -> bool:
        """Whether a zero is being held back, which may yet turn out to be a stop."""
        return now <= self._doubted_until

    def take(self, reading: Reading) -> None:
        channels = self._sources.get(reading.source)
        if channels is None:
            channels = self._sources[reading.source] = {}
        for key, value in reading.values.items():
            channel = channels.get(key)
            if channel is None:
                if key not in self._keys:
                    continue
                channel = channels[key] = _Channel()
            if value or key in self._zero_is_usual:
                if channel.zeros and channel.last and reading.t - channel.zero_since > PAUSE_S:
                    self.paused_until = reading.t
                channel.last, channel.zeros = value, 0
            else:
                _take_zero(channel, reading.t)
            channel.t = reading.t
            channel.waiting.append(channel.last)

    def drain(self) -> list[Reading]:
        readings: dict[tuple[float, str], dict[str, float]] = {}
        self._doubted_until = -math.inf
        for source, channels in self._sources.items():
            for key, channel in channels.items():
                if channel.zeros and channel.last:
                    self._doubted_until = max(self._doubted_until, channel.t + ZERO_BELIEVED_S)
                if waiting := channel.waiting:
                    # Of an even number the oldest is left out, so the median is a real reading.
                    odd = sorted(waiting if len(waiting) % 2 else waiting[1:])
                    readings.setdefault((channel.t, source), {})[key] = odd[len(odd) // 2]
                    waiting.clear()
        return [Reading(t, source, values) for (t, source), values in sorted(readings.items())]


def _take_zero(channel: _Channel, t: float) -> None:
    if not channel.zeros:
        channel.zero_since = t
    channel.zeros += 1
    lasting = channel.zeros >= ZERO_BELIEVED_READINGS and t - channel.zero_since >= ZERO_BELIEVED_S
    if lasting and channel.last:
        channel.last = 0.0
        channel.waiting.clear()


class Smoother:
    """One factor's level: it averages noise, ignores spikes, and jumps to a step that lasts."""

    def __init__(self, hold: float) -> None:
        self.level = math.nan
        self.unsure = False  # the last reading was far off: a spike, or the start of a step
        self.moved_at = -math.inf
        self._reach, self._move = STEP_HOLDS * hold, MOVE_HOLDS * hold
        self._rested = math.inf  # the level when it last moved
        self._recent: deque[tuple[float, float]] = deque()
        self._count = 0  # readings that the level rests on

    def forget(self) -> None:
        self._recent.clear()

    def take(self, t: float, value: float) -> bool:
        """Take the value read at `t`, unless it was taken before. True if the level jumped."""
        jumped = self._follow(t, value)
        if abs(self.level - self._rested) > self._move:
            self._rested, self.moved_at = self.level, t
        return jumped

    def _follow(self, t: float, value: float) -> bool:
        recent = self._recent
        if not recent:
            recent.append((t, value))
            return self._jump([value])
        elapsed_s = t - recent[-1][0]
        if elapsed_s <= 0:
            return False
        recent.append((t, value))
        while recent[0][0] < t - STEP_MEMORY_S:
            recent.popleft()

        off = value - self.level
        self.unsure = abs(off) > self._reach
        if not self.unsure:
            self._count += 1
            weight = -math.expm1(-elapsed_s / SMOOTHING_S)
            if len(recent) > 1:
                weight = min(weight, MOST_WEIGHT)
            self.level += off * max(weight, 1 / self._count)
            return False
        # Noise pulls some readings of a step back towards the level, so half as far counts.
        side = math.copysign(2 / self._reach, off)
        beyond = [other for _, other in recent if (other - self.level) * side > 1]
        alike = [other for other in beyond if abs(other - value) <= self._reach]
        # A step is most readings agreeing. On a ramp they never do, but all leave the level.
        agreed = 2 * len(alike) > len(recent) > 1 and abs(recent[-2][1] - value) <= self._reach
        return (agreed or len(beyond) == len(recent)) and self._jump(alike)

    def _jump(self, values: list[float]) -> bool:
        self.level, self._count, self.unsure = sum(values) / len(values), len(values), False
        return True


class Latch:
    """A yes or no that turns only after the other answer has been given for a while."""

    def __init__(self, delay_s: float, value: bool | None = None) -> None:
        self.value = value
        self._delay_s = delay_s
        self._other_since = math.inf

    def reset(self) -> None:
        self.value = None

    def update(self, now: float, answer: bool, at_once: bool = False) -> bool:
        if self.value is not None and answer != self.value and not at_once:
            self._other_since = min(self._other_since, now)
            if now - self._other_since < self._delay_s:
                return self.value
        self.value, self._other_since = answer, math.inf
        return answer

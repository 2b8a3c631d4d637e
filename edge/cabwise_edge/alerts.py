"""When a pass has settled, when being out of the window earns an alert, and when that clears."""

import math
from collections import deque
from typing import Annotated

from msgspec import Meta, Struct

from cabwise_models.verdict import State

AT_ONCE_HOLDS = 3.0
FADE_S = 20.0  # in the window, full evidence is gone after this
CLEAR_S = 6.0
CLEAR_FIRMLY_S = 1.0
SETTLED_EARLY_S = 5.0  # in the window this long, a pass needs no more time to settle
CHATTER_S = 61.0  # no factor is alerted three times within this


class AlertsConfig(Struct, frozen=True, forbid_unknown_fields=True):
    """The [alerts] table of cab.toml."""

    settle_s: Annotated[float, Meta(ge=0, le=20)] = 16.0
    marginal_s: Annotated[float, Meta(ge=1, le=3600)] = 40.0
    snooze_s: Annotated[float, Meta(ge=1, le=86_400)] = 600.0


class Alarm:
    """Moves between `settling`, `ok` and `adjust`. Holds out is 0 in the window, else over 1."""

    def __init__(self, config: AlertsConfig) -> None:
        self._config = config
        self._raised: deque[tuple[float, str]] = deque(maxlen=16)
        self.begin_pass(-math.inf, joined=True)

    def begin_pass(self, now: float, joined: bool) -> None:
        """`joined` is for a cab that starts in mid-pass, where nothing is left to settle."""
        self.state = State.SETTLING
        self._began = now
        self._early_s = 0.0 if joined else SETTLED_EARLY_S
        self._evidence = 0.0
        self._inside_since = self._firm_since = math.inf

    def weigh(self, now: float, elapsed_s: float, holds_out: float) -> bool:
        """Add one tick's evidence. True if an alert is due, which the caller may still put off."""
        settled = now - self._began >= self._config.settle_s
        if not holds_out:
            self._inside_since = min(self._inside_since, now)
            self._evidence = max(self._evidence - elapsed_s / FADE_S, 0.0)
            if self.state is State.SETTLING and (
                settled or now - self._inside_since > self._early_s
            ):
                self.state, self._evidence = State.OK, 0.0
            return False

        self._inside_since = self._firm_since = math.inf
        if self.state is State.SETTLING and not settled:
            self._evidence += elapsed_s / self._config.marginal_s  # however far out it starts
            return False
        if self.state is State.ADJUST:
            return False
        self.state = State.OK
        wait_s = self.wait_s(holds_out)
        if wait_s <= elapsed_s:
            return True
        self._evidence = min(self._evidence + elapsed_s / wait_s, 1.0)
        return self._evidence >= 1

    def wait_s(self, holds_out: float) -> float:
        """How long a steady slip of this size lasts before it alerts."""
        return self._config.marginal_s * (AT_ONCE_HOLDS - holds_out) / (AT_ONCE_HOLDS - 1)

    def raise_for(self, now: float, factor: str) -> bool:
        """Raise the alert, unless it would chatter."""
        if sum(name == factor and now - t < CHATTER_S for t, name in self._raised) >= 2:
            return False
        self._raised.append((now, factor))
        self.state = State.ADJUST
        return True

    def mend(self, now: float, firmly: bool, stepped: bool) -> None:
        """Back in the window: a step in clears at once, and the very edge takes longest."""
        self._firm_since = min(self._firm_since, now) if firmly else math.inf
        if (
            stepped
            or now - self._firm_since >= CLEAR_FIRMLY_S
            or now - self._inside_since >= CLEAR_S
        ):
            self.state, self._evidence, self._firm_since = State.OK, 0.0, math.inf
